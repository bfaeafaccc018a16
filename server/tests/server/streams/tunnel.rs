//! A sync and a stream through an SSH tunnel that is set up on the command line.

use headrace_api::Env::Dev;
use headrace_testkit::TestSshd;

use super::support::{Engine, SOURCE, Streaming, definition};
use crate::support::assert_mentions;

const SETUP: &str = "CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(9)); \
                     INSERT INTO items VALUES (1, 'a'), (2, 'é')";

async fn syncs_and_streams(engine: Engine) {
    let it = Streaming::open(engine, SETUP).await;
    let (cli, url) = (&it.admin.cli, it.source.url());
    let mut bare = url::Url::parse(&url).unwrap();
    bare.set_password(None).unwrap();
    let sshd = TestSshd::start(&[bare.port().unwrap()]).await;
    let (ssh, key) = (format!("{}@127.0.0.1:{}", sshd.user, sshd.port), sshd.path("locked"));
    let secrets = ["--ssh-key-file", key.to_str().unwrap(), "--ssh-passphrase-file", "-"];
    let set = [&["source", "set", SOURCE, &url, "--ssh", &ssh][..], &secrets].concat();
    cli.stdin(TestSshd::PASSPHRASE).ok(&set).await;
    let fingerprint = sshd.fingerprint("host");
    assert_mentions(cli.fails(&["source", "test", SOURCE]).await, &[&fingerprint]);

    // The saved secrets stay as a key is pinned, and don't go to another.
    let pin = ["source", "set", SOURCE, bare.as_str(), "--ssh", &ssh, "--ssh-host-key"];
    cli.ok(&[&pin[..], &[&fingerprint]].concat()).await;
    let other = sshd.fingerprint("unknown");
    assert_mentions(cli.fails(&[&pin[..], &[&other]].concat()).await, &["Enter them again"]);

    cli.ok(&["sync", "database", "--source", SOURCE]).await;
    assert_eq!(it.rows("SELECT * FROM items").await, it.source.rows("SELECT * FROM items").await);
    it.admin.query(Dev, "DROP TABLE items").await.unwrap();
    let for_batch = sshd.sign_ins();
    it.create(definition(&["items"])).await;
    it.wait().await;
    it.source
        .execute("UPDATE items SET name = 'b' WHERE id = 1; INSERT INTO items VALUES (3, 'c')")
        .await;
    it.assert_same(&["items"]).await;
    assert!(0 < for_batch && for_batch < sshd.sign_ins());

    let (kept, key) = (it.server.everything_kept().await, sshd.text("locked"));
    assert!(!kept.contains(TestSshd::PASSPHRASE) && !kept.contains(key.lines().nth(3).unwrap()));
}

#[tokio::test]
async fn mysql() {
    syncs_and_streams(Engine::Mysql).await;
}

#[tokio::test]
async fn postgres() {
    syncs_and_streams(Engine::Postgres).await;
}
