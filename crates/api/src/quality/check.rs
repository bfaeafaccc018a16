//! What checking a table's rules has found, and the batches that are held because of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Rule, Strength};
use crate::{Timestamp, Uuid, words::keywords};

/// How long a held batch can be published, and a check's offending rows be seen.
pub const HELD_DAYS: u32 = 7;
pub const CHECKS_KEPT_DAYS: u32 = 90;
/// How many offending rows are kept for each rule.
pub const MAX_OFFENDERS: usize = 20;

keywords! {
    Verdict as "a rule's verdict" {
        Passed = "passed",
        Failed = "failed",
        /// It could not be measured, which counts as a failure.
        Error = "error",
        /// There was no earlier day to compare with.
        Skipped = "skipped",
    }
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleResult {
    /// As it was then.
    pub rule: Rule,
    pub verdict: Verdict,
    /// In the unit of `Test::unit`. Absent if there is none, or the caller may not see it.
    pub value: Option<f64>,
    /// What was found, in a sentence such as "3 of 1,000 rows are NULL."
    pub summary: String,
    /// Whether `GetOffenders` has rows for it.
    pub has_offenders: bool,
}

impl RuleResult {
    /// Whether it keeps a batch from being published.
    pub fn blocks(&self) -> bool {
        self.rule.strength == Strength::Strong && self.verdict.is_failure()
    }
}

keywords! {
    /// What became of the rows that were checked.
    CheckState as "a check's state" {
        Published = "published",
        /// Its batch tells what has happened since.
        Held = "held",
        /// They were in the table already, and someone asked for the check.
        Manual = "manual",
    }
}

/// The attempt of a node, or of a lone sync, that wrote some rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = BatchWriter)]
pub struct Writer {
    pub run: Uuid,
    pub instance: Uuid,
    /// The run's.
    pub title: String,
    pub node: String,
}

/// All of a table's rules, measured on the partitions of one write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = QualityCheck)]
pub struct Check {
    pub id: Uuid,
    pub table: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub state: CheckState,
    /// The batch that it held.
    pub batch: Option<Uuid>,
    /// Absent for a query, and for a check that someone asked for.
    pub writer: Option<Writer>,
    /// The labels of the first few, for those who may read them.
    pub partitions: Vec<String>,
    pub partition_count: u64,
    /// In those partitions, as they would be after the write.
    pub rows: Option<u64>,
    pub results: Vec<RuleResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trend {
    pub rule: Rule,
    /// Oldest first. Empty if the caller may not see the measure.
    pub points: Vec<TrendPoint>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TrendPoint {
    pub check: Uuid,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub value: f64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OffenderColumn {
    pub name: String,
    /// Its values are then left out, and are `null`.
    pub masked: bool,
}

/// Values are text, as in a result, and are cut after 200 characters.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Offenders {
    pub columns: Vec<OffenderColumn>,
    pub rows: Vec<Vec<Option<String>>>,
    /// Why there are no rows to see, in a sentence.
    pub withheld: Option<String>,
}

keywords! {
    BatchState as "a batch's state" {
        Held = "held",
        Published = "published",
        Discarded = "discarded",
        /// Its node ran again, or a later batch of the same rows took its place.
        Superseded = "superseded",
        Expired = "expired",
    }
}

/// The staged files of a sync or a statement that failed a strong rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HeldBatch {
    pub id: Uuid,
    pub state: BatchState,
    /// Several for a multi-insert, which is published whole or not at all.
    pub tables: Vec<String>,
    /// In its files.
    pub rows: u64,
    /// Absent for a query.
    pub writer: Option<Writer>,
    /// Absent for a deployed node.
    pub user: Option<String>,
    /// One for each of the tables that has rules.
    pub checks: Vec<Check>,
    #[schema(value_type = String, format = DateTime)]
    pub held_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    pub decided_by: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    pub comment: String,
}
