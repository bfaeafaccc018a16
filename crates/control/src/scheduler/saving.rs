//! Writing what was decided: instances, edges, jobs and the runs' figures.

use std::collections::BTreeMap;

use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid, job::LogEntry, run::State, words::count,
    workflow::NodeKind,
};
use headrace_schedule::decide::{Change, Instance, Status, Wait, slots};

use super::{
    Slice,
    record::{Record, Rows},
    tallies::Tallies,
};
use crate::{
    alerts,
    jobs::{lane, log},
    store::{Db, Inserts, Statement},
};

const QUEUED: Status = Status::Waiting(Wait::Slot);

struct Writes {
    rows: Rows,
    removed: Vec<Uuid>,
    jobs: Inserts,
    /// Instances whose queued job goes.
    unqueued: Vec<Uuid>,
    /// The opening lines of new jobs.
    notes: Vec<(Uuid, String)>,
    tallies: Tallies,
    failed: Vec<Uuid>,
    /// By line: how many are skipped, and the latest of them.
    skipped: BTreeMap<String, (u64, (Timestamp, Uuid))>,
}

impl Slice {
    /// Settles, and writes all changes. Call it once.
    pub async fn save(&mut self, db: &mut Db) -> Result<()> {
        self.settle(db).await?;
        let Writes { rows, removed, jobs, unqueued, notes, tallies, failed, skipped } =
            self.writes();
        let mut edges = Inserts::new("instance_edges (parent_id, child_id)");
        for (parent, child) in self.board.new_edges() {
            edges.row().bind(&parent).bind(&child);
        }
        let rewired: Vec<_> = self.board.rewired().collect();
        for (deletion, ids) in [
            ("DELETE FROM jobs WHERE finished_at IS NULL AND instance_id", &unqueued),
            ("DELETE FROM instance_edges WHERE child_id", &rewired),
            ("DELETE FROM instances WHERE id", &removed),
        ] {
            for statement in Statement::among(deletion, ids) {
                statement.run(db).await?;
            }
        }
        if let Some(specs) = self.specs.take() {
            specs.write(db).await?;
        }
        rows.write(db).await?;
        edges.run(db, "").await?;
        jobs.run(db, "").await?;
        for (job, note) in notes {
            log::append(db, job, &LogEntry::info(note)).await?;
        }
        tallies.write(db, self.board.now()).await?;
        for (instance, cause) in failed.iter().filter_map(|id| self.causes.get_key_value(id)) {
            alerts::note_failure(db, *instance, cause).await?;
        }
        for (number, (_, latest)) in skipped.into_values() {
            let skipped = count(number, "overdue instance");
            let cause = Problem::conflict(format!("The node fell behind, and skipped {skipped}."))
                .fix("Backfill those times if they are needed.");
            alerts::note_failure(db, latest, &cause).await?;
        }
        Ok(())
    }

    fn writes(&mut self) -> Writes {
        let mut writes = Writes {
            rows: Rows::new(),
            removed: Vec::new(),
            jobs: Inserts::new(
                "jobs (id, workspace_id, env, user_id, lane, state, run_id, node_name, instance_id,
                   attempt, version, rerun_by, queued_at, slot_rank, group_name, exclusion)",
            ),
            unqueued: Vec::new(),
            notes: Vec::new(),
            tallies: Tallies::default(),
            failed: Vec::new(),
            skipped: BTreeMap::new(),
        };
        for change in self.board.changes() {
            let edited = self.edited.get(&change.id).copied();
            if change.before != change.after || edited.is_some() {
                let record = self.records.get_mut(&change.id).expect("it has a record");
                let rows_before = edited.unwrap_or(record.trace.rows_written);
                let is_redefined = self.redefined.contains(&change.id);
                writes.add(change, record, is_redefined, self.board.now());
                writes.tallies.count(change, record, rows_before);
            }
        }
        writes
    }
}

impl Writes {
    fn add(&mut self, change: Change, record: &mut Record, is_redefined: bool, now: Timestamp) {
        let Some(instance) = change.after else { return self.removed.push(change.id) };
        let was_queued = change.before.is_some_and(|before| before.status == QUEUED);
        let requeues = is_redefined && was_queued && instance.status == QUEUED;
        if change.unqueues() || requeues {
            self.unqueued.push(change.id);
            record.trace.job = None;
        }
        if change.queues() || requeues {
            self.queue(instance, record, now);
        }
        let Record { home, content, trace } = record;
        // A database's tables that have landed count until it starts from the top again.
        let had_succeeded = change.before.is_some_and(|it| it.status.state() == State::Succeeded);
        let keeps_rows = content.kind == NodeKind::DatabaseSync && !had_succeeded;
        if instance.status.state() != State::Succeeded && !keeps_rows {
            trace.rows_written = 0;
        }
        let has_failed = home.workflow.is_some() && change.becomes(Status::Failed);
        trace.unresolved = has_failed || (trace.unresolved && instance.status == Status::Failed);
        self.failed.extend((has_failed && home.env == Env::Prod).then_some(change.id));
        if let Some(line) = instance.line.as_ref().filter(|_| change.becomes(Status::Skipped)) {
            let (number, latest) = self.skipped.entry(line.clone()).or_default();
            (*number, *latest) = (*number + 1, (*latest).max((instance.scheduled_at, change.id)));
        }
        self.rows.push(instance, record);
    }

    fn queue(&mut self, instance: &Instance, record: &mut Record, now: Timestamp) {
        let (Record { home, content, trace }, job) = (record, Uuid::now_v7());
        let exclusion =
            home.workflow.map(|id| format!("{}/{id}/{}/{}", home.env, home.node, home.bizdate));
        trace.job = Some(job);
        self.notes.extend(trace.note.clone().map(|note| (job, note)));
        self.jobs
            .row()
            .bind(&job)
            .bind(&home.workspace)
            .bind(&home.env)
            .bind(&content.user)
            .bind(if content.kind.is_script() { lane::SCRIPT } else { lane::SYNC })
            .bind(&State::Waiting)
            .bind(&home.run)
            .bind(&home.node)
            .bind(&instance.id)
            .bind(&instance.attempts)
            .bind(&content.version)
            .bind(&trace.rerun_by)
            .bind(&now)
            .bind(&slots::rank(instance.kind, content.priority))
            .bind(&content.group)
            .bind(&exclusion);
    }
}
