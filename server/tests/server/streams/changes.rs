//! Each change lands once, in the order of the commits, with its whole row.

use headrace_api::{Env::Dev, stream::StreamDefinition};
use headrace_testkit::eventually;

use super::support::{Engine, Streaming, definition};
use crate::support::assert_mentions;

on_engines!(changes_land_in_commit_order: mysql, mariadb, postgres);
on_engines!(a_write_belongs_to_the_time_of_its_commit: mysql, postgres);
on_engines!(a_large_transaction_lands_whole_through_a_kill: mysql, postgres);

/// The query that DTS's guide gives for a table's present rows.
const MERGE: &str = "SET odps.sql.allow.fullscan = true;
    SELECT id, v FROM (
      SELECT id, v, after_flag,
        ROW_NUMBER() OVER (PARTITION BY id ORDER BY record_id DESC, after_flag DESC) AS place
      FROM (SELECT id, v, new_dts_sync_record_id AS record_id, new_dts_sync_after_flag AS after_flag
            FROM t_log UNION ALL SELECT id, v, 0, 'Y' FROM t_base) both_parts
    ) ranked WHERE place = 1 AND after_flag = 'Y'";

async fn changes_land_in_commit_order(engine: Engine) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0);
        CREATE TABLE words (word VARCHAR(9) PRIMARY KEY); INSERT INTO words VALUES ('abc');
        CREATE TABLE twins (n INT, s TEXT); INSERT INTO twins VALUES (1, 'a'), (1, 'a'), (2, 'b')";
    let it = Streaming::open(engine, setup).await;
    it.source.execute(it.source.either("DO 0", "ALTER TABLE twins REPLICA IDENTITY FULL")).await;
    it.create(definition(&["t", "words", "twins"])).await;
    it.wait().await;
    for sql in [
        "UPDATE t SET v = 1 WHERE id = 2",
        "UPDATE words SET word = 'ABC'",
        "BEGIN; UPDATE t SET v = 2 WHERE id = 2; UPDATE t SET v = 3 WHERE id = 2; COMMIT",
        "BEGIN; UPDATE t SET v = 8; ROLLBACK",
        "DELETE FROM t WHERE id = 2",
        it.source.either(
            "DELETE FROM twins WHERE n = 1 LIMIT 1",
            "DELETE FROM twins WHERE ctid = (SELECT min(ctid) FROM twins WHERE n = 1)",
        ),
        "INSERT INTO t VALUES (2, 4)",
        "UPDATE t SET id = 9 WHERE id = 1",
    ] {
        it.source.execute(sql).await;
    }
    it.wait().await;

    let rows = |table, values| {
        format!(
            "SELECT new_dts_sync_record_id AS r, concat(new_dts_sync_operation_flag,
               new_dts_sync_before_flag, new_dts_sync_after_flag, ' ', {values}) AS c,
               new_dts_sync_after_flag AS a FROM {table}_log"
        )
    };
    let all = [rows("t", "id, ' ', v"), rows("words", "word"), rows("twins", "n, ' ', s")];
    let log = format!(
        "SET odps.sql.allow.fullscan = true;
         SELECT DENSE_RANK() OVER (ORDER BY r), c FROM ({}) logs ORDER BY r, a LIMIT 99",
        all.join(" UNION ALL ")
    );
    let log = it.admin.cells(Dev, &log).await.into_iter();
    let log: Vec<_> = log.map(|row| Vec::from_iter(row.into_iter().flatten()).join(" ")).collect();
    #[rustfmt::skip]
    assert_eq!(log, [
        "1 UYN 2 0", "1 UNY 2 1", "2 UYN abc", "2 UNY ABC", "3 UYN 2 1", "3 UNY 2 2", "4 UYN 2 2",
        "4 UNY 2 3", "5 DYN 2 3", "6 DYN 1 a", "7 INY 2 4", "8 UYN 1 0", "8 UNY 9 0",
    ]);
    assert_eq!(it.rows(MERGE).await, ["2|4", "9|0"]);
    it.assert_same(&["t", "words", "twins"]).await;
}

async fn a_write_belongs_to_the_time_of_its_commit(engine: Engine) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)";
    let it = Streaming::start(engine, setup, &["t"]).await;
    let slow = it.source.begin("INSERT INTO t VALUES (1)").await;
    it.source.execute("INSERT INTO t VALUES (2); UPDATE t SET id = 3 WHERE id = 0").await;
    it.assert_same(&["t"]).await;
    it.pause().await;
    let midnight = it.source.now().await;
    slow.await;
    assert_mentions(it.refused_as_of("t", &midnight).await, &["not reached", "paused"]);

    it.resume().await;
    it.assert_same(&["t"]).await;
    assert_eq!(it.as_of("t", &midnight).await, ["2", "3"]);
    let idle = it.source.now().await;
    assert_eq!(it.as_of("t", &idle).await, ["1", "2", "3"], "no write is needed to pass a time");
}

async fn a_large_transaction_lands_whole_through_a_kill(engine: Engine) {
    let setup = "CREATE TABLE a (id INT PRIMARY KEY, note TEXT);
                 CREATE TABLE b (id INT PRIMARY KEY, note TEXT)";
    let it = Streaming::start(engine, setup, &["a", "b"]).await;
    let log = it.admin.table(Dev, "a_log").await.id;
    // Each table's rows take more than one portion of the reader.
    let rows = format!("SELECT n, repeat('x', 500) FROM {}", it.source.numbers(20_000));
    it.source.execute(&format!("BEGIN; INSERT INTO a {rows}; INSERT INTO b {rows}; COMMIT")).await;
    eventually("a file is begun", async || !it.server.data_files(log).is_empty()).await;
    it.kill_runners().await;

    let both = "SELECT count(*), sum(id) FROM a UNION ALL SELECT count(*), sum(id) FROM b";
    eventually("both tables have their rows", async || {
        let counts = it.rows(both).await;
        assert_eq!(counts[0], counts[1], "half a transaction is seen");
        counts[0] == "20000|200010000"
    })
    .await;
    it.wait().await;
    let logged = "SET odps.sql.allow.fullscan = true;
        SELECT count(*), count(DISTINCT r) FROM (SELECT new_dts_sync_record_id AS r FROM a_log
          UNION ALL SELECT new_dts_sync_record_id FROM b_log) logs";
    assert_eq!(it.rows(logged).await, ["40000|40000"]);
}

#[tokio::test]
async fn a_table_that_stops_late_in_a_large_transaction_keeps_none_of_it() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT, day DATE);
                 CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO t (id) VALUES (-1)";
    let it = Streaming::start(Engine::Mysql, setup, &["t", "other"]).await;
    let rows = format!("SELECT n, repeat('x', 5000), NULL FROM {}", it.source.numbers(4000));
    it.source
        .execute(&format!(
            "SET sql_mode = ''; BEGIN; INSERT INTO t {rows}; INSERT INTO other VALUES (1);
             INSERT INTO t VALUES (0, '', '0000-00-00'); COMMIT"
        ))
        .await;
    assert_mentions(it.stopped("t").await, &["`day`"]);
    assert_eq!(it.rows("SELECT id FROM t UNION ALL SELECT id FROM other").await, ["-1", "1"]);
    assert!(it.server.data_files(it.admin.table(Dev, "t_log").await.id).is_empty());
}

/// PostgreSQL keeps `body` out of line, and logs it only when it changes.
const DOCUMENTS: &str = "CREATE TABLE t (id INT PRIMARY KEY, status INT, body TEXT);
    ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
    INSERT INTO t SELECT n, 0, repeat(md5(n::text), CASE n WHEN 1 THEN 3200 ELSE 100 END)
    FROM generate_series(1, 300) AS n";

#[tokio::test]
async fn a_large_value_outlives_the_updates_that_leave_it_out() {
    let it = Streaming::open(Engine::Postgres, DOCUMENTS).await;
    let copy = async {
        it.create(StreamDefinition { copy_rows_per_second: Some(1000), ..definition(&["t"]) })
            .await;
        it.wait().await;
    };
    let busy = |round| format!("UPDATE t SET status = {round} WHERE id = 10 + {round} % 50");
    it.source.while_writing(busy, copy).await;
    let (all, mut past) = ("SELECT id, status, md5(body) FROM t", Vec::new());
    for sql in [
        "UPDATE t SET status = 1; UPDATE t SET status = 2 WHERE id % 2 = 1",
        "UPDATE t SET id = 1000 WHERE id = 1; UPDATE t SET status = 3 WHERE id = 1000",
        "ALTER TABLE t RENAME status TO state; ALTER TABLE t RENAME state TO status;
         INSERT INTO t SELECT 1, 0, body FROM t WHERE id = 2; UPDATE t SET status = 4 WHERE id = 1",
        "UPDATE t SET body = NULL WHERE id = 3; UPDATE t SET status = 5 WHERE id = 3;
         DELETE FROM t WHERE id = 4",
    ] {
        it.source.execute(sql).await;
        past.push((it.source.rows(all).await, it.source.now().await));
    }
    it.wait().await;
    for (rows, time) in past {
        assert_eq!(it.rows(&format!("{all} TIMESTAMP AS OF '{time}'")).await, rows);
    }
    let nulls = "SET odps.sql.allow.fullscan = true;
        SELECT id, status, new_dts_sync_after_flag FROM t_log WHERE body IS NULL OR status IS NULL";
    assert_eq!(it.rows(nulls).await, ["3|2|N", "3|2|Y", "3|5|Y"]);
}

#[tokio::test]
async fn changes_only_keeps_the_changed_rows_and_stops_at_a_value_that_it_never_saw() {
    let it = Streaming::open(Engine::Postgres, DOCUMENTS).await;
    it.create(StreamDefinition { changes_only: true, ..definition(&["t"]) }).await;
    it.wait().await;
    assert_eq!(it.rows("SELECT count(*) FROM t").await, ["0"]);
    it.pause().await;
    it.source.execute("UPDATE t SET body = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2").await;
    it.source
        .execute("INSERT INTO t VALUES (0, 0, 'x'); UPDATE t SET status = 1 WHERE id = 3")
        .await;
    it.resume().await;
    assert_mentions(it.stopped("t").await, &["`body`", "public.t", "REPLICA IDENTITY FULL"]);
    assert_eq!(it.rows("SELECT * FROM t").await, ["1|0|new"]);

    it.resync(&["t"]).await;
    it.wait().await;
    let all = "SELECT id, status, md5(body) FROM t";
    assert_eq!(it.rows(all).await, it.source.rows(all).await, "a resync leaves no stale row");
}
