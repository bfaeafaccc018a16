//! Reading a whole source as text.

use std::time::Duration;

use arrow::{
    array::Array,
    util::display::{ArrayFormatter, FormatOptions},
};
use futures::future::join_all;
use headrace_api::{
    Result,
    job::OpenSource,
    source::{Connection, Credentials, SourceColumn},
    sync::{FileFormat, HttpFileReader, DatabaseReader, Reader},
};
use headrace_connect::{Batch, Cells, Control, Parallelism, Scan, Source};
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
    headrace_connect::open(&OpenSource { name: "shop".into(), connection, credentials }, control)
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
    Reader::HttpFile(HttpFileReader {
        source: "shop".into(),
        path: path.into(),
        format,
        columns: vec![],
    })
}

pub async fn read(source: &dyn Source, reader: &Reader, parallelism: Parallelism) -> Result<Read> {
    drain(source.scan(reader, parallelism).await?).await
}

pub async fn read_table(db: &TestMysql, reader: DatabaseReader, readers: Parallelism) -> Result<Read> {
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

fn cell(Cells { values, outliers }: &Cells, row: usize) -> Option<String> {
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
