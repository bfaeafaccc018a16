//! A worker's own folder, inside one that several workers may share.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use headrace_api::{Problem, Result};
use tempfile::TempDir;

const PREFIX: &str = "headrace-worker-";

/// Removed when dropped. That of a worker that was killed is removed by the next one that starts.
pub struct WorkFolder {
    folder: TempDir,
    _lock: File,
}

impl WorkFolder {
    pub fn create(parent: &Path) -> Result<Self> {
        Self::create_in(parent).map_err(|cause| {
            Problem::unavailable(format!("{} can't be used: {cause}.", parent.display()))
                .fix("Name a folder that this user may write with --work-dir.")
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let parent = parent.canonicalize()?;
        // So that no other worker finds the new folder before it is locked.
        let turn = File::open(&parent)?;
        turn.lock()?;
        for entry in fs::read_dir(&parent)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().into()
    }

    /// The shared folder, without links.
    pub fn parent(&self) -> &Path {
        self.folder.path().parent().expect("it was made in one")
    }
}
