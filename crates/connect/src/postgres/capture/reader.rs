//! The `ChangeReader`: its tables, its probes and its position.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    job::{Bookmark, LogEntry},
    stream::Selection,
};

use super::{
    bookmark::{self, Position},
    catalog::{Facts, Observation, Sighting, Wanted},
    copy,
    decode::Decoding,
    feed::Feed,
    follower::{Follower, Seen},
    moment::{Commit, Lsn, Moment},
    obstacles,
    precheck::no_table,
    publication::{Admission, Writer},
    side::Side,
    table::Table,
};
use crate::{
    Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion, Probe},
    database::{clock::CommitClock, portion::PortionBuilder},
};

/// A source's table may be captured under more than one id.
pub type Key = (u32, Uuid);

pub fn keys_of(oid: u32) -> RangeInclusive<Key> {
    (oid, Uuid::nil())..=(oid, Uuid::max())
}

pub struct Reader {
    pub side: Side,
    pub feed: Feed,
    pub position: Position,
    pub clock: CommitClock<Lsn>,
    pub portion: PortionBuilder,
    pub decoding: Decoding,
    pub followers: BTreeMap<Key, Follower>,
    pub has_new_schemas: bool,
    /// From this position on, the catalog has news for some table.
    pub next_news: Option<Lsn>,
    pub latest: Arc<Moment>,
    /// The log has a commit a little before other sessions see it. These were not yet seen.
    pub unseen: Vec<Commit>,
    /// Those that an earlier reader may have given, and that may still wait for a standby.
    elders: Vec<Writer>,
    /// Tables to take out of the publication, by oid.
    retired: HashMap<u32, Retired>,
    /// The tables whose `follow` is to be called again.
    admissions: HashMap<Uuid, Admission>,
}

struct Retired {
    /// Until this is stored, a restart would still want the table's changes.
    at: Lsn,
    /// Its entry in the publication, if that is known to give whole transactions.
    listing: Option<u32>,
}

impl Reader {
    pub async fn open(side: Side, from: Option<&Bookmark>, keep: &[Uuid]) -> Result<Self> {
        obstacles::refuse(side.requirements().await?).map_err(|problem| problem.field("source"))?;
        let (link, position, tables) = match from {
            Some(bookmark) => {
                let (position, tables) = (Position::of(bookmark)?, bookmark::tables(bookmark)?);
                (side.resume(&position).await?, position, tables)
            }
            None => {
                side.start_afresh().await.map(|(link, position)| (link, position, Vec::new()))?
            }
        };
        let kept = tables.into_iter().filter(|table| keep.contains(&table.id));
        let retired = |oid| (oid, Retired { at: position.lsn, listing: None });
        let has_standby = "SELECT current_setting('synchronous_standby_names') <> ''";
        let mut reader = Self {
            feed: Feed::start(side.server.clone(), link, position.lsn),
            position,
            clock: CommitClock::default(),
            portion: PortionBuilder::default(),
            decoding: Decoding::default(),
            followers: kept.map(|it| ((it.oid, it.id), Follower::new(it, None))).collect(),
            has_new_schemas: true,
            next_news: None,
            latest: side.moment_of(&side.session).await?.into(),
            unseen: Vec::new(),
            elders: match side.row(has_standby, &[]).await?.get(0) {
                true => side.writers(None).await?,
                false => Vec::new(),
            },
            retired: side.published().await?.into_iter().map(retired).collect(),
            admissions: HashMap::new(),
            side,
        };
        reader.clock.transaction(position.at);
        reader.observe().await?;
        Ok(reader)
    }

    /// Looks at the catalog for all tables, and gives how much of the log is flushed.
    pub async fn observe(&mut self) -> Result<Lsn> {
        let wanted: Vec<_> = self.followers.values().map(Follower::wanted).collect();
        let Observation { moment, flushed, changed } = self.side.observe(&wanted).await?;
        self.note(moment);
        if !changed.is_empty() {
            self.next_news = Some(Lsn::default());
        }
        let mut changed: HashMap<_, _> = changed.into_iter().map(|it| (it.place, it)).collect();
        for (place, follower) in self.followers.values_mut().enumerate() {
            follower.saw(&self.latest, changed.remove(&place));
        }
        Ok(flushed)
    }

    /// Waits until a new snapshot has every transaction that was read.
    pub async fn await_visible(&mut self) -> Result<()> {
        let (side, unseen) = (&self.side, &self.unseen);
        if !unseen.is_empty() {
            side.poll(|| async {
                let moment = side.moment_of(&side.session).await?;
                Ok(unseen.iter().all(|&commit| moment.sees(commit)))
            })
            .await?;
        }
        self.unseen.clear();
        Ok(())
    }

    pub fn followers_of(&self, oid: u32) -> impl Iterator<Item = (&Key, &Follower)> {
        self.followers.range(keys_of(oid))
    }

    pub fn retire(&mut self, key: Key) {
        if let Some(Follower { table, .. }) = self.followers.remove(&key) {
            let at =
                self.decoding.open.map_or(self.position.lsn, |(_, commit)| Lsn(commit.lsn.0 + 1));
            self.retired.insert(table.oid, Retired { at, listing: table.listing });
            self.has_new_schemas = true;
        }
    }

    fn note(&mut self, moment: Moment) {
        self.unseen.retain(|&commit| !moment.sees(commit));
        self.latest = moment.into();
    }

    fn key(&self, table: Uuid) -> Option<Key> {
        self.followers.keys().copied().find(|key| key.1 == table)
    }

    async fn admit(&mut self, facts: &Facts, admission: &mut Admission) -> Result<()> {
        // It is taken out again unless it comes to be followed.
        let unproven = Retired { at: self.position.lsn, listing: None };
        let proven = self.retired.entry(facts.oid).or_insert(unproven).listing;
        if !facts.is_published || facts.listing != proven {
            self.side.publish(facts, admission).await?;
        }
        self.side.outlast(facts, &self.elders, Duration::ZERO).await
    }

    async fn vet<'a>(&self, selection: &Selection, sighting: &'a Sighting) -> Result<&'a Facts> {
        let Some(facts) = &sighting.facts else {
            return Err(no_table(&selection.from, &self.side.list().await?));
        };
        obstacles::refuse(obstacles::at_start(facts, selection, &self.side.server.at.user))?;
        Ok(facts)
    }
}

#[async_trait]
impl ChangeReader for Reader {
    async fn read(&mut self, until: Instant) -> Result<Portion> {
        Ok(self.read_through(until, None).await?.0)
    }

    async fn read_through(
        &mut self,
        until: Instant,
        horizon: Option<Timestamp>,
    ) -> Result<(Portion, Option<Timestamp>)> {
        let next = self.decode(until, horizon).await?;
        for follower in self.followers.values_mut() {
            follower.flush(&mut self.portion)?;
        }
        if self.decoding.open.is_some() {
            return Ok((self.portion.finish(None), None));
        }
        let mut boundary = self.clock.boundary(Bookmark::default());
        self.position.at = boundary.at.unwrap_or(self.position.at);
        let tables = std::mem::take(&mut self.has_new_schemas)
            .then(|| self.followers.values().map(|follower| &follower.table).collect());
        boundary.bookmark = self.position.bookmark(tables)?;
        Ok((self.portion.finish(Some(boundary)), next))
    }

    async fn probe(&mut self) -> Result<Probe> {
        let flushed = self.observe().await?;
        let Moment { at, end, .. } = *self.latest;
        // Only flushed log is sent, and a commit with `synchronous_commit = off` flushes none.
        if flushed < end {
            self.side.run("SELECT pg_logical_emit_message(true, 'headrace', ''::text)").await?;
        }
        self.feed.report(Lsn::default());
        Ok(self.clock.probe(at, end))
    }

    async fn follow(&mut self, id: Uuid, selection: &Selection) -> Result<Followed> {
        let earlier = self.admissions.remove(&id);
        self.leave(id).await?;
        let (_, sighting) = self.side.observe_one(Wanted::named(&selection.from)).await?;
        let facts = self.vet(selection, &sighting).await?;
        let oid = facts.oid;
        let mut admission = earlier.filter(|it| it.oid == oid).unwrap_or(Admission::of(oid));
        if let Err(problem) = self.admit(facts, &mut admission).await {
            if problem.kind == ProblemKind::Throttled {
                if admission.attempts == 0 {
                    self.portion.note(LogEntry::info(problem.to_string()));
                }
                admission.attempts += 1;
                self.admissions.insert(id, admission);
            }
            return Err(problem);
        }
        self.await_visible().await?;
        let (since, sighting) = self.side.observe_one(Wanted::named(&selection.from)).await?;
        let facts = self.vet(selection, &sighting).await?;
        if facts.oid != oid || !facts.is_published {
            return Err(copy::changed_meanwhile(&selection.from));
        }
        let table = Table::new(id, selection, facts, since.clone());
        let followed = Followed { columns: table.describe(), at: since.at };
        self.followers
            .insert((oid, id), Follower::new(table, Some(Seen::new(since.into(), sighting))));
        self.has_new_schemas = true;
        Ok(followed)
    }

    async fn copy(&mut self, table: Uuid, most: Parallelism) -> Result<Scan> {
        let unknown = || Problem::internal("a table to copy is not followed");
        let key = self.key(table).ok_or_else(unknown)?;
        self.await_visible().await?;
        let follower = self.followers.get_mut(&key).ok_or_else(unknown)?;
        let (scan, copied) = copy::prepare(&self.side, &follower.table, &self.elders, most).await?;
        follower.copy = Some(copied);
        Ok(scan)
    }

    async fn leave(&mut self, table: Uuid) -> Result<()> {
        self.admissions.remove(&table);
        if let Some(key) = self.key(table) {
            self.retire(key);
        }
        Ok(())
    }

    async fn acknowledge(&mut self, stored: &Bookmark) -> Result<()> {
        let stored = Position::of(stored)?.lsn;
        self.feed.report(stored);
        let is_awaited = |oid: u32| self.admissions.values().any(|it| it.oid == oid);
        let due = self.retired.iter().filter(|(oid, it)| it.at <= stored && !is_awaited(**oid));
        for oid in Vec::from_iter(due.map(|(&oid, _)| oid)) {
            let is_followed = self.followers_of(oid).next().is_some();
            if is_followed || self.side.unpublish(oid).await? {
                self.retired.remove(&oid);
            }
        }
        Ok(())
    }
}
