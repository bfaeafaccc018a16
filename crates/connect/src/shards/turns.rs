//! A few readers that take many shards in turn, so that no more connections are open than they use.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use headrace_api::{Result, job::LogEntry};

use crate::{Parallelism, Sink, Split};

/// Prepares to read one shard, and blocks meanwhile.
pub type Opening = Box<dyn FnOnce() -> Result<Vec<Box<dyn Split>>> + Send>;

/// What each of so many shards may have. A shard gets several readers only if the shards are few.
pub fn share(most: Parallelism, shards: usize) -> Parallelism {
    Parallelism { readers: (most.readers / shards.max(1)).max(1), ..most }
}

pub fn splits(shards: Vec<Opening>, most: Parallelism) -> Vec<Box<dyn Split>> {
    let each = share(most, shards.len()).readers;
    let readers = most.readers.min(shards.len() * each);
    let queue = Arc::new(Mutex::new(Queue { ready: Vec::new(), unopened: shards.into() }));
    let reader = |_| Box::new(Reader { queue: queue.clone(), shares: each > 1 }) as Box<dyn Split>;
    (0..readers).map(reader).collect()
}

struct Queue {
    ready: Vec<Box<dyn Split>>,
    unopened: VecDeque<Opening>,
}

struct Reader {
    queue: Arc<Mutex<Queue>>,
    /// Whether opening a shard may give work to the other readers, which then wait for it.
    shares: bool,
}

impl Reader {
    fn next(&self) -> Result<Option<Box<dyn Split>>> {
        let mut queue = self.queue();
        loop {
            if let Some(split) = queue.ready.pop() {
                return Ok(Some(split));
            }
            let Some(open) = queue.unopened.pop_front() else { return Ok(None) };
            let held = self.shares.then_some(queue);
            let splits = open()?;
            queue = held.unwrap_or_else(|| self.queue());
            queue.ready.extend(splits);
        }
    }

    fn read_all(&self, sink: Sink) -> Result<Vec<LogEntry>> {
        let mut notes = Vec::new();
        while let Some(split) = self.next()? {
            notes.extend(split.read(&mut *sink)?);
        }
        Ok(notes)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Split for Reader {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        self.read_all(sink).inspect_err(|_| self.queue().unopened.clear())
    }
}
