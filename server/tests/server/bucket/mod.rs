//! The warehouse on MinIO. `HEADRACE_TEST_WAREHOUSE=s3` puts every other test's there too.

mod refusals;
mod transfers;

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev, history::Operation, run::State, table::GetTable, workspace::DeleteWorkspace,
};
use headrace_testkit::eventually;
use headrace_warehouse::depot::Shelf;
use serde_json::json;

use crate::{
    delta::read_with_python,
    history::{past::pass_days, undo},
    quality::saving,
    streams::support::{Engine, Source, Streaming, definition},
    support::{Launch, Server, assert_mentions, files_under, shop},
};

#[tokio::test]
async fn every_kind_of_write_and_read_works_there_and_upkeep_leaves_nothing_behind() {
    let launch = Server::launch(Launch { on_bucket: true, ..Launch::default() });
    let (server, source) = tokio::join!(launch, Source::start(Engine::Mysql));
    let setup = "CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT, at DATETIME);
        INSERT INTO t VALUES (1, 'one', '2026-03-01'), (2, 'two', '2026-03-02')";
    let it = Streaming::on(server, source, setup).await;
    let Streaming { server, admin, source } = &it;
    it.create(definition(&["t"])).await;
    let id = admin.create_table("CREATE TABLE copy (id BIGINT, note STRING, at DATETIME)").await.id;
    let unique = json!([{"name": "key", "kind": "unique", "columns": ["id"]}]);
    admin.call(saving("copy", unique)).await;

    // A merge by cursor, which the rule measures, beside a stream.
    let merging = json!({"type": "job", "version": "2.0",
    "setting": {"increment": {"by": "cursor", "column": "at"}}, "steps": [
        {"stepType": "mysql", "category": "reader",
         "parameter": {"datasource": "database", "table": "t", "column": ["*"]}},
        {"stepType": "odps", "category": "writer",
         "parameter": {"table": "copy", "writeMode": "merge", "column": ["*"]}},
    ]});
    let merge = async || admin.sync(Dev, &merging, State::Succeeded).await.nodes.remove(0);
    assert_eq!(merge().await.progress.rows_written, 2);
    it.wait().await;
    source.execute("UPDATE t SET note = 'new', at = '2026-03-03' WHERE id = 1").await;
    assert_eq!(merge().await.progress.rows_written, 1, "the cursor remembers the other row");
    it.wait().await;
    let both = "SELECT id, note FROM copy UNION ALL SELECT id, note FROM t";
    assert_eq!(admin.rows(Dev, both).await, ["1|new", "1|new", "2|two", "2|two"]);
    let doubled = admin.query(Dev, "INSERT INTO copy (id) VALUES (2)").await.unwrap_err();
    assert_mentions(doubled, &["fails the strong rule"]);

    // SQL's writes, an undo, a rewrite and a compaction.
    let script = "INSERT INTO copy (id) VALUES (3); INSERT INTO copy (id) VALUES (4);
        INSERT INTO copy (id) VALUES (5); UPDATE copy SET note = 'four' WHERE id = 4;
        ALTER TABLE copy CHANGE COLUMN note RENAME TO remark; INSERT INTO copy (id) VALUES (6);
        INSERT INTO copy (id) VALUES (7); INSERT INTO copy (id) VALUES (8); TRUNCATE TABLE copy";
    admin.rows(Dev, script).await;
    admin.call(undo("copy", admin.table(Dev, "copy").await.version)).await;
    server.move_clock(TimeDelta::minutes(11));
    eventually("it is compacted", async || {
        admin.operations("copy").await.contains(&Operation::Compact)
    })
    .await;
    let rows = ["1|new", "2|two", "3|NULL", "4|four", "5|NULL", "6|NULL", "7|NULL", "8|NULL"];
    assert_eq!(admin.rows(Dev, "SELECT id, remark FROM copy").await, rows);
    let outside = read_with_python(server, id).await;
    let outside = outside[1..].iter().map(|row| row.rsplit_once('|').unwrap().0);
    assert_eq!(Vec::from_iter(outside), rows, "another engine reads the bucket");

    let bucket = server.bucket();
    let pair = admin.call(GetTable { workspace: shop(), table: "copy".into() }).await;
    assert_eq!(pair.warehouse, Some(bucket.place().url()));
    assert_eq!(files_under(&server.storage().warehouse()).len(), 0, "no table is on the disk");
    let secret = bucket.s3.credentials().password;
    assert!(!server.everything_kept().await.contains(secret.expose()));

    // The rule's held batch stays, with its one file.
    pass_days(server, 9).await;
    let files = admin.table(Dev, "copy").await.files + 1;
    eventually("vacuum has run", async || server.data_files(id).len() as u64 == files).await;
    assert_eq!(admin.rows(Dev, "SELECT id, remark FROM copy").await, rows);

    let lost = server
        .data_files(id)
        .into_iter()
        .filter_map(|file| Some(file.file_name()?.to_str()?.into()));
    Shelf::remote(bucket.store(), &id.to_string()).remove(&Vec::from_iter(lost)).unwrap();
    let unread = admin.query(Dev, "SELECT * FROM copy").await.unwrap_err();
    assert_mentions(unread, &["Can't read a table's file in the warehouse's store", "not found"]);
    admin.cli.ok(&["stream", "delete", "live", "--yes"]).await;
    admin.call(DeleteWorkspace { workspace: shop(), confirm: true }).await;
    eventually("no table's file is left", async || {
        bucket.keys().await.iter().all(|key| key.starts_with('_'))
    })
    .await;
}
