//! Queries on Apache DataFusion Ballista.
//!
//! A job plans a query as ever, with its grants and masks, and sends the physical plan. Ballista
//! cuts that into stages and runs them, and the rows come back to the job, which alone writes.

mod client;
mod executor;
mod files;
mod life;
mod peers;
mod scheduler;
mod setback;
mod settled;
mod shape;
mod submission;
mod windows;
mod wire;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use arrow::array::RecordBatch;
use datafusion::{
    common::tree_node::TreeNode,
    execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder},
    logical_expr::LogicalPlan,
    physical_plan::ExecutionPlan,
};
use futures::StreamExt;
use headrace_api::{Problem, ProblemKind, Result, engine::Cluster};

pub use self::{executor::Executor, scheduler::Scheduler};
use self::{setback::Setback, submission::Submission};
use super::{
    Catalog,
    run::{physical_plan, thrifty},
};
use crate::depot::Depot;

type Plan = Arc<dyn ExecutionPlan>;
/// A query's first batch, and the rest.
pub(super) type Started = (Option<RecordBatch>, SendableRecordBatchStream);

/// The most that a plan may weigh on its way.
const MAX_MESSAGE_BYTES: u32 = 256 << 20;
/// How often a query starts before a cluster that keeps losing it is given up on.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);
/// A join's build side of fewer rows is sent whole to each task.
const BROADCAST_ROWS: usize = 1 << 20;

/// A script's line to a cluster.
pub(super) struct Link {
    cluster: Cluster,
    state: SessionState,
    catalog: Arc<dyn Catalog>,
    has_local_tables: bool,
    notes: Mutex<Vec<String>>,
}

impl Link {
    /// `state` is the embedded engine's.
    pub fn new(
        cluster: Cluster,
        state: &SessionState,
        catalog: Arc<dyn Catalog>,
        storage: &Depot,
    ) -> Self {
        let mut config = state.config().clone();
        let options = config.options_mut();
        options.execution.target_partitions = cluster.partitions.max(2) as usize;
        options.optimizer.hash_join_single_partition_threshold_rows = BROADCAST_ROWS;
        options.optimizer.prefer_existing_union = true;
        // These rest on memory that a query's steps share.
        options.optimizer.enable_round_robin_repartition = false;
        options.optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        options.optimizer.enable_dynamic_filter_pushdown = false;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        options.optimizer.enable_topk_dynamic_filter_pushdown = false;
        options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_physical_optimizer_rules(shape::rules())
            .with_runtime_env(state.runtime_env().clone())
            .build();
        let has_local_tables = storage.store().is_none();
        Self { cluster, state, catalog, has_local_tables, notes: Mutex::default() }
    }

    /// Where each of the present statement's plans ran.
    pub fn notes(&self) -> MutexGuard<'_, Vec<String>> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing if the plan has to run embedded. Dropping the future or the rows ends the query.
    pub async fn start(&self, plan: &LogicalPlan) -> Result<Option<Started>> {
        if reads_no_rows(plan) {
            return Ok(None);
        }
        let outcome = match self.run(&self.state, plan).await {
            Err(Setback::OutOfMemory) => {
                let mut state = thrifty(&self.state);
                let partitions = self.state.config().target_partitions();
                state.config_mut().options_mut().execution.target_partitions = partitions;
                self.run(&state, plan).await
            }
            outcome => outcome,
        };
        let name = &self.cluster.name;
        let (started, note) = match outcome {
            Ok(started) => (Some(started), format!("Ran on the cluster `{name}`.")),
            Err(Setback::Unfit(why)) => (None, format!("Ran embedded and not on `{name}`: {why}.")),
            Err(setback) => return Err(problem(name, setback)),
        };
        let mut notes = self.notes();
        if !notes.contains(&note) {
            notes.push(note);
        }
        Ok(started)
    }

    async fn run(&self, state: &SessionState, plan: &LogicalPlan) -> Result<Started, Setback> {
        let submission = self.prepare(state, plan).await?;
        let mut attempt = 1;
        loop {
            // No row has left yet, so the whole query can start again.
            match self.first_batch(&submission).await {
                Err(Setback::Lost(_)) if attempt < ATTEMPTS => {}
                outcome => return outcome,
            }
            tokio::time::sleep(PAUSE * attempt).await;
            attempt += 1;
        }
    }

    async fn first_batch(&self, submission: &Submission) -> Result<Started, Setback> {
        let mut batches = client::run(&self.cluster, submission).await?;
        let first = batches.next().await.transpose().map_err(|_| client::rows_lost())?;
        Ok((first, batches))
    }

    async fn prepare(
        &self,
        state: &SessionState,
        plan: &LogicalPlan,
    ) -> Result<Submission, Setback> {
        if plan.exists(|node| Ok(matches!(node, LogicalPlan::RecursiveQuery(_))))? {
            return Err(Setback::unfit("a recursive query repeats its steps"));
        }
        let plan = physical_plan(state, windows::portable(plan.clone())?).await?;
        let mut keys = BTreeMap::new();
        for table in files::remote_folders(&plan, self.has_local_tables)? {
            let found = self.catalog.folder_keys(table).await.map_err(Setback::Failed)?;
            let no_keys = || Setback::unfit("the warehouse gives executors no keys to its tables");
            keys.insert(table, found.ok_or_else(no_keys)?);
        }
        Submission::new(shape::settle(plan, &keys)?, state.config_options())
    }
}

/// Such as `SELECT 1 + 1`.
fn reads_no_rows(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => reads_no_rows(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => reads_no_rows(&alias.input),
        other => matches!(other, LogicalPlan::EmptyRelation(_)),
    }
}

fn problem(cluster: &str, setback: Setback) -> Problem {
    match setback {
        Setback::Failed(problem) => problem,
        Setback::OutOfMemory => {
            let message = format!("The query needs more memory than a slot of `{cluster}` has.");
            Problem::new(ProblemKind::TooLarge, message).fix(
                "Filter its tables further, select fewer columns, or raise the executors' --memory.",
            )
        }
        Setback::Lost(why) | Setback::Unfit(why) => {
            Problem::interrupted(format!("The cluster `{cluster}` can't run the query: {why}."))
                .fix("Check its scheduler and executors, or choose the engine `embedded`.")
        }
    }
}
