//! Sharing files out among readers: each takes a file of its own, and at the end joins another.

use std::sync::{Arc, Mutex, PoisonError};

use headrace_api::{Result, job::LogEntry, problem::OrInternal, words::count};

use super::Files;
use crate::{Sink, Split};

/// One scan of files in some format.
pub trait Reading: Send + Sync + 'static {
    type File: Send + Sync;

    fn files(&self) -> &Files;

    fn open(&self, index: usize) -> Result<Self::File>;

    /// Reads a part that no other reader has taken, or gives false if there is none.
    fn read_part(&self, file: &Self::File, sink: Sink) -> Result<bool>;

    /// For the log, once all is read.
    fn closing_notes(&self) -> Vec<LogEntry>;
}

/// `first` is the first file, which was opened to learn the columns.
pub fn splits<R: Reading>(reading: R, first: R::File, readers: usize) -> Vec<Box<dyn Split>> {
    let first = reading.files().is_own(0).then(|| Arc::new(first));
    let work = Work { open: Vec::from_iter(first.clone()), first, next: 1, readers };
    let shared = Arc::new((reading, Mutex::new(work)));
    (0..readers).map(|_| Box::new(Share(shared.clone())) as _).collect()
}

struct Work<F> {
    first: Option<Arc<F>>,
    next: usize,
    open: Vec<Arc<F>>,
    /// How many have not finished.
    readers: usize,
}

struct Share<R: Reading>(Arc<(R, Mutex<Work<R::File>>)>);

impl<R: Reading> Share<R> {
    fn take_file(&self) -> Result<Option<Arc<R::File>>> {
        let (reading, shared) = &*self.0;
        let mut work = shared.lock().or_internal()?;
        let files = reading.files();
        while work.next < files.objects.len() && !files.is_own(work.next) {
            work.next += 1;
        }
        if work.first.is_some() || work.next >= files.objects.len() {
            return Ok(work.first.take().or_else(|| work.open.last().cloned()));
        }
        let index = work.next;
        work.next += 1;
        drop(work);
        let file = Arc::new(reading.open(index)?);
        shared.lock().or_internal()?.open.push(file.clone());
        Ok(Some(file))
    }
}

impl<R: Reading> Split for Share<R> {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let (reading, work) = &*self.0;
        while let Some(file) = self.take_file()? {
            while reading.files().check_stop().and_then(|()| reading.read_part(&file, sink))? {}
            work.lock().or_internal()?.open.retain(|other| !Arc::ptr_eq(other, &file));
        }
        let mut work = work.lock().or_internal()?;
        work.readers -= 1;
        Ok(if work.readers == 0 { reading.closing_notes() } else { Vec::new() })
    }
}

/// Notes from many files, of which a log can take only so many.
#[derive(Default)]
pub struct Notes(Mutex<(Vec<LogEntry>, u64)>);

impl Notes {
    const MOST: usize = 20;

    pub fn add(&self, notes: impl IntoIterator<Item = LogEntry>) {
        let (kept, left_out) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(notes);
        *left_out += kept.len().saturating_sub(Self::MOST) as u64;
        kept.truncate(Self::MOST);
    }

    pub fn all(&self) -> Vec<LogEntry> {
        let (mut notes, left_out) = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if left_out > 0 {
            let more = count(left_out, "more note");
            notes.push(LogEntry::warn(format!("Left out {more} of this kind.")));
        }
        notes
    }
}
