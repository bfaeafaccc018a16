//! Random changes to a list of rows and to a captured table, which must then tell the same.

use std::collections::BTreeSet;

use chrono_tz::Tz;
use headrace_api::{
    Uuid,
    capture::{Descent, LogPartition},
    job::CaptureMoment,
    source::SourceColumn,
    stream::DifferenceKind,
    table::ColumnType::{self, BigInt, Int},
};
use headrace_warehouse::capture::{Folder, LogKind, Start, State, diff};
use rand::{prelude::*, rngs::StdRng};

use super::table::*;
use crate::warehouse::Warehouse;

/// Unless `HEADRACE_TEST_SEEDS` asks for more. Each kind of key runs with and without spilling.
const SEEDS: u64 = 8;
const STEPS: usize = 24;
/// Two minutes before a midnight in the workspace.
const START: i64 = 1_799_078_280 * SECOND;

struct World<'a> {
    rng: StdRng,
    table: Table<'a>,
    columns: Vec<SourceColumn>,
    /// How far apart keys lie.
    spread: i64,
    rows: Vec<Row>,
    now: i64,
    past: Vec<Past>,
}

/// The rows from all that was committed before a time.
struct Past {
    time: i64,
    rows: Vec<Row>,
    /// The same in today's columns.
    migrated: Vec<Row>,
}

impl<'a> World<'a> {
    fn new(warehouse: &'a Warehouse, seed: u64) -> Self {
        let (keys, spread) = [(1, 1), (1, 1 << 40), (2, 1), (0, 1)][seed as usize % 4];
        let columns = vec![
            column("id", if spread == 1 { Int } else { BigInt }, keys > 0),
            column("tag", ColumnType::String, keys > 1),
            column("n", Int, false),
        ];
        let mut table = Table::new(warehouse, "t", &columns, START);
        table.bench.file_bytes = 400;
        table.group_rows = Some(3).filter(|_| !seed.is_multiple_of(3));
        if seed % 8 >= 4 {
            table.bench.memory = 1000;
            table.capture.files.partition_by = LogPartition::Day;
        }
        let (rng, rows, past) = (StdRng::seed_from_u64(seed), Vec::new(), Vec::new());
        let mut world = Self { rng, table, columns, spread, rows, now: START, past };
        (0..30).for_each(|_| drop(world.change()));
        world.rows.sort();
        world.table.snapshot(&world.rows, 4);
        world
    }

    fn key(&self, row: &Row) -> Row {
        row.iter().zip(&self.columns).filter(|it| it.1.primary_key).map(|it| *it.0).collect()
    }

    fn has_key(&self) -> bool {
        self.columns.iter().any(|column| column.primary_key)
    }

    fn any_row(&mut self) -> Row {
        let ids = if self.has_key() { 20 } else { 2 };
        let id = Some(self.rng.random_range(-ids..ids) * self.spread);
        let others = self.columns[1..].iter().map(|column| {
            Some(self.rng.random_range(0..3)).filter(|&value| value > 0 || column.primary_key)
        });
        [id].into_iter().chain(others).collect()
    }

    /// Makes an insert, an update, a change of key or a delete, unless it would repeat a key.
    fn change(&mut self) -> Option<Change> {
        let (kind, mut new) = (self.rng.random_range(0..8), self.any_row());
        let index = (0..self.rows.len()).choose(&mut self.rng).filter(|_| kind >= 4);
        if let Some(index) = index.filter(|_| kind < 6) {
            new[0] = self.rows[index][0];
        }
        let new = Some(new).filter(|_| kind < 7 || index.is_none());
        let others = self.rows.iter().enumerate().filter(|it| Some(it.0) != index);
        let mut keys = others.map(|it| self.key(it.1));
        if self.has_key() && new.as_ref().is_some_and(|new| keys.any(|key| key == self.key(new))) {
            return None;
        }
        let old = index.map(|index| self.rows.swap_remove(index));
        self.rows.extend(new.clone());
        Some((old, new))
    }

    /// Moves the clock, and notes the state just before it.
    fn tick(&mut self) -> i64 {
        self.now += [1, SECOND / 2, 20 * SECOND].choose(&mut self.rng).unwrap();
        let rows = sorted(self.rows.clone());
        self.past.push(Past { time: self.now, migrated: rows.clone(), rows });
        self.now
    }

    fn transactions(&mut self) -> Vec<(i64, Change)> {
        let mut changes = Vec::new();
        for _ in 0..self.rng.random_range(1..4) {
            let time = self.tick();
            changes.extend((0..4).filter_map(|_| Some((time, self.change()?))));
        }
        changes
    }

    fn reshape(&mut self) {
        let (time, count) = (self.tick(), self.columns.len());
        let mut descents = Vec::from_iter((0..count).map(Descent::Kept));
        let (index, has_key) = (self.rng.random_range(0..count), self.has_key());
        let ids = BTreeSet::from_iter(self.rows.iter().map(|row| row[0])).len();
        let past = self.past.iter_mut().flat_map(|past| &mut past.migrated);
        let (free, rows) = (ids == self.rows.len(), self.rows.iter_mut().chain(past));
        // A name comes back after its column has gone.
        let mut names = ["tag", "n"].map(String::from).into_iter().chain([format!("c{time}")]);
        let name = names.find(|name| self.columns.iter().all(|it| it.name != *name)).unwrap();
        let picked = &mut self.columns[index];
        match self.rng.random_range(0..9) {
            0 | 1 if index > 0 && !picked.primary_key => {
                drop((self.columns.remove(index), descents.remove(index)));
                rows.for_each(|row| _ = row.remove(index));
            }
            2 => picked.name = name,
            3 | 4 if picked.column_type == Int => picked.column_type = BigInt,
            3..=5 => picked.column_type = ColumnType::String,
            6 if has_key => self.columns.iter_mut().for_each(|it| it.primary_key = false),
            6..=7 if free && !has_key => self.columns[0].primary_key = true,
            _ => {
                let fill = Some(self.rng.random_range(0..3)).filter(|&fill| fill > 0);
                self.columns.push(column(&name, Int, false));
                descents.push(Descent::Added { fill: fill.map(|fill| fill.to_string()) });
                rows.for_each(|row| row.push(fill));
            }
        }
        self.table.reshape(time, &self.columns, descents);
    }

    fn step(&mut self) {
        let mut state = self.table.state();
        match self.rng.random_range(0..10) {
            0 => state = (self.table.fold(self.now, false), self.table.state()).1,
            1 | 2 => {
                self.table.compact(|| self.rng.random_bool(0.6));
                state = self.table.state();
            }
            3 | 4 => {
                self.reshape();
                state.add_shape(self.table.shape().clone());
            }
            _ => {
                let changes = self.transactions();
                let staged = self.table.stage(&changes);
                state.add_log(Folder::Table(self.table.capture.files.log), &staged);
                self.table.append(staged);
            }
        }
        assert_eq!(state_rows(&state), sorted(self.rows.clone()));
        if self.has_key() {
            self.look_up(&state);
        }
    }

    fn look_up(&mut self, state: &State) {
        let asked = Vec::from_iter((0..self.rng.random_range(1..12)).map(|_| self.any_row()));
        let keys = arrays(self.table.shape(), &asked).into_iter().zip(&self.columns);
        let keys = Vec::from_iter(keys.filter(|it| it.1.primary_key).map(|it| it.0));
        let found = state.lookup(&keys, &Vec::from_iter(0..self.columns.len())).unwrap();
        let found = rows_of(&found.columns).into_iter().zip(&found.is_found);
        let found = Vec::from_iter(found.map(|(row, is_found)| is_found.then_some(row)));
        let present =
            |asked| self.rows.iter().find(|row| self.key(row) == self.key(asked)).cloned();
        assert_eq!(found, Vec::from_iter(asked.iter().map(present)));
    }

    /// Lets the source change unseen, and repairs the table.
    fn repair(&mut self) {
        let stale = self.rows.clone();
        (0..15).for_each(|_| drop(self.change()));
        self.rows.shuffle(&mut self.rng);
        let (folder, shapes) = (Folder::Scratch(Uuid::now_v7()), &self.table.capture.files.shapes);
        let files = self.table.copy(folder, &self.rows, 5);
        let start = Start { folder, shape: shapes.0.len() - 1, record: 0, files };
        let source = State::new(&self.table.bench, "t", shapes.clone(), start);
        let mut diff = diff(&source, &self.table.state()).unwrap();

        let (mut extra, mut missing, mut changed) = (stale.clone(), Vec::new(), Vec::new());
        for row in &self.rows {
            let is_same =
                |old: &Row| old == row || self.has_key() && self.key(old) == self.key(row);
            match extra.iter().position(is_same).map(|index| extra.remove(index)) {
                None => missing.push((None, Some(row.clone()))),
                Some(old) if old != *row => changed.push((Some(old), Some(row.clone()))),
                Some(_) => {}
            }
        }
        let counts = diff.comparison(at(self.now));
        assert_eq!(
            [
                counts.source_rows,
                counts.warehouse_rows,
                counts.missing,
                counts.extra,
                counts.changed
            ],
            [self.rows.len(), stale.len(), missing.len(), extra.len(), changed.len()]
                .map(|n| n as u64)
        );
        let extra = extra.into_iter().map(|row| (Some(row), None)).collect();
        let expected: Vec<Change> = sorted([missing, extra, changed].concat());
        let read =
            |row: Vec<Option<String>>| row.iter().map(|it| it.as_ref()?.parse().ok()).collect();
        let listed = diff.first(100, Tz::UTC).unwrap().rows.into_iter().map(|it| {
            assert_eq!(
                it.kind == DifferenceKind::Changed,
                it.source.is_some() && it.warehouse.is_some()
            );
            (it.warehouse.map(read), it.source.map(read))
        });
        assert_eq!(sorted(listed.collect()), expected);
        assert_eq!(diff.first(2, Tz::UTC).unwrap().rows.len(), expected.len().min(2));

        if self.has_key() {
            let changes = self.transactions();
            let later = self.table.stage(&changes);
            diff.leave_out(Folder::Table(self.table.capture.files.log), &later).unwrap();
            self.table.append(later);
        }
        let (time, mut repairs) = (self.now, Vec::new());
        let each = |kinds: Vec<LogKind>, columns: Vec<_>| {
            let mut rows = kinds.into_iter().zip(rows_of(&columns));
            while let Some((kind, row)) = rows.next() {
                repairs.push(match kind {
                    LogKind::Insert => (time, (None, Some(row))),
                    LogKind::Delete => (time, (Some(row), None)),
                    _ => (time, (Some(row), rows.next().map(|it| it.1))),
                });
            }
            Ok(())
        };
        diff.changes(each).unwrap();
        self.table.commit(&repairs);
        assert_eq!(state_rows(&self.table.state()), sorted(self.rows.clone()));
    }
}

#[test]
fn every_state_is_that_of_the_source() {
    let seeds = std::env::var("HEADRACE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let warehouse = Warehouse::new();
        let mut world = World::new(&warehouse, seed);
        (0..STEPS).for_each(|_| world.step());
        for Past { time, rows, .. } in world.past.iter().step_by(3) {
            let files = world.table.files(CaptureMoment::Before(at(*time)));
            assert_eq!(state_rows(&State::of(&world.table.bench, &files)), *rows);
        }

        let answer = |query: &str| sorted(warehouse.numbers(query));
        assert_eq!(answer("SELECT * FROM t"), sorted(world.rows.clone()));
        let Past { time, rows, migrated } = world.past.choose(&mut world.rng).unwrap();
        let time = quoted(*time);
        assert_eq!(answer(&format!("SELECT * FROM t TIMESTAMP AS OF {time}")), *rows);
        let names = Vec::from_iter(world.columns.iter().map(|it| it.name.as_str())).join(", ");
        let versions = answer(&format!(
            "SELECT {names} FROM t_history WHERE valid_from < TIMESTAMP {time}
             AND (valid_to IS NULL OR valid_to >= TIMESTAMP {time})"
        ));
        assert_eq!(versions, sorted(migrated.clone()));
        world.repair();
    }
}
