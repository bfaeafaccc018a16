//! Tells which rows of two states differ, from digests of their keys and of all their values.

use std::collections::HashMap;

use ahash::RandomState;
use headrace_api::{Result, problem::OrInternal};

use super::{
    Part, State,
    digest::{Buckets, Digest, digests, numbers},
    ledger::KEY_BYTES,
    marks::Marks,
    part::{count, narrow, read_all},
};

/// One of the two states, and its rows that the other lacks.
pub(super) struct Side {
    pub state: State,
    pub rows: u64,
    /// Those without a counterpart.
    pub lone: Vec<Part>,
    /// Those whose counterpart has other values.
    pub changed: Vec<Part>,
}

/// What both sides have of one key.
#[derive(Default)]
struct Tally {
    rows: [u64; 2],
    /// The digests of all those rows, joined so that two equal ones cancel out.
    values: Digest,
}

/// `key` has indexes of columns. Without any, the states are multisets.
pub(super) fn compare(states: [&State; 2], key: &[usize]) -> Result<[Side; 2]> {
    let (bench, parts) = (&states[1].bench, [states[0].surviving()?, states[1].surviving()?]);
    let rows = parts.each_ref().map(|parts| count(parts));
    let mut buckets = Buckets::new(bench, (rows[0] + rows[1]) * KEY_BYTES);
    for (side, (state, parts)) in (0..).zip(states.iter().zip(&parts)) {
        let mut places = 0..;
        for batch in read_all(bench, parts.clone(), state.mapping(&state.shape().columns)?) {
            let batch = batch?;
            let values = digests(batch.columns())?;
            let keys = match key {
                [] => values.clone(),
                key => digests(batch.project(key).or_internal()?.columns())?,
            };
            let entries = keys.into_iter().zip(values).zip(&mut places);
            let entry = |((key, all), place): ((Digest, Digest), u64)| {
                [key.0, key.1, all.0, all.1, side, place]
            };
            buckets.add_numbers(entries.map(entry).collect())?;
        }
    }
    let (mut lone, mut changed) = (rows.map(Marks::new), rows.map(Marks::new));
    let mut buckets = buckets.finish()?;
    for bucket in buckets.keys() {
        let mut tallies = HashMap::<Digest, Tally, RandomState>::default();
        numbers(bench, &mut buckets, bucket, |[one, other, low, high, side, _]| {
            let tally = tallies.entry((one, other)).or_default();
            tally.rows[side as usize] += 1;
            tally.values = (tally.values.0 ^ low, tally.values.1 ^ high);
        })?;
        numbers(bench, &mut buckets, bucket, |[one, other, _, _, side, place]| {
            let (side, place) = (side as usize, place as usize);
            match tallies.entry((one, other)).or_default() {
                Tally { rows, .. } if key.is_empty() && rows[1 - side] > 0 => rows[1 - side] -= 1,
                _ if key.is_empty() => lone[side].set(place),
                Tally { rows: [1, 1], values: (0, 0) } => {}
                Tally { rows: [1, 1], .. } => changed[side].set(place),
                _ => lone[side].set(place),
            }
        })?;
    }
    let (lone, changed) = (lone.map(Marks::finish), changed.map(Marks::finish));
    Ok([0, 1].map(|side| {
        let [lone, changed] = [&lone[side], &changed[side]].map(|marks| {
            let mut parts = parts[side].clone();
            narrow(&mut parts, marks);
            parts
        });
        Side { state: states[side].clone(), rows: rows[side] as u64, lone, changed }
    }))
}
