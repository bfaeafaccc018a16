//! The writing side of a sync.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Compression, FileFormat, FileType, Store, missing};
use crate::{
    Problem, Result,
    params::{Dialect, Params, expand_sql, expand_text},
    source::SourceKind,
    table::{MAX_PARTITION_LEVELS, PartitionPart},
    words::keywords,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Writer {
    pub target: Target,
    /// The target's column for each one that is read or computed, in that order, or null for one
    /// that only steps use. An empty list means all the target's columns, in its own order.
    #[serde(default)]
    pub columns: Vec<Option<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Target {
    Warehouse(WarehouseTarget),
    Mysql(DatabaseTarget),
    #[serde(rename = "postgresql")]
    Postgres(DatabaseTarget),
    File(Box<FileTarget>),
    Stream(StreamTarget),
}

keywords! {
    #[derive(Default)]
    WriteMode as "a write mode" {
        /// Insert Overwrite: replaces the partitions written, or an unpartitioned table, in one step.
        #[default]
        Overwrite = "overwrite",
        /// Insert Into: adds to what is there.
        Append = "append",
        /// Each row takes the place of the one with its key, or is added.
        Merge = "merge",
    }
}

/// A table of the job's own environment. Columns that nothing fills are NULL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WarehouseTarget {
    pub table: String,
    /// The partition columns that have one value for all rows.
    #[serde(default)]
    pub partition: Vec<PartitionPart>,
    /// Whether the other partition columns are mapped like any column, after the rest. Listing one
    /// among the writer's columns says the same.
    #[serde(default)]
    pub dynamic_partitions: bool,
    pub mode: WriteMode,
    /// The table's columns that tell rows apart, for a merge or an append by cursor. Unless set,
    /// those that the source's primary key fills.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// Stores empty text as NULL.
    #[serde(default)]
    pub empty_as_null: bool,
}

keywords! {
    /// What becomes of a row whose key the table already has.
    #[derive(Default)]
    LoadMode as "a write mode" {
        /// It is a dirty row.
        #[default]
        Insert = "insert",
        /// It takes the old row's place, so columns that nothing fills get their defaults.
        Replace = "replace",
        /// It updates the old row, so columns that nothing fills stay.
        Upsert = "upsert",
    }
}

/// A table of a MySQL or PostgreSQL data source. Nothing there changes until all rows are read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseTarget {
    /// The data source's name.
    pub source: String,
    /// If set, the job fails unless the data source connects to this database.
    pub database: String,
    pub table: String,
    pub mode: LoadMode,
    /// PostgreSQL only: the unique columns that tell rows apart. Unless set, the primary key.
    pub key: Vec<String>,
    /// The columns that an upsert updates. Unless set, all that are written.
    pub update_columns: Vec<String>,
    /// Columns in which NULL stands for the column's default. `*` means all.
    pub default_for_null: Vec<String>,
    /// Statements that set up the connection.
    pub session_sql: Vec<String>,
    /// Statements to run before the load. `@table` stands for the table.
    pub pre_sql: Vec<String>,
    /// Statements to run after the load. `@table` stands for the table.
    pub post_sql: Vec<String>,
}

impl DatabaseTarget {
    fn expand(&mut self, params: &Params, dialect: Dialect) -> Result<()> {
        self.table = expand_text(&self.table, params)?;
        for sql in self.session_sql.iter_mut().chain(&mut self.pre_sql).chain(&mut self.post_sql) {
            *sql = expand_sql(sql, params, dialect)?;
        }
        Ok(())
    }
}

keywords! {
    /// What becomes of files that an earlier job wrote under the same path.
    #[derive(Default)]
    FileMode as "a write mode" {
        /// They are removed once the new file is whole.
        #[default]
        Overwrite = "overwrite",
        /// They stay, and the new file's name gets a unique ending.
        Append = "append",
        /// The job fails.
        Refuse = "refuse",
    }
}

/// One file on S3, or in a folder on the server.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileTarget {
    pub store: Store,
    /// The data source's name, for a store that takes one.
    pub source: String,
    pub path: String,
    pub mode: FileMode,
    /// With `header`, the first row has the writer's column names, or else the source's.
    pub format: FileFormat,
}

/// Discards the rows, for trying a reader or a channel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StreamTarget {
    /// Shows the first rows in the log.
    pub print: bool,
    /// Between printed values. Unless set, a tab.
    pub delimiter: String,
}

impl Default for Target {
    fn default() -> Self {
        Self::Warehouse(WarehouseTarget::default())
    }
}

impl Target {
    /// The data source's name and the kind that it has to be, if the target takes one.
    pub fn source(&self) -> Option<(&str, SourceKind)> {
        match self {
            Self::Mysql(target) => Some((&target.source, SourceKind::Mysql)),
            Self::Postgres(target) => Some((&target.source, SourceKind::Postgres)),
            Self::File(target) => Some((&target.source, target.store.source_kind()?)),
            Self::Warehouse(_) | Self::Stream(_) => None,
        }
    }

    /// Its kind, such as `MySQL`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Warehouse(_) => "Warehouse",
            Self::Mysql(_) => SourceKind::Mysql.label(),
            Self::Postgres(_) => SourceKind::Postgres.label(),
            Self::File(target) => target.store.label(),
            Self::Stream(_) => "Nowhere",
        }
    }

    /// What it writes, for titles and messages: the table, or the file's path.
    pub fn object(&self) -> &str {
        match self {
            Self::Warehouse(target) => &target.table,
            Self::Mysql(target) | Self::Postgres(target) => &target.table,
            Self::File(target) => &target.path,
            Self::Stream(_) => "stream",
        }
    }

    pub fn warehouse(&self) -> Option<&WarehouseTarget> {
        if let Self::Warehouse(target) = self { Some(target) } else { None }
    }

    fn check(&self) -> Result<()> {
        let refuse = |message: &str, field| Err(Problem::invalid(message).field(field));
        match self {
            _ if self.source().is_some_and(|(name, _)| name.is_empty()) => {
                missing("data source", "source")
            }
            Self::File(target) => match (target.store, &target.format) {
                (Store::Http | Store::Uploads, _) => {
                    refuse("Files are written to S3, or to a folder on the server.", "store")
                }
                _ if target.path.trim().is_empty() => missing("file path", "path"),
                (
                    _,
                    FileFormat {
                        file_type: FileType::Parquet,
                        compression: Compression::Bzip2 | Compression::Zip,
                        ..
                    },
                ) => refuse("Parquet is compressed with gzip or zstd.", "format.compression"),
                (_, FileFormat { compression: Compression::Zip, .. }) => {
                    refuse("Files are written with gzip, bzip2 or zstd.", "format.compression")
                }
                (_, format) => match format.file_type {
                    FileType::Csv | FileType::Text | FileType::Parquet => format.check(),
                    _ => refuse("Files are written as CSV, text or Parquet.", "format.file_type"),
                },
            },
            _ if self.object().trim().is_empty() => missing("target table", "table"),
            Self::Warehouse(target) if target.partition.len() > MAX_PARTITION_LEVELS => refuse(
                &format!("A partition has at most {MAX_PARTITION_LEVELS} levels."),
                "partition",
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn expand(&mut self, params: &Params) -> Result<()> {
        match self {
            Self::Warehouse(WarehouseTarget { table, partition, .. }) => {
                for text in partition.iter_mut().map(|part| &mut part.value).chain([table]) {
                    *text = expand_text(text, params)?;
                }
            }
            Self::Mysql(target) => target.expand(params, Dialect::Mysql)?,
            Self::Postgres(target) => target.expand(params, Dialect::Postgres)?,
            Self::File(target) => target.path = expand_text(&target.path, params)?,
            Self::Stream(_) => {}
        }
        Ok(())
    }
}

impl Writer {
    /// The target's columns that are listed.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().flatten().map(String::as_str)
    }

    pub fn check(&self) -> Result<()> {
        self.target.check().map_err(|problem| problem.within("target"))?;
        if !self.columns.is_empty() && self.listed().next().is_none() {
            return Err(Problem::invalid("No column is written.")
                .fix("Map at least one.")
                .field("columns"));
        }
        // Only PostgreSQL tells `id` from `ID`.
        let folds = !matches!(self.target, Target::Postgres(_));
        let mut seen = HashSet::new();
        let is_repeat =
            |name: &&str| !seen.insert(if folds { name.to_lowercase() } else { name.to_string() });
        match self.listed().find(is_repeat) {
            Some(twice) => Err(Problem::invalid(format!("The column `{twice}` is written twice."))
                .fix("Map one source column to it.")
                .field("columns")),
            None => Ok(()),
        }
    }
}
