//! Copying files between a data directory, a bucket and a backup. Its calls block.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, ErrorKind, Write},
    path::Path,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use aws_lc_rs::digest::{Context, SHA256};
use headrace_api::{Problem, Result};
use headrace_warehouse::depot::{Depot, NewFile};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Folder};

/// Their time goes in waiting for disks and stores.
const THREADS: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: u64,
    pub sha256: String,
}

impl Fingerprint {
    pub fn of_file(file: &Path) -> io::Result<Self> {
        let mut measured = Measured::new(io::sink());
        io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(file)?), &mut measured)?;
        Ok(measured.finish().1)
    }
}

struct Measured<W> {
    sink: W,
    digest: Context,
    bytes: u64,
}

impl<W> Measured<W> {
    fn new(sink: W) -> Self {
        Self { sink, digest: Context::new(&SHA256), bytes: 0 }
    }

    fn finish(self) -> (W, Fingerprint) {
        let digest = self.digest.finish();
        let sha256 = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        (self.sink, Fingerprint { bytes: self.bytes, sha256 })
    }
}

impl<W: Write> Write for Measured<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = self.sink.write(bytes)?;
        self.digest.update(&bytes[..taken]);
        self.bytes += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// Copies one file. If it is not there, or not of the size given, nothing is left of the copy.
pub fn copy(
    from: &Depot,
    to: &Depot,
    entry: &Entry,
    bytes: Option<u64>,
) -> Result<Option<Fingerprint>> {
    let (source, target) = (entry.folder.shelf(from), entry.folder.shelf(to));
    let copy = || {
        let mut measured = Measured::<NewFile>::new(target.create(&entry.name)?);
        let is_there = match source.copy_to(&entry.name, &mut measured) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && measured.bytes == 0 => false,
            outcome => outcome.map(|()| true)?,
        };
        let (file, fingerprint) = measured.finish();
        if is_there && bytes.is_none_or(|bytes| bytes == fingerprint.bytes) {
            return file.finish().map(|()| Some(fingerprint));
        }
        drop(file);
        target.remove(std::slice::from_ref(&entry.name)).map(|()| None)
    };
    copy().map_err(|cause: io::Error| {
        Problem::unavailable(format!("{entry} can't be copied: {cause}."))
            .fix("Check that both places can be reached, and that the new one has room.")
    })
}

/// Makes the names of copied files survive a power cut.
pub fn sync<'a>(depot: &Depot, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    let folders = BTreeSet::from_iter(entries.into_iter().map(|entry| entry.folder));
    let sync = |folder: Folder| folder.shelf(depot).sync().map_err(|it| unusable(folder, &it));
    side_by_side(folders, sync).map(drop)
}

pub fn remove<'a>(depot: &Depot, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    let mut folders = BTreeMap::<Folder, Vec<String>>::new();
    for entry in entries {
        folders.entry(entry.folder).or_default().push(entry.name.clone());
    }
    let remove = |(folder, names): (Folder, Vec<String>)| {
        folder.shelf(depot).remove(&names).map_err(|cause| unusable(folder, &cause))
    };
    side_by_side(folders, remove).map(drop)
}

fn unusable(folder: Folder, cause: &io::Error) -> Problem {
    Problem::unavailable(format!("{} can't be changed: {cause}.", folder.entry("")))
}

/// Gives the results in no order. After a failure no more work starts, and all has ended on return.
pub fn side_by_side<I, T>(items: I, work: impl Fn(I::Item) -> Result<T> + Sync) -> Result<Vec<T>>
where
    I: IntoIterator<IntoIter: Send>,
    T: Send,
{
    let (items, has_failed) = (Mutex::new(items.into_iter()), AtomicBool::new(false));
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    let take_turns = || {
        let turns = std::iter::from_fn(&next).take_while(|_| !has_failed.load(Relaxed));
        let results: Result<Vec<T>> = turns.map(&work).collect();
        results.inspect_err(|_| has_failed.store(true, Relaxed))
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|_| scope.spawn(take_turns)));
        let mut all = Vec::new();
        for thread in threads {
            all.extend(thread.join().map_err(|_| Problem::internal("copying has crashed"))??);
        }
        Ok(all)
    })
}
