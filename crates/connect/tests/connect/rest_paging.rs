//! Every record of an API is read once, or the read fails.

use std::sync::atomic::{AtomicUsize, Ordering};

use headrace_api::{
    ProblemKind,
    connector::ConnectorReader,
    sync::Reader,
    table::{Column, ColumnType},
};
use headrace_testkit::{HttpMock, Reply, Request};
use serde_json::{Value, json};

use crate::{compression::gzip, disk::rejects, rest_support::*, support::*};

type Answer = fn(&Request) -> Reply;

fn by_page(request: &Request) -> usize {
    (number(request, "page") - 1) * PAGE
}

#[tokio::test]
async fn each_kind_of_paging_gives_each_record_once() {
    let pages = json!({"paging": "page", "page_size": 100});
    let cases: [(&str, Value, Answer); 13] = [
        ("a flag about something else", pages.clone(), |it| {
            ok(json!({"data": from(by_page(it)), "facets": {"more": false}}))
        }),
        ("pages shorter than asked for", pages.clone(), |it| ok(from(by_page(it)))),
        ("404 after the last page", pages.clone(), |it| match by_page(it) {
            TOTAL.. => Reply::Status(404),
            start => ok(json!({"count": TOTAL, "results": from(start)})),
        }),
        ("the last page again", pages, |it| ok(from(by_page(it).min(TOTAL / PAGE * PAGE)))),
        ("pages from 0", json!({"paging": "page", "first_page": 0, "parameter": "p"}), |it| {
            let page = from(number(it, "p") * PAGE);
            ok(json!({"total": page.as_array().unwrap().len(), "orders": page, "tags": []}))
        }),
        ("offsets", json!({"paging": "offset", "records": "$.a.b"}), |it| {
            ok(json!({"a": {"b": from(number(it, "offset")), "c": [{}]}, "meta": {"total": TOTAL}}))
        }),
        (
            "a cursor, over an empty page",
            json!({"paging": "cursor", "cursor": "meta.next"}),
            |it| {
                let Some(cursor) = it.parameter("cursor") else {
                    return ok(json!({"data": [], "meta": {"next": "+&= 0"}}));
                };
                let start = cursor.strip_prefix("+&= ").unwrap().parse().unwrap();
                ok(
                    json!({"data": from(start), "meta": {"next": after(start).map(|it| format!("+&= {it}"))}}),
                )
            },
        ),
        (
            "the last id",
            json!({"paging": "cursor", "cursor": "data.-1.id", "parameter": "after"}),
            |it| {
                let start = it.parameter("after").map_or(0, |_| number(it, "after") + 1);
                assert!(start < TOTAL);
                ok(json!({"data": from(start), "has_more": after(start).is_some()}))
            },
        ),
        (
            "a cursor that stays at the end",
            json!({"paging": "cursor", "cursor": "header:X-At"}),
            |it| {
                let start = number(it, "cursor");
                let cursor = format!("X-At: {}", TOTAL.min(start + PAGE));
                Reply::Full(200, vec![cursor], from(start).to_string().into())
            },
        ),
        ("the Link header, and gzip", json!({}), |it| {
            let start = number(it, "at");
            let next = after(start)
                .map(|at| format!(r#"Link: </x>; rel="prev", <?f=a,b&at={at}>; rel="next""#));
            let headers = next.into_iter().chain(["Content-Encoding: gzip".into()]).collect();
            Reply::Full(200, headers, gzip(from(start).to_string().as_bytes()))
        }),
        ("a usual key for the link", json!({}), |it| {
            let link = |at| format!("http://{}/orders?at={at}", it.headers["host"]);
            ok(
                json!({"value": from(number(it, "at")), "@odata.nextLink": after(number(it, "at")).map(link)}),
            )
        }),
        ("another key for the link", json!({"link": "go.on"}), |it| {
            let link = after(number(it, "at")).map(|at| format!("orders?at={at}"));
            ok(json!({"items": from(number(it, "at")), "go": {"on": link}, "more": false}))
        }),
        ("a new record pushes the others on", json!({"paging": "offset"}), |it| {
            let (offset, added) = (number(it, "offset"), usize::from(number(it, "offset") >= 8));
            ok(json!({"data": from(offset - added), "total": TOTAL + added}))
        }),
    ];
    let mock = HttpMock::start();
    let source = api(&mock, json!({}));
    for (case, settings, answer) in cases {
        mock.serve("/orders", answer);
        assert_eq!(
            ids(&*source, list("/orders?state=a%20b", settings)).await,
            Ok(all_ids()),
            "{case}"
        );
    }
    assert_eq!(mock.requests()[1].target, "/orders?state=a%20b&limit=100&page=2");
}

#[tokio::test]
async fn paging_that_would_lose_or_repeat_records_fails() {
    let (none, pages) = (json!({}), json!({"paging": "page"}));
    let cases: [(&Value, Answer, &str, &str); 21] = [
        (&none, |_| Reply::Body("[{\n\"id\": NaN}]".into()), "table", "valid JSON at line 2"),
        (&json!({"cursor": "token"}), |_| ok(from(0)), "settings.paging", "counts only if"),
        (
            &json!({"paging": "cursor", "cursor": "at"}),
            |_| ok(json!({"data": from(0), "at": [3, "a"]})),
            "settings.cursor",
            "a list or an object",
        ),
        (
            &pages,
            |it| ok(if by_page(it) == 8 { from(1) } else { from(by_page(it)) }),
            "settings.paging",
            "came on two pages",
        ),
        (
            &pages,
            |it| {
                let added = if by_page(it) >= 8 { 6 } else { 0 };
                let page = from(by_page(it) - added).to_string().replace("id", "n");
                Reply::Body(format!(r#"{{"data": {page}, "total": {}}}"#, TOTAL + added).into())
            },
            "settings.paging",
            "came on two pages",
        ),
        (&pages, |_| ok(json!({"data": [], "success": false})), "table", "has `success`"),
        (
            &pages,
            |it| match by_page(it) {
                0 => ok(json!({"code": 200, "data": from(0)})),
                _ => ok(json!({"code": 500, "data": null})),
            },
            "table",
            "has `code`",
        ),
        (&pages, |_| ok(from(0)), "settings.paging", "the same records again"),
        (
            &none,
            |_| ok(json!({"data": from(0), "next": "?a=1"})),
            "settings.paging",
            "the same records again",
        ),
        (
            &none,
            |it| ok(json!({"data": from(number(it, "at")), "next": "?at=4"})),
            "settings.paging",
            "leads back",
        ),
        (&none, |_| ok(json!({"data": from(0), "hasMore": true})), "settings.paging", "more pages"),
        (
            &none,
            |_| ok(json!({"data": from(0), "total": TOTAL})),
            "settings.paging",
            "`total` says 23",
        ),
        (
            &json!({"paging": "cursor", "cursor": "typo"}),
            |_| ok(json!({"data": from(0), "next_cursor": "x"})),
            "settings.paging",
            "has `next_cursor`",
        ),
        (
            &pages,
            |it| ok(json!({"data": from(by_page(it) + PAGE), "total": TOTAL})),
            "settings.paging",
            "count from 0",
        ),
        (
            &pages,
            |it| ok(json!({"data": from(by_page(it)), "total": TOTAL - number(it, "page")})),
            "settings.paging",
            "were deleted",
        ),
        (
            &pages,
            |it| {
                if by_page(it) == 0 {
                    ok(json!({"data": from(0), "total": TOTAL}))
                } else {
                    Reply::Status(404)
                }
            },
            "table",
            "404 Not Found for page 2",
        ),
        (
            &pages,
            |it| {
                ok(if by_page(it) < 20 {
                    json!({"data": from(by_page(it))})
                } else {
                    json!({"error": {"code": 7}})
                })
            },
            "table",
            "has `error`",
        ),
        (&none, |_| ok(json!({"a": from(0), "b": from(4)})), "settings.records", "`a`, `b` or `$`"),
        (
            &json!({"records": "dta"}),
            |_| ok(json!({"data": from(0)})),
            "settings.records",
            "no records at `dta`",
        ),
        (&none, |_| ok(json!({"id": 1, "tags": []})), "settings.records", "like one record"),
        (&none, |_| Reply::Body("<html>Sign in</html>".into()), "table", "not a JSON object"),
    ];
    let mock = HttpMock::start();
    let source = api(&mock, json!({}));
    for (settings, answer, field, words) in cases {
        mock.serve("/orders", answer);
        assert_refused(ids(&*source, list("/orders", settings.clone())).await, field, words);
    }
    mock.reply("/orders", ok(json!({"data": from(0), "has_more": true, "total": TOTAL})));
    assert_eq!(
        ids(&*source, list("/orders", json!({"paging": "none"}))).await,
        Ok(vec![0, 1, 2, 3])
    );
    let sample = source.preview(&Reader::Connector(list("/orders", none)), false).await.unwrap();
    assert!(sample.batches[0].rows == PAGE && sample.notes[0].contains("more pages"));

    mock.file("/orders", r#"[{"id": 1}, {"id"#);
    let cut = ids(&*source, list("/orders", pages)).await.unwrap_err();
    assert_eq!(cut.kind, ProblemKind::Interrupted, "{cut}");
}

#[tokio::test]
async fn a_page_is_asked_for_again_after_throttling_and_faults() {
    let (mock, calls) = (HttpMock::start(), AtomicUsize::new(0));
    let wait = |status, until: &str| {
        Reply::Full(status, vec![format!("Retry-After: {until}")], Vec::new())
    };
    mock.serve("/orders", move |request| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => wait(429, "0"),
        2 => Reply::Status(502),
        4 => wait(503, "Sun, 06 Nov 1994 08:49:37 GMT"),
        6 => Reply::CutShort(from(0).to_string().into(), 9),
        8 => wait(403, "0"),
        10 => Reply::Raw(Vec::new()),
        _ => ok(from(by_page(request))),
    });
    let source = api(&mock, json!({}));
    assert_eq!(ids(&*source, list("/orders", json!({"paging": "page"}))).await, Ok(all_ids()));
    let asked: Vec<_> = mock.requests().iter().map(|it| number(it, "page")).collect();
    assert_eq!(asked, [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7]);

    for until in ["86400", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        mock.reply("/orders", wait(429, until));
        assert_refused(ids(&*source, list("/orders", json!({}))).await, "source", "asks to wait");
    }
    assert_eq!(mock.requests().len(), asked.len() + 2, "none is sent before its time");
}

#[tokio::test]
async fn values_are_typed_and_never_changed() {
    let mock = HttpMock::start();
    let first = r#"{"id": 9007199254740993, "price": 0.1, "wide": 0.1234567890123456789, "ok": true,
        "day": "2027-01-31", "at": "2027-01-31T08:00:00+08:00", "clock": "2027-01-31 08:00:00.5",
        "userName": "é\n\ud83c\udf0a", "home": {"city": "東京"}}"#;
    let odd = r#"{"id": 1.5, "price": 9007199254740993, "at": "2027-01-31T00:00:00.123456789Z", "day": "soon", "home": "x"}"#;
    let dirty = r#"7, {"id": 1, "id": 2}, {"id": 3, "userName": "\ud83c"}"#;
    let body = format!("[{}, {odd}, {dirty}, {{\"late\": 1}}]", [first; 1000].join(","));
    mock.file("/users", body);
    let source = api(&mock, json!({}));
    let columns =
        ["id", "price", "wide", "ok", "day", "at", "clock", "user_name", "home", "home.city"];
    let reader =
        ConnectorReader { columns: columns.map(Into::into).into(), ..list("/users", json!({})) };
    let read = read(&*source, &Reader::Connector(reader), ONE_READER).await.unwrap();

    let types: Vec<_> = read.columns.iter().map(|it| it.column_type.to_string()).collect();
    assert_eq!(
        types.join(" "),
        "BIGINT DOUBLE STRING BOOLEAN DATE TIMESTAMP DATETIME STRING JSON STRING"
    );
    #[rustfmt::skip]
    let expected = rows(&[
        ["9007199254740993", "0.1", "0.1234567890123456789", "true", "2027-01-31", "2027-01-31T00:00:00Z",
         "2027-01-31T08:00:00.500", "é\n🌊", r#"{"city": "東京"}"#, "東京"],
        ["outlier 1.5", "outlier 9007199254740993", "NULL", "NULL", "outlier soon",
         "outlier 2027-01-31T00:00:00.123456789Z", "NULL", "NULL", r#""x""#, "NULL"],
        ["NULL"; 10],
    ]);
    assert_eq!(read.rows()[999..], expected);
    let reasons = [
        "1,002: It is not a JSON object.",
        "1,003: It has the key `id` twice.",
        "1,004: It has half a surrogate pair.",
    ];
    assert_eq!(rejects(&read), reasons.map(|reason| format!("users, row {reason}")));
    assert!(read.log.contains("leaves out these keys: `late`"), "{}", read.log);

    let all = Reader::Connector(list("/users", json!({})));
    let targets = [
        Column::new("at", ColumnType::String),
        Column::new("price", "DECIMAL(20,2)".parse().unwrap()),
    ];
    let as_written = drain(source.scan(&all, ONE_READER, &targets).await.unwrap()).await.unwrap();
    assert_eq!(as_written.rows()[..1], rows(&[["2027-01-31T08:00:00+08:00", "0.1"]]));
    let renamed = source.scan(&all, ONE_READER, &[Column::new("prise", ColumnType::Double)]).await;
    assert_refused(renamed.map(|_| ()), "columns", "no key `prise`");

    mock.serve("/users", |it| {
        ok(if by_page(it) < 20 { from(by_page(it)) } else { json!([{"late": 1}]) })
    });
    assert_refused(
        ids(&*source, list("/users", json!({"paging": "page"}))).await,
        "columns",
        "`late`",
    );
}
