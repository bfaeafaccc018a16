//! Parallel readers give each row once, as of one moment.

use headrace_api::sync::{DatabaseReader, Reader};
use headrace_connect::Parallelism;
use headrace_testkit::TestMysql;
use mysql_async::prelude::Queryable;

use crate::support::*;

fn split_by(key: &str, filter: &str) -> DatabaseReader {
    DatabaseReader { split_key: key.into(), filter: filter.into(), ..table("t") }
}

/// Reads `t` with eight readers, and compares the rows with the server's own answer.
async fn read_like_the_server(db: &TestMysql, key: &str, filter: &str) -> Read {
    let read = read_table(db, split_by(key, filter), EIGHT_READERS).await.unwrap();
    let expected = db.query(&format!("SELECT * FROM t WHERE {filter}")).await;
    assert!(sorted(read.rows()) == sorted(expected), "{key} where {filter}: {}", read.log);
    read
}

#[tokio::test]
async fn integer_ranges_cover_nulls_twins_and_extremes() {
    let db = TestMysql::start().await;
    db.execute("CREATE TABLE t (k BIGINT, u BIGINT UNSIGNED, a INT, b INT, KEY (k), KEY (u))")
        .await;
    read_like_the_server(&db, "k", "TRUE").await;
    db.execute("INSERT INTO t VALUES (NULL, NULL, 1, 0)").await;
    read_like_the_server(&db, "k", "TRUE").await;
    db.execute(
        "INSERT INTO t VALUES (-5, 0, 1, 2), (0, 1, 0, 0), (7, 7, 0, 2), (7, 7, 0, 2),
          (NULL, 9, 0, 0),
           (-9223372036854775808, 18446744073709551614, 1, 0),
           (9223372036854775807, 18446744073709551615, 0, 2);
         ANALYZE TABLE t",
    )
    .await;
    for key in ["k", "u"] {
        for filter in ["TRUE", "a=1 OR b=2", "a=1 OR b=2 -- and a note"] {
            let read = read_like_the_server(&db, key, filter).await;
            assert!(read.splits > 2, "{}", read.log);
        }
    }
}

#[tokio::test]
async fn text_ranges_follow_the_key_s_own_collation() {
    let db = TestMysql::start().await;
    for collation in [
        "utf8mb4_general_ci",
        "utf8mb4_bin",
        "latin1_swedish_ci",
        "gbk_chinese_ci",
        "utf16_general_ci",
    ] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS t;
             CREATE TABLE t (uid VARCHAR(9) COLLATE {collation}, KEY (uid));
             INSERT INTO t VALUES ('a1'), ('A1'), ('a1 '), ('B2'), ('c3'), ('Z9'), ('é'''), ('e'''),
               (''), (NULL), ('\\\\'), ('10'), ('9');
             ANALYZE TABLE t"
        ))
        .await;
        let read = read_like_the_server(&db, "uid", "TRUE").await;
        assert!(read.splits > 2, "{collation}: {}", read.log);
    }
}

#[tokio::test]
async fn a_far_off_key_leaves_the_work_shared() {
    let db = TestMysql::start().await;
    db.execute(&format!(
        "CREATE TABLE t (id BIGINT PRIMARY KEY);
         INSERT INTO t SELECT n FROM {}; INSERT INTO t VALUES (9e18); ANALYZE TABLE t",
        numbers(8000)
    ))
    .await;

    let read = read_like_the_server(&db, "", "TRUE").await;

    // No batch spans two ranges, and none here is full, so the largest is the largest range.
    let largest = read.batches.iter().map(|batch| batch.rows).max().unwrap();
    assert!(read.splits == 8 && largest <= 1000, "{largest} rows: {}", read.log);
}

async fn with_accounts() -> TestMysql {
    let db = TestMysql::start().await;
    db.execute(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, balance INT, day DATE, KEY (day));
         INSERT INTO t SELECT n, 100, '2027-01-01' FROM {}; ANALYZE TABLE t",
        numbers(1000)
    ))
    .await;
    db
}

#[tokio::test]
async fn money_that_moves_during_a_read_still_adds_up() {
    let db = with_accounts().await;
    let mut teller = db.session().await;
    let transfers = async {
        loop {
            let transfer = "BEGIN; UPDATE t SET balance = balance - 1 WHERE id = 0;
                            UPDATE t SET balance = balance + 1 WHERE id = 999; COMMIT";
            teller.query_drop(transfer).await.unwrap();
        }
    };
    let reads = async {
        let mut seen_in_parallel = std::collections::HashSet::new();
        while seen_in_parallel.len() < 10 {
            let read = read_table(&db, table("t"), EIGHT_READERS).await.unwrap();
            let balance = |row: &Row| row[1].as_ref().unwrap().parse::<i64>().unwrap();
            let balances: Vec<i64> = read.rows().iter().map(balance).collect();
            assert_eq!((balances.len(), balances.iter().sum()), (1000, 100_000), "{}", read.log);
            seen_in_parallel.extend(balances.into_iter().max().filter(|_| read.splits > 1));
        }
    };
    let reads = tokio::time::timeout(std::time::Duration::from_secs(120), reads);
    tokio::select! {
        () = transfers => {}
        done = reads => done.expect("reads run in parallel, and transfers go on between them"),
    }
}

#[tokio::test]
async fn writes_after_the_snapshot_are_neither_blocked_nor_seen() {
    let db = with_accounts().await;
    let before = db.query("SELECT * FROM t").await;
    let scan = mysql(&db).scan(&Reader::Mysql(table("t")), EIGHT_READERS, &[]).await.unwrap();

    db.execute("SET lock_wait_timeout = 5; UPDATE t SET id = id + 5000, balance = 0").await;

    assert_eq!(sorted(drain(scan).await.unwrap().rows()), sorted(before));
}

#[tokio::test]
async fn session_statements_set_up_every_reader() {
    let db = with_accounts().await;
    let session_sql = vec!["SET @least = 100;".into(), "SET sql_select_limit = 1".into()];
    let reader = DatabaseReader { session_sql, ..split_by("", "balance >= @least") };

    let read = read_table(&db, reader, EIGHT_READERS).await.unwrap();

    assert_eq!((read.splits, read.rows().len()), (8, 1000));
}

#[tokio::test]
async fn one_reader_takes_over_where_several_are_unsound_or_slow_and_says_why() {
    let db = with_accounts().await;
    db.execute(
        "CREATE VIEW v AS SELECT * FROM t; CREATE TABLE keyless AS SELECT * FROM t;
         CREATE TABLE old (PRIMARY KEY (id)) ENGINE = MyISAM AS SELECT * FROM t;
         ANALYZE TABLE keyless",
    )
    .await;
    let expect = async |reader: DatabaseReader, parallelism, reason: &str| {
        let read = read_table(&db, reader, parallelism).await.unwrap();
        assert!(read.log.contains(reason), "`{reason}` is not in: {}", read.log);
        let mut first_column = sorted(read.rows());
        first_column.dedup_by(|a, b| a[0] == b[0]);
        assert_eq!((read.splits, first_column.len()), (1, 1000), "{reason}");
    };
    let numbered = DatabaseReader { columns: vec!["ROW_NUMBER() OVER ()".into()], ..table("t") };

    expect(table("t"), Parallelism::up_to(8), "few rows").await;
    expect(table("v"), EIGHT_READERS, "a view").await;
    expect(table("old"), EIGHT_READERS, "MyISAM").await;
    expect(table("keyless"), EIGHT_READERS, "no primary key").await;
    expect(split_by("balance", ""), EIGHT_READERS, "not the first column of an index").await;
    expect(split_by("day", ""), EIGHT_READERS, "neither an integer nor a string").await;
    expect(numbered, EIGHT_READERS, "not a plain expression").await;

    let mut writer = db.session().await;
    writer.query_drop("BEGIN; UPDATE t SET balance = 0 WHERE id = 1").await.unwrap();
    expect(table("t"), EIGHT_READERS, "a long transaction").await;
    writer.query_drop("ROLLBACK").await.unwrap();

    db.grant_only("SELECT").await;
    expect(table("t"), EIGHT_READERS, "Grant the account LOCK TABLES").await;
}
