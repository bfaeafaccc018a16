//! Finds which rows of a checkpoint and of the log after it make the state, from their keys alone.

use std::{
    panic,
    sync::{Mutex, PoisonError, RwLock},
    thread,
};

use headrace_api::Result;

use super::{
    Part, Workbench,
    digest::{Buckets, Digest, digests, numbers},
    ledger::{KEY_BYTES, Ledger, Rule},
    mapping::Mapping,
    marks::Marks,
    part::{Stretch, count, narrow, stretches},
};

/// Rows, oldest first, and the columns that identify them.
pub(super) struct Keyed<'a> {
    pub parts: &'a mut Vec<Part>,
    pub keys: &'a Mapping,
}

/// Of a key's first column.
type Bounds = Option<(i64, i64)>;

/// What a spilled row is.
const OLD: u64 = 0;
const REMOVED: u64 = 1;
const ADDED: u64 = 2;

/// Leaves both with just the rows that survive. A row's place counts the chosen rows before it.
pub(super) fn thin_out(bench: &Workbench, rule: Rule, old: Keyed, log: Keyed) -> Result<()> {
    if log.parts.is_empty() {
        return Ok(());
    }
    let (logged, bounds) = (count(log.parts), log.bounds(bench)?);
    let (mut old_gone, mut log_kept) = (Marks::new(count(old.parts)), Marks::new(logged));
    let is_lone = rule == Rule::LastOfKey && log.keys.schema.fields().len() == 1;
    let dense = bounds.filter(|_| is_lone).and_then(|it| Ledger::dense(it, bench.memory / 2));
    let fits = logged * KEY_BYTES <= bench.memory;
    if let Some(mut ledger) = dense.or_else(|| fits.then(|| Ledger::new(rule))) {
        log.newest_first(bench, |first, keys, is_new| {
            for (row, &key) in keys.iter().enumerate().rev() {
                if ledger.keeps_logged(key, is_new[row]) {
                    log_kept.set(first + row);
                }
            }
            Ok(())
        })?;
        let shared = RwLock::new((&mut ledger, &mut old_gone));
        old.within(bench, bounds, |first, keys| {
            let touched: Vec<_> = {
                let ledger = &shared.read().unwrap_or_else(PoisonError::into_inner).0;
                (0..keys.len()).filter(|&row| ledger.touches(keys[row])).collect()
            };
            let (ledger, gone) = &mut *shared.write().unwrap_or_else(PoisonError::into_inner);
            let is_gone = |&row: &usize| rule == Rule::LastOfKey || !ledger.keeps_old(keys[row]);
            touched.into_iter().filter(is_gone).for_each(|row| gone.set(first + row));
            Ok(())
        })?;
    } else {
        let mut buckets = Buckets::new(bench, logged * KEY_BYTES);
        log.newest_first(bench, |first, keys, is_new| {
            let role = |row: usize| if is_new[row] { ADDED } else { REMOVED };
            let entry = |row: usize| [keys[row].0, keys[row].1, (first + row) as u64, role(row)];
            buckets.add_numbers((0..keys.len()).rev().map(entry).collect())
        })?;
        let shared = Mutex::new(&mut buckets);
        old.within(bench, bounds, |first, keys| {
            let entries = (first as u64..).zip(keys).map(|(place, key)| [key.0, key.1, place, OLD]);
            shared.lock().unwrap_or_else(PoisonError::into_inner).add_numbers(entries.collect())
        })?;
        let mut buckets = buckets.finish()?;
        for bucket in buckets.keys() {
            let mut ledger = Ledger::new(rule);
            numbers(bench, &mut buckets, bucket, |[one, other, place, role]| {
                if role == OLD {
                    if !ledger.keeps_old((one, other)) {
                        old_gone.set(place as usize);
                    }
                } else if ledger.keeps_logged((one, other), role == ADDED) {
                    log_kept.set(place as usize);
                }
            })?;
        }
    }
    narrow(old.parts, &old_gone.inverted().finish());
    narrow(log.parts, &log_kept.finish());
    Ok(())
}

impl Keyed<'_> {
    /// From the files' footers, if they all tell.
    fn bounds(&self, bench: &Workbench) -> Result<Bounds> {
        let mut bounds = (i64::MAX, i64::MIN);
        for stretch in self.stretches() {
            bench.go_on()?;
            let Some(own) = stretch?.1.leading_range(self.keys) else { return Ok(None) };
            bounds = (bounds.0.min(own.0), bounds.1.max(own.1));
        }
        Ok(Some(bounds))
    }

    /// Gives batches from the last to the first: the place of the first row, the keys, and which
    /// rows are new.
    fn newest_first(
        &self,
        bench: &Workbench,
        mut each: impl FnMut(usize, &[Digest], &[bool]) -> Result<()>,
    ) -> Result<()> {
        let mut place = count(self.parts);
        for part in self.parts.iter().rev() {
            for stretch in part.stretches()?.iter().rev() {
                let mut batches = Vec::new();
                for rows in stretch.read(self.keys)? {
                    bench.go_on()?;
                    let rows = rows?;
                    let keys = digests(rows.batch.columns())?;
                    batches.push((Vec::from_iter((0..keys.len()).map(|it| rows.is_new(it))), keys));
                }
                for (is_new, keys) in batches.into_iter().rev() {
                    place -= keys.len();
                    each(place, &keys, &is_new)?;
                }
            }
        }
        Ok(())
    }

    /// Gives batches of keys in any order, each with the place of its first. Row groups that lie
    /// outside the bounds are not read.
    fn within(
        &self,
        bench: &Workbench,
        bounds: Bounds,
        each: impl Fn(usize, &[Digest]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (waiting, keys) = (Mutex::new(self.stretches()), self.keys);
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next().transpose();
        let work = || {
            while let Some((mut place, stretch)) = next()? {
                bench.go_on()?;
                let both = bounds.zip(stretch.leading_range(keys));
                if both.is_some_and(|(wanted, own)| own.1 < wanted.0 || own.0 > wanted.1) {
                    continue;
                }
                for rows in stretch.read(keys)? {
                    let keys = digests(rows?.batch.columns())?;
                    each(place, &keys)?;
                    place += keys.len();
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let others = Vec::from_iter((1..bench.threads).map(|_| scope.spawn(work)));
            let own = work();
            let others = others
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)));
            others.fold(own, Result::and)
        })
    }

    /// Each with the place of its first row.
    fn stretches(&self) -> impl Iterator<Item = Result<(usize, Stretch)>> + Send {
        let mut end = 0;
        stretches(self.parts.clone()).map(move |stretch| {
            let (stretch, first) = (stretch?, end);
            end += stretch.part.count();
            Ok((first, stretch))
        })
    }
}
