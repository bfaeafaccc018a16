//! Where a table stands in one partition, and the messages that are fetched beyond that.

use std::{collections::VecDeque, time::Instant};

use headrace_api::{Problem, Result};

use crate::kafka::client::{Fetched, Message, Messages, Partition, RecordBatch};

pub struct Cursor {
    pub partition: Partition,
    /// All before this offset has been handed out.
    pub position: i64,
    /// The offset after the last message that was handed out. A batch may end later than its last.
    pub unbroken_to: i64,
    /// Where the next fetch begins.
    pub fetched_to: i64,
    /// Since when fetches have brought nothing, although the partition has more.
    pub stalled_since: Option<Instant>,
    stable: i64,
    batches: VecDeque<RecordBatch>,
    open: Messages,
    next: usize,
    /// It comes after the batches.
    fault: Option<Problem>,
}

impl Cursor {
    pub fn new(partition: Partition, position: i64) -> Self {
        let (batches, open, fault) = Default::default();
        let (fetched_to, stable, stalled_since) = (position, position, None);
        Self {
            partition,
            position,
            unbroken_to: position,
            fetched_to,
            stalled_since,
            stable,
            batches,
            open,
            next: 0,
            fault,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.open.get(self.next).is_none()
    }

    /// Whether the partition is known to have more than was fetched.
    pub fn is_behind(&self) -> bool {
        self.fetched_to < self.stable
    }

    /// Takes what a fetch from this offset has brought, which may have been another cursor's.
    pub fn fill(&mut self, from: i64, fetched: &Fetched) {
        self.stable = self.stable.max(fetched.stable);
        let is_own = from == self.fetched_to;
        if is_own && fetched.is_out_of_range {
            self.fault = Some(self.overrun());
        } else if is_own {
            self.fault.clone_from(&fetched.damage);
        }
        if fetched.next > self.fetched_to {
            let later = fetched.batches.iter().filter(|batch| batch.end() > self.fetched_to);
            self.batches.extend(later.cloned());
            (self.fetched_to, self.stalled_since) = (fetched.next, None);
        } else if is_own && self.is_behind() {
            self.stalled_since.get_or_insert_with(Instant::now);
        }
    }

    /// The time of its next message, if that is at hand.
    pub fn peek(&mut self) -> Result<Option<i64>> {
        loop {
            if let Some(message) = self.open.get(self.next) {
                return Ok(Some(message.time));
            }
            (self.open, self.next) = (Messages::default(), 0);
            let Some(batch) = self.batches.pop_front() else {
                self.position = self.fetched_to;
                return self.fault.take().map_or(Ok(None), Err);
            };
            self.open = batch.open(self.position..i64::MAX)?;
        }
    }

    /// The message that `peek` has found, and whether offsets were skipped before it.
    pub fn take(&mut self) -> Option<(Message<'_>, bool)> {
        let message = self.open.get(self.next)?;
        let follows_gap = message.offset > self.unbroken_to;
        (self.next, self.position) = (self.next + 1, message.offset + 1);
        self.unbroken_to = self.position;
        Some((message, follows_gap))
    }

    fn overrun(&self) -> Problem {
        let Self { partition, fetched_to, .. } = self;
        Problem::conflict(format!(
            "Kafka no longer has offset {fetched_to} of {partition}, which the stream had yet to read."
        ))
        .fix("Raise the topic's retention. Then resync the table, which goes on with what is left.")
    }
}
