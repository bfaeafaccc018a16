//! Tables as jobs read and write them, and where their files lie.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Sight;
use crate::{
    Timestamp, Uuid,
    cursor::StoredCursor,
    history::Operation,
    lineage::Inflow,
    query::ExportFormat,
    table::{PartitionValues, TableDefinition},
    words::keywords,
};

/// The layout of the data directory, as far as jobs use it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Storage {
    /// An absolute path.
    #[schema(value_type = String)]
    pub root: PathBuf,
}

impl Storage {
    pub fn warehouse(&self) -> PathBuf {
        self.root.join("warehouse")
    }

    /// A table's Delta Lake folder, unless the warehouse is in a bucket. Data files lie directly
    /// in it, so no value becomes a path.
    pub fn table(&self, table: Uuid) -> PathBuf {
        self.warehouse().join(table.to_string())
    }

    /// How the name of every data file that a job stages begins.
    pub fn file_prefix(job: Uuid) -> String {
        format!("{job}-")
    }

    pub fn all_scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// A job's own folder, for results and spilled data. It is removed with the job's results.
    pub fn scratch(&self, job: Uuid) -> PathBuf {
        self.all_scratch().join(job.to_string())
    }

    pub fn all_dirty_rows(&self) -> PathBuf {
        self.root.join("dirty")
    }

    /// JSON Lines: an array of the columns' names, then a `DirtyRow` on each line.
    pub fn dirty_rows(&self, job: Uuid) -> PathBuf {
        self.all_dirty_rows().join(format!("{job}.jsonl"))
    }

    /// All of a statement's rows, as an Arrow IPC file with a batch for each page.
    pub fn result_rows(&self, job: Uuid, statement: u32) -> PathBuf {
        self.scratch(job).join(format!("{statement}.arrow"))
    }

    pub fn export(&self, job: Uuid, statement: u32, format: ExportFormat) -> PathBuf {
        self.scratch(job).join(format!("{statement}.{format}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableRef {
    pub id: Uuid,
    /// Such as `shop_dev`.
    pub schema: String,
    pub definition: TableDefinition,
    /// Rises when a commit makes files of the earlier definition unfit for the table.
    pub layout: u64,
}

impl TableRef {
    /// Such as `shop_dev.orders`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.schema, self.definition.name)
    }
}

/// A Parquet file of one partition. It holds no partition columns, and lacks columns added since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DataFile {
    /// Its name in the table's folder.
    pub name: String,
    pub partition: Vec<String>,
    pub rows: u64,
    pub bytes: u64,
    /// For the planner's estimates. No row is ever skipped because of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnSketch>,
}

/// What is roughly known of a column's values in one file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnSketch {
    pub name: String,
    pub nulls: u64,
    /// The least and greatest value, for a type that is stored as a whole number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<(i64, i64)>,
    /// How many different values there are, if they are few.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distinct: Option<u64>,
}

/// A table at one version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableSnapshot {
    pub table: TableRef,
    pub version: u64,
    /// Empty ones too. An unpartitioned table has none.
    #[schema(value_type = Vec<Vec<String>>)]
    pub partitions: Vec<PartitionValues>,
    pub files: Vec<DataFile>,
    #[serde(default)]
    pub sight: Sight,
}

keywords! {
    /// Which of a table's present files a write removes.
    Replace as "a scope" {
        Nothing = "nothing",
        /// Those in the partitions written. An unpartitioned table is one, with no values.
        Partitions = "partitions",
        Table = "table",
        /// Those that the write names.
        Files = "files",
    }
}

/// Staged files, synced to disk, and what publishing them replaces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableWrite {
    pub table: Uuid,
    /// The layout that the files have. The write is refused if the table's is another by now.
    pub layout: u64,
    /// For a write computed from the table itself: it is refused if a user has since changed
    /// the rows that it replaces.
    pub read_version: Option<u64>,
    /// For a merge by key, the partitions in which it has looked for its keys: a value for each
    /// level, or null for any. Those must be unchanged too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searched: Option<Vec<Option<String>>>,
    pub operation: Operation,
    pub replace: Replace,
    /// The names of the files that go, with `Replace::Files`.
    pub removed: Vec<String>,
    /// Partitions that count as written, and are created, even if no file is theirs.
    #[schema(value_type = Vec<Vec<String>>)]
    pub partitions: Vec<PartitionValues>,
    pub files: Vec<DataFile>,
    /// An incremental sync's, which moves in the same commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Box<StoredCursor>>,
    /// Where the new values come from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<Inflow>,
}

impl TableWrite {
    /// A write to `table` that so far adds nothing.
    pub fn new(table: &TableRef, operation: Operation, replace: Replace) -> Self {
        Self {
            table: table.id,
            layout: table.layout,
            read_version: None,
            searched: None,
            operation,
            replace,
            removed: Vec::new(),
            partitions: Vec::new(),
            files: Vec::new(),
            cursor: None,
            lineage: Vec::new(),
        }
    }
}

/// One version of a table, as the catalog committed it and its Delta log has to repeat it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableCommit {
    pub table: Uuid,
    /// Counts from 0, without gaps.
    pub version: u64,
    pub at: Timestamp,
    pub user: String,
    pub operation: Operation,
    /// The definition at this version.
    pub definition: TableDefinition,
    /// Whether this version sets the definition, as version 0 does.
    pub defines: bool,
    pub added: Vec<DataFile>,
    pub removed: Vec<DataFile>,
}
