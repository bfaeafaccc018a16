//! Hands a plan to a scheduler, waits for it, and fetches its rows from the executors.
//!
//! Ballista's own client would leave the query running when it is dropped.

use std::time::{Duration, Instant};

use ballista_core::{
    client::BallistaClient,
    error::BallistaError,
    serde::protobuf::{
        CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobStatusParams,
        PartitionLocation, RemoveSessionParams, execute_query_params::Query, execute_query_result,
        job_status::Status, scheduler_grpc_client::SchedulerGrpcClient,
    },
    utils::{GrpcClientConfig, create_grpc_client_endpoint},
    version::insert_version_header,
};
use datafusion::{
    execution::SendableRecordBatchStream, physical_plan::stream::RecordBatchStreamAdapter,
};
use futures::{StreamExt, TryStreamExt, stream};
use headrace_api::{Uuid, engine::Cluster};
use tonic::{Request, transport::Channel};

use super::{MAX_MESSAGE_BYTES, problem, setback::Setback, submission::Submission};
use crate::sql::errors::carry;

const CONNECT_SECONDS: u64 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A scheduler that knows nothing of a query for so long has been started anew.
const UNKNOWN_FOR: Duration = Duration::from_secs(10);

/// A query that a scheduler has taken. Dropping it ends the query and removes its files.
struct Job {
    scheduler: SchedulerGrpcClient<Channel>,
    id: String,
    session: String,
    has_ended: bool,
}

/// The rows come once the whole query has succeeded.
pub(super) async fn run(
    cluster: &Cluster,
    submission: &Submission,
) -> Result<SendableRecordBatchStream, Setback> {
    // On a task of its own, so that a stop at this moment still gets to end the job.
    let submitted = tokio::spawn(Job::submit(cluster.scheduler.clone(), request(submission)));
    let mut job = submitted.await.map_err(unanswered)??;
    let places = job.outcome().await?;
    let name = cluster.name.clone();
    let batches = stream::iter(places).then(fetch);
    let batches = batches.map_ok(|batches| batches.map_err(drop)).try_flatten();
    let batches = batches.map_err(move |()| {
        let _lasts_as_long_as_its_rows = &job;
        carry(problem(&name, rows_lost()))
    });
    Ok(Box::pin(RecordBatchStreamAdapter::new(submission.schema.clone(), batches)))
}

pub(super) fn rows_lost() -> Setback {
    Setback::lost("an executor that holds its rows doesn't answer")
}

fn unanswered<E>(_: E) -> Setback {
    Setback::lost("its scheduler doesn't answer")
}

fn request(submission: &Submission) -> ExecuteQueryParams {
    let id = Uuid::now_v7().to_string();
    ExecuteQueryParams {
        query: Some(Query::PhysicalPlan(submission.plan.clone())),
        settings: submission.settings.clone(),
        session_id: id.clone(),
        operation_id: id,
    }
}

impl Job {
    async fn submit(address: String, query: ExecuteQueryParams) -> Result<Self, Setback> {
        let config =
            GrpcClientConfig { connect_timeout_seconds: CONNECT_SECONDS, ..Default::default() };
        let endpoint = create_grpc_client_endpoint(format!("http://{address}"), Some(&config));
        let channel = endpoint.map_err(unanswered)?.connect().await.map_err(unanswered)?;
        let mut scheduler = SchedulerGrpcClient::new(channel)
            .max_encoding_message_size(MAX_MESSAGE_BYTES as usize)
            .max_decoding_message_size(MAX_MESSAGE_BYTES as usize);
        let (session, mut request) = (query.session_id.clone(), Request::new(query));
        insert_version_header(request.metadata_mut());
        let reply = scheduler.execute_query(request).await;
        let reply =
            reply.map_err(|it| Setback::received(it.message()).unwrap_or(unanswered(())))?;
        match reply.into_inner().result {
            Some(execute_query_result::Result::Success(taken)) => {
                Ok(Self { scheduler, id: taken.job_id, session, has_ended: false })
            }
            refusal => Err(Setback::received(&format!("{refusal:?}")).unwrap_or_else(|| {
                Setback::lost("its scheduler can't read the plan, and may not be `headrace`'s")
            })),
        }
    }

    /// Where the rows lie.
    async fn outcome(&mut self) -> Result<Vec<PartitionLocation>, Setback> {
        let started = Instant::now();
        loop {
            tokio::time::sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let asked =
                self.scheduler.get_job_status(GetJobStatusParams { job_id: self.id.clone() });
            let status = asked.await.map_err(unanswered)?.into_inner().status;
            let outcome = match status.and_then(|it| it.status) {
                Some(Status::Successful(job)) => Ok(job.partition_location),
                Some(Status::Failed(job)) => {
                    Err(Setback::received(&job.error).unwrap_or_else(|| {
                        tracing::debug!("a cluster lost a query: {}", job.error);
                        Setback::lost("its executors stop, or are of another version")
                    }))
                }
                None if started.elapsed() > UNKNOWN_FOR => {
                    Err(Setback::lost("its scheduler has forgotten the query"))
                }
                _ => continue,
            };
            self.has_ended = true;
            return outcome;
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (mut scheduler, has_ended) = (self.scheduler.clone(), self.has_ended);
        let (job_id, session_id) = (self.id.clone(), self.session.clone());
        // Whatever this misses, the cluster removes in time.
        runtime.spawn(async move {
            if !has_ended {
                scheduler.cancel_job(CancelJobParams { job_id: job_id.clone() }).await.ok();
            }
            let all = CleanJobDataParams { job_id, remove_stage_ids: Vec::new() };
            scheduler.clean_job_data(all).await.ok();
            scheduler.remove_session(RemoveSessionParams { session_id }).await.ok();
        });
    }
}

/// To an executor, for its rows.
pub(super) async fn connect(host: &str, port: u16) -> Result<BallistaClient, BallistaError> {
    let usual = GrpcClientConfig::default();
    let (all, each) = (usual.initial_connection_window_size, usual.initial_stream_window_size);
    BallistaClient::try_new(host, port, MAX_MESSAGE_BYTES as usize, false, None, 1, 0, all, each)
        .await
}

async fn fetch(place: PartitionLocation) -> Result<SendableRecordBatchStream, ()> {
    let layout = place.layout();
    let (executor, part) = place.executor_meta.zip(place.partition_id).ok_or(())?;
    let client = connect(&executor.host, executor.port as u16);
    let (mut client, part) = (client.await.map_err(drop)?, part.into());
    client.fetch_partition(&executor.id, &part, place.file_id, layout, false).await.map_err(drop)
}
