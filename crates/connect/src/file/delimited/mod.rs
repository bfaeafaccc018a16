//! CSV, text and lines: decoded first and split second.
//!
//! A `Stream` hands out chunks of whole rows, to one reader at a time. Each reader then checks and
//! cuts its chunk by itself, so that even one file keeps every core busy.

mod cut;
pub(super) mod dialect;
mod faults;
mod marks;
mod propose;
mod split;
mod start;
mod stream;
#[cfg(test)]
mod tests;
pub(super) mod text;
mod turns;

use std::sync::Arc;

use headrace_api::{
    Result,
    job::LogEntry,
    table::Column,
    words::{count, size},
};

use self::{
    cut::Cutter,
    dialect::escape,
    start::Plan,
    stream::Stream,
    turns::{First, Turns},
};
use super::{
    Files,
    header::{Layout, Wanted},
};
use crate::{Batch, Extent, Parallelism, Sample, Scan};

/// Small enough for a core's cache, and large enough for a batch of ordinary rows.
const CHUNK_BYTES: usize = 1 << 20;
/// How many lines are read to judge types and spellings by.
const HEAD_LINES: u64 = 4000;
/// A guess, to judge from the files' size whether they are worth several threads.
const BYTES_PER_ROW: u64 = 100;

/// Blocks until the first rows have arrived.
pub fn preview(mut files: Files, propose: bool) -> Result<Sample> {
    let mut proposed = None;
    if propose && let Some(object) = files.objects.first() {
        let mut stream = Stream::open(&files, &**object, HEAD_LINES)?;
        files.reader.format = propose::format(&mut stream, &files.reader.format)?;
        proposed = Some(files.reader.format.clone());
    }
    let Some(First { stream, plan, .. }) = open_first(&files, &[])? else {
        return Ok(Sample {
            columns: Layout::of_nothing(&files.reader).columns(),
            proposed,
            ..Sample::default()
        });
    };
    let mut batches = Vec::new();
    Cutter::new(&files.reader).cut(&plan, &stream.head(), &mut |batch| {
        batches.push(batch);
        Ok(())
    })?;
    let notes = plan.layout.notes.iter().map(|note| note.message.clone()).collect();
    Ok(Sample { columns: plan.layout.columns(), batches, proposed, sheets: Vec::new(), notes })
}

/// Blocks until the first rows have arrived.
pub fn scan(files: Files, most: Parallelism, expected: &[Column]) -> Result<Scan> {
    scan_in_chunks(files, most, expected, CHUNK_BYTES)
}

fn scan_in_chunks(
    files: Files,
    most: Parallelism,
    expected: &[Column],
    chunk_bytes: usize,
) -> Result<Scan> {
    let extent = files.extent();
    let Some(first) = open_first(&files, expected)? else {
        let notes = match &files.objects[..] {
            [only] => vec![LogEntry::warn(format!("`{}` is empty.", only.name()))],
            all => {
                vec![LogEntry::warn(format!("All {} are empty.", count(all.len() as u64, "file")))]
            }
        };
        let columns = Layout::of_nothing(&files.reader).columns();
        return Ok(Scan { columns, notes, extent, ..Scan::default() });
    };
    let (layout, head) = (&first.plan.layout, head(&files, &first)?);
    let mut notes = vec![describe(&files, &first.plan, &extent)];
    notes.extend(layout.notes.iter().cloned());
    let (columns, available) = (layout.columns(), layout.available());
    let readers = match extent {
        _ if files.objects.len() == 1 && first.stream.text.has_ended => 1,
        Extent::Bytes { total, .. } => {
            most.readers_for(total / BYTES_PER_ROW).max(most.readers.min(files.objects.len()))
        }
        _ => most.readers.max(1),
    };
    let splits = Turns::splits(files, expected, first, readers, chunk_bytes);
    Ok(Scan { columns, splits, notes, available, extent, head })
}

fn open_first(files: &Files, expected: &[Column]) -> Result<Option<First>> {
    let wanted = Wanted { reader: &files.reader, expected };
    for (index, object) in files.objects.iter().enumerate() {
        let mut stream = Stream::open(files, &**object, HEAD_LINES)?;
        let plan = Arc::new(Plan::make(&mut stream, HEAD_LINES, wanted, None)?);
        if !plan.is_empty {
            return Ok(Some(First { index, stream, plan }));
        }
    }
    Ok(None)
}

fn head(files: &Files, First { stream, plan, .. }: &First) -> Result<Option<Batch>> {
    let mut head = None;
    Cutter::new(&files.reader).cut(plan, &stream.head(), &mut |batch| {
        head.get_or_insert(batch);
        Ok(())
    })?;
    Ok(head)
}

fn describe(files: &Files, plan: &Plan, extent: &Extent) -> LogEntry {
    let what = match files.objects.len() {
        1 => format!("`{}`", plan.name),
        many => count(many as u64, "file"),
    };
    let length = match extent {
        Extent::Bytes { total, .. } => format!(" ({})", size(*total)),
        _ => String::new(),
    };
    let fields = match plan.layout.width {
        1 => "1 field".into(),
        width => format!("{width} fields, split at “{}”", escape(&plan.dialect.delimiter)),
    };
    LogEntry::info(format!("Reading {what}{length} in {fields}."))
}
