//! Reading a whole source as text, and rows to load into a target.

use std::time::Duration;

use arrow::{
    array::{Array, ArrayRef, RecordBatch, StringArray},
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType, TimeUnit},
    util::display::{ArrayFormatter, FormatOptions},
};
use async_trait::async_trait;
use futures::future::join_all;
use headrace_api::{
    Problem, Result,
    job::{LogEntry, OpenSource, Place},
    source::{Connection, Credentials, SourceColumn},
    sync::{DatabaseReader, FileFormat, FileReader, Reader, Store, Target, Writer},
    table::{Column, ColumnType},
};
use headrace_connect::{
    Batch, Cells, Control, Destination, Parallelism, Refusal, Scan, Source, Staged, TakesOutlier,
};
use headrace_testkit::{HttpMock, TestMysql};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

pub type Row = Vec<Option<String>>;

pub const ONE_READER: Parallelism = Parallelism { readers: 1, rows_per_reader: 1 };
/// Splits even a table of a few rows.
pub const EIGHT_READERS: Parallelism = Parallelism { readers: 8, rows_per_reader: 1 };

#[derive(Debug)]
pub struct Read {
    pub columns: Vec<SourceColumn>,
    pub batches: Vec<Batch>,
    pub splits: usize,
    pub log: String,
}

impl Read {
    pub fn rows(&self) -> Vec<Row> {
        rows_of(&self.batches)
    }
}

pub fn control() -> Control {
    Control { stop: CancellationToken::new(), patience: Duration::from_secs(120) }
}

pub fn open(connection: Connection, credentials: Credentials, control: Control) -> Box<dyn Source> {
    headrace_connect::open(&place(connection, credentials), control).unwrap()
}

pub fn place(connection: Connection, credentials: Credentials) -> Place {
    Place::Source(Box::new(OpenSource::new("shop", connection, credentials)))
}

/// No listed column means all of them.
pub fn destination(place: &Place, target: Target, listed: &[&str]) -> Box<dyn Destination> {
    let columns = listed.iter().map(|name| Some(name.to_string())).collect();
    headrace_connect::destination(place, &Writer { target, columns }, control()).unwrap()
}

pub fn mysql(db: &TestMysql) -> Box<dyn Source> {
    open(db.connection(), db.credentials(), control())
}

pub fn web(mock: &HttpMock) -> Box<dyn Source> {
    open(mock.connection(), Credentials::default(), control())
}

pub fn table(name: &str) -> DatabaseReader {
    DatabaseReader { source: "shop".into(), table: name.into(), ..DatabaseReader::default() }
}

pub fn file(path: &str, format: FileFormat) -> Reader {
    Reader::File(Box::new(FileReader {
        store: Store::Http,
        source: "shop".into(),
        paths: vec![path.into()],
        format,
        ..FileReader::default()
    }))
}

pub async fn read(source: &dyn Source, reader: &Reader, parallelism: Parallelism) -> Result<Read> {
    drain(source.scan(reader, parallelism, &[]).await?).await
}

pub async fn read_table(
    db: &TestMysql,
    reader: DatabaseReader,
    readers: Parallelism,
) -> Result<Read> {
    read(&*mysql(db), &Reader::Mysql(reader), readers).await
}

/// Serves a file and reads it back.
pub async fn read_file(body: impl Into<Vec<u8>>, format: FileFormat) -> Result<Vec<Row>> {
    let mock = HttpMock::start();
    mock.file("/data", body);
    Ok(read(&*web(&mock), &file("/data", format), ONE_READER).await?.rows())
}

pub async fn drain(scan: Scan) -> Result<Read> {
    let splits = scan.splits.len();
    let reads = scan.splits.into_iter().map(|split| {
        spawn_blocking(move || {
            let mut batches = Vec::new();
            let notes = split.read(&mut |batch| {
                batches.push(batch);
                Ok(())
            })?;
            Ok((batches, notes))
        })
    });
    let parts = join_all(reads).await.into_iter().map(|joined| joined.unwrap());
    let (batches, notes): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    let log =
        scan.notes.into_iter().chain(notes.concat()).map(|note| note.message + "\n").collect();
    Ok(Read { columns: scan.columns, batches: batches.concat(), splits, log })
}

pub fn rows_of(batches: &[Batch]) -> Vec<Row> {
    let rows = |batch: &Batch| {
        let row = |row| batch.columns.iter().map(|cells| cell(cells, row)).collect();
        (0..batch.rows).map(row).collect::<Vec<Row>>()
    };
    batches.iter().flat_map(rows).collect()
}

pub fn cell(Cells { values, outliers }: &Cells, row: usize) -> Option<String> {
    if let Some(outliers) = outliers.as_ref().filter(|outliers| outliers.is_valid(row)) {
        return Some(format!("outlier {}", outliers.value(row)));
    }
    let formatter = ArrayFormatter::try_new(values, &FormatOptions::new()).unwrap();
    values.is_valid(row).then(|| formatter.value(row).to_string())
}

/// Rows as a test writes them, with `NULL` for NULL.
pub fn rows<const N: usize>(rows: &[[&str; N]]) -> Vec<Row> {
    let cell = |text: &&str| (*text != "NULL").then(|| text.to_string());
    rows.iter().map(|row| row.iter().map(cell).collect()).collect()
}

pub fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort();
    rows
}

/// SQL for a derived table whose column `n` holds 0 to `count - 1`, for up to a million.
pub fn numbers(count: u32) -> String {
    let digit = (0..10).map(|d| format!("SELECT {d} d")).collect::<Vec<_>>().join(" UNION ALL ");
    let places = 0..=(count - 1).ilog10();
    let sum: Vec<_> = places.clone().map(|p| format!("p{p}.d * {}", 10_u32.pow(p))).collect();
    let from: Vec<_> = places.map(|p| format!("({digit}) p{p}")).collect();
    let (sum, from) = (sum.join(" + "), from.join(", "));
    format!("(SELECT {sum} AS n FROM {from} WHERE {sum} < {count}) numbers")
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, field: &str, words: &str) {
    let problem = outcome.expect_err(words);
    assert!(problem.to_string().contains(words), "`{words}` is not in: {problem}");
    assert_eq!(problem.field.as_deref(), Some(field), "{problem}");
    assert!(problem.fix.is_some(), "no fix in: {problem}");
}

/// Rows in memory, given as text. Unlike a job's, they must all fit the types that are asked for,
/// or be an outlier that the target takes, written as `outlier 0000-00-00`.
#[derive(Default)]
pub struct TestRows {
    pub columns: Vec<SourceColumn>,
    pub rows: Vec<Row>,
    pub batch_rows: usize,
    /// `refuse` and `confirm` fail once more rows than this are refused.
    pub dirty_limit: usize,
    /// `next` fails once it has given this many rows.
    pub fail_after: Option<usize>,
    pub deny_confirm: bool,
    /// What the target asked for.
    pub converted_to: Vec<Column>,
    pub refusals: Vec<Refusal>,
    pub confirms: usize,
    /// Whether `confirm` was called before the last batch.
    pub confirmed_early: bool,
    pub given: usize,
}

impl TestRows {
    /// Text columns of these names, with no dirty-row limit. A BINARY value is its text's bytes.
    pub fn new(names: &[&str], rows: Vec<Row>) -> Self {
        let column = |name: &&str| SourceColumn::new(*name, "text", ColumnType::String);
        let columns = names.iter().map(column).collect();
        Self { columns, rows, batch_rows: 8192, dirty_limit: usize::MAX, ..Self::default() }
    }

    pub async fn load_into(&mut self, target: &dyn Destination) -> Result<Vec<LogEntry>> {
        target.columns().await?;
        target.load(self).await
    }

    /// The numbers of the refused rows, in order.
    pub fn refused(&self) -> Vec<u64> {
        let mut rows: Vec<_> = self.refusals.iter().map(|refusal| refusal.row).collect();
        rows.sort_unstable();
        rows
    }

    fn check_limit(&self) -> Result<()> {
        match self.refusals.len() > self.dirty_limit {
            true => Err(Problem::invalid("There are too many dirty rows.")),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Staged for TestRows {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn convert_to(&mut self, columns: Vec<Column>) -> Result<()> {
        assert!(self.converted_to.is_empty(), "the types are chosen once");
        assert_eq!(columns.len(), self.columns.len());
        self.converted_to = columns;
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(cells) = self.next_with_outliers(|_, _| false).await? else { return Ok(None) };
        let names = self.converted_to.iter().map(|column| &column.name);
        let arrays = names.zip(cells.into_iter().map(|cells| cells.values));
        Ok(Some(RecordBatch::try_from_iter(arrays).unwrap()))
    }

    async fn next_with_outliers(&mut self, takes: TakesOutlier) -> Result<Option<Vec<Cells>>> {
        if self.fail_after.is_some_and(|rows| self.given >= rows) {
            return Err(Problem::internal("the staged rows are lost"));
        }
        let rows = &self.rows[self.given..self.rows.len().min(self.given + self.batch_rows)];
        self.given += rows.len();
        let cells = |(index, Column { column_type, .. }): (usize, &Column)| {
            let texts = || rows.iter().map(|row| row[index].as_deref());
            let outliers: StringArray = texts()
                .map(|text| {
                    text?.strip_prefix("outlier ").filter(|text| takes(column_type.clone(), text))
                })
                .collect();
            let rest =
                texts().zip(&outliers).map(|(text, outlier)| text.filter(|_| outlier.is_none()));
            let values = typed(&rest.collect(), column_type.clone());
            Cells { values, outliers: (outliers.null_count() < rows.len()).then_some(outliers) }
        };
        Ok((!rows.is_empty()).then(|| self.converted_to.iter().enumerate().map(cells).collect()))
    }

    fn refuse(&mut self, refusal: Refusal) -> Result<()> {
        assert!(refusal.row < self.given as u64, "{refusal:?} was never given");
        self.refusals.push(refusal);
        self.check_limit()
    }

    async fn confirm(&mut self) -> Result<()> {
        self.confirmed_early |= self.given < self.rows.len();
        self.check_limit()?;
        if self.deny_confirm {
            return Err(Problem::cancelled());
        }
        self.confirms += 1;
        Ok(())
    }
}

fn typed(text: &StringArray, column_type: ColumnType) -> ArrayRef {
    let data_type = match column_type {
        ColumnType::Json | ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Struct(_) => {
            DataType::Utf8
        }
        ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => DataType::Utf8,
        ColumnType::TinyInt => DataType::Int8,
        ColumnType::SmallInt => DataType::Int16,
        ColumnType::Int => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::Binary => DataType::Binary,
        ColumnType::Date => DataType::Date32,
        ColumnType::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
    };
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(text, &data_type, &strict).unwrap()
}
