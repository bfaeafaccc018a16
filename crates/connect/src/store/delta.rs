//! Finding a Delta table's log, and its files, in a store.

use std::sync::Arc;

use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    sync::{FileFormat, FileReader, FileType, Store},
};
use tokio::task::spawn_blocking;

use super::{pattern::has_wildcards, source::FileSource};
use crate::{
    Sample,
    file::{
        Files, Object,
        lake::{
            Lake,
            delta::{self, LOG_FOLDER},
        },
    },
};

impl FileSource {
    /// Gives the reader's table to `read`, which may block.
    pub(super) async fn with_delta<T: Send + 'static>(
        &self,
        reader: &FileReader,
        read: impl FnOnce(Lake) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        reader.check_delta()?;
        let (objects, store) = (self.delta_log(reader).await?, self.store.clone());
        let (reader, control) = (reader.clone(), self.control.clone());
        let (taken, elsewhere) = Default::default();
        let log = Files { objects, reader, control, taken, elsewhere };
        let open = move || read(delta::open(log, &|files| store.named(files))?);
        spawn_blocking(open).await.or_internal()?
    }

    /// `None` if the reader names other files.
    pub(super) async fn preview_delta(
        &self,
        reader: &FileReader,
        propose: bool,
    ) -> Result<Option<Sample>> {
        let is_delta = match propose {
            true => self.is_delta(reader).await,
            false => reader.format.file_type == FileType::Delta,
        };
        if !is_delta {
            return Ok(None);
        }
        let FileFormat { version, partitions, .. } = reader.format.clone();
        let format =
            FileFormat { file_type: FileType::Delta, version, partitions, ..FileFormat::default() };
        let reader = FileReader { format: format.clone(), ..reader.clone() };
        let sample = self.with_delta(&reader, Lake::preview).await?;
        Ok(Some(Sample { proposed: propose.then_some(format), ..sample }))
    }

    async fn is_delta(&self, reader: &FileReader) -> bool {
        matches!(reader.store, Store::S3 | Store::Folder)
            && matches!(&reader.paths[..], [path] if !has_wildcards(path))
            && self.delta_log(reader).await.is_ok_and(|log| !log.is_empty())
    }

    async fn delta_log(&self, reader: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        let log = format!("{}{LOG_FOLDER}/0*", delta::folder_of(&reader.paths.concat()));
        let log = FileReader { paths: vec![log], allow_no_match: true, ..reader.clone() };
        self.store.find(&log).await
    }
}

/// Read as plain Parquet, a Delta table's folder would also give the rows that were removed.
pub fn check_not_delta(files: &Files) -> Result<()> {
    let log = format!("{LOG_FOLDER}/");
    let is_meant = files.reader.paths.iter().any(|path| path.contains(LOG_FOLDER));
    let table = |object: &Arc<dyn Object>| Some(object.name().split_once(&log)?.0.to_owned());
    match files.objects.iter().find_map(table) {
        Some(table) if !is_meant && files.reader.format.file_type == FileType::Parquet => {
            Err(Problem::invalid(format!("`{table}` is a Delta table."))
                .fix("Name that folder, and set the file type to `delta`.")
                .field("format.file_type"))
        }
        _ => Ok(()),
    }
}
