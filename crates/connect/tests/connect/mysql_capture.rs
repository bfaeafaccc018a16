//! Transactions in the binary log, copies, and the precheck.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use headrace_api::{Timestamp, stream::Verdict};
use headrace_connect::changes::Change;
use headrace_testkit::TestMysql;
use mysql_async::prelude::Queryable;

use crate::{
    mirror::new_id,
    mysql_mirror::{Mirror, changes_of, on_both, selection},
    support::{EIGHT_READERS, drain, numbers},
};

pub const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)";

#[tokio::test]
async fn only_what_commits_is_given_and_in_the_order_of_commits() {
    on_both(async |db| {
        let setup = format!("{TABLE}; CREATE TABLE plain (n INT) ENGINE = MyISAM");
        let mut mirror = Mirror::start(db, &setup, &["t"]).await;
        let late = mirror.db.begin("INSERT INTO t VALUES (7, 'late')").await;

        // A table without transactions makes the server log what it then rolls back.
        mirror
            .after(
                "INSERT INTO t VALUES (1, 'a'); UPDATE t SET id = 9 WHERE id = 1;
                 BEGIN; INSERT INTO t VALUES (2, 'kept'); SAVEPOINT `a b`;
                 INSERT INTO t VALUES (3, 'undone'); INSERT INTO plain VALUES (1);
                 CREATE TEMPORARY TABLE scrap (n INT); ROLLBACK TO `A b`; COMMIT;
                 BEGIN; INSERT INTO t VALUES (4, 'undone'); CREATE TEMPORARY TABLE more (n INT);
                 ROLLBACK; DELETE FROM t WHERE id = 9",
            )
            .await;
        late.await;
        mirror.after("DO 1").await;

        let log = ["Insert 1,a", "Before 1,a", "After 9,a", "Insert 2,kept", "Delete 9,a"];
        assert_eq!(mirror.tables["t"].log, [&log[..], &["Insert 7,late"]].concat());
    })
    .await;
}

#[tokio::test]
async fn a_sessions_own_clock_does_not_date_its_commit() {
    on_both(async |db| {
        let mut mirror = Mirror::start(db, TABLE, &["t"]).await;
        let before = mirror.at;
        let sql = "SET timestamp = 2100000000; INSERT INTO t VALUES (1, '');
                   SET timestamp = 1000; INSERT INTO t VALUES (2, '');
                   SET timestamp = DEFAULT; INSERT INTO t VALUES (3, '')";
        mirror.db.execute(sql).await;

        let after = mirror.reader.probe().await.unwrap().at;
        let changes = mirror.read().await.unwrap().changes;

        let [(_, Change::Rows(rows))] = &changes[..] else { panic!("{changes:?}") };
        let times: Vec<Timestamp> = rows.transactions.iter().map(|(it, _)| it.at).collect();
        assert!(times.len() == 3 && times.is_sorted(), "{times:?}");
        assert!(before <= times[0] && times[2] <= after, "{before} {times:?} {after}");
    })
    .await;
}

#[tokio::test]
async fn a_large_transaction_comes_in_portions_compressed_or_not() {
    let mut mirror = Mirror::start(TestMysql::start().await, TABLE, &["t"]).await;
    for (first, compression) in [(0, "OFF"), (1000, "ON")] {
        let sql = format!(
            "SET binlog_transaction_compression = {compression};
             INSERT INTO t SELECT n + {first}, REPEAT('x', 100000) FROM {}",
            numbers(130)
        );
        mirror.db.execute(&sql).await;
        let (probe, mut portions) = (mirror.reader.probe().await.unwrap(), Vec::new());
        loop {
            let portion = mirror.read().await.unwrap();
            for (_, change) in portion.changes {
                let Change::Rows(rows) = change else { panic!("{change:?}") };
                portions.push((rows.kinds.len(), portion.boundary.is_some()));
            }
            if portion.boundary.is_some_and(|boundary| boundary.probe == probe.number) {
                break;
            }
        }
        // 8 MiB are full with the 84th row.
        assert_eq!(portions, [(84, false), (46, true)]);
    }
}

#[tokio::test]
async fn a_copy_and_the_changes_after_it_add_up_while_writes_go_on() {
    on_both(async |db| {
        let setup = format!(
            "CREATE TABLE keyed (id INT PRIMARY KEY, v INT);
             INSERT INTO keyed SELECT n, 0 FROM {}; CREATE TABLE bag (v INT); ANALYZE TABLE keyed",
            numbers(200)
        );
        let mut mirror = Mirror::start(db, &setup, &[]).await;
        let (mut writer, is_done) = (mirror.db.session().await, AtomicBool::new(false));
        let write = async {
            for step in (0..).take_while(|_| !is_done.load(SeqCst)) {
                let sql = format!(
                    "INSERT INTO bag VALUES ({0}), ({0}); DELETE FROM bag WHERE v = {0} LIMIT 1",
                    step % 3
                );
                writer.query_drop(sql).await.unwrap();
            }
        };
        let copy = async {
            mirror.add("bag", &[]).await.unwrap();
            for _ in 0..3 {
                mirror.copy("bag").await;
                mirror.catch_up().await;
            }
            is_done.store(true, SeqCst);
        };
        tokio::join!(write, copy);
        mirror.catch_up().await;
        mirror.assert_same("bag").await;

        // Several readers need neither a right to lock, nor an end to open transactions.
        mirror.db.grant_only("SELECT").await;
        let (id, open) = (new_id(), mirror.db.begin("UPDATE keyed SET v = 1").await);
        mirror.reader.follow(id, &selection(&mirror.db, "keyed", &[])).await.unwrap();
        let read = drain(mirror.reader.copy(id, EIGHT_READERS).await.unwrap()).await.unwrap();
        open.await;
        assert!(read.splits > 1 && read.rows().len() == 200, "{}", read.log);
    })
    .await;
}

#[tokio::test]
async fn the_precheck_names_every_obstacle_and_its_statements_remove_them() {
    on_both(async |db| {
        db.execute(
            "CREATE TABLE orders (id INT PRIMARY KEY, mood ENUM('🦀', 'x'));
             CREATE TABLE items (id INT, CONSTRAINT of_order FOREIGN KEY (id)
               REFERENCES orders (id) ON DELETE CASCADE);
             CREATE TABLE old (id INT PRIMARY KEY) ENGINE = MyISAM;
             CREATE VIEW recent AS SELECT * FROM orders",
        )
        .await;
        db.grant_only("SELECT").await;
        let source = changes_of(&db);
        let tables = [("orders", &["id", "moood"][..]), ("items", &[]), ("old", &[])];
        let tables = tables.into_iter().chain([("recent", &[][..]), ("order", &[])]);
        let tables: Vec<_> = tables.map(|(name, exclude)| selection(&db, name, exclude)).collect();

        let precheck = source.precheck(&tables, None).await.unwrap();

        let found: Vec<_> =
            precheck.checks.iter().filter(|it| it.verdict != Verdict::Passed).collect();
        let expected = [
            (Verdict::Failed, "may not read the log"),
            (Verdict::Failed, "`id` is in the key"),
            (Verdict::Failed, "Did you mean `mood`?"),
            (Verdict::Failed, "emoji in a label"),
            (Verdict::Warning, "no primary key"),
            (Verdict::Warning, "`of_order`"),
            (Verdict::Failed, "MyISAM"),
            (Verdict::Failed, "is a view"),
            (Verdict::Failed, "Did you mean `orders`?"),
        ];
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        for (check, (verdict, words)) in found.iter().zip(expected) {
            let text = format!("{} {}", check.detail, check.fix.as_ref().unwrap());
            assert!(check.verdict == verdict && text.contains(words), "{words}: {check:?}");
        }
        for statement in found.iter().filter_map(|check| check.statement.as_ref()) {
            db.execute(statement).await;
        }
        let tables = [selection(&db, "orders", &["mood"]), selection(&db, "old", &[])];
        let precheck = source.precheck(&tables, None).await.unwrap();
        assert_eq!((precheck.failures().count(), precheck.tables[0].columns.len()), (0, 2));
        let catalog = source.catalog().await.unwrap();
        let listed = catalog.tables.iter().filter(|it| it.name.database == catalog.own);
        assert_eq!(Vec::from_iter(listed.map(|it| &*it.name.table)), ["items", "old", "orders"]);
    })
    .await;
}
