//! What a whole-database job and the server say to each other. Each table has a commit of its own.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{OpenSource, TableRef, TableSnapshot, TableWrite};
use crate::{
    Done, Problem,
    access::Access::Lease,
    cursor::StoredCursor,
    database_sync::{DatabaseSync, Layout, Pick, SourceShape},
    run::Progress,
    table::{PartitionPart, TableDefinition},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatabaseWork {
    /// Checked, and with its parameters filled in.
    pub sync: DatabaseSync,
    /// Its own data source, and then those of its shards.
    pub sources: Vec<OpenSource>,
}

/// What the source has of the tables that a sync picks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Survey {
    pub tables: Vec<SurveyedTable>,
    /// One for each pattern that matches no table.
    pub unmatched: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SurveyedTable {
    pub pick: Pick,
    pub shape: SourceShape,
    /// Why the source could not tell its shape.
    pub problem: Option<Problem>,
}

/// What is left for an attempt to do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Agenda {
    /// Positions in the list of picks.
    pub to_copy: Vec<usize>,
    /// How many tables earlier attempts have landed.
    pub landed: u64,
    /// The tables that have no place in the warehouse, by their names at the source.
    #[schema(value_type = Vec<Object>)]
    pub refused: Vec<(String, Problem)>,
    /// Whether no earlier run has landed any of them.
    pub is_first_run: bool,
}

/// All of a table's files, written again under a wider definition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Widening {
    pub before: TableDefinition,
    pub after: TableDefinition,
    pub write: TableWrite,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    Ready(Box<CopyTarget>),
    /// A column's type grows, so the job has to write the table again and then ask once more.
    Widen {
        snapshot: Box<TableSnapshot>,
        definition: Box<TableDefinition>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CopyTarget {
    /// A new one is seen by nobody until its rows land.
    pub table: TableRef,
    /// The checked value of each partition column.
    pub partition: Vec<String>,
    /// Whether it is new, or holds no rows from this origin.
    pub starts_afresh: bool,
    /// Whether its rows were loaded without one of today's columns.
    pub lacks_values: bool,
    pub cursor: Option<StoredCursor>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CountedCopy {
    pub target: String,
    pub progress: Progress,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CopyOutcome {
    /// `columns` are those that the files have values for.
    Staged {
        write: Box<TableWrite>,
        columns: Vec<String>,
    },
    Failed(Problem),
}

endpoints! {
    /// Makes these the job's tables, and tells which of them are still to be copied.
    Post "/runner/database/tables" for Lease;
    EnrolCopies {
        sync: DatabaseSync,
        picks: Vec<Pick>,
    } -> Agenda;

    /// Gives the warehouse table for one of them, which it reserves or extends as needed.
    Post "/runner/database/table" for Lease;
    OpenCopy {
        layout: Layout,
        partition: Vec<PartitionPart>,
        widening: Option<Widening>,
    } -> Opening;

    /// Records how far the running ones are.
    Post "/runner/database/progress" for Lease;
    ReportCopies { tables: Vec<CountedCopy> } -> Done;

    /// Publishes a table's files and records that it has landed, or records its failure.
    Post "/runner/database/end" for Lease;
    EndCopy { target: String, progress: Progress, outcome: CopyOutcome } -> Done;
}
