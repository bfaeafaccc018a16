//! A script's folder, and the user that it runs as.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, chown, symlink},
    path::{Path, PathBuf},
};

use headrace_api::script::Language;
use nix::unistd::geteuid;

use super::{Launch, THIS_PROGRAM};

/// `nobody` and its group.
const NOBODY: u32 = 65534;

/// Whom a script runs as, unless that is the worker's own user. No script is root.
pub(super) fn other_user() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

/// The script's working directory, and all that it may change unless the worker opens more.
pub(super) fn home(folder: &Path) -> PathBuf {
    folder.join("home")
}

/// Holds the command line.
pub(super) fn bin(folder: &Path) -> PathBuf {
    folder.join("bin")
}

pub(super) fn code(folder: &Path, language: Language) -> PathBuf {
    folder.join(match language {
        Language::Shell => "script.sh",
        Language::Python => "script.py",
    })
}

/// It is removed when it is dropped.
pub(super) struct Folder(pub PathBuf);

impl Folder {
    pub fn create(launch: &Launch) -> io::Result<Self> {
        let places = [launch.scratch.as_path(), Path::new("/var/tmp")];
        let place = places.into_iter().find(|it| is_reachable(it)).unwrap_or(Path::new("/tmp"));
        let created = tempfile::Builder::new().prefix("headrace-script-").tempdir_in(place)?;
        let folder = Self(created.keep());
        folder.fill(launch).map(|()| folder)
    }

    fn fill(&self, launch: &Launch) -> io::Result<()> {
        let Self(folder) = self;
        let (home, bin, code) = (home(folder), bin(folder), code(folder, launch.language));
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        fs::create_dir(&home)?;
        fs::create_dir(&bin)?;
        fs::write(&code, launch.code.replace("\r\n", "\n"))?;
        add_program(&bin.join("headrace"))?;
        // The folder itself stays the worker's, so that the script can't swap what is in it.
        if let Some(user) = other_user() {
            chown(&home, Some(user), Some(user))?;
            for (path, mode) in [(&bin, 0o750), (&code, 0o640), (folder, 0o750)] {
                chown(path, None, Some(user))?;
                fs::set_permissions(path, Permissions::from_mode(mode))?;
            }
        }
        Ok(())
    }
}

fn add_program(at: &Path) -> io::Result<()> {
    let program = std::env::current_exe()?;
    match program.parent() {
        Some(folder) if program.exists() && is_reachable(folder) => symlink(&program, at),
        _ => fs::hard_link(&program, at).or_else(|_| fs::copy(THIS_PROGRAM, at).map(drop)),
    }
}

/// Whether the script's user can get into a folder of the worker's.
fn is_reachable(folder: &Path) -> bool {
    let is_open = |it: &Path| fs::metadata(it).is_ok_and(|it| it.permissions().mode() & 0o001 != 0);
    let Ok(folder) = folder.canonicalize() else { return false };
    other_user().is_none() || folder.ancestors().all(is_open)
}

impl Drop for Folder {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.0).is_ok() {
            return;
        }
        // Package caches, for one, make their folders read-only.
        let mut folders = vec![self.0.clone()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700)).ok();
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        fs::remove_dir_all(&self.0).ok();
    }
}
