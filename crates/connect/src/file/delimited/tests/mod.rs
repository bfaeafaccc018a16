mod chunks;
mod formats;
mod untidy;

use std::io::{BufRead, Cursor};

use arrow::array::{Array, AsArray};
use headrace_api::{
    sync::{Field, FileFormat, FileReader, FileType},
    table::ColumnType,
};

use super::*;
use crate::{Control, file::Object};

type Table = Vec<Vec<String>>;

struct InMemory(Arc<str>, Vec<u8>);

impl Object for InMemory {
    fn name(&self) -> Arc<str> {
        self.0.clone()
    }

    fn size(&self) -> Option<u64> {
        Some(self.1.len() as u64)
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        Ok(Box::new(Cursor::new(self.1.clone())))
    }
}

#[derive(Clone)]
struct Job {
    format: FileFormat,
    fields: Vec<Field>,
    expected: Vec<Column>,
    chunk_bytes: usize,
}

#[derive(Debug, Default)]
struct Found {
    names: Vec<String>,
    /// In the order of their files and lines.
    rows: Table,
    lines: Vec<u64>,
    /// Each as its position and its reason.
    rejects: Vec<String>,
    log: String,
}

fn csv() -> Job {
    Job {
        format: FileFormat::default(),
        fields: vec![],
        expected: vec![],
        chunk_bytes: CHUNK_BYTES,
    }
}

fn text(delimiter: &str) -> Job {
    csv().with(|format| (format.file_type, format.delimiter) = (FileType::Text, delimiter.into()))
}

fn lines() -> Job {
    csv().with(|format| format.file_type = FileType::Lines)
}

fn table<const N: usize>(rows: &[[&str; N]]) -> Table {
    rows.iter().map(|row| row.map(String::from).to_vec()).collect()
}

impl Job {
    fn with(mut self, change: impl FnOnce(&mut FileFormat)) -> Self {
        change(&mut self.format);
        self
    }

    fn header(self) -> Self {
        self.with(|format| format.header = true)
    }

    fn null(self, text: &str) -> Self {
        self.with(|format| format.null_text = Some(text.into()))
    }

    fn encoded(self, encoding: &str) -> Self {
        self.with(|format| format.encoding = encoding.into())
    }

    fn listing(self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect(), ..self }
    }

    fn filling(self, columns: &[(&str, ColumnType)]) -> Self {
        Self {
            expected: columns.iter().map(|(name, kind)| Column::new(*name, kind.clone())).collect(),
            ..self
        }
    }

    fn files(&self, bodies: &[impl AsRef<[u8]>]) -> Files {
        let object = |(index, body): (usize, &[u8])| {
            Arc::new(InMemory(format!("{index}.csv").into(), body.into())) as Arc<dyn Object>
        };
        let columns = self.fields.iter().cloned().map(Into::into).collect();
        Files {
            objects: bodies.iter().map(AsRef::as_ref).enumerate().map(object).collect(),
            reader: FileReader { format: self.format.clone(), columns, ..FileReader::default() },
            control: Control { stop: Default::default(), patience: std::time::Duration::MAX },
            elsewhere: Default::default(),
            taken: Arc::default(),
        }
    }

    fn read(&self, body: impl AsRef<[u8]>) -> Result<Found> {
        self.read_all(&[body])
    }

    fn read_all(&self, bodies: &[impl AsRef<[u8]>]) -> Result<Found> {
        let most = Parallelism { readers: 3, rows_per_reader: 1 };
        let scan = scan_in_chunks(self.files(bodies), most, &self.expected, self.chunk_bytes)?;
        let drain = |split: Box<dyn crate::Split>| {
            let mut batches = Vec::new();
            let notes = split.read(&mut |batch| {
                batches.push(batch);
                Ok(())
            })?;
            Ok((batches, notes))
        };
        let parts: Vec<(Vec<Batch>, Vec<LogEntry>)> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                scan.splits.into_iter().map(|split| scope.spawn(move || drain(split))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<_>>()
        })?;
        let names = scan.columns.into_iter().map(|column| column.name).collect();
        let (mut found, mut rows) = (Found { names, ..Found::default() }, Vec::new());
        for batch in parts.iter().flat_map(|(batches, _)| batches) {
            let crate::Origin::Lines { file, lines } = &batch.origin else { panic!("no lines") };
            for (row, line) in lines.iter().enumerate() {
                let value = |cells: &crate::Cells| {
                    let texts = cells.values.as_string::<i32>();
                    if texts.is_null(row) { "NULL" } else { texts.value(row) }.to_owned()
                };
                rows.push((
                    file.clone(),
                    *line,
                    batch.columns.iter().map(value).collect::<Vec<_>>(),
                ));
            }
            found
                .rejects
                .extend(batch.rejects.iter().map(|r| format!("{}: {}", r.position, r.reason)));
        }
        rows.sort();
        (found.lines, found.rows) = rows.into_iter().map(|(_, line, row)| (line, row)).unzip();
        let notes = scan.notes.iter().chain(parts.iter().flat_map(|(_, notes)| notes));
        found.log = notes.map(|note| note.message.as_str()).collect::<Vec<_>>().join("\n");
        Ok(found)
    }
}

#[track_caller]
fn assert_refused(outcome: Result<Found>, field: &str, words: &str) {
    let problem = outcome.expect_err(words);
    assert!(problem.message.contains(words), "{words}: {problem}");
    assert_eq!(problem.field.as_deref(), Some(field), "{problem}");
}
