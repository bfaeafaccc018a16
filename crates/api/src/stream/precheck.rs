//! What is found out before a stream starts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Selection, SourceTable};
use crate::{source::SourceColumn, words::keywords};

/// The tables that a data source's account can see, without views and the server's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SourceCatalog {
    /// The database, or on PostgreSQL the schema, that a bare name means.
    pub own: String,
    /// By database and name.
    pub tables: Vec<ListedTable>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ListedTable {
    pub name: SourceTable,
    /// The source's estimate.
    pub rows: Option<u64>,
}

keywords! {
    Verdict as "a verdict" {
        Passed = "passed",
        Warning = "warning",
        /// The stream can't start.
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamCheck {
    /// Such as "Binlog format".
    pub name: String,
    /// The table that it is about, if any.
    pub table: Option<SourceTable>,
    pub verdict: Verdict,
    /// What was found.
    pub detail: String,
    pub fix: Option<String>,
    /// SQL that carries out the fix.
    pub statement: Option<String>,
}

impl StreamCheck {
    pub fn new(verdict: Verdict, name: impl Into<String>, detail: impl Into<String>) -> Self {
        let (name, detail) = (name.into(), detail.into());
        Self { name, table: None, verdict, detail, fix: None, statement: None }
    }

    #[must_use]
    pub fn of(self, table: &SourceTable) -> Self {
        Self { table: Some(table.clone()), ..self }
    }

    #[must_use]
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    #[must_use]
    pub fn statement(self, sql: impl Into<String>) -> Self {
        Self { statement: Some(sql.into()), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlannedTable {
    pub selection: Selection,
    /// All that the source has, those left out too.
    pub columns: Vec<SourceColumn>,
    /// The source's estimate.
    pub rows: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Precheck {
    pub checks: Vec<StreamCheck>,
    /// Those that were found.
    pub tables: Vec<PlannedTable>,
}

impl Precheck {
    pub fn failures(&self) -> impl Iterator<Item = &StreamCheck> {
        self.checks.iter().filter(|check| check.verdict == Verdict::Failed)
    }
}
