//! A cursor column, merged and appended.

use headrace_api::Env::Dev;
use headrace_testkit::{TestMysql, TestPostgres};
use serde_json::json;

use super::{append, by_cursor, job, job_of, merge};
use crate::support::{Shop, Store, assert_mentions, lines};

const SHAPE: &str = "(id BIGINT, note VARCHAR(8), at DATETIME)";

#[tokio::test]
async fn late_commits_and_equal_stamps_arrive_once_and_a_failed_run_moves_nothing() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    source
        .execute(
            "CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT, at DATETIME, KEY (at));
             INSERT INTO t VALUES (1, 'old', '2026-03-01 08:00:00'), (2, 'seen', '2026-03-01 10:00:05'),
               (3, 'no stamp', NULL), (4, 'future', '2999-01-01 00:00:00')",
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["merged", "appended", "later"], SHAPE).await;
    let merging = job("mysql", "t", merge("merged"), by_cursor("at"));
    let appending = job("mysql", "t", append("appended"), by_cursor("AT"));
    let from_now = json!({"by": "cursor", "column": "at", "firstRun": "changes-only"});
    let from_now = job("mysql", "t", merge("later"), from_now);
    let run_all = async || {
        let jobs = [&merging, &appending, &from_now];
        futures::future::join_all(jobs.map(|job| admin.increment(job))).await
    };
    let truth = async || lines(source.query("SELECT * FROM t").await);

    let late = source.begin("INSERT INTO t VALUES (5, 'late', '2026-03-01 10:00:00')").await;
    assert_eq!(run_all().await, [4, 4, 0]);
    assert_eq!(admin.cursors("merged").await, ["at = 2026-03-01 10:00:05"]);
    late.await;
    source
        .execute("INSERT INTO t VALUES (6, 'equal', '2026-03-01 10:00:05'), (7, NULL, NULL)")
        .await;
    assert_eq!(run_all().await, [3, 3, 3]);
    assert_eq!(admin.all_of("merged").await, truth().await);
    assert_eq!(admin.all_of("appended").await, truth().await);
    assert_eq!(admin.all_of("later").await, truth().await[4..]);

    source
        .execute(
            "UPDATE t SET note = 'changed', at = '2026-03-02 09:00:00' WHERE id = 1;
             INSERT INTO t VALUES (8, 'much too long', '2026-03-02 12:00:00')",
        )
        .await;
    assert_mentions(admin.failure(&merging).await, &["`note`"]);
    assert_eq!(admin.cursors("merged").await, ["at = 2026-03-01 10:00:05"]);
    source.execute("UPDATE t SET note = 'short' WHERE id = 8").await;
    assert_eq!(run_all().await, [2, 2, 2]);
    assert_eq!(run_all().await, [0, 0, 0]);

    // A merge also takes a change that keeps its stamp. An append knows that row by its key.
    let before = truth().await;
    source.execute("UPDATE t SET note = 'again' WHERE id = 8").await;
    assert_eq!(run_all().await, [1, 0, 1]);
    assert_eq!(admin.all_of("merged").await, truth().await);
    let mut versions = [before, vec!["1|old|2026-03-01 08:00:00".into()]].concat();
    versions.sort();
    assert_eq!(admin.all_of("appended").await, versions);
}

#[tokio::test]
async fn postgresql_is_followed_by_an_instant_a_number_and_a_date() {
    let (shop, source) = (Shop::open(Store::Postgres).await, TestPostgres::start().await);
    let admin = &shop.admin;
    source
        .execute(
            r#"CREATE TABLE t (id BIGINT, note TEXT, "changedAt" TIMESTAMPTZ, day DATE);
               INSERT INTO t VALUES (1, 'a', '2026-03-01 10:00:00+08', '2026-02-01'),
                 (5000, 'twin', '2026-03-02 10:00:00.5+08', '2026-03-02')"#,
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    let tables = ["by_instant", "by_number", "by_date"];
    admin.create_tables(&tables, "(id BIGINT, note STRING)").await;
    let listed = json!({"datasource": "database", "table": "t", "column": ["id", "note"]});
    let query = json!({"datasource": "database", "querySql": "SELECT id, note FROM t -- all"});
    let jobs = [
        job_of("postgresql", listed.clone(), append(tables[0]), by_cursor("changedAt")),
        job_of("postgresql", query, append(tables[1]), by_cursor("id")),
        job_of("postgresql", listed.clone(), append(tables[2]), by_cursor("day")),
    ];
    // The table has no key, so a second row just like one that was loaded is a new one.
    let more = "INSERT INTO t VALUES (5000, 'twin', '2026-03-02 10:00:00.5+08', '2026-03-02'),
                  (4990, 'late', '2026-03-02 01:59:00+00', '2026-03-01')";
    for (change, rows) in [("SELECT 1", 2), (more, 2), ("SELECT 1", 0)] {
        source.execute(change).await;
        let written = futures::future::join_all(jobs.iter().map(|job| admin.increment(job)));
        assert_eq!(written.await, [rows; 3]);
    }
    for table in tables {
        assert_eq!(admin.all_of(table).await, lines(source.query("SELECT id, note FROM t").await));
    }
    assert_eq!(admin.cursors("by_instant").await, ["changedAt = 2026-03-02 02:00:00.500Z"]);

    let keyless = job_of("postgresql", listed.clone(), merge("by_date"), json!(null));
    assert_mentions(admin.failure(&keyless).await, &["no primary key", "`key`"]);
    let by_id = json!({"table": "by_date", "writeMode": "merge", "key": ["id"]});
    let ambiguous = admin.failure(&job_of("postgresql", listed, by_id, json!(null))).await;
    assert_eq!(
        (ambiguous.row_data.as_deref(), ambiguous.message.contains("`id`")),
        (Some("5000"), true)
    );
}

#[tokio::test]
async fn each_shard_has_its_own_cursor_and_a_new_one_is_read_whole() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    source
        .execute(
            "CREATE TABLE t_0 (id BIGINT PRIMARY KEY, note TEXT, at TIMESTAMP NULL);
             CREATE TABLE t_1 LIKE t_0;
             INSERT INTO t_0 VALUES (1, 'ahead', '2026-06-01 00:00:00');
             INSERT INTO t_1 VALUES (1, 'behind', '2026-01-01 00:00:00')",
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    let origin = "shard_source STRING, shard_database STRING, shard_table STRING";
    admin
        .create_tables(&["merged"], &format!("({origin}, id BIGINT, note STRING, at TIMESTAMP)"))
        .await;
    admin.create_tables(&["bare"], "(id BIGINT, note STRING, at TIMESTAMP)").await;
    let reader = |has_origin: bool| json!({"datasource": "database", "shards": [{"table": "t_[*]"}], "shardColumns": has_origin});
    let merging = job_of("mysql", reader(true), merge("merged"), by_cursor("at"));
    let appending = job_of("mysql", reader(false), append("bare"), by_cursor("at"));
    assert_eq!((admin.increment(&merging).await, admin.increment(&appending).await), (2, 2));
    source
        .execute(
            "UPDATE t_1 SET note = 'moved on', at = '2026-02-01 00:00:00';
             CREATE TABLE t_2 LIKE t_0;
             INSERT INTO t_2 VALUES (1, 'joined', '2020-01-01 00:00:00')",
        )
        .await;
    assert_eq!((admin.increment(&merging).await, admin.increment(&appending).await), (2, 2));
    let merged = admin.rows(Dev, "SELECT shard_table, id, note FROM merged").await;
    assert_eq!(merged, ["t_0|1|ahead", "t_1|1|moved on", "t_2|1|joined"]);
    let notes = admin.rows(Dev, "SELECT note FROM bare").await;
    assert_eq!(notes, ["ahead", "behind", "joined", "moved on"]);
    assert_eq!(admin.cursors("merged").await, ["at, in 3 shards"]);
    let collapsing = job_of("mysql", reader(false), merge("bare"), json!(null));
    assert_mentions(admin.failure(&collapsing).await, &["`key`"]);

    admin.add_source(Dev, "renamed", &source.url()).await;
    for mut job in [merging, appending] {
        job["steps"][0]["parameter"]["datasource"] = json!("renamed");
        job["setting"]["increment"]["name"] = json!(admin.cursor_name(&job).await);
        assert_mentions(admin.failure(&job).await, &["from `database`", "from `renamed`"]);
    }
    assert_eq!(admin.rows(Dev, "SELECT note FROM bare").await, notes);
}

#[tokio::test]
async fn a_merge_moves_rows_between_partitions_and_fills_a_column_that_old_files_lack() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    source
        .execute(
            "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(30,2), tags TEXT, turn INT, site TEXT);
             INSERT INTO t VALUES (1, 1.5, '[1]', 1, 'eu'), (2, 2.5, '[2]', 2, 'eu'),
               (3, NULL, NULL, 3, 'us'), (4, 4.5, '[4]', 4, 'us')",
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    let tables = [("flat", "STRING"), ("nested", "ARRAY<BIGINT>")];
    let run = async |columns: &[&str]| {
        for (table, _) in tables {
            let reader = json!({"datasource": "database", "table": "t", "column": columns});
            let writer = json!({"table": table, "writeMode": "merge", "column": columns});
            admin.increment(&job_of("mysql", reader, writer, by_cursor("turn"))).await;
            let select = |table| format!("SELECT {} FROM {table}", columns.join(", "));
            let found = admin.rows(Dev, &format!("{} WHERE site <> ''", select(table))).await;
            assert_eq!(found, lines(source.query(&select("t")).await), "{table}");
        }
    };
    for (table, tags) in tables {
        let shape =
            format!("(id INT, price DECIMAL(30,2), tags {tags}) PARTITIONED BY (site STRING)");
        admin.create_tables(&[table], &shape).await;
    }
    run(&["id", "price", "tags", "site"]).await;
    source
        .execute(
            "ALTER TABLE t ADD note TEXT; UPDATE t SET site = 'asia', turn = 5 WHERE id = 1;
             UPDATE t SET note = 'new', tags = '[3,3]', turn = 6 WHERE id = 3",
        )
        .await;
    let widen = tables.map(|(table, _)| format!("ALTER TABLE {table} ADD COLUMNS (note STRING);"));
    admin.query(Dev, &widen.concat()).await.unwrap();
    run(&["id", "price", "tags", "note", "site"]).await;
}
