//! A load is all or nothing, with the statements around it.

use headrace_api::{
    ProblemKind,
    source::{Connection, DatabaseConnection},
    sync::{DatabaseTarget, Target, Writer},
};
use headrace_testkit::{Fault, TestMysql, eventually};
use mysql_async::prelude::Queryable;

use crate::{mysql_writer::*, support::*};

const OLD: [[&str; 2]; 1] = [["9", "1"]];
const NEW: [[&str; 2]; 3] = [["1", "1"], ["2", "1"], ["3", "1"]];
const RECREATE: &[&str] = &[
    "DROP TABLE IF EXISTS @table",
    "CREATE TABLE @table (id BIGINT PRIMARY KEY, n INT, CHECK (n > 0));",
];

async fn with_old_row() -> TestMysql {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
         CREATE TABLE t (id INT PRIMARY KEY, n INT, CHECK (n > 0),
           FOREIGN KEY (n) REFERENCES parent (id));
         INSERT INTO t VALUES (9, 1); CREATE TABLE t_log (note TEXT)",
    )
    .await;
    db
}

fn new_rows() -> TestRows {
    TestRows { batch_rows: 2, dirty_limit: 0, ..TestRows::new(&["id", "n"], rows(&NEW)) }
}

fn ending_in(row: [&str; 2]) -> TestRows {
    TestRows { rows: rows(&[NEW[0], NEW[1], row]), ..new_rows() }
}

fn after(statements: &[&str], target: DatabaseTarget) -> DatabaseTarget {
    DatabaseTarget { post_sql: texts(statements), ..target }
}

async fn contents(db: &TestMysql) -> Vec<Row> {
    db.query("SELECT * FROM t ORDER BY id").await
}

#[tokio::test]
async fn a_failed_load_leaves_the_table_as_it_was() {
    let db = with_old_row().await;
    for pre_sql in [&["DELETE FROM @table"][..], &["/* all */ TRUNCATE TABLE @table;"], RECREATE] {
        let mut failures = vec![
            TestRows { fail_after: Some(2), ..new_rows() },
            TestRows { deny_confirm: true, ..new_rows() },
            ending_in(["1", "1"]),
            ending_in(["3", "-1"]),
        ];
        failures.extend((pre_sql != RECREATE).then(|| ending_in(["3", "2"])));
        for mut staged in failures {
            load(&db, before(pre_sql, into("t")), &mut staged).await.unwrap_err();
            assert_eq!((contents(&db).await, staged.confirms), (rows(&OLD), 0), "{pre_sql:?}");
        }
    }
}

#[tokio::test]
async fn statements_run_in_order_around_the_load() {
    let db = with_old_row().await;
    let count = "INSERT INTO @table_log SELECT CONCAT('@table ', COUNT(*)) FROM @table";
    for pre_sql in [&["DELETE FROM @table"][..], &["TRUNCATE @table"], RECREATE] {
        db.execute("DELETE FROM t_log; DELETE FROM t WHERE id > 1").await;
        let pre_sql = [pre_sql, &[count, "SELECT * FROM t_log", " "]].concat();
        let target = after(&[count, "ANALYZE TABLE @table", count], before(&pre_sql, into("t")));
        let mut staged = new_rows();

        load(&db, target, &mut staged).await.unwrap();

        assert_eq!((contents(&db).await, staged.confirmed_early), (rows(&NEW), false));
        assert_eq!(db.query("SELECT * FROM t_log").await, rows(&[["t 0"], ["t 3"], ["t 3"]]));
    }
}

#[tokio::test]
async fn statements_may_make_or_change_the_table() {
    let db = with_old_row().await;
    let create = "CREATE TABLE IF NOT EXISTS @table (id INT, n INT)";
    let with_key = "CREATE TABLE c (id INT, n INT, FOREIGN KEY (n) REFERENCES parent (id))";
    db.execute("CREATE TABLE d (id INT); CREATE TABLE spare LIKE t").await;
    for (name, statement) in [
        ("a", create),
        ("b", "CREATE TABLE b LIKE t"),
        ("c", with_key),
        ("d", "ALTER TABLE d ADD n INT"),
        ("e", "RENAME TABLE spare TO e"),
    ] {
        let target = before(&[statement], into(name));
        assert_eq!(writer(&db, target.clone(), &[]).columns().await, Ok(None));
        let mut staged = new_rows();

        load(&db, target, &mut staged).await.unwrap();

        assert_eq!(db.query(&format!("SELECT * FROM {name} ORDER BY id")).await, rows(&NEW));
        assert!(!staged.confirmed_early, "{name}");
    }
    assert!(writer(&db, before(&[create], into("a")), &[]).columns().await.unwrap().is_some());
}

#[tokio::test]
async fn dirty_rows_are_found_before_the_table_is_changed() {
    let db = with_old_row().await;
    let (empty, drop) = ("TRUNCATE @table", "DROP TABLE @table");
    let with_key = "CREATE TABLE t (id INT, n TINYINT, note TEXT COMMENT 'a), foreign', \
        CONSTRAINT f FOREIGN KEY (id) REFERENCES ids (id), FULLTEXT (note))";
    let in_parts = "CREATE TABLE t (id INT, n TINYINT) PARTITION BY HASH (id) PARTITIONS 2";
    let (off, on) = ("SET FOREIGN_KEY_CHECKS = 0", "SET FOREIGN_KEY_CHECKS = 1");
    db.execute("CREATE TABLE ids (id INT PRIMARY KEY); INSERT INTO ids VALUES (1), (2), (3)").await;
    db.execute("CREATE TABLE packed (id INT KEY, n INT) ROW_FORMAT=COMPRESSED PARTITION BY KEY ()")
        .await;
    for (pre_sql, dirty) in [
        (
            &[empty, "ALTER TABLE t ADD x INT, ALGORITHM = INPLACE", "ALTER TABLE t DROP x"][..],
            ["3", "-1"],
        ),
        (&[empty, "ALTER TABLE t DROP FOREIGN KEY f, ADD CHECK (id < 4)"], ["4", "1"]),
        (&[empty, "ALTER TABLE t DROP PRIMARY KEY", "CREATE UNIQUE INDEX u ON t (id)"], ["1", "1"]),
        (&["RENAME TABLE t TO @table_old", "CREATE TABLE @table LIKE t_old"], ["1", "1"]),
        (&[drop, "CREATE TABLE t LIKE packed"], ["1", "1"]),
        (&[off, empty, on], ["3", "2"]),
        (&[drop, with_key, "ALTER TABLE t DROP note, ADD CHECK (n > 0)"], ["3", "-1"]),
        (&[drop, in_parts, "ALTER TABLE t ADD PRIMARY KEY (id)"], ["1", "1"]),
    ] {
        db.execute(
            "DROP TABLE IF EXISTS t, t_old;
             CREATE TABLE t (id INT PRIMARY KEY, n INT, CHECK (n > 0),
               CONSTRAINT f FOREIGN KEY (n) REFERENCES parent (id));
             INSERT INTO t VALUES (9, 1)",
        )
        .await;
        let mut staged = ending_in(dirty);
        load(&db, before(pre_sql, into("t")), &mut staged).await.unwrap_err();
        assert_eq!((contents(&db).await, staged.refused()), (rows(&OLD), vec![2]), "{pre_sql:?}");

        load(&db, before(pre_sql, into("t")), &mut new_rows()).await.unwrap();
        assert_eq!(contents(&db).await, rows(&NEW), "{pre_sql:?}");
    }
}

#[tokio::test]
async fn statements_that_cannot_be_tried_first_never_run() {
    let db = with_old_row().await;
    db.execute("CREATE TABLE spare (id INT, n INT)").await;
    for last in ["RENAME TABLE t TO gone, spare TO t", "ALTER TABLE t DROP missing"] {
        let outcome = load(&db, before(&["TRUNCATE t", last], into("t")), &mut new_rows()).await;
        assert_refused(outcome, "target.pre_sql", "can't be tried on a temporary table");
        assert_eq!(contents(&db).await, rows(&OLD), "{last}");
    }
}

#[tokio::test]
async fn a_key_that_is_dropped_first_refuses_no_row() {
    let db = TestMysql::start().await;
    db.execute("CREATE TABLE t (id INT, n INT, UNIQUE KEY Once (n))").await;

    load(&db, before(&["DROP INDEX Once ON t"], into("t")), &mut new_rows()).await.unwrap();

    assert_eq!(contents(&db).await, rows(&NEW));
}

#[tokio::test]
async fn a_trigger_refuses_its_rows_before_the_table_is_truncated() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE t (id INT, n INT); INSERT INTO t VALUES (9, 1); CREATE TABLE seen (id INT);
         CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW
           IF new.n = 13 THEN SIGNAL SQLSTATE '45000'; ELSE INSERT INTO seen VALUES (new.id); END IF",
    )
    .await;
    let truncating = || before(&["TRUNCATE t"], into("t"));

    load(&db, truncating(), &mut ending_in(["3", "13"])).await.unwrap_err();
    assert_eq!(contents(&db).await, rows(&OLD));

    load(&db, truncating(), &mut new_rows()).await.unwrap();
    assert_eq!(db.query("SELECT * FROM seen ORDER BY id").await, rows(&[["1"], ["2"], ["3"]]));
}

#[tokio::test]
async fn partitions_full_text_keys_and_trees_are_no_obstacle() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT)
          PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (10));
         INSERT INTO t VALUES (9, 1);
         CREATE TABLE tree (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES tree (id));
         INSERT INTO tree VALUES (8, NULL), (9, 8);
         CREATE TABLE texts (id INT, n TEXT, FULLTEXT (n)) CHARSET latin1 COMMENT 'no CHARSET=x'",
    )
    .await;
    let truncating = |name| before(&["TRUNCATE @table"], into(name));

    load(&db, truncating("t"), &mut ending_in(["10", "1"])).await.unwrap_err();
    assert_eq!(contents(&db).await, rows(&OLD));
    for name in ["t", "tree", "texts"] {
        load(&db, truncating(name), &mut new_rows()).await.unwrap();
        assert_eq!(db.query(&format!("SELECT * FROM {name} ORDER BY id")).await, rows(&NEW));
    }
}

#[tokio::test]
async fn a_failure_says_what_it_leaves_behind() {
    let db = with_old_row().await;
    let clash = "INSERT INTO parent VALUES (777), (777)";
    let fail = async |target| {
        let problem = load(&db, target, &mut new_rows()).await.unwrap_err();
        assert!(!problem.message.contains("777") && problem.row_data.unwrap().contains("777"));
        (problem.message, contents(&db).await)
    };

    let (message, left) = fail(after(&[clash], before(&["DELETE FROM t"], into("t")))).await;
    assert!(message.ends_with("(MySQL error 1062).") && left == rows(&OLD), "{message}");

    let (message, left) = fail(before(&["TRUNCATE t", clash], into("t"))).await;
    assert!(message.ends_with("can't be undone.") && left.is_empty(), "{message}");

    let (message, left) = fail(after(&["ANALYZE TABLE t", clash], into("t"))).await;
    assert!(message.ends_with("committed, and stay.") && left == rows(&NEW), "{message}");
}

#[tokio::test]
async fn plain_rights_are_enough_unless_a_statement_commits() {
    let db = with_old_row().await;
    db.grant_only("SELECT, INSERT, DROP").await;

    let outcome = load(&db, before(&["TRUNCATE t"], into("t")), &mut new_rows()).await;
    assert_refused(outcome, "target.pre_sql", "Grant it CREATE TEMPORARY TABLES");
    load(&db, into("t"), &mut new_rows()).await.unwrap();

    assert_eq!(contents(&db).await, rows(&[&NEW[..], &OLD].concat()));
}

#[tokio::test]
async fn a_table_may_be_its_own_source() {
    let db = with_old_row().await;
    db.execute(&format!("INSERT INTO t SELECT n + 10, 1 FROM {}; ANALYZE TABLE t", numbers(500)))
        .await;
    let expected = contents(&db).await;
    let read = read_table(&db, table("t"), EIGHT_READERS).await.unwrap();
    assert!(read.splits > 1);

    load(&db, before(&["TRUNCATE t"], into("t")), &mut TestRows::new(&["id", "n"], read.rows()))
        .await
        .unwrap();

    assert_eq!(contents(&db).await, expected);
}

#[tokio::test]
async fn a_stop_ends_the_statement_and_undoes_the_load() {
    let db = with_old_row().await;
    let slow = after(&["DO BENCHMARK(1000000000000, MD5(RAND()))"], into("t"));
    let (writer, control) = (Writer { target: Target::Mysql(slow), columns: vec![] }, control());
    let place = place(db.connection(), db.credentials());
    let writer = headrace_connect::destination(&place, &writer, control.clone()).unwrap();
    let running = format!(
        "SELECT id FROM information_schema.PROCESSLIST \
         WHERE user = '{}' AND info LIKE '%BENCHMARK%' AND command = 'Query'",
        db.user
    );
    let stop = async {
        eventually("it runs", async || !db.query(&running).await.is_empty()).await;
        control.stop.cancel();
    };

    let mut staged = new_rows();
    let (outcome, ()) = tokio::join!(writer.load(&mut staged), stop);

    assert_eq!(outcome.unwrap_err().kind, ProblemKind::Cancelled);
    eventually("it has ended", async || db.query(&running).await.is_empty()).await;
    assert_eq!(contents(&db).await, rows(&OLD));
}

#[tokio::test]
async fn another_session_s_lock_is_a_passing_fault_and_no_dirty_row() {
    let db = with_old_row().await;
    let mut other = db.session().await;
    other.query_drop("BEGIN; INSERT INTO t VALUES (3, 1)").await.unwrap();
    let session_sql = texts(&["SET innodb_lock_wait_timeout = 1"]);
    let mut staged = new_rows();

    let problem =
        load(&db, DatabaseTarget { session_sql, ..into("t") }, &mut staged).await.unwrap_err();

    other.query_drop("ROLLBACK").await.unwrap();
    assert_eq!((problem.kind, staged.refusals), (ProblemKind::Interrupted, vec![]));
    assert_eq!(contents(&db).await, rows(&OLD));
}

#[tokio::test]
async fn a_cut_is_worth_another_try_only_while_nothing_is_committed() {
    let db = with_old_row().await;
    let proxy = db.proxy();
    let at = DatabaseConnection {
        host: "127.0.0.1".into(),
        port: proxy.port(),
        ..db.mysql_connection()
    };
    let place = place(Connection::Mysql(at), db.credentials());
    let writer = destination(&place, Target::Mysql(before(&["DELETE FROM t"], into("t"))), &[]);
    // Shorter than any reply, so that each is cut once.
    for bytes in (0..).step_by(10) {
        proxy.set(Fault::CutAfter(bytes));
        let problem = writer.load(&mut new_rows()).await.unwrap_err();
        if problem.kind != ProblemKind::Interrupted {
            assert!(problem.message.contains("not known whether"), "{problem}");
            return;
        }
        assert_eq!(contents(&db).await, rows(&OLD), "{bytes}: {problem}");
    }
}
