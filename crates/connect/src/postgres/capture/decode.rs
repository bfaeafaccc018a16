//! Turning the log's messages into a portion's changes.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use headrace_api::{Problem, ProblemKind, Result, Timestamp, words::size};

use super::{
    feed::Piece,
    follower::Follower,
    messages::{Message, Operation, Relation, Tuples},
    moment::{Commit, Lsn},
    reader::{Key, Reader, keys_of},
    rows::{RowChange, Unfit},
};
use crate::{
    changes::{Change, Transaction},
    database::portion::PortionBuilder,
    postgres::tap::MAX_ROW_BYTES,
};

type Open = (Transaction, Commit);

#[derive(Default)]
pub struct Decoding {
    pub open: Option<Open>,
    /// The latest message about each table, whether it is followed or not.
    relations: HashMap<u32, Relation>,
    /// The table that was described last, if no change has come since.
    announced: Option<u32>,
    /// A change doesn't tell its partition. So an old row counts as whole only if none of its
    /// table's partitions logs bare keys. These do, by their table.
    bare_partitions: HashMap<u32, HashSet<u32>>,
    tuples: Tuples,
}

impl Reader {
    /// Reads until the portion is to end. If it stops at a transaction, it gives that one's time.
    pub async fn decode(
        &mut self,
        until: Instant,
        horizon: Option<Timestamp>,
    ) -> Result<Option<Timestamp>> {
        let mut is_due = self.reach(self.position.lsn)?;
        loop {
            let is_between = self.decoding.open.is_none();
            if self.portion.is_overfull() || (is_between && (is_due || self.portion.is_full())) {
                return Ok(None);
            }
            let Some(piece) = self.feed.next() else {
                self.feed.wait(is_between.then_some(until)).await?;
                is_due |= Instant::now() >= until;
                continue;
            };
            let (Piece::Whole(bytes) | Piece::Head(bytes)) = &piece;
            let is_whole = matches!(piece, Piece::Whole(_));
            match (Message::parse(bytes), self.decoding.open) {
                (Some(Message::Row(operation, oid, bytes)), Some(open)) => {
                    if self.decoding.announced.is_some() || self.is_unprepared(oid, open) {
                        self.prepare(oid, true, open).await?;
                    }
                    match is_whole {
                        true => self.take_row(operation, oid, bytes, open)?,
                        false => self.stop_oversized(oid, open)?,
                    }
                }
                _ if !is_whole => return Err(self.side.garbled()),
                (Some(Message::Begin(commit, at)), None) => {
                    if self.reach(commit.lsn)? || horizon.is_some_and(|horizon| at > horizon) {
                        self.feed.put_back(piece);
                        return Ok(Some(at));
                    }
                    self.begin(commit, at);
                }
                (Some(Message::Commit(end)), Some(_)) => {
                    self.decoding.open = None;
                    is_due |= self.reach(end)?;
                }
                (Some(Message::Keepalive(sent)), _) => is_due |= self.reach(sent)?,
                (Some(Message::Relation(relation)), _) => self.announce(relation),
                (Some(Message::Truncate(oids)), Some(open)) => self.truncate(oids, open).await?,
                (Some(Message::Remark), _) => {}
                _ => return Err(self.side.garbled()),
            }
        }
    }

    /// Moves the position on, if the reader is at a boundary. True if that passes a probe.
    fn reach(&mut self, lsn: Lsn) -> Result<bool> {
        if self.decoding.open.is_some() {
            return Ok(false);
        }
        let position = self.position.lsn.max(lsn);
        self.position.lsn = position;
        if self.next_news.is_some_and(|news| news <= position) {
            self.take_news()?;
        }
        Ok(self.clock.pass(|&end| end <= position))
    }

    /// Gives what only the catalog tells, since no row has followed it.
    fn take_news(&mut self) -> Result<()> {
        let with_news = self.followers.iter().filter(|(_, follower)| !follower.ahead.is_empty());
        let keys: Vec<_> = with_news.map(|(&key, _)| key).collect();
        // A table whose changes go missing stops first, before any time is claimed for it.
        for &key in &keys {
            let Follower { table, ahead, .. } = &self.followers[&key];
            if let Err(problem) =
                ahead.iter().try_for_each(|seen| table.check_published(&seen.sighting))
            {
                let transaction = self.clock.transaction(self.position.at);
                self.stop(key, transaction, problem)?;
            }
        }
        for key in keys {
            while let Some(follower) = self.followers.get_mut(&key)
                && let Some(seen) =
                    follower.ahead.front().filter(|it| it.first.end <= self.position.lsn)
            {
                let transaction = self.clock.transaction(seen.first.at);
                self.alter(key, transaction, |follower, portion| {
                    follower.catch_up(transaction, portion)
                })?;
            }
        }
        let waiting = self.followers.values().filter_map(|follower| follower.ahead.front());
        self.next_news = waiting.map(|seen| seen.first.end).min();
        Ok(())
    }

    fn begin(&mut self, commit: Commit, at: Timestamp) {
        if !self.latest.sees(commit) {
            self.unseen.push(commit);
        }
        self.decoding.open = Some((self.clock.transaction(at), commit));
    }

    fn announce(&mut self, relation: Relation) {
        let oid = relation.oid;
        self.followers.range_mut(keys_of(oid)).for_each(|(_, follower)| follower.fields = None);
        self.decoding.relations.insert(oid, relation);
        self.decoding.announced = Some(oid);
    }

    /// The tables that are given a change of this transaction.
    fn takers(&self, oid: u32, (_, commit): Open) -> impl Iterator<Item = (&Key, &Follower)> {
        self.followers_of(oid).filter(move |(_, follower)| !follower.table.since.sees(commit))
    }

    fn is_unprepared(&self, oid: u32, open: Open) -> bool {
        self.takers(oid, open).any(|(_, follower)| follower.fields.is_none())
    }

    /// Acts on the `Relation` messages that came before a change. A row's table is described before
    /// its partition is.
    async fn prepare(&mut self, oid: u32, is_row: bool, open: Open) -> Result<()> {
        let (transaction, commit) = open;
        let partition = self.decoding.announced.take().filter(|&last| is_row && last != oid);
        if let Some(relation) = partition.and_then(|oid| self.decoding.relations.remove(&oid)) {
            let bare = self.decoding.bare_partitions.entry(oid).or_default();
            match relation.logs_bare_keys() {
                true => bare.insert(relation.oid),
                false => bare.remove(&relation.oid),
            };
        }
        let keys: Vec<_> = self.takers(oid, open).map(|(&key, _)| key).collect();
        if keys.iter().any(|key| self.followers[key].after(commit).is_none()) {
            self.await_visible().await?;
            self.observe().await?;
        }
        let relation = self.decoding.relations.remove(&oid).ok_or_else(|| self.side.garbled())?;
        for key in keys {
            let mut kinds = Vec::new();
            for id in relation.fields.iter().map(|field| (field.type_oid, field.modifier)) {
                kinds.push(match self.followers[&key].kind(id, commit) {
                    Some(kind) => Some(kind.clone()),
                    None => self.side.kind(id).await?,
                });
            }
            self.alter(key, transaction, |follower, portion| {
                follower.adopt(&relation, kinds, open, portion)?;
                partition.into_iter().for_each(|oid| follower.meet_partition(oid, open, portion));
                Ok(())
            })?;
        }
        self.decoding.relations.insert(oid, relation);
        Ok(())
    }

    fn take_row(&mut self, operation: Operation, oid: u32, bytes: &[u8], open: Open) -> Result<()> {
        let ((transaction, commit), decoding) = (open, &mut self.decoding);
        decoding.tuples.read(bytes).ok_or_else(|| self.side.garbled())?;
        let has_whole_old = !decoding.tuples.old.is_empty()
            && decoding
                .bare_partitions
                .get(&oid)
                .map_or(bytes.starts_with(b"O"), HashSet::is_empty);
        let change = RowChange { operation, tuples: &decoding.tuples, bytes, has_whole_old };
        let mut lost = Vec::new();
        for (&key, follower) in self.followers.range_mut(keys_of(oid)) {
            if follower.table.since.sees(commit) {
                continue;
            }
            match follower.push(&change, follower.mark(transaction, commit)) {
                Ok(bytes) => self.portion.count(bytes),
                Err(Unfit::Malformed) => return Err(follower.garbled()),
                Err(Unfit::Unidentified) => {
                    let problem = follower.table.problem("has a change that doesn't tell its row");
                    lost.push((key, problem.fix(
                        "Give it and its partitions REPLICA IDENTITY FULL, then resync the table.",
                    )));
                }
            }
        }
        lost.into_iter().try_for_each(|(key, problem)| self.stop(key, transaction, problem))
    }

    fn stop_oversized(&mut self, oid: u32, open: Open) -> Result<()> {
        let cause = format!("has a change of over {} in the log", size(MAX_ROW_BYTES as u64));
        let problem = |follower: &Follower| Problem {
            kind: ProblemKind::TooLarge,
            ..follower.table.problem(&cause).fix("Make the row smaller, then resync the table.")
        };
        let lost: Vec<_> = self.takers(oid, open).map(|(&key, it)| (key, problem(it))).collect();
        lost.into_iter().try_for_each(|(key, problem)| self.stop(key, open.0, problem))
    }

    async fn truncate(&mut self, oids: Vec<u32>, open: Open) -> Result<()> {
        for oid in oids {
            self.prepare(oid, false, open).await?;
            let marked = self.takers(oid, open).map(|(key, it)| (key.1, it.mark(open.0, open.1)));
            for (id, transaction) in Vec::from_iter(marked) {
                self.portion.push(id, Change::Truncate(transaction));
            }
        }
        Ok(())
    }

    /// Changes a table after its rows so far, or stops it if that fails.
    fn alter(
        &mut self,
        key: Key,
        transaction: Transaction,
        change: impl FnOnce(&mut Follower, &mut PortionBuilder) -> Result<()>,
    ) -> Result<()> {
        let Some(follower) = self.followers.get_mut(&key) else { return Ok(()) };
        follower.flush(&mut self.portion)?;
        let before = follower.table.clone();
        match change(follower, &mut self.portion) {
            Ok(()) => self.has_new_schemas |= follower.table != before,
            Err(problem) => {
                self.portion.push(key.1, Change::Stop(transaction, problem));
                self.retire(key);
            }
        }
        Ok(())
    }

    fn stop(&mut self, key: Key, transaction: Transaction, problem: Problem) -> Result<()> {
        self.alter(key, transaction, |_, _| Err(problem))
    }
}
