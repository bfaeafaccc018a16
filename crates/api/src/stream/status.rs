//! How a stream and its tables are doing.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DeliveryStatus, Selection, StreamDefinition};
use crate::{Problem, Timestamp, Uuid, source::SourceKind, words::keywords};

/// How many differing rows a verification lists.
pub const LISTED_DIFFERENCES: usize = 1000;

keywords! {
    StreamState as "a stream's state" {
        /// It connects, and creates its tables.
        Starting = "starting",
        /// A table's snapshot is under way or waits. The others get their changes.
        Copying = "copying",
        Streaming = "streaming",
        Paused = "paused",
        /// Its connection or its process was lost, and it goes on by itself.
        Retrying = "retrying",
        /// Someone has to mend its problem.
        Stopped = "stopped",
    }
}

keywords! {
    TablePhase as "a table's phase" {
        /// For its turn to be copied.
        Waiting = "waiting",
        Copying = "copying",
        /// It has all changes up to the stream's watermark.
        Live = "live",
        /// It keeps its last good state until it is resynced.
        Stopped = "stopped",
        /// It is no longer captured, and keeps its history.
        Removed = "removed",
    }
}

/// An update counts once, though the log has two rows for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChangeCounts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
}

impl ChangeCounts {
    pub fn total(self) -> u64 {
        self.inserts + self.updates + self.deletes
    }
}

impl AddAssign for ChangeCounts {
    fn add_assign(&mut self, more: Self) {
        self.inserts += more.inserts;
        self.updates += more.updates;
        self.deletes += more.deletes;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CopyProgress {
    pub rows: u64,
    /// The source's estimate.
    pub expected: Option<u64>,
}

/// A stretch of time whose changes were missed. A state after `from` and up to `to` is refused.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
}

keywords! {
    DifferenceKind as "a kind of difference" {
        /// Only the source has the row.
        Missing = "missing",
        /// Only the warehouse has it.
        Extra = "extra",
        Changed = "changed",
    }
}

/// Values are text, as in a result, and are cut after 200 characters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RowDifference {
    pub kind: DifferenceKind,
    pub source: Option<Vec<Option<String>>>,
    pub warehouse: Option<Vec<Option<String>>>,
}

/// The source's rows beside the warehouse's, both as of one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableComparison {
    #[schema(value_type = String, format = DateTime)]
    pub as_of: Timestamp,
    pub source_rows: u64,
    pub warehouse_rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub changed: u64,
}

impl TableComparison {
    pub fn differing(&self) -> u64 {
        self.missing + self.extra + self.changed
    }
}

/// The first of the rows that differ.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Differences {
    pub columns: Vec<String>,
    /// Among `columns`.
    pub key: Vec<String>,
    pub rows: Vec<RowDifference>,
}

/// It is under way while it has neither a comparison nor a problem.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    pub id: Uuid,
    /// Whether the differences are written as new changes.
    pub repair: bool,
    /// Absent if the stream has started it by itself.
    pub requested_by: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Timestamp,
    pub comparison: Option<TableComparison>,
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableStatus {
    pub selection: Selection,
    pub phase: TablePhase,
    /// Whether the warehouse has its tables.
    pub created: bool,
    /// In its current state.
    pub rows: u64,
    pub changes: ChangeCounts,
    /// Values that were stored as NULL because their type can't hold them.
    pub unfit_values: u64,
    /// While the source's rows are read, for a snapshot or a verification.
    pub copy: Option<CopyProgress>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_change_at: Option<Timestamp>,
    pub gaps: Vec<Gap>,
    pub problem: Option<Problem>,
    /// The latest.
    pub verification: Option<Verification>,
}

/// A stream in one environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamStatus {
    pub state: StreamState,
    /// Absent in development, which runs the draft.
    pub version: Option<u32>,
    /// By the source's clock. All that it committed before this time can be queried.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub watermark: Option<Timestamp>,
    /// How far the watermark is behind the source's clock.
    pub lag_ms: Option<u64>,
    /// Over the last half minute.
    pub changes_per_second: f64,
    /// The log that the source has to keep for the stream.
    pub retained_bytes: Option<u64>,
    /// In the source's terms, such as `binlog.000004:1207`.
    pub position: Option<String>,
    pub changes: ChangeCounts,
    pub tables: u64,
    pub live_tables: u64,
    pub stopped_tables: u64,
    /// Those that have stopped or are retrying.
    pub failing_deliveries: u64,
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamSummary {
    pub name: String,
    pub source: String,
    /// Absent if the data source is gone.
    pub kind: Option<SourceKind>,
    /// Absent where it has not been started or deployed.
    pub status: Option<StreamStatus>,
    /// The version in production.
    pub deployed: Option<u32>,
    /// Whether the draft differs from production.
    pub undeployed: bool,
    /// A deployment that waits for approval.
    pub pending: Option<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stream {
    pub summary: StreamSummary,
    /// Production's where it is deployed and asked for, and otherwise the draft.
    pub definition: StreamDefinition,
    /// Rises with each change of that definition.
    pub revision: u64,
    /// The daily snapshot's, if there is one.
    pub workflow: Option<String>,
    pub tables: Vec<TableStatus>,
    pub deliveries: Vec<DeliveryStatus>,
}

/// One point of the charts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamSample {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub changes_per_second: f64,
    /// The greatest in its stretch of time.
    pub lag_ms: Option<u64>,
    pub retained_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CaughtUp {
    /// False if the time was up first.
    pub caught_up: bool,
    /// Send it with the next call, to go on waiting for the same moment.
    pub ticket: u64,
    pub status: StreamStatus,
}
