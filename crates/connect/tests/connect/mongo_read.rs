//! MongoDB's connection test, types and batch read.

use headrace_api::{
    Result,
    connector::{ConnectorReader, FormValue},
    source::{Connection, Credentials},
    sync::Reader,
    table::{Column, ColumnType},
};
use headrace_connect::{Parallelism, Source, registry};
use headrace_testkit::{
    Fault, Listener, Proxy, TestMongo, UNRELATED_CA,
    bson::{
        Binary, Bson, DateTime, Decimal128, Document, Timestamp, Uuid, doc, oid::ObjectId,
        spec::BinarySubtype,
    },
    test_ca,
};
use serde_json::json;

use crate::support::{
    EIGHT_READERS, Read, assert_refused, control, drain, open, rows, rows_of, sorted,
};

pub fn connection(url: &str) -> (Connection, Credentials) {
    let (connection, credentials) = registry::from_url(url).unwrap();
    (registry::checked(connection, Some(&credentials)).unwrap(), credentials)
}

pub fn mongo(db: &TestMongo) -> Box<dyn Source> {
    let (connection, credentials) = connection(&db.url());
    open(connection, credentials, control())
}

pub fn collection(name: &str, columns: &[&str]) -> ConnectorReader {
    ConnectorReader {
        connector: "mongodb".into(),
        source: "shop".into(),
        table: name.into(),
        columns: columns.iter().map(|&it| it.into()).collect(),
        ..ConnectorReader::default()
    }
}

async fn read(
    source: &dyn Source,
    reader: ConnectorReader,
    target: &[(&str, &str)],
) -> Result<Read> {
    let column = |&(name, kind): &(&str, &str)| Column::new(name, kind.parse().unwrap());
    let expected = Vec::from_iter(target.iter().map(column));
    drain(source.scan(&Reader::Connector(reader), EIGHT_READERS, &expected).await?).await
}

fn names(read: &Read) -> String {
    Vec::from_iter(read.columns.iter().map(|it| it.name.as_str())).join(" ")
}

fn decimal(text: &str) -> Bson {
    text.parse::<Decimal128>().unwrap().into()
}

#[test]
fn a_url_gives_its_settings_and_never_shows_its_password() {
    let settings = |url: &str| {
        let (Connection::Connector(it), credentials) = connection(url) else { panic!("{url}") };
        assert_eq!(credentials.secrets["password"].expose(), "c@nary");
        json!([it.address, it.settings["tls"], it.settings["auth_source"]])
    };
    assert_eq!(
        settings("mongodb://etl:c%40nary@a.example.com:1,[::1]:2/shop?replicaSet=rs&w=majority"),
        json!(["mongodb://etl@a.example.com:1,[::1]:2/shop", "disabled", "shop"])
    );
    assert_eq!(
        settings("mongodb+srv://etl:c%40nary@cluster.example.com/shop"),
        json!(["mongodb+srv://etl@cluster.example.com/shop", "verify_identity", "admin"])
    );
    for (url, words) in [
        ("mongodb://etl:canary@@a/shop", "not one that"),
        ("mongodb://etl:canary@a/shop?tlsCAFile=ca.pem", "tlsCAFile"),
        ("mongodb://etl:canary@a/shop?authMechanism=PLAIN", "authMechanism"),
        ("mongodb://etl:canary@%2Frun%2Fm.sock/shop", "The hosts are not"),
        ("mongodb://etl:canary@a", "Database is missing"),
    ] {
        let checked = registry::from_url(url).and_then(|(at, it)| registry::checked(at, Some(&it)));
        let problem = format!("{:?}", checked.unwrap_err());
        assert!(problem.contains(words) && !problem.contains("canary"), "{problem}");
    }
}

#[tokio::test]
async fn the_connection_test_names_the_step_and_the_field() {
    let (db, closed) = (TestMongo::start().await, Listener::start(|_| Ok(())).port());
    let (url, secure) = (db.url(), db.url() + "?tls=true");
    let by_name = db.url_at(&format!("localhost:{}", db.port)) + "?tls=true";
    let elsewhere = format!("{url}x?authSource={}", db.database.name());
    for (url, ca, last_step, field) in [
        (url.clone(), String::new(), "Open the database", None),
        (secure.clone(), test_ca(), "Open the database", None),
        (secure.clone() + "&tlsInsecure=true", String::new(), "Open the database", None),
        (secure, UNRELATED_CA.into(), "Sign in", Some("tls")),
        (by_name, test_ca(), "Sign in", Some("tls")),
        (url.replace("canary", "canary0"), String::new(), "Sign in", Some("password")),
        (elsewhere, String::new(), "Open the database", Some("database")),
        (
            db.url_at(&format!("127.0.0.1:{closed}")),
            String::new(),
            "Reach the server",
            Some("host"),
        ),
    ] {
        let (Connection::Connector(mut at), credentials) = connection(&url) else { panic!() };
        at.settings.insert("ca_certificate".into(), FormValue::Text(ca));
        let checks = open(Connection::Connector(at), credentials, control()).test().await;
        let last = checks.last().unwrap();
        let found = last.problem.as_ref().and_then(|it| it.field.as_deref());
        assert_eq!((last.name.as_str(), found), (last_step, field), "{url}: {checks:?}");
        assert!(!format!("{checks:?}").contains("canary"));
    }
}

#[tokio::test]
async fn a_source_goes_on_at_another_member_once_its_own_is_gone() {
    let db = TestMongo::start().await;
    db.insert("orders", []).await;
    let [first, second] = [(); 2].map(|()| Proxy::start("127.0.0.1", db.port));
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", first.port(), second.port());
    let (connection, credentials) = connection(&db.url_at(&hosts));
    let source = open(connection, credentials, control());
    first.set(Fault::CutAfter(10_000));
    second.set(Fault::CutAfter(0));
    assert_eq!(source.tables().await.unwrap(), ["orders"]);

    first.set(Fault::CutAfter(0));
    second.set(Fault::None);
    // These use up the open connection, and one of them may be cut short with it.
    for _ in 0..40 {
        if source.tables().await.is_err() {
            break;
        }
    }
    assert_eq!(source.tables().await.unwrap(), ["orders"]);
}

#[tokio::test]
async fn each_field_gets_the_type_that_holds_its_values_exactly() {
    let id = ObjectId::parse_str("65a1b2c3d4e5f60718293a4b").unwrap();
    let uuid = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let binary = |subtype| Bson::from(Binary { subtype, bytes: vec![0, 255] });
    let date = |millis| Bson::from(DateTime::from_millis(millis));
    let nested = doc! {
        "a": [1, 2.0, null, i64::MAX, f64::NAN], "\"é\"": "\n\u{0}", "id": id, "at": date(1_500),
        "old": date(-1), "sum": decimal("1.10"),
    };
    let nested_json = r#"{"a":[1,2.0,null,9223372036854775807,{"$numberDouble":"NaN"}],"\"é\"":"\n\u0000","id":{"$oid":"65a1b2c3d4e5f60718293a4b"},"at":{"$date":"1970-01-01T00:00:01.500Z"},"old":{"$date":{"$numberLong":"-1"}},"sum":{"$numberDecimal":"1.10"}}"#;
    let stamp = Bson::from(Timestamp { time: 1, increment: 2 });
    let cases: Vec<([Bson; 2], &str, [&str; 2])> = vec![
        (["東京".into(), "".into()], "STRING", ["東京", ""]),
        ([true.into(), Bson::Null], "BOOLEAN", ["true", "NULL"]),
        ([i32::MIN.into(), i64::MAX.into()], "BIGINT", ["-2147483648", "9223372036854775807"]),
        ([7.into(), 0.1.into()], "DOUBLE", ["7.0", "0.1"]),
        ([9_007_199_254_740_993_i64.into(), 0.5.into()], "JSON", ["9007199254740993", "0.5"]),
        (
            [decimal("-12.50"), 3.into()],
            "DECIMAL(38,18)",
            ["-12.500000000000000000", "3.000000000000000000"],
        ),
        (
            [decimal("1E+19"), decimal("1000E-21")],
            "DECIMAL(38,18)",
            ["10000000000000000000.000000000000000000", "0.000000000000000001"],
        ),
        ([decimal("1E+20"), decimal("1.5")], "STRING", ["1E+20", "1.5"]),
        ([decimal("1E-19"), decimal("NaN")], "STRING", ["1E-19", "NaN"]),
        (
            [date(1_500), date(-62_135_596_800_000)],
            "TIMESTAMP",
            ["1970-01-01T00:00:01.500Z", "0001-01-01T00:00:00Z"],
        ),
        (
            [date(i64::MAX), Bson::Null],
            "JSON",
            [r#"{"$date":{"$numberLong":"9223372036854775807"}}"#, "NULL"],
        ),
        ([id.into(), Bson::Null], "STRING", ["65a1b2c3d4e5f60718293a4b", "NULL"]),
        ([Uuid::parse_str(uuid).unwrap().into(), Bson::Null], "STRING", [uuid, "NULL"]),
        ([binary(BinarySubtype::Generic), Bson::Null], "BINARY", ["00ff", "NULL"]),
        (
            [binary(BinarySubtype::UserDefined(128)), stamp],
            "JSON",
            [r#"{"$binary":{"base64":"AP8=","subType":"80"}}"#, r#"{"$timestamp":{"t":1,"i":2}}"#],
        ),
        ([5.into(), "5".into()], "JSON", ["5", r#""5""#]),
        ([nested.into(), Bson::MinKey], "JSON", [nested_json, r#"{"$minKey":1}"#]),
        ([Bson::Null, Bson::Null], "STRING", ["NULL", "NULL"]),
    ];
    let document = |row: usize| {
        let fields =
            cases.iter().enumerate().map(|(index, it)| (format!("f{index}"), it.0[row].clone()));
        doc! { "_id": row as i32 }.into_iter().chain(fields).collect::<Document>()
    };
    let db = TestMongo::start().await;
    db.insert("types", [0, 1].map(document)).await;
    let source = mongo(&db);
    let read = read(&*source, collection("types", &[]), &[]).await.unwrap();
    let found = sorted(read.rows());
    for (index, (_, kind, expected)) in cases.iter().enumerate() {
        assert_eq!(read.columns[index + 1].column_type, kind.parse().unwrap(), "f{index}");
        let values = vec![found[0][index + 1].clone(), found[1][index + 1].clone()];
        assert_eq!(values, rows(&[*expected])[0], "f{index}");
    }
    assert!(read.columns[0].primary_key);
    let sample = source.preview(&Reader::Connector(collection("types", &[])), false).await.unwrap();
    assert_eq!((sample.columns, sorted(rows_of(&sample.batches))), (read.columns, found));
}

#[tokio::test]
async fn what_the_sample_lacks_is_kept_and_every_document_is_read_once() {
    let db = TestMongo::start().await;
    let document = |id: i32| match id {
        4_000 => doc! { "rare": [1], "qty": 1.5, "_extra": 1, "_id": id },
        4_001 => doc! { "_id": id, "qty": "", "lateName": "x" },
        _ => doc! { "_id": id, "qty": id, "note": "n" },
    };
    db.insert("orders", (0..9_000).map(document)).await;
    let source = mongo(&db);

    let target = [("qty", "BIGINT"), ("_id", "BIGINT")];
    let all = read(&*source, collection("orders", &[]), &target).await.unwrap();
    assert_eq!((names(&all).as_str(), all.splits), ("qty _id note _extra", 4));
    let expected = (0..9_000).map(|id| match id {
        4_000 => rows(&[["outlier 1.5", "4000", "NULL", r#"{"rare":[1],"qty":1.5,"_extra":1}"#]]),
        4_001 => rows(&[[r#"outlier """#, "4001", "NULL", r#"{"qty":"","lateName":"x"}"#]]),
        _ => rows(&[[id.to_string().as_str(), &id.to_string(), "n", "NULL"]]),
    });
    assert_eq!(sorted(all.rows()), sorted(expected.flatten().collect()));
    assert!(all.log.contains("`lateName`, `rare`") && all.log.contains("`qty`"), "{}", all.log);

    let rare = read(&*source, collection("orders", &[]), &[("latename", "STRING")]).await.unwrap();
    assert_eq!(rare.columns[0].name, "lateName", "a target's column is looked for to the end");
    assert_eq!(Vec::from_iter(rare.rows().into_iter().filter_map(|it| it[0].clone())), ["x"]);
}

#[tokio::test]
async fn a_read_is_of_one_moment() {
    let db = TestMongo::start().await;
    db.insert("accounts", (0..30_000).map(|id| doc! { "_id": id })).await;
    let (reader, expected) = (
        Reader::Connector(collection("accounts", &["_id"])),
        [Column::new("id", ColumnType::BigInt)],
    );
    let mut scan = mongo(&db).scan(&reader, EIGHT_READERS, &expected).await.unwrap();
    let (split, accounts) = (scan.splits.remove(0), db.collection("accounts"));
    let read = move || {
        let mut rows = 0;
        split.read(&mut |batch| {
            if rows == 0 {
                let delete = accounts.delete_one(doc! { "_id": 29_999 }).into_future();
                assert_eq!(
                    tokio::runtime::Handle::current().block_on(delete).unwrap().deleted_count,
                    1
                );
            }
            rows += batch.rows;
            Ok(())
        })?;
        Result::<_>::Ok(rows)
    };
    assert_eq!(tokio::task::spawn_blocking(read).await.unwrap().unwrap(), 30_000);
}

#[tokio::test]
async fn a_read_that_outlasts_its_moment_still_gives_each_document_once() {
    let db = TestMongo::start().await;
    // Stored in another order than that of the keys, which are of several types.
    let key = |n: i32| match n % 3 {
        0 => Bson::from(-n),
        1 => format!("${n}").into(),
        _ => doc! { "n": n }.into(),
    };
    db.insert("long", (0..900).map(|n| doc! { "_id": key(n), "n": n })).await;
    let (source, mut reader) = (mongo(&db), collection("long", &["n"]));
    reader.settings.insert("filter".into(), FormValue::Text(r#"{"n": {"$lt": 800}}"#.into()));
    let reader = Reader::Connector(reader);
    let expected = sorted(Vec::from_iter((0..800).map(|n| vec![Some(n.to_string())])));
    // The first remembers the keys, and the second reads in their order.
    for most in [Parallelism::up_to(8), EIGHT_READERS] {
        let scan = source.scan(&reader, most, &[]).await.unwrap();
        let greatest = source.greatest(&reader, &scan.columns[0]).await.unwrap();
        assert_eq!(greatest.as_deref(), Some("799"));
        let too_old = doc! {
            "configureFailPoint": "failGetMoreAfterCursorCheckout",
            "mode": { "times": 1 },
            "data": { "errorCode": 239, "namespace": format!("{}.long", db.database.name()) },
        };
        db.root.database("admin").run_command(too_old).await.unwrap();
        let read = drain(scan).await.unwrap();
        assert!(read.log.contains("took longer than the server keeps"), "{}", read.log);
        assert_eq!(sorted(read.rows()), expected);
    }
}

#[tokio::test]
async fn a_parameter_in_a_filter_stays_a_value_and_bad_readers_are_refused() {
    let db = TestMongo::start().await;
    let notes = ["a", r#"", "$ne": "a"#, ".*", "$note"];
    let day = |id: i64| DateTime::from_millis(id * 86_400_000);
    db.insert(
        "notes",
        (0..).zip(notes).map(|(id, note)| doc! { "_id": id, "note": note, "at": day(id) }),
    )
    .await;
    db.run(doc! { "create": "seen", "viewOn": "notes", "pipeline": [{ "$project": { "_id": 0, "note": 1 } }] }).await;
    let source = mongo(&db);
    let filtered = async |filter: &str, value: &str| {
        let mut reader = collection("notes", &["_id"]);
        reader.settings.insert("filter".into(), FormValue::Text(filter.into()));
        reader.params.insert("v".into(), value.into());
        registry::check_reader(&reader)?;
        read(&*source, reader, &[]).await.map(|read| read.rows())
    };
    for (filter, value, id) in [
        (r#"{"note": "${v}"}"#, notes[1], "1"),
        (r#"{"note": "${v}"}"#, notes[3], "3"),
        (r#"{"note": {"$regex": "^${v}"}}"#, notes[2], "2"),
        (r#"{"$jsonSchema": {"properties": {"note": {"pattern": "${v}"}}}}"#, notes[2], "2"),
        (r#"{"at": {"$date": "${v}"}}"#, "19700102", "1"),
        (r#"{"at": {"$gt": {"$date": "${v}"}}}"#, "1970-01-03T08:00:00+08:00", "3"),
        (r#"{"_id": {"$in": [{"$numberLong": "${v}"}]}}"#, "2", "2"),
    ] {
        assert_eq!(filtered(filter, value).await.unwrap(), rows(&[[id]]), "{filter}");
    }
    for (filter, words) in [
        (r#"{"$expr": {"$eq": ["$note", "${v}"]}}"#, "would name a field"),
        (r#"{"$where": "this.note == '${v}'"}"#, "JavaScript"),
        (r#"{"_id": {"$oid": "${v}"}}"#, "`$oid`"),
        (r#"{"at": {"$gt": {"$timestamp": {"t": 1, "i": 1}}}}"#, "`$timestamp`"),
        ("{note: 1}", "line 1, column 2"),
    ] {
        assert_refused(filtered(filter, "$note").await, "settings.filter", words);
    }
    assert_refused(read(&*source, collection("Notes", &[]), &[]).await, "table", "no collection");
    assert_refused(
        read(&*source, collection("notes", &["_id", "not"]), &[]).await,
        "columns.1",
        "`not`",
    );
    let shifted = [("note", "STRING"), ("_id", "BIGINT"), ("at", "TIMESTAMP"), ("gone", "STRING")];
    assert_refused(read(&*source, collection("notes", &[]), &shifted).await, "columns", "`gone`");

    let view = read(&*source, collection("seen", &[]), &[]).await.unwrap();
    assert_eq!((names(&view).as_str(), view.rows().len()), ("note _extra", 4));
    assert_eq!(source.tables().await.unwrap(), ["notes", "seen"]);
}
