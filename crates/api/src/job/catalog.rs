//! The catalog as a running job reaches it. The server checks each call against the user's rights.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DataFile, Sight, TableRef, TableSnapshot, TableWrite};
use crate::{
    Timestamp, Uuid,
    access::Access::Lease,
    function::{FunctionDefinition, SqlFunction},
    query::StatementResult,
    table::{Partition, PartitionValues, Table, TableDefinition},
};

/// A table's or a function's name in SQL, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct TableName {
    pub schema: String,
    pub table: String,
}

/// What a job means to do with a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Read,
    Write,
    /// Replace some of its files, which compaction therefore leaves alone while the job runs.
    Modify,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AsOf {
    Version(u64),
    /// The last version committed before this time.
    #[schema(value_type = String, format = DateTime)]
    Time(Timestamp),
}

/// A table at one version, without its lists of partitions and files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableState {
    pub table: TableRef,
    pub version: u64,
    /// The table as it is now, whichever version was asked for.
    pub now: Table,
    #[serde(default)]
    pub sight: Sight,
}

/// The values of one partition column that a job wants, in their stored spelling.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LevelFilter {
    Any,
    OneOf(Vec<String>),
}

/// A part of a statement's effect on the catalog.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CatalogChange {
    /// Creates an empty table, or a view. Only a view replaces a view.
    CreateTable {
        schema: String,
        definition: TableDefinition,
        if_not_exists: bool,
        or_replace: bool,
    },
    /// Makes a reserved table appear, with these files.
    CreateReserved {
        write: TableWrite,
        if_not_exists: bool,
    },
    /// Refused unless the table's definition is still `before`.
    AlterTable {
        table: Uuid,
        before: Box<TableDefinition>,
        after: Box<TableDefinition>,
        /// All its files under `after`, if the change makes the present ones unfit.
        rewritten: Option<TableWrite>,
    },
    RenameTable {
        name: TableName,
        to: String,
    },
    /// `view` is what the statement calls it, and has to be right.
    DropTable {
        name: TableName,
        view: bool,
        if_exists: bool,
    },
    /// Those that exist already stay as they are.
    AddPartitions {
        table: Uuid,
        layout: u64,
        #[schema(value_type = Vec<Vec<String>>)]
        partitions: Vec<PartitionValues>,
    },
    DropPartitions {
        table: Uuid,
        layout: u64,
        #[schema(value_type = Vec<Vec<String>>)]
        partitions: Vec<PartitionValues>,
    },
    /// For the whole table, unless partitions are given.
    SwitchLifecycle {
        table: Uuid,
        #[schema(value_type = Option<Vec<Vec<String>>>)]
        partitions: Option<Vec<PartitionValues>>,
        disabled: bool,
    },
    Write(TableWrite),
    CreateFunction {
        schema: String,
        definition: FunctionDefinition,
        if_not_exists: bool,
        or_replace: bool,
    },
    DropFunction {
        name: TableName,
        if_exists: bool,
    },
}

impl CatalogChange {
    /// The new rows that it publishes.
    pub fn write(&self) -> Option<&TableWrite> {
        match self {
            Self::Write(write) | Self::CreateReserved { write, .. } => Some(write),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    /// False where `IF EXISTS` or `IF NOT EXISTS` left things as they were.
    pub changed: bool,
}

endpoints! {
    /// Lists the names of a schema's tables and views, if the job's user may read them.
    Post "/runner/tables" for Lease;
    ListSchema { schema: String } -> Vec<String>;

    /// Lists a schema's functions, if the job's user may read it.
    Post "/runner/functions" for Lease;
    ListSchemaFunctions { schema: String } -> Vec<SqlFunction>;

    /// Gives a table with all its files, if the job's user may do what is intended.
    Post "/runner/table" for Lease;
    OpenTable { name: TableName, intent: Intent } -> TableSnapshot;

    /// Gives a table without its files, which is quick however many it has.
    Post "/runner/table-state" for Lease;
    DescribeTable { name: TableName, intent: Intent, as_of: Option<AsOf> } -> TableState;

    /// Lists the files of a described version, oldest first, in the partitions that pass `levels`.
    /// A level that has no filter passes.
    Post "/runner/files" for Lease;
    ListTableFiles { table: Uuid, version: u64, levels: Vec<LevelFilter> } -> Vec<DataFile>;

    /// Lists the partitions that a described table has now, empty ones too.
    Post "/runner/partitions" for Lease;
    ListTablePartitions { table: Uuid } -> Vec<Partition>;

    /// Gives a table that nobody sees yet, so that files can be staged for it.
    Post "/runner/reservation" for Lease;
    ReserveTable { schema: String, definition: TableDefinition } -> TableRef;

    /// Commits a statement's effect, all or nothing, if the job's user may make it.
    Post "/runner/change" for Lease;
    ApplyChange {
        changes: Vec<CatalogChange>,
        /// Those since the last change, ending with this statement's own. They are stored in the
        /// same transaction, so that no statement takes effect without showing as done.
        results: Vec<StatementResult>,
    } -> Applied;
}
