//! Crashes, lost positions and what a stream asks of its source.

use std::{fs, path::Path};

use headrace_api::{
    Env::Dev,
    source::{UpdateConnection, from_url},
    stream::{DeleteStream, Stream, StreamState},
};
use headrace_testkit::eventually;
use sqlx::{Connection, SqliteConnection};

use super::support::{Engine, SOURCE, STREAM, Source, Streaming, definition};
use crate::{
    crashes::{calls_in_order, is_sync, traced_server},
    delta::read_with_python,
    support::{Server, Store, assert_mentions, shop},
};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)";
const SLOT: &str = "FROM pg_replication_slots WHERE database = current_database()";

fn has_problem(stream: &Stream) -> bool {
    stream.summary.status.as_ref().is_some_and(|status| status.problem.is_some())
}

async fn slot_is_free(source: &Source) {
    let is_free = async || source.rows(&format!("SELECT active {SLOT}")).await == ["f"];
    eventually("the slot is free", is_free).await;
}

#[tokio::test]
async fn a_commit_counts_once_whoever_dies_after_it() {
    let (server, source) =
        tokio::join!(Server::on_disk(Store::Sqlite), Source::start(Engine::Mysql));
    let mut it = Streaming::on(server, source, TABLE).await;
    it.create(definition(&["t"])).await;
    it.wait().await;
    it.source.execute("INSERT INTO t VALUES (1)").await;
    it.until_table("t", |table| table.rows == 2).await;
    it.kill_runners().await;
    it.wait().await;

    // A file in the folder's place lets the catalog commit, and keeps the entry from being written.
    let log = it.admin.table(Dev, "t_log").await.id;
    let folder = it.server.storage().table(log);
    let (entries, aside) = (folder.join("_delta_log"), folder.join("aside"));
    fs::rename(&entries, &aside).unwrap();
    fs::write(&entries, "").unwrap();
    it.source.execute("INSERT INTO t VALUES (2)").await;
    it.until_table("t", |table| table.rows == 3).await;
    it.server.kill();
    fs::remove_file(&entries).unwrap();
    fs::rename(&aside, &entries).unwrap();
    it.source.execute("INSERT INTO t VALUES (3)").await;
    it.restart().await;

    it.assert_same(&["t"]).await;
    let logged = it.rows("SET odps.sql.allow.fullscan = true; SELECT id FROM t_log").await;
    assert_eq!(logged, ["1", "2", "3"]);
    let outside = read_with_python(&it.server, log).await;
    let mut ids: Vec<_> = outside[1..].iter().map(|row| row.split('|').nth(6).unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, logged);
}

/// The position up to which a traced call lets PostgreSQL forget its log, if it does.
fn acknowledged(call: &str) -> Option<u64> {
    // A CopyData of 38 bytes with a status update: the written position, then the flushed.
    let (_, update) = call.split_once(r"\x64\x00\x00\x00\x26\x72")?;
    u64::from_str_radix(&update.get(32..64)?.replace(r"\x", ""), 16).ok()
}

#[tokio::test]
async fn all_is_on_disk_before_the_source_may_forget_it() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let (server, source) =
        tokio::join!(traced_server(trace.path()), Source::start(Engine::Postgres));
    let it = Streaming::on(server, source, TABLE).await;
    it.create(definition(&["t"])).await;
    it.wait().await;
    let insert = "INSERT INTO t VALUES (1); COMMIT; SELECT pg_current_wal_insert_lsn() - '0/0'";
    let end: u64 = it.source.rows(&format!("BEGIN; {insert}")).await[0].parse().unwrap();
    let lets_go = |call: &str| acknowledged(call).is_some_and(|position| position >= end);
    let read = || fs::read_to_string(trace.path()).unwrap();
    eventually("the change is acknowledged", async || read().lines().any(lets_go)).await;

    let trace = read();
    let calls = calls_in_order(&trace);
    let (storage, log) = (it.server.storage(), it.admin.table(Dev, "t_log").await.id);
    let (folder, [file]) = (storage.table(log), it.server.data_files(log).try_into().unwrap());
    let next = |from: usize, text: &str, is_a_sync: bool| {
        let mut later = calls.iter().enumerate().skip(from).take_while(|(_, call)| !lets_go(call));
        let found = later.find(|(_, call)| call.contains(text) && is_sync(call) == is_a_sync);
        found.unwrap_or_else(|| panic!("{text} is not next")).0
    };
    let synced = |from, path: &Path| next(from, &format!("<{}>", path.display()), true);
    let written = next(0, &file.display().to_string(), false);
    let asked = next(written, "/runner/stream/commit", false);
    assert!(synced(written, &file) < asked && synced(written, &folder) < asked);
    let committed = synced(asked, &storage.root.join("headrace.db-wal"));
    let named = next(next(committed, "/_delta_log/", true), "00000000000000000001.json", false);
    synced(named, &folder.join("_delta_log"));
}

#[tokio::test]
async fn a_lost_position_stops_the_stream_and_a_resync_records_the_gap() {
    let it = Streaming::start(Engine::Postgres, TABLE, &["t"]).await;
    let before = it.source.now().await;
    it.wait().await;
    it.pause().await;
    slot_is_free(&it.source).await;
    it.source.execute("INSERT INTO t SELECT generate_series(1, 5)").await;
    let missed = it.source.now().await;
    let slot = it.source.rows(&format!("SELECT slot_name {SLOT}")).await.remove(0);
    it.source.execute(&format!("SELECT pg_drop_replication_slot('{slot}')")).await;
    let create = format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')");
    it.source.execute(&create).await;
    it.resume().await;

    let status = it.until(has_problem).await.summary.status.unwrap();
    assert_eq!(status.state, StreamState::Stopped);
    assert_mentions(status.problem.unwrap().to_string().to_lowercase(), &["slot", "resync"]);
    assert_eq!(it.rows("SELECT * FROM t").await, ["0"]);
    it.resync(&[]).await;
    it.assert_same(&["t"]).await;
    assert_eq!(it.as_of("t", &before).await, ["0"]);
    assert_mentions(it.refused_as_of("t", &missed).await, &["were missed"]);
}

#[tokio::test]
async fn an_idle_slot_moves_on_and_goes_with_its_stream() {
    let it = Streaming::start(Engine::Postgres, TABLE, &["t"]).await;
    let elsewhere = Source::start(Engine::Postgres).await;
    elsewhere.execute("CREATE TABLE noise AS SELECT generate_series(1, 10000)").await;
    let end = elsewhere.rows("SELECT pg_current_wal_lsn()").await.remove(0);
    let has_passed = format!("SELECT confirmed_flush_lsn >= '{end}' {SLOT}");
    eventually("the slot moves on", async || it.source.rows(&has_passed).await == ["t"]).await;
    it.until(|it| it.summary.status.as_ref().unwrap().retained_bytes.is_some()).await;
    assert!(it.server.data_files(it.admin.table(Dev, "t_log").await.id).is_empty());

    let stream = STREAM.into();
    it.admin.call(DeleteStream { workspace: shop(), env: Dev, stream, force: false }).await;
    let left = format!("SELECT slot_name {SLOT} UNION ALL SELECT pubname FROM pg_publication");
    assert_eq!(it.source.rows(&left).await, [""; 0]);
}

#[tokio::test]
async fn a_changed_password_is_picked_up() {
    let it = Streaming::start(Engine::Mysql, TABLE, &["t"]).await;
    let Source::Mysql(database) = &it.source else { unreachable!() };
    database.alter_user("IDENTIFIED BY 'another'").await;
    it.source.execute("INSERT INTO t VALUES (1)").await;
    it.pause().await;
    it.resume().await;
    let problem = it.until(has_problem).await.summary.status.unwrap().problem.unwrap();
    assert_mentions(problem, &["password"]);

    let (connection, mut credentials) = from_url(&it.source.url()).unwrap();
    credentials.password = "another".into();
    let (workspace, source, credentials) = (shop(), SOURCE.into(), Some(credentials));
    it.admin
        .call(UpdateConnection {
            workspace,
            env: Dev,
            source,
            connection,
            credentials,
            confirm: true,
        })
        .await;
    it.assert_same(&["t"]).await;
}

#[tokio::test]
async fn a_source_clock_that_was_put_back_is_told_of_and_loses_no_change() {
    let it = Streaming::start(Engine::Mysql, TABLE, &["t"]).await;
    it.pause().await;
    let url = format!("sqlite:{}", it.server.storage().root.join("headrace.db").display());
    let mut metadata = SqliteConnection::connect(&url).await.unwrap();
    let was_ahead = "UPDATE subscriptions SET watermark = watermark + 3600000000";
    sqlx::raw_sql(was_ahead).execute(&mut metadata).await.unwrap();
    it.source.execute("INSERT INTO t VALUES (1)").await;
    it.resume().await;
    it.assert_same(&["t"]).await;
    assert_eq!(it.events().await.matches("The source's clock is").count(), 1);
}
