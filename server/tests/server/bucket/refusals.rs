//! A store that can't be used safely is refused at the start.

use std::io::{self, BufRead, BufReader, Read, Write};

use headrace_testkit::Listener;
use headrace_warehouse::depot::Shelf;

use crate::support::{Cli, Launch, Server, assert_mentions};

/// A store that says yes to everything.
fn careless_store() -> Listener {
    Listener::start(|mut client| {
        let (mut request, mut length) = (BufReader::new(client.try_clone()?), 0);
        for line in request.by_ref().lines() {
            match line?.to_lowercase().split_once(": ") {
                Some(("content-length", value)) => length = value.parse().unwrap(),
                None if length > 0 => break,
                _ => {}
            }
        }
        io::copy(&mut request.take(length), &mut io::sink())?;
        client.write_all(
            b"HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        )
    })
}

#[tokio::test]
async fn a_store_that_is_unfit_or_not_this_installations_is_refused_with_the_reason() {
    let mut server = Server::launch(Launch { on_bucket: true, ..Launch::default() }).await;
    server.kill();
    let mut copying = std::process::Command::new("cp");
    copying.arg("-a").arg(server.storage().root).arg(server.folder().join("copy"));
    assert!(copying.status().unwrap().success());
    server.start_again().await;
    server.kill();
    let (bucket, careless) = (server.bucket(), careless_store());
    let with_keys = |cli: Cli, (name, value)| cli.variable(name, value);
    let cli = bucket.variables().into_iter().fold(Cli::new(&server.folder()), with_keys);
    let refusal = async |cli: &Cli, data: &str, more: &[&str]| {
        cli.fails(&[&["serve", "--listen", "127.0.0.1:0", "--data", data], more].concat()).await
    };
    let (own, name) = (bucket.place().url(), bucket.place().name);
    let (beside, missing) = (format!("{own}2"), format!("s3://{name}-gone/lake"));
    let endpoint = format!("http://127.0.0.1:{}", careless.port());
    let with_secret = "http://key:hush@127.0.0.1:1";

    let cases: [(&str, &[&str], &[&str]); 7] = [
        ("a", &["--warehouse", &missing], &["NoSuchBucket", "Create the bucket"]),
        ("b", &["--warehouse", &own, "--s3-endpoint", &endpoint], &["ignores conditional writes"]),
        ("c", &["--warehouse", &own, "--s3-endpoint", with_secret], &["without keys"]),
        ("d", &["--warehouse", &own], &["belongs to another installation"]),
        ("copy", &["--warehouse", &own], &["a later state of this metadata", "unused prefix"]),
        ("data", &["--warehouse", &beside], &[&format!("is in {own}, not in {beside}")]),
        ("data", &[], &["not in the data directory", &format!("--warehouse {own}")]),
    ];
    for (data, more, reason) in cases {
        let message = refusal(&cli, data, more).await;
        assert_mentions(&message, reason);
        assert!(!message.contains("hush"), "{message}");
    }
    let wrong = cli.variable("AWS_SECRET_ACCESS_KEY", "not the secret");
    let message = refusal(&wrong, "e", &["--warehouse", &own]).await;
    assert_mentions(message, &["may not write a file", "SignatureDoesNotMatch"]);
    let marks = ["_installation", "_last_used"].map(|name| bucket.place().key(name));
    assert_eq!(bucket.s3.list().await, marks, "no trace is left");

    // The same name at another store, or an emptied bucket, has none of the tables.
    Shelf::remote(bucket.store(), "").remove_all().unwrap();
    assert_mentions(refusal(&cli, "data", &["--warehouse", &own]).await, &["lacks the file"]);
}
