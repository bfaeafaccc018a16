//! DataFusion, with no catalog and no functions of its own, under a job's limits.

mod pool;

use std::{fs, sync::Arc};

use arrow::array::RecordBatch;
use datafusion::{
    config::ConfigNonZeroUsize,
    error::Result as EngineResult,
    execution::{
        SendableRecordBatchStream, SessionState, SessionStateBuilder,
        runtime_env::RuntimeEnvBuilder,
    },
    logical_expr::LogicalPlan,
    physical_plan::{ExecutionPlan, execute_stream, stream::RecordBatchReceiverStreamBuilder},
    physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner},
    prelude::SessionConfig,
};
use futures::StreamExt;
use headrace_api::{Problem, Result, engine::Cluster, problem::OrInternal};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::pool::Pool;
use super::Session;
use crate::{
    disk,
    sql::{
        cluster::{Link, Started},
        errors::{Planned, Ran, carry, is_out_of_memory},
        optimize::{BuildSidePlanner, join_cheap_tests, optimize},
        plan::forms::physical_rules,
    },
};

/// A join whose build side is expected to have more rows builds it on all cores, in parts.
const SHARED_BUILD_ROWS: usize = 4 << 20;

/// Takes a query's rows, and may block.
pub(in crate::sql) trait Sink: Send + 'static {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

pub(in crate::sql) struct Engine {
    state: Arc<SessionState>,
    memory_limit: u64,
    /// Where plans run, as far as they can.
    pub cluster: Option<Arc<Link>>,
}

impl Engine {
    pub fn new(session: &Session) -> Result<Self> {
        let scratch = session.storage.scratch(session.job);
        fs::create_dir_all(&scratch)
            .map_err(|error| disk::write_failed("the query's results", error))?;
        let limit = session.memory_limit as usize;
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(Pool::new(limit)))
            // A merge would otherwise open as many runs as fit, and leave no room for the next one.
            .with_max_spill_merge_fan_in((limit >> 25).max(4))
            .with_temp_file_path(scratch);
        let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.sql_parser.collect_spans = true;
        options.sql_parser.enable_subquery_sort_elimination = false;
        options.sql_parser.default_null_ordering = "nulls_min".into();
        // The engine's two planners disagree on whether some CASEs can be NULL.
        options.execution.skip_physical_aggregate_schema_check = true;
        options.execution.sort_spill_reservation_bytes = limit / 256;
        options.optimizer.join_reordering = false;
        options.optimizer.hash_join_single_partition_threshold_rows = SHARED_BUILD_ROWS;
        let runtime = runtime.build_arc().planned()?;
        session.storage.register(&runtime);
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_physical_optimizer_rules(physical_rules())
            .with_runtime_env(runtime);
        let state = Arc::new(state.build());
        Ok(Self { state, memory_limit: session.memory_limit, cluster: None })
    }

    pub fn send_to(&mut self, cluster: Cluster, session: &Session) {
        let link = Link::new(cluster, &self.state, session.catalog.clone(), session.storage);
        self.cluster = Some(Arc::new(link));
    }

    /// The plan as it would run, in words.
    pub async fn explain(&self, plan: LogicalPlan) -> Result<String> {
        Ok(optimize(&self.state, plan).await.planned()?.display_indent().to_string())
    }

    /// Runs the plan into `sink`, and gives that back finished.
    pub async fn drain<S: Sink>(
        &self,
        plan: LogicalPlan,
        mut sink: S,
        stop: &CancellationToken,
    ) -> Result<S> {
        let mut batches = self.start(plan);
        loop {
            let next =
                stop.run_until_cancelled(batches.next()).await.ok_or_else(Problem::cancelled)?;
            let Some(batch) = next.transpose().ran(self.memory_limit)? else { break };
            sink =
                spawn_blocking(move || sink.write(&batch).map(|()| sink)).await.or_internal()??;
        }
        spawn_blocking(move || sink.finish().map(|()| sink)).await.or_internal()?
    }

    /// Computes on a task of its own, so that a long step can't keep the caller from a stop.
    fn start(&self, plan: LogicalPlan) -> SendableRecordBatchStream {
        let mut relay = RecordBatchReceiverStreamBuilder::new(plan.schema().inner().clone(), 2);
        let (sender, state, cluster) = (relay.tx(), self.state.clone(), self.cluster.clone());
        relay.spawn(async move {
            let sent = match cluster {
                Some(cluster) => cluster.start(&plan).await.map_err(carry)?,
                None => None,
            };
            let (mut next, mut batches) = match sent {
                Some(started) => started,
                None => embedded(&state, plan).await?,
            };
            while let Some(batch) = next
                && sender.send(Ok(batch)).await.is_ok()
            {
                next = batches.next().await.transpose()?;
            }
            Ok(())
        });
        relay.build()
    }
}

async fn embedded(state: &SessionState, plan: LogicalPlan) -> EngineResult<Started> {
    match first_batch(state, plan.clone()).await {
        Err(error) if is_out_of_memory(&error) => first_batch(&thrifty(state), plan).await,
        outcome => outcome,
    }
}

pub(in crate::sql) async fn physical_plan(
    state: &SessionState,
    plan: LogicalPlan,
) -> EngineResult<Arc<dyn ExecutionPlan>> {
    let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(BuildSidePlanner)]);
    planner.create_physical_plan(&optimize(state, plan).await?, state).await
}

async fn first_batch(state: &SessionState, plan: LogicalPlan) -> EngineResult<Started> {
    let plan = physical_plan(state, plan).await?;
    let mut batches = execute_stream(join_cheap_tests(plan)?, state.task_ctx())?;
    Ok((batches.next().await.transpose()?, batches))
}

/// Slower settings that need less memory: joins sort their inputs, which unlike hashing can spill.
pub(in crate::sql) fn thrifty(state: &SessionState) -> SessionState {
    let mut state = state.clone();
    let options = state.config_mut().options_mut();
    options.optimizer.prefer_hash_join = false;
    // The engine sorts for a join only with several partitions.
    options.execution.target_partitions = 2;
    // Merging spilled runs holds a few batches of each, and rows or groups may be large.
    options.execution.batch_size = ConfigNonZeroUsize::try_new(256).expect("it is not zero");
    state
}
