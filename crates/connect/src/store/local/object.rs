//! A file on a disk, which has to stay as it was found.

use std::{
    fmt::Display,
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Arc,
};

use headrace_api::{Problem, Result};

use crate::file::Object;

#[derive(Clone)]
pub struct LocalFile {
    name: Arc<str>,
    path: PathBuf,
    state: State,
    /// An upload's time is that of its arrival, and tells nothing of its content.
    is_upload: bool,
}

#[derive(Clone, PartialEq)]
struct State {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl From<&Metadata> for State {
    fn from(facts: &Metadata) -> Self {
        let modified = (facts.mtime(), facts.mtime_nsec());
        Self { inode: (facts.dev(), facts.ino()), size: facts.len(), modified }
    }
}

impl LocalFile {
    pub fn new(name: &str, path: PathBuf, facts: &Metadata) -> Self {
        Self { name: name.into(), path, state: facts.into(), is_upload: false }
    }

    pub fn upload(name: &str, path: PathBuf, facts: &Metadata) -> Self {
        Self { is_upload: true, ..Self::new(name, path, facts) }
    }

    /// The inode also shows that no link has been put in the file's way since it was checked.
    fn open(&self) -> Result<File> {
        let file = File::open(&self.path).map_err(|error| unreadable(&self.name, &error))?;
        self.compare(file.metadata())?;
        Ok(file)
    }

    fn compare(&self, now: io::Result<Metadata>) -> Result<()> {
        let now = now.map_err(|error| unreadable(&self.name, &error))?;
        if State::from(&now) == self.state {
            return Ok(());
        }
        Err(Problem::conflict(format!("`{}` changed while it was being read.", self.name))
            .fix("Run the job again when the file is complete.")
            .field("paths"))
    }
}

impl Object for LocalFile {
    fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    fn stamp(&self) -> Option<String> {
        let State { size, modified: (seconds, nanos), .. } = self.state;
        (!self.is_upload).then(|| format!("{size} {seconds} {nanos}"))
    }

    fn size(&self) -> Option<u64> {
        Some(self.state.size)
    }

    fn stream(&self) -> Result<Box<dyn BufRead + Send>> {
        let file = self.open()?.take(self.state.size);
        Ok(Box::new(BufReader::with_capacity(64 << 10, Watched { file, found: self.clone() })))
    }

    fn local(&self) -> Option<Result<File>> {
        Some(self.open())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.compare(fs::metadata(&self.path))
    }
}

struct Watched {
    file: io::Take<File>,
    found: LocalFile,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = match self.file.read(buffer) {
            Ok(0) => self.found.compare(self.file.get_ref().metadata()).map(|()| 0),
            outcome => outcome.map_err(|error| unreadable(&self.found.name, &error)),
        };
        outcome.map_err(io::Error::other)
    }
}

pub fn unreadable(name: &dyn Display, error: &io::Error) -> Problem {
    Problem::unavailable(format!("`{name}` can't be opened: {error}."))
        .fix("Check the path, and the rights of the account that runs Headrace.")
        .field("paths")
}
