//! Downloads are whole or fail, and secrets stay where they belong.

use std::{
    io::Write,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use headrace_api::{
    ProblemKind::{self, Interrupted, Invalid, NotFound, Unavailable},
    source::{Connection, Credentials, HttpConnection},
    sync::{FileFormat, FileReader, Reader},
};
use headrace_connect::{Control, Extent, Source};
use headrace_testkit::{Gate, HttpMock, Listener, Reply};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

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
        ..Credentials::default()
    };
    let connection = HttpConnection { base_url, user: "etl".into() };
    open(Connection::HttpFile(connection), credentials, control())
}

#[tokio::test]
async fn only_a_whole_download_counts() {
    let mock = HttpMock::start();
    for (reply, kind, field, words) in [
        (Reply::CutShort(body(), 600), Interrupted, "paths", "cut short after 600 of 1,000 bytes"),
        (Reply::CutShort(body(), 0), Interrupted, "paths", "cut short after 0 of 1,000 bytes"),
        (Reply::ChunksWithoutEnd(body()), Interrupted, "paths", "cut short"),
        (Reply::Status(404), NotFound, "paths", "`/data` can't be read from `shop`"),
        (Reply::Status(206), Unavailable, "paths", "206"),
        (Reply::Status(403), Unavailable, "source", "credentials"),
        (Reply::Status(429), Interrupted, "source", "429"),
        (Reply::Status(503), Interrupted, "source", "503"),
        (Reply::Body(b"<!DOCTYPE html>\n<p>Sign in\n".into()), Invalid, "paths", "a web page"),
        (Reply::Redirect("/data".into()), Unavailable, "source", "more than 10 times"),
        (Reply::Redirect("file:///data".into()), Unavailable, "source", "not a web address"),
        (Reply::Raw(b"canary\r\n\r\n".into()), Interrupted, "source", "did not answer as a web"),
    ] {
        mock.reply("/data", reply);
        let outcome = read(&*with_secrets(mock.url()), &data(), ONE_READER).await;
        assert!(!format!("{outcome:?}").contains("nary"), "{outcome:?}");
        assert_eq!(outcome.as_ref().unwrap_err().kind, kind, "{words}");
        assert_refused(outcome, field, words);
    }
}

#[tokio::test]
async fn a_download_that_ends_only_by_closing_is_checked_against_a_second() {
    for (first, second) in [(1000, 1000), (600, 1000), (1000, 600)] {
        let served = AtomicUsize::new(0);
        let server = Listener::start(move |mut client| {
            let sent = if served.fetch_add(1, Ordering::SeqCst) == 0 { first } else { second };
            let lines = std::io::BufRead::lines(std::io::BufReader::new(&client));
            lines.map_while(Result::ok).find(String::is_empty);
            client.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &body()[..sent]].concat())
        });
        let source = with_secrets(format!("http://127.0.0.1:{}", server.port()));

        let outcome = read(&*source, &data(), ONE_READER).await;

        if first == second {
            assert_eq!(outcome.unwrap().rows().len(), 100);
        } else {
            assert_eq!(outcome.as_ref().unwrap_err().kind, Interrupted);
            assert_refused(outcome, "paths", "Content-Length");
        }
    }
}

#[tokio::test]
async fn several_paths_are_each_read_once_and_may_be_allowed_to_be_missing() {
    let mock = HttpMock::start();
    mock.file("/a", "1,a\n");
    mock.file("/b", "2,b\n");
    let reader = |allow_no_match| {
        let paths = ["/a", "/b", "a", "/missing"].map(String::from).into();
        Reader::File(Box::new(FileReader { paths, allow_no_match, ..FileReader::default() }))
    };

    assert_refused(read(&*web(&mock), &reader(false), EIGHT_READERS).await, "paths", "404");
    let scan = web(&mock).scan(&reader(true), EIGHT_READERS, &[]).await.unwrap();
    let Extent::Bytes { total, taken } = scan.extent.clone() else { panic!("no size") };
    assert_eq!(sorted(drain(scan).await.unwrap().rows()), rows(&[["1", "a"], ["2", "b"]]));
    assert_eq!((total, taken.load(Ordering::SeqCst)), (8, 8));
}

#[tokio::test]
async fn nothing_is_sent_to_a_server_whose_certificate_is_not_trusted() {
    let made = Command::new("openssl")
        .args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"])
        .args(["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "-"])
        .output()
        .unwrap();
    let certificate = CertificateDer::from_pem_slice(&made.stdout).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_slice(&made.stdout).unwrap());
    let (config, handshakes) = (Arc::new(config.unwrap()), Arc::new(AtomicUsize::new(0)));
    let completed = handshakes.clone();
    let server = Listener::start(move |mut client| {
        rustls::ServerConnection::new(config.clone()).unwrap().complete_io(&mut client)?;
        completed.fetch_add(1, Ordering::SeqCst);
        Ok(())
    });
    let source = with_secrets(format!("https://127.0.0.1:{}", server.port()));

    let outcome = read(&*source, &data(), ONE_READER).await;

    assert_eq!(
        (outcome.as_ref().unwrap_err().kind, handshakes.load(Ordering::SeqCst)),
        (Unavailable, 0)
    );
    assert_refused(outcome, "source", "is not trusted");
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
    mock.reply("/data", Reply::Stall(body().repeat(3000), 2_000_000, gate.clone()));
    let source = |control| open(mock.connection(), Credentials::default(), control);

    let sample = web(&mock).preview(&data(), false).await.unwrap();
    assert_eq!(rows_of(&sample.batches)[..1], rows(&[["0000", "text"]]));

    let stoppable = control();
    let scan = source(stoppable.clone()).scan(&data(), ONE_READER, &[]).await.unwrap();
    stoppable.stop.cancel();
    assert_eq!(drain(scan).await.unwrap_err().kind, ProblemKind::Cancelled);

    let impatient = source(Control { patience: Duration::from_millis(300), ..control() });
    assert_refused(read(&*impatient, &data(), ONE_READER).await, "source", "sent nothing");
    gate.release();
}

#[tokio::test]
async fn splits_share_one_download_and_give_each_row_once() {
    let mock = HttpMock::start();
    let lines: Vec<String> = (0..30_000).map(|n| format!("{n:0100}")).collect();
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
