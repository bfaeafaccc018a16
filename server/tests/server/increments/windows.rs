//! Time windows: appended, merged, and overwriting a partition each.

use headrace_api::{
    Env::Dev,
    run::State::{Failed, Succeeded},
};
use headrace_testkit::TestMysql;
use serde_json::json;

use super::{append, job, job_of, merge};
use crate::support::{Shop, Store, assert_mentions, problem_of};

#[tokio::test]
async fn a_window_of_instants_is_exact_in_an_hour_that_the_source_repeats() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start().await);
    let admin = &shop.admin;
    // Its clocks go back at 06:00 UTC.
    let session = format!("SET time_zone = '{}'", source.add_summer_time_zone().await);
    source
        .execute(
            "SET time_zone = '+00:00';
             CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMP NULL);
             INSERT INTO t VALUES (1, '2027-11-07 05:10:00'), (2, '2027-11-07 05:50:00'),
               (3, '2027-11-07 06:10:00'), (4, '2027-11-07 06:50:00')",
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["t"], "(id BIGINT, at TIMESTAMP)").await;
    let reader = json!({"datasource": "database", "table": "t", "session": [session]});
    let window = json!({"by": "window", "column": "at", "firstRun": "changes-only",
                        "from": "2027-11-07 05:30:00", "to": "2027-11-07 06:30:00"});
    admin.increment(&job_of("mysql", reader, append("t"), window)).await;
    assert_eq!(admin.rows(Dev, "SELECT id FROM t").await, ["2", "3"]);
}

#[tokio::test]
async fn reruns_and_missed_days_neither_double_nor_lose_rows() {
    let (shop, source) = (Shop::open(Store::Sqlite).await, TestMysql::start_mariadb().await);
    let admin = &shop.admin;
    source
        .execute(
            "SET time_zone = '+00:00';
             CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMP(6) NULL);
             INSERT INTO t VALUES (0, NULL), (1, '2025-01-01'), (2, '2026-03-01 23:59:59.999999'),
               (3, '2026-03-02'), (4, '2026-03-03 12:00:00'), (5, '2026-03-04')",
        )
        .await;
    admin.add_source(Dev, "database", &source.url()).await;
    admin.create_tables(&["merged", "appended"], "(id BIGINT, at TIMESTAMP)").await;
    admin
        .create_tables(&["daily", "just"], "(id BIGINT, at TIMESTAMP) PARTITIONED BY (dt STRING)")
        .await;
    let window = |first_run: &str| json!({"by": "window", "column": "at", "firstRun": first_run});
    let daily =
        |table: &str| json!({"table": table, "partition": "dt=${bizdate}", "truncate": true});
    let mut jobs = [
        job("mysql", "t", merge("merged"), window("everything")),
        job("mysql", "t", append("appended"), window("everything")),
        job("mysql", "t", daily("daily"), window("everything")),
        job("mysql", "t", daily("just"), window("changes-only")),
    ];
    // The session's zone is not the workspace's, which names the days.
    for job in &mut jobs {
        job["steps"][0]["parameter"]["session"] = json!(["SET time_zone = '+08:00'"]);
    }
    for day in ["20260301", "20260303", "20260301", "20260302"] {
        futures::future::join_all(jobs.iter().map(|job| admin.sync_day(job, day, Succeeded))).await;
    }
    for table in ["merged", "appended"] {
        assert_eq!(
            admin.rows(Dev, &format!("SELECT id FROM {table}")).await,
            ["0", "1", "2", "3", "4"]
        );
    }
    let by_day = async |table: &str| {
        admin.rows(Dev, &format!("SELECT dt, id FROM {table} WHERE dt <> ''")).await
    };
    let own_days = ["20260301|2", "20260302|3", "20260303|4"];
    assert_eq!(by_day("just").await, own_days);
    assert_eq!(by_day("daily").await, [&["20260301|0", "20260301|1"][..], &own_days].concat());
    assert_eq!(admin.cursors("appended").await, ["at < 2026-03-04 00:00:00Z"]);

    let earlier = admin.sync_day(&jobs[2], "20250101", Failed).await;
    assert_mentions(problem_of(&earlier), &["later partition", "`changes-only`"]);
    // An append would go on from the first run's window, and load the later ones again.
    jobs[2]["steps"][1]["parameter"]["truncate"] = json!(false);
    let appending = admin.sync_day(&jobs[2], "20260304", Failed).await;
    assert_mentions(problem_of(&appending), &["another write mode"]);
    let whole = json!({"table": "merged", "truncate": true});
    let mut whole = job("mysql", "t", whole, window("everything"));
    whole["setting"]["increment"]["name"] = json!("other");
    assert_mentions(admin.failure(&whole).await, &["overwrite the whole table"]);
}
