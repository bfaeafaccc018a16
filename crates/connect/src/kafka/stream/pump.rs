//! Fetches the tables' messages, and hands them out in the order of their timestamps.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    time::Duration,
};

use chrono::Utc;
use headrace_api::{Problem, Result, Timestamp, Uuid};

use super::{reader::TopicReader, table::Table};
use crate::{
    changes::Change,
    kafka::client::{Partition, Wanted},
};

/// Shared among all partitions.
const FETCHED_BYTES: usize = 32 << 20;

/// Replays have a lane of their own, so that their old messages hold up no live table.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Live,
    Replay,
}

impl Lane {
    fn has(self, table: &Table) -> bool {
        table.feed.replay.is_some() == (self == Self::Replay)
    }
}

impl TopicReader {
    /// Fetches for each cursor that has run out. It waits only if there is nothing else to do.
    pub(super) async fn fetch(&mut self, lane: Lane, wait: Duration) -> Result<()> {
        let cursors = || self.tables.values().flat_map(|table| &table.cursors);
        let is_busy = cursors().any(|cursor| !cursor.is_empty() || cursor.is_behind());
        let bytes = (FETCHED_BYTES / cursors().count().max(1)).clamp(16 << 10, 1 << 20);
        // Tables may share a topic. The one that is furthest behind asks, and the others listen.
        let mut offsets = BTreeMap::<Partition, i64>::new();
        for table in self.tables.values().filter(|table| lane.has(table)) {
            for cursor in table.cursors.iter().filter(|cursor| cursor.is_empty()) {
                if cursor.stalled_since.is_some_and(|since| since.elapsed() > self.control.patience)
                {
                    return Err(cursor.partition.stalled());
                }
                let offset = offsets.entry(cursor.partition.clone()).or_insert(i64::MAX);
                *offset = cursor.fetched_to.min(*offset);
            }
        }
        let wait = if is_busy { Duration::ZERO } else { wait };
        if offsets.is_empty() {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            return Ok(());
        }
        let wanted = offsets.into_iter().map(|(partition, offset)| Wanted { partition, offset });
        let wanted = Vec::from_iter(wanted);
        let fetched = self.cluster.fetch(&wanted, bytes, wait).await?;
        for table in self.tables.values_mut().filter(|table| lane.has(table)) {
            for cursor in table.cursors.iter_mut().filter(|cursor| cursor.is_empty()) {
                if let Ok(at) = wanted.binary_search_by(|it| it.partition.cmp(&cursor.partition)) {
                    cursor.fill(wanted[at].offset, &fetched[at]);
                }
            }
        }
        Ok(())
    }

    /// Goes on until the portion is full, or a message that is not yet fetched may come next.
    pub(super) fn drain(&mut self, lane: Lane) -> Result<()> {
        let (mut heads, mut must_fetch) = (BinaryHeap::new(), false);
        let tables = self.tables.values().filter(|table| lane.has(table));
        let mut due = Vec::from_iter(
            tables.flat_map(|it| (0..it.cursors.len()).map(|cursor| (it.feed.id, cursor))),
        );
        let now = Utc::now();
        loop {
            while let Some((id, index)) = due.pop() {
                let Some(table) = self.tables.get_mut(&id) else { continue };
                match table.cursors[index].peek() {
                    Ok(Some(time)) => heads.push(Reverse((time, id, index))),
                    Ok(None) => must_fetch |= table.cursors[index].is_behind(),
                    Err(problem) => self.stop(id, problem)?,
                }
            }
            let may_go_on = !must_fetch && !self.portion.is_full();
            let Some(Reverse((time, id, index))) = heads.pop().filter(|_| may_go_on) else { break };
            let Some(table) = self.tables.get_mut(&id) else { continue };
            // A producer's clock may be ahead, and an old message moves no watermark.
            let at = Timestamp::from_timestamp_millis(time).filter(|_| lane == Lane::Live);
            let transaction = self.clock.transaction(at.unwrap_or_default().min(now));
            match table.take(index, transaction, &mut self.portion) {
                Ok(()) => due.push((id, index)),
                Err(problem) => self.stop(id, problem)?,
            }
        }
        for table in self.tables.values_mut() {
            if table.feed.replay.as_ref().is_some_and(|replay| table.has_reached(&replay.ends)) {
                table
                    .end_replay(self.clock.transaction(Timestamp::UNIX_EPOCH), &mut self.portion)?;
            }
        }
        Ok(())
    }

    pub(super) fn stop(&mut self, id: Uuid, problem: Problem) -> Result<()> {
        if let Some(mut table) = self.tables.remove(&id) {
            table.feed.flush(&mut self.portion)?;
            let transaction = self.clock.transaction(Timestamp::UNIX_EPOCH);
            self.portion.push(id, Change::Stop(transaction, problem));
        }
        Ok(())
    }
}
