//! Hands the source's changes to their tables, and at each boundary does all else that is due.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{TimeDelta, Utc};
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    job::{Bookmark, LogEntry, StreamCommit, StreamOrders, StreamWork},
    stream::{StreamDefinition, TablePhase},
    sync::Channel,
    words::duration,
};
use headrace_connect::changes::{Boundary, Change, Portion, Rows};
use headrace_warehouse::capture::Workbench;
use tokio::sync::{mpsc, watch};
use tokio_util::task::TaskTracker;

use super::{
    budget,
    changes::Mark,
    commit::{Commits, Need},
    copy::Load,
    reader::{News, Request, Turn},
    sequence::{self, Sequence, Sequenced},
    table::Table,
};
use crate::{Context, sync::Pace};

const PROBE_EVERY: Duration = Duration::from_secs(1);
/// With more lag than this, the stream is working off a backlog.
const BACKLOG: TimeDelta = TimeDelta::seconds(3);
/// How far the source's clock may be put back without a warning.
const CLOCK_SLACK: TimeDelta = TimeDelta::seconds(5);
/// For each fold, comparison or truncation.
const WORKBENCH_BYTES: usize = 32 << 20;

/// How the engine is joined to the rest of the job.
pub struct Lines {
    pub orders: watch::Receiver<StreamOrders>,
    pub retained: watch::Receiver<Option<u64>>,
    pub requests: mpsc::UnboundedSender<Request>,
    pub stored: watch::Sender<Option<Bookmark>>,
}

/// What the tables share.
pub struct Common {
    pub context: Context,
    pub bench: Workbench,
    pub definition: StreamDefinition,
    /// Whether the source is a queue, which replays its changes in place of a copy.
    pub replays: bool,
    pub sequence: Sequence,
    pub commits: Commits,
    pub tasks: TaskTracker,
    pub pace: Arc<Pace>,
    /// For the next commit.
    pub events: Vec<LogEntry>,
    pub probes_passed: u64,
    probes_taken: u64,
    last_probed: Instant,
    turns: u64,
    requests: mpsc::UnboundedSender<Request>,
}

pub struct Engine {
    common: Common,
    tables: BTreeMap<Uuid, Table>,
    orders: watch::Receiver<StreamOrders>,
    retained: watch::Receiver<Option<u64>>,
    /// The source's, if they have changed since the last commit.
    schemas: Option<String>,
    clock_lead_ms: i64,
    is_clock_behind: bool,
    /// Each ticket that is not yet passed, with its probe.
    tickets: VecDeque<(u64, u64)>,
    ticket_passed: u64,
    /// Of the stream itself, since the last commit.
    need: Need,
}

impl Common {
    pub fn request(&self, request: Request) {
        // A reader that has gone ends the job.
        self.requests.send(request).ok();
    }

    /// Gives the number of a probe that is taken after this call.
    pub fn probe(&mut self) -> u64 {
        self.request(Request::Probe);
        (self.probes_taken, self.last_probed) = (self.probes_taken + 1, Instant::now());
        self.probes_taken
    }

    pub fn next_turn(&mut self, capture: Uuid) -> Turn {
        self.turns += 1;
        Turn { capture, number: self.turns }
    }
}

impl Engine {
    pub fn new(context: Context, work: &StreamWork, lines: Lines, tasks: TaskTracker) -> Self {
        let Lines { mut orders, retained, requests, stored } = lines;
        let first = orders.borrow().clone();
        orders.mark_changed();
        let time = work.watermark.unwrap_or(Timestamp::UNIX_EPOCH);
        let bench = Workbench::new(&context.storage, context.job, &context.stop);
        let common = Common {
            context,
            bench: Workbench { memory: WORKBENCH_BYTES, ..bench },
            definition: first.definition,
            replays: false,
            sequence: Sequence { record: work.last_record, time, transaction: 0 },
            commits: Commits::new(time, stored),
            tasks,
            pace: Arc::new(Pace::new(&Channel::default())),
            events: Vec::new(),
            probes_passed: 0,
            probes_taken: 0,
            last_probed: Instant::now(),
            turns: 0,
            requests,
        };
        let tables = first.tables.into_iter().map(|it| (it.capture, Table::new(it, &common)));
        Self {
            tables: tables.collect(),
            common,
            orders,
            retained,
            schemas: None,
            clock_lead_ms: 0,
            is_clock_behind: false,
            tickets: VecDeque::new(),
            ticket_passed: 0,
            need: Need::Soon,
        }
    }

    pub fn replaying(mut self, replays: bool) -> Self {
        self.common.replays = replays;
        self
    }

    /// Blocks until the reader has gone, or fails.
    pub fn run(mut self, mut news: mpsc::Receiver<News>) -> Result<()> {
        self.common.probe();
        while let Some(news) = news.blocking_recv() {
            let Self { common, tables, .. } = &mut self;
            match news {
                News::Portion(portion) => self.take(portion)?,
                News::Clock { at, lead_ms } => self.note_clock(at, lead_ms),
                News::Followed(turn, followed) => {
                    if let Some(table) = tables.get_mut(&turn.capture) {
                        table.followed(turn, followed, common)?;
                    }
                }
                News::Scan(turn, scan) => {
                    if let Some(table) = tables.get_mut(&turn.capture) {
                        table.scanned(turn, scan, common);
                    }
                }
            }
        }
        Ok(())
    }

    fn note_clock(&mut self, at: Timestamp, lead_ms: i64) {
        self.clock_lead_ms = lead_ms;
        let behind = self.common.sequence.time - at;
        let was_behind = std::mem::replace(&mut self.is_clock_behind, behind > CLOCK_SLACK);
        if self.is_clock_behind && !was_behind {
            self.common.events.push(LogEntry::warn(format!(
                "The source's clock is {} behind the latest time that the stream has seen there. \
                 Until it gets there, changes are dated at that time, and a state as of an earlier \
                 one lacks them.",
                duration(behind.num_milliseconds().unsigned_abs())
            )));
        }
    }

    fn take(&mut self, Portion { changes, boundary, notes }: Portion) -> Result<()> {
        self.common.events.extend(notes);
        self.common.commits.check()?;
        if !changes.is_empty() {
            sequence::in_order(&changes, self)?;
            drop(changes);
            budget::encode_some(self.tables.values_mut().collect(), &mut self.common)?;
        }
        boundary.map_or(Ok(()), |boundary| self.pass(boundary))
    }

    fn pass(&mut self, Boundary { mut bookmark, probe, at }: Boundary) -> Result<()> {
        self.schemas = bookmark.schemas.take().or(self.schemas.take());
        self.common.sequence.reach(at.unwrap_or(Timestamp::UNIX_EPOCH));
        if self.common.sequence.time == Timestamp::UNIX_EPOCH {
            // A new stream has no watermark before its first probe.
            return Ok(());
        }
        if probe > self.common.probes_passed {
            (self.common.probes_passed, self.need) = (probe, self.need.max(Need::Usual));
        }
        while let Some((ticket, _)) = self.tickets.pop_front_if(|it| it.1 <= probe) {
            (self.ticket_passed, self.need) = (ticket, Need::Now);
        }
        if self.orders.has_changed().unwrap_or_default() {
            let orders = self.orders.borrow_and_update().clone();
            self.obey(orders)?;
        }
        let Self { common, tables, .. } = self;
        let mut load = Load::of(tables.values().filter_map(Table::copy));
        tables.values_mut().try_for_each(|table| table.advance(&mut load, common))?;
        if common.probes_passed == common.probes_taken
            && common.last_probed.elapsed() >= PROBE_EVERY
        {
            common.probe();
        }
        if self.common.commits.is_due(self.need()) { self.commit(bookmark) } else { Ok(()) }
    }

    /// Orders may be older than the last commit, so within an epoch a table goes by what it knows.
    fn obey(&mut self, orders: StreamOrders) -> Result<()> {
        let Self { common, tables, .. } = self;
        if orders.definition.settings != common.definition.settings {
            return Err(Problem::interrupted("The stream's settings have changed."));
        }
        common.pace.set_rows_per_second(orders.definition.copy_rows_per_second);
        common.definition = orders.definition;
        let current: HashSet<_> = orders.tables.iter().map(|it| (it.capture, it.epoch)).collect();
        let overruled = tables.extract_if(.., |id, it| !current.contains(&(*id, it.epoch())));
        overruled.for_each(|(_, mut table)| table.leave(common));
        for orders in orders.tables {
            match tables.get_mut(&orders.capture) {
                Some(table) => table.order_verification(orders.verify),
                None if orders.phase == TablePhase::Live => {
                    return Err(Problem::internal("a table is live without the stream's doing"));
                }
                None => _ = tables.insert(orders.capture, Table::new(orders, common)),
            }
        }
        if orders.ticket > self.tickets.back().map_or(self.ticket_passed, |it| it.0) {
            self.tickets.push_back((orders.ticket, common.probe()));
        }
        Ok(())
    }

    fn need(&self) -> Need {
        let source_now = Utc::now() + TimeDelta::milliseconds(self.clock_lead_ms);
        match self.tables.values().map(Table::need).fold(self.need, Need::max) {
            Need::Usual if source_now - self.common.sequence.time > BACKLOG => Need::Slow,
            need => need,
        }
    }

    fn commit(&mut self, bookmark: Bookmark) -> Result<()> {
        let (began, common) = (Instant::now(), &mut self.common);
        let sealed = self.tables.values_mut().filter_map(|table| table.seal(common).transpose());
        let sealed = sealed.collect::<Result<_>>()?;
        let commit = StreamCommit {
            bookmark: Bookmark { schemas: self.schemas.take(), ..bookmark },
            last_record: common.sequence.record,
            watermark: common.sequence.time,
            clock_lead_ms: self.clock_lead_ms,
            ticket: self.ticket_passed,
            retained_bytes: *self.retained.borrow(),
            tables: Vec::new(),
            events: std::mem::take(&mut common.events),
        };
        common.commits.begin(&common.context, &common.tasks, began, commit, sealed);
        self.need = Need::Slow;
        Ok(())
    }
}

impl Sequenced for Engine {
    fn sequence(&mut self) -> &mut Sequence {
        &mut self.common.sequence
    }

    fn rows(&mut self, id: Uuid, rows: &Rows, range: Range<usize>, marks: Vec<Mark>) -> Result<()> {
        let table = self.tables.get_mut(&id);
        table.map_or(Ok(()), |table| table.take_rows(rows, range, marks, &mut self.common))
    }

    fn other(&mut self, id: Uuid, change: &Change) -> Result<()> {
        self.tables.get_mut(&id).map_or(Ok(()), |table| table.take(change, &mut self.common))
    }
}
