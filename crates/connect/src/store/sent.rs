//! Uploads that are not on this machine.

use std::{
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    sync::Arc,
};

use async_trait::async_trait;
use headrace_api::{
    Result,
    job::{Seekable, StoredFile},
    sync::FileReader,
};

use super::source::{FileSource, Store};
use crate::{
    Control, Source,
    file::{Object, unreadable},
};

/// Opens an upload where it lies. Nothing is fetched until it is read, and reading fails with a
/// `Problem` inside the error.
pub type OpenUpload = Arc<dyn Fn(&StoredFile) -> Box<dyn Seekable> + Send + Sync>;

/// The connector that reads these uploads through `open`.
pub fn open_uploads(files: Vec<StoredFile>, open: OpenUpload, control: Control) -> Box<dyn Source> {
    let object = |file| Arc::new(SentFile { file, open: open.clone() }) as Arc<dyn Object>;
    let store = Arc::new(SentFiles(files.into_iter().map(object).collect()));
    Box::new(FileSource { store, control })
}

struct SentFiles(Vec<Arc<dyn Object>>);

#[async_trait]
impl Store for SentFiles {
    fn name(&self) -> &str {
        headrace_api::sync::Store::Uploads.label()
    }

    async fn find(&self, _: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        Ok(self.0.clone())
    }
}

struct SentFile {
    file: StoredFile,
    open: OpenUpload,
}

impl Object for SentFile {
    fn name(&self) -> Arc<str> {
        self.file.name.as_str().into()
    }

    fn size(&self) -> Option<u64> {
        Some(self.file.bytes)
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        Ok(Box::new(BufReader::with_capacity(64 << 10, (self.open)(&self.file))))
    }

    fn range(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = ((self.open)(&self.file), Vec::new());
        file.seek(SeekFrom::Start(range.start))
            .and_then(|_| file.take(range.end.saturating_sub(range.start)).read_to_end(&mut bytes))
            .map_err(|error| unreadable(error, &self.file.name))?;
        Ok(bytes)
    }
}
