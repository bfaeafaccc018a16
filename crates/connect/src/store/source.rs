//! One source for every store.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    source::Check,
    sync::{FileReader, FileType, Reader},
    table::Column,
    words::grouped,
};
use tokio::task::spawn_blocking;

use super::delta::check_not_delta;
use crate::{
    Control, FoundFiles, Parallelism, Sample, Scan, Source, Team,
    file::{self, Files, Object},
    source::wrong_kind,
};

pub const MAX_FILES: usize = 100_000;

#[async_trait]
pub trait Store: Send + Sync {
    /// The data source's name, or else what kind of place this is.
    fn name(&self) -> &str;

    /// As `Source::test`. A store that is no data source has no connection to try.
    async fn test(&self) -> Vec<Check> {
        Vec::new()
    }

    /// Some paths that a reader may give.
    async fn paths(&self) -> Result<Vec<String>> {
        Err(Problem::invalid(format!("`{}` has files, and no list of them.", self.name()))
            .fix("Enter a file's path.")
            .field("source"))
    }

    /// The reader's files in order, each once.
    async fn find(&self, reader: &FileReader) -> Result<Vec<Arc<dyn Object>>>;

    /// The files of these exact paths and sizes, as a Delta log names them. It may block.
    fn named(&self, _files: Vec<(String, u64)>) -> Result<Vec<Arc<dyn Object>>> {
        Err(Problem::internal("a Delta table is wanted of a store that has no folders"))
    }
}

/// Gathers what each of a reader's paths matches.
pub struct Found {
    allow_no_match: bool,
    seen: HashSet<String>,
    pub objects: Vec<Arc<dyn Object>>,
}

impl Found {
    pub fn new(reader: &FileReader) -> Self {
        Self { allow_no_match: reader.allow_no_match, seen: HashSet::new(), objects: Vec::new() }
    }

    /// Each match comes with an address that is the same however the file was named.
    pub fn add<O: Object + 'static>(
        &mut self,
        path: &str,
        matches: impl IntoIterator<Item = (String, O)>,
    ) -> Result<()> {
        let mut matches = matches.into_iter().peekable();
        if matches.peek().is_none() && !self.allow_no_match {
            let message = format!("No file matches `{path}`.");
            return Err(Problem::new(headrace_api::ProblemKind::NotFound, message)
                .fix(
                    "Check the path: `*` stays within a folder, and `**` doesn't. If there may \
                     be no file, allow that in the reader.",
                )
                .field("paths"));
        }
        for (address, object) in matches {
            if self.seen.insert(address) {
                self.objects.push(Arc::new(object));
            }
        }
        check_count(self.objects.len())
    }
}

/// For a file that was named, and not found.
pub fn gone(path: &str) -> Problem {
    Problem::new(headrace_api::ProblemKind::NotFound, format!("The table's file `{path}` is gone."))
        .fix("VACUUM removes the files of old versions. Read a later one, or restore the file.")
        .field("paths")
}

pub fn check_count(files: usize) -> Result<()> {
    if files <= MAX_FILES {
        return Ok(());
    }
    Err(Problem::invalid(format!("More than {} files match.", grouped(MAX_FILES as u64)))
        .fix("Narrow the path, and read them in several jobs.")
        .field("paths"))
}

pub struct FileSource {
    pub store: Arc<dyn Store>,
    pub control: Control,
}

impl FileSource {
    async fn files(&self, reader: &Reader) -> Result<Files> {
        let Reader::File(reader) = reader else {
            return Err(wrong_kind(self.store.name(), reader));
        };
        let files = Files {
            objects: self.store.find(reader).await?,
            reader: (**reader).clone(),
            control: self.control.clone(),
            taken: Arc::default(),
            elsewhere: Arc::default(),
        };
        check_not_delta(&files).map(|()| files)
    }
}

#[async_trait]
impl Source for FileSource {
    async fn test(&self) -> Vec<Check> {
        self.store.test().await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        self.store.paths().await
    }

    async fn preview(&self, reader: &Reader, propose: bool) -> Result<Sample> {
        if let Reader::File(reader) = reader
            && let Some(sample) = self.preview_delta(reader, propose).await?
        {
            return Ok(sample);
        }
        let files = self.files(reader).await?;
        spawn_blocking(move || file::preview(files, propose)).await.or_internal()?
    }

    async fn find_files(&self, reader: &Reader) -> Result<FoundFiles> {
        self.files(reader).await.map(super::found::FoundFiles)
    }

    async fn scan(&self, reader: &Reader, most: Parallelism, expected: &[Column]) -> Result<Scan> {
        let expected = expected.to_vec();
        if let Reader::File(reader) = reader
            && reader.format.file_type == FileType::Delta
        {
            return self.with_delta(reader, move |table| table.scan(most, &expected)).await;
        }
        let files = self.files(reader).await?;
        spawn_blocking(move || file::scan(files, most, &expected)).await.or_internal()?
    }

    async fn scan_share(
        &self,
        reader: &Reader,
        most: Parallelism,
        expected: &[Column],
        team: &Team,
    ) -> Result<Scan> {
        if let Reader::File(reader) = reader
            && reader.format.file_type == FileType::Delta
        {
            let (mut table, expected) = (self.with_delta(reader, Ok).await?, expected.to_vec());
            table.deal(team).await?;
            return spawn_blocking(move || table.scan(most, &expected)).await.or_internal()?;
        }
        let mut found = self.find_files(reader).await?;
        found.deal(team).await?;
        found.scan(most, expected).await
    }
}
