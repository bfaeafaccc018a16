//! The order and the times that a change reader gives to transactions and probes.

use std::collections::VecDeque;

use headrace_api::{Timestamp, job::Bookmark};

use crate::changes::{Boundary, Probe, Transaction};

/// `P` is a place in the source's log.
pub struct CommitClock<P> {
    transactions: u64,
    latest: Option<Timestamp>,
    /// Each with where the log ended, oldest first.
    waiting: VecDeque<(Probe, P)>,
    passed: u64,
}

impl<P> Default for CommitClock<P> {
    fn default() -> Self {
        Self { transactions: 0, latest: None, waiting: VecDeque::new(), passed: 0 }
    }
}

impl<P> CommitClock<P> {
    /// Numbers the next transaction, and keeps its time from falling.
    pub fn transaction(&mut self, committed: Timestamp) -> Transaction {
        self.transactions += 1;
        Transaction { number: self.transactions, at: self.advance(committed), in_copy: false }
    }

    /// The source's clock showed `at` before its log was seen to end at `end`.
    pub fn probe(&mut self, at: Timestamp, end: P) -> Probe {
        let probe = Probe { number: self.passed + self.waiting.len() as u64 + 1, at };
        self.waiting.push_back((probe, end));
        probe
    }

    /// Passes the probes whose ends the reader has reached, at a boundary. True if there were any.
    pub fn pass(&mut self, is_reached: impl Fn(&P) -> bool) -> bool {
        let before = self.passed;
        while let Some((probe, _)) = self.waiting.pop_front_if(|(_, end)| is_reached(end)) {
            self.passed = probe.number;
            self.advance(probe.at);
        }
        self.passed > before
    }

    pub fn latest(&self) -> Option<Timestamp> {
        self.latest
    }

    pub fn boundary(&self, bookmark: Bookmark) -> Boundary {
        Boundary { bookmark, probe: self.passed, at: self.latest }
    }

    fn advance(&mut self, to: Timestamp) -> Timestamp {
        *self.latest.insert(self.latest.map_or(to, |latest| latest.max(to)))
    }
}
