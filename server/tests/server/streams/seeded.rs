//! Random transactions and schema changes, while the stream and the server are killed.

use headrace_api::{Env::Dev, stream::WaitForStream};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::support::{Engine, STREAM, Source, Streaming, definition};
use crate::support::shop;

on_engines!(every_state_is_the_one_that_the_source_had: mysql, postgres);

/// Unless `HEADRACE_TEST_SEEDS` asks for more.
const SEEDS: u64 = 1;
const STEPS: usize = 60;
/// Every so many steps' states are read back.
const CHECK_EVERY: usize = 3;
const TABLES: [&str; 2] = ["keyed", "heap"];

const SETUP: &str = "CREATE TABLE keyed (id INT PRIMARY KEY, v INT, note TEXT);
    CREATE TABLE heap (id INT, v INT, note TEXT);
    INSERT INTO keyed VALUES (1, 0, 'a'), (2, 0, NULL), (3, 0, '');
    INSERT INTO heap VALUES (1, 0, 'a'), (1, 0, 'a'), (2, 0, NULL)";

struct Writer {
    random: StdRng,
    /// Gives ids and columns' names that are new.
    last_number: u32,
    /// Each table's, besides those of `SETUP`.
    columns: [Vec<String>; 2],
}

impl Writer {
    fn number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }

    fn insert(&mut self, table: &str) -> String {
        let twins = table == "heap";
        let count = self.random.random_range(1..5);
        let row = |_| {
            let id = if twins { self.random.random_range(0..4) } else { self.number() };
            format!(
                "({id}, 0, {})",
                ["NULL", "''", "'a'", "'東京'"].choose(&mut self.random).unwrap()
            )
        };
        let rows = Vec::from_iter((0..count).map(row)).join(", ");
        format!("INSERT INTO {table} (id, v, note) VALUES {rows}")
    }

    fn statement(&mut self) -> String {
        let index = self.random.random_range(0..TABLES.len());
        let (table, some) = (TABLES[index], format!("id % 4 = {}", self.random.random_range(0..4)));
        let column = self.columns[index].choose(&mut self.random).map_or("v", String::as_str);
        let column = column.to_owned();
        match self.random.random_range(0..8) {
            0..3 => self.insert(table),
            3 => format!("UPDATE {table} SET v = v + 1 WHERE {some}"),
            4 => format!("UPDATE {table} SET {column} = id, note = concat(note, 'x') WHERE {some}"),
            5 => {
                let old = self.random.random_range(1..=self.last_number);
                format!("UPDATE {table} SET id = {} WHERE id = {old}", self.number())
            }
            _ => format!("DELETE FROM {table} WHERE {some} AND v % 3 = 1"),
        }
    }

    fn transaction(&mut self) -> String {
        let statements = (0..self.random.random_range(1..6)).map(|_| self.statement());
        let statements = Vec::from_iter(statements).join("; ");
        let end = if self.random.random_ratio(1, 8) { "ROLLBACK" } else { "COMMIT" };
        format!("BEGIN; {statements}; {end}")
    }

    /// A write follows it, since PostgreSQL's log tells of new columns only with a row.
    fn schema_change(&mut self, source: &Source) -> String {
        let index = self.random.random_range(0..TABLES.len());
        let (table, new) = (TABLES[index], format!("c{}", self.number()));
        let (kind, columns) = (self.random.random_range(0..6), &mut self.columns[index]);
        let change = match (kind, columns.pop()) {
            (0, old) => {
                columns.extend(old);
                format!("TRUNCATE TABLE {table}")
            }
            (1, Some(old)) => format!("ALTER TABLE {table} DROP COLUMN {old}"),
            (2, Some(old)) => {
                columns.insert(0, new.clone());
                format!("ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
            }
            (3, old) => {
                let column = old.as_deref().unwrap_or("id");
                let (verb, to) = (source.either("MODIFY", "ALTER"), source.either("", "TYPE"));
                let widen = format!("ALTER TABLE {table} {verb} {column} {to} BIGINT");
                columns.extend(old);
                widen
            }
            (_, old) => {
                columns.extend(old.into_iter().chain([new.clone()]));
                let default = ["", "DEFAULT 7"].choose(&mut self.random).unwrap();
                let place = source.either("AFTER id", "");
                format!("ALTER TABLE {table} ADD COLUMN {new} INT {default} {place}")
            }
        };
        format!("{change}; {}", self.insert(table))
    }
}

async fn every_state_is_the_one_that_the_source_had(engine: Engine) {
    let seeds = std::env::var("HEADRACE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        play(engine, seed).await;
    }
}

async fn play(engine: Engine, seed: u64) {
    let mut it = Streaming::open(engine, SETUP).await;
    it.source.execute(it.source.either("DO 0", "ALTER TABLE heap REPLICA IDENTITY FULL")).await;
    it.create(definition(&TABLES)).await;
    it.wait().await;
    let random = StdRng::seed_from_u64(seed);
    let mut writer = Writer { random, last_number: 3, columns: Default::default() };
    let mut past = Vec::new();
    for step in 1..=STEPS {
        let is_schema_change = writer.random.random_ratio(1, 5);
        let sql = match is_schema_change {
            true => writer.schema_change(&it.source),
            false => writer.transaction(),
        };
        println!("{sql}");
        it.source.execute(&sql).await;
        if step % CHECK_EVERY == 0 {
            let table = *TABLES.choose(&mut writer.random).unwrap();
            let rows = it.source.rows(&format!("SELECT * FROM {table}")).await;
            past.push((table, rows, it.source.now().await));
        }
        // A ticket starts a commit, in which the next kill may fall.
        let (workspace, stream) = (shop(), STREAM.into());
        it.admin
            .call(WaitForStream { workspace, env: Dev, stream, ticket: None, seconds: Some(0) })
            .await;
        match writer.random.random_range(0..20) {
            0 => it.restart().await,
            1 | 2 => it.kill_runners().await,
            3 => it.start_verifying(TABLES.choose(&mut writer.random).unwrap(), false).await,
            4..8 => it.wait().await,
            _ => {}
        }
    }

    it.assert_same(&TABLES).await;
    for (table, rows, time) in past {
        assert_eq!(it.as_of(table, &time).await, rows, "{table} as of {time}");
    }
    for table in it.stream().await.tables.iter().filter(|table| table.verification.is_some()) {
        assert_eq!(it.comparison(&table.selection.target).await.differing(), 0);
    }
}
