//! Real-time sync: streams that follow a database's log.

mod definition;
mod delivery;
mod precheck;
mod status;

pub(crate) use definition::wildcard_matches;
pub use definition::{
    MAX_COPY_READERS, MAX_STREAM_TABLES, Selection, SourceTable, StreamDefinition, TableChoice,
    TablePattern, default_target, is_working_copy,
};
pub use delivery::{Delivery, DeliveryState, DeliveryStatus, MAX_DELIVERIES};
pub use precheck::{ListedTable, PlannedTable, Precheck, SourceCatalog, StreamCheck, Verdict};
use serde::{Deserialize, Serialize};
pub use status::{
    CaughtUp, ChangeCounts, CopyProgress, DifferenceKind, Differences, Gap, LISTED_DIFFERENCES,
    RowDifference, Stream, StreamSample, StreamState, StreamStatus, StreamSummary, TableComparison,
    TablePhase, TableStatus, Verification,
};
use utoipa::ToSchema;

use crate::{
    Done, Env, Timestamp,
    access::{
        Access::{ByEnv, Member},
        Activity::{Operate, ReadData, ReadLogs, WriteData},
        Permission::{RequestDeploy, View},
    },
    deploy::Deployment,
    run::Level,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamVersion {
    /// Counts from 1.
    pub number: u32,
    pub message: String,
    pub committed_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub committed_at: Timestamp,
    /// Whether it is the one in production.
    pub deployed: bool,
    pub definition: StreamDefinition,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamDeployPlan {
    /// The version in production now.
    pub from: Option<u32>,
    /// A sentence for each, such as "Adds the table `orders`."
    pub changes: Vec<String>,
    /// Against production's connection and tables.
    pub checks: Vec<StreamCheck>,
    /// Whether a deployment by the caller would wait for someone's approval.
    pub needs_approval: bool,
    /// The draft's, for `DeployStream`.
    pub revision: u64,
}

/// Something that happened to a stream, such as a schema change or a lost connection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamEvent {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub level: Level,
    /// Holds no row's values.
    pub message: String,
}

endpoints! {
    /// Lists the workspace's streams by name, each as it stands in this environment.
    Get "/workspaces/{workspace}/envs/{env}/streams" for Member(View);
    ListStreams { workspace: String, env: Env } -> Vec<StreamSummary>;

    /// Describes a stream and its tables.
    Get "/workspaces/{workspace}/envs/{env}/streams/{stream}" for Member(View);
    GetStream { workspace: String, env: Env, stream: String } -> Stream;

    /// Gives up to 200 evenly spaced points of throughput, lag and retained log, oldest first.
    Get "/workspaces/{workspace}/envs/{env}/streams/{stream}/samples" for Member(View);
    ListStreamSamples {
        workspace: String,
        env: Env,
        stream: String,
        /// How far back, up to 7 days. An hour unless given.
        minutes: Option<u32>,
    } -> Vec<StreamSample>;

    /// Lists a stream's latest 200 events, newest first.
    Get "/workspaces/{workspace}/envs/{env}/streams/{stream}/events" for ByEnv(ReadLogs);
    ListStreamEvents { workspace: String, env: Env, stream: String } -> Vec<StreamEvent>;

    /// Asks a database for the tables that a stream could capture.
    Post "/workspaces/{workspace}/envs/{env}/sources/{source}/catalog" for ByEnv(WriteData);
    BrowseSource {
        workspace: String,
        env: Env,
        source: String,
        /// As in a stream's definition.
        #[serde(default)]
        #[schema(value_type = std::collections::BTreeMap<String, crate::connector::FormValue>)]
        settings: crate::connector::FormValues,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> SourceCatalog;

    /// Checks a definition against the source and the warehouse, and changes nothing.
    Post "/workspaces/{workspace}/envs/{env}/stream-precheck" for ByEnv(WriteData);
    PrecheckStream {
        workspace: String,
        env: Env,
        definition: StreamDefinition,
        /// The stream that it would redefine, whose own tables are no clash.
        stream: Option<String>,
    } -> Precheck;

    /// Prechecks a stream, and starts it in this environment, where it must not be yet.
    Post "/workspaces/{workspace}/envs/{env}/streams" for ByEnv(WriteData);
    CreateStream {
        workspace: String,
        env: Env,
        name: String,
        definition: StreamDefinition,
    } -> Stream;

    /// Prechecks and replaces a definition, while the tables that stay go on. In development that
    /// is the draft, and in production a new version.
    Put "/workspaces/{workspace}/envs/{env}/streams/{stream}" for ByEnv(WriteData);
    UpdateStream {
        workspace: String,
        env: Env,
        stream: String,
        definition: StreamDefinition,
        /// Refuses if the definition has changed since this revision.
        revision: Option<u64>,
    } -> Stream;

    /// Ends a stream in one environment, and drops its slot and publication. Its tables stay.
    Delete "/workspaces/{workspace}/envs/{env}/streams/{stream}" for ByEnv(Operate);
    DeleteStream {
        workspace: String,
        env: Env,
        stream: String,
        /// Goes ahead even if the source can't be reached, so that its slot stays.
        #[serde(default)]
        force: bool,
    } -> Done;

    /// Stops reading. The source keeps its log meanwhile.
    Post "/workspaces/{workspace}/envs/{env}/streams/{stream}/pause" for ByEnv(Operate);
    PauseStream { workspace: String, env: Env, stream: String } -> Done;

    /// Goes on with a paused stream, or tries a stopped one or its stopped deliveries again now.
    Post "/workspaces/{workspace}/envs/{env}/streams/{stream}/resume" for ByEnv(Operate);
    ResumeStream { workspace: String, env: Env, stream: String } -> Done;

    /// Waits until all that the source had committed at the first call can be queried and is
    /// delivered. Fails if the stream is paused, or if it, a table or a delivery has stopped.
    Post "/workspaces/{workspace}/envs/{env}/streams/{stream}/wait" for Member(View);
    WaitForStream {
        workspace: String,
        env: Env,
        stream: String,
        /// An earlier reply's.
        ticket: Option<u64>,
        /// At most 30, and that unless given.
        seconds: Option<u32>,
    } -> CaughtUp;

    /// Copies tables afresh, and writes what differs as new changes. Their history stays.
    Post "/workspaces/{workspace}/envs/{env}/streams/{stream}/resync" for ByEnv(Operate);
    ResyncStream {
        workspace: String,
        env: Env,
        stream: String,
        /// By their names in the warehouse. Without any, all are, and a stream that has stopped
        /// starts over from the source's present position.
        #[serde(default)]
        tables: Vec<String>,
    } -> Done;

    /// Starts to compare tables with the source. Each table's status then tells the outcome.
    Post "/workspaces/{workspace}/envs/{env}/streams/{stream}/verify" for ByEnv(Operate);
    VerifyStream {
        workspace: String,
        env: Env,
        stream: String,
        /// By their names in the warehouse. Without any, all live ones are.
        #[serde(default)]
        tables: Vec<String>,
        #[serde(default)]
        repair: bool,
    } -> Stream;

    /// Lists up to 1,000 of the rows that differed in a table's latest verification.
    Get "/workspaces/{workspace}/envs/{env}/streams/{stream}/tables/{table}/differences"
        for ByEnv(ReadData);
    ListDifferences { workspace: String, env: Env, stream: String, table: String } -> Differences;

    /// Lists a stream's versions, newest first, 50 at a time.
    Get "/workspaces/{workspace}/streams/{stream}/versions" for Member(View);
    ListStreamVersions {
        workspace: String,
        stream: String,
        before: Option<u32>,
    } -> Vec<StreamVersion>;

    /// Tells what a deployment would change, and prechecks it in production.
    Post "/workspaces/{workspace}/streams/{stream}/deploy-plan" for Member(RequestDeploy);
    PlanStreamDeployment {
        workspace: String,
        stream: String,
        /// The draft unless given.
        version: Option<u32>,
    } -> StreamDeployPlan;

    /// Prechecks and deploys a stream, or asks for that where approval is needed.
    Post "/workspaces/{workspace}/streams/{stream}/deployments" for Member(RequestDeploy);
    DeployStream {
        workspace: String,
        stream: String,
        /// Unless given, the draft becomes a version and is deployed.
        version: Option<u32>,
        /// Refuses if the draft has changed since this revision.
        revision: Option<u64>,
        #[serde(default)]
        message: String,
    } -> Deployment;
}
