//! Several readers of PostgreSQL give each row once, as of one moment.

use headrace_api::{
    ProblemKind,
    sync::{DatabaseReader, Reader},
};
use headrace_connect::Parallelism;
use headrace_testkit::eventually;

use crate::{
    postgres_support::{await_sessions, database, fetch, source, texts},
    support::{ONE_READER, drain, rows, sorted, table},
};

const FOUR_READERS: Parallelism = Parallelism { readers: 4, rows_per_reader: 1 };
const ACCOUNTS: &str = "CREATE TABLE t (id int PRIMARY KEY, money int);
    INSERT INTO t SELECT generate_series(1, 5000), 100; ANALYZE t";

#[tokio::test]
async fn pages_and_keys_cover_each_row_once() {
    let db = database(
        "CREATE TABLE t (k bigint, s text, a int, b int);
         CREATE INDEX ON t (k); CREATE INDEX ON t (s);
         INSERT INTO t SELECT k, s, 1, 2 FROM unnest(
           '{NULL,-5,0,7,7,-9223372036854775808,9223372036854775807}'::bigint[],
           ARRAY['a1', 'B2', 'c3', 'Z9', 'é''', NULL, '\\']) given (k, s);
         INSERT INTO t SELECT n / 3, (ARRAY['a', 'B', 'é''', '\\'])[n % 4 + 1] || n, n % 2, n % 3
           FROM generate_series(1, 6000) n;
         CREATE VIEW v AS SELECT * FROM t; CREATE MATERIALIZED VIEW m AS SELECT * FROM t;
         CREATE TABLE p (LIKE t) PARTITION BY LIST (b);
         CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
         CREATE TABLE p1 PARTITION OF p DEFAULT; INSERT INTO p SELECT * FROM t;
         CREATE TABLE parent AS SELECT * FROM t LIMIT 9; CREATE TABLE child () INHERITS (parent);
         INSERT INTO child SELECT * FROM t; ANALYZE t, m, p, parent, child",
    )
    .await;
    for (name, key, over) in [
        ("t", "k", "its pages"),
        ("m", "", "its pages"),
        ("p", "", "its pages"),
        ("parent", "", "its pages"),
        ("v", "k", "`k`"),
        ("v", "s", "`s`"),
    ] {
        for filter in ["true", "a = 1 OR b = 2"] {
            let reader =
                DatabaseReader { split_key: key.into(), filter: filter.into(), ..table(name) };
            let read = fetch(&db, reader, FOUR_READERS).await.unwrap();
            assert!(read.splits == 4 && read.log.contains(over), "{name}: {}", read.log);
            let expected = db.query(&format!("SELECT * FROM {name} WHERE {filter}")).await;
            assert!(sorted(read.rows()) == sorted(expected), "{name} by {key} where {filter}");
        }
    }
}

#[tokio::test]
async fn text_ranges_follow_the_key_s_own_collation() {
    let db = database(
        "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
         CREATE COLLATION by_number (provider = icu, locale = 'sv-u-kn')",
    )
    .await;
    for key in ["text COLLATE any_case", "text COLLATE by_number", "char(9) COLLATE any_case"] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS t CASCADE; CREATE TABLE t (k {key}, n int); CREATE INDEX ON t (k);
             INSERT INTO t SELECT (ARRAY['a', 'A', 'ä', 'Z', 'ß', 'ss', ' x', NULL])[n % 8 + 1]
               || n % 101, n FROM generate_series(1, 6000) n;
             CREATE VIEW v AS SELECT * FROM t; ANALYZE t"
        ))
        .await;
        let reader = DatabaseReader { split_key: "k".into(), ..table("v") };
        let read = fetch(&db, reader, FOUR_READERS).await.unwrap();
        assert!(read.splits == 4 && read.log.contains("`k`"), "{key}: {}", read.log);
        assert!(sorted(read.rows()) == sorted(db.query("SELECT * FROM t").await), "{key}");
    }
}

#[tokio::test]
async fn one_reader_says_why() {
    let db = database(&format!(
        "{ACCOUNTS}; CREATE VIEW v AS SELECT * FROM t; CREATE TABLE empty (id int);
         CREATE TABLE single AS SELECT 1 id;
         CREATE VIEW some_rows AS SELECT * FROM t ORDER BY random() LIMIT 900;
         RESET ROLE; CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
         CREATE FOREIGN TABLE outside (id int) SERVER files OPTIONS (program 'seq 700');
         GRANT SELECT ON outside TO PUBLIC"
    ))
    .await;
    let by = |key: &str, name| DatabaseReader { split_key: key.into(), ..table(name) };
    let of = |sql: &str| DatabaseReader { columns: texts(&[sql]), ..table("t") };
    for (reader, count, why) in [
        (table("empty"), 0, "few rows"),
        (table("single"), 1, "few rows"),
        (table("v"), 5000, "no primary key"),
        (by("money", "v"), 5000, "has no index"),
        (by("id", "some_rows"), 900, "`Limit`"),
        (table("outside"), 700, "`Foreign Scan`"),
        (of("sum(money)"), 1, "`Aggregate`"),
        (of("row_number() OVER ()"), 5000, "`WindowAgg`"),
        (of("id FROM single UNION ALL SELECT id"), 5001, "not a plain expression"),
    ] {
        let read = fetch(&db, reader, FOUR_READERS).await.unwrap();
        assert!(read.splits == 1 && read.log.contains(why), "{}", read.log);
        assert_eq!(read.rows().len(), count, "{why}");
    }
    assert_eq!(fetch(&db, of("money * 2 AS twice"), FOUR_READERS).await.unwrap().splits, 4);

    for (obstacle, why) in [
        (format!("ALTER ROLE {} CONNECTION LIMIT 1", db.user), "no more connections"),
        ("REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC".into(), "can't share"),
    ] {
        await_sessions(&db, 0, "true").await;
        db.execute(&format!("RESET ROLE; {obstacle}")).await;
        let read = fetch(&db, table("t"), FOUR_READERS).await.unwrap();
        assert!(read.splits == 1 && read.log.contains(why), "{}", read.log);
        assert_eq!(read.rows().len(), 5000);
    }
}

#[tokio::test]
async fn readers_see_one_moment() {
    let db = database(ACCOUNTS).await;
    let (reader, before) = (Reader::Postgres(table("t")), db.query("SELECT * FROM t").await);
    let writer = db.session().await;
    // Money keeps moving while the readers start, and all of it moves before they read.
    let transfers = async {
        loop {
            let transfer = "UPDATE t SET money = money + CASE id WHEN 1 THEN -1 ELSE 1 END";
            writer.batch_execute(&format!("{transfer} WHERE id IN (1, 5000)")).await.unwrap();
        }
    };
    let source = source(&db);
    let scan = tokio::select! {
        scan = source.scan(&reader, FOUR_READERS, &[]) => scan.unwrap(),
        () = transfers => unreachable!(),
    };
    db.execute("UPDATE t SET money = 0; INSERT INTO t VALUES (0, 7)").await;
    let read = drain(scan).await.unwrap();
    let money = read.rows().into_iter().map(|row| row[1].as_ref().unwrap().parse::<i64>().unwrap());
    assert_eq!((read.splits, read.rows().len()), (4, before.len()));
    assert_eq!(money.sum::<i64>(), 500_000);
}

#[tokio::test]
async fn a_table_that_is_refilled_meanwhile_is_read_whole() {
    let db = database(&format!("{ACCOUNTS}; CREATE VIEW v AS SELECT * FROM t")).await;
    let fill = "INSERT INTO t SELECT generate_series(1, 5000), 1";
    for (name, change) in [
        ("t", format!("TRUNCATE t; {fill}")),
        ("v", format!("TRUNCATE t; {fill}")),
        ("t", "DROP VIEW v; ALTER TABLE t ALTER money TYPE real".into()),
        ("t", format!("DROP TABLE t; CREATE TABLE t (id int, money int); {fill}")),
    ] {
        let other = db.session().await;
        other.batch_execute(&format!("BEGIN; {change}")).await.unwrap();
        let commit = async {
            await_sessions(&db, 1, "wait_event_type = 'Lock'").await;
            other.batch_execute("COMMIT").await.unwrap();
        };
        let (read, ()) = tokio::join!(fetch(&db, table(name), FOUR_READERS), commit);
        assert_eq!(read.unwrap().rows().len(), 5000, "{change}");
    }
}

#[tokio::test]
async fn readers_do_not_queue_behind_a_truncate_that_waits_for_the_first() {
    // Planning calls this, by when the first reader has locked the table.
    let db = database(&format!(
        "{ACCOUNTS}; CREATE FUNCTION gate() RETURNS bool IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END'"
    ))
    .await;
    let (gate, other) = (db.session().await, db.session().await);
    gate.batch_execute("SELECT pg_advisory_lock(1)").await.unwrap();
    let truncate = async {
        await_sessions(&db, 1, "wait_event = 'advisory'").await;
        let release = async {
            let queued = "SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted";
            eventually("the truncate waits", async || !db.query(queued).await.is_empty()).await;
            drop(gate);
        };
        tokio::join!(other.batch_execute("TRUNCATE t"), release).0.unwrap();
    };
    let reader = DatabaseReader { filter: "gate()".into(), ..table("t") };
    let read = tokio::join!(fetch(&db, reader, FOUR_READERS), truncate).0.unwrap();
    assert!(read.splits == 1 && read.log.contains("wait for a lock"), "{}", read.log);
    assert_eq!(read.rows().len(), 5000);
}

#[tokio::test]
async fn a_truncated_table_that_only_a_function_reads_fails_the_read() {
    let db = database(&format!(
        "{ACCOUNTS}; CREATE FUNCTION ids() RETURNS SETOF int STABLE LANGUAGE plpgsql
           AS 'BEGIN RETURN QUERY SELECT id FROM t; END'"
    ))
    .await;
    let reader = Reader::Postgres(DatabaseReader { query: "SELECT ids()".into(), ..table("") });
    let scan = source(&db).scan(&reader, ONE_READER, &[]).await.unwrap();
    db.execute("TRUNCATE t; INSERT INTO t VALUES (1, 1)").await;
    assert_eq!(drain(scan).await.unwrap_err().kind, ProblemKind::Interrupted);
}

#[tokio::test]
async fn a_partition_that_is_attached_meanwhile_is_left_out() {
    let db = database(
        "CREATE TABLE p (id int) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (5000);
         INSERT INTO p SELECT generate_series(0, 4999);
         CREATE TABLE high AS SELECT generate_series(5000, 9999) id; ANALYZE p",
    )
    .await;
    let scan = source(&db).scan(&Reader::Postgres(table("p")), FOUR_READERS, &[]).await.unwrap();
    db.execute("ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (5000) TO (10000)").await;
    let read = drain(scan).await.unwrap();
    assert_eq!((read.splits, read.rows().len()), (4, 5000));
}

#[tokio::test]
async fn a_far_off_key_and_huge_values_leave_the_batches_small() {
    let db = database(
        "CREATE TABLE t (id bigint PRIMARY KEY, body text);
         INSERT INTO t SELECT generate_series(1, 30000), 'x';
         INSERT INTO t SELECT 9e18 + n, repeat('y', 20 << 20) FROM generate_series(1, 3) n;
         ANALYZE t",
    )
    .await;
    let read = fetch(&db, table("t"), FOUR_READERS).await.unwrap();
    assert_eq!(read.splits, 4);
    assert_eq!(read.batches.iter().map(|batch| batch.rows).sum::<usize>(), 30_003);
    let sizes = || read.batches.iter().map(|batch| batch.bytes >> 20);
    assert_eq!(sizes().filter(|size| *size > 0).collect::<Vec<_>>(), [20, 20, 20]);

    let huge = DatabaseReader { query: "SELECT repeat('x', 65 << 20)".into(), ..table("") };
    assert_eq!(fetch(&db, huge, ONE_READER).await.unwrap_err().kind, ProblemKind::TooLarge);
}

#[tokio::test]
async fn every_reader_runs_the_session_sql() {
    let db = database(ACCOUNTS).await;
    let reader = DatabaseReader {
        columns: texts(&["current_setting('app.tenant')"]),
        session_sql: texts(&["SELECT 1; SET LOCAL app.tenant = 'north'"]),
        ..table("t")
    };
    let read = fetch(&db, reader, FOUR_READERS).await.unwrap();
    assert_eq!((read.splits, read.rows()), (4, rows(&[["north"]; 5000])));
}
