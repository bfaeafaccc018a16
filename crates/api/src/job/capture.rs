//! The files from which a captured table is read.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DataFile, Sight};
use crate::{
    Timestamp, Uuid,
    access::Access::Lease,
    capture::{Facet, LogPartition, Shapes},
};

/// A file of a log. Its rows are in the order of their record ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogFile {
    pub file: DataFile,
    pub first_record: i64,
    pub last_record: i64,
    /// The commit time of its first row.
    #[schema(value_type = String, format = DateTime)]
    pub first_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub last_at: Timestamp,
}

/// A whole state: the base, or a checkpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    /// The table in whose folder its files lie.
    pub table: Uuid,
    /// The index of the shape that all its files have.
    pub shape: usize,
    /// It holds the changes up to this one.
    pub record: i64,
    /// It has no change that was committed after this time.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub files: Vec<DataFile>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaptureMoment {
    Latest,
    /// The `last_record` of an earlier reading from the same stream, so that both are of one commit.
    Record(i64),
    #[schema(value_type = String, format = DateTime)]
    Before(Timestamp),
}

/// A state is `start`, and the log's rows above its record, up to `last_record` and before `before`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CaptureFiles {
    pub capture: Uuid,
    /// The state's name, without its schema.
    pub target: String,
    /// Record ids are counted together among the tables that share this.
    pub stream: Uuid,
    /// All up to the moment. The last is the state's.
    pub shapes: Shapes,
    pub partition_by: LogPartition,
    /// For a state, the last checkpoint before the moment. For the other facets, the base.
    pub start: Checkpoint,
    /// The log's table.
    pub log: Uuid,
    /// A version of it that has all changes up to `last_record`.
    pub log_version: u64,
    /// For a state and a history: those that may have rows of it, ordered by their first records.
    /// Their ranges overlap only where a clock was put back.
    pub log_files: Vec<LogFile>,
    pub last_record: i64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub before: Option<Timestamp>,
    /// With the names that the facet's columns have under these shapes.
    #[serde(default)]
    pub sight: Sight,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaptureReading {
    Ready(Box<CaptureFiles>),
    /// Only for a node, which logs this and asks again: the stream has yet to pass the time.
    Behind(String),
}

/// A state, written out under its last shape.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Folded {
    /// The names of the starting checkpoint's files that hold part of it as they are.
    pub kept: Vec<String>,
    /// Staged for the rest.
    pub files: Vec<DataFile>,
}

endpoints! {
    /// Gives the files of a captured table, if the job's user may read it or the job is its stream.
    /// It waits a few seconds for a time that the stream is about to pass.
    Post "/runner/capture" for Lease;
    ReadCapture { capture: Uuid, facet: Facet, moment: CaptureMoment } -> CaptureReading;
}
