//! Making files durable, and reporting the disk's failures.

use std::{error::Error, fs::File, io, path::Path};

use headrace_api::{Problem, job::Storage};

/// Syncs `folder` and those above it in the data directory, so that new names survive a power cut.
pub(crate) fn sync_folders(storage: &Storage, folder: &Path) -> io::Result<()> {
    let mut folders = folder.ancestors().take_while(|folder| folder.starts_with(&storage.root));
    folders.try_for_each(|folder| File::open(folder)?.sync_all())
}

pub(crate) fn write_failed(what: &str, error: impl Error) -> Problem {
    Problem::internal(format!("can't write {what}: {error}."))
        .fix("Check the free space and the permissions of the data directory.")
}
