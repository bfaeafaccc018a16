//! Reads the change stream ahead of the reader, and tells how far it has come.

use std::{mem::take, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use headrace_api::{Problem, Result};
use mongodb::{
    bson::{Document, Timestamp, doc},
    raw_batch_cursor::RawBatch,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{
    event::{Action, Event, position_of},
    images,
};
use crate::{
    BATCH_ROWS,
    changes::PORTION_BYTES,
    mongo::{
        cursor::{Cursor, documents},
        errors::{self, malformed},
        server::{AT_ONCE, Server},
    },
};

const OBJECT: &str = "the log of changes";
/// How long the server waits for a change before it says that there is none.
const QUIET: Duration = Duration::from_millis(50);

pub enum Entry {
    Event(Event),
    /// Every event up to this position, and at it, has been given.
    Passed(Timestamp),
}

/// Dropping it ends the cursor.
pub struct Feed {
    entries: mpsc::Receiver<Result<Vec<Entry>>>,
    _task: AbortOnDropHandle<()>,
}

struct Watch {
    server: Arc<Server>,
    collections: Vec<String>,
    /// All up to here was given before the cursor was opened.
    after: Timestamp,
    sender: mpsc::Sender<Result<Vec<Entry>>>,
}

impl Feed {
    pub fn open(server: &Arc<Server>, collections: Vec<String>, after: Timestamp) -> Self {
        let (sender, entries) = mpsc::channel(1);
        let watch = Watch { server: server.clone(), collections, after, sender };
        Self { entries, _task: AbortOnDropHandle::new(tokio::spawn(watch.run())) }
    }

    /// Nothing is lost if the wait is dropped.
    pub async fn next(&mut self) -> Result<Vec<Entry>> {
        self.entries
            .recv()
            .await
            .ok_or_else(|| Problem::internal("a change stream's task has gone"))?
    }
}

impl Watch {
    async fn run(mut self) {
        // Starting at what was given has the server prove that its log still reaches back to it.
        let mut start = self.after;
        loop {
            match self.follow(start).await {
                Ok(end) => {
                    self.after = end;
                    start = Timestamp { increment: end.increment + 1, ..end };
                }
                Err(problem) => return self.sender.send(Err(problem)).await.unwrap_or_default(),
            }
        }
    }

    /// Gives the position at which the database was dropped, which ends a cursor.
    async fn follow(&self, start: Timestamp) -> Result<Timestamp> {
        let server = &self.server;
        let opening = server.database().await?.run_cursor_command(self.command(start));
        let opening = opening.batch_size(BATCH_ROWS as u32).max_time(QUIET).batch();
        let batches = server.wait(opening).await?.map_err(|it| errors::reading(&it, OBJECT))?;
        let mut cursor = Cursor::of(server, batches, OBJECT);
        while let Some(batch) = cursor.next().await? {
            let database = &server.link.address.database;
            let events = documents(&batch)?.map(|event| Event::of(event?, database));
            let mut events = events.collect::<Result<Vec<_>>>()?;
            let last =
                events.last().map(|it| (it.position, matches!(it.action, Action::Invalidate)));
            let mark = high_water_mark(&batch)?;
            drop(batch);
            let passed = match last {
                Some((end, true)) => Some(end),
                // Its transaction may go on in the next batch.
                Some((position, false)) => mark.filter(|mark| *mark > position),
                // A new cursor's mark is its start, before it has looked at anything.
                None => mark.filter(|mark| *mark > start),
            };
            events.retain(|event| event.position > self.after);
            self.send(events, passed).await?;
            if let Some((end, true)) = last {
                return Ok(end);
            }
        }
        Err(Problem::interrupted("The server has ended the change stream.")
            .fix("Check the server.")
            .field("source"))
    }

    async fn send(&self, events: Vec<Event>, passed: Option<Timestamp>) -> Result<()> {
        let completions: Vec<_> =
            events.into_iter().map(|it| images::complete(&self.server, it)).collect();
        let mut events = stream::iter(completions).buffered(AT_ONCE);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some(event) = events.next().await {
            let event = event?;
            bytes += event.values().map_or(0, |values| values.as_bytes().len());
            entries.push(Entry::Event(event));
            if bytes >= PORTION_BYTES {
                self.hand_on(take(&mut entries)).await?;
                bytes = 0;
            }
        }
        entries.extend(passed.map(Entry::Passed));
        self.hand_on(entries).await
    }

    async fn hand_on(&self, entries: Vec<Entry>) -> Result<()> {
        self.sender.send(Ok(entries)).await.map_err(|_| Problem::cancelled())
    }

    fn command(&self, start: Timestamp) -> Document {
        let ours = doc! { "$in": &self.collections };
        let lacks_document = doc! { "$ne": [{ "$type": "$fullDocument" }, "object"] };
        doc! {
            "aggregate": 1,
            "cursor": {},
            "pipeline": [
                { "$changeStream": { "fullDocument": "whenAvailable", "startAtOperationTime": start } },
                { "$match": { "$or": [
                    { "ns.coll": &ours },
                    { "to.coll": &ours },
                    { "operationType": "invalidate" },
                ] } },
                // With both the document and what changed in it, an event may be too large to send.
                { "$project": {
                    "operationType": 1, "clusterTime": 1, "wallTime": 1, "ns": 1, "to": 1,
                    "documentKey": 1, "fullDocument": 1,
                    "updateDescription": { "$cond": [lacks_document, "$updateDescription", "$$REMOVE"] },
                } },
            ],
        }
    }
}

/// How far the server has looked through its log.
fn high_water_mark(batch: &RawBatch) -> Result<Option<Timestamp>> {
    let cursor = batch.as_raw_document().get_document("cursor").map_err(malformed)?;
    let token = cursor.get_document("postBatchResumeToken").ok();
    token.map(|token| position_of(token).ok_or_else(|| malformed(()))).transpose()
}
