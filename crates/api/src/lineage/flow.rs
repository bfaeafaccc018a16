//! Where a write's values come from, as jobs report it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Uuid,
    function::FunctionDefinition,
    job::TableRef,
    sync::{Reader, SyncJob, Target},
    table::{Column, TableDefinition},
    words::keywords,
};

keywords! {
    /// What became of a value on its way, from least to most.
    Derivation as "a derivation" {
        /// It is the same value, at most converted to its column's type.
        Copied = "copied",
        Computed = "computed",
    }
}

/// Something that has columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dataset {
    /// A table or a view. `name` is like `shop.orders`.
    Table { id: Uuid, name: String },
    /// A table, a query or a file of a data source, or of a store that needs none.
    External { source: String, object: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct ColumnKey {
    /// Only the catalog's columns have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Uuid>,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct ColumnEdge {
    pub from: ColumnKey,
    pub to: ColumnKey,
    pub derivation: Derivation,
}

/// What a write takes from one dataset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Inflow {
    pub from: Dataset,
    /// It is read through a view, which has an inflow of its own.
    pub behind_view: bool,
    /// None if the dataset only decides which rows are written.
    pub edges: Vec<ColumnEdge>,
}

/// A write that code would make.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Outflow {
    pub to: Dataset,
    /// The columns that get a value, be it a constant.
    pub filled: Vec<String>,
    pub inflows: Vec<Inflow>,
}

/// Code whose parameters are filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Traced {
    Script(String),
    Sync(Box<SyncJob>),
    /// By its bare name.
    View(String),
}

/// Code to plan, with all the catalog that it may see. No row and no data source is reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TraceWork {
    /// Where bare names belong.
    pub schema: String,
    pub tables: Vec<TableRef>,
    /// Each with its schema.
    pub functions: Vec<(String, FunctionDefinition)>,
    pub subjects: Vec<Traced>,
}

/// What planning tells of one piece of code. Tables are named `schema.table`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    pub outflows: Vec<Outflow>,
    /// Each table and column whose values it uses, if only in a condition.
    pub reads: Vec<(String, String)>,
    /// The tables that it makes and leaves behind, each with its schema.
    pub creates: Vec<(String, TableDefinition)>,
    /// Every table that it asked for, whether or not there is one.
    pub consulted: Vec<String>,
    /// The first of each statement.
    pub mistakes: Vec<Problem>,
}

impl Dataset {
    pub fn of(table: &TableRef) -> Self {
        Self::Table { id: table.id, name: table.full_name() }
    }

    /// What a sync reads from another system.
    pub fn read_by(reader: &Reader) -> Option<Self> {
        let source = reader.source().map_or(reader.label(), |(name, _)| name);
        let is_foreign = !matches!(reader, Reader::Warehouse(_) | Reader::Stream(_));
        is_foreign.then(|| Self::external(source, reader.object()))
    }

    /// What a sync writes in another system.
    pub fn written_by(target: &Target) -> Option<Self> {
        let source = target.source().map_or(target.label(), |(name, _)| name);
        let is_foreign = !matches!(target, Target::Warehouse(_) | Target::Stream(_));
        is_foreign.then(|| Self::external(source, target.object()))
    }

    fn external(source: &str, object: &str) -> Self {
        let object = object.trim().replace(['`', '"'], "");
        Self::External { source: source.trim().to_lowercase(), object }
    }

    /// A table's id.
    pub fn id(&self) -> Option<Uuid> {
        if let Self::Table { id, .. } = self { Some(*id) } else { None }
    }

    /// A table's `schema.table`.
    pub fn table_name(&self) -> Option<&str> {
        match self {
            Self::Table { name, .. } => Some(name),
            Self::External { .. } => None,
        }
    }
}

impl ColumnKey {
    pub fn of(column: &Column) -> Self {
        Self { id: column.id, name: column.name.clone() }
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self { id: None, name: name.into() }
    }
}
