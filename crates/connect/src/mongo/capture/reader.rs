//! Gathers the change stream's events into portions that end between transactions.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use async_trait::async_trait;
use chrono::TimeDelta;
use headrace_api::{
    Problem, Result, Timestamp as Time, Uuid, job::Bookmark, problem::OrInternal, stream::Selection,
};
use mongodb::bson::{Timestamp, doc};
use tokio::time::timeout_at;

use super::{
    feed::{Entry, Feed},
    precheck::log_end,
    table::Tracked,
    tables::{Tables, committed},
};
use crate::{
    Extent, Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe, Transaction},
    database::{clock::CommitClock, portion::PortionBuilder},
    mongo::{
        catalog::{self, Collection},
        fetch::Given,
        layout::KEY,
        server::Server,
        split::{Purpose, Query},
    },
};

pub struct Reader {
    server: Arc<Server>,
    tables: Tables,
    /// With the collections that it gives.
    feed: Option<(Feed, Vec<String>)>,
    /// Whether those may no longer be the tables' own.
    is_feed_in_doubt: bool,
    unread: VecDeque<Entry>,
    /// Every transaction up to here, and at it, has been given whole.
    position: Timestamp,
    open: Option<(Timestamp, Transaction)>,
    clock: CommitClock<Timestamp>,
    portion: PortionBuilder,
    /// Tables whose collection is not the one that it was. The log must tell why by this position.
    strangers: (Vec<Uuid>, Timestamp),
}

impl Reader {
    pub async fn open(
        server: &Arc<Server>,
        from: Option<&Bookmark>,
        keep: &[Uuid],
    ) -> Result<Self> {
        let collections = catalog::all(server).await?;
        let end = log_end(&server.hello().await?)?;
        let position = from.map_or(Ok(end), |bookmark| parse(&bookmark.position))?;
        if position > end {
            return Err(Problem::unavailable(
                "The server's log ends before the stream's position.",
            )
            .fix("If it was restored from a backup, or is another server, resync the stream.")
            .field("source"));
        }
        let schemas = from.and_then(|bookmark| bookmark.schemas.as_deref()).unwrap_or("[]");
        let mut tracked: Vec<Tracked> = serde_json::from_str(schemas).or_internal()?;
        tracked.retain(|table| keep.contains(&table.id));
        let now: HashMap<_, _> = collections.iter().map(|it| (&it.name, &it.identity)).collect();
        let strangers = tracked.iter().filter(|it| now.get(&it.collection) != Some(&&it.identity));
        Ok(Self {
            server: server.clone(),
            strangers: (strangers.map(|table| table.id).collect(), end),
            tables: Tables::new(tracked),
            feed: None,
            is_feed_in_doubt: false,
            unread: VecDeque::new(),
            position,
            open: None,
            clock: CommitClock::default(),
            portion: PortionBuilder::default(),
        })
    }

    /// The server's clock, and then the end of its log.
    async fn now(&self) -> Result<(Time, Timestamp)> {
        // The clock counts milliseconds, and a later change may still get this one.
        let at = self.server.hello().await?.clock - TimeDelta::milliseconds(1);
        Ok((at, log_end(&self.server.hello().await?)?))
    }

    /// Takes one entry, or only ends the open transaction if the entry is another's.
    fn step(&mut self, entry: Entry) -> Result<()> {
        match (entry, self.open) {
            (Entry::Passed(position), _) => self.reach(position),
            (Entry::Event(event), Some((open, _))) if event.position > open => {
                self.unread.push_front(Entry::Event(event));
                self.reach(open);
            }
            (Entry::Event(event), open) => {
                let transaction = open.map_or_else(|| self.clock.transaction(event.at), |it| it.1);
                self.open = Some((event.position, transaction));
                self.tables.take(&event, transaction, &mut self.portion)?;
            }
        }
        Ok(())
    }

    fn reach(&mut self, position: Timestamp) {
        (self.position, self.open) = (self.position.max(position), None);
    }

    /// Stops the tables that were swapped outside the log, as by a restore or on another server.
    fn stop_strangers(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.strangers.0) {
            let Some(problem) = self.tables.get(id).map(|it| it.gone("replaced")) else { continue };
            let transaction = self.clock.transaction(Time::UNIX_EPOCH);
            self.tables.stop(id, transaction, problem, &mut self.portion)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Portion> {
        self.tables.flush(&mut self.portion)?;
        if self.open.is_some() {
            return Ok(self.portion.finish(None));
        }
        let Timestamp { time, increment } = self.position;
        let bookmark = Bookmark {
            position: format!("{time}.{increment}"),
            label: format!("cluster time {time}, {increment}"),
            schemas: self.tables.schemas()?,
        };
        Ok(self.portion.finish(Some(self.clock.boundary(bookmark))))
    }

    /// The server filters the log, so another set of collections takes another cursor.
    fn renew_feed(&mut self) {
        if self.feed.is_some() && !std::mem::take(&mut self.is_feed_in_doubt) {
            return;
        }
        let wanted = self.tables.collections();
        if self.feed.as_ref().is_none_or(|(_, given)| *given != wanted) {
            self.unread.clear();
            self.feed = Some((Feed::open(&self.server, wanted.clone(), self.position), wanted));
        }
    }
}

#[async_trait]
impl ChangeReader for Reader {
    async fn read(&mut self, until: Instant) -> Result<Portion> {
        if self.open.is_none() {
            self.renew_feed();
        }
        let mut has_moved = false;
        loop {
            if self.open.is_none() {
                let position = self.position;
                if position >= self.strangers.1 {
                    self.stop_strangers()?;
                }
                let is_due = self.portion.is_full() || has_moved && Instant::now() >= until;
                if self.clock.pass(|end| *end <= position) || is_due {
                    return self.finish();
                }
            } else if self.portion.is_overfull() {
                return self.finish();
            }
            if let Some(entry) = self.unread.pop_front() {
                self.step(entry)?;
                has_moved = true;
                continue;
            }
            let (feed, _) =
                self.feed.as_mut().ok_or_else(|| Problem::internal("no feed is open"))?;
            let entries = match self.open {
                Some(_) => feed.next().await,
                None => match timeout_at(until.into(), feed.next()).await {
                    Ok(entries) => entries,
                    Err(_) => return self.finish(),
                },
            };
            self.unread = entries?.into();
        }
    }

    async fn probe(&mut self) -> Result<Probe> {
        let (at, end) = self.now().await?;
        Ok(self.clock.probe(at, end))
    }

    async fn follow(&mut self, table: Uuid, selection: &Selection) -> Result<Followed> {
        self.is_feed_in_doubt = true;
        self.strangers.0.retain(|id| *id != table);
        let followed = self.tables.follow(&self.server, table, selection).await?;
        let columns = followed.tracked.layout.columns(true);
        Ok(Followed { columns, at: self.server.hello().await?.clock })
    }

    async fn copy(&mut self, table: Uuid, most: Parallelism) -> Result<Scan> {
        let server = self.server.clone();
        let table = self.tables.get(table);
        let table = table.ok_or_else(|| Problem::conflict("The table is no longer followed."))?;
        let end = log_end(&server.hello().await?)?;
        let from = Collection::find(&server, &table.tracked.collection).await?;
        let rows = from.rows(&server).await?.unwrap_or(0);
        table.copied = Some(end);
        let mut find = committed(&from.name, end);
        // In this order, one that is deleted and inserted again can't come twice.
        find.insert("sort", doc! { KEY: 1 });
        let layout = table.tracked.layout.clone();
        let columns = layout.columns(true);
        let (object, purpose, given) = (from.object(), Purpose::Copy, Given::Unknown);
        let query = Query { server, find, object, layout, purpose, given };
        let splits = query.splits(most.readers_for(rows));
        Ok(Scan { columns, splits, extent: Extent::Rows(rows), ..Scan::default() })
    }

    async fn leave(&mut self, table: Uuid) -> Result<()> {
        self.is_feed_in_doubt = true;
        self.tables.leave(table);
        Ok(())
    }

    /// The server keeps nothing for the stream's sake.
    async fn acknowledge(&mut self, _: &Bookmark) -> Result<()> {
        Ok(())
    }
}

fn parse(position: &str) -> Result<Timestamp> {
    let parts = position.split_once('.').and_then(|(time, increment)| {
        Some(Timestamp { time: time.parse().ok()?, increment: increment.parse().ok()? })
    });
    parts.ok_or_else(|| {
        Problem::unavailable("The stream's position is not one of MongoDB's.")
            .fix("Resync the stream.")
            .field("source")
    })
}
