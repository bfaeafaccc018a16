//! Ballista's scheduler, with our codec.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use ballista_scheduler::{
    cluster::{BallistaCluster, ClusterStateEvent},
    config::{SchedulerConfig, TaskDistributionPolicy},
    scheduler_process::{create_scheduler, start_grpc_service_with_listener},
    scheduler_server::SchedulerServer,
};
use datafusion::{execution::SessionStateBuilder, prelude::SessionConfig};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::StreamExt;
use headrace_api::{Problem, Result, problem::OrInternal};
use tokio::{net::TcpListener, time::timeout};

use super::{MAX_MESSAGE_BYTES, setback::Setback, wire::Codec};

type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// An executor that is silent for so long is taken for dead.
const SILENCE_SECONDS: u64 = 20;
/// A job removes its rows once it has read them. This is for one that was killed before.
pub(super) const KEEP_ROWS_SECONDS: u64 = 24 * 3600;

pub struct Scheduler {
    pub listener: TcpListener,
    /// The name or address by which executors reach it.
    pub host: String,
}

impl Scheduler {
    /// Ends only if it fails.
    pub async fn run(self) -> Result<()> {
        let started = Arc::new(OnceLock::<Server>::new());
        let own = started.clone();
        let session = move |config: SessionConfig| match own.get().is_some_and(Server::is_ready) {
            true => Ok(SessionStateBuilder::new().with_config(config).build()),
            // The query would wait for ever.
            false => Err(Setback::lost("it has no executors").sent()),
        };
        let config = SchedulerConfig {
            external_host: self.host,
            bind_port: self.listener.local_addr().or_internal()?.port(),
            task_distribution: TaskDistributionPolicy::RoundRobin,
            finished_job_data_clean_up_interval_seconds: KEEP_ROWS_SECONDS,
            // A plan holds keys.
            finished_job_state_clean_up_interval_seconds: 60,
            grpc_server_max_decoding_message_size: MAX_MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MAX_MESSAGE_BYTES,
            grpc_client_max_message_size: MAX_MESSAGE_BYTES,
            executor_timeout_seconds: SILENCE_SECONDS,
            no_executors_grace_period_seconds: SILENCE_SECONDS,
            expire_dead_executor_interval_seconds: 2,
            stage_max_failures: 1,
            override_physical_codec: Some(Arc::new(Codec::default())),
            override_session_builder: Some(Arc::new(session)),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await.or_internal()?;
        let server: Server = create_scheduler(cluster, Arc::new(config)).await.or_internal()?;
        let server = started.get_or_init(|| server);
        tokio::select! {
            biased;
            ended = follow_executors(server) => ended,
            ended = start_grpc_service_with_listener(self.listener, server.clone()) => {
                ended.or_internal()
            }
        }
    }
}

/// Ends every query when an executor is lost, and their jobs then start them again.
///
/// Ballista would compute just the lost parts again. Those may come out differently, as with RAND or
/// a LIMIT, and rows would then be lost or doubled beside the parts that were kept.
async fn follow_executors(server: &Server) -> Result<()> {
    let mut events = server.cluster_state_events().await.or_internal()?;
    loop {
        match timeout(Duration::from_secs(1), events.next()).await {
            Ok(Some(ClusterStateEvent::RegisteredExecutor { executor_id })) => {
                tracing::info!("The executor {executor_id} has joined.");
                continue;
            }
            Ok(Some(ClusterStateEvent::RemovedExecutor { executor_id })) => {
                tracing::warn!("The executor {executor_id} is gone. Running queries start again.");
            }
            Ok(None) => return Err(Problem::internal("the scheduler has lost track of executors")),
            Err(_) if server.is_ready() => continue,
            Err(_) => {}
        }
        for job in server.state.task_manager.get_running_job_cache().keys() {
            server.cancel_job(job.clone()).await.or_internal()?;
        }
    }
}
