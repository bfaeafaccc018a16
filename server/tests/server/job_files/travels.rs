//! Jobs whose runners share no files with the server.

use std::{fs, path::PathBuf};

use chrono::TimeDelta;
use futures::TryStreamExt;
use headrace_api::{
    Env::Dev,
    ProblemKind, Uuid,
    query::{ExportFormat, ExportResult},
    run::{Run, RunSync, RunWorkflow, State},
    upload::{Attachment, SaveFile},
    workflow::{CreateWorkflow, Node, Task},
};
use headrace_testkit::eventually;
use rand::{RngCore, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::support::{
    Shop, User, assert_mentions, daily_workflow, files_under, job, orders, orders_csv, shop,
    sync_node,
    worker::{Worker, group_token},
};

/// Loads the partition of `orders` from a file that is sent along.
pub async fn sync_of_upload(admin: &User, group: &str, dt: &str, content: &str) -> RunSync {
    let mut job =
        job("txtfile", json!({"path": "a.csv", "column": ["*"]}), "orders", &format!("dt={dt}"));
    job["setting"] = json!({"errorLimit": {"record": 1}});
    let file = Attachment { name: "a.csv".into(), upload: admin.upload(Dev, content).await };
    RunSync { files: Some(vec![file]), group: Some(group.into()), ..admin.sync_request(Dev, &job) }
}

/// Starts a workflow whose nodes all run in the group.
pub async fn start_in(admin: &User, group: &str, mut nodes: Vec<Node>) -> Run {
    nodes.iter_mut().for_each(|node| node.settings.group = Some(group.into()));
    admin.call(CreateWorkflow { name: group.into(), nodes, ..daily_workflow() }).await;
    let run = json!({"workspace": shop(), "env": Dev, "workflow": group});
    admin.call(serde_json::from_value::<RunWorkflow>(run).unwrap()).await
}

pub fn sql_node(sql: &str, after: &[&str]) -> Node {
    let after = after.iter().map(|&parent| parent.into()).collect();
    Node::new("sql", Task::Sql { code: sql.into() }, after)
}

async fn save(admin: &User, name: &str, content: &str) -> SaveFile {
    let upload = admin.upload(Dev, content).await;
    let request =
        SaveFile { workspace: shop(), env: Dev, name: name.into(), upload, confirm: false };
    admin.call(request.clone()).await;
    request
}

fn job_of_saved_file(dt: &str) -> Value {
    job("upload", json!({"fileName": "saved.csv", "column": ["*"]}), "orders", &format!("dt={dt}"))
}

pub async fn a_workers_jobs_have_all_their_files(Shop { server, admin, .. }: &Shop) {
    let worker = Worker::start(&server.url, "east", &group_token(admin, "east").await, &[]).await;

    // Text that does not compress, so that the table's file is sent in more than one part.
    let (mut random, mut bytes) = (StdRng::seed_from_u64(9), [0; 30_000]);
    let mut note = |_| {
        random.fill_bytes(&mut bytes);
        base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
    };
    let notes: Vec<String> = (0..230).map(&mut note).collect();
    let rows: String = notes.iter().enumerate().map(|(id, it)| format!("{id},{it}\n")).collect();
    let request = sync_of_upload(admin, "east", "large", &(rows + "12x,dirty\n")).await;
    let run = admin.ends_as(&admin.call(request.clone()).await, State::Succeeded).await;
    assert!(admin.table(Dev, "orders").await.bytes > 8 << 20);
    let dirty = admin.cli.ok(&["run", "dirty", &run.summary.id.to_string()]).await;
    assert_mentions(dirty, &["line 231", "12x"]);
    assert_mentions(admin.refused(ProblemKind::NotFound, request).await, &["used once"]);

    save(admin, "saved.csv", &orders_csv(1000..1003)).await;
    let copy = "INSERT OVERWRITE TABLE orders PARTITION (dt = 'copy')
        SELECT id, SUBSTR(note, -10) FROM orders WHERE dt IN ('large', 'saved'); SELECT 1";
    let nodes =
        vec![sync_node("load", &job_of_saved_file("saved"), &[]), sql_node(copy, &["load"])];
    admin.ends_as(&start_in(admin, "east", nodes).await, State::Succeeded).await;
    let ends = notes.iter().enumerate().map(|(id, it)| format!("{id}|{}", &it[it.len() - 10..]));
    let mut expected = Vec::from_iter(ends.chain(orders(1000..1003)));
    expected.sort();
    assert_eq!(admin.rows(Dev, "SELECT id, note FROM orders WHERE dt = 'copy'").await, expected);

    // A merge reads its target, and its rule a table that the job does not name.
    admin.create_table("CREATE TABLE latest (id BIGINT, note STRING)").await;
    let fill = "INSERT INTO latest VALUES (7, 'kept'), (1000, 'old');
        CREATE TABLE ids AS SELECT id FROM orders WHERE dt = 'copy'";
    admin.query(Dev, fill).await.unwrap();
    let rule = json!([{"name": "known", "kind": "reference", "columns": ["id"], "table": "ids",
        "table_columns": ["id"]}]);
    admin.call(crate::quality::saving("latest", rule)).await;
    let reader = json!({"table": "orders", "partition": ["dt=saved"], "column": ["id", "note"]});
    let mut merge = job("odps", reader, "latest", "");
    merge["steps"][1]["parameter"] =
        json!({"table": "latest", "writeMode": "merge", "key": ["id"], "column": ["*"]});
    let request = RunSync { group: Some("east".into()), ..admin.sync_request(Dev, &merge) };
    admin.ends_as(&admin.call(request).await, State::Succeeded).await;
    let merged = [orders(1000..1003), vec!["7|kept".into()]].concat();
    assert_eq!(admin.rows(Dev, "SELECT * FROM latest").await, merged);

    let request = sync_of_upload(admin, "east", "failed", "1x,one\n2x,two\n").await;
    let run = admin.ends_as(&admin.call(request).await, State::Failed).await;
    assert_mentions(admin.cli.ok(&["run", "dirty", &run.summary.id.to_string()]).await, &["2x"]);
    let left = files_under(&worker.work_folder())
        .into_iter()
        .filter(|it| it.metadata().unwrap().len() > 0);
    assert_eq!(Vec::from_iter(left), Vec::<PathBuf>::new());
}

pub async fn a_workers_files_are_like_the_servers_own(Shop { server, admin, orders, .. }: &Shop) {
    let files = files_under(&server.storage().table(*orders));
    let permissions = |file: &PathBuf| file.metadata().unwrap().permissions();
    assert!(files.iter().any(|file| file.extension().is_some_and(|it| it == "parquet")));
    assert!(files.iter().all(|file| permissions(file) == permissions(&files[0])), "{files:?}");

    // A worker hands in nothing for a result without rows, and the server may get to export it.
    let query = admin.query(Dev, "SELECT id FROM orders WHERE id < 0").await.unwrap().id;
    fs::remove_dir_all(server.storage().scratch(query)).unwrap();
    assert_eq!(exported(admin, query).await.trim_end(), "id");
}

async fn exported(admin: &User, query: Uuid) -> String {
    let format = ExportFormat::PlainCsv;
    let request = ExportResult { workspace: shop(), env: Dev, query, statement: 0, format };
    let file = admin.client.download_bytes(&request).await.unwrap().try_concat().await.unwrap();
    String::from_utf8(file).unwrap()
}

pub async fn results_and_uploads_live_in_the_bucket_until_they_expire(fixture: &mut Shop) {
    let admin = &fixture.admin;
    let saved = save(admin, "saved.csv", &orders_csv(0..25_000)).await;
    admin
        .refused(ProblemKind::NotFound, SaveFile { name: "again.csv".into(), ..saved.clone() })
        .await;
    admin.sync(Dev, &job_of_saved_file("saved"), State::Succeeded).await;
    admin.upload(Dev, "never taken").await;

    let sql = "SELECT id, note FROM orders WHERE dt = 'saved' ORDER BY id";
    assert_eq!(admin.rows(Dev, sql).await, orders(0..25_000));
    let none = "SELECT id, note FROM orders WHERE dt = 'none'";
    for (sql, ids) in [(sql, 0..25_000), (none, 0..0)] {
        let file = exported(admin, admin.query(Dev, sql).await.unwrap().id).await;
        let expected = format!("id,note\n{}", orders_csv(ids));
        assert!(file.lines().eq(expected.lines()), "{sql}");
    }

    let server = &mut fixture.server;
    assert_eq!(files_under(&server.storage().all_scratch()), Vec::<PathBuf>::new());
    assert!(kept(server.bucket().keys().await).iter().any(|key| key.starts_with("_scratch/")));
    server.kill();
    server.move_clock(TimeDelta::hours(25));
    server.start_again().await;
    let only_saved = [format!("_files/{}", saved.upload)];
    eventually("all else has expired", async || kept(server.bucket().keys().await) == only_saved)
        .await;
}

fn kept(mut keys: Vec<String>) -> Vec<String> {
    keys.retain(|key| key.starts_with("_scratch/") || key.starts_with("_files/"));
    keys
}
