//! Downloads are whole or fail, and secrets stay where they belong.

use std::time::Duration;

use headrace_api::{
    ProblemKind,
    source::{Connection, Credentials, HttpConnection, PREVIEW_ROWS},
    sync::{FileFormat, Reader},
};
use headrace_connect::{Control, Source};
use headrace_testkit::{Gate, HttpMock, Listener, Reply};

use crate::support::*;

/// 100 lines of 10 bytes.
fn body() -> Vec<u8> {
    (0..100).flat_map(|n| format!("{n:04},text\n").into_bytes()).collect()
}

fn data() -> Reader {
    file("/data", FileFormat::default())
}

fn with_secrets(base_url: String) -> Box<dyn Source> {
    let credentials = Credentials {
        password: "c@nary".into(),
        query: "sig=canary%2F1&exp=9".into(),
        headers: "X-Api-Key: canary".into(),
    };
    let connection = HttpConnection { base_url, user: "etl".into() };
    open(Connection::HttpFile(connection), credentials, control())
}

#[tokio::test]
async fn only_a_whole_download_counts() {
    let mock = HttpMock::start();
    for (reply, field, words) in [
        (Reply::CutShort(body(), 600), "path", "cut short after 600 of 1,000 bytes"),
        (Reply::CutShort(body(), 0), "path", "cut short after 0 of 1,000 bytes"),
        (Reply::ChunksWithoutEnd(body()), "path", "cut short"),
        (Reply::Status(404), "path", "`/data` can't be read from `shop`: the server answered 404"),
        (Reply::Status(206), "path", "206"),
        (Reply::Status(403), "source", "credentials"),
        (Reply::Status(503), "source", "503"),
        (Reply::Body(b"<!DOCTYPE html>\n<p>Sign in\n".into()), "path", "a web page"),
        (Reply::Redirect("/data".into()), "source", "more than 10 times"),
        (Reply::Redirect("file:///data".into()), "source", "not a web address"),
        (Reply::Raw(b"canary\r\n\r\n".into()), "source", "did not answer as a web server"),
    ] {
        mock.reply("/data", reply);
        let outcome = read(&*with_secrets(mock.url()), &data(), ONE_READER).await;
        assert!(!format!("{outcome:?}").contains("nary"), "{outcome:?}");
        assert_refused(outcome, field, words);
    }
}

#[tokio::test]
async fn a_reply_that_can_t_show_its_end_is_read_with_a_warning() {
    let mock = HttpMock::start();
    mock.reply("/data", Reply::Raw(b"HTTP/1.0 200 OK\r\n\r\na,b\n".into()));

    let read = read(&*web(&mock), &data(), ONE_READER).await.unwrap();

    assert_eq!(read.rows(), rows(&[["a", "b"]]));
    assert!(read.log.contains("Content-Length"), "{}", read.log);
}

#[tokio::test]
async fn secrets_follow_a_redirect_only_within_their_origin() {
    let (home, other) = (HttpMock::start(), HttpMock::start());
    home.reply("/data", Reply::Redirect("/moved?v=2".into()));
    home.reply(
        "/moved",
        Reply::Redirect(format!("{}/cdn?sig=canary%2F1&exp=9&own=1", other.url())),
    );
    other.reply("/cdn", Reply::Redirect(format!("{}/back", home.url())));
    home.file("/back", "a,b\n");

    let read = read(&*with_secrets(home.url()), &data(), ONE_READER).await.unwrap();

    assert_eq!(read.rows(), rows(&[["a", "b"]]));
    let [first, moved, back] = &home.requests()[..] else { panic!("{:?}", home.requests()) };
    assert_eq!(first.target, "/data?sig=canary%2F1&exp=9");
    assert_eq!(moved.target, "/moved?v=2&sig=canary%2F1&exp=9");
    for request in [first, moved] {
        assert_eq!(request.headers["authorization"], "Basic ZXRsOmNAbmFyeQ==");
        assert_eq!(request.headers["x-api-key"], "canary");
    }
    let elsewhere = &other.requests()[0];
    assert_eq!(elsewhere.target, "/cdn?own=1");
    for request in [elsewhere, back] {
        assert!(!request.headers.contains_key("authorization"), "{request:?}");
        assert!(!format!("{request:?}").contains("canary"), "{request:?}");
    }
}

#[tokio::test]
async fn a_stalled_download_serves_a_preview_and_ends_on_a_stop_or_a_timeout() {
    let (mock, gate) = (HttpMock::start(), Gate::default());
    mock.reply("/data", Reply::Stall(body(), 600, gate.clone()));
    let source = |control| open(mock.connection(), Credentials::default(), control);

    let sample = web(&mock).preview(&data()).await.unwrap();
    let shown = rows_of(&sample.batches);
    assert_eq!((shown.len(), &shown[..1]), (PREVIEW_ROWS, &rows(&[["0000", "text"]])[..]));

    let stoppable = control();
    let scan = source(stoppable.clone()).scan(&data(), ONE_READER).await.unwrap();
    stoppable.stop.cancel();
    assert_eq!(drain(scan).await.unwrap_err().kind, ProblemKind::Cancelled);

    let impatient = source(Control { patience: Duration::from_millis(300), ..control() });
    assert_refused(read(&*impatient, &data(), ONE_READER).await, "source", "sent nothing");
    gate.release();
}

#[tokio::test]
async fn splits_share_one_download_and_give_each_row_once() {
    let mock = HttpMock::start();
    let lines: Vec<String> = (0..30_000).map(|n| format!("{n:05}")).collect();
    mock.file("/data", lines.join("\n"));

    let read = read(&*web(&mock), &data(), EIGHT_READERS).await.unwrap();

    assert!(
        sorted(read.rows()) == lines.into_iter().map(|line| vec![Some(line)]).collect::<Vec<_>>()
    );
    assert_eq!((read.splits, mock.requests().len()), (8, 1));
}

#[tokio::test]
async fn a_test_fails_on_a_refused_password_but_not_on_a_folder_without_a_listing() {
    let field_at_fault = async |url| {
        let checks = with_secrets(url).test().await;
        assert!(!format!("{checks:?}").contains("nary"), "{checks:?}");
        checks.last().unwrap().problem.clone().map(|problem| problem.field.unwrap())
    };
    let mock = HttpMock::start();
    for (status, field) in
        [(200, None), (404, None), (401, Some("password")), (502, Some("base_url"))]
    {
        mock.reply("/", Reply::Status(status));
        assert_eq!(field_at_fault(mock.url()).await.as_deref(), field, "{status}");
    }
    let mute = Listener::start(|_| Ok(()));
    let url = format!("https://127.0.0.1:{}", mute.port());
    assert_eq!(field_at_fault(url).await.as_deref(), Some("base_url"));
}
