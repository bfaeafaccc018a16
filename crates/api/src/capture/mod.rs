//! A captured table: one object with four names, whose columns change over time.

mod shape;

use serde::{Deserialize, Serialize};
pub use shape::{Descent, Shape, ShapeColumn, Shapes, widens};
use utoipa::ToSchema;

use crate::{
    Timestamp, Uuid,
    stream::{Gap, SourceTable, TablePhase},
    table::{Column, ColumnType},
    words::keywords,
};

/// Rises with each change. Both rows of an update share it, and the old values come first.
pub const RECORD_ID: &str = "new_dts_sync_record_id";
/// `I`, `U` or `D`.
pub const OPERATION_FLAG: &str = "new_dts_sync_operation_flag";
/// The commit time in whole seconds since 1970.
pub const UTC_TIMESTAMP: &str = "new_dts_sync_utc_timestamp";
/// `Y` if the row holds the old values, else `N`.
pub const BEFORE_FLAG: &str = "new_dts_sync_before_flag";
/// `Y` if the row holds the new values, else `N`.
pub const AFTER_FLAG: &str = "new_dts_sync_after_flag";
/// The commit time to the microsecond, which DTS lacks. It never decreases.
pub const COMMIT_TIME: &str = "new_dts_sync_commit_time";

/// What a log has before the source's columns.
pub fn log_columns() -> [Column; 6] {
    [
        (RECORD_ID, ColumnType::BigInt),
        (OPERATION_FLAG, ColumnType::String),
        (UTC_TIMESTAMP, ColumnType::BigInt),
        (BEFORE_FLAG, ColumnType::String),
        (AFTER_FLAG, ColumnType::String),
        (COMMIT_TIME, ColumnType::Timestamp),
    ]
    .map(|(name, column_type)| Column::new(name, column_type))
}

keywords! {
    /// Which of a captured table's names a table is.
    Facet as "a part of a captured table" {
        State = "state",
        Base = "base",
        Log = "log",
        History = "history",
    }
}

impl Facet {
    /// Such as `orders_log`.
    pub fn name(self, target: &str) -> String {
        if self == Self::State { target.into() } else { format!("{target}_{self}") }
    }
}

keywords! {
    /// How much time one partition of a log covers.
    #[derive(Default)]
    LogPartition as "a partition size" {
        Year = "year",
        Month = "month",
        Day = "day",
        #[default]
        Hour = "hour",
        Minute = "minute",
    }
}

impl LogPartition {
    /// Their values are the commit time's parts in the workspace's zone, padded with zeros.
    pub fn columns(self) -> Vec<Column> {
        let column =
            |unit| Column::new(format!("new_dts_sync_modifytime_{unit}"), ColumnType::String);
        Self::ALL.iter().filter(|&&unit| unit <= self).map(column).collect()
    }
}

/// What a history has after the source's columns.
///
/// A version is the row's state at each time after `valid_from` and up to `valid_to`. A deletion
/// is a last version whose two times are equal.
#[derive(Debug, Clone, PartialEq)]
pub struct HistoryColumns {
    /// `snapshot`, `insert`, `update` or `delete`.
    pub operation: String,
    pub valid_from: String,
    /// NULL for the current version.
    pub valid_to: String,
    /// Orders versions. A snapshot's is 0.
    pub record_id: String,
}

impl HistoryColumns {
    /// A name gets `_` before it while the table has a column of that name.
    pub fn beside(columns: &[Column]) -> Self {
        let free = |name: &str| {
            let mut name = name.to_owned();
            while columns.iter().any(|column| column.name == name) {
                name.insert(0, '_');
            }
            name
        };
        let [operation, valid_from, valid_to, record_id] =
            ["operation", "valid_from", "valid_to", "record_id"].map(free);
        Self { operation, valid_from, valid_to, record_id }
    }

    pub fn columns(self) -> [Column; 4] {
        [
            Column::new(self.operation, ColumnType::String),
            Column::new(self.valid_from, ColumnType::Timestamp),
            Column::new(self.valid_to, ColumnType::Timestamp),
            Column::new(self.record_id, ColumnType::BigInt),
        ]
    }
}

/// What makes a table one of a captured table's four. Only its stream writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Captured {
    /// The same for all four.
    pub id: Uuid,
    pub facet: Facet,
    /// The name of the current state.
    pub target: String,
    /// Absent once the stream is deleted.
    pub stream: Option<String>,
    pub from: SourceTable,
    pub phase: TablePhase,
    /// The columns that identify a row. Without any, the table is a multiset of rows.
    pub key: Vec<String>,
    /// States after this time can be read. Absent until the first snapshot is done.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// And states up to this time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub gaps: Vec<Gap>,
}
