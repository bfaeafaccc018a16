//! A cursor when something else than its sync changes the table, the job or the cursor itself.

use headrace_api::{Env::Dev, history::UndoVersion, run::State};
use headrace_testkit::TestMysql;
use serde_json::json;

use super::{append, by_cursor, job, job_of, new_files};
use crate::{
    history::undo,
    support::{STALLED_IDS, Shop, Store, assert_mentions, lines, problem_of},
};

on_both_stores!(a_cursor_follows_its_table_and_no_row_is_lost_or_doubled);

async fn a_cursor_follows_its_table_and_no_row_is_lost_or_doubled(store: Store) {
    let (shop, source) = (Shop::open(store).await, TestMysql::start().await);
    let (admin, cli) = (&shop.admin, &shop.admin.cli);
    source
        .execute("CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t VALUES (1), (5000)")
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["t"], "(id BIGINT)").await;
    let mut job = job("mysql", "t", append("t"), by_cursor("id"));
    admin.increment(&job).await;
    source.execute("INSERT INTO t VALUES (9000)").await;
    admin.increment(&job).await;
    assert_eq!(cli.json(&["cursor", "list", "t"]).await[0]["value"], "9000");

    admin.call(undo("t", 2)).await;
    assert_eq!(admin.cursors("t").await, ["id = 5000"]);
    admin.call(UndoVersion { confirm: true, ..undo("t", 3) }).await;
    assert_eq!(admin.cursors("t").await, ["id = 9000"]);
    // Rows that the cursor doesn't account for, as a full sync leaves them.
    admin.query(Dev, "TRUNCATE TABLE t; INSERT INTO t VALUES (1)").await.unwrap();
    assert_mentions(admin.failure(&job).await, &["has 1 row already", "Truncate", "`name`"]);
    admin.query(Dev, "TRUNCATE TABLE t").await.unwrap();
    assert_eq!(admin.increment(&job).await, 3);

    admin.query(Dev, "INSERT OVERWRITE TABLE t SELECT * FROM t").await.unwrap();
    assert_mentions(admin.failure(&job).await, &["were replaced", "--keep"]);
    cli.ok(&["cursor", "reset", "t", "--keep"]).await;
    // A longer overlap must not reach back to rows that the cursor no longer remembers.
    job["setting"]["increment"]["overlap"] = json!(100_000);
    assert_eq!(admin.increment(&job).await, 0);
    job["steps"][0]["parameter"]["where"] = json!("id > 0");
    assert_mentions(admin.failure(&job).await, &["filter", "`name`"]);

    assert_mentions(cli.fails(&["cursor", "reset", "t"]).await, &["second time", "--yes"]);
    assert_mentions(cli.fails(&["cursor", "reset", "t", "--to", "soon"]).await, &["whole number"]);
    admin.query(Dev, "DELETE FROM t WHERE id >= 5000").await.unwrap();
    cli.ok(&["cursor", "reset", "t", "--to", "5000", "--yes"]).await;
    assert_eq!(admin.increment(&job).await, 2);
    assert_eq!(admin.increment(&job).await, 0);
    assert_eq!(admin.all_of("t").await, lines(source.query("SELECT * FROM t").await));
    cli.ok(&["cursor", "reset", "t", "--yes"]).await;
    assert!(admin.cursors("t").await.is_empty());
    assert_eq!(admin.increment(&job).await, 3);
    job["setting"]["increment"]["name"] = json!("second");
    assert_eq!(admin.increment(&job).await, 3);
}

#[tokio::test]
async fn of_two_runs_from_one_cursor_only_the_first_to_end_writes() {
    let shop = Shop::open(Store::Sqlite).await;
    let admin = &shop.admin;
    admin.create_tables(&["t"], "(id BIGINT, note STRING)").await;
    let (_, gate) = shop.stalling_job("1");
    let job = new_files("/stalls.csv", "t");
    let slow = admin.call(admin.sync_request(Dev, &job)).await;
    gate.reached().await;
    shop.files.file("/stalls.csv", format!("{},first\n", STALLED_IDS.start));
    assert_eq!(admin.increment(&job).await, 1);
    gate.release();
    assert_mentions(problem_of(&admin.ends_as(&slow, State::Failed).await), &["another run"]);
    assert_eq!(admin.all_of("t").await, ["1000|first"]);
}

#[tokio::test]
async fn an_append_stops_once_another_job_has_filled_its_partition() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    source.execute("CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t VALUES (1)").await;
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["t"], "(id BIGINT) PARTITIONED BY (dt STRING)").await;
    let writer = json!({"table": "t", "partition": "dt=own", "truncate": false});
    let job = job("mysql", "t", writer, by_cursor("id"));
    admin.increment(&job).await;
    let harmless = "INSERT OVERWRITE TABLE t PARTITION (dt = 'other') VALUES (7);
        INSERT OVERWRITE TABLE t PARTITION (dt = 'own') SELECT id FROM t WHERE dt = 'own'";
    admin.query(Dev, harmless).await.unwrap();
    assert_eq!(admin.increment(&job).await, 0);
    source.execute("INSERT INTO t VALUES (2)").await;
    let reload = "INSERT OVERWRITE TABLE t PARTITION (dt = 'own') VALUES (1), (2)";
    admin.query(Dev, reload).await.unwrap();
    assert_mentions(admin.failure(&job).await, &["were replaced", "--keep"]);
    assert_eq!(admin.rows(Dev, "SELECT id FROM t WHERE dt = 'own'").await, ["1", "2"]);
}

#[tokio::test]
async fn two_merges_of_one_key_into_different_partitions_leave_one_row() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    let sites = ["eu", "us"];
    for site in sites {
        let columns = "(id BIGINT PRIMARY KEY, site TEXT)";
        source.execute(&format!("CREATE TABLE {site} {columns} SELECT 1 id, '{site}' site")).await;
    }
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["t"], "(id BIGINT) PARTITIONED BY (site STRING)").await;
    let merge_from = async |site| {
        let reader = json!({"datasource": "database", "table": site, "column": ["id", "site"]});
        let writer = json!({"table": "t", "writeMode": "merge", "column": ["id", "site"]});
        let job = job_of("mysql", reader, writer, json!(null));
        let run = admin.call(admin.sync_request(Dev, &job)).await;
        admin.watch_until(admin.get_run(&run), |run| run.summary.state.is_final()).await
    };
    // They overlap only sometimes, and most often once both have a runner.
    for _ in 0..4 {
        futures::future::join_all(sites.map(merge_from)).await;
        assert_eq!(admin.rows(Dev, "SELECT id FROM t WHERE site <> ''").await, ["1"]);
        admin.query(Dev, "ALTER TABLE t DROP PARTITION (site <> '')").await.unwrap();
    }
}
