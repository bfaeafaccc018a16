//! Loading into PostgreSQL writes all the rows or none.

use headrace_api::{
    ProblemKind,
    sync::{
        DatabaseTarget,
        LoadMode::{Insert, Replace, Upsert},
    },
};

use crate::{
    postgres_support::{await_sessions, database, into, load, texts, writer},
    support::{TestRows, assert_refused, rows},
};

const STOCK: &str = "CREATE TABLE t (id int PRIMARY KEY, qty int, note text DEFAULT 'none');
    INSERT INTO t VALUES (1, 10, 'old')";
const ALL: &str = "SELECT * FROM t ORDER BY 1, 2";

#[tokio::test]
async fn each_mode_treats_a_known_key_its_own_way_however_the_rows_are_batched() {
    let db = database(STOCK).await;
    let given = rows(&[["1", "11"], ["2", "20"], ["1", "12"], ["2", "21"]]);
    for (mode, refused, expected) in [
        (Insert, vec![0, 2, 3], [["1", "10", "old"], ["2", "20", "none"]]),
        (Replace, vec![], [["1", "12", "none"], ["2", "21", "none"]]),
        (Upsert, vec![], [["1", "12", "old"], ["2", "21", "none"]]),
    ] {
        for batch_rows in [1, 3, 100] {
            db.execute(&format!("DROP TABLE t; {STOCK}")).await;
            let mut staged =
                TestRows { batch_rows, ..TestRows::new(&["id", "qty"], given.clone()) };
            staged.load_into(&*writer(&db, into("t", mode), &["id", "qty"])).await.unwrap();
            assert_eq!((staged.refused(), staged.confirms), (refused.clone(), 1), "{mode}");
            assert_eq!(db.query(ALL).await, rows(&expected), "{mode} by {batch_rows}");
        }
    }
}

#[tokio::test]
async fn an_upsert_takes_a_key_and_the_columns_to_update() {
    let db = database("CREATE TABLE t (sku text UNIQUE, qty int, note text)").await;
    let listed = ["sku", "qty", "note"];
    let given =
        rows(&[["a", "1", "first"], ["NULL", "2", "x"], ["a", "3", "last"], ["NULL", "4", "y"]]);
    for (update_columns, note) in [(texts(&["qty"]), "first"), (Vec::new(), "last")] {
        let pre_sql = texts(&["TRUNCATE @table"]);
        let target =
            DatabaseTarget { key: texts(&["sku"]), update_columns, pre_sql, ..into("t", Upsert) };
        load(&db, target, &listed, given.clone()).await.unwrap();
        let expected = rows(&[["a", "3", note], ["NULL", "2", "x"], ["NULL", "4", "y"]]);
        assert_eq!(db.query(ALL).await, expected);
    }
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_before_any_row() {
    let db = database(&format!(
        "{STOCK}; CREATE TABLE heap (a int, b int GENERATED ALWAYS AS (a) STORED);
         CREATE VIEW totals AS SELECT count(*) n FROM t;
         CREATE MATERIALIZED VIEW kept AS SELECT 1 n"
    ))
    .await;
    let upsert = |key: &[&str], update: &[&str]| DatabaseTarget {
        key: texts(key),
        update_columns: texts(update),
        ..into("t", Upsert)
    };
    for (target, listed, field, words) in [
        (into("tt", Insert), &[][..], "target.table", "Did you mean `t`?"),
        (into("t", Insert), &["qtty"], "columns", "Did you mean `qty`?"),
        (into("t", Insert), &["id", "ID"], "columns", "written twice"),
        (into("heap", Insert), &["b"], "columns", "is generated"),
        (into("heap", Upsert), &[], "target.key", "no primary key"),
        (into("totals", Insert), &[], "target.table", "can't be written"),
        (into("kept", Insert), &[], "target.table", "can't be written"),
        (upsert(&["qty"], &[]), &[], "target.key", "no unique index"),
        (upsert(&[], &[]), &["qty"], "target.key", "not written"),
        (upsert(&[], &["note"]), &["id"], "target.update_columns", "not written"),
    ] {
        assert_refused(writer(&db, target, listed).columns().await, field, words);
    }
    db.grant_only("SELECT").await;
    assert_refused(writer(&db, into("t", Insert), &[]).columns().await, "target.table", "a right");
}

#[tokio::test]
async fn any_failure_undoes_even_a_truncate() {
    let db = database(&format!("{STOCK}; ALTER TABLE t ADD UNIQUE (qty) INITIALLY DEFERRED")).await;
    let staged = |given| TestRows { batch_rows: 1, ..TestRows::new(&["id", "qty"], rows(given)) };
    let good = || staged(&[["2", "2"], ["3", "3"]]);
    for (mut staged, pre, post, words) in [
        (TestRows { fail_after: Some(1), ..good() }, "", "", "staged rows are lost"),
        (TestRows { deny_confirm: true, ..good() }, "", "", "Stopped"),
        (
            TestRows { dirty_limit: 0, ..staged(&[["2", "2"], ["2", "3"]]) },
            "",
            "",
            "too many dirty",
        ),
        (staged(&[["2", "2"], ["3", "2"]]), "", "", "a constraint is violated"),
        (good(), "", "SELECT 1 / 0", "Statement 1 of `post_sql`"),
        (good(), "SELECT 1; COMMIT", "", "Statement 2 of `pre_sql`"),
        (good(), "", "VACUUM @table", "can't run inside"),
    ] {
        let (pre_sql, post_sql) = (texts(&["TRUNCATE @table", pre]), texts(&[post]));
        let target = DatabaseTarget { pre_sql, post_sql, ..into("t", Insert) };
        let problem = staged.load_into(&*writer(&db, target, &["id", "qty"])).await.unwrap_err();
        assert!(problem.message.contains(words), "{problem}");
        assert_eq!((staged.confirms, db.query(ALL).await), (0, rows(&[["1", "10", "old"]])));
    }
}

#[tokio::test]
async fn the_pre_sql_may_make_the_table_anew() {
    let db = database("CREATE SCHEMA stage").await;
    let target = DatabaseTarget {
        session_sql: texts(&["SET search_path = stage"]),
        pre_sql: texts(&["DROP TABLE IF EXISTS @table; CREATE TABLE @table (a text, b int)"]),
        post_sql: texts(&["UPDATE @table SET b = b * 2"]),
        ..into("fresh", Insert)
    };
    for _ in 0..2 {
        let writer = writer(&db, target.clone(), &[]);
        assert_eq!(writer.columns().await.unwrap(), None);
        TestRows::new(&["x", "y"], rows(&[["it's", "2"]])).load_into(&*writer).await.unwrap();
        assert_eq!(db.query("SELECT * FROM stage.fresh").await, rows(&[["it's", "4"]]));
    }
    let misfit = TestRows::new(&["x"], rows(&[["a"]])).load_into(&*writer(&db, target, &[])).await;
    assert_refused(misfit, "columns", "has 1 column, and `fresh` takes 2");
}

#[tokio::test]
async fn defaults_identities_and_generated_columns_are_honoured() {
    let db = database(
        "CREATE DOMAIN grade AS text NOT NULL DEFAULT 'b';
         CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (START 100) PRIMARY KEY,
           qty int NOT NULL DEFAULT 5, twice int GENERATED ALWAYS AS (qty * 2) STORED,
           grade grade)",
    )
    .await;
    let mut given = TestRows::new(&["a", "b", "c"], rows(&[["1", "1", "a"]]));
    let notes = given.load_into(&*writer(&db, into("t", Insert), &[])).await.unwrap();
    assert!(notes[0].message.contains("setval"), "{notes:?}");
    assert!(given.converted_to.iter().all(|column| column.not_null));

    let target = DatabaseTarget { default_for_null: texts(&["*"]), ..into("t", Replace) };
    let given = rows(&[["1", "NULL", "NULL"], ["NULL", "7", "c"]]);
    let loaded = load(&db, target, &["id", "qty", "grade"], given).await.unwrap();
    assert!(loaded.converted_to.iter().all(|column| !column.not_null));
    assert_eq!(db.query(ALL).await, rows(&[["1", "5", "10", "b"], ["100", "7", "14", "c"]]));
}

#[tokio::test]
async fn views_partitions_and_guarded_tables_take_rows() {
    let db = database(
        "CREATE TABLE t (id int) PARTITION BY LIST (id);
         CREATE TABLE part PARTITION OF t FOR VALUES IN (1, 2, 3);
         CREATE VIEW v AS SELECT * FROM t WHERE id < 3 WITH CHECK OPTION;
         CREATE TABLE guarded (id int); CREATE POLICY open ON guarded USING (true);
         ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    )
    .await;
    for (name, ids, refused) in
        [("t", ["1", "4"], vec![1]), ("v", ["3", "2"], vec![0]), ("guarded", ["5", "6"], vec![])]
    {
        let loaded = load(&db, into(name, Insert), &["id"], rows(&ids.map(|id| [id]))).await;
        assert_eq!(loaded.unwrap().refused(), refused, "{name}");
    }
    let all = db.query("TABLE t UNION ALL TABLE guarded ORDER BY 1").await;
    assert_eq!(all, rows(&[["1"], ["2"], ["5"], ["6"]]));
}

#[tokio::test]
async fn a_connection_lost_in_the_commit_is_not_tried_again() {
    let db = database(STOCK).await;
    // A held cursor's query runs as its transaction commits.
    let in_commit = "DECLARE slow CURSOR WITH HOLD FOR SELECT pg_sleep(600)";
    for (post_sql, kind, words) in [
        ("SELECT pg_sleep(600)", ProblemKind::Interrupted, "Statement 1"),
        (in_commit, ProblemKind::Unavailable, "it is unknown whether"),
    ] {
        let end = async {
            await_sessions(&db, 1, "wait_event = 'PgSleep'").await;
            let ours = "datname = current_database() AND wait_event = 'PgSleep'";
            db.execute(&format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}"
            ))
            .await;
        };
        let target = DatabaseTarget { post_sql: texts(&[post_sql]), ..into("t", Insert) };
        let (outcome, ()) = tokio::join!(load(&db, target, &["id"], rows(&[["2"]])), end);
        let problem = outcome.err().unwrap();
        assert!(problem.kind == kind && problem.message.contains(words), "{problem:?}");
    }
}
