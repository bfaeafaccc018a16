//! Cuts a log's files into parts: within bounds, of one shape each, and in the order of their rows.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use arrow::{
    array::{AsArray, RecordBatch},
    compute::cast,
    datatypes::{DataType, Int64Type},
};
use headrace_api::{
    Problem, Result, Timestamp,
    capture::{COMMIT_TIME, RECORD_ID, Shapes},
    job::LogFile,
    problem::OrInternal,
};

use super::{Part, StoredFile, Workbench};

/// A log file, and the bounds of the rows that count.
#[derive(Debug, Clone)]
pub(super) struct Window {
    pub file: Arc<StoredFile>,
    first_record: i64,
    last_record: i64,
    last_at: Timestamp,
    above: i64,
    pub up_to: i64,
    pub before: Option<Timestamp>,
}

/// A row's record id or time, and its place in its file.
type Head = (i64, usize);

impl Window {
    pub fn above(above: i64, file: Arc<StoredFile>, facts: &LogFile) -> Self {
        let LogFile { first_record, last_record, last_at, .. } = *facts;
        Self { file, first_record, last_record, last_at, above, up_to: i64::MAX, before: None }
    }

    /// The first row from the place `from` on whose record id is above `bound`.
    fn next_above(&self, bound: i64, from: usize) -> Result<Option<Head>> {
        match self {
            _ if self.last_record <= bound => Ok(None),
            _ if self.first_record > bound => Ok(Some((self.first_record, 0))),
            _ => first_above(&self.file, RECORD_ID, bound, from),
        }
    }

    /// How many of the file's rows are early enough.
    fn end(&self) -> Result<usize> {
        let late = match self.before.filter(|&before| self.last_at >= before) {
            Some(before) => first_above(&self.file, COMMIT_TIME, before.timestamp_micros() - 1, 0)?,
            None => None,
        };
        Ok(late.map_or(self.file.data.rows as usize, |(_, place)| place))
    }
}

/// Only a file that has a bound, a new shape or another file's rows in its midst is opened.
pub(super) fn in_order(bench: &Workbench, log: &[Window], shapes: &Shapes) -> Result<Vec<Part>> {
    let (mut heads, mut parts) = (BinaryHeap::new(), Vec::new());
    for (index, window) in log.iter().enumerate() {
        bench.go_on()?;
        if let Some((record, place)) = window.next_above(window.above, 0)? {
            heads.push(Reverse((record, index, place, window.end()?)));
        }
    }
    while let Some(Reverse((record, index, place, end))) = heads.pop() {
        bench.go_on()?;
        let window = &log[index];
        if record > window.up_to || place >= end {
            continue;
        }
        let shape = shapes.0.partition_point(|shape| shape.record < record).saturating_sub(1);
        let reshape = shapes.0.get(shape + 1).map(|next| next.record);
        let rival = heads.peek().map(|Reverse((other, ..))| record.max(other - 1));
        let bound = reshape.into_iter().chain(rival).fold(window.up_to, i64::min);
        let next = window.next_above(bound, place)?;
        let rows = place..next.map_or(end, |(_, next)| next.min(end));
        parts.push(Part { file: window.file.clone(), rows, chosen: None, shape, is_log: true });
        heads.extend(next.map(|(record, place)| Reverse((record, index, place, end))));
    }
    Ok(parts)
}

/// The rows up to a record id, of log files that are known only by their names.
pub(crate) fn whole_log(
    bench: &Workbench,
    files: Vec<Arc<StoredFile>>,
    shapes: &Shapes,
    up_to: i64,
) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for file in files {
        bench.go_on()?;
        let stretches = Part::whole(file.clone(), 0).stretches()?;
        let ends = stretches.first().zip(stretches.last());
        let Some((first, last)) = ends else { continue };
        let ranges = first.range(RECORD_ID).zip(last.range(RECORD_ID));
        let ((first_record, _), (_, last_record)) =
            ranges.ok_or_else(|| Problem::internal("a log's file doesn't tell its record ids"))?;
        let (above, before, last_at) = (i64::MIN, None, Timestamp::default());
        let window = Window { file, first_record, last_record, last_at, above, up_to, before };
        parts.extend(in_order(bench, &[window], shapes)?);
    }
    Ok(parts)
}

/// For a column whose values never fall.
fn first_above(
    file: &Arc<StoredFile>,
    name: &str,
    bound: i64,
    from: usize,
) -> Result<Option<Head>> {
    let rest = Part { rows: from..file.data.rows as usize, ..Part::whole(file.clone(), 0) };
    for stretch in rest.stretches()? {
        if stretch.range(name).is_some_and(|(_, greatest)| greatest <= bound) {
            continue;
        }
        let mut place = stretch.part.rows.start;
        for batch in stretch.read_stored(&[name])? {
            let batch: RecordBatch = batch?;
            let values = cast(batch.column(0), &DataType::Int64).or_internal()?;
            let values = values.as_primitive::<Int64Type>().values();
            let index = values.partition_point(|&value| value <= bound);
            if let Some(&value) = values.get(index) {
                return Ok(Some((value, place + index)));
            }
            place += values.len();
        }
    }
    Ok(None)
}
