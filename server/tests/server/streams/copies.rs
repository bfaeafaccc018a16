//! Snapshots, resyncs and verifications, while the source is written.

use headrace_api::{
    Env::Dev,
    stream::{
        DifferenceKind, ListDifferences, PrecheckStream, StreamDefinition, TablePattern,
        TablePhase, TableStatus, Verdict,
    },
};
use headrace_testkit::eventually;

use super::support::{Engine, STREAM, Streaming, definition};
use crate::support::{assert_mentions, shop};

on_engines!(a_snapshot_misses_nothing_through_writes_and_a_kill: mysql, mariadb, postgres);
on_engines!(a_busy_table_is_verified_resynced_and_removed: mysql, postgres);

const TABLES: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT);
                      CREATE TABLE heap (id INT, v INT)";

async fn stocked(engine: Engine, rows: u32) -> Streaming {
    let it = Streaming::open(engine, TABLES).await;
    let identity =
        it.source.either("ANALYZE TABLE t", "ALTER TABLE heap REPLICA IDENTITY FULL; ANALYZE");
    let fill = format!(
        "INSERT INTO t SELECT n, 0 FROM {}; INSERT INTO heap SELECT n % 20, 0 FROM {}; {identity}",
        it.source.numbers(rows),
        it.source.numbers(100)
    );
    it.source.execute(&fill).await;
    it
}

/// Inserts, updates, moves and deletes rows all over tables that began with so many.
fn churn(rows: u32) -> impl Fn(u32) -> String {
    move |round| {
        let [a, b, c] = [7919, 104_729, 613].map(|step| u64::from(round) * step % u64::from(rows));
        let (new, twin) = (rows + 2 * round, round % 20);
        format!(
            "BEGIN; INSERT INTO t VALUES ({new}, 0); UPDATE t SET v = v + 1 WHERE id = {a};
             UPDATE t SET id = {new} + 1 WHERE id = {b}; DELETE FROM t WHERE id = {c};
             INSERT INTO heap VALUES ({twin}, 0); UPDATE heap SET v = v + 1 WHERE id = {twin};
             DELETE FROM heap WHERE id = {twin} AND v > 3; COMMIT"
        )
    }
}

fn is_halfway(table: &TableStatus) -> bool {
    table.copy.is_some_and(|copy| copy.rows > 0)
}

async fn a_snapshot_misses_nothing_through_writes_and_a_kill(engine: Engine) {
    const ROWS: u32 = 50_000;
    let it = stocked(engine, ROWS).await;
    let work = async {
        it.create(StreamDefinition { copy_rows_per_second: Some(1000), ..definition(&["t"]) })
            .await;
        assert_eq!(it.until_table("t", is_halfway).await.phase, TablePhase::Copying);
        it.kill_runners().await;
        it.update(definition(&["t"])).await;
        it.wait().await;
        it.update(definition(&["t", "heap"])).await;
        it.wait().await;
    };
    it.source.while_writing(churn(ROWS), work).await;
    it.assert_same(&["heap"]).await;
    let sums = "SELECT id % 97, count(*), sum(id), sum(v * (id % 1000)) FROM t GROUP BY id % 97";
    assert_eq!(it.rows(sums).await, it.source.rows(sums).await);
}

async fn a_busy_table_is_verified_resynced_and_removed(engine: Engine) {
    const ROWS: u32 = 1000;
    let it = stocked(engine, ROWS).await;
    let slowly = StreamDefinition { copy_rows_per_second: Some(10), ..definition(&["t", "heap"]) };
    it.create(definition(&["t", "heap"])).await;
    it.wait().await;
    let (first, then) = (it.source.rows("SELECT * FROM t").await, it.source.now().await);
    let work = async {
        it.update(slowly).await;
        it.start_verifying("t", true).await;
        it.until_table("t", is_halfway).await;
        it.kill_runners().await;
        it.update(definition(&["t", "heap"])).await;
        assert_eq!(it.comparison("t").await.differing(), 0);
        assert_eq!(it.verify("heap", true).await.differing(), 0);
        it.resync(&["t", "heap"]).await;
        it.wait().await;
        it.update(definition(&["t"])).await;
        it.until_table("heap", |table| table.phase == TablePhase::Removed).await;
        it.wait().await;
        it.update(definition(&["t", "heap"])).await;
        it.wait().await;
    };
    it.source.while_writing(churn(ROWS), work).await;
    it.assert_same(&["t", "heap"]).await;
    assert_eq!(it.as_of("t", &then).await, first);
    assert_eq!(it.table("heap").await.gaps.len(), 1, "for its removal alone");
}

#[tokio::test]
async fn a_resync_of_a_live_table_keeps_the_changes_that_were_not_yet_read() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)";
    let it = Streaming::start(Engine::Mysql, setup, &["t"]).await;
    it.pause().await;
    it.source.execute("UPDATE t SET v = 2").await;
    let then = it.source.now().await;
    it.source.execute("UPDATE t SET v = 3").await;
    it.resync(&["t"]).await;
    it.resume().await;
    it.wait().await;
    assert_eq!(it.rows("SELECT v FROM t_history").await, ["1", "2", "3"]);
    assert_eq!(it.as_of("t", &then).await, ["1|2"]);
    assert_eq!(it.table("t").await.gaps, []);
}

#[tokio::test]
async fn a_dropped_table_and_an_idle_pattern_are_only_warned_of() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY)";
    let it = Streaming::start(Engine::Mysql, setup, &["t"]).await;
    it.source.execute("DROP TABLE t").await;
    it.stopped("t").await;
    let cli = &it.admin.cli;
    cli.ok(&["stream", "add", "live", "--tables", "u,zz*"]).await;
    it.until_table("u", |table| table.phase == TablePhase::Live).await;
    let findings = cli.ok(&["stream", "precheck", "live"]).await;
    assert_mentions(findings, &["It stays stopped", "matches `zz*`"]);
}

#[tokio::test]
async fn a_copy_starts_again_after_a_truncation_but_not_for_ever() {
    let it = stocked(Engine::Mysql, 1000).await;
    it.create(StreamDefinition { copy_rows_per_second: Some(50), ..definition(&["t"]) }).await;
    it.until_table("t", is_halfway).await;
    let rows = format!("INSERT INTO t (id) SELECT n + 1000 FROM {}", it.source.numbers(100));
    it.source.execute(&format!("TRUNCATE t; ALTER TABLE t ADD tier INT DEFAULT 3; {rows}")).await;
    it.update(definition(&["t"])).await;
    it.assert_same(&["t"]).await;

    let add_again = async || {
        it.update(definition(&["heap"])).await;
        it.until_table("t", |it| it.phase == TablePhase::Removed).await;
        it.wait().await;
        let both = definition(&["heap", "t"]);
        it.update(StreamDefinition { copy_rows_per_second: Some(10), ..both }).await;
        it.until_table("t", |it| it.phase != TablePhase::Removed).await;
    };
    add_again().await;
    let problem = it.source.while_writing(|_| format!("TRUNCATE t; {rows}"), async {
        // One that slips through between two truncations is ordered again.
        loop {
            let has_ended =
                |it: &TableStatus| [TablePhase::Live, TablePhase::Stopped].contains(&it.phase);
            match it.until_table("t", has_ended).await.problem {
                Some(problem) => break problem,
                None => add_again().await,
            }
        }
    });
    assert_mentions(problem.await, &["given up after 10 attempts", "truncated"]);
}

#[tokio::test]
async fn an_interrupted_copy_is_tried_again_while_the_stream_goes_on() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT);
                 INSERT INTO t SELECT n, repeat('x', 10000) FROM generate_series(1, 3000) AS n";
    let it = Streaming::open(Engine::Postgres, setup).await;
    it.create(StreamDefinition { copy_rows_per_second: Some(20), ..definition(&["t"]) }).await;
    it.until_table("t", is_halfway).await;
    let end = "RESET ROLE; SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE datname = current_database() AND query LIKE '%COPY%' AND pid <> pg_backend_pid()";
    assert_eq!(it.source.rows(end).await, ["t"]);
    it.update(definition(&["t"])).await;
    it.wait().await;
    assert_eq!(it.rows("SELECT count(*), sum(id) FROM t").await, ["3000|4501500"]);
    let events = it.events().await;
    assert_mentions(&events, &["The copy of `t` was interrupted"]);
    assert!(!events.contains("Retrying"), "{events}");
}

#[tokio::test]
async fn a_row_that_changes_during_its_repair_is_repaired_in_a_further_round() {
    let it = Streaming::start(Engine::Mysql, "CREATE TABLE t (n INT)", &["t"]).await;
    let twins = |_| "INSERT INTO t VALUES (1); DELETE FROM t LIMIT 1".into();
    let is_left_out = async || {
        it.source.execute("SET sql_log_bin = 0; INSERT INTO t VALUES (1)").await;
        it.start_verifying("t", true).await;
        let has_ended = |it: &TableStatus| {
            let latest = it.verification.as_ref();
            latest.is_some_and(|it| it.comparison.is_some() || it.requested_by.is_none())
        };
        it.until_table("t", has_ended).await.verification.unwrap().requested_by.is_none()
    };
    it.source.while_writing(twins, eventually("a repair leaves a row out", is_left_out)).await;
    it.assert_same(&["t"]).await;
}

#[tokio::test]
async fn a_repair_mends_what_the_log_never_had_and_leaves_the_past() {
    let setup = "CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, parent INT, v INT,
          CONSTRAINT orphans FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1), (2);
        INSERT INTO child VALUES (1, 1, 0), (2, 2, 0), (3, 2, 0)";
    let it = Streaming::open(Engine::Mysql, setup).await;
    let definition = definition(&["child"]);
    let check = PrecheckStream { workspace: shop(), env: Dev, definition, stream: None };
    let checks = it.admin.call(check.clone()).await.checks.into_iter();
    let warnings = checks.filter(|check| check.verdict == Verdict::Warning);
    assert_mentions(warnings.map(|check| check.detail).collect::<String>(), &["orphans"]);
    it.create(check.definition).await;
    it.wait().await;
    it.source
        .execute(
            "DELETE FROM parent WHERE id = 1; SET sql_log_bin = 0;
             UPDATE child SET v = 5 WHERE id = 2; INSERT INTO child VALUES (4, 2, 0)",
        )
        .await;

    let found = it.verify("child", false).await;
    assert_eq!([found.missing, found.extra, found.changed], [1, 1, 1]);
    let (stream, table) = (STREAM.into(), "child".into());
    let listed =
        it.admin.call(ListDifferences { workspace: shop(), env: Dev, stream, table }).await;
    let keys = listed.rows.into_iter().map(|it| (it.kind, it.source.or(it.warehouse).unwrap()));
    let keys: Vec<_> = keys.map(|(kind, row)| (kind, row[0].clone().unwrap())).collect();
    let expected = [
        (DifferenceKind::Changed, "2"),
        (DifferenceKind::Missing, "4"),
        (DifferenceKind::Extra, "1"),
    ];
    assert_eq!(keys, expected.map(|(kind, key)| (kind, key.to_owned())));

    let unrepaired = it.source.now().await;
    let busy = |round| format!("UPDATE child SET v = {round} WHERE id = 3");
    assert_eq!(it.source.while_writing(busy, it.verify("child", true)).await.differing(), 3);
    it.assert_same(&["child"]).await;
    assert_eq!(it.as_of("child", &unrepaired).await, ["1|1|0", "2|2|0", "3|2|0"]);
}

#[tokio::test]
async fn a_pattern_takes_in_new_tables() {
    let create = |n| {
        format!("CREATE TABLE part_{n} (id INT PRIMARY KEY); INSERT INTO part_{n} VALUES ({n});")
    };
    let it = Streaming::open(Engine::Mysql, &String::from_iter((1..=12).map(create))).await;
    let patterns = vec![TablePattern { pattern: "part_*".into(), ..TablePattern::default() }];
    it.create(StreamDefinition { patterns, ..definition(&[]) }).await;
    it.wait().await;
    it.source.execute(&(create(13) + "CREATE TABLE other (id INT PRIMARY KEY)")).await;
    it.assert_same(&["part_13"]).await;
    let tables = it.stream().await.tables;
    assert_eq!(Vec::from_iter(tables.iter().map(|table| table.rows)), [1; 13]);
}
