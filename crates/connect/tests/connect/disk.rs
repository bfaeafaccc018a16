//! A folder that jobs are allowed to read and write.

use std::{fs, path::PathBuf};

use headrace_api::{
    Result,
    job::Place,
    sync::{Field, FileFormat, FileReader, FileType, Reader, Store},
    table::{Column, ColumnType},
};
use headrace_connect::{Sample, Scan, Source};
use tempfile::TempDir;

use crate::support::*;

pub struct Disk(TempDir);

impl Disk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        self.root().join(name).to_str().unwrap().into()
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn place(&self) -> Place {
        Place::Folders(vec![self.root()])
    }

    fn source(&self) -> Box<dyn Source> {
        headrace_connect::open(&self.place(), control()).unwrap()
    }

    fn reader(&self, name: &str, format: FileFormat, fields: &[Field]) -> Reader {
        Reader::File(Box::new(FileReader {
            store: Store::Folder,
            paths: vec![self.path(name)],
            format,
            columns: fields.iter().cloned().map(Into::into).collect(),
            ..FileReader::default()
        }))
    }

    pub async fn scan(
        &self,
        name: &str,
        format: FileFormat,
        fields: &[Field],
        expected: &[&str],
    ) -> Result<Scan> {
        let expected: Vec<_> =
            expected.iter().map(|name| Column::new(*name, ColumnType::String)).collect();
        self.source().scan(&self.reader(name, format, fields), EIGHT_READERS, &expected).await
    }

    pub async fn read(&self, name: &str, format: FileFormat) -> Result<Read> {
        drain(self.scan(name, format, &[], &[]).await?).await
    }

    pub async fn propose(&self, name: &str) -> Sample {
        self.source().preview(&self.reader(name, FileFormat::default(), &[]), true).await.unwrap()
    }
}

pub fn of_type(file_type: FileType) -> FileFormat {
    FileFormat { file_type, ..FileFormat::default() }
}

/// Each reject as `position: reason`, without the folder.
pub fn rejects(read: &Read) -> Vec<String> {
    let all = read.batches.iter().flat_map(|batch| &batch.rejects);
    all.map(|it| format!("{}: {}", it.position.rsplit('/').next().unwrap(), it.reason)).collect()
}
