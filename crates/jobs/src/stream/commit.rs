//! When to commit, and the commits themselves: one at a time, while the reading goes on.

use std::time::{Duration, Instant};

use headrace_api::{
    Result, Timestamp,
    capture::Shape,
    job::{Bookmark, StreamCommit, TableStep, TableUpdate},
};
use tokio::{runtime::Handle, sync::watch};
use tokio_util::task::TaskTracker;

use super::{
    log::{CLOSED_TOGETHER, Log},
    task::Task,
};
use crate::Context;

const USUAL_INTERVAL: Duration = Duration::from_millis(500);
/// A backlog is written in larger files.
const SLOW_INTERVAL: Duration = Duration::from_secs(2);
/// Commits take at most half the time, unless that would leave more than this between them.
const LONGEST_INTERVAL: Duration = Duration::from_secs(4);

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
            commit.tables = finish(tables)?;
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
fn finish(mut tables: Vec<Sealed>) -> Result<Vec<TableUpdate>> {
    for some in tables.chunks_mut(CLOSED_TOGETHER) {
        let logs = some.iter_mut().filter_map(|table| table.log.as_mut());
        let encoded = logs.map(|(log, shape)| log.encode_whole(shape).map(|()| log));
        Log::close_all(encoded.collect::<Result<Vec<_>>>()?)?;
    }
    let complete = |Sealed { mut update, log, stop }| {
        update.steps.extend(log.map(|(log, _)| log.into_step()).into_iter().chain(stop));
        update
    };
    Ok(tables.into_iter().map(complete).collect())
}
