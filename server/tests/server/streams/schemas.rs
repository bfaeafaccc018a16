//! Schema changes are followed, or stop their table.

use super::support::{Engine, Streaming};
use crate::support::assert_mentions;

on_engines!(columns_are_followed_and_past_states_keep_theirs: mysql, postgres);
on_engines!(a_change_that_alters_values_stops_its_table_until_a_resync: mysql, postgres);

async fn columns_are_followed_and_past_states_keep_theirs(engine: Engine) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b INT);
                 INSERT INTO t VALUES (1, 'one', 10), (2, 'two', 20)";
    let it = Streaming::start(engine, setup, &["t"]).await;
    let widen = it.source.either("MODIFY id BIGINT", "ALTER id TYPE BIGINT");
    let mut past = vec![(it.source.rows("SELECT * FROM t").await, it.source.now().await)];
    for sql in [
        "ALTER TABLE t ADD COLUMN tier INT NOT NULL DEFAULT 3; UPDATE t SET b = 11 WHERE id = 1",
        "ALTER TABLE t RENAME COLUMN a TO name; INSERT INTO t VALUES (3, 'three', 30, 4)",
        &format!("ALTER TABLE t {widen}; UPDATE t SET id = 5000000000 WHERE id = 1"),
        "ALTER TABLE t DROP COLUMN b; DELETE FROM t WHERE id = 3",
        "INSERT INTO t VALUES (6, 'six', 6); TRUNCATE TABLE t; INSERT INTO t VALUES (2, 'new', 7)",
    ] {
        it.source.execute(sql).await;
        past.push((it.source.rows("SELECT * FROM t").await, it.source.now().await));
        it.wait().await;
    }
    for (rows, time) in past {
        assert_eq!(it.as_of("t", &time).await, rows);
    }
    assert_eq!(it.rows("SELECT id, name, tier FROM t").await, ["2|new|7"]);
    let told = [
        "`tier` is added",
        "`a` is renamed to `name`",
        "`id` is widened to BIGINT",
        "`b` is dropped",
        "truncated, which deleted 3 rows",
    ];
    assert_mentions(it.events().await, &told);
}

async fn a_change_that_alters_values_stops_its_table_until_a_resync(engine: Engine) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,2));
                 CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO t VALUES (1, 1.25)";
    let it = Streaming::start(engine, setup, &["t", "other"]).await;
    it.source.execute("INSERT INTO t VALUES (2, 2.75)").await;
    it.wait().await;
    let before = it.source.now().await;
    let round = it.source.either("MODIFY price INT", "ALTER price TYPE INT");
    it.source.execute(&format!("ALTER TABLE t {round}; INSERT INTO t VALUES (3, 3)")).await;
    let problem = it.stopped("t").await;
    assert_mentions(&problem, &["price"]);
    assert_mentions(problem.fix.unwrap().to_lowercase(), &["resync"]);
    let missed = it.source.now().await;
    it.source.execute("INSERT INTO other VALUES (1); DELETE FROM t WHERE id = 1").await;
    it.until_table("other", |table| table.rows == 1).await;
    assert_eq!(it.rows("SELECT * FROM t").await, ["1|1.25", "2|2.75"]);

    it.resync(&["t"]).await;
    it.assert_same(&["t", "other"]).await;
    assert_eq!(it.as_of("t", &before).await, ["1|1.25", "2|2.75"]);
    assert_mentions(it.refused_as_of("t", &missed).await, &["were missed"]);
}

#[tokio::test]
async fn capture_follows_the_name_through_a_table_swap() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)";
    let it = Streaming::start(Engine::Mysql, setup, &["t"]).await;
    it.source
        .execute(
            "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD COLUMN tier INT DEFAULT 3;
             INSERT INTO _t_gho (id, v) SELECT * FROM t;
             RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t;
             DROP TABLE _t_del; INSERT INTO t VALUES (3, 3, 4)",
        )
        .await;
    it.assert_same(&["t"]).await;
    assert_eq!(it.table("t").await.changes.total(), 1, "the copied rows are no changes");

    it.source
        .execute(
            "CREATE TABLE _t_new LIKE t; INSERT INTO _t_new SELECT * FROM t WHERE id > 1;
             RENAME TABLE t TO _t_old, _t_new TO t",
        )
        .await;
    it.assert_same(&["t"]).await;
    assert_eq!(it.comparison("t").await.extra, 1, "a row that the copy lacks is found");
}
