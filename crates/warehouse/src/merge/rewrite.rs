//! Finds what a merge's patches really change, and writes the files that have them.

use arrow::{
    array::{ArrayRef, BooleanArray, RecordBatch, make_comparator},
    compute::{SortOptions, filter, interleave},
};
use headrace_api::{Result, job::DataFile, problem::OrInternal};

use super::{
    Merge,
    group::{Group, Patch},
};
use crate::{PartitionWriter, reader::footer, types::file_schema};

pub struct Differences {
    /// Those that change a value.
    pub patches: Vec<Patch>,
    /// For each column of the files, whether one of them changes it.
    pub columns: Vec<bool>,
}

/// `held` has the staged rows' values, column by column.
pub fn compare(merge: &Merge, group: &Group, held: &[ArrayRef]) -> Result<Differences> {
    let stored = merge.stored_columns();
    let (mut columns, mut differs) = (vec![false; stored.len()], vec![false; group.patches.len()]);
    let rows: Vec<_> = group.patches.iter().map(|patch| patch.row).collect();
    if !rows.is_empty() {
        group.read(merge, stored, Some(&rows), |values, before| {
            for ((old, new), is_changed) in values.iter().zip(held).zip(&mut columns) {
                let order = make_comparator(old, new, SortOptions::default()).or_internal()?;
                for row in 0..old.len() {
                    if order(row, group.patches[before + row].staged).is_ne() {
                        (differs[before + row], *is_changed) = (true, true);
                    }
                }
            }
            Ok(())
        })?;
    }
    let patches = group.patches.iter().zip(differs).filter(|(_, differs)| *differs);
    Ok(Differences { patches: patches.map(|(patch, _)| *patch).collect(), columns })
}

/// Cuts a file's groups into runs of at least `bytes`. Those are written side by side, and a later
/// merge has less to copy.
pub fn pieces<'g, 'a>(mut groups: &'g [Group<'a>], bytes: u64) -> Vec<&'g [Group<'a>]> {
    let mut left: u64 = groups.iter().map(|group| group.stored_bytes).sum();
    let (mut pieces, mut length, mut size) = (Vec::new(), 0, 0);
    while let Some(group) = groups.get(length) {
        (length, size, left) = (length + 1, size + group.stored_bytes, left - group.stored_bytes);
        if length == groups.len() || (size >= bytes && left >= bytes) {
            pieces.push(&groups[..length]);
            (groups, length, size) = (&groups[length..], 0, 0);
        }
    }
    pieces
}

/// Writes groups of one file with their edits. The writer is closed, and not yet finished.
pub fn write(merge: &Merge, piece: &[Group], held: &[ArrayRef]) -> Result<PartitionWriter> {
    let (Merge { bench, table, .. }, file) = (merge, piece[0].file);
    let writer = PartitionWriter::new(&bench.storage, bench.job, table, file.partition.clone());
    let (mut writer, schema) = (writer.rolling_at(usize::MAX), file_schema(&table.definition));
    let (source, metadata) = footer(&bench.storage, table, file)?;
    let columns = merge.stored_columns();
    let is_flat = !schema.fields().iter().any(|field| field.data_type().is_nested());
    for group in piece {
        bench.go_on()?;
        if !is_flat || group.dropped.is_some() {
            group.read(merge, columns.clone(), None, |values, before| {
                let edit = |(index, old): (usize, &ArrayRef)| {
                    kept(group, &patched(group, index, old, before, held)?, before)
                };
                let values = values.iter().enumerate().map(edit).collect::<Result<_>>()?;
                writer.write(&RecordBatch::try_new(schema.clone(), values).or_internal()?)
            })?;
            continue;
        }
        let mut copy = writer.copy_group(&source, metadata.row_group(group.index))?;
        let is_fresh = |&index: &usize| group.changed.get(index) == Some(&true) || !copy.has(index);
        let fresh: Vec<_> = (0..columns.len()).filter(is_fresh).collect();
        if !fresh.is_empty() {
            let wanted = fresh.iter().map(|&index| columns[index]).collect();
            group.read(merge, wanted, None, |values, before| {
                let mut both = fresh.iter().zip(&values);
                both.try_for_each(|(&index, old)| {
                    copy.write(index, &patched(group, index, old, before, held)?).or_internal()
                })
            })?;
        }
        copy.finish().map_err(|error| writer.failed(error))?;
    }
    writer.close().map(|()| writer)
}

/// A batch of the column at `index`, which starts at the group's row `before`, with its new values.
fn patched(
    group: &Group,
    index: usize,
    old: &ArrayRef,
    before: usize,
    held: &[ArrayRef],
) -> Result<ArrayRef> {
    let position = |row: usize| group.patches.partition_point(|patch| patch.row < row);
    let patches = &group.patches[position(before)..position(before + old.len())];
    if patches.is_empty() || !group.changed[index] {
        return Ok(old.clone());
    }
    let mut sources: Vec<_> = (0..old.len()).map(|row| (0, row)).collect();
    patches.iter().for_each(|patch| sources[patch.row - before] = (1, patch.staged));
    interleave(&[&**old, &*held[index]], &sources).or_internal()
}

fn kept(group: &Group, values: &ArrayRef, before: usize) -> Result<ArrayRef> {
    let stays = (before..before + values.len()).map(|row| !group.is_dropped(row));
    filter(values, &BooleanArray::new(stays.collect(), None)).or_internal()
}

/// The encoder has seen only the columns that changed, so the sketches follow the old file's.
pub fn sketched(mut file: DataFile, old: &DataFile) -> DataFile {
    for sketch in &mut file.columns {
        let Some(before) = old.columns.iter().find(|it| it.name == sketch.name) else { continue };
        let ranges = sketch.range.into_iter().chain(before.range);
        sketch.range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        sketch.distinct = before.distinct.map(|distinct| distinct.min(file.rows));
        sketch.nulls = sketch.nulls.max(before.nulls * file.rows / old.rows.max(1));
    }
    file
}
