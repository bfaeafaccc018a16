//! The counts and the warnings of the tables that are under way, gathered into the job's.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use headrace_api::{
    database_sync::Pick,
    job::{CountedCopy, LogEntry, Report, ReportCopies},
    run::{Level, Progress},
};

use super::DatabaseHost;

const REPORT_EVERY: Duration = Duration::from_millis(500);

pub struct Board {
    host: Arc<dyn DatabaseHost>,
    state: Mutex<State>,
}

struct State {
    /// By target.
    running: HashMap<String, Running>,
    ended: Progress,
    /// The source's estimate for the tables that have not started.
    rows_ahead: u64,
}

struct Running {
    label: String,
    host: Arc<dyn DatabaseHost>,
    estimate: Option<u64>,
}

impl Board {
    pub fn new(host: Arc<dyn DatabaseHost>, tables: &[&Pick]) -> Self {
        let rows_ahead = tables.iter().filter_map(|pick| pick.rows).sum();
        let state = State { running: HashMap::new(), ended: Progress::default(), rows_ahead };
        Self { host, state: Mutex::new(state) }
    }

    /// Gives the table's own host.
    pub fn start(&self, pick: &Pick) -> Arc<dyn DatabaseHost> {
        let (host, mut state) = (self.host.for_table(), self.state());
        state.rows_ahead -= pick.rows.unwrap_or(0);
        let running = Running { label: pick.label(), host: host.clone(), estimate: pick.rows };
        state.running.insert(pick.target.clone(), running);
        host
    }

    pub fn progress_of(&self, pick: &Pick) -> Progress {
        self.state().running.get(&pick.target).map(|table| self.collect(table)).unwrap_or_default()
    }

    pub fn finish(&self, pick: &Pick, has_landed: bool) -> Progress {
        let progress = self.progress_of(pick);
        let rows_written = if has_landed { progress.rows_written } else { 0 };
        let mut state = self.state();
        state.running.remove(&pick.target);
        let rows_expected = Some(progress.rows_read);
        state.ended = sum(state.ended, Progress { rows_written, rows_expected, ..progress });
        drop(state);
        self.total_up();
        progress
    }

    pub async fn keep_reporting(&self) -> Infallible {
        let mut last = Vec::new();
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            let tables = self.total_up();
            // If the job has ended, its own report finds that out and stops the readers.
            let report = || self.host.report_copies(ReportCopies { tables: tables.clone() });
            if tables != last && report().await.is_ok() {
                last = tables;
            }
        }
    }

    /// Sets the job's counts, and gives those of each running table.
    fn total_up(&self) -> Vec<CountedCopy> {
        let state = self.state();
        let counted = |(target, table): (&String, &Running)| CountedCopy {
            target: target.clone(),
            progress: self.collect(table),
        };
        let tables: Vec<_> = state.running.iter().map(counted).collect();
        let ahead = Progress { rows_expected: Some(state.rows_ahead), ..Progress::default() };
        let all = tables.iter().map(|table| table.progress).chain([ahead]);
        self.host.progress(all.fold(state.ended, sum));
        tables
    }

    /// Passes a table's warnings on. How each of hundreds is read would drown them.
    fn collect(&self, table: &Running) -> Progress {
        let Report { progress, log, .. } = table.host.take_news();
        for entry in log.into_iter().filter(|entry| entry.level != Level::Info) {
            let message = format!("`{}`: {}", table.label, entry.message);
            self.host.log(LogEntry { message, ..entry });
        }
        Progress { rows_expected: progress.rows_expected.or(table.estimate), ..progress }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A dirty row fails its table and is told there, so the job itself sets none aside.
fn sum(one: Progress, other: Progress) -> Progress {
    Progress {
        rows_read: one.rows_read + other.rows_read,
        rows_written: one.rows_written + other.rows_written,
        rows_dirty: 0,
        rows_filtered: one.rows_filtered + other.rows_filtered,
        bytes_read: one.bytes_read + other.bytes_read,
        rows_expected: Some(one.rows_expected.unwrap_or(0) + other.rows_expected.unwrap_or(0)),
    }
}
