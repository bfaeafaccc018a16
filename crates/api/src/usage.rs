//! What workspaces use: run time, rows and bytes moved, and storage.

use std::ops::AddAssign;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Result,
    access::{
        Access::{InstallationAdmin, Member},
        Permission::View,
    },
    words::{keywords, size},
};

/// How many days a report has unless its first is given.
pub const DEFAULT_DAYS: u64 = 30;
/// The most days in one report.
pub const MAX_DAYS: u64 = 1000;
/// A workspace is warned once it holds this much of its quota.
pub const WARNING_PERCENT: u64 = 80;
/// An exabyte.
pub const MAX_QUOTA: u64 = 1_000_000_000_000_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Amounts {
    /// Attempts of nodes, queries and other jobs that have ended.
    pub jobs: u64,
    pub run_ms: u64,
    /// By syncs and streams, from their sources.
    pub rows_read: u64,
    pub rows_written: u64,
    /// By syncs, from their sources.
    pub bytes_read: u64,
    /// To the warehouse, as its files hold them.
    pub bytes_written: u64,
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        self.jobs += other.jobs;
        self.run_ms += other.run_ms;
        self.rows_read += other.rows_read;
        self.rows_written += other.rows_written;
        self.bytes_read += other.bytes_read;
        self.bytes_written += other.bytes_written;
    }
}

keywords! {
    ConsumerKind as "a kind of consumer" {
        Workspace = "workspace",
        Workflow = "workflow",
        Stream = "stream",
        /// Those outside any workflow.
        Syncs = "syncs",
        /// With their exports, and tables' profiles.
        Queries = "queries",
        /// Such as upkeep, previews and uploaded files.
        Other = "other",
    }
}

impl ConsumerKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Workspace => "Workspace",
            Self::Workflow => "Workflow",
            Self::Stream => "Stream",
            Self::Syncs => "Syncs outside workflows",
            Self::Queries => "Queries and exports",
            Self::Other => "Everything else",
        }
    }
}

/// A workspace in the installation's report, or what has run in a workspace's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Consumer {
    pub kind: ConsumerKind,
    /// A workspace's, a workflow's or a stream's.
    pub name: Option<String>,
    /// It has been deleted since.
    pub deleted: bool,
    pub amounts: Amounts,
    /// At the end of the report's last day. A table counts for whatever wrote it last.
    pub stored_bytes: u64,
    /// A workspace's, in bytes.
    pub quota: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UsageDay {
    /// In the workspace's time zone.
    pub day: NaiveDate,
    pub amounts: Amounts,
    /// At its end, or now.
    pub stored_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    pub total: Amounts,
    /// Every day of the range, oldest first.
    pub days: Vec<UsageDay>,
    /// Those that have run longest first.
    pub consumers: Vec<Consumer>,
}

/// What a workspace holds in both environments, and what it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StorageUse {
    /// The present rows of its tables, and its uploaded files.
    pub bytes: u64,
    pub quota: Option<u64>,
}

impl StorageUse {
    pub fn is_nearly_full(self) -> bool {
        let percent = |bytes, percent: u64| u128::from(bytes) * u128::from(percent);
        self.quota.is_some_and(|quota| percent(self.bytes, 100) >= percent(quota, WARNING_PERCENT))
    }

    pub fn has_room_for(self, bytes: u64) -> bool {
        self.quota.is_none_or(|quota| self.bytes.saturating_add(bytes) <= quota)
    }

    /// What its members are to be told, if anything.
    pub fn warning(self) -> Option<String> {
        let quota = size(self.quota.filter(|_| self.is_nearly_full())?);
        Some(format!(
            "This workspace holds {} of its storage quota of {quota}. A write that would go past \
             it is refused, and streams then wait. {MAKING_ROOM}",
            size(self.bytes)
        ))
    }
}

pub const MAKING_ROOM: &str =
    "Drop tables or partitions, or ask an admin of the installation to raise the quota.";

/// Reads a quota such as `500 GB`, `1.5TiB` or `1000000`.
pub fn parse_quota(text: &str) -> Result<u64> {
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let power = |prefix: &str| ["", "k", "m", "g", "t", "p"].iter().position(|it| *it == prefix);
    let scale = match unit.strip_suffix("ib") {
        Some(prefix) => power(prefix).map(|power| 1024_f64.powi(power as i32)),
        None => power(unit.strip_suffix('b').unwrap_or(unit)).map(|it| 1e3_f64.powi(it as i32)),
    };
    let bytes =
        number.trim().parse::<f64>().ok().zip(scale).map(|(it, scale)| (it * scale).round());
    let bytes = bytes.filter(|bytes| (1.0..=MAX_QUOTA as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| {
        Problem::invalid(format!("`{text}` is not a size between 1 B and 1,000 PB."))
            .fix("Write a number and a unit, such as 500 GB.")
            .field("bytes")
    })
}

endpoints! {
    /// Sums up the use of all workspaces, by day and by workspace.
    Get "/usage" for InstallationAdmin;
    GetUsage {
        /// The first day, such as `2027-01-31`.
        from: Option<String>,
        /// How many days there are, if the first is not given. 30 by default.
        days: Option<u64>,
        /// The last day. Today unless given.
        to: Option<String>,
        /// Both unless given.
        env: Option<Env>,
    } -> UsageReport;

    /// Sums up a workspace's use, by day and by workflow or stream.
    Get "/workspaces/{workspace}/usage" for Member(View);
    GetWorkspaceUsage {
        workspace: String,
        /// The first day, such as `2027-01-31`.
        from: Option<String>,
        /// How many days there are, if the first is not given. 30 by default.
        days: Option<u64>,
        /// The last day. Today unless given.
        to: Option<String>,
        /// Both unless given.
        env: Option<Env>,
        /// Only this workflow's.
        workflow: Option<String>,
    } -> UsageReport;

    /// Tells what a workspace holds now, and its quota.
    Get "/workspaces/{workspace}/storage" for Member(View);
    GetStorageUse { workspace: String } -> StorageUse;

    /// Sets or lifts the storage quota of the workspace of this name.
    Put "/quotas/{name}" for InstallationAdmin;
    SetQuota {
        name: String,
        /// Absent for no quota.
        bytes: Option<u64>,
    } -> StorageUse;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_is_read_in_decimal_or_binary_units() {
        for (text, bytes) in
            [("500 GB", 500_000_000_000), ("1.5kib", 1536), (" 12 ", 12), ("2.3M", 2_300_000)]
        {
            assert_eq!(parse_quota(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "-1 GB", "GB", "inf", "1e3", "1,5 GB", "5 GBs", "1001 PB"] {
            assert!(parse_quota(text).is_err(), "{text}");
        }
    }
}
