//! Write modes, and rows that a table won't take.

use headrace_api::{
    Result,
    job::LogEntry,
    sync::{DatabaseTarget, LoadMode, Target},
};
use headrace_connect::Destination;
use headrace_testkit::TestMysql;

use crate::support::*;

pub fn into(table: &str) -> DatabaseTarget {
    DatabaseTarget { source: "shop".into(), table: table.into(), ..DatabaseTarget::default() }
}

pub fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

pub fn before(statements: &[&str], target: DatabaseTarget) -> DatabaseTarget {
    DatabaseTarget { pre_sql: texts(statements), ..target }
}

pub fn writer(db: &TestMysql, target: DatabaseTarget, listed: &[&str]) -> Box<dyn Destination> {
    destination(&place(db.connection(), db.credentials()), Target::Mysql(target), listed)
}

/// Writes the rows into the columns of their own names.
pub async fn load(
    db: &TestMysql,
    target: DatabaseTarget,
    rows: &mut TestRows,
) -> Result<Vec<LogEntry>> {
    let names: Vec<_> = rows.columns.iter().map(|column| &*column.name).collect();
    let writer = writer(db, target, &names);
    rows.load_into(&*writer).await
}

/// Statements before the load with which rows go straight to the table, and by way of another.
pub const BOTH_WAYS: [&[&str]; 2] = [&[], &["ANALYZE TABLE @table"]];

#[tokio::test]
async fn each_mode_treats_a_known_key_in_its_own_way() {
    let db = TestMysql::start().await;
    let (old, new) = (["1", "old", "1", "kept"], ["2", "b", "20", "default"]);
    let last = ["2", "c", "30", "default"];
    for pre_sql in BOTH_WAYS {
        for (mode, update_columns, expected, refused) in [
            (LoadMode::Insert, &[][..], [old, new], &[0, 2][..]),
            (LoadMode::Replace, &[], [["1", "a", "10", "default"], last], &[]),
            (LoadMode::Upsert, &[], [["1", "a", "10", "kept"], last], &[]),
            (
                LoadMode::Upsert,
                &["N"],
                [["1", "old", "10", "kept"], ["2", "b", "30", "default"]],
                &[],
            ),
        ] {
            db.execute(
                "DROP TABLE IF EXISTS `Order.Items`;
                 CREATE TABLE `Order.Items` (id INT PRIMARY KEY, `select` TEXT, n INT,
                   note CHAR(9) DEFAULT 'default');
                 INSERT INTO `Order.Items` VALUES (1, 'old', 1, 'kept')",
            )
            .await;
            let target = DatabaseTarget {
                mode,
                update_columns: texts(update_columns),
                ..into("Order.Items")
            };
            let given = rows(&[["1", "a", "10"], ["2", "b", "20"], ["2", "c", "30"]]);
            let mut staged = TestRows::new(&["id", "select", "n"], given);

            load(&db, before(pre_sql, target), &mut staged).await.unwrap();

            assert_eq!(db.query("SELECT * FROM `Order.Items`").await, rows(&expected), "{mode:?}");
            assert_eq!(staged.refused(), refused, "{mode:?}");
            assert!(staged.confirms > 0 && !staged.confirmed_early);
        }
    }
}

#[tokio::test]
async fn null_stands_for_a_default_only_where_asked() {
    let db = TestMysql::start().await;
    for pre_sql in BOTH_WAYS {
        for (defaulted, b) in [("a", "NULL"), ("*", "8")] {
            db.execute(
                "DROP TABLE IF EXISTS t;
                 CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT NOT NULL DEFAULT 7,
                   twice INT AS (a * 2), b INT DEFAULT 8, hidden INT INVISIBLE)
                 AUTO_INCREMENT = 50",
            )
            .await;
            let target = DatabaseTarget { default_for_null: texts(&[defaulted]), ..into("t") };
            let writer = writer(&db, before(pre_sql, target), &[]);
            let mut staged = TestRows::new(&["x", "y", "z"], rows(&[["0", "1", "2"], ["NULL"; 3]]));

            staged.load_into(&*writer).await.unwrap();

            let columns: Vec<_> =
                staged.converted_to.iter().map(|c| (&*c.name, c.not_null)).collect();
            assert_eq!(columns, [("id", false), ("a", false), ("b", false)]);
            let expected = rows(&[["0", "1", "2", "2"], ["50", "7", "14", b]]);
            assert_eq!(db.query("SELECT * FROM t").await, expected, "{pre_sql:?}");
        }
    }
}

#[tokio::test]
async fn a_row_that_breaks_a_rule_is_refused_alone() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
         CREATE TABLE t (id INT PRIMARY KEY, parent INT NOT NULL, n INT, CHECK (n > 0),
           FOREIGN KEY (parent) REFERENCES parent (id))",
    )
    .await;
    let given = [
        ["1", "1", "1"],
        ["1", "1", "2"],
        ["2", "777", "1"],
        ["3", "1", "-777"],
        ["4", "NULL", "1"],
        ["5", "1", "1"],
    ];
    for emptying in ["DELETE FROM t", "TRUNCATE t"] {
        let mut staged = TestRows::new(&["id", "parent", "n"], rows(&given));

        load(&db, before(&[emptying], into("t")), &mut staged).await.unwrap();

        assert_eq!(db.query("SELECT * FROM t ORDER BY id").await, rows(&[given[0], given[5]]));
        assert_eq!(staged.refused(), [1, 2, 3, 4]);
        staged.refusals.sort_by_key(|refusal| refusal.row);
        for (refusal, words) in
            staged.refusals.iter().zip(["key is already", "foreign key", "CHECK", "NULL"])
        {
            assert!(
                refusal.reason.contains(words) && !refusal.reason.contains("777"),
                "{refusal:?}"
            );
        }
        assert_eq!(staged.refusals[3].column, Some(1));
    }
}

#[tokio::test]
async fn any_pattern_of_clashes_is_found_in_few_statements() {
    let db = TestMysql::start().await;
    let given: Vec<Row> =
        (0..3000).map(|n| vec![Some(n.to_string()), Some("new".into())]).collect();
    for pre_sql in BOTH_WAYS {
        for (taken, most_statements) in [
            ("TRUE", 150),
            ("n % 1000 = 999", 100),
            ("n < 2000 AND n <> 70", 200),
            ("n < 200 AND CRC32(n) % 2", 500),
        ] {
            db.execute(&format!(
                "DROP TABLE IF EXISTS t, counted; CREATE TABLE t (id INT PRIMARY KEY, age CHAR(3));
                 INSERT INTO t SELECT n, 'old' FROM {} WHERE {taken}; CREATE TABLE counted (n INT)",
                numbers(3000)
            ))
            .await;
            let old = db.query("SELECT id FROM t ORDER BY id").await.concat();
            let old: Vec<u64> = old.iter().flatten().map(|id| id.parse().unwrap()).collect();
            let status =
                if db.is_mariadb().await { "information_schema" } else { "performance_schema" };
            let mut staged =
                TestRows { batch_rows: 1700, ..TestRows::new(&["id", "age"], given.clone()) };
            let count = format!(
                "INSERT INTO counted SELECT variable_value FROM {status}.session_status
                  WHERE variable_name = 'Questions'"
            );
            let target = DatabaseTarget { post_sql: vec![count], ..before(pre_sql, into("t")) };

            load(&db, target, &mut staged).await.unwrap();

            assert_eq!(staged.refused(), old, "{taken}");
            let counts =
                db.query("SELECT COUNT(*), SUM(age = 'old'), (SELECT n FROM counted) FROM t").await;
            let counts: Vec<usize> =
                counts.concat().iter().flatten().map(|n| n.parse().unwrap()).collect();
            assert_eq!(counts[..2], [3000, old.len()], "{taken}");
            // Each attempt may take a savepoint and a look at the warnings.
            assert!(counts[2] < most_statements * 3, "{taken}: {} statements", counts[2]);
        }
    }
}

#[tokio::test]
async fn a_mistake_is_named_before_any_row_is_read() {
    let db = TestMysql::start().await;
    db.execute(
        "CREATE TABLE user (uid INT PRIMARY KEY, age INT, next INT AS (age + 1));
         CREATE TABLE old (n INT) ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM user",
    )
    .await;
    let updating = |name| DatabaseTarget {
        mode: LoadMode::Upsert,
        update_columns: texts(&[name]),
        ..into("user")
    };
    for (target, listed, field, words) in [
        (into("usr"), "uid", "target.table", "Did you mean `user`?"),
        (into("old"), "n", "target.table", "MyISAM engine, which can't undo"),
        (into("v"), "uid", "target.table", "is a view"),
        (into("user"), "uuid", "columns", "Did you mean `uid`?"),
        (into("user"), "next", "columns", "computes the column `next`"),
        (updating("age"), "uid", "target.update_columns", "updated, but not written"),
        (
            DatabaseTarget { key: texts(&["uid"]), ..into("user") },
            "uid",
            "target.key",
            "unique keys",
        ),
        (before(&["DO 1", "TRUNCAT user"], into("user")), "uid", "target.pre_sql", "Statement 2"),
        (
            DatabaseTarget { post_sql: texts(&["DO 1; DO 2"]), ..into("user") },
            "uid",
            "target.post_sql",
            "one statement",
        ),
        (
            DatabaseTarget { session_sql: texts(&["TRUNCATE user"]), ..into("user") },
            "uid",
            "target.session_sql",
            "SET",
        ),
    ] {
        assert_refused(writer(&db, target, &[listed]).columns().await, field, words);
    }
}
