//! What a stream needs of PostgreSQL, and what it says when that is lacking or lost.

use std::time::Duration;

use headrace_api::{
    ProblemKind,
    job::Bookmark,
    source::{Connection, DatabaseConnection, TlsMode},
    stream::Verdict,
};
use headrace_connect::Control;
use headrace_testkit::{Fault, Gate, eventually};

use crate::{
    postgres_mirror::{Mirror, changes_of, new_id, selection},
    postgres_support::database,
    support::{assert_refused, control},
};

const PAIRS: &str = "CREATE TABLE t (id int PRIMARY KEY, v text)";

#[tokio::test]
async fn the_precheck_finds_each_obstacle_and_its_statements_remove_them() {
    let db = database(
        "CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1); ANALYZE;
         CREATE TABLE \"No.Key'\" (v int); CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
         CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
         CREATE TABLE parted (v int) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF parted DEFAULT;
         ALTER TABLE parted REPLICA IDENTITY FULL;
         CREATE TABLE guarded (id uuid PRIMARY KEY);
         ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE TABLE made (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) STORED);
         CREATE VIEW shown AS SELECT 1 AS v; RESET ROLE; CREATE TABLE theirs (id int PRIMARY KEY)",
    )
    .await;
    db.execute(&format!("REVOKE CREATE ON DATABASE \"{}\" FROM {}", db.database, db.user)).await;
    let source = changes_of(&db, db.connection(), control());
    let catalog = source.catalog().await.unwrap();
    let listed: Vec<_> = catalog.tables.iter().map(|it| it.name.table.as_str()).collect();
    assert_eq!(listed, ["No.Key'", "deferred", "guarded", "made", "orders", "parted", "unlogged"]);
    assert_eq!((&*catalog.own, catalog.tables[4].rows), ("public", Some(1)));

    let cases: [(&str, &[&str], &str); 12] = [
        ("No.Key'", &[], "has no primary key"),
        ("unlogged", &[], "unlogged"),
        ("deferred", &[], "deferrable"),
        ("parted", &[], "`public.part` is not FULL"),
        ("guarded", &[], "Row-level security"),
        ("theirs", &[], "doesn't own"),
        ("ordres", &[], "Did you mean `public.orders`?"),
        ("orders", &["nota"], "Did you mean `note`?"),
        ("orders", &["id"], "is in the key"),
        ("made", &[], "generated column `g`"),
        ("shown", &[], "is a view"),
        ("part", &[], "is a partition"),
    ];
    let selections = cases.map(|(table, exclude, _)| selection(table, exclude));
    let found = source.precheck(&selections, None).await.unwrap();
    let of_server = found.failures().filter(|it| it.table.is_none()).map(|it| &it.name);
    assert_eq!(Vec::from_iter(of_server), ["Right to replicate", "Right to publish"]);
    for (selection, (.., words)) in selections.iter().zip(cases) {
        let mut own = found.failures().filter(|it| it.table.as_ref() == Some(&selection.from));
        let says = |detail: &str, fix: &str| format!("{detail} {fix}").contains(words);
        assert!(own.any(|it| says(&it.detail, it.fix.as_ref().unwrap())), "{words}: {found:#?}");
    }
    assert_refused(source.subscribe(new_id(), None, &[]).await.map(drop), "source", "REPLICATION");

    db.allow_capture().await;
    db.execute(&format!("GRANT CREATE ON DATABASE \"{}\" TO {}", db.database, db.user)).await;
    let mut mirror = Mirror::start_on(db, source, &[]).await;
    for (table, exclude, words) in cases {
        let problem = mirror.add(table, exclude).await.unwrap_err();
        assert!(problem.to_string().contains(words), "{problem}");
        assert_ne!(problem.kind, ProblemKind::Interrupted, "{problem}");
    }
    mirror.run(&["UPDATE \"No.Key'\" SET v = 1; UPDATE parted SET v = 1"]).await;

    let statements: String = found.failures().filter_map(|it| it.statement.clone()).collect();
    mirror.db.execute(&format!("RESET ROLE; {statements}")).await;
    let mended =
        [&selections[..6], &[selection("made", &["g"]), selection("orders", &[])]].concat();
    let found = mirror.source.precheck(&mended, Some(mirror.id)).await.unwrap();
    assert_eq!(Vec::from_iter(found.failures()), Vec::<&_>::new());
    assert_eq!(found.tables[6].columns.len(), 2);
    for (table, words) in [("guarded", "reads all keys"), ("parted", "UPDATE and DELETE on that")] {
        let own = found.checks.iter().filter(|it| it.table == Some(selection(table, &[]).from));
        let mut warnings = own.filter(|it| it.verdict == Verdict::Warning);
        assert!(warnings.any(|it| it.detail.contains(words)), "{table}");
    }
    let last = found.checks.last().unwrap();
    assert!(last.verdict == Verdict::Passed && last.detail.contains("FULL spares"), "{last:?}");
    mirror.add("No.Key'", &[]).await.unwrap();
}

#[tokio::test]
async fn a_position_that_is_gone_asks_for_a_resync() {
    let mut mirror = Mirror::start(PAIRS, &["t"]).await;
    let (slot, stored) = (mirror.slot(), mirror.bookmark.clone());
    let assert_gone = async |mirror: &mut Mirror, words: &str| {
        let problem = mirror.restart().await.unwrap_err();
        assert!(problem.message.contains(words), "{problem}");
        assert_eq!(problem.fix.as_deref(), Some("Resync the stream."));
        assert_ne!(problem.kind, ProblemKind::Interrupted);
    };
    for (field, value, words) in [("system", 1, "another server"), ("lsn", 1_u64 << 60, "restored")]
    {
        let mut position: serde_json::Value = serde_json::from_str(&stored.position).unwrap();
        position[field] = value.into();
        mirror.bookmark = Bookmark { position: position.to_string(), ..stored.clone() };
        assert_gone(&mut mirror, words).await;
    }
    mirror.bookmark = Bookmark { position: "binlog.000001:4".into(), ..stored.clone() };
    assert_gone(&mut mirror, "not one in the log").await;
    mirror.bookmark = stored;
    for (sql, words) in [
        (format!("DROP PUBLICATION {slot}"), "no longer has the stream's publication"),
        (format!("SELECT pg_drop_replication_slot('{slot}')"), "no longer has the stream's slot"),
        (format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"), "made anew"),
    ] {
        mirror.run(&["INSERT INTO t SELECT count(*) FROM t", &sql]).await;
        assert_gone(&mut mirror, words).await;
    }

    mirror.reader = mirror.source.subscribe(mirror.id, None, &[]).await.unwrap();
    mirror.add("t", &[]).await.unwrap();
    mirror.run(&["DELETE FROM t WHERE id = 1"]).await;
    mirror.catch_up().await;
    mirror.assert_same("t").await;
}

#[tokio::test]
async fn a_silent_or_cut_link_is_noticed_and_its_slot_taken_over() {
    let mut mirror = Mirror::start(PAIRS, &["t"]).await;
    mirror.run(&["INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 200) n"]).await;
    let (proxy, gate, direct) =
        (mirror.db.proxy(), Gate::default(), mirror.db.postgres_connection());
    let through =
        DatabaseConnection { host: "127.0.0.1".into(), port: proxy.port(), ..direct.clone() };
    for (fault, seconds, words) in [
        (Fault::CutAfter(100_000), 120, "broke"),
        (Fault::HoldAfter(100_000, gate.clone()), 1, "sent nothing"),
    ] {
        let control = Control { patience: Duration::from_secs(seconds), ..control() };
        mirror.source = changes_of(&mirror.db, Connection::Postgres(through.clone()), control);
        proxy.set(fault);
        eventually("the server answers in time", async || mirror.restart().await.is_ok()).await;
        let problem = loop {
            match mirror.read().await {
                Ok(portion) => assert!(portion.changes.is_empty()),
                Err(problem) => break problem,
            }
        };
        assert_eq!(problem.kind, ProblemKind::Interrupted, "{problem}");
        assert!(problem.message.contains(words), "{problem}");
    }
    let encrypted = Connection::Postgres(DatabaseConnection { tls: TlsMode::Required, ..direct });
    mirror.source = changes_of(&mirror.db, encrypted, control());
    mirror.restart().await.unwrap();
    mirror.catch_up().await;
    mirror.assert_same("t").await;
    gate.release();
}
