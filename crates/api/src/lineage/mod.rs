//! Where each column's values come from and go to, and what a change would break.

mod flow;

use std::fmt;

pub use flow::{
    ColumnEdge, ColumnKey, Dataset, Derivation, Inflow, Outflow, Trace, TraceWork, Traced,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env,
    access::{Access::Member, Permission::View},
    words::keywords,
};

/// How many steps a graph goes each way, unless it is told.
pub const DEFAULT_DEPTH: u32 = 3;
/// How many tables a graph holds at most. The nearest come first.
pub const MAX_GRAPH_TABLES: usize = 5000;

keywords! {
    LineageKind as "a kind of table" {
        Table = "table",
        View = "view",
        Captured = "captured",
        /// A table, a query or a file of another system.
        External = "external",
        /// A table that is dropped, or that a node has yet to create.
        Absent = "absent",
        /// A table of another workspace. The graph ends there.
        Foreign = "foreign",
    }
}

keywords! {
    CarrierKind as "what moves rows" {
        Node = "node",
        Stream = "stream",
        View = "view",
        /// A statement or a sync that someone ran by hand.
        Manual = "manual",
    }
}

/// What moves rows from one table to another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Carrier {
    pub kind: CarrierKind,
    /// The node's, the stream's or the view's name.
    pub name: String,
    /// A node's.
    pub workflow: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LineageTable {
    pub kind: LineageKind,
    /// Its schema, or its data source.
    pub place: String,
    pub name: String,
    /// Set if it is in this workspace's catalog.
    pub env: Option<Env>,
    /// Steps from the chosen table: below 0 upstream, and above 0 downstream.
    pub distance: i32,
    /// Whether the lineage goes on beyond it.
    pub has_more: bool,
}

/// `from` and `to` are places in the graph's tables.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LineageLink {
    pub from: u32,
    pub to: u32,
    pub carriers: Vec<Carrier>,
    /// Only a node's code tells of it, and no write yet.
    pub is_planned: bool,
}

/// `from` and `to` are places in the graph's tables.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct ColumnLink {
    pub from: u32,
    pub from_column: String,
    pub to: u32,
    pub to_column: String,
    pub derivation: Derivation,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LineageGraph {
    /// The chosen table is the first.
    pub tables: Vec<LineageTable>,
    pub links: Vec<LineageLink>,
    /// The chosen column's whole path. Without one, what leads into and out of the chosen table.
    pub columns: Vec<ColumnLink>,
    /// It was wanted at once, and lacks what only the plans of some nodes or views would tell.
    pub is_partial: bool,
}

/// What a change would break.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    pub breaks: Vec<Breakage>,
    /// The columns downstream whose values depend on what changes, as `schema.table.column`.
    pub columns: Vec<String>,
    /// What could not be worked out, or why.
    pub unknown: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Breakage {
    pub what: Carrier,
    /// One or more sentences.
    pub reason: String,
}

impl Impact {
    pub fn is_empty(&self) -> bool {
        self.breaks.is_empty() && self.columns.is_empty() && self.unknown.is_none()
    }
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.kind, &self.workflow) {
            (CarrierKind::Manual, _) => f.write_str("run by hand"),
            (kind, Some(workflow)) => write!(f, "{kind} {workflow}/{}", self.name),
            (kind, None) => write!(f, "{kind} {}", self.name),
        }
    }
}

impl fmt::Display for LineageTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if self.place.is_empty() => f.write_str(&self.name),
            LineageKind::External => write!(f, "{}:{}", self.place, self.name),
            _ => write!(f, "{}.{}", self.place, self.name),
        }
    }
}

endpoints! {
    /// Gives the tables that a table's rows come from and go to, and the paths of its columns.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/lineage" for Member(View);
    GetLineage {
        workspace: String,
        env: Env,
        table: String,
        /// The column whose path is wanted.
        column: Option<String>,
        /// How many steps to go towards the sources. 3 unless given.
        upstream: Option<u32>,
        /// How many steps to go the other way. 3 unless given.
        downstream: Option<u32>,
        /// Answer without waiting for code that has yet to be planned.
        at_once: Option<bool>,
    } -> LineageGraph;
}
