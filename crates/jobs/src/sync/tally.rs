//! What has become of each row, and whether too many are dirty.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering::Relaxed};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    run::{Level, Progress},
    source::SourceColumn,
    sync::{DirtyLimit, Step, SyncJob, dirty::MAX_DIRTY_BYTES},
    words::{count, size},
};
use headrace_connect::Extent;

use super::{
    dirty::{Describer, Dirt, DirtyFile},
    past_limit::{past_count, past_share},
    rows::Rows,
    spread::{Member, Relay},
};
use crate::{Context, Host};

const LOGGED_DIRTY_ROWS: u64 = 10;

/// The counts of one attempt, shared by its threads. In a distributed sync the lead's are those of
/// the whole, and it alone judges the dirty rows.
pub struct Tally {
    pub describer: Describer,
    host: Arc<dyn Host>,
    limit: DirtyLimit,
    member: Option<Member>,
    state: Mutex<State>,
}

struct State {
    counts: Progress,
    /// Of those, what other processes have read.
    elsewhere: Progress,
    zero_dates: u64,
    extent: Extent,
    file: DirtyFile,
    first_dirty: Option<Problem>,
    /// Set once a count limit is passed, so that every thread fails alike.
    failure: Option<Problem>,
}

impl Tally {
    pub fn new(
        context: &Context,
        job: &SyncJob,
        columns: &[SourceColumn],
        extent: Extent,
        member: Option<&Member>,
    ) -> Self {
        let file = DirtyFile::new(context.dirty_rows.clone(), columns);
        let (object, zone) = (job.reader.object().into(), context.timezone);
        let masked = job.steps.iter().filter_map(|step| match step {
            Step::Mask { column, .. } => Some(super::steps::bare(column).to_lowercase()),
            _ => None,
        });
        let (counts, masked) = (Progress::default(), masked.collect());
        Self {
            describer: Describer { object, columns: columns.into(), zone, masked },
            host: context.host.clone(),
            limit: match job.channel.dirty_limit {
                DirtyLimit::Share(0.0) => DirtyLimit::Rows(0),
                limit => limit,
            },
            member: member.cloned(),
            state: Mutex::new(State {
                counts,
                elsewhere: counts,
                zero_dates: 0,
                extent,
                file,
                first_dirty: None,
                failure: None,
            }),
        }
    }

    /// Counts a batch as read, and settles the rows that have left it.
    pub fn read(&self, rows: &Rows) -> Result<()> {
        let batch = &rows.read;
        self.count(|counts| {
            counts.rows_read += (batch.rows + batch.rejects.len()) as u64;
            counts.bytes_read += batch.bytes as u64;
            counts.rows_filtered += rows.filtered as u64;
        });
        if rows.zero_dates > 0 {
            self.state().zero_dates += rows.zero_dates as u64;
        }
        batch.rejects.iter().try_for_each(|reject| self.dirty(self.describer.reject(reject)))?;
        rows.dirty.iter().try_for_each(|(&row, fault)| {
            let dirt = self.describer.row(&batch.columns, row, &batch.origin, row, fault.clone());
            self.dirty(match &self.member {
                Some(member) => dirt.read_on(&member.worker),
                None => dirt,
            })
        })
    }

    /// Adds what a part has done between two reports. Its dirty rows come one by one.
    pub fn count_elsewhere(&self, before: Progress, now: Progress) {
        let add = |counts: &mut Progress| {
            counts.rows_read += now.rows_read.saturating_sub(before.rows_read);
            counts.bytes_read += now.bytes_read.saturating_sub(before.bytes_read);
            counts.rows_written += now.rows_written.saturating_sub(before.rows_written);
            counts.rows_filtered += now.rows_filtered.saturating_sub(before.rows_filtered);
        };
        let mut state = self.state();
        add(&mut state.elsewhere);
        add(&mut state.counts);
        self.report(&mut state);
    }

    pub fn counts(&self) -> Progress {
        self.state().counts
    }

    pub fn own_rows_read(&self) -> u64 {
        let state = self.state();
        state.counts.rows_read - state.elsewhere.rows_read
    }

    /// Logs a remark on the rows that this process has read.
    pub fn note(&self, mut note: LogEntry) {
        if let Some(Member { worker, .. }) = &self.member {
            note.message = format!("On `{worker}`: {}", note.message);
        }
        match self.relay() {
            Some(relay) => relay.note(note),
            None => self.host.log(note),
        }
    }

    fn relay(&self) -> Option<&Relay> {
        self.member.as_ref()?.relay.as_ref()
    }

    pub fn log_zero_dates(&self) {
        let found = self.state().zero_dates;
        if found > 0 {
            let found = count(found, "zero date");
            self.note(LogEntry::info(format!("Read as NULL, as the job asks: {found}.")));
        }
    }

    pub fn written(&self, rows: usize) {
        self.count(|counts| counts.rows_written += rows as u64);
    }

    /// Settles a row that was counted as written.
    pub fn refused(&self, dirt: Dirt) -> Result<()> {
        self.state().counts.rows_written -= 1;
        self.dirty(dirt)
    }

    /// Fails as soon as a count limit is passed.
    pub fn dirty(&self, dirt: Dirt) -> Result<()> {
        if let Some(relay) = self.relay() {
            self.state().counts.rows_dirty += 1;
            return relay.dirty(dirt);
        }
        let mut state = self.state();
        state.failure.clone().map_or(Ok(()), Err)?;
        state.counts.rows_dirty += 1;
        let dirty = state.counts.rows_dirty;
        match self.limit {
            DirtyLimit::Rows(most) if dirty > most => {
                state.failure = Some(past_count(most, dirt.problem()))
            }
            _ if dirty <= LOGGED_DIRTY_ROWS => {
                let problem = dirt.problem();
                let message = format!("A dirty row is set aside. {}", problem.message);
                let row_data = problem.row_data.clone();
                self.host.log(LogEntry { level: Level::Warn, message, row_data });
                state.first_dirty.get_or_insert(problem);
            }
            _ => {}
        }
        if !state.file.is_full() {
            state.file.push(dirt)?;
            if state.file.is_full() {
                let kept = size(MAX_DIRTY_BYTES);
                let message = format!("Dirty rows take up {kept}. Further ones are only counted.");
                self.host.log(LogEntry::warn(message));
            }
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Whether this many more dirty rows would fail the job at once.
    pub fn would_fail(&self, more: usize) -> bool {
        let dirty = self.state().counts.rows_dirty + more as u64;
        matches!(self.limit, DirtyLimit::Rows(most) if dirty > most)
    }

    /// Call it once all rows are read, and again if more have turned out dirty.
    pub fn check_limit(&self) -> Result<()> {
        let mut state = self.state();
        state.extent = Extent::Rows(state.counts.rows_read);
        let Progress { rows_read: read, rows_dirty: dirty, .. } = state.counts;
        match (self.limit, &state.first_dirty) {
            (DirtyLimit::Share(most), Some(first)) if dirty as f64 / read as f64 > most => {
                Err(past_share(most, dirty, read, first.clone()))
            }
            _ => state.failure.clone().map_or(Ok(()), Err),
        }
    }

    /// What has to hold before anything is committed.
    pub fn check_all(&self) -> Result<()> {
        self.check_limit()?;
        self.flush()?;
        let Progress { rows_read, rows_written, rows_dirty, rows_filtered, .. } =
            self.state().counts;
        if rows_read == rows_written + rows_dirty + rows_filtered {
            return Ok(());
        }
        Err(Problem::internal(format!(
            "{rows_read} rows were read, but {rows_written} written, {rows_dirty} dirty and \
             {rows_filtered} filtered."
        )))
    }

    /// Reports the counts, and puts the dirty rows on disk.
    pub fn flush(&self) -> Result<()> {
        self.count(|_| {});
        self.state().file.sync()
    }

    fn count(&self, change: impl FnOnce(&mut Progress)) {
        let mut state = self.state();
        change(&mut state.counts);
        self.report(&mut state);
    }

    fn report(&self, state: &mut State) {
        if self.relay().is_some() {
            return;
        }
        let read = state.counts.rows_read;
        state.counts.rows_expected = match &state.extent {
            Extent::Unknown => None,
            Extent::Rows(rows) => Some(read.max(*rows)),
            Extent::Bytes { total, taken } => {
                // A reader takes bytes ahead of the rows that it hands on. Those of a compressed
                // file are fewer than its rows' own.
                let own_bytes = state.counts.bytes_read - state.elsewhere.bytes_read;
                let done = taken.load(Relaxed).min(own_bytes);
                let own = (read - state.elsewhere.rows_read) as f64;
                (done > 0).then(|| read.max((own * *total as f64 / done as f64) as u64))
            }
        };
        self.host.progress(state.counts);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
