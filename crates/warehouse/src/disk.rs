//! Making files durable, and reporting the disk's failures.

use std::{
    collections::{BTreeSet, VecDeque},
    error::Error,
    fs::File,
    io,
    path::Path,
    thread::{self, JoinHandle},
};

use headrace_api::{Problem, job::Storage};

const SYNCS_AT_ONCE: usize = 8;

/// Syncs files while their writer goes on, so that little is left to wait for at the end.
#[derive(Default)]
pub(crate) struct Syncs(VecDeque<JoinHandle<io::Result<()>>>);

impl Syncs {
    /// Syncs what has been written to the file so far.
    pub fn start(&mut self, file: &File) -> io::Result<()> {
        self.wait_until(SYNCS_AT_ONCE - 1)?;
        let file = file.try_clone()?;
        self.0.push_back(thread::Builder::new().spawn(move || file.sync_all())?);
        Ok(())
    }

    /// Linux tells of a failed write only once, so every sync's outcome counts.
    pub fn finish(&mut self) -> io::Result<()> {
        self.wait_until(0)
    }

    fn wait_until(&mut self, left: usize) -> io::Result<()> {
        let oldest = self.0.len().saturating_sub(left);
        let crashed = |_| io::Error::other("a sync has crashed");
        self.0.drain(..oldest).try_for_each(|sync| sync.join().map_err(crashed)?)
    }
}

/// Syncs `folder` and those above it in the data directory, so that new names survive a power cut.
pub(crate) fn sync_folders(storage: &Storage, folder: &Path) -> io::Result<()> {
    sync_all_folders(storage, [folder])
}

/// The same for several, side by side. One that is above many is synced once.
pub(crate) fn sync_all_folders<'a>(
    storage: &Storage,
    folders: impl IntoIterator<Item = &'a Path>,
) -> io::Result<()> {
    let all = folders.into_iter().flat_map(Path::ancestors);
    let all = BTreeSet::from_iter(all.filter(|folder| folder.starts_with(&storage.root)));
    let mut syncs = Syncs::default();
    all.into_iter().try_for_each(|folder| syncs.start(&File::open(folder)?))?;
    syncs.finish()
}

pub(crate) fn write_failed(what: &str, error: impl Error) -> Problem {
    Problem::internal(format!("can't write {what}: {error}."))
        .fix("Check the free space and the permissions of the data directory.")
}
