//! What each kind of rule measures, for each kind of statement.

use chrono::TimeDelta;
use headrace_api::{
    Env::Dev,
    ProblemKind,
    quality::{GetRules, ListTrends},
    table::ListTableDependents,
};
use serde_json::json;

use super::{publishing, saving, verdicts};
use crate::support::{Shop, Store, User, assert_mentions, shop};

#[tokio::test]
async fn each_kind_measures_the_partitions_as_they_would_be() {
    let Shop { server, admin, .. } = &Shop::open(Store::Sqlite).await;
    let setup = "
        CREATE TABLE users (id INT); INSERT INTO users VALUES (1), (2);
        CREATE TABLE sales (id BIGINT, buyer BIGINT, price DECIMAL(8,2), state STRING, mail STRING)
        PARTITIONED BY (dt STRING);
        INSERT INTO sales PARTITION (dt = '20270228') VALUES (1, 1, 10, 'new', NULL), (2, 1, 30, 'new', NULL)";
    admin.rows(Dev, setup).await;
    let rules = json!([
        {"name": "few", "kind": "row-count", "min": 1, "max": 4},
        {"name": "filled", "kind": "not-null", "column": "ID"},
        {"name": "key", "kind": "unique", "columns": ["id"]},
        {"name": "priced", "kind": "range", "column": "price", "min": "0", "max": "99.99"},
        {"name": "known", "kind": "accepted-values", "column": "state", "values": ["new", "paid by invoice, in full"]},
        {"name": "mail", "kind": "pattern", "column": "mail", "pattern": r"\w+@\w+|none"},
        {"name": "buyer", "kind": "reference", "columns": ["buyer"], "table": "users", "table_columns": ["id"]},
        {"name": "takings", "kind": "change", "measure": "sum", "column": "price", "max_rise": 150},
        {"name": "unpaid", "kind": "sql", "query": "SELECT id, price FROM sales WHERE state = 'new' AND price > 50"},
        {"name": "buyers", "kind": "sql", "query": "SELECT count(DISTINCT buyer) FROM sales", "max": 2},
    ]);
    admin.call(saving("sales", rules)).await;

    // The bounds themselves and NULLs pass, and so does a key that only another partition has.
    let insert = |rows| format!("INSERT INTO sales PARTITION (dt = '20270301') VALUES {rows}");
    let good = "(1, 2, 0, 'new', 'a@b'), (2, NULL, 99.99, 'paid by invoice, in full', 'none')";
    admin.rows(Dev, &insert(good)).await;
    let passed = "few passed 2, filled passed 0, key passed 0, priced passed 0, known passed 0, \
        mail passed 0, buyer passed 0, takings passed 99.99, unpaid passed 0, buyers passed 1";
    assert_eq!(verdicts(&admin.last_check(Dev, "sales").await).join(", "), passed);

    let bad = "(2, 1, 100, 'new', 'a@b c'), (NULL, 3, -0.01, 'paid by invoice, in part', NULL), \
        (NULL, NULL, NULL, NULL, NULL)";
    let problem = admin.held(Dev, &insert(bad)).await;
    assert_mentions(problem, &["`filled`: 2 of 3 rows have NULL.", "Nothing was published."]);
    let check = admin.last_check(Dev, "sales").await;
    let failed = "few failed 5, filled failed 2, key failed 1, priced failed 2, known failed 1, \
        mail failed 1, buyer failed 1, takings failed 199.98, unpaid failed 1, buyers failed 3";
    let rounded = verdicts(&check).join(", ").replace("199.98000000000002", "199.98");
    assert_eq!(rounded, failed);
    assert_eq!(check.partitions, ["dt=20270301"]);
    let twice =
        ["2|1|100.00|new|a@b c|20270301", "2|NULL|99.99|paid by invoice, in full|none|20270301"];
    assert_eq!(admin.offending(Dev, &check, "key").await, twice);
    assert_eq!(admin.offending(Dev, &check, "mail").await, twice[..1]);
    assert_eq!(admin.offending(Dev, &check, "unpaid").await, ["2|100.00"]);
    let trends =
        admin.call(ListTrends { workspace: shop(), env: Dev, table: "sales".into() }).await;
    assert_eq!(Vec::from_iter(trends[0].points.iter().map(|point| point.value)), [2.0, 5.0]);

    let dependents = ListTableDependents { workspace: shop(), env: Dev, table: "users".into() };
    assert_mentions(&admin.call(dependents).await[0], &["`sales`", "rule buyer"]);
    every_statement_is_checked(admin).await;
    one_offender_is_found_among_many(admin).await;
    mistakes_are_refused(admin).await;

    // Without a date in its partitions, a table is compared with what was last published.
    let steady = json!([{"name": "steady", "kind": "change", "max_drop": 50}]);
    admin.call(saving("users", steady)).await;
    admin.rows(Dev, "INSERT INTO users VALUES (3)").await;
    assert_eq!(verdicts(&admin.last_check(Dev, "users").await), ["steady skipped 3"]);
    server.move_clock(TimeDelta::days(2));
    let problem = admin.held(Dev, "INSERT OVERWRITE TABLE users VALUES (1)").await;
    assert_mentions(problem, &["It is 1, and was 3 (-66.7%)."]);
}

async fn every_statement_is_checked(admin: &User) {
    let before = admin.rows(Dev, "SELECT * FROM sales").await;
    for (sql, rule) in [
        ("UPDATE sales SET id = 1 WHERE dt = '20270228'", "key"),
        ("DELETE FROM sales WHERE dt = '20270228' AND id > 0", "few"),
        (
            "MERGE INTO sales s USING (SELECT 2 AS id) n ON s.id = n.id
             WHEN MATCHED THEN UPDATE SET s.buyer = 9",
            "buyer",
        ),
        ("INSERT OVERWRITE TABLE sales PARTITION (dt) SELECT * FROM sales WHERE id < 0", "few"),
        (
            "FROM users INSERT INTO users SELECT id + 10
             INSERT INTO sales PARTITION (dt = 'x') SELECT id, id, -1, NULL, NULL",
            "priced",
        ),
    ] {
        assert_mentions(admin.held(Dev, sql).await, &[&format!("`{rule}`")]);
    }
    assert_eq!(admin.rows(Dev, "SELECT * FROM sales").await, before);
    assert_eq!(admin.rows(Dev, "SELECT * FROM users").await, ["1", "2"]);

    // The rules stay with the name, follow a renamed column, and let a table be emptied.
    admin.rows(Dev, "CREATE TABLE spare (a BIGINT, b DOUBLE)").await;
    let rules = json!([
        {"name": "pair", "kind": "unique", "columns": ["a", "b"]},
        {"name": "mostly", "kind": "range", "column": "b", "min": "0", "tolerance": 50},
    ]);
    admin.call(saving("spare", rules)).await;
    let remake = "DROP TABLE spare; CREATE TABLE spare AS SELECT * FROM
        VALUES (1L, 0.0D), (1L, -0.0D), (2L, -1.0D), (2L, CAST('NaN' AS DOUBLE)) t (a, b)";
    admin.held(Dev, remake).await;
    let batch = admin.last_batch(Dev, "spare").await;
    assert_eq!(verdicts(&batch.checks[0]), ["pair failed 1", "mostly passed 2"]);
    admin.call(publishing(Dev, &batch)).await;
    let script = "ALTER TABLE spare CHANGE COLUMN a RENAME TO c; ALTER TABLE spare RENAME TO moved;
        ALTER TABLE moved TOUCH; SELECT count(*) FROM moved";
    assert_eq!(admin.rows(Dev, script).await, ["4"]);
    let rules = admin.call(GetRules { workspace: shop(), table: "moved".into() }).await.dev;
    assert_eq!(rules[0].test.columns(), ["c", "b"]);
    let problem = admin.query(Dev, "ALTER TABLE moved DROP COLUMN c").await.unwrap_err();
    assert_mentions(problem, &["`pair` of `moved` names the column `c`"]);

    // The repeated key that was published fails only a write that repeats it again.
    admin.rows(Dev, "INSERT INTO moved VALUES (1, 5), (9, 0)").await;
    admin.held(Dev, "INSERT INTO moved VALUES (0, 0), (1, 0)").await;
    assert_eq!(
        verdicts(&admin.last_check(Dev, "moved").await),
        ["pair failed 1", "mostly passed 2"]
    );
    admin.rows(Dev, "TRUNCATE TABLE sales; INSERT OVERWRITE TABLE moved VALUES (1, 1)").await;
    let swap = "DROP TABLE moved; CREATE TABLE built AS SELECT 1L AS c, -1.0D AS b;
        ALTER TABLE built RENAME TO moved";
    assert_mentions(admin.query(Dev, swap).await.unwrap_err(), &["`pair`", "have not passed"]);
}

/// Statistics and dictionaries spare reading rows, and must let no offender by.
async fn one_offender_is_found_among_many(admin: &User) {
    admin.rows(Dev, "CREATE TABLE many (n INT, day DATE, at TIMESTAMP, tag STRING)").await;
    let rules = json!([
        {"name": "n", "kind": "range", "column": "n", "min": "-1"},
        {"name": "day", "kind": "range", "column": "day", "max": "2027-01-31"},
        {"name": "at", "kind": "range", "column": "at", "min": "2027-01-01 00:00:00"},
        {"name": "tag", "kind": "pattern", "column": "tag", "pattern": r"a\d*"},
        {"name": "known", "kind": "reference", "columns": ["n"], "table": "many", "table_columns": ["n"]},
    ]);
    admin.call(saving("many", rules)).await;
    // The first page of `tag` has a dictionary, and the next too many values for it.
    let insert = "INSERT INTO many SELECT IF(i = 19000, -2, i), IF(i = 19000, DATE '2027-02-01', DATE '2027-01-31'),
          IF(i = 19000, TIMESTAMP '2026-12-31 23:59:59', TIMESTAMP '2027-01-01 00:00:00'),
          CASE WHEN i = 19000 THEN 'b' WHEN i < 17000 THEN 'a' ELSE concat('a', i) END
        FROM (SELECT explode(sequence(1, 30000)) AS i) t";
    admin.held(Dev, insert).await;
    let found = ["n failed 1", "day failed 1", "at failed 1", "tag failed 1", "known passed 0"];
    assert_eq!(verdicts(&admin.last_check(Dev, "many").await), found);
}

async fn mistakes_are_refused(admin: &User) {
    for (mut rule, field, cause) in [
        (json!({"kind": "not-null", "column": "prize"}), "column", "`price`?"),
        (json!({"kind": "range", "column": "price", "min": "cheap"}), "min", "`cheap`"),
        (json!({"kind": "range", "column": "id", "min": "10", "max": "9"}), "min", "above"),
        (json!({"kind": "pattern", "column": "mail", "pattern": "a)|(b"}), "pattern", "regular"),
        (json!({"kind": "pattern", "column": "id", "pattern": "a"}), "column", "BIGINT"),
        (json!({"kind": "sql", "query": "DROP TABLE users"}), "query", "one query"),
        (json!({"kind": "sql", "query": "SELECT * FROM shop.orders"}), "query", "schema"),
        (
            json!({"kind": "reference", "columns": ["mail"], "table": "users", "table_columns": ["id"]}),
            "table_columns",
            "STRING",
        ),
    ] {
        rule["name"] = "wrong".into();
        let problem = admin.refused(ProblemKind::Invalid, saving("sales", json!([rule]))).await;
        assert_eq!(problem.field, Some(format!("rules.0.{field}")));
        assert_mentions(problem, &["`wrong`", cause]);
    }
    let broken = json!([{"name": "broken", "kind": "sql", "query": "SELECT nothing FROM sales"}]);
    admin.call(saving("sales", broken)).await;
    let insert = "INSERT INTO sales PARTITION (dt = '1') VALUES (1, 1, 1, NULL, NULL)";
    assert_mentions(admin.held(Dev, insert).await, &["can't be measured", "nothing"]);
}
