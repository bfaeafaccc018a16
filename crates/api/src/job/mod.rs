//! What the server and its runners say to each other.
//!
//! A runner is given a job and holds a lease on it, which each report renews. The lease is its
//! token for everything else, and a job whose lease has ended can publish nothing.

mod bucket;
pub(crate) mod capture;
pub(crate) mod catalog;
pub(crate) mod database;
pub(crate) mod delivery;
pub(crate) mod files;
mod place;
pub(crate) mod quality;
mod sight;
mod storage;
pub(crate) mod stream;
pub(crate) mod team;

pub use bucket::Bucket;
pub use capture::{
    CaptureFiles, CaptureMoment, CaptureReading, Checkpoint, Folded, LogFile, ReadCapture,
};
pub use catalog::{
    Applied, ApplyChange, AsOf, CatalogChange, DescribeTable, Intent, LevelFilter, ListSchema,
    ListSchemaFunctions, ListTableFiles, ListTablePartitions, OpenTable, ReserveTable, TableName,
    TableState,
};
pub use database::{
    Agenda, CopyOutcome, CopyTarget, CountedCopy, DatabaseWork, EndCopy, EnrolCopies, OpenCopy,
    Opening, ReportCopies, Survey, SurveyedTable, Widening,
};
pub use delivery::{DeliveredTable, DeliveryNews, Feed, ReadChanges, ReadFeed, ReportDelivery};
pub use files::{
    FILE_BYTES_HEADER, FolderAccess, FolderKeys, GetFolderKeys, JobFile, ReadJobFile,
    RemoveJobFile, Seekable, WriteJobFile,
};
pub use place::{OpenSource, Place, StoredFile};
pub use quality::{
    CheckFindings, CheckOrder, CheckPlan, CheckedPart, Committer, EarlierDay, PlanChecks,
    ReportChecks, RuleFinding,
};
use serde::{Deserialize, Serialize};
pub use sight::{FilterPart, Sight};
pub use storage::{
    ColumnSketch, DataFile, Replace, Storage, TableCommit, TableRef, TableSnapshot, TableWrite,
};
pub use stream::{
    AwaitStreamOrders, Bookmark, CommitStream, EnrolTables, StreamCommit, StreamOrders, StreamWork,
    Subscription, TableOrders, TableStep, TableUpdate, VerifyOrder,
};
pub use team::{
    AwaitLetters, Correspondent, Letter, MAX_LETTER_BYTES, Mail, Posted, Recruit, RecruitParts,
    Recruits, SendLetter,
};
use utoipa::ToSchema;

use crate::{
    Done, Problem, Secret, Uuid,
    access::Access::Lease,
    cursor::StoredCursor,
    diff::{DataDiff, DiffWork},
    explore::TableProfile,
    lineage::{Trace, TraceWork},
    query::{ExportFormat, StatementResult},
    run::{Level, Progress},
    shards::{FoundGroup, ShardGroup},
    source::{Check, Preview, SourceColumn},
    stream::{Delivery, Precheck, SourceCatalog, StreamDefinition},
    sync::{Reader, SyncJob, SyncPreview},
    table::TableDefinition,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncWork {
    /// Checked, and with its parameters filled in.
    pub job: SyncJob,
    pub from: Place,
    pub to: Place,
    /// The target, if it is in the warehouse.
    pub table: Option<TableRef>,
    /// For each of that table's partition columns its checked value, or null if the rows give it.
    pub partition: Vec<Option<String>>,
    /// Where an incremental job goes on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<StoredCursor>,
    #[serde(default)]
    pub masking: crate::mask::SyncMasking,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Sync(Box<SyncWork>),
    /// Reads a share of a distributed sync, as the job that leads it says.
    SyncPart {
        lead: Uuid,
    },
    SyncDatabase(Box<DatabaseWork>),
    /// Lists and describes the tables that such a sync picks, and reads no rows.
    SurveyDatabase(Box<DatabaseWork>),
    /// A script with its parameters filled in. Bare table names belong to `schema`.
    Sql {
        script: String,
        schema: String,
        /// Where its plans run, unless in the job's own process.
        #[serde(default)]
        cluster: Option<crate::engine::Cluster>,
    },
    /// Such a script, which logs its statements and keeps no results.
    SqlNode {
        script: String,
        schema: String,
        /// How many of its statements earlier attempts have done.
        statements_done: u32,
        #[serde(default)]
        cluster: Option<crate::engine::Cluster>,
    },
    /// A shell or Python node.
    Script(Box<crate::script::ScriptWork>),
    /// Plans a SQL script, and runs nothing.
    CheckSql {
        script: String,
        schema: String,
    },
    /// Plans nodes and views for their lineage.
    Trace(Box<TraceWork>),
    /// Plans a grant's condition on a table's rows, and reads none.
    CheckRowFilter {
        condition: String,
        definition: TableDefinition,
    },
    /// Writes the rows of a finished query's statement to `Storage::export`.
    Export {
        query: Uuid,
        result: Box<StatementResult>,
        format: ExportFormat,
    },
    Profile {
        table: TableName,
        partition: Option<Vec<String>>,
    },
    Diff(Box<DiffWork>),
    /// Measures rows that a table has already.
    CheckRules(Box<CheckOrder>),
    /// Joins each group of files, which are of one partition, into as few as will do.
    Compact {
        table: Box<TableRef>,
        groups: Vec<Vec<DataFile>>,
    },
    /// Writes every file again under `definition`, whose columns continue the table's by id.
    Rewrite {
        snapshot: Box<TableSnapshot>,
        definition: TableDefinition,
    },
    TestConnection {
        source: OpenSource,
    },
    ListSourceTables {
        source: OpenSource,
    },
    Preview {
        from: Place,
        reader: Reader,
        propose: bool,
    },
    /// Its job may have no target yet, and then `to` is `Place::None`.
    PreviewSync(Box<SyncWork>),
    /// Follows a source's log until it is stopped or fails.
    Stream(Box<StreamWork>),
    /// Writes a captured table's state into the folder of the table `into`. Where that is the
    /// starting checkpoint's, the files that no change touches are kept.
    Fold {
        files: Box<CaptureFiles>,
        into: Uuid,
    },
    BrowseSource {
        source: OpenSource,
        #[schema(value_type = std::collections::BTreeMap<String, crate::connector::FormValue>)]
        settings: crate::connector::FormValues,
    },
    /// Proposes groups if none is given. The first data source is the one that a set need not name.
    FindShards {
        sources: Vec<OpenSource>,
        groups: Vec<ShardGroup>,
    },
    /// Makes the source's checks. The server adds the warehouse's.
    PrecheckStream {
        source: OpenSource,
        #[serde(default)]
        shard_sources: Vec<OpenSource>,
        definition: Box<StreamDefinition>,
        /// The subscription's id, if the stream has one already.
        subscription: Option<Uuid>,
    },
    PrecheckDelivery {
        target: OpenSource,
        delivery: Box<Delivery>,
        tables: Vec<DeliveredTable>,
    },
    /// Asks how much log the source keeps for a stream that is not running.
    MeasureRetained(Box<Subscription>),
    /// Removes all that a stream has made at its source.
    Unsubscribe(Box<Subscription>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assignment {
    pub job: Uuid,
    pub lease: Secret,
    pub work: Work,
    pub storage: Storage,
    /// Whether all its files are in `storage`. Otherwise it reaches them as [`JobFile`]s.
    pub shares_disk: bool,
    /// The workspace's, as an IANA name.
    pub timezone: String,
    /// What the engine may hold in memory, in bytes.
    pub memory_limit: u64,
}

/// What a job that succeeded hands back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Synced {
        /// Files for the warehouse, which the server publishes as it ends the job. Any other
        /// target has its rows by now.
        write: Option<TableWrite>,
        /// All that the source has.
        source_columns: Vec<SourceColumn>,
    },
    /// A rewrite's files, which the server publishes together with the new definition.
    Rewritten(TableWrite),
    /// A script's statements have published and reported for themselves.
    Queried,
    /// So have a database's tables.
    DatabaseSynced,
    Survey(Survey),
    Mistakes(Vec<Problem>),
    /// One for each subject.
    Traces(Vec<Trace>),
    RowFilter(Vec<FilterPart>),
    Exported,
    Profile(TableProfile),
    Diff(Box<DataDiff>),
    RulesChecked(Vec<RuleFinding>),
    Compacted(TableWrite),
    Checks(Vec<Check>),
    SourceTables(Vec<String>),
    Preview(Preview),
    SyncPreview(SyncPreview),
    Folded(Folded),
    SourceCatalog(SourceCatalog),
    Shards(Vec<FoundGroup>),
    Precheck(Precheck),
    Retained(Option<u64>),
    Unsubscribed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded(Output),
    Failed(Problem),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogEntry {
    pub level: Level,
    /// Holds no secret, and no row's values.
    pub message: String,
    pub row_data: Option<String>,
}

impl LogEntry {
    pub fn info(message: impl Into<String>) -> Self {
        Self { level: Level::Info, message: message.into(), row_data: None }
    }

    pub fn warn(message: impl Into<String>) -> Self {
        Self { level: Level::Warn, ..Self::info(message) }
    }
}

/// A job's progress, and what else has happened since its last report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub progress: Progress,
    pub log: Vec<LogEntry>,
    pub results: Vec<StatementResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    pub stop: bool,
}

endpoints! {
    /// Records progress and renews the lease.
    Post "/runner/report" for Lease;
    ReportJob { report: Report } -> Orders;

    /// Asks for leave to change another system. If it is given, the job can no longer be stopped.
    Post "/runner/commit" for Lease;
    BeginCommit {} -> Done;

    /// Ends the job, and publishes what it staged.
    Post "/runner/finish" for Lease;
    FinishJob { report: Report, outcome: Outcome } -> Done;
}
