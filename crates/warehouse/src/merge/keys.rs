//! Pairs staged rows with each other and with the table's, by their key columns alone.

use std::collections::{HashMap, hash_map::Entry};

use ahash::RandomState;
use arrow::{
    array::{ArrayRef, AsArray},
    compute::cast,
    datatypes::{DataType, Int64Type, TimeUnit},
};
use chrono_tz::Tz;
use headrace_api::{Problem, Result, problem::OrInternal, words::joined};

use super::{
    Counts, Merge, Winner,
    group::{Group, Patch, Range, locate},
};
use crate::{
    capture::digest::{Buckets, Digest, digests, numbers},
    text,
};

/// About what a key takes up in the map of winners.
const KEY_BYTES: usize = 48;

/// For each key, the rank and the number of the staged row that is kept.
type Winners = HashMap<Digest, (i64, u64), RandomState>;

/// Marks what goes and what is patched. Unless `may_patch`, every replaced row goes.
pub fn pair(
    merge: &Merge,
    old: &mut [Group],
    new: &mut [Group],
    may_patch: bool,
) -> Result<Counts> {
    let rows: usize = new.iter().map(|group| group.rows).sum();
    let mut buckets = Buckets::new(merge.bench, rows * KEY_BYTES);
    new.iter().try_for_each(|group| add_keys(merge, group, &mut buckets))?;
    let mut buckets = buckets.finish()?;
    let spans: Vec<_> = (0..merge.key.len()).map(|column| span(new, column)).collect();
    let mut counts = Counts::default();
    for bucket in buckets.keys() {
        let (mut winners, mut rivals) = (Winners::default(), Vec::new());
        numbers(merge.bench, &mut buckets, bucket, |[one, other, rank, number]: [u64; 4]| {
            let row = (rank as i64, number);
            match winners.entry((one, other)) {
                Entry::Vacant(entry) => _ = entry.insert(row),
                Entry::Occupied(mut entry) => {
                    let earlier = *entry.get();
                    entry.insert(row.max(earlier));
                    rivals.push((row.min(earlier).1, row.max(earlier).1));
                }
            }
        })?;
        counts.superseded += rivals.len() as u64;
        rivals.into_iter().try_for_each(|(loser, winner)| supersede(merge, new, loser, winner))?;

        let found = merge.in_parallel(&*old, |group| matches(merge, group, &winners, &spans))?;
        let mut replacing = Vec::from_iter(found.iter().flatten().map(|&(_, number)| number));
        replacing.sort_unstable();
        replacing.dedup();
        counts.replaced += replacing.len() as u64;
        counts.added += (winners.len() - replacing.len()) as u64;
        for (group, found) in old.iter_mut().zip(found) {
            for (row, number) in found {
                let (index, own_row) = locate(new, number);
                let staged = &mut new[index];
                // A staged row has one place, even if the table has had its key twice.
                let is_free = may_patch && !staged.is_dropped(own_row);
                if is_free && staged.file.partition == group.file.partition {
                    group.patches.push(Patch { row, staged: number as usize });
                    staged.drop_row(own_row);
                } else {
                    group.drop_row(row);
                }
            }
        }
    }
    old.iter_mut().for_each(|group| group.patches.sort_unstable());
    Ok(counts)
}

fn add_keys(merge: &Merge, group: &Group, buckets: &mut Buckets) -> Result<()> {
    let mut columns = merge.key.clone();
    if let Winner::Greatest(column) = merge.winner {
        columns.push(column);
    }
    group.read(merge, columns, None, |values, before| {
        let (key, rank) = values.split_at(merge.key.len());
        let ranks = rank.first().map(ranks).transpose()?;
        let entry = |(row, (one, other)): (usize, Digest)| {
            let rank = ranks.as_ref().map_or(0, |ranks| ranks[row]);
            [one, other, rank as u64, group.first + (before + row) as u64]
        };
        buckets.add_numbers(digests(key)?.into_iter().enumerate().map(entry).collect())
    })
}

/// NULL, and text that is no time, come before every value.
fn ranks(values: &ArrayRef) -> Result<Vec<i64>> {
    let values = match values.data_type() {
        DataType::Utf8 => cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ => Ok(values.clone()),
    };
    let values = values.and_then(|values| cast(&values, &DataType::Int64)).or_internal()?;
    Ok(values.as_primitive::<Int64Type>().iter().map(|it| it.unwrap_or(i64::MIN)).collect())
}

fn supersede(merge: &Merge, new: &mut [Group], loser: u64, winner: u64) -> Result<()> {
    let ((index, row), (rival, _)) = (locate(new, loser), locate(new, winner));
    let is_settled = match merge.winner {
        Winner::Greatest(_) => true,
        // Staging keeps the order of the rows only within a partition.
        Winner::Last => new[index].file.partition == new[rival].file.partition,
        Winner::Unknown => false,
    };
    if is_settled {
        new[index].drop_row(row);
        return Ok(());
    }
    let mut key = Vec::new();
    new[index].read(merge, merge.key.clone(), Some(&[row]), |values, _| {
        key.extend(values.iter().map(|value| text::excerpt(value, 0, Tz::UTC)));
        Ok(())
    })?;
    let names = joined(merge.key.iter().map(|column| format!("`{}`", column.name)), "and");
    let problem = Problem::invalid(format!(
        "Two of the rows read have the same {names}, and nothing tells which is the later."
    ));
    Err(Problem { row_data: Some(key.join(", ")), ..problem }
        .fix("Merge by columns that tell the rows apart, or write a cursor column to the table.")
        .field("writer.target.key"))
}

/// Of one key column, over all the groups.
fn span(groups: &[Group], column: usize) -> Option<Range> {
    let ranges = groups.iter().map(|group| group.key_ranges[column]);
    ranges.reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))))?
}

/// The group's rows that have a staged key, each with that staged row's number.
fn matches(
    merge: &Merge,
    group: &Group,
    winners: &Winners,
    spans: &[Option<Range>],
) -> Result<Vec<(usize, u64)>> {
    let mut found = Vec::new();
    let mut both = group.key_ranges.iter().zip(spans).filter_map(|(own, staged)| own.zip(*staged));
    if both.any(|(own, staged)| own.1 < staged.0 || staged.1 < own.0) {
        return Ok(found);
    }
    group.read(merge, merge.key.clone(), None, |values, before| {
        let rows = (before..).zip(digests(&values)?);
        found.extend(rows.filter_map(|(row, key)| Some((row, winners.get(&key)?.1))));
        Ok(())
    })?;
    Ok(found)
}
