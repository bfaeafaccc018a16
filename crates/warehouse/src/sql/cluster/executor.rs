//! Ballista's executor, with our codec and our errors.

use std::{
    fmt,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use ballista_core::{JobId, error::BallistaError, serde::protobuf::ShuffleWritePartition};
use ballista_executor::{
    execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor},
    executor_process::{ExecutorProcessConfig, start_executor_process},
    metrics::ExecutorMetricCollectionPolicy,
};
use datafusion::{
    error::{DataFusionError, Result as EngineResult},
    execution::TaskContext,
    physical_plan::metrics::MetricsSet,
    prelude::SessionConfig,
};
use futures::FutureExt;
use headrace_api::{Problem, Result, problem::OrInternal};
use tokio::{
    net::TcpStream,
    signal::unix::{SignalKind, signal},
};

use super::{
    MAX_MESSAGE_BYTES, Plan, life::Life, peers::Peers, scheduler::KEEP_ROWS_SECONDS,
    setback::Setback, wire::Codec,
};
use crate::sql::errors::{is_out_of_memory, of_the_query};

/// Ballista ends an executor after five of these have failed in a row.
const HEARTBEAT_SECONDS: u64 = 4;

pub struct Executor {
    /// Its host and port.
    pub scheduler: (String, u16),
    /// Where rows are fetched. The port 0 stands for a free one, here and below.
    pub listen: SocketAddr,
    /// Where, at the same address, the scheduler hands over tasks.
    pub task_port: u16,
    /// The name or address by which the others reach it.
    pub host: String,
    pub slots: usize,
    /// In bytes, for all slots together.
    pub memory: u64,
    /// Its own folder, for the rows between stages and for spills.
    pub folder: PathBuf,
}

impl Executor {
    /// Calls `joined` once it takes tasks. Ends after SIGTERM or SIGINT, or without its scheduler.
    pub async fn run(self, joined: impl FnOnce(SocketAddr)) -> Result<()> {
        // Ballista takes numbers, and tells the scheduler those that it was given.
        let tasks = SocketAddr::new(self.listen.ip(), self.task_port);
        let ((held, rows), (also_held, tasks)) = (bound(self.listen)?, bound(tasks)?);
        drop((held, also_held));
        let (scheduler_host, scheduler_port) = self.scheduler;
        let scheduler = format!("{scheduler_host}:{scheduler_port}");
        let engine = DefaultExecutionEngine::with_client_pool(Arc::new(Peers::default()));
        let config = ExecutorProcessConfig {
            bind_host: match rows {
                SocketAddr::V4(address) => address.ip().to_string(),
                SocketAddr::V6(address) => format!("[{}]", address.ip()),
            },
            external_host: Some(self.host),
            port: rows.port(),
            grpc_port: tasks.port(),
            scheduler_host,
            scheduler_port,
            vcores: self.slots,
            work_dir: Some(self.folder.to_string_lossy().into()),
            memory_pool_size: Some(self.memory),
            job_data_ttl_seconds: KEEP_ROWS_SECONDS,
            job_data_clean_up_interval_seconds: 3600,
            grpc_max_decoding_message_size: MAX_MESSAGE_BYTES,
            grpc_max_encoding_message_size: MAX_MESSAGE_BYTES,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
            override_physical_codec: Some(Arc::new(Codec::default())),
            override_execution_engine: Some(Arc::new(Tasks(engine))),
            ..ExecutorProcessConfig::default()
        };
        let health = config.health.clone();
        let mut terminate = signal(SignalKind::terminate()).or_internal()?;
        let mut interrupt = signal(SignalKind::interrupt()).or_internal()?;
        let announce = async {
            while !health.is_ready() || TcpStream::connect(rows).await.is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            joined(rows);
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = start_executor_process(Arc::new(config)) => ended,
            never = announce => never,
        };
        let was_asked = terminate.recv().now_or_never().or(interrupt.recv().now_or_never());
        let cause = match ended {
            Ok(()) if was_asked.is_some() => return Ok(()),
            Ok(()) if health.is_ready() => "it has taken this executor for dead".into(),
            Ok(()) => "it no longer answers".into(),
            Err(BallistaError::GrpcConnectionError(_)) => "it doesn't answer".into(),
            Err(error) => error.to_string(),
        };
        Err(Problem::unavailable(format!("Can't work for the scheduler {scheduler}: {cause}."))
            .fix("Start it first, and check that each of the two can reach the other."))
    }
}

fn bound(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).and_then(|it| Ok((it.local_addr()?, it)));
    let (address, listener) = bound.map_err(|cause| {
        Problem::unavailable(format!("Can't listen on {address}: {cause}."))
            .fix("Choose another address or port.")
    })?;
    Ok((listener, address))
}

/// Runs tasks as Ballista does, logs them, and puts their errors in a form that reaches the job.
struct Tasks(DefaultExecutionEngine);

impl ExecutionEngine for Tasks {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        folder: &str,
        config: &SessionConfig,
    ) -> EngineResult<Arc<dyn QueryStageExecutor>> {
        let life = Life::new(format!("{job}/{stage}/{task}"));
        let plan = life.watch(plan)?;
        let inner =
            self.0.create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Task { life, inner }))
    }
}

#[derive(Debug)]
struct Task {
    life: Arc<Life>,
    inner: Arc<dyn QueryStageExecutor>,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.life.name)
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> EngineResult<Vec<ShuffleWritePartition>> {
        let _stops_when_dropped = self.life.stop.clone().drop_guard();
        let outcome = self.inner.execute_query_stage(task, context).await;
        self.life.end.get_or_init(|| if outcome.is_ok() { "done" } else { "failed" });
        outcome.map_err(for_the_job)
    }

    /// None, since the tasks of a UNION have different steps. The scheduler would refuse the report
    /// of one whose metrics don't match the others', and then hang or go on without its rows.
    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

/// The engine's error inside Ballista's, which names no source.
fn unwrapped(error: &DataFusionError) -> &DataFusionError {
    let DataFusionError::External(inner) = error.find_root() else { return error };
    match inner.downcast_ref() {
        Some(BallistaError::DataFusionError(inner)) => unwrapped(inner),
        _ => error,
    }
}

fn for_the_job(error: DataFusionError) -> DataFusionError {
    use DataFusionError::{External, IoError, ObjectStore, ParquetError};
    let cause = unwrapped(&error);
    let setback = match (of_the_query(cause), cause.find_root()) {
        (Some(problem), _) => Setback::Failed(problem),
        _ if is_out_of_memory(cause) => Setback::OutOfMemory,
        // The scheduler has to learn that another executor's rows can't be fetched.
        (_, External(own)) if own.is::<BallistaError>() => return error,
        (_, IoError(_) | ObjectStore(_) | ParquetError(_)) => {
            tracing::warn!("A task can't use a file: {error}");
            Setback::unfit("an executor can't read a table's files or write its own")
        }
        _ => {
            // The engine's words may quote values.
            tracing::debug!("a task failed: {error}");
            Setback::unfit("an executor failed on it")
        }
    };
    setback.sent()
}
