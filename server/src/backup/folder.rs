//! A folder that a backup or a restore fills.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use headrace_api::{Problem, Result};
use headrace_control::read_or_create;

/// It was empty, and is for its owner alone. Unless it is kept, it is emptied again when dropped.
pub struct NewFolder {
    /// Absolute.
    pub path: PathBuf,
    is_kept: bool,
    /// Keeps a second command from finding it empty too.
    _lock: File,
}

impl NewFolder {
    pub fn create(folder: &Path) -> Result<Self> {
        let open = || {
            fs::create_dir_all(folder)?;
            let lock = File::open(folder)?;
            let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
            Ok((folder.canonicalize()?, lock, is_taken || !contents(folder)?.is_empty()))
        };
        let (path, lock, is_used) = open().map_err(|cause| unusable(folder, &cause))?;
        if is_used {
            return Err(Problem::conflict(format!("{} is not empty.", folder.display()))
                .fix("Name a new folder. Nothing is ever overwritten."));
        }
        fs::set_permissions(&path, Permissions::from_mode(0o700))
            .and_then(|()| path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all()))
            .map_err(|cause| unusable(folder, &cause))?;
        Ok(Self { path, is_kept: false, _lock: lock })
    }

    /// Writes a file of one line, durably and for its owner alone.
    pub fn put(&self, name: &str, line: &str) -> Result<()> {
        let written = read_or_create(&self.path.join(name), line.trim());
        written.map(drop).map_err(|cause| unusable(&self.path, &cause))
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        for path in contents(&self.path).unwrap_or_default() {
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).ok();
        }
    }
}

/// Without the folder that a new file system comes with.
fn contents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !path.ends_with("lost+found"));
    Ok(paths)
}

/// Gives a finished file its name, durably.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let sync = || to.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all());
    fs::rename(from, to).and_then(|()| sync()).map_err(|cause| unusable(to, &cause))
}

pub fn unusable(path: &Path, cause: &io::Error) -> Problem {
    Problem::unavailable(format!("{} can't be used: {cause}.", path.display()))
        .fix("Check the path, its permissions and the free space on its disk.")
}
