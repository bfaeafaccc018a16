//! Checking staged files against their tables' rules. The server commits no write to a table that
//! has rules unless its job has asked what to measure, and has reported what it found.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CatalogChange, DataFile, TableState};
use crate::{
    Done, Uuid,
    access::Access::Lease,
    quality::{Rule, Verdict},
    run::Progress,
    table::PartitionValues,
};

/// What to measure for one table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckOrder {
    pub check: Uuid,
    /// With what the job's user sees of it, which holds for custom SQL.
    pub state: TableState,
    pub rules: Vec<Rule>,
    pub parts: Vec<CheckedPart>,
}

/// A partition, as it would be after the write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckedPart {
    #[schema(value_type = Vec<String>)]
    pub partition: PartitionValues,
    pub files: Vec<DataFile>,
    pub earlier: Vec<EarlierDay>,
}

/// A day that a `change` rule compares with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EarlierDay {
    /// The rule's place in the order.
    pub rule: usize,
    /// Absent if it has to be measured from the files.
    pub value: Option<f64>,
    pub files: Vec<DataFile>,
}

/// What one rule has found in all the partitions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleFinding {
    pub verdict: Verdict,
    pub value: Option<f64>,
    /// Names no partition, and holds no value of a row.
    pub summary: String,
    /// A `change` rule's measure of each part.
    pub measures: Vec<Option<f64>>,
    /// The ids of the tables that it read by SQL.
    pub tables_read: Vec<Uuid>,
    /// The columns of `offenders`.
    pub columns: Vec<String>,
    pub offenders: Vec<Vec<Option<String>>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckFindings {
    pub check: Uuid,
    /// One for each rule of the order.
    pub findings: Vec<RuleFinding>,
}

/// What makes a commit, and so how its job goes on if the commit is made later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Committer {
    Sync,
    /// By its place in the script.
    Statement(u32),
    /// A table of a whole-database sync.
    Copy {
        target: String,
        columns: Vec<String>,
        progress: Progress,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckPlan {
    /// Empty if there is nothing to check.
    Ready(Vec<CheckOrder>),
    /// Another job is between its check and its commit of the same partitions. Ask again.
    Wait,
}

endpoints! {
    /// Tells what to measure before a commit, and keeps other jobs' checks off its partitions until then.
    Post "/runner/check-plan" for Lease;
    PlanChecks { changes: Vec<CatalogChange> } -> CheckPlan;

    /// Clears the commit or, if a strong rule has failed, holds its batch and says so as a problem.
    Post "/runner/check-findings" for Lease;
    ReportChecks {
        changes: Vec<CatalogChange>,
        committer: Committer,
        checks: Vec<CheckFindings>,
    } -> Done;
}
