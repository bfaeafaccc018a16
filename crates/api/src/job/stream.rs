//! What a stream's job and the server say to each other.
//!
//! The job never retries a call. After any failure it ends, and the next one starts from what the
//! last commit stored.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DataFile, LogEntry, LogFile, OpenSource};
use crate::{
    Done, Problem, Timestamp, Uuid,
    access::Access::Lease,
    capture::{LogPartition, Shape, Shapes},
    stream::{
        ChangeCounts, CopyProgress, Differences, Selection, StreamDefinition, TableComparison,
        TablePhase,
    },
};

/// A transaction boundary in a source's log. Only its connector understands the texts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bookmark {
    pub position: String,
    /// The position for people.
    pub label: String,
    /// The source's schemas at that position. Absent in a commit that leaves them as they were.
    pub schemas: Option<String>,
}

/// A stream's hold on its source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Subscription {
    /// Of the stream in one environment. Its slot, publication and server id are made from it.
    pub id: Uuid,
    pub source: OpenSource,
    /// All that it follows, its own first, if it has or had shards. Otherwise none.
    #[serde(default)]
    pub shard_sources: Vec<OpenSource>,
    /// Those that it no longer follows, and has yet to let go of.
    #[serde(default)]
    pub former_sources: Vec<OpenSource>,
    #[schema(value_type = std::collections::BTreeMap<String, crate::connector::FormValue>)]
    pub settings: crate::connector::FormValues,
    /// Absent until the first commit, and when the stream is to start over.
    pub bookmark: Option<Bookmark>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamWork {
    pub subscription: Subscription,
    /// Such as `shop_dev`.
    pub schema: String,
    /// The greatest record id so far.
    pub last_record: i64,
    /// No later change may have an earlier commit time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub watermark: Option<Timestamp>,
}

/// A request to compare a live table with the source.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct VerifyOrder {
    pub id: Uuid,
    pub repair: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableOrders {
    pub capture: Uuid,
    /// Rises when the server overrules the job, which then drops what it has of the table and
    /// starts from these orders. Steps of an earlier epoch are ignored.
    pub epoch: u64,
    pub selection: Selection,
    /// One that waits or was being copied is to be copied. Removed ones are not listed.
    pub phase: TablePhase,
    /// Whether it has had its `Start`, so that a copy leads to `Resume`.
    pub has_started: bool,
    /// Empty until its tables are created.
    pub shapes: Shapes,
    pub partition_by: LogPartition,
    /// The tables in whose folders its files are staged, once the first shape is committed.
    pub base: Uuid,
    pub log: Uuid,
    pub verify: Option<VerifyOrder>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamOrders {
    /// Rises with each order, but not with the job's own commits.
    pub revision: u64,
    pub definition: StreamDefinition,
    /// Rises when someone waits for all that the source has committed by then.
    pub ticket: u64,
    pub tables: Vec<TableOrders>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TableStep {
    /// The first one creates the four tables, or stops the table if a name is taken.
    Reshape(Shape),
    /// How far the source's rows are read. It moves a waiting table to copying.
    Copying(CopyProgress),
    /// The first snapshot, under the last shape. The table is live for the states after `at`.
    Start {
        base: Vec<DataFile>,
        /// Below those of all its changes.
        record: i64,
        #[schema(value_type = String, format = DateTime)]
        at: Timestamp,
    },
    /// Ends a gap. The table is live again for the states after `at`, and this commit has the
    /// changes that make it so.
    Resume {
        #[schema(value_type = String, format = DateTime)]
        at: Timestamp,
    },
    Append {
        files: Vec<LogFile>,
        counts: ChangeCounts,
    },
    /// So many more values were stored as NULL.
    Unfit(u64),
    /// Asks for a verification with repair, since the source may have changed rows unseen.
    Doubt,
    /// A live table has all changes that were committed before `at`, and none after.
    Stop {
        #[schema(value_type = String, format = DateTime)]
        at: Timestamp,
        problem: Problem,
    },
    /// A repair's changes are in the same commit.
    Verified {
        id: Uuid,
        comparison: TableComparison,
        differences: Differences,
    },
    NotVerified {
        id: Uuid,
        problem: Problem,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableUpdate {
    pub capture: Uuid,
    pub epoch: u64,
    /// In order.
    pub steps: Vec<TableStep>,
}

/// With it, every live table has all that the source committed up to the bookmark.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamCommit {
    pub bookmark: Bookmark,
    pub last_record: i64,
    /// All that the source committed before this time, by its clock, has been read.
    #[schema(value_type = String, format = DateTime)]
    pub watermark: Timestamp,
    /// How far the source's clock is ahead of the job's.
    pub clock_lead_ms: i64,
    /// The greatest ticket whose orders are enrolled and whose moment the bookmark has passed.
    pub ticket: u64,
    pub retained_bytes: Option<u64>,
    /// Only those with a step.
    pub tables: Vec<TableUpdate>,
    pub events: Vec<LogEntry>,
}

endpoints! {
    /// Gives the stream's orders. It waits up to 20 seconds for a revision other than `seen`.
    Post "/runner/stream/orders" for Lease;
    AwaitStreamOrders { seen: Option<u64> } -> StreamOrders;

    /// Makes these the stream's tables: adds the new, removes the others, and has those copied
    /// again whose selection has changed.
    Post "/runner/stream/tables" for Lease;
    EnrolTables { selections: Vec<Selection> } -> StreamOrders;

    /// Publishes all tables' steps and the position, all or nothing. It returns once they and their
    /// Delta log entries are on disk.
    Post "/runner/stream/commit" for Lease;
    CommitStream { commit: StreamCommit } -> Done;
}
