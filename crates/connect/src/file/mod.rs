//! What is in files, wherever they lie. Every call here blocks.

mod decompress;
mod delimited;
mod zip;

use std::{
    fs::File,
    io::{self, BufRead},
    sync::{Arc, atomic::AtomicU64},
};

use headrace_api::{Problem, Result, sync::FileReader};

use crate::{Control, Extent};

/// One file that a store has found, and not yet opened.
pub trait Object: Send + Sync {
    /// For messages. It holds no secret.
    fn name(&self) -> Arc<str>;

    /// As stored, where that is known before it is opened.
    fn size(&self) -> Option<u64>;

    /// The stored bytes. Reading fails with a `Problem` inside the error, and gives the end only
    /// where the file really ends.
    fn stream(&self) -> Result<Box<dyn BufRead + Send>>;

    /// The file itself if it is on this machine, for formats that seek.
    fn local(&self) -> Option<Result<File>> {
        None
    }
}

/// The files that a reader names, in order.
#[derive(Clone)]
pub struct Files {
    /// Empty only if the reader allows that.
    pub objects: Vec<Arc<dyn Object>>,
    pub reader: FileReader,
    pub control: Control,
    /// The stored bytes that `open` has handed out.
    pub taken: Arc<AtomicU64>,
}

impl Files {
    /// One file's bytes, decompressed. Pass a read's error to [`unreadable`].
    pub fn open(&self, object: &dyn Object) -> Result<Box<dyn io::Read + Send>> {
        decompress::open(object.stream()?, self.reader.format.compression, &object.name())
    }

    pub fn extent(&self) -> Extent {
        let total: Option<u64> = self.objects.iter().map(|object| object.size()).sum();
        total.map_or(Extent::Unknown, |total| Extent::Bytes { total, taken: self.taken.clone() })
    }
}

/// The problem that an error carries from the input, or else that the decompressor gave up.
fn unreadable(error: io::Error, name: &str) -> Problem {
    error.downcast().unwrap_or_else(|_| {
        Problem::invalid(format!("`{name}` can't be decompressed: it is cut short or damaged."))
            .fix("Check that the file is complete, and have it written again.")
            .field("format.compression")
    })
}
