//! When to commit, and the commits themselves: one at a time, while the reading goes on.

use std::time::{Duration, Instant};

use headrace_api::{
    Result, Timestamp,
    capture::Shape,
    job::{Bookmark, StreamCommit, TableStep, TableUpdate},
};
use headrace_warehouse::capture::LogWriter;
use tokio::{runtime::Handle, sync::watch};
use tokio_util::task::TaskTracker;

use super::{
    log::{Closing, Log},
    task::Task,
};
use crate::Context;

const USUAL_INTERVAL: Duration = Duration::from_millis(500);
/// A backlog is written in larger files.
const SLOW_INTERVAL: Duration = Duration::from_secs(2);
/// Commits take at most half the time, unless that would leave more than this between them.
const LONGEST_INTERVAL: Duration = Duration::from_secs(4);
/// The tables whose last files are open at once, and wait for the disk together.
const FINISHED_TOGETHER: usize = 32;

/// How soon there should be a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Slow,
    Usual,
    /// A table's next step depends on it.
    Soon,
    /// Someone waits for it.
    Now,
}

/// One table's part of a commit.
pub struct Sealed {
    pub update: TableUpdate,
    /// With the shape of the rows that it still holds.
    pub log: Option<(Log, Shape)>,
    /// It comes after the rows.
    pub stop: Option<TableStep>,
}

pub struct Commits {
    pub begun: u64,
    pub done: u64,
    /// That of the last one begun.
    pub watermark: Timestamp,
    under_way: Option<Task<Duration>>,
    last_began: Instant,
    last_cost: Duration,
    stored: watch::Sender<Option<Bookmark>>,
}

impl Commits {
    pub fn new(watermark: Timestamp, stored: watch::Sender<Option<Bookmark>>) -> Self {
        let (last_began, last_cost) = (Instant::now(), Duration::ZERO);
        Self { begun: 0, done: 0, watermark, under_way: None, last_began, last_cost, stored }
    }

    /// Notes the end of the commit that was under way, if it has ended.
    pub fn check(&mut self) -> Result<()> {
        if self.under_way.as_ref().is_some_and(Task::has_ended) { self.wait() } else { Ok(()) }
    }

    pub fn wait(&mut self) -> Result<()> {
        if let Some(commit) = self.under_way.take() {
            (self.last_cost, self.done) = (commit.wait()?, self.begun);
        }
        Ok(())
    }

    pub fn is_due(&self, need: Need) -> bool {
        let affordable = (2 * self.last_cost).min(LONGEST_INTERVAL);
        let interval = match need {
            Need::Now => Duration::ZERO,
            Need::Soon => affordable,
            Need::Usual => affordable.max(USUAL_INTERVAL),
            Need::Slow => affordable.max(SLOW_INTERVAL),
        };
        self.under_way.is_none() && self.last_began.elapsed() >= interval
    }

    /// `began` is when the tables began to be sealed, which counts as part of the cost.
    pub fn begin(
        &mut self,
        context: &Context,
        tasks: &TaskTracker,
        began: Instant,
        mut commit: StreamCommit,
        tables: Vec<Sealed>,
    ) {
        (self.begun, self.watermark, self.last_began) = (self.begun + 1, commit.watermark, began);
        let (host, stored) = (context.host.clone(), self.stored.clone());
        self.under_way = Some(Task::on_thread(tasks, move || {
            let mut tables = tables.into_iter().peekable();
            while tables.peek().is_some() {
                commit.tables.extend(finish(tables.by_ref().take(FINISHED_TOGETHER))?);
            }
            let Bookmark { position, label, .. } = &commit.bookmark;
            let bookmark =
                Bookmark { position: position.clone(), label: label.clone(), schemas: None };
            Handle::current().block_on(host.commit_stream(commit))?;
            stored.send_replace(Some(bookmark));
            Ok(began.elapsed())
        }));
    }
}

/// Writes the tables' last rows, and waits until all their files are on disk.
fn finish(tables: impl Iterator<Item = Sealed>) -> Result<Vec<TableUpdate>> {
    let (mut writers, mut updates) = (Vec::new(), Vec::new());
    for Sealed { update, log, stop } in tables {
        let mut closing = log.map(|(log, shape)| log.closing(&shape)).transpose()?;
        let writer = closing.as_mut().and_then(|closing| closing.writer.take());
        updates.push((update, closing, writer.is_some(), stop));
        writers.extend(writer);
    }
    let mut written = LogWriter::finish_all(writers)?.into_iter();
    let complete = |(mut update, closing, had_writer, stop): (TableUpdate, _, bool, Option<_>)| {
        if let Some(Closing { staged: mut files, counts, .. }) = closing {
            files.extend(written.by_ref().take(had_writer.into()).flatten());
            update.steps.push(TableStep::Append { files, counts });
        }
        update.steps.extend(stop);
        update
    };
    Ok(updates.into_iter().map(complete).collect())
}
