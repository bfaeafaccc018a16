//! A captured table's row.

use chrono::TimeDelta;
use headrace_api::{
    Env, Problem, Result, Timestamp, Uuid,
    capture::{LogPartition, Shapes},
    job::{TableOrders, VerifyOrder},
    stream::{ChangeCounts, CopyProgress, Gap, Selection, TablePhase, TableStatus, Verification},
};

use super::{Subscribed, subscribed::counts};
use crate::store::{Db, Json, Micros, Row, Statement, now};

/// A log is folded once it has grown by a quarter of its table's rows, but at least by this many,
const FOLD_ROWS: u64 = 16_000;
/// or by this many files.
const FOLD_FILES: u64 = 300;
/// Lets a burst of changes end first, and keeps a busy small table from being folded without pause.
const FOLD_DELAY: TimeDelta = TimeDelta::seconds(10);

#[derive(Debug, Clone)]
pub(crate) struct Capture {
    pub id: Uuid,
    pub workspace: Uuid,
    pub env: Env,
    /// It may be gone, if the table is removed.
    pub subscription: Uuid,
    pub state: Uuid,
    pub base: Uuid,
    pub log: Uuid,
    pub partition_by: LogPartition,
    pub selection: Selection,
    pub phase: TablePhase,
    pub epoch: u64,
    pub shapes: Shapes,
    /// States after this time can be read. None until the first snapshot is done.
    pub since: Option<Timestamp>,
    /// And states up to this time, once it is no longer live.
    pub ended_at: Option<Timestamp>,
    pub gaps: Vec<Gap>,
    /// No change or shape of its own has a greater record id.
    pub last_record: i64,
    pub last_change_at: Option<Timestamp>,
    pub rows: u64,
    pub changes: ChangeCounts,
    pub unfit_values: u64,
    pub progress: Option<CopyProgress>,
    pub problem: Option<Problem>,
    pub verification: Option<Verification>,
    /// States after this time may differ from the source's, until that verification has ended.
    pub doubted_at: Option<Timestamp>,
    /// The last checkpoint's record id, and the log since.
    pub folded_record: i64,
    pub unfolded_rows: u64,
    pub unfolded_files: u64,
    pub fold_at: Option<Timestamp>,
    /// When to look for history that is too old.
    pub trim_at: Option<Timestamp>,
}

impl Capture {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            workspace: row.get("workspace_id")?,
            env: row.get("env")?,
            subscription: row.get("subscription_id")?,
            state: row.get("state_id")?,
            base: row.get("base_id")?,
            log: row.get("log_id")?,
            partition_by: row.get("partition_by")?,
            selection: row.json("selection")?,
            phase: row.get("phase")?,
            epoch: row.get("epoch")?,
            shapes: row.json("shapes")?,
            since: row.optional_micros("since")?,
            ended_at: row.optional_micros("ended_at")?,
            gaps: row.json("gaps")?,
            last_record: row.get("last_record")?,
            last_change_at: row.optional_micros("last_change_at")?,
            rows: row.get("row_count")?,
            changes: counts(row)?,
            unfit_values: row.get("unfit_values")?,
            progress: row.optional_json("progress")?,
            problem: row.optional_json("problem")?,
            verification: row.optional_json("verification")?,
            doubted_at: row.optional_micros("doubted_at")?,
            folded_record: row.get("folded_record")?,
            unfolded_rows: row.get("unfolded_rows")?,
            unfolded_files: row.get("unfolded_files")?,
            fold_at: row.get("fold_at")?,
            trim_at: row.get("trim_at")?,
        })
    }

    pub(crate) async fn load(db: &mut Db, id: Uuid) -> Result<Self> {
        let found = sql!("SELECT * FROM captures WHERE id = $1", id).first(db, Self::from_row);
        found.await?.ok_or_else(|| Problem::not_found("captured table", id))
    }

    pub(super) async fn load_many(db: &mut Db, ids: &[Uuid]) -> Result<Vec<Self>> {
        let mut captures = Vec::new();
        for some in Statement::among("SELECT * FROM captures WHERE id", ids) {
            captures.extend(some.all(db, Self::from_row).await?);
        }
        Ok(captures)
    }

    /// A subscription's by name, with the removed ones whose tables are still there.
    pub(crate) async fn all(db: &mut Db, subscription: Uuid) -> Result<Vec<Self>> {
        let all = sql!(
            "SELECT * FROM captures WHERE subscription_id = $1 AND dropped = 0 ORDER BY id",
            subscription
        );
        let mut captures = all.all(db, Self::from_row).await?;
        captures.sort_by(|a, b| a.target().cmp(b.target()));
        Ok(captures)
    }

    /// The same, without the removed.
    pub(super) async fn enrolled(db: &mut Db, subscription: Uuid) -> Result<Vec<Self>> {
        let mut captures = Self::all(db, subscription).await?;
        captures.retain(|capture| capture.phase != TablePhase::Removed);
        Ok(captures)
    }

    /// One that waits, and has no tables yet.
    pub(super) async fn add(db: &mut Db, to: &Subscribed, selection: &Selection) -> Result<()> {
        let [id, state, base, log] = [(); 4].map(|()| Uuid::now_v7());
        sql!(
            "INSERT INTO captures (id, workspace_id, env, subscription_id, state_id, base_id,
               log_id, partition_by, target, selection, phase)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
            id,
            to.workspace,
            to.env,
            to.id,
            state,
            base,
            log,
            to.definition.partition_by,
            selection.target,
            Json(selection),
            TablePhase::Waiting,
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Stores all but the shapes.
    pub(super) async fn save(&self, db: &mut Db) -> Result<()> {
        sql!(
            "UPDATE captures SET subscription_id = $2, target = $3, selection = $4, phase = $5,
               epoch = $6, since = $7, ended_at = $8, gaps = $9, last_record = $10,
               last_change_at = $11, row_count = $12, inserts = $13, updates = $14, deletes = $15,
               unfit_values = $16, progress = $17, problem = $18, verification = $19,
               doubted_at = $20, folded_record = $21, unfolded_rows = $22, unfolded_files = $23,
               fold_at = $24, trim_at = $25
             WHERE id = $1",
            self.id,
            self.subscription,
            self.target(),
            Json(&self.selection),
            self.phase,
            self.epoch,
            self.since.map(Micros),
            self.ended_at.map(Micros),
            Json(&self.gaps),
            self.last_record,
            self.last_change_at.map(Micros),
            self.rows,
            self.changes.inserts,
            self.changes.updates,
            self.changes.deletes,
            self.unfit_values,
            self.progress.map(Json),
            self.problem.as_ref().map(Json),
            self.verification.as_ref().map(Json),
            self.doubted_at.map(Micros),
            self.folded_record,
            self.unfolded_rows,
            self.unfolded_files,
            self.fold_at,
            self.trim_at,
        )
        .run(db)
        .await
        .map(drop)
    }

    pub(crate) fn target(&self) -> &str {
        &self.selection.target
    }

    /// Whether the warehouse has its tables.
    pub(crate) fn is_created(&self) -> bool {
        !self.shapes.0.is_empty()
    }

    pub(super) fn open_verification(&mut self) -> Option<&mut Verification> {
        self.verification.as_mut().filter(|it| is_under_way(it))
    }

    /// Orders a verification in place of any other. Without a user, it is one out of doubt.
    pub(super) fn verify(&mut self, requested_by: Option<&str>, repair: bool) {
        self.verification = Some(Verification {
            id: Uuid::now_v7(),
            repair: repair || self.doubted_at.is_some(),
            requested_by: requested_by.map(Into::into),
            requested_at: now(),
            comparison: None,
            problem: None,
        });
    }

    /// Has it repaired, and holds back the states after `watermark` until then.
    pub(super) fn doubt(&mut self, requested_by: Option<&str>, watermark: Option<Timestamp>) {
        self.doubted_at = self.doubted_at.or(watermark.max(self.since));
        self.verify(requested_by, true);
    }

    /// Takes it to a phase in which it gets no changes. If it is live, it has all before `at`.
    pub(super) fn suspend(&mut self, phase: TablePhase, at: Option<Timestamp>) {
        if self.phase == TablePhase::Live {
            self.ended_at = self.doubted_at.or(at).or(self.since);
        }
        (self.phase, self.progress, self.problem, self.doubted_at) = (phase, None, None, None);
        if let Some(verification) = self.open_verification() {
            let cause = match phase {
                TablePhase::Stopped => "stopped",
                TablePhase::Removed => "was removed",
                _ => "was resynced",
            };
            let message = format!("The table {cause} before this verification had ended.");
            verification.problem = Some(Problem::conflict(message));
        }
    }

    /// Suspends it, whatever the job is doing with it.
    pub(super) fn overrule(&mut self, phase: TablePhase, watermark: Option<Timestamp>) {
        self.suspend(phase, watermark);
        self.epoch += 1;
    }

    /// Ends its capture. One that never had tables leaves nothing behind.
    pub(super) async fn remove(mut self, db: &mut Db, watermark: Option<Timestamp>) -> Result<()> {
        if self.is_created() {
            self.overrule(TablePhase::Removed, watermark);
            return self.save(db).await;
        }
        sql!("INSERT INTO discarded_tables VALUES ($1), ($2)", self.base, self.log).run(db).await?;
        sql!("DELETE FROM captures WHERE id = $1", self.id).run(db).await.map(drop)
    }

    /// Notes that the states after one time and up to another can't be told.
    pub(super) fn add_gap(&mut self, from: Timestamp, to: Timestamp) {
        match self.gaps.last_mut() {
            Some(last) if from <= last.to => {
                *last = Gap { from: from.min(last.from), to: to.max(last.to) }
            }
            _ if from < to => self.gaps.push(Gap { from, to }),
            _ => {}
        }
    }

    pub(super) fn is_worth_a_checkpoint(&self, log_rows: u64) -> bool {
        log_rows >= FOLD_ROWS.max(self.rows / 4)
    }

    /// Sets when its log is to be folded, if that has grown enough.
    pub(super) fn plan_fold(&mut self) {
        let is_long =
            self.is_worth_a_checkpoint(self.unfolded_rows) || self.unfolded_files >= FOLD_FILES;
        self.fold_at = is_long.then(|| self.fold_at.unwrap_or_else(|| now() + FOLD_DELAY));
    }

    pub(super) fn into_orders(self) -> TableOrders {
        let verification = self.verification.filter(is_under_way);
        TableOrders {
            capture: self.id,
            epoch: self.epoch,
            selection: self.selection,
            phase: self.phase,
            has_started: self.since.is_some(),
            shapes: self.shapes,
            partition_by: self.partition_by,
            base: self.base,
            log: self.log,
            verify: verification.map(|it| VerifyOrder { id: it.id, repair: it.repair }),
        }
    }

    pub(super) fn into_status(self) -> TableStatus {
        TableStatus {
            created: self.is_created(),
            selection: self.selection,
            phase: self.phase,
            rows: self.rows,
            changes: self.changes,
            unfit_values: self.unfit_values,
            copy: self.progress,
            last_change_at: self.last_change_at,
            gaps: self.gaps,
            problem: self.problem,
            verification: self.verification,
        }
    }
}

fn is_under_way(verification: &Verification) -> bool {
    verification.comparison.is_none() && verification.problem.is_none()
}
