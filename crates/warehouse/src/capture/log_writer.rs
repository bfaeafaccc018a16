//! Stages changes as files of a log.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray},
    buffer::OffsetBuffer,
    datatypes::SchemaRef,
};
use chrono::{DateTime, Datelike, Timelike};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    capture::{LogPartition, Shape, log_columns},
    job::{DataFile, LogFile},
    problem::OrInternal,
};

use super::{Folder, Workbench};
use crate::{PartitionWriter, types::schema_of};

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;

/// An update is two rows with one record id, `Before` and then `After`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    Insert,
    Before,
    After,
    Delete,
}

/// Each part has an entry for each row. Neither record ids nor times ever fall.
#[derive(Debug, Clone, Default)]
pub struct LogRows {
    pub records: Vec<i64>,
    /// Commit times, in microseconds since 1970.
    pub times: Vec<i64>,
    pub kinds: Vec<LogKind>,
    /// In the order and the types of the shape.
    pub columns: Vec<ArrayRef>,
}

/// Takes the rows of one shape. One that is dropped unfinished removes its files.
pub struct LogWriter {
    writer: PartitionWriter,
    schema: SchemaRef,
    levels: usize,
    zone: Tz,
    partition: Vec<String>,
    /// The first and the last row of each file.
    spans: Vec<[Stamp; 2]>,
}

#[derive(Clone, Copy)]
struct Stamp {
    record: i64,
    at: Timestamp,
}

impl LogWriter {
    /// Writes into the folder of the table `log`. `name` is for messages.
    pub fn new(
        bench: &Workbench,
        log: Uuid,
        name: &str,
        shape: &Shape,
        partition_by: LogPartition,
        zone: Tz,
    ) -> Self {
        let levels = partition_by.columns().len();
        Self { levels, zone, ..Self::in_folder(bench, Folder::Table(log), name, shape) }
    }

    /// Writes into `Folder::Scratch(folder)`, without partitions.
    pub fn scratch(bench: &Workbench, folder: Uuid, name: &str, shape: &Shape) -> Self {
        Self::in_folder(bench, Folder::Scratch(folder), name, shape)
    }

    fn in_folder(bench: &Workbench, folder: Folder, name: &str, shape: &Shape) -> Self {
        let columns = [log_columns().to_vec(), shape.stored_columns()].concat();
        let (writer, schema) = (bench.writer(folder, name, &columns), schema_of(&columns));
        Self { writer, schema, levels: 0, zone: Tz::UTC, partition: Vec::new(), spans: Vec::new() }
    }

    pub fn write(&mut self, rows: &LogRows) -> Result<()> {
        let batch = self.batch(rows)?;
        let mut start = 0;
        while let Some(time) = rows.times.get(start) {
            // Clocks differ by whole minutes, so a partition can end only where a minute does.
            let next_minute = (time.div_euclid(MINUTE) + 1) * MINUTE;
            let end = rows.times.partition_point(|&time| time < next_minute);
            self.append(rows, &batch, start..end)?;
            start = end;
        }
        Ok(())
    }

    /// The encoded rows that wait in memory, which are at most 8 MiB and a batch.
    pub fn held_bytes(&self) -> usize {
        self.writer.held_bytes()
    }

    /// Gives the files in the order of their rows. In a table's folder they are on disk by then.
    pub fn finish(self) -> Result<Vec<LogFile>> {
        Ok(described(self.writer.finish()?, self.spans))
    }

    /// Like [`Self::finish`] for each, but waits for the disk together.
    pub fn finish_all(writers: Vec<Self>) -> Result<Vec<Vec<LogFile>>> {
        let (writers, spans): (Vec<_>, Vec<_>) =
            writers.into_iter().map(|it| (it.writer, it.spans)).unzip();
        let files = PartitionWriter::finish_all(writers)?;
        Ok(files.into_iter().zip(spans).map(|(files, spans)| described(files, spans)).collect())
    }

    fn batch(&self, rows: &LogRows) -> Result<RecordBatch> {
        let last = self.spans.last().map(|[_, last]| last);
        let records = last.map(|it| it.record).into_iter().chain(rows.records.iter().copied());
        let times = last.map(|it| it.at.timestamp_micros()).into_iter();
        if !records.is_sorted() || !times.chain(rows.times.iter().copied()).is_sorted() {
            return Err(Problem::internal("a log's rows are out of order"));
        }
        let offsets = OffsetBuffer::from_repeated_length(1, rows.kinds.len());
        // A letter for each kind, in their order.
        let flag = |letters: &[u8; 4]| -> ArrayRef {
            let letters = Vec::from_iter(rows.kinds.iter().map(|&kind| letters[kind as usize]));
            Arc::new(StringArray::new(offsets.clone(), letters.into(), None))
        };
        let own: [ArrayRef; 6] = [
            Arc::new(Int64Array::from(rows.records.clone())),
            flag(b"IUUD"),
            Arc::new(Int64Array::from_iter_values(rows.times.iter().map(|t| t.div_euclid(SECOND)))),
            flag(b"NYNY"),
            flag(b"YNYN"),
            Arc::new(TimestampMicrosecondArray::from(rows.times.clone()).with_timezone("UTC")),
        ];
        RecordBatch::try_new(self.schema.clone(), [&own, &rows.columns[..]].concat()).or_internal()
    }

    fn append(&mut self, rows: &LogRows, batch: &RecordBatch, range: Range<usize>) -> Result<()> {
        let stamp = |row: usize| {
            let at = DateTime::from_timestamp_micros(rows.times[row]);
            let at = at.ok_or_else(|| Problem::internal("a commit time is out of range"));
            at.map(|at| Stamp { record: rows.records[row], at })
        };
        let (first, last) = (stamp(range.start)?, stamp(range.end - 1)?);
        let partition = self.partition_of(first.at);
        if partition != self.partition {
            self.writer.switch_to(partition.clone())?;
            self.partition = partition;
        }
        self.writer.write(&batch.slice(range.start, range.len()))?;
        match self.spans.get_mut(self.writer.files_begun() - 1) {
            Some([_, end]) => *end = last,
            None => self.spans.push([first, last]),
        }
        Ok(())
    }

    fn partition_of(&self, at: Timestamp) -> Vec<String> {
        let at = at.with_timezone(&self.zone);
        let parts = [at.month(), at.day(), at.hour(), at.minute()].into_iter();
        let parts = parts.map(|part| format!("{part:02}"));
        [format!("{:04}", at.year())].into_iter().chain(parts).take(self.levels).collect()
    }
}

fn described(files: Vec<DataFile>, spans: Vec<[Stamp; 2]>) -> Vec<LogFile> {
    let describe = |(file, [first, last]): (DataFile, [Stamp; 2])| LogFile {
        file,
        first_record: first.record,
        last_record: last.record,
        first_at: first.at,
        last_at: last.at,
    };
    files.into_iter().zip(spans).map(describe).collect()
}
