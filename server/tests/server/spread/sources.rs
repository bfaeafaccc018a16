//! What is shared out, and what holds for the job as a whole.

use headrace_api::{
    Env::Dev,
    cursor::ListCursors,
    run::State::{Failed, Succeeded},
    sync::dirty::ListDirtyRows,
};
use headrace_testkit::TestS3;
use serde_json::{Value, json};

use super::{Plant, shares};
use crate::{
    quality::{committing, saving},
    streams::support::{Engine, Source},
    support::{Launch, Store, assert_mentions, job, orders, orders_csv, problem_of, shop},
};

const ROWS: u32 = 30_000;
const SUMS: &str = "SELECT COUNT(*), COUNT(DISTINCT id), SUM(id) FROM t";

fn appending(mut job: Value, cursor: &str) -> Value {
    job["steps"][1]["parameter"]["truncate"] = json!(false);
    job["setting"]["increment"] = json!({"by": "cursor", "column": cursor});
    job
}

#[tokio::test]
async fn databases_are_shared_evenly_and_read_in_one_snapshot() {
    let plant = Plant::open(Launch::default()).await;
    let admin = plant.admin();
    admin.query(Dev, "CREATE TABLE t (id BIGINT, v BIGINT)").await.unwrap();
    for (engine, plugin) in [(Engine::Mysql, "mysql"), (Engine::Postgres, "postgresql")] {
        let source = Source::start(engine).await;
        let create = |table: &str, rows: u32| {
            let numbers = source.numbers(rows);
            format!(
                "CREATE TABLE {table} (id BIGINT PRIMARY KEY, v BIGINT);
                 INSERT INTO {table} SELECT n, 0 FROM {numbers} ORDER BY n;
                 {} {table}",
                source.either("ANALYZE TABLE", "ANALYZE")
            )
        };
        for (table, rows) in [("t", ROWS), ("s_0", 900), ("s_1", 500), ("s_2", 400)] {
            source.execute(&create(table, rows)).await;
        }
        admin.add_source(Dev, plugin, &source.url()).await;
        let reader = json!({"datasource": plugin, "table": "t", "column": ["*"]});
        let mut load = appending(job(plugin, reader, "t", ""), "id");
        load["setting"]["speed"] = json!({"concurrent": 4});
        admin.query(Dev, "TRUNCATE TABLE t").await.unwrap();
        let version = admin.table(Dev, "t").await.version;

        // Each statement gives rows all over the table one value.
        let marked = Vec::from_iter((1..=60).map(|nth| (nth * 500).to_string())).join(", ");
        let write = |round| format!("UPDATE t SET v = {round} WHERE id IN ({marked})");
        let (run, log) = source.while_writing(write, plant.sync(&load, Succeeded)).await;
        assert_mentions(&log, &["Spread over 2 workers", "one snapshot"]);
        assert!(shares(&log).iter().all(|rows| (12_000..=18_000).contains(rows)), "{log}");
        let counts = run.nodes[0].progress;
        assert_eq!([counts.rows_read, counts.rows_written], [u64::from(ROWS); 2]);
        assert_eq!(admin.rows(Dev, SUMS).await, source.rows(SUMS).await);
        let values = "SELECT COUNT(DISTINCT v) FROM t WHERE id % 500 = 0";
        assert_eq!(admin.rows(Dev, values).await, ["1"], "{plugin}");
        assert_eq!(admin.table(Dev, "t").await.version, version + 1);

        // The cursor knows the rows of its overlap, whichever worker has read them.
        let cursors = ListCursors { workspace: shop(), env: Dev, table: "t".into() };
        assert!(admin.call(cursors).await.iter().any(|it| it.in_words() == "id = 30000"));
        source.execute("INSERT INTO t VALUES (30001, 0)").await;
        let (_, log) = plant.sync(&load, Succeeded).await;
        assert_mentions(log, &["runs on one worker", "few rows"]);
        assert_eq!(admin.rows(Dev, SUMS).await, source.rows(SUMS).await);

        // The lead merges the part's files with its own.
        source.execute("UPDATE t SET v = -1 WHERE id % 1000 = 7").await;
        load["setting"] = json!({});
        load["steps"][1]["parameter"] =
            json!({"table": "t", "column": ["*"], "writeMode": "merge"});
        assert_mentions(plant.sync(&load, Succeeded).await.1, &["Spread over", "0 added"]);
        let changed = "SELECT * FROM t WHERE v <> 0";
        assert_eq!(admin.rows(Dev, changed).await, source.rows(changed).await);

        let connection = json!([{"datasource": plugin, "table": ["s_[0-2]"]}]);
        let shards = job(plugin, json!({"connection": connection, "column": ["*"]}), "t", "");
        assert_eq!(shares(&plant.sync(&shards, Succeeded).await.1), [900, 900]);
        let all = "SELECT * FROM s_0 UNION ALL SELECT * FROM s_1 UNION ALL SELECT * FROM s_2";
        assert_eq!(admin.rows(Dev, "SELECT * FROM t").await, source.rows(all).await);
    }
}

#[tokio::test]
async fn files_are_shared_under_one_dirty_row_limit_one_cursor_and_one_set_of_rules() {
    let launch = Launch { store: Store::Postgres, on_bucket: true, ..Launch::default() };
    let (plant, bucket) = tokio::join!(Plant::open(launch), TestS3::start());
    let (admin, fixture) = (plant.admin(), &plant.shop);
    admin.add_source(Dev, "lake", &bucket.url("")).await;
    // Each has 100 good rows and 50 long dirty ones, which take several letters.
    let bad = format!("none,{}\n", "字".repeat(600)).repeat(50);
    for file in 1..=4 {
        let good = orders_csv(1000 + file * 100..1100 + file * 100);
        bucket.put(&format!("in/{file}.csv"), good + &bad).await;
    }
    let limited = |limit: Value| {
        let reader = json!({"datasource": "lake", "object": ["in/*.csv"], "column": ["*"]});
        let mut job = job("s3", reader, "orders", "dt=1");
        job["setting"] = json!({"errorLimit": limit});
        job
    };
    let (run, _) = plant.sync(&limited(json!({"record": 199})), Failed).await;
    assert_mentions(problem_of(&run), &["More than 199 rows are dirty"]);
    let (run, _) = plant.sync(&limited(json!({"percentage": 0.3})), Failed).await;
    assert_mentions(problem_of(&run), &["200 of 600 rows"]);
    assert_eq!(admin.table(Dev, "orders").await.rows, 0);
    let (run, log) = plant.sync(&limited(json!({"record": 200})), Succeeded).await;
    assert_eq!(shares(&log), [300, 300]);
    assert_eq!(fixture.partition("1").await, orders(1100..1500));
    let (mut next, mut positions) = (Some(0), std::collections::BTreeSet::new());
    while let Some(from) = next {
        let (run, node) = (run.summary.id, "orders".into());
        let page = admin.call(ListDirtyRows { workspace: shop(), env: Dev, run, node, from }).await;
        positions.extend(page.rows.into_iter().map(|row| row.position));
        next = page.next;
    }
    assert_eq!((positions.len(), run.nodes[0].progress.rows_dirty), (200, 200));

    for id in 1..=5 {
        bucket
            .put(&format!("in/{id}.jsonl"), format!(r#"{{"id": {id}, "note": "order {id}"}}"#))
            .await;
    }
    let reader = json!({"datasource": "lake", "object": ["in/*.jsonl"], "fileFormat": "jsonl",
        "column": ["*"]});
    let (_, log) = plant.sync(&job("s3", reader, "orders", "dt=2"), Succeeded).await;
    assert_eq!(shares(&log).iter().min(), Some(&2));
    assert_eq!(fixture.partition("2").await, orders(1..6));

    // One worker reads `a.csv` and the other `b.csv`.
    admin.create_table("CREATE TABLE t (id BIGINT, note STRING)").await;
    let reader = json!({"datasource": "files", "fileName": ["/a.csv", "/b.csv"],
        "skipHeader": true, "column": ["*"]});
    let overwrite = job("httpfile", reader.clone(), "t", "");
    let append = appending(overwrite.clone(), "note");
    let serve = |path, ids: &[u32]| {
        let rows = ids.iter().map(|id| format!("{id},2026-03-01T10:00:0{id}Z\n"));
        fixture.files.file(path, format!("id,note\n{}", String::from_iter(rows)));
    };
    let rounds: [(&[u32], &str, &[&str]); 3] = [
        (&[2], "Spread over", &["1", "2"]),
        (&[2, 3], "left out: 2 rows", &["1", "2", "3"]),
        // Each worker takes its `1` for the one that was loaded before.
        (&[2, 3, 1], "only one worker can count them", &["1", "1", "2", "3"]),
    ];
    serve("/a.csv", &[1]);
    for (ids, said, expected) in rounds {
        serve("/b.csv", ids);
        assert_mentions(plant.sync(&append, Succeeded).await.1, &[said]);
        assert_eq!(admin.rows(Dev, "SELECT id FROM t").await, expected);
    }
    // The steps of all workers take one moment for the current time.
    admin.create_table("CREATE TABLE stamped (id BIGINT, note STRING, loaded TIMESTAMP)").await;
    let mut stamping = job("httpfile", reader, "stamped", "");
    let stamp = json!({"name": "loaded", "expression": "current_timestamp()"});
    stamping["transformer"] = json!([{"name": "compute", "parameter": stamp}]);
    assert_mentions(plant.sync(&stamping, Succeeded).await.1, &["Spread over"]);
    let stamps = "SELECT COUNT(*), COUNT(DISTINCT loaded) FROM stamped";
    assert_eq!(admin.rows(Dev, stamps).await, ["4|1"]);

    admin.call(saving("t", json!([{"name": "key", "kind": "unique", "columns": ["id"]}]))).await;
    admin.call(committing("t")).await;
    let (run, log) = plant.sync(&overwrite, Failed).await;
    assert_mentions(format!("{log}{}", problem_of(&run)), &["Spread over", "strong rule"]);
}
