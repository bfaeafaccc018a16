//! One cursor, whose batches several threads decode in turn.
//!
//! The server scans a collection faster than it fetches ranges of `_id`, and one cursor can't lose
//! or repeat a document between ranges whose keys are of different types.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use headrace_api::{Problem, Result, job::LogEntry};
use mongodb::bson::Document;
use tokio::{
    runtime::Handle,
    sync::{Mutex, mpsc},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    decode::Decoder,
    fetch::{Fetch, Given, Reply},
    layout::{EXTRA, Layout},
    server::Server,
};
use crate::{BATCH_ROWS, Batch, Origin, Sink, Split, batch::BATCH_BYTES};

/// More can't be kept busy by one cursor, and each holds a reply of up to 16 MiB.
const MOST_SPLITS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Sync,
    /// A stream's copy, whose rows have to be just as its changes would give them.
    Copy,
}

pub struct Query {
    pub server: Arc<Server>,
    pub find: Document,
    pub object: String,
    pub layout: Layout,
    pub purpose: Purpose,
    pub given: Given,
}

struct Shared {
    query: Arc<Query>,
    feed: Mutex<Option<Feed>>,
    rows: AtomicU64,
    /// Whether a note has said that the moment was lost.
    is_late: AtomicBool,
    /// The fields that a note has named.
    told: Mutex<BTreeSet<String>>,
}

/// Fetches the next batch while the last is decoded.
struct Feed {
    batches: mpsc::Receiver<Result<Option<Reply>>>,
    _task: AbortOnDropHandle<()>,
}

struct Part(Arc<Shared>);

impl Query {
    /// Nothing is asked of the server before the first of them is read.
    pub fn splits(self, count: usize) -> Vec<Box<dyn Split>> {
        let (feed, rows, is_late, told) = Default::default();
        let shared = Arc::new(Shared { query: Arc::new(self), feed, rows, is_late, told });
        (0..count.min(MOST_SPLITS)).map(|_| Box::new(Part(shared.clone())) as _).collect()
    }

    fn feed(self: Arc<Self>) -> Feed {
        let (sender, batches) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let fetch = async {
                let (find, given) = (self.find.clone(), self.given.clone());
                let mut cursor = Fetch::open(&self.server, find, &self.object, given).await?;
                while let Some(batch) = cursor.next().await? {
                    sender.send(Ok(Some(batch))).await.map_err(|_| Problem::cancelled())?;
                }
                Ok(())
            };
            // Every split is told how it has ended.
            let end: Result<()> = fetch.await;
            while sender.send(end.clone().map(|()| None)).await.is_ok() {}
        });
        Feed { batches, _task: AbortOnDropHandle::new(task) }
    }
}

impl Shared {
    async fn next(&self) -> Result<Option<Reply>> {
        let mut feed = self.feed.lock().await;
        let batch = feed.get_or_insert_with(|| self.query.clone().feed()).batches.recv().await;
        batch.ok_or_else(|| Problem::internal("a cursor's task has gone"))?
    }

    fn hand_on(&self, decoder: &mut Decoder, sink: Sink) -> Result<()> {
        let Query { object, layout, purpose, .. } = &*self.query;
        let stray = decoder.strays.first().filter(|_| layout.has_room());
        if let Some(name) = decoder.misfits.first().or(stray).filter(|_| *purpose == Purpose::Copy)
        {
            // The stream comes to the change that did this, and then copies again or stops.
            return Err(Problem::conflict(format!(
                "The field `{name}` of {object} has changed at the source, and its log doesn't tell how."
            ))
            .fix("Resync the table."));
        }
        let first = self.rows.fetch_add(decoder.rows as u64, Relaxed) + 1;
        sink(batch(decoder, first)?)
    }

    fn notes(&self, Decoder { strays, misfits, .. }: Decoder) -> Vec<LogEntry> {
        let (Query { object, layout, .. }, mut told) = (&*self.query, self.told.blocking_lock());
        let mut news = |names: BTreeSet<String>| {
            let untold = names.into_iter().filter(|name| told.insert(name.clone()));
            let list = Vec::from_iter(untold.map(|name| format!("`{name:.64}`"))).join(", ");
            (!list.is_empty()).then_some(list)
        };
        let has_extra = layout.fields.iter().any(|field| field.name == EXTRA);
        let strays = news(strays).filter(|_| has_extra).map(|list| {
            LogEntry::warn(format!(
                "{object} has fields that only `{EXTRA}` holds, such as {list}."
            ))
        });
        let misfits = news(misfits).map(|list| {
            LogEntry::warn(format!(
                "In {object}, values of {list} are of several types. Each was converted exactly \
                 to the target's type, or its row is dirty."
            ))
        });
        strays.into_iter().chain(misfits).collect()
    }
}

impl Split for Part {
    fn read(self: Box<Self>, sink: Sink) -> Result<Vec<LogEntry>> {
        let (shared, runtime) = (&self.0, Handle::current());
        let mut decoder = Decoder::new(&shared.query.layout);
        let mut lateness = None;
        while let Some(reply) = runtime.block_on(shared.next())? {
            if reply.is_late() && !shared.is_late.swap(true, Relaxed) {
                lateness = Some(LogEntry::warn(format!(
                    "Reading {} took longer than the server keeps a past moment, so its other \
                     documents were each read once, as they were by then.",
                    shared.query.object
                )));
            }
            for document in reply.documents()? {
                decoder.push(document?)?;
                if decoder.rows >= BATCH_ROWS || decoder.size() >= BATCH_BYTES {
                    shared.hand_on(&mut decoder, sink)?;
                }
            }
            if decoder.rows > 0 {
                shared.hand_on(&mut decoder, sink)?;
            }
        }
        Ok(lateness.into_iter().chain(shared.notes(decoder)).collect())
    }
}

/// The decoder's rows, of which the first has this number.
pub fn batch(decoder: &mut Decoder, first: u64) -> Result<Batch> {
    let (rows, bytes, origin) = (decoder.rows, decoder.bytes, Origin::RowsFrom(first));
    Ok(Batch { columns: decoder.finish()?, rows, bytes, origin, rejects: Vec::new() })
}
