//! One table's part of a stream's commit. However many steps it has, they make one version of its log.

use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    history::Operation,
    job::{DataFile, LogEntry, LogFile, TableStep, TableUpdate},
    run::Level,
    stream::{ChangeCounts, TablePhase},
};

use super::{Capture, Subscribed, checkpoints::NewCheckpoint, commit::Effects, tables};
use crate::{
    access::Permit,
    catalog::{
        Entry,
        files::{self, Span},
        revision::{Revision, appended},
        writes,
    },
    store::{Db, Json, now},
};

pub(super) struct Steps<'a> {
    permit: &'a Permit,
    job: Uuid,
    stream: &'a Subscribed,
    capture: &'a mut Capture,
    /// While it is known, and up to date.
    log: Option<Entry>,
    effects: &'a mut Effects,
    appended: Vec<LogFile>,
    /// No change that it already has is above this record id.
    committed_record: i64,
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        permit: &'a Permit,
        job: Uuid,
        stream: &'a Subscribed,
        capture: &'a mut Capture,
        log: Option<Entry>,
        effects: &'a mut Effects,
    ) -> Self {
        let committed_record = capture.last_record;
        Self { permit, job, stream, capture, log, effects, appended: Vec::new(), committed_record }
    }

    pub(super) async fn take(mut self, db: &mut Db, update: TableUpdate) -> Result<()> {
        for step in update.steps {
            let Capture { subscription, epoch, .. } = *self.capture;
            match (subscription, epoch) == (self.stream.id, update.epoch) {
                true => self.step(db, step).await?,
                false => self.ignore(db, step).await?,
            }
        }
        self.publish_log(db).await?;
        self.capture.save(db).await
    }

    async fn ignore(&self, db: &mut Db, step: TableStep) -> Result<()> {
        let (table, files): (_, Vec<_>) = match step {
            TableStep::Start { base, .. } => (self.capture.base, base),
            TableStep::Append { files, .. } => {
                (self.capture.log, files.into_iter().map(|it| it.file).collect())
            }
            _ => return Ok(()),
        };
        let Some(table) = Entry::load(db, table).await? else { return Ok(()) };
        writes::check_files(&table, self.job, &files)?;
        files::discard(db, table.id, &files).await
    }

    async fn step(&mut self, db: &mut Db, step: TableStep) -> Result<()> {
        let capture = &mut *self.capture;
        let is_live = capture.phase == TablePhase::Live;
        match step {
            TableStep::Reshape(shape) => {
                let is_first = !capture.is_created();
                if is_first
                    && let Some(problem) = tables::obstacle(db, self.permit, capture).await?
                {
                    self.refuse(problem);
                    return Ok(());
                }
                capture.last_record = capture.last_record.max(shape.record);
                capture.shapes.0.push(shape);
                match is_first {
                    true => tables::create(db, self.permit, self.job, capture).await?,
                    false => tables::redefine(db, self.permit, capture).await?,
                }
                self.effects.tables.extend([capture.base, capture.log]);
                (self.log, self.effects.alters_tables) = (None, true);
            }
            TableStep::Copying(progress) => {
                capture.progress = Some(progress);
                if capture.phase == TablePhase::Waiting {
                    capture.phase = TablePhase::Copying;
                }
            }
            TableStep::Start { base, record, at } => self.start(db, &base, record, at).await?,
            TableStep::Resume { at } => {
                if let Some(from) = capture.ended_at.take() {
                    capture.add_gap(from, at);
                }
                self.go_live();
            }
            TableStep::Append { files, counts } => self.append(files, counts)?,
            TableStep::Unfit(values) => capture.unfit_values += values,
            TableStep::Doubt if is_live => {
                capture.doubt(None, self.stream.watermark);
                self.effects.has_orders = true;
            }
            TableStep::Doubt => {}
            TableStep::Stop { at, problem } => {
                // What could be read before this commit stays so.
                capture.suspend(TablePhase::Stopped, self.stream.watermark.max(Some(at)));
                (capture.problem, self.effects.alters_tables) = (Some(problem), true);
            }
            TableStep::Verified { id, comparison, differences } => {
                let Some(open) = capture.open_verification().filter(|it| it.id == id) else {
                    return Ok(());
                };
                let has_differed = comparison.differing() > 0;
                open.comparison = Some(comparison);
                capture.progress = None;
                // Nothing tells when those rows changed.
                if let Some(from) = capture.doubted_at.take().filter(|_| has_differed) {
                    capture.add_gap(from, self.effects.watermark);
                }
                sql!(
                    "INSERT INTO differences (capture_id, listed) VALUES ($1, $2)
                     ON CONFLICT (capture_id) DO UPDATE SET listed = $2",
                    capture.id,
                    Json(differences)
                )
                .run(db)
                .await?;
            }
            TableStep::NotVerified { id, problem } => {
                if let Some(open) = capture.open_verification().filter(|it| it.id == id) {
                    open.problem = Some(problem.clone());
                    capture.progress = None;
                    if capture.doubted_at.is_some() {
                        let message = format!(
                            "Its rows may have changed unseen, and could not be checked. {}",
                            problem.message
                        );
                        self.refuse(
                            Problem { message, ..problem }.fix("Mend that, and resync it."),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Stops a table of which the job has no complaint.
    fn refuse(&mut self, problem: Problem) {
        let message = format!("`{}` has stopped. {problem}", self.capture.target());
        self.effects.events.push(LogEntry { level: Level::Error, ..LogEntry::info(message) });
        self.capture.overrule(TablePhase::Stopped, None);
        (self.capture.problem, self.effects.has_orders) = (Some(problem), true);
        self.effects.alters_tables = true;
    }

    async fn start(
        &mut self,
        db: &mut Db,
        files: &[DataFile],
        record: i64,
        at: Timestamp,
    ) -> Result<()> {
        if self.capture.since.is_some() || !self.capture.is_created() {
            return Err(self.out_of_turn("a first snapshot"));
        }
        let capture = &mut *self.capture;
        let base = tables::load(db, capture.base).await?;
        writes::check_files(&base, self.job, files)?;
        let added = appended(&base, files);
        let revision = Revision { added, ..Revision::new(Operation::Append, None) };
        let shape = capture.shapes.0.len() - 1;
        NewCheckpoint { shape, record, at, log_rows: 0 }
            .commit(db, self.permit, &base, revision)
            .await?;
        self.effects.tables.push(base.id);
        capture.rows = files.iter().map(|file| file.rows).sum();
        (capture.since, capture.folded_record) = (Some(at), record);
        capture.last_record = capture.last_record.max(record);
        self.committed_record = record;
        self.go_live();
        Ok(())
    }

    fn go_live(&mut self) {
        let capture = &mut *self.capture;
        (capture.phase, capture.progress, capture.problem) = (TablePhase::Live, None, None);
        capture.trim_at = self.stream.definition.history_days.map(|_| now());
        self.effects.alters_tables = true;
    }

    fn append(&mut self, files: Vec<LogFile>, counts: ChangeCounts) -> Result<()> {
        // A checkpoint would hide such a change for good.
        let is_early = |file: &LogFile| file.first_record <= self.committed_record;
        if self.capture.since.is_none() || files.iter().any(is_early) {
            return Err(self.out_of_turn("changes"));
        }
        let capture = &mut *self.capture;
        for LogFile { file, last_record, last_at, .. } in &files {
            capture.last_record = capture.last_record.max(*last_record);
            capture.last_change_at = capture.last_change_at.max(Some(*last_at));
            capture.unfolded_rows += file.rows;
            capture.unfolded_files += 1;
        }
        capture.rows = (capture.rows + counts.inserts).saturating_sub(counts.deletes);
        capture.changes += counts;
        capture.plan_fold();
        self.effects.changes += counts;
        self.appended.extend(files);
        Ok(())
    }

    async fn publish_log(&mut self, db: &mut Db) -> Result<()> {
        if self.appended.is_empty() {
            return Ok(());
        }
        let log = match self.log.take() {
            Some(log) => log,
            None => tables::load(db, self.capture.log).await?,
        };
        self.appended.sort_by_key(|file| (file.first_record, file.last_record));
        let (files, spans): (Vec<_>, _) = self.appended.drain(..).map(Span::split).unzip();
        writes::check_files(&log, self.job, &files)?;
        let added = appended(&log, &files);
        self.effects.tables.push(log.id);
        Revision { added, spans, ..Revision::new(Operation::Append, None) }
            .commit(db, self.permit, &log)
            .await
    }

    fn out_of_turn(&self, what: &str) -> Problem {
        let target = self.capture.target();
        Problem::internal(format!("a stream's job sent {what} for `{target}` out of turn"))
    }
}
