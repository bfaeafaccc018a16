//! Each change in PostgreSQL's log is given once, in commit order, and beside a copy.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use headrace_api::ProblemKind;
use headrace_connect::changes::Change;
use headrace_testkit::eventually;

use crate::postgres_mirror::{Mirror, Mirrored, new_id, selection};

const PAIRS: &str = "CREATE TABLE t (id int PRIMARY KEY, v text)";

#[tokio::test]
async fn changes_come_in_commit_order_across_a_restart() {
    let mut mirror = Mirror::start(PAIRS, &["t"]).await;
    let slow = mirror.db.session().await;
    slow.batch_execute("BEGIN; INSERT INTO t VALUES (7, 'slow')").await.unwrap();
    mirror
        .run(&[
            "INSERT INTO t VALUES (1, '1'); UPDATE t SET v = '2'",
            "BEGIN; UPDATE t SET v = 'no'; ROLLBACK",
            "BEGIN; DELETE FROM t; SAVEPOINT s; INSERT INTO t VALUES (5); ROLLBACK TO s; COMMIT",
            "SET synchronous_commit = off; INSERT INTO t VALUES (1, '4')",
        ])
        .await;
    mirror.catch_up().await;
    assert_eq!(
        mirror.tables["t"].log,
        ["Insert 1,1", "Before 1,?", "After 1,2", "Delete 1,?", "Insert 1,4"]
    );

    // The slot is still at the start, so the bookmark alone keeps those from coming again.
    let before = mirror.reader.probe().await.unwrap().at;
    slow.batch_execute("COMMIT; UPDATE t SET id = 9 WHERE id = 1").await.unwrap();
    let after = mirror.reader.probe().await.unwrap().at;
    mirror.restart().await.unwrap();
    mirror.reader.probe().await.unwrap();
    let first = loop {
        if let Some((_, Change::Rows(rows))) = mirror.read().await.unwrap().changes.first() {
            break rows.transactions[0].0;
        }
    };
    assert!(before < first.at && first.at < after, "its time is that of its commit");
    mirror.restart().await.unwrap();
    mirror.catch_up().await;
    assert_eq!(mirror.tables["t"].log[5..], ["Insert 7,slow", "Before 1,?", "After 9,4"]);
    mirror.assert_same("t").await;
}

#[tokio::test]
async fn each_replica_identity_keeps_large_values_and_twins() {
    let names = ["bare", "whole", "indexed", "keyless", "deferred"];
    let each = |sql: &str| names.map(|name| sql.replace('@', name) + ";").concat();
    let setup = each("CREATE TABLE @ (id int NOT NULL, status text, body text)")
        + &each("ALTER TABLE @ ALTER body SET STORAGE EXTERNAL")
        + "ALTER TABLE bare ADD PRIMARY KEY (id);
           ALTER TABLE whole ADD PRIMARY KEY (id), REPLICA IDENTITY FULL;
           CREATE UNIQUE INDEX i ON indexed (id) INCLUDE (status);
           ALTER TABLE indexed REPLICA IDENTITY USING INDEX i;
           ALTER TABLE keyless REPLICA IDENTITY FULL;
           ALTER TABLE deferred ADD PRIMARY KEY (id) DEFERRABLE, REPLICA IDENTITY FULL;"
        + &each("INSERT INTO @ VALUES (1, 'new', repeat('x', 100000))");
    let mut mirror = Mirror::start(&setup, &names).await;
    mirror
        .run(&[
            &each("UPDATE @ SET status = 'paid'"),
            &each("UPDATE @ SET id = 2"),
            &each(
                "INSERT INTO @ SELECT 3, 'a', body FROM @; UPDATE @ SET body = NULL WHERE id = 3",
            ),
            "UPDATE deferred SET id = 5 - id",
            "INSERT INTO keyless VALUES (4, 'twin'), (4, 'twin');
             DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless WHERE id = 4)",
        ])
        .await;
    mirror.catch_up().await;
    for (name, outline, after) in [
        ("bare", "id* status body", "After 1,paid,?"),
        ("whole", "id* status body", "After 1,paid,xxxxxxxx"),
        ("indexed", "id* status body", "After 1,paid,?"),
        ("keyless", "id status body", "After 1,paid,xxxxxxxx"),
        ("deferred", "id status body", "After 1,paid,xxxxxxxx"),
    ] {
        let table = &mirror.tables[name];
        assert_eq!((&*table.outline(), &*table.log[1]), (outline, after), "{name}");
        mirror.assert_same(name).await;
    }
}

#[tokio::test]
async fn a_copy_and_the_changes_that_it_lacks_make_the_table() {
    // Without a key, a change that is applied twice or never shows.
    let mut mirror = Mirror::start(
        "CREATE TABLE t AS SELECT id, 0 AS v, repeat('x', 300) pad FROM generate_series(1, 300) id;
         ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE late AS TABLE t;
         ALTER TABLE late REPLICA IDENTITY FULL; ANALYZE",
        &["t"],
    )
    .await;
    let (writer, is_done) = (mirror.db.session().await, AtomicBool::new(false));
    let write = async {
        for n in (0..).take_while(|_| !is_done.load(Relaxed)) {
            let (changed, gone, new) = (n * 7 % 300, n + 1, n + 301);
            let change = |table| {
                format!(
                    "UPDATE {table} SET v = v + 1 WHERE id % 300 = {changed};
                     DELETE FROM {table} WHERE id = {gone}; INSERT INTO {table} VALUES ({new}, 0);"
                )
            };
            writer.batch_execute(&["t", "late"].map(change).concat()).await.unwrap();
        }
    };
    let copy = async {
        assert!(mirror.copy("t").await > 1);
        while let Err(problem) = mirror.add("late", &[]).await {
            assert_eq!(problem.kind, ProblemKind::Throttled, "{problem}");
        }
        mirror.catch_up().await;
        mirror.copy("t").await;
        is_done.store(true, Relaxed);
    };
    tokio::join!(write, copy);
    mirror.catch_up().await;
    mirror.assert_same("t").await;
    mirror.assert_same("late").await;

    // It has the lower id, and commits after the copy.
    writer.batch_execute("BEGIN; INSERT INTO t VALUES (-1)").await.unwrap();
    mirror.run(&["TRUNCATE late", "INSERT INTO late VALUES (-2); INSERT INTO t VALUES (-2)"]).await;
    mirror.copy("t").await;
    mirror.copy("late").await;
    writer.batch_execute("COMMIT").await.unwrap();
    mirror.catch_up().await;
    assert_eq!(mirror.tables["t"].log.last().unwrap(), "Insert -1,NULL,NULL");
    mirror.assert_same("t").await;
    mirror.assert_same("late").await;
}

#[tokio::test]
async fn a_transaction_that_is_open_as_its_table_is_added_loses_no_row() {
    let mut mirror = Mirror::start(PAIRS, &[]).await;
    let open = mirror.db.session().await;
    open.batch_execute("BEGIN; INSERT INTO t VALUES (1, 'before')").await.unwrap();
    let (id, choice) = (new_id(), selection("t", &[]));
    for other in 5..7 {
        let problem = mirror.reader.follow(id, &choice).await.unwrap_err();
        assert_eq!(problem.kind, ProblemKind::Throttled, "{problem}");
        mirror.run(&[&format!("INSERT INTO t VALUES (-{other}, 'not held up')")]).await;
        mirror.catch_up().await;
        mirror.acknowledge().await;
    }
    assert_eq!(mirror.notes.matches("waits for the open transaction").count(), 1);
    // One that began after the table was published is not waited for.
    let later = mirror.db.session().await;
    later.batch_execute("BEGIN; INSERT INTO t VALUES (4, 'later')").await.unwrap();
    open.batch_execute("INSERT INTO t VALUES (3, 'after'); COMMIT").await.unwrap();
    let columns = mirror.reader.follow(id, &choice).await.unwrap().columns;
    mirror.tables.insert("t".into(), Mirrored { id, columns, ..Mirrored::default() });
    mirror.copy("t").await;
    later.batch_execute("COMMIT").await.unwrap();
    mirror.catch_up().await;
    assert_eq!(mirror.tables["t"].log, ["Insert 4,later"]);
    mirror.assert_same("t").await;

    // A table that is followed anew gets nothing from before, though the reader is behind.
    mirror.run(&["DELETE FROM t WHERE id = 4", "ALTER TABLE t ADD c int"]).await;
    mirror.reader.leave(id).await.unwrap();
    let columns = mirror.reader.follow(id, &choice).await.unwrap().columns;
    mirror.tables.insert("t".into(), Mirrored { id, columns, ..Mirrored::default() });
    mirror.run(&["INSERT INTO t VALUES (5, 'anew', 0)"]).await;
    mirror.catch_up().await;
    assert_eq!(mirror.tables["t"].log, ["Insert 5,anew,0"]);
}

#[tokio::test]
async fn a_huge_transaction_comes_in_portions_and_a_huge_row_stops_only_its_table() {
    let mut mirror =
        Mirror::start(&format!("{PAIRS}; CREATE TABLE u (LIKE t INCLUDING ALL)"), &["t", "u"])
            .await;
    mirror
        .run(&["INSERT INTO u VALUES (1, repeat('x', 65 << 20)), (2, 'void');
                INSERT INTO t SELECT n, repeat('x', 10000) FROM generate_series(1, 2000) n"])
        .await;
    mirror.reader.probe().await.unwrap();
    let (mut rows, mut portions, mut stop) = (0, 0, None);
    while rows < 2000 {
        let portion = mirror.read().await.unwrap();
        for (id, change) in portion.changes {
            match change {
                Change::Rows(given) if id == mirror.tables["t"].id => {
                    assert!(given.kinds.len() * 10_000 < 9 << 20);
                    (rows, portions) = (rows + given.kinds.len(), portions + 1);
                    assert_eq!(portion.boundary.is_some(), rows == 2000);
                }
                Change::Stop(_, problem) if id == mirror.tables["u"].id => {
                    stop = Some(problem.kind)
                }
                other => panic!("{other:?}"),
            }
        }
    }
    assert_eq!((rows, portions, stop), (2000, 3, Some(ProblemKind::TooLarge)));
}

#[tokio::test]
async fn the_slot_moves_while_idle_but_only_to_what_is_stored() {
    let mut mirror = Mirror::start(&format!("{PAIRS}; CREATE TABLE other (v text)"), &["t"]).await;
    let (slot, session) = (mirror.slot(), mirror.db.session().await);
    let one = async |sql: &str| session.query_one(sql, &[]).await.unwrap().get::<_, String>(0);
    let confirmed = format!(
        "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = '{slot}'"
    );
    let start = one(&confirmed).await;
    mirror.run(&["INSERT INTO other SELECT md5(n::text) FROM generate_series(1, 2000) n"]).await;
    mirror.catch_up().await;
    assert_eq!(one(&confirmed).await, start);
    let retained = mirror.source.retained(mirror.id, &mirror.bookmark).await.unwrap();
    assert!(retained > Some(2000 * 32), "{retained:?}");
    assert_ne!(mirror.bookmark.label, start);
    mirror.acknowledge().await;
    eventually("the slot moves", async || one(&confirmed).await == mirror.bookmark.label).await;

    let published = "SELECT count(*)::text FROM pg_publication_rel";
    assert_eq!(one(published).await, "1");
    mirror.reader.leave(mirror.tables["t"].id).await.unwrap();
    mirror.run(&["INSERT INTO t VALUES (1)"]).await;
    mirror.catch_up().await;
    mirror.acknowledge().await;
    assert_eq!((mirror.tables["t"].log.len(), &*one(published).await), (0, "0"));

    for _ in 0..2 {
        mirror.source.unsubscribe(mirror.id).await.unwrap();
    }
    assert!(session.query(&confirmed, &[]).await.unwrap().is_empty());
    assert_eq!(one("SELECT count(*)::text FROM pg_publication").await, "0");
    assert_eq!(mirror.source.retained(mirror.id, &mirror.bookmark).await.unwrap(), None);
    assert_eq!(mirror.read().await.unwrap_err().kind, ProblemKind::Interrupted);
}
