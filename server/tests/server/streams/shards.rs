//! Shards in two data sources, followed as one table.

use headrace_api::{
    Env::Dev,
    shards::{ShardGroup, ShardSet},
    stream::{StreamDefinition, TablePattern},
};

use super::support::{Engine, SOURCE, Source, Streaming, definition};
use crate::support::assert_mentions;

on_engines!(shards_stay_exact_through_writes_kills_and_joins: mysql, mariadb, postgres);
on_engines!(a_backlog_keeps_its_times_and_shapes_change_shard_by_shard: mysql, postgres);
on_engines!(a_table_a_database_and_shards_come_with_or_without_their_rows: mysql, postgres);

/// `t_0` and `t_1` in [`SOURCE`], and `t_2` in `west`. Each has the keys 1 to 300.
pub struct Sharded {
    pub it: Streaming,
    pub west: Source,
}

pub fn create(table: &str) -> String {
    format!("CREATE TABLE {table} (id INT PRIMARY KEY, v INT, s VARCHAR(20))")
}

impl Sharded {
    pub async fn open(engine: Engine) -> Self {
        let (it, west) = tokio::join!(Streaming::open(engine, "SELECT 1"), Source::start(engine));
        it.admin.add_source(Dev, "west", &west.url()).await;
        for (source, table) in [(&it.source, "t_0"), (&it.source, "t_1"), (&west, "t_2")] {
            let rows = format!("SELECT n, 0, '{table} é' FROM {}", source.numbers(300));
            source.execute(&format!("{}; INSERT INTO {table} {rows}", create(table))).await;
        }
        Self { it, west }
    }

    /// What the sources have in these shards, with each row's origin.
    pub async fn at_source(&self, own: &[&str], west: &[&str], columns: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for (name, source, tables) in [(SOURCE, &self.it.source, own), ("west", &self.west, west)] {
            let database = source.either("DATABASE()", "current_schema()");
            for table in tables {
                let sql = format!("SELECT '{name}', {database}, '{table}', {columns} FROM {table}");
                rows.extend(source.rows(&sql).await);
            }
        }
        rows.sort();
        rows
    }

    async fn assert_merged(&self, own: &[&str], west: &[&str]) -> Vec<String> {
        self.it.wait().await;
        let expected = self.at_source(own, west, "id, v, s").await;
        assert_eq!(self.it.rows("SELECT * FROM t").await, expected);
        expected
    }
}

fn group(target: &str, sets: &[&str]) -> ShardGroup {
    ShardGroup { target: target.into(), sets: sets.iter().map(|it| ShardSet::parse(it)).collect() }
}

fn merged() -> StreamDefinition {
    StreamDefinition { shards: vec![group("t", &["t_[*]", "west:t_[0-9]"])], ..definition(&[]) }
}

async fn shards_stay_exact_through_writes_kills_and_joins(engine: Engine) {
    let sharded = Sharded::open(engine).await;
    let Sharded { it, west } = &sharded;
    let churn = |table: &'static str| {
        move |n: u32| {
            format!(
                "UPDATE {table} SET v = v + 1 WHERE id IN (1, {n}); DELETE FROM {table} WHERE id = {};
                 INSERT INTO {table} VALUES ({}, 0, 'new')",
                n + 1,
                n + 1000
            )
        }
    };
    // It reaches the tables of `west` at another address.
    let (_proxy, alias) = west.alias();
    it.admin.add_source(Dev, "west_too", &alias).await;
    let shards = vec![group("t", &["t_[*]", "west:t_[0-9]", "west_too:t_2"])];
    let start = async {
        it.create(StreamDefinition { shards, ..merged() }).await;
        it.wait().await;
        it.kill_runners().await;
        it.wait().await;
    };
    it.source.while_writing(churn("t_1"), west.while_writing(churn("t_2"), start)).await;
    let before = sharded.assert_merged(&["t_0", "t_1"], &["t_2"]).await;
    let then = it.source.now().await;

    // It has rows before it is noticed, and is written to all the while.
    west.execute(&format!("{}; INSERT INTO t_3 SELECT * FROM t_2 WHERE id < 999", create("t_3")))
        .await;
    west.while_writing(churn("t_3"), it.wait()).await;
    it.source.execute("TRUNCATE TABLE t_0").await;
    it.source.execute("INSERT INTO t_0 VALUES (7, 7, 'after')").await;
    it.kill_runners().await;
    let rows = sharded.assert_merged(&["t_0", "t_1"], &["t_2", "t_3"]).await;
    assert_eq!(it.as_of("t", &then).await, before);
    assert_mentions(it.events().await, &["t_3` has joined `t`", "t_0` was truncated"]);

    // A row that is doubled or lost in the log shows in its sums, though the key hides it.
    let balance = "SET odps.sql.allow.fullscan = true;
        SELECT SUM(weight), SUM(weight * v) FROM (SELECT 1 AS weight, v FROM t_base UNION ALL
          SELECT IF(new_dts_sync_after_flag = 'Y', 1, -1), v FROM t_log) both_parts";
    let sum: i64 =
        rows.iter().map(|row| row.rsplit('|').nth(1).unwrap().parse::<i64>().unwrap()).sum();
    assert_eq!(it.rows(balance).await, [format!("{}|{sum}", rows.len())]);
    assert_eq!(it.verify("t", false).await.differing(), 0);
}

async fn a_backlog_keeps_its_times_and_shapes_change_shard_by_shard(engine: Engine) {
    let sharded = Sharded::open(engine).await;
    let Sharded { it, west } = &sharded;
    it.create(merged()).await;
    it.wait().await;
    it.pause().await;
    let mut states = Vec::new();
    for round in 1..=3 {
        for (source, table) in [(west, "t_2"), (&it.source, "t_0")] {
            source.execute(&format!("UPDATE {table} SET v = {round} WHERE id < 9")).await;
            let state = sharded.at_source(&["t_0", "t_1"], &["t_2"], "id, v, s").await;
            states.push((source.now().await, state));
        }
    }
    it.resume().await;
    it.wait().await;
    for (time, state) in states {
        assert!(it.as_of("t", &time).await == state, "as of {time}");
    }

    let alter = |table: &str| {
        let widen = west.either("MODIFY v BIGINT", "ALTER v TYPE BIGINT");
        format!("ALTER TABLE {table} ADD note VARCHAR(9) DEFAULT 'none', {widen}")
    };
    it.source.execute(&alter("t_1")).await;
    it.source.execute("UPDATE t_1 SET v = 5000000000, note = 'wide' WHERE id = 1").await;
    it.source.execute("UPDATE t_0 SET v = -1 WHERE id = 1").await;
    it.wait().await;
    it.kill_runners().await;
    west.execute("UPDATE t_2 SET v = -2 WHERE id = 1").await;
    it.wait().await;
    let first = it.rows("SELECT shard_table, v, note FROM t WHERE id = 1").await;
    assert_eq!(first, ["t_0|-1|none", "t_1|5000000000|wide", "t_2|-2|none"]);
    assert_mentions(it.events().await, &["t_1` has another shape"]);
    for (source, table) in [(&it.source, "t_0"), (west, "t_2")] {
        source.execute(&alter(table)).await;
        source.execute(&format!("UPDATE {table} SET note = 'own' WHERE id = 2")).await;
    }
    it.wait().await;
    for (source, table) in [(&it.source, "t_0"), (west, "t_2"), (&it.source, "t_1")] {
        source.execute(&format!("ALTER TABLE {table} DROP COLUMN s")).await;
        source.execute(&format!("UPDATE {table} SET v = 4 WHERE id = 3")).await;
    }
    it.wait().await;
    let expected = sharded.at_source(&["t_0", "t_1"], &["t_2"], "id, v, note").await;
    assert_eq!(it.rows("SELECT * FROM t").await, expected);

    west.execute(&create("t_5")).await;
    assert_mentions(it.try_wait().await.unwrap_err(), &["west:", "t_5`", "lacks `note`"]);
    assert_eq!(it.rows("SELECT * FROM t").await, expected);
    west.execute("DROP TABLE t_5").await;
    it.source.execute("DROP TABLE t_0").await;
    it.resync(&["t"]).await;
    it.wait().await;
    let expected = sharded.at_source(&["t_1"], &["t_2"], "id, v, note").await;
    assert_eq!(it.rows("SELECT * FROM t").await, expected);
}

async fn a_table_a_database_and_shards_come_with_or_without_their_rows(engine: Engine) {
    let sharded = Sharded::open(engine).await;
    let Sharded { it, west } = &sharded;
    let cli = &it.admin.cli;
    for table in ["one", "other"] {
        it.source
            .execute(&format!("{}; INSERT INTO {table} SELECT * FROM t_0", create(table)))
            .await;
    }
    // It has no shards at first, so its bookmark is that of one log.
    it.create(definition(&["one"])).await;
    it.wait().await;
    let patterns = vec![TablePattern { pattern: "*".into(), ..TablePattern::default() }];
    it.update(StreamDefinition { patterns, shards: merged().shards, ..definition(&["one"]) }).await;
    let changes = "stream create changes --source database --changes-only --prefix c_ \
        --tables one,oth* --shards c_t=t_[0-1] --shards c_t=west:t_2";
    cli.ok(&Vec::from_iter(changes.split_whitespace())).await;
    cli.ok(&["stream", "wait", "changes"]).await;
    for (source, table) in
        [(&it.source, "one"), (&it.source, "other"), (&it.source, "t_1"), (west, "t_2")]
    {
        let sql = "UPDATE @ SET v = 1 WHERE id = 1; DELETE FROM @ WHERE id = 2;
            INSERT INTO @ VALUES (999, 1, NULL)";
        source.execute(&sql.replace('@', table)).await;
    }
    it.assert_same(&["one", "other"]).await;
    let all = sharded.assert_merged(&["t_0", "t_1"], &["t_2"]).await;
    assert_eq!(it.stream().await.tables.len(), 3, "the pattern takes no shard");
    cli.ok(&["stream", "wait", "changes"]).await;
    for table in ["one", "other"] {
        let changed = it.source.rows(&format!("SELECT * FROM {table} WHERE v = 1")).await;
        assert_eq!(it.rows(&format!("SELECT * FROM c_{table}")).await, changed);
    }
    let changed = Vec::from_iter(all.into_iter().filter(|row| row.rsplit('|').nth(1) == Some("1")));
    assert_eq!((changed.len(), it.rows("SELECT * FROM c_t").await), (4, changed));

    assert_mentions(cli.fails(&["source", "delete", "west", "--yes"]).await, &["`changes`"]);
    cli.ok(&["stream", "remove", "changes", "--tables", "c_t"]).await;
    it.source.execute("UPDATE one SET v = 1 WHERE id = 3").await;
    cli.ok(&["stream", "wait", "changes"]).await;
    assert_eq!(it.rows("SELECT id FROM c_one").await, ["1", "3", "999"]);
    cli.ok(&["stream", "delete", "live", "--yes"]).await;
    if engine == Engine::Postgres {
        let slots =
            "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()";
        assert_eq!(west.rows(slots).await, [""; 0], "both streams have let go of it");
    }
}
