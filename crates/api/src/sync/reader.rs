//! The reading side of a sync.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DatePattern, FileReader, missing};
use crate::{
    Problem, Result,
    connector::ConnectorReader,
    job::TableName,
    params::{Dialect, Params, expand_sql, expand_text},
    shards::{self, ShardSet},
    source::SourceKind,
    table::MAX_COLUMNS,
    words::keywords,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Reader {
    Mysql(DatabaseReader),
    #[serde(rename = "postgresql")]
    Postgres(DatabaseReader),
    File(Box<FileReader>),
    Warehouse(WarehouseReader),
    Stream(StreamReader),
    Connector(ConnectorReader),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseReader {
    /// The data source's name.
    pub source: String,
    /// If set, the job fails unless the data source connects to this database.
    pub database: String,
    pub table: String,
    /// Column names or SQL expressions. An empty list means every column.
    pub columns: Vec<String>,
    /// A SQL condition, without `WHERE`.
    pub filter: String,
    /// The column whose ranges are read in parallel. Unless set, the primary key's first.
    pub split_key: String,
    /// A whole query. If set, it takes the place of table, columns, filter and split key.
    pub query: String,
    /// Statements that set up each connection, such as `SET time_zone = '+08:00'`.
    pub session_sql: Vec<String>,
    /// Reads MySQL's `0000-00-00` as NULL.
    pub zero_dates_as_null: bool,
    /// If there are any, they are read as one table, for which `table` is only a title.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardSet>,
    /// Leaves the shards' origin columns out of "every column", as DataX does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub without_origin: bool,
    /// Set by a run. Each takes the place of `filter` for the shard of its `Shard::key`.
    #[serde(skip)]
    pub shard_filters: std::collections::BTreeMap<String, String>,
    /// Has "every column" include MySQL's invisible ones. A whole-database sync sets it.
    #[serde(skip)]
    pub with_invisible: bool,
}

impl DatabaseReader {
    pub fn has_query(&self) -> bool {
        !self.query.trim().is_empty()
    }

    /// The table, or what stands for the shards.
    fn object(&self) -> &str {
        let first = self.shards.first().filter(|_| self.table.trim().is_empty());
        first.map_or(&self.table, |set| &set.tables)
    }

    /// A set with a parameter is checked once that is filled in.
    fn check_shards(&self) -> Result<()> {
        if self.has_query() {
            return Err(Problem::invalid("A query can't be run over shards.")
                .fix("List columns and a filter in its place, which apply to each shard.")
                .field("query"));
        }
        let is_open = |set: &ShardSet| set.tables.contains("${") || set.databases.contains("${");
        match self.shards.iter().any(is_open) {
            true => Ok(()),
            false => shards::check_sets(&self.shards).map_err(|it| it.within("shards")),
        }
    }

    fn expand(&mut self, params: &Params, dialect: Dialect) -> Result<()> {
        for names in self.shards.iter_mut().flat_map(|set| [&mut set.databases, &mut set.tables]) {
            *names = expand_text(names, params)?;
        }
        self.table = expand_text(&self.table, params)?;
        let lists = self.columns.iter_mut().chain(&mut self.session_sql);
        for sql in lists.chain([&mut self.filter, &mut self.query]) {
            *sql = expand_sql(sql, params, dialect)?;
        }
        Ok(())
    }
}

/// Reads a table of the job's own environment, at one version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WarehouseReader {
    pub table: String,
    /// Each like `dt=2027*,site=eu`, and each must match some partition. A partitioned table needs
    /// these or a filter.
    pub partitions: Vec<String>,
    /// Column names or SQL expressions. An empty list means all but the partition columns.
    pub columns: Vec<String>,
    /// A SQL condition, without `WHERE`.
    pub filter: String,
}

impl WarehouseReader {
    /// The table that it reads in a job's environment.
    pub fn name_in(&self, schema: &str) -> TableName {
        let table = self.table.trim().trim_matches('`').to_lowercase();
        TableName { schema: schema.into(), table }
    }
}

keywords! {
    /// The six kinds of value that DataX knows.
    #[derive(Default)]
    ValueType as "a value type" {
        #[default]
        String = "string",
        Long = "long",
        /// Any number. Its digits are kept, so it fills a DECIMAL exactly.
        Double = "double",
        Boolean = "boolean",
        Date = "date",
        Bytes = "bytes",
    }
}

/// Makes rows up, for trying a writer or a channel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StreamReader {
    pub columns: Vec<StreamColumn>,
    /// For each unit of the channel's concurrency, or in all if that is not set.
    pub rows_per_reader: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StreamColumn {
    #[serde(rename = "type")]
    pub value_type: ValueType,
    pub value: Generated,
    /// A pattern as in Java. Unless set, `yyyy-MM-dd HH:mm:ss`.
    #[serde(default)]
    pub date_format: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Generated {
    Constant(String),
    /// Both ends included: numbers or dates, the lengths of text, or the odds of false and true.
    Random {
        from: String,
        to: String,
    },
}

impl Default for Reader {
    fn default() -> Self {
        Self::Mysql(DatabaseReader::default())
    }
}

impl Reader {
    /// The data source's name and the kind that it has to be, if the reader takes one.
    pub fn source(&self) -> Option<(&str, SourceKind)> {
        match self {
            Self::Mysql(reader) => Some((&reader.source, SourceKind::Mysql)),
            Self::Postgres(reader) => Some((&reader.source, SourceKind::Postgres)),
            Self::File(reader) => Some((&reader.source, reader.store.source_kind()?)),
            Self::Connector(reader) => Some((&reader.source, SourceKind::Connector)),
            Self::Warehouse(_) | Self::Stream(_) => None,
        }
    }

    pub fn shards(&self) -> &[ShardSet] {
        match self {
            Self::Mysql(reader) | Self::Postgres(reader) => &reader.shards,
            _ => &[],
        }
    }

    /// The names of all the data sources that it reads, its own first.
    pub fn sources(&self) -> Vec<&str> {
        self.source().map_or(Vec::new(), |(own, _)| shards::sources(own, self.shards()))
    }

    /// Its kind, such as `MySQL`.
    pub fn label(&self) -> &str {
        match self {
            Self::Mysql(_) => SourceKind::Mysql.label(),
            Self::Postgres(_) => SourceKind::Postgres.label(),
            Self::File(reader) => reader.store.label(),
            Self::Warehouse(_) => "Warehouse",
            Self::Stream(_) => "Generated rows",
            Self::Connector(reader) => &reader.connector,
        }
    }

    /// What it reads, for titles and messages: the table, or the first file's path.
    pub fn object(&self) -> &str {
        match self {
            Self::Mysql(reader) | Self::Postgres(reader) if reader.has_query() => "query",
            Self::Mysql(reader) | Self::Postgres(reader) => reader.object(),
            Self::File(reader) => reader.object(),
            Self::Warehouse(reader) => &reader.table,
            Self::Stream(_) => "stream",
            Self::Connector(reader) => &reader.table,
        }
    }

    /// How many columns are listed; 0 stands for all.
    pub fn column_count(&self) -> usize {
        match self {
            Self::Mysql(reader) | Self::Postgres(reader) if reader.has_query() => 0,
            Self::Mysql(reader) | Self::Postgres(reader) => reader.columns.len(),
            Self::File(reader) => reader.columns.len(),
            Self::Warehouse(reader) => reader.columns.len(),
            Self::Stream(reader) => reader.columns.len(),
            Self::Connector(reader) => reader.columns.len(),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self {
            _ if self.column_count() > MAX_COLUMNS => {
                Err(Problem::invalid(format!("A job reads at most {MAX_COLUMNS} columns."))
                    .field("columns"))
            }
            _ if self.source().is_some_and(|(name, _)| name.is_empty()) => {
                missing("data source", "source")
            }
            Self::Mysql(reader) | Self::Postgres(reader) if !reader.shards.is_empty() => {
                reader.check_shards()
            }
            Self::File(reader) => reader.check(),
            Self::Stream(reader) if reader.columns.is_empty() => missing("column", "columns"),
            Self::Stream(reader) => {
                DatePattern::check_columns(reader.columns.iter().map(|column| &column.date_format))
            }
            _ if self.object().trim().is_empty() => missing("source table", "table"),
            _ => self.check_no_secret(),
        }
    }

    /// A job is stored unencrypted, and every member sees it. This holds for half-filled ones too.
    pub fn check_no_secret(&self) -> Result<()> {
        match self {
            Self::File(reader) => reader.check_no_secret(),
            Self::Connector(reader) => {
                super::file::check_no_secret(&reader.table).map_err(|it| it.field("table"))
            }
            _ => Ok(()),
        }
    }

    /// The reader with its `${name}` parameters filled in.
    pub fn expand(mut self, params: &Params) -> Result<Self> {
        match &mut self {
            Self::Mysql(reader) => reader.expand(params, Dialect::Mysql)?,
            Self::Postgres(reader) => reader.expand(params, Dialect::Postgres)?,
            Self::File(reader) => reader.expand(params)?,
            Self::Connector(reader) => reader.expand(params)?,
            Self::Warehouse(WarehouseReader { table, partitions, columns, filter }) => {
                for text in partitions.iter_mut().chain([table]) {
                    *text = expand_text(text, params)?;
                }
                for sql in columns.iter_mut().chain([filter]) {
                    *sql = expand_sql(sql, params, Dialect::Warehouse)?;
                }
            }
            Self::Stream(reader) => {
                for column in &mut reader.columns {
                    if let Generated::Constant(text) = &mut column.value {
                        *text = expand_text(text, params)?;
                    }
                }
            }
        }
        Ok(self)
    }
}
