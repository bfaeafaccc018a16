//! Plays a stream and upkeep for one captured table, whose values are all whole numbers.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, Int64Array, RecordBatch, RecordBatchReader},
    compute::cast,
};
use chrono::DateTime;
use chrono_tz::{Asia::Shanghai, Tz};
use headrace_api::{
    Timestamp, Uuid,
    capture::{Descent, Facet, LogPartition, Shape, Shapes},
    job::*,
    source::SourceColumn,
    table::ColumnType,
};
use headrace_warehouse::{
    capture::{Folder, LogKind, LogRows, LogWriter, State, Workbench},
    compact, text,
    types::arrow_type,
};
use parquet::arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReader};

use crate::warehouse::{Capture, SCHEMA, Warehouse};

pub const SECOND: i64 = 1_000_000;

pub type Row = Vec<Option<i64>>;
/// The old row and the new.
pub type Change = (Option<Row>, Option<Row>);

pub struct Table<'a> {
    warehouse: &'a Warehouse,
    pub bench: Workbench,
    pub capture: Capture,
    /// Gives snapshots and log files row groups as small as this.
    pub group_rows: Option<usize>,
    /// In whose folder the checkpoints lie.
    id: Uuid,
}

pub fn at(micros: i64) -> Timestamp {
    DateTime::from_timestamp_micros(micros).unwrap()
}

/// On the workspace's clock, in quotes.
pub fn quoted(micros: i64) -> String {
    at(micros).with_timezone(&Shanghai).format("'%Y-%m-%d %H:%M:%S%.6f'").to_string()
}

pub fn column(name: &str, kind: ColumnType, primary_key: bool) -> SourceColumn {
    SourceColumn { primary_key, ..SourceColumn::new(name, "", kind) }
}

pub fn row<const N: usize>(values: [i64; N]) -> Row {
    values.map(Some).into()
}

pub fn arrays(shape: &Shape, rows: &[Row]) -> Vec<ArrayRef> {
    let array = |index: usize| {
        let values: ArrayRef = Arc::new(Int64Array::from_iter(rows.iter().map(|row| row[index])));
        cast(&values, &arrow_type(&shape.columns[index].column_type)).unwrap()
    };
    (0..shape.columns.len()).map(array).collect()
}

pub fn rows_of(columns: &[ArrayRef]) -> Vec<Row> {
    let value = |values, row| text::cell(values, row, Tz::UTC).map(|it| it.parse().unwrap());
    let row = |row| columns.iter().map(|values| value(values.as_ref(), row)).collect();
    (0..columns[0].len()).map(row).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub fn state_rows(state: &State) -> Vec<Row> {
    sorted(state.rows().unwrap().flat_map(|batch| rows_of(batch.unwrap().columns())).collect())
}

impl Warehouse {
    /// In the order of the answer.
    #[track_caller]
    pub fn numbers(&self, query: &str) -> Vec<Row> {
        let rows = self.sql(query).unwrap().pages.into_iter().flat_map(|page| page.rows);
        let number = |cell: Option<String>| cell.map(|text| text.parse().unwrap());
        rows.map(|row| row.into_iter().map(number).collect()).collect()
    }
}

impl<'a> Table<'a> {
    /// It has no rows at the time `since`.
    pub fn new(warehouse: &'a Warehouse, name: &str, columns: &[SourceColumn], since: i64) -> Self {
        let none = Shapes::default();
        let shape = none.next(0, at(since), columns, none.descents_by_name(columns));
        let [id, capture, base, log, job] = [(); 5].map(|()| Uuid::now_v7());
        let files = CaptureFiles {
            capture,
            target: name.into(),
            stream: Uuid::nil(),
            shapes: Shapes(vec![shape]),
            partition_by: LogPartition::Minute,
            start: Checkpoint { table: base, shape: 0, record: 0, at: at(since), files: vec![] },
            log,
            log_version: 0,
            log_files: Vec::new(),
            last_record: 0,
            before: None,
            sight: Default::default(),
        };
        let bench = Workbench::new(&warehouse.storage, job, &warehouse.stop);
        let capture = Capture { files, checkpoints: Vec::new(), lagging_at: None, next_base: None };
        let table = Self { warehouse, bench, capture, group_rows: None, id };
        table.publish();
        table
    }

    pub fn shape(&self) -> &Shape {
        self.capture.files.shapes.0.last().unwrap()
    }

    pub fn files(&self, moment: CaptureMoment) -> CaptureFiles {
        self.capture.clone().read(Facet::State, moment)
    }

    pub fn state(&self) -> State {
        State::of(&self.bench, &self.files(CaptureMoment::Latest))
    }

    /// Writes batches of so many rows.
    pub fn copy(&self, into: Folder, rows: &[Row], batch: usize) -> Vec<DataFile> {
        let mut writer = self.bench.state_writer(into, "copy", self.shape());
        for rows in rows.chunks(batch) {
            let names = self.shape().columns.iter().map(|column| &column.stored);
            let columns = names.zip(arrays(self.shape(), rows));
            writer.write(&RecordBatch::try_from_iter(columns).unwrap()).unwrap();
        }
        let mut files = writer.finish().unwrap();
        files.iter_mut().for_each(|file| self.regroup(into, file));
        files
    }

    fn regroup(&self, folder: Folder, file: &mut DataFile) {
        let Some(rows) = self.group_rows else { return };
        let shelf = self.bench.shelf(folder);
        let batches =
            ParquetRecordBatchReader::try_new(shelf.get(&file.name).unwrap(), rows).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batches.schema(), None).unwrap();
        for batch in batches {
            writer.write(&batch.unwrap()).and_then(|()| writer.flush()).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        file.bytes = bytes.len() as u64;
        shelf.put(&file.name, bytes.into()).unwrap();
    }

    pub fn snapshot(&mut self, rows: &[Row], batch: usize) {
        let base = Folder::Table(self.capture.files.start.table);
        self.capture.files.start.files = self.copy(base, rows, batch);
        self.publish();
    }

    /// Writes changes with their commit times, and tells the catalog nothing.
    pub fn stage(&mut self, changes: &[(i64, Change)]) -> Vec<LogFile> {
        let (mut log, mut rows) = (LogRows::default(), Vec::new());
        for (time, change) in changes {
            self.capture.files.last_record += 1;
            let images = match change {
                (Some(old), Some(new)) => vec![(LogKind::Before, old), (LogKind::After, new)],
                (Some(old), None) => vec![(LogKind::Delete, old)],
                (None, new) => vec![(LogKind::Insert, new.as_ref().unwrap())],
            };
            for (kind, row) in images {
                log.records.push(self.capture.files.last_record);
                log.times.push(*time);
                log.kinds.push(kind);
                rows.push(row.clone());
            }
        }
        let (files, shape) = (&self.capture.files, self.shape());
        let mut writer =
            LogWriter::new(&self.bench, files.log, "log", shape, files.partition_by, Shanghai);
        writer.write(&LogRows { columns: arrays(shape, &rows), ..log }).unwrap();
        let mut staged = writer.finish().unwrap();
        staged.iter_mut().for_each(|it| self.regroup(Folder::Table(files.log), &mut it.file));
        staged
    }

    pub fn append(&mut self, staged: Vec<LogFile>) {
        self.capture.files.log_files.extend(staged);
        self.publish();
    }

    pub fn commit(&mut self, changes: &[(i64, Change)]) {
        let staged = self.stage(changes);
        self.append(staged);
    }

    pub fn reshape(&mut self, time: i64, columns: &[SourceColumn], descents: Vec<Descent>) {
        let files = &mut self.capture.files;
        files.last_record += 1;
        files.shapes.0.push(files.shapes.next(files.last_record, at(time), columns, descents));
        self.publish();
    }

    /// Makes a checkpoint of all changes up to this time, here or as a job.
    pub fn fold(&mut self, time: i64, as_job: bool) -> Folded {
        let files = self.files(CaptureMoment::Latest);
        let work = Work::Fold { files: files.clone().into(), into: self.id };
        let folded = match as_job.then(|| self.warehouse.run(Uuid::now_v7(), work).unwrap()) {
            Some(Output::Folded(folded)) => folded,
            Some(other) => panic!("{other:?}"),
            None => self.state().fold(Folder::Table(self.id)).unwrap(),
        };
        let kept = files.start.files.into_iter().filter(|file| folded.kept.contains(&file.name));
        self.capture.checkpoints.push(Checkpoint {
            table: self.id,
            shape: files.shapes.0.len() - 1,
            record: files.last_record,
            at: at(time),
            files: kept.chain(folded.files.clone()).collect(),
        });
        self.publish();
        folded
    }

    /// Joins some log files of the last one's partition, unless their records are interleaved.
    pub fn compact(&mut self, mut is_picked: impl FnMut() -> bool) {
        let CaptureFiles { log, log_files, shapes, partition_by, .. } = &mut self.capture.files;
        let Some(partition) = log_files.last().map(|it| it.file.partition.clone()) else { return };
        let mut reached = 0;
        let picked = log_files.extract_if(.., |it| {
            let joins = it.file.partition == partition && it.first_record > reached && is_picked();
            reached = if joins { it.last_record } else { reached };
            joins
        });
        let picked: Vec<_> = picked.collect();
        let Some((first, last)) = picked.first().zip(picked.last()) else { return };
        let definition = shapes.stored_definition("t", Facet::Log, *partition_by);
        let table = TableRef { id: *log, schema: SCHEMA.into(), definition, layout: 0 };
        let group = picked.iter().map(|it| it.file.clone()).collect();
        let write = compact(&self.bench.storage, self.bench.job, &table, &[group], || Ok(()));
        let (file, LogFile { first_record, first_at, .. }) =
            (write.unwrap().files.remove(0), first);
        log_files.push(LogFile { file, first_record: *first_record, first_at: *first_at, ..*last });
        log_files.sort_by_key(|it| it.first_record);
        self.publish();
    }

    pub fn publish(&self) {
        let (files, catalog) = (&self.capture.files, &self.warehouse.catalog);
        for (&facet, id) in
            Facet::ALL.iter().zip([self.id, files.start.table, files.log, files.capture])
        {
            let definition =
                files.shapes.definition(files.capture, &files.target, facet, files.partition_by);
            let logged = files.log_files.iter().filter(|_| facet == Facet::Log);
            let logged = Vec::from_iter(logged.map(|it| it.file.clone()));
            let mut partitions = sorted(logged.iter().map(|it| it.partition.clone()).collect());
            partitions.dedup();
            let table = TableRef { id, schema: SCHEMA.into(), definition, layout: 0 };
            let snapshot = TableSnapshot {
                table,
                version: 0,
                partitions,
                files: logged,
                sight: Default::default(),
            };
            catalog.tables.lock().unwrap().insert(facet.name(&files.target), snapshot);
        }
        catalog.captures.lock().unwrap().insert(files.target.clone(), self.capture.clone());
    }
}
