//! Tables. One is committed to development, and from there to production.

mod column_type;
mod definition;
mod diff;
mod from_source;
mod nested;
mod partition;

pub use column_type::ColumnType;
pub(crate) use definition::MAX_COMMENT_CHARS;
pub use definition::{Column, MAX_COLUMNS, MAX_PARTITION_LEVELS, TableDefinition};
pub use diff::{Change, ChangeKind, Effect};
pub(crate) use from_source::column_word;
pub use nested::{MAX_TYPE_DEPTH, StructField};
pub use partition::{MAX_PARTITIONS, PartitionPart, PartitionValues};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Env, Timestamp, Uuid,
    access::{
        Access::{ByEnv, Member},
        Activity::{ChangeTables, ReadGranted},
        Permission::{CommitProdTables, Develop, View},
    },
    capture::Captured,
    lineage::Impact,
    workspace::Dependent,
};

/// A table as it stands in one environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Table {
    /// Also the name of its Delta Lake folder, in the warehouse.
    pub id: Uuid,
    pub definition: TableDefinition,
    /// Its Delta Lake version, which every write and every commit raises.
    pub version: u64,
    pub rows: u64,
    pub bytes: u64,
    pub partitions: u64,
    pub files: u64,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When a user last changed its rows or its definition.
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// When its lifecycle removes it or, if it is partitioned, its next partition.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// Set by `DISABLE LIFECYCLE`.
    pub lifecycle_disabled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured: Option<Captured>,
}

/// A name's table in each environment. At least one is there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TablePair {
    pub name: String,
    pub dev: Option<Table>,
    pub prod: Option<Table>,
    /// Whether development has a definition that production lacks.
    pub differs: bool,
    /// Such as `s3://lake/headrace`, if the tables' folders are in a bucket. Lists leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warehouse: Option<String>,
}

impl TablePair {
    pub fn in_env(&self, env: Env) -> Option<&Table> {
        match env {
            Env::Dev => self.dev.as_ref(),
            Env::Prod => self.prod.as_ref(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Partition {
    /// Such as `dt=20270101`.
    pub label: String,
    pub values: Vec<String>,
    pub rows: u64,
    pub bytes: u64,
    pub files: u64,
    /// When a user last wrote it.
    #[schema(value_type = String, format = DateTime)]
    pub written_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// Set by `DISABLE LIFECYCLE` on this partition.
    pub lifecycle_disabled: bool,
}

/// What a commit would do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TablePlan {
    pub env: Env,
    /// Absent if the commit creates the table.
    pub before: Option<TableDefinition>,
    pub after: TableDefinition,
    /// Empty for a new table, and for one that stays as it is.
    pub changes: Vec<Change>,
    /// The rows stored now.
    pub rows: u64,
    /// If so, the commit needs `confirm`.
    pub loses_data: bool,
    pub dependents: Vec<Dependent>,
    #[serde(default)]
    pub impact: Impact,
    /// Send this with the commit, which is then refused if the plan no longer holds.
    pub fingerprint: String,
}

endpoints! {
    /// Lists the tables of both environments, by name.
    Get "/workspaces/{workspace}/tables" for Member(View);
    ListTables { workspace: String } -> Vec<TablePair>;

    /// Describes a table in both environments.
    Get "/workspaces/{workspace}/tables/{table}" for Member(View);
    GetTable { workspace: String, table: String } -> TablePair;

    /// Reads one `CREATE TABLE` statement into a definition, and changes nothing.
    Post "/workspaces/{workspace}/table-ddl" for Member(Develop);
    ParseDdl { workspace: String, ddl: String } -> TableDefinition;

    /// Tells what committing a definition to development would do.
    Post "/workspaces/{workspace}/table-plan" for Member(Develop);
    PlanTable { workspace: String, definition: TableDefinition } -> TablePlan;

    /// Creates or changes a table in development, all or nothing.
    Post "/workspaces/{workspace}/tables" for Member(Develop);
    CommitTable {
        workspace: String,
        definition: TableDefinition,
        /// That of the plan which was reviewed.
        fingerprint: Option<String>,
        /// Accepts the loss of data that the plan names.
        #[serde(default)]
        confirm: bool,
    } -> TablePair;

    /// Tells what committing development's definition to production would do.
    Get "/workspaces/{workspace}/tables/{table}/promotion" for Member(View);
    PlanPromotion { workspace: String, table: String } -> TablePlan;

    /// Commits development's definition to production, all or nothing. No rows are copied.
    Post "/workspaces/{workspace}/tables/{table}/promotion" for Member(CommitProdTables);
    PromoteTable {
        workspace: String,
        table: String,
        /// That of the plan which was reviewed.
        fingerprint: Option<String>,
        /// Accepts the loss of data that the plan names.
        #[serde(default)]
        confirm: bool,
    } -> TablePair;

    /// Lists a table's partitions, empty ones too, the greatest first.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/partitions" for ByEnv(ReadGranted);
    ListPartitions { workspace: String, env: Env, table: String } -> Vec<Partition>;

    /// Lists what uses a table.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/dependents" for Member(View);
    ListTableDependents { workspace: String, env: Env, table: String } -> Vec<Dependent>;

    /// Drops a table from one environment.
    Delete "/workspaces/{workspace}/envs/{env}/tables/{table}" for ByEnv(ChangeTables);
    DropTable {
        workspace: String,
        env: Env,
        table: String,
        /// Needed if it has rows or dependents; without it, the reply lists them.
        #[serde(default)]
        confirm: bool,
    } -> Done;
}
