//! A file that is being read. From a store, only the ranges that are needed are fetched.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    io::{self, Read},
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use bytes::{Buf, Bytes};
use object_store::path::Path;
use parquet::{
    errors::Result,
    file::{
        metadata::{ColumnChunkMetaData, RowGroupMetaData},
        reader::{ChunkReader, Length},
    },
};

use super::{Remote, waiting::wait};

/// The end of a file that is fetched for its footer. For a small file, that is the only request.
pub(crate) const TAIL_BYTES: u64 = 128 << 10;
const KEPT_TAIL_BYTES: usize = 16 << 20;
/// A batch of rows may span row groups, so earlier ones are held: the last, and more while small.
const HELD_BYTES: usize = 16 << 20;

/// Its calls block.
pub struct Stored(Origin);

enum Origin {
    Disk(File),
    Store(Arc<Object>),
}

impl From<File> for Stored {
    fn from(file: File) -> Self {
        Self(Origin::Disk(file))
    }
}

impl Stored {
    pub(super) fn in_store(remote: Remote, key: Path, length: u64) -> Self {
        Self(Origin::Store(Arc::new(Object { remote, key, length, state: Mutex::default() })))
    }

    /// Another handle on the same file.
    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        Ok(match &self.0 {
            Origin::Disk(file) => file.try_clone()?.into(),
            Origin::Store(object) => Self(Origin::Store(object.clone())),
        })
    }

    /// Tells which columns of a row group will be read, by their index among its chunks. They are
    /// fetched together when the first is needed.
    pub(crate) fn will_read(&self, group: &RowGroupMetaData, is_read: impl Fn(usize) -> bool) {
        let Origin::Store(object) = &self.0 else { return };
        let range = |chunk: &ColumnChunkMetaData| {
            let (start, length) = chunk.byte_range();
            start..start + length
        };
        let chunks = group.columns().iter().enumerate().filter(|(index, _)| is_read(*index));
        locked(&object.state).announced.push(chunks.map(|(_, chunk)| range(chunk)).collect());
    }
}

impl Length for Stored {
    fn len(&self) -> u64 {
        match &self.0 {
            Origin::Disk(file) => file.len(),
            Origin::Store(object) => object.length,
        }
    }
}

impl ChunkReader for Stored {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(match &self.0 {
            Origin::Disk(file) => Box::new(file.get_read(start)?),
            Origin::Store(object) => {
                Box::new(Reader { object: object.clone(), ahead: Bytes::new(), next: start })
            }
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match &self.0 {
            Origin::Disk(file) => file.get_bytes(start, length),
            Origin::Store(object) => Ok(object.at(start..start + length as u64)?.slice(..length)),
        }
    }
}

/// Files' ends, since a job opens a file again for each row group. Files never change.
#[derive(Default)]
pub(super) struct Tails(Mutex<(HashMap<Path, Bytes>, usize)>);

impl Tails {
    fn get(&self, key: &Path) -> Option<Bytes> {
        locked(&self.0).0.get(key).cloned()
    }

    fn keep(&self, key: &Path, tail: &Bytes) {
        let (tails, bytes) = &mut *locked(&self.0);
        if *bytes > KEPT_TAIL_BYTES {
            (*tails, *bytes) = Default::default();
        }
        *bytes += tail.len();
        tails.insert(key.clone(), tail.clone());
    }
}

impl std::fmt::Debug for Tails {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Tails")
    }
}

struct Object {
    remote: Remote,
    key: Path,
    length: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Ranges that are fetched together.
    announced: Vec<Vec<Range<u64>>>,
    /// The latest fetches, newest first.
    held: VecDeque<Vec<Block>>,
}

/// Bytes, and where in the file they start.
type Block = (u64, Bytes);

impl Object {
    /// At least the wanted bytes, and those that follow as far as they are at hand.
    fn at(&self, wanted: Range<u64>) -> io::Result<Bytes> {
        if wanted.end > self.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let tail = self.length.saturating_sub(TAIL_BYTES)..self.length;
        if tail.start <= wanted.start {
            return Ok(self.tail(&tail)?.slice((wanted.start - tail.start) as usize..));
        }
        let covers = |range: &Range<u64>| range.start <= wanted.start && wanted.end <= range.end;
        let find = |blocks: &Vec<Block>| {
            let (start, bytes) =
                blocks.iter().find(|(at, it)| covers(&(*at..at + it.len() as u64)))?;
            Some(bytes.slice((wanted.start - start) as usize..))
        };
        let mut state = locked(&self.state);
        if let Some(bytes) = state.held.iter().find_map(find) {
            return Ok(bytes);
        }
        let alone = wanted.start..wanted.end.max(wanted.start + TAIL_BYTES);
        let ranges = state.announced.iter().find(|ranges| ranges.iter().any(covers)).cloned();
        let size = |(_, bytes): &Block| bytes.len();
        while state.held.len() > 1
            && state.held.iter().flatten().map(size).sum::<usize>() > HELD_BYTES
        {
            state.held.pop_back();
        }
        let blocks = self.fetch(ranges.unwrap_or_else(|| Vec::from([alone])))?;
        let bytes = find(&blocks).expect("one of the ranges covers it");
        state.held.push_front(blocks);
        Ok(bytes)
    }

    fn tail(&self, range: &Range<u64>) -> io::Result<Bytes> {
        if let Some(tail) = self.remote.tails.get(&self.key) {
            return Ok(tail);
        }
        let (_, tail) = self.fetch(Vec::from([range.clone()]))?.remove(0);
        self.remote.tails.keep(&self.key, &tail);
        Ok(tail)
    }

    /// The store joins ranges that lie close together.
    fn fetch(&self, ranges: Vec<Range<u64>>) -> io::Result<Vec<Block>> {
        let (store, key) = (self.remote.store.clone(), self.key.clone());
        wait(async move {
            let found = store.get_ranges(&key, &ranges).await?;
            let lengths = ranges.iter().map(|range| range.end - range.start);
            if !lengths.eq(found.iter().map(|bytes| bytes.len() as u64)) {
                return Err(io::Error::other(format!("{key} is shorter than it was written")));
            }
            Ok(ranges.iter().map(|range| range.start).zip(found).collect())
        })
    }
}

struct Reader {
    object: Arc<Object>,
    ahead: Bytes,
    /// Where the bytes after those start.
    next: u64,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.next < self.object.length {
            self.ahead = self.object.at(self.next..self.next + 1)?;
            self.next += self.ahead.len() as u64;
        }
        (&mut self.ahead).reader().read(buffer)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
