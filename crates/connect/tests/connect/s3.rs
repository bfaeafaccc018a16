//! Reading from a real S3 server, and from a mock where it has to misbehave.

use std::{env, process::Command};

use futures::{StreamExt, stream};
use headrace_api::{
    ProblemKind,
    source::{Connection, Credentials, S3Connection},
    sync::{Compression, FileFormat, FileReader, Reader, Store},
};
use headrace_connect::Source;
use headrace_testkit::{HttpMock, Reply, TestS3};

use crate::{compression::gzip, support::*};

fn source(s3: &TestS3, prefix: &str) -> Box<dyn Source> {
    open(Connection::S3(s3.folder(prefix)), s3.credentials(), control())
}

fn objects(paths: &[&str]) -> FileReader {
    let paths = paths.iter().map(|path| path.to_string()).collect();
    let format = FileFormat { header: true, ..FileFormat::default() };
    FileReader { store: Store::S3, paths, format, ..FileReader::default() }
}

async fn values(source: &dyn Source, reader: FileReader) -> headrace_api::Result<Vec<String>> {
    let read = read(source, &Reader::File(Box::new(reader)), EIGHT_READERS).await?;
    Ok(sorted(read.rows()).into_iter().flatten().flatten().collect())
}

/// A store whose bucket is the folder `/logs` of a mock.
fn mocked(mock: &HttpMock) -> Box<dyn Source> {
    let at = S3Connection { endpoint: mock.url(), bucket: "logs".into(), ..Default::default() };
    open(Connection::S3(at), Credentials::default(), control())
}

#[tokio::test]
async fn a_listing_of_several_pages_gives_each_file_once() {
    let s3 = TestS3::start().await;
    let mut keys: Vec<String> = (0..1000).map(|n| format!("logs/k{n:04}.csv")).collect();
    keys.push("logs/z a+b [1]%20&.csv".into());
    let put = async |key: &String| s3.put(key, format!("key\n{key}\n")).await;
    stream::iter(&keys).map(put).buffer_unordered(8).count().await;
    for clutter in ["logs/", "logs/empty/", "logs/_SUCCESS", "logs/.k.csv.crc"] {
        s3.put(clutter, "").await;
    }
    s3.put("logs2/other.csv", "key\nother\n").await;
    let source = source(&s3, "");

    let twice = objects(&["logs", "logs/k00*", "/logs/k0001.csv"]);
    assert!(values(&*source, twice).await.unwrap() == keys);
    assert_eq!(values(&*source, objects(&[&keys[1000]])).await.unwrap(), keys[1000..]);
    assert_eq!(values(&*source, objects(&["*/k099?.csv"])).await.unwrap(), keys[990..1000]);
    assert!(source.tables().await.unwrap() == keys[..1000]);

    for nothing in ["logs/*.gz", "logs/k", "logs/empty", "*.csv"] {
        assert_refused(values(&*source, objects(&[nothing])).await, "paths", "No file matches");
    }
    let allowed = FileReader { allow_no_match: true, ..objects(&["logs/*.gz"]) };
    assert!(values(&*source, allowed).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_path_stays_under_the_prefix() {
    let s3 = TestS3::start().await;
    for key in ["team/a.csv", "team2/a.csv", "a.csv"] {
        s3.put(key, format!("key\n{key}\n")).await;
    }
    let source = source(&s3, "team");

    for path in ["a.csv", "/a.csv", "**", "/"] {
        assert_eq!(values(&*source, objects(&[path])).await.unwrap(), ["team/a.csv"], "{path}");
    }
    assert_eq!(source.tables().await.unwrap(), ["a.csv"]);
    for path in ["../a.csv", "../team2/*", "x/../../a.csv"] {
        assert_refused(values(&*source, objects(&[path])).await, "paths", "`..`");
    }
    assert_refused(values(&*source, objects(&["%2e%2e/a.csv"])).await, "paths", "No file matches");
}

#[tokio::test]
async fn an_object_that_changes_after_the_listing_is_not_mixed_in() {
    let s3 = TestS3::start().await;
    s3.put("a.csv", "key\nold\n").await;
    s3.put("b.csv", "key\nold\n").await;
    let reader = Reader::File(Box::new(objects(&["*.csv"])));
    let scan = source(&s3, "").scan(&reader, ONE_READER, &[]).await.unwrap();

    s3.put("b.csv", "key\nnew\n").await;

    let outcome = drain(scan).await;
    assert_eq!(outcome.as_ref().unwrap_err().kind, ProblemKind::Interrupted);
    assert_refused(outcome, "paths", "`b.csv` changed");
}

#[tokio::test]
async fn every_gzip_member_of_an_object_is_read() {
    let (s3, whole) = (TestS3::start().await, [gzip(b"a\nb\nc\n"), gzip(b"d\ne\nf\n")].concat());
    s3.put("whole.gz", whole.clone()).await;
    s3.put("cut.gz", &whole[..whole.len() - 4]).await;
    let format = FileFormat { compression: Compression::Gzip, ..FileFormat::default() };
    let read = async |path| {
        values(&*source(&s3, ""), FileReader { format: format.clone(), ..objects(&[path]) }).await
    };

    assert_eq!(read("whole.gz").await.unwrap(), ["a", "b", "c", "d", "e", "f"]);
    assert_refused(read("cut.gz").await, "format.compression", "cut short or damaged");
}

#[tokio::test]
async fn a_cut_download_or_a_busy_store_is_worth_another_try() {
    let (mock, body) = (HttpMock::start(), "123456789\n".repeat(100).into_bytes());
    for (reply, field, words) in [
        (Reply::CutShort(body, 600), "paths", "cut short after 600 of 1,000 bytes"),
        (Reply::Status(503), "source", "503"),
        (Reply::Raw(Vec::new()), "source", "did not answer"),
    ] {
        mock.reply("/logs/a.csv", reply);
        let outcome = values(&*mocked(&mock), objects(&["a.csv"])).await;
        assert_eq!(outcome.as_ref().unwrap_err().kind, ProblemKind::Interrupted, "{words}");
        assert_refused(outcome, field, words);
    }
}

#[tokio::test]
async fn a_test_names_the_step_and_the_setting_at_fault() {
    let s3 = TestS3::start().await;
    let (at, right) = (s3.folder(""), s3.credentials());
    let wrong = Credentials { password: "canary-secret".into(), ..Credentials::default() };
    let busy = HttpMock::start();
    busy.reply(&format!("/{}", at.bucket), Reply::Status(503));
    let keyed = |key: &str| S3Connection { access_key_id: key.into(), ..at.clone() };
    for (at, credentials, steps, field) in [
        (at.clone(), &right, 3, None),
        (at.clone(), &wrong, 2, Some("password")),
        (keyed("nobody"), &wrong, 2, Some("access_key_id")),
        (keyed(""), &Credentials::default(), 2, Some("access_key_id")),
        (S3Connection { bucket: "no-such".into(), ..at.clone() }, &right, 3, Some("bucket")),
        (S3Connection { endpoint: busy.url(), ..at.clone() }, &wrong, 1, Some("endpoint")),
    ] {
        let checks = open(Connection::S3(at), credentials.clone(), control()).test().await;
        let at_fault = checks.last().unwrap().problem.clone().and_then(|problem| problem.field);
        assert_eq!((checks.len(), at_fault.as_deref()), (steps, field), "{checks:?}");
        let shown = format!("{checks:?}");
        assert!(!shown.contains("canary") && !shown.contains(right.password.expose()));
    }
}

/// Runs itself again with the variables set, as a process can't safely change its own.
#[tokio::test]
async fn the_machine_s_own_credentials_and_proxy_are_never_used() {
    if env::var("AWS_ACCESS_KEY_ID").as_deref() != Ok("canary") {
        let elsewhere = HttpMock::start();
        let addresses = [
            "AWS_ENDPOINT_URL",
            "AWS_METADATA_ENDPOINT",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "HTTP_PROXY",
        ];
        let secrets = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let run = Command::new(env::current_exe().unwrap())
            .arg("the_machine_s_own_credentials_and_proxy_are_never_used")
            .env_clear()
            .envs(addresses.map(|name| (name, elsewhere.url())))
            .envs(secrets.map(|name| (name, "canary")))
            .output();
        let report = String::from_utf8(run.unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{report}");
        return assert_eq!(elsewhere.requests().len(), 0);
    }
    let mock = HttpMock::start();
    mock.file("/logs/a.csv", "key\na\n");

    assert_eq!(values(&*mocked(&mock), objects(&["a.csv"])).await.unwrap(), ["a"]);

    for request in mock.requests() {
        assert!(!request.headers.contains_key("authorization"), "{request:?}");
        assert!(!format!("{request:?}").contains("canary"), "{request:?}");
    }
}
