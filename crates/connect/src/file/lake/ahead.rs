//! Downloading the next files while the present ones are decoded.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use headrace_api::{Result, problem::OrInternal, sync::Store};

use super::{Lake, REQUESTS_AT_ONCE, panicked};
use crate::file::parquet::Opened;

/// What may wait on disk.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Ahead(Mutex<Downloads>);

#[derive(Default)]
struct Downloads {
    /// The first file that nobody has asked for or started on.
    next: usize,
    started: HashMap<usize, JoinHandle<Result<Opened>>>,
}

impl Ahead {
    pub fn open(&self, lake: &Arc<Lake>, index: usize) -> Result<Opened> {
        let objects = &lake.files.objects;
        let mut downloads = self.0.lock().or_internal()?;
        let started = downloads.started.remove(&index);
        downloads.next = downloads.next.max(index + 1);
        while lake.files.reader.store == Store::S3
            && downloads.next < objects.len()
            && downloads.started.len() < REQUESTS_AT_ONCE
        {
            let (next, lake) = (downloads.next, lake.clone());
            if !lake.files.is_own(next) {
                downloads.next += 1;
                continue;
            }
            let waiting = downloads.started.keys().chain([&next]);
            if waiting.filter_map(|file| objects[*file].size()).sum::<u64>() > MOST_BYTES {
                break;
            }
            downloads.started.insert(next, thread::spawn(move || lake.download(next)));
            downloads.next += 1;
        }
        drop(downloads);
        match started {
            Some(thread) => thread.join().map_err(|_| panicked())?,
            None => lake.download(index),
        }
    }
}

impl Lake {
    pub(super) fn download(&self, index: usize) -> Result<Opened> {
        Opened::new(&self.files, &*self.files.objects[index])
    }
}
