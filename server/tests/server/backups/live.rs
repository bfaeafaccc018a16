//! An installation at work is copied, and goes on elsewhere.

use std::{fs, os::unix::fs::PermissionsExt};

use headrace_api::Env::Dev;

use super::empty;
use crate::{
    delta::read_with_python,
    streams::support::{Engine, Source, Streaming, definition},
    support::{Server, Store, User, assert_mentions, orders},
    tutorial::Tutorial,
};

const ITEMS: &str = "SELECT id, note FROM items";

async fn restored(backup: &str, store: Store, on_bucket: bool) -> Server {
    let mut server = empty(store, on_bucket).await;
    server.offline(&["restore", backup], 0).await;
    server.start_again().await;
    server
}

#[tokio::test]
async fn a_restored_backup_passes_the_tutorial_and_resumes_its_streams() {
    let (server, mysql, postgres, target) = tokio::join!(
        Server::on_disk(Store::Sqlite),
        Source::start(Engine::Mysql),
        Source::start(Engine::Postgres),
        Source::start(Engine::Postgres),
    );
    let tutorial = Tutorial::load(&server).await;
    // Without a key, a change that is applied twice shows.
    let mut live = Streaming::on(server, mysql, "CREATE TABLE events (n INT)").await;
    live.create(definition(&["events"])).await;
    let shop = |admin: &User| admin.cli.variable("HEADRACE_WORKSPACE", "shop");
    let cli = shop(&live.admin);
    postgres.execute("CREATE TABLE items (id INT PRIMARY KEY, note TEXT)").await;
    postgres.execute("INSERT INTO items VALUES (1, 'in the backup')").await;
    live.admin.add_source(Dev, "stock", &postgres.url()).await;
    live.admin.add_source(Dev, "reports", &target.url()).await;
    let create = "stream create stock --source stock --tables items --deliver-to reports";
    cli.ok(&Vec::from_iter(create.split(' '))).await;
    let table = live.admin.create_table("CREATE TABLE orders (id BIGINT, note STRING)").await.id;
    live.admin.rows(Dev, "INSERT INTO orders VALUES (0, 'order 0')").await;
    cli.ok(&["stream", "wait", "stock"]).await;

    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
    let (first, second) = (first.to_str().unwrap(), second.to_str().unwrap());
    let backup = async {
        live.wait().await;
        live.server.offline(&["backup", first], 0).await;
        live.wait().await;
    };
    live.source.while_writing(|n| format!("INSERT INTO events VALUES ({n})"), backup).await;
    assert_eq!(fs::metadata(first).unwrap().permissions().mode() & 0o777, 0o700);

    // The slot and the target move past the backup.
    postgres.execute("INSERT INTO items VALUES (7, 'came and went'), (8, 'after it')").await;
    cli.ok(&["stream", "wait", "stock"]).await;
    let confirmed = postgres.rows("SELECT pg_current_wal_lsn()").await.remove(0);
    let has_moved = format!(
        "SELECT 1 FROM pg_replication_slots
         WHERE database = current_database() AND confirmed_flush_lsn >= '{confirmed}'"
    );
    let has_moved = async || !postgres.rows(&has_moved).await.is_empty();
    headrace_testkit::eventually("the slot has moved", has_moved).await;
    live.server.kill();
    postgres.execute("DELETE FROM items WHERE id = 7").await;
    postgres.execute("INSERT INTO items VALUES (2, 'a'), (3, 'b'), (4, 'c')").await;
    live.source.execute("INSERT INTO events VALUES (0)").await;

    live.server = restored(first, Store::Postgres, true).await;
    live.admin = User::new(&live.server, "admin", live.admin.token.clone());
    let cli = shop(&live.admin);
    tutorial.check(&cli.variable("HEADRACE_WORKSPACE", Tutorial::WORKSPACE)).await;
    live.assert_same(&["events"]).await;
    let stopped = cli.fails(&["stream", "wait", "stock"]).await;
    assert_mentions(stopped, &["beyond the stream's position", "restored from a backup"]);
    assert_eq!(live.rows(ITEMS).await.len(), 1);
    cli.ok(&["stream", "resync", "stock"]).await;
    cli.ok(&["stream", "wait", "stock"]).await;
    let items = postgres.rows(ITEMS).await;
    assert_eq!((live.rows(ITEMS).await, target.rows(ITEMS).await), (items.clone(), items));
    assert_mentions(live.server.offline(&["restore", first], 1).await, &["is not empty"]);

    // And back, from PostgreSQL and S3.
    live.admin.rows(Dev, "INSERT INTO orders VALUES (1, 'order 1')").await;
    live.server.offline(&["backup", second], 0).await;
    live.server.kill();
    live.source.execute("INSERT INTO events VALUES (0)").await;
    live.server = restored(second, Store::Sqlite, false).await;
    live.admin = User::new(&live.server, "admin", live.admin.token.clone());
    live.assert_same(&["events"]).await;
    live.admin.rows(Dev, "INSERT INTO orders VALUES (2, 'order 2')").await;
    assert_eq!(live.rows("SELECT * FROM orders").await, orders(0..3));
    assert_eq!(read_with_python(&live.server, table).await[1..], orders(0..3));
    shop(&live.admin).ok(&["source", "test", "reports"]).await;
}
