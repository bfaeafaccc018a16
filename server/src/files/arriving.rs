//! A file that the server is being sent.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use headrace_api::job::JobFile;
use headrace_warehouse::depot::{NewFile, Shelf};
use tempfile::NamedTempFile;

use super::Files;

/// It gets its name only once it is whole, and leaves nothing if it is dropped. Its calls block.
pub enum Arriving {
    Disk {
        draft: NamedTempFile,
        path: PathBuf,
        /// Its folder, if it has to survive a power cut.
        lasting: Option<Shelf>,
    },
    Bucket(NewFile),
}

impl Files {
    /// Begins a file, which replaces any of its name: that is a call that has been repeated.
    pub fn create(&self, file: &JobFile) -> io::Result<Arriving> {
        if self.depot.store().is_some() {
            return self.shelf_of(file).create(&file.name()).map(Arriving::Bucket);
        }
        let path = file.path(&self.depot);
        let mut folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        // Upkeep would take it for a file that is no longer wanted, since it has no row yet.
        if let JobFile::Upload(_) = file {
            folder = self.unfinished_uploads();
            fs::create_dir_all(&folder)?;
        }
        // It is named like the file, so upkeep removes what a crash leaves of it.
        let (start, mut draft) = (format!("{}.", file.name()), tempfile::Builder::new());
        if let JobFile::Table { .. } = file {
            // Other engines read it as they do the files of the server's own runners.
            draft.suffix(".parquet").permissions(Permissions::from_mode(0o666));
        }
        let draft = draft.prefix(&start).tempfile_in(folder)?;
        let is_lasting = matches!(file, JobFile::Table { .. } | JobFile::DirtyRows(_));
        Ok(Arriving::Disk { draft, path, lasting: is_lasting.then(|| self.shelf_of(file)) })
    }

    pub(super) fn unfinished_uploads(&self) -> PathBuf {
        self.depot.root.join("uploads")
    }
}

impl Arriving {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Disk { draft, .. } => draft.write_all(bytes),
            Self::Bucket(file) => file.write_all(bytes),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Disk { draft, path, lasting: None } => Ok(draft.persist(path).map(drop)?),
            Self::Disk { draft, path, lasting: Some(folder) } => {
                draft.as_file().sync_all()?;
                draft.persist(path)?;
                folder.sync()
            }
            Self::Bucket(file) => file.finish(),
        }
    }
}
