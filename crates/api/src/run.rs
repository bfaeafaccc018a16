//! Runs of a workflow or of one sync job, with their states and logs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Timestamp, Uuid, ZonedTime,
    access::{
        Access::{ByEnv, Member},
        Activity::{Operate, ReadLogs, WriteData},
        Permission::View,
    },
    words::keywords,
    workflow::{NodeKind, Point},
};

/// How many runs one reply holds at most.
pub const RUNS_PAGE_SIZE: usize = 50;
/// How many log lines one reply holds at most.
pub const LOG_PAGE_SIZE: usize = 1000;

keywords! {
    /// The state of a run, an instance, a backfill or a query.
    State as "a state" {
        /// For its time, its parents, a retry or a slot.
        Waiting = "waiting",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Stopped = "stopped",
        /// Held up by an ancestor that did not succeed. It goes on if that one does.
        Blocked = "blocked",
        /// Held until someone unfreezes it.
        Frozen = "frozen",
        /// Passed over, because too many later instances were overdue.
        Skipped = "skipped",
    }
}

impl State {
    /// Whether it stays so unless someone acts.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

keywords! {
    RunKind as "a kind of run" {
        Scheduled = "scheduled",
        Backfill = "backfill",
        Manual = "manual",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub rows_read: u64,
    /// Staged while the node runs, and readable once it has succeeded. 0 after a failure.
    pub rows_written: u64,
    pub rows_dirty: u64,
    /// Left out by a step.
    pub rows_filtered: u64,
    pub bytes_read: u64,
    /// An estimate of all that there are to read, if the source gives one.
    pub rows_expected: Option<u64>,
}

impl Progress {
    /// From 0 to 1, where the rows to expect are known. Reading and writing count half each.
    pub fn share_done(&self) -> Option<f64> {
        let expected = self.rows_expected?.max(self.rows_read).max(1);
        let settled = self.rows_written + self.rows_dirty + self.rows_filtered;
        Some(((self.rows_read + settled) as f64 / 2.0 / expected as f64).min(1.0))
    }

    /// In milliseconds, at the pace so far. Absent until there is a pace to go by.
    pub fn time_left(&self, elapsed_millis: u64) -> Option<u64> {
        let done = self.share_done().filter(|done| *done > 0.0 && elapsed_millis >= 1000)?;
        Some((elapsed_millis as f64 * (1.0 - done) / done) as u64)
    }

    /// Rows read in a second, on average.
    pub fn rate(&self, elapsed_millis: u64) -> u64 {
        self.rows_read.saturating_mul(1000) / elapsed_millis.max(1)
    }
}

/// A workflow's instances for one business date, or one sync job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub id: Uuid,
    pub env: Env,
    /// The workflow's name when it ran, or "Sync to" and a table's.
    pub title: String,
    /// The workflow's name now. Absent for a lone sync job, and once the workflow is deleted.
    pub workflow: Option<String>,
    pub kind: RunKind,
    pub backfill: Option<Uuid>,
    pub bizdate: String,
    pub state: State,
    /// A user's name, or "the scheduler".
    pub started_by: String,
    /// For a scheduled run of which nothing has started, its first scheduled time.
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// By the nodes that have succeeded, and into the tables that whole-database syncs have landed.
    pub rows_written: u64,
}

/// A node at one scheduled time. Its figures are those of its latest attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Instance {
    pub id: Uuid,
    pub name: String,
    pub kind: NodeKind,
    /// The table or file that it writes.
    pub table: Option<String>,
    /// The nodes of the same run that it waits for.
    pub after: Vec<String>,
    /// Those of them that were not drawn, but follow from its inputs.
    pub inferred: Vec<String>,
    pub position: Option<Point>,
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_at: ZonedTime,
    /// Absent for a draft.
    pub version: Option<u32>,
    /// It succeeds without running.
    pub dry: bool,
    pub attempts: u32,
    pub state: State,
    /// Why it is waiting, blocked, frozen or skipped, in a sentence.
    pub waiting: Option<String>,
    pub progress: Progress,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// How many lines its log has.
    pub log_lines: u64,
    /// Why it failed, for those who may read the log.
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub summary: RunSummary,
    /// In running order. A node that runs several times a day is there for each time.
    pub nodes: Vec<Instance>,
}

keywords! {
    Level as "a log level" {
        Info = "info",
        Warn = "warn",
        Error = "error",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// Counts from 1.
    pub number: u64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub level: Level,
    /// May span lines, as the closing summary does.
    pub message: String,
    /// Values from rows, for those who may read the environment's data.
    pub row_data: Option<String>,
    /// Whether there are such values that the caller may not see.
    pub row_data_withheld: bool,
}

endpoints! {
    /// Runs each node of a workflow once: the draft in development, and the deployed version in
    /// production. Parents outside the run are not waited for.
    Post "/workspaces/{workspace}/envs/{env}/workflows/{workflow}/runs" for ByEnv(Operate);
    RunWorkflow {
        workspace: String,
        env: Env,
        workflow: String,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: BTreeMap<String, String>,
        /// Runs just these nodes. An empty list means all.
        #[serde(default)]
        only: Vec<String>,
        /// Runs this node and its ancestors in the workflow.
        to: Option<String>,
        /// Runs this node and its descendants in the workflow.
        from: Option<String>,
    } -> Run;

    /// Starts one sync job, given as DataWorks script-mode or DataX JSON. A connection that is
    /// written into it needs the right to manage data sources.
    Post "/workspaces/{workspace}/envs/{env}/sync-runs" for ByEnv(WriteData);
    RunSync {
        workspace: String,
        env: Env,
        script: String,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: BTreeMap<String, String>,
        /// Read in place of the server's folders, by a job that names local paths.
        #[serde(default)]
        files: Option<Vec<crate::upload::Attachment>>,
        /// Takes the source's columns as they are now, whatever they were when this job last ran.
        #[serde(default)]
        accept_source_changes: bool,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Run;

    /// Lists runs, newest first, 50 at a time.
    Get "/workspaces/{workspace}/envs/{env}/runs" for Member(View);
    ListRuns {
        workspace: String,
        env: Env,
        workflow: Option<String>,
        state: Option<State>,
        kind: Option<RunKind>,
        /// The id of the last run already seen.
        before: Option<Uuid>,
    } -> Vec<RunSummary>;

    /// Describes a run with the state of each node. Watch it to follow the run.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}" for Member(View);
    GetRun { workspace: String, env: Env, run: Uuid } -> Run;

    /// Stops a run. What its nodes have not yet committed is discarded.
    Post "/workspaces/{workspace}/envs/{env}/runs/{run}/stop" for ByEnv(Operate);
    StopRun { workspace: String, env: Env, run: Uuid } -> Run;

    /// Reads a node's log, 1,000 lines at a time.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}/nodes/{node}/log" for ByEnv(ReadLogs);
    GetLog {
        workspace: String,
        env: Env,
        run: Uuid,
        /// A node's name, or the id of one of its instances.
        node: String,
        /// The latest unless given.
        attempt: Option<u32>,
        /// The number of the last line already seen.
        #[serde(default)]
        after: u64,
    } -> Vec<LogLine>;
}
