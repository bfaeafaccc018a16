//! Several logs as one, in the order of their commit times.
//!
//! Whole portions are merged, so each log's own bookmark stays true. While a log is behind, none is
//! read far past it, so that a backlog keeps its times.

use std::{
    collections::VecDeque,
    mem::take,
    ops::Range,
    time::{Duration, Instant},
};

use chrono::TimeDelta;
use futures::future::join_all;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    job::{Bookmark, LogEntry},
};

use crate::{
    changes::{Change, ChangeReader, Portion, Transaction},
    database::clock::CommitClock,
};

/// How far a log may be read past one that is behind.
const MOST_LEAD: TimeDelta = TimeDelta::milliseconds(200);
/// How long the others wait for such a log to come as far as they may.
const CATCHING_UP: Duration = Duration::from_secs(1);

pub struct Log {
    /// The data source's.
    pub name: String,
    reader: Box<dyn ChangeReader>,
    /// That of its last boundary, with the latest schemas.
    pub bookmark: Bookmark,
    /// Whether its tables have changed since that bookmark.
    is_stale: bool,
    probes_taken: u64,
    probes_passed: u64,
    /// Nothing that it has yet to give is earlier.
    frontier: Timestamp,
    /// The number of its last transaction since a boundary, and what that is called here.
    last: Option<(u64, Transaction)>,
}

/// The number of a probe in each log.
pub struct Probes(Vec<u64>);

pub struct Logs {
    /// The stream's own comes first.
    pub all: Vec<Log>,
    /// Portions that end inside a transaction, each with its log. They are finished one by one.
    unfinished: VecDeque<(usize, Portion)>,
    /// The log whose transaction has been given in part.
    open: Option<usize>,
    pub has_new_schemas: bool,
}

/// Changes whose transactions have the merged numbers and times.
#[derive(Default)]
pub struct Round {
    pub changes: Vec<(Uuid, Change)>,
    /// In the order of the transactions.
    pub runs: Vec<Run>,
    pub notes: Vec<LogEntry>,
}

/// What one transaction has of one change.
pub struct Run {
    pub transaction: Transaction,
    pub change: usize,
    pub rows: Range<usize>,
}

impl Log {
    pub fn new(name: &str, reader: Box<dyn ChangeReader>) -> Self {
        Self {
            name: name.into(),
            reader,
            bookmark: Bookmark::default(),
            is_stale: true,
            probes_taken: 0,
            probes_passed: 0,
            frontier: Timestamp::UNIX_EPOCH,
            last: None,
        }
    }

    /// For anything but reading and probing. The log is read again before the next bookmark.
    pub fn reader(&mut self) -> &mut dyn ChangeReader {
        self.is_stale = true;
        &mut *self.reader
    }

    pub async fn acknowledge(&mut self, stored: &Bookmark) -> Result<()> {
        self.reader.acknowledge(stored).await
    }

    /// Until its first probe, nothing tells that it isn't.
    fn is_behind(&self) -> bool {
        self.probes_passed < self.probes_taken.max(1)
    }

    async fn read(
        &mut self,
        until: Instant,
        horizon: Option<Timestamp>,
    ) -> Result<Option<Portion>> {
        let is_ahead = horizon.is_some_and(|horizon| self.frontier > horizon);
        if is_ahead && !self.is_stale {
            return Ok(None);
        }
        let until = match horizon {
            _ if is_ahead => Instant::now(),
            Some(_) if self.probes_passed < self.probes_taken => Instant::now() + CATCHING_UP,
            _ => until,
        };
        let read = self.reader.read_through(until, horizon).await;
        let (portion, next) = read.map_err(|problem| in_log(&self.name, problem))?;
        self.frontier = self.frontier.max(next.unwrap_or_default());
        Ok(Some(portion))
    }
}

pub fn in_log(source: &str, problem: Problem) -> Problem {
    if problem.kind == ProblemKind::Cancelled || problem.message.contains(&format!("`{source}`")) {
        return problem;
    }
    Problem { message: format!("In the data source `{source}`: {}", problem.message), ..problem }
}

impl Logs {
    pub fn new(all: Vec<Log>) -> Self {
        Self { all, unfinished: VecDeque::new(), open: None, has_new_schemas: true }
    }

    pub fn of(&mut self, source: &str) -> Result<&mut dyn ChangeReader> {
        let log = self.all.iter_mut().find(|log| log.name == source);
        log.map(Log::reader).ok_or_else(|| Problem::internal("a shard's log is not followed"))
    }

    pub fn is_at_boundary(&self) -> bool {
        self.open.is_none() && self.unfinished.is_empty()
    }

    /// Whether each log's bookmark tells all that is true of it.
    pub fn is_marked(&self) -> bool {
        self.all.iter().all(|log| !log.is_stale)
    }

    pub fn is_behind(&self) -> bool {
        self.all.iter().any(Log::is_behind)
    }

    /// Also gives the earliest of the sources' clocks.
    pub async fn probe(&mut self) -> Result<(Probes, Timestamp)> {
        let probes = join_all(self.all.iter_mut().map(|log| log.reader.probe())).await;
        let mut earliest = Timestamp::MAX_UTC;
        for (log, probe) in self.all.iter_mut().zip(probes) {
            let probe = probe.map_err(|problem| in_log(&log.name, problem))?;
            (log.probes_taken, earliest) = (probe.number, earliest.min(probe.at));
        }
        Ok((Probes(self.all.iter().map(|log| log.probes_taken).collect()), earliest))
    }

    pub fn has_passed(&self, probes: &Probes) -> bool {
        self.all.iter().zip(&probes.0).all(|(log, number)| log.probes_passed >= *number)
    }

    pub async fn read<P>(&mut self, until: Instant, clock: &mut CommitClock<P>) -> Result<Round> {
        let behind = self.all.iter().filter(|log| log.is_behind() && self.all.len() > 1);
        let horizon = behind.map(|log| log.frontier + MOST_LEAD).min();
        let mut portions = Vec::new();
        if let Some(nth) = self.open.take() {
            let log = &mut self.all[nth];
            let read = log.reader.read_through(Instant::now(), horizon).await;
            portions.push((nth, read.map_err(|problem| in_log(&log.name, problem))?.0));
        } else if let Some(next) = self.unfinished.pop_front() {
            portions.push(next);
        } else {
            let read = join_all(self.all.iter_mut().map(|log| log.read(until, horizon))).await;
            for (nth, portion) in read.into_iter().enumerate() {
                match portion? {
                    Some(whole) if whole.boundary.is_some() => portions.push((nth, whole)),
                    part => self.unfinished.extend(part.map(|part| (nth, part))),
                }
            }
        }
        Ok(self.merge(portions, clock))
    }

    fn merge<P>(&mut self, portions: Vec<(usize, Portion)>, clock: &mut CommitClock<P>) -> Round {
        let (mut round, mut runs, mut boundaries) = (Round::default(), Vec::new(), Vec::new());
        for (log, mut portion) in portions {
            for (id, mut change) in take(&mut portion.changes) {
                let (index, mut start) = (round.changes.len(), 0);
                for (nth, (transaction, rows)) in transactions(&mut change).into_iter().enumerate()
                {
                    let run =
                        Run { transaction: *transaction, change: index, rows: start..start + rows };
                    runs.push((log, nth, run));
                    start += rows;
                }
                round.changes.push((id, change));
            }
            round.notes.append(&mut portion.notes);
            boundaries.push((log, portion.boundary));
        }
        runs.sort_by_key(|(log, _, run)| (run.transaction.at, *log, run.transaction.number));
        let mut all = Vec::from_iter(round.changes.iter_mut().map(|(_, it)| transactions(it)));
        for (log, nth, mut run) in runs {
            let Transaction { number, at, in_copy } = run.transaction;
            let last = &mut self.all[log].last;
            let known = last.filter(|(last, _)| *last == number).map(|(_, merged)| merged);
            let merged = known.unwrap_or_else(|| clock.transaction(at));
            *last = Some((number, merged));
            run.transaction = Transaction { in_copy, ..merged };
            *all[run.change][nth].0 = run.transaction;
            round.runs.push(run);
        }
        for (nth, boundary) in boundaries {
            let (log, Some(mut boundary)) = (&mut self.all[nth], boundary) else {
                self.open = Some(nth);
                continue;
            };
            let schemas = boundary.bookmark.schemas.take();
            self.has_new_schemas |= schemas.is_some();
            let schemas = schemas.or(log.bookmark.schemas.take());
            log.bookmark = Bookmark { schemas, ..boundary.bookmark };
            log.frontier = log.frontier.max(boundary.at.unwrap_or_default());
            (log.probes_passed, log.is_stale, log.last) = (boundary.probe, false, None);
        }
        round
    }
}

/// Each with how many rows it has.
fn transactions(change: &mut Change) -> Vec<(&mut Transaction, usize)> {
    match change {
        Change::Rows(rows) => rows.transactions.iter_mut().map(|(it, rows)| (it, *rows)).collect(),
        Change::Reshape(reshape) => vec![(&mut reshape.transaction, 0)],
        Change::Truncate(it) | Change::Clear(it, _) | Change::Stop(it, _) => vec![(it, 0)],
    }
}
