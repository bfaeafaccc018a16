//! Views over many instances: what needs attention, the grid and the timeline.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Timestamp, Uuid,
    access::{Access::Member, Permission::View},
    instance::{Attempt, InstanceRef},
    run::{RunSummary, State},
    stream::StreamSummary,
    words::keywords,
    workflow::NodeKind,
};

/// How many nodes one page of the grid has.
pub const GRID_ROWS: usize = 100;
pub const MAX_GRID_DAYS: u32 = 92;

/// Instances by state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub waiting: u64,
    pub running: u64,
    pub succeeded: u64,
    /// Or stopped.
    pub failed: u64,
    /// Blocked, frozen or skipped.
    pub held: u64,
}

keywords! {
    Concern as "a concern" {
        /// And no later run has made up for it.
        Failed = "failed",
        /// Its deadline has passed, or recent run times say that it will.
        Late = "late",
        /// Running for longer than its node allows without an alert.
        Slow = "slow",
        /// Frozen, stopped or skipped, with descendants that wait for it.
        Holding = "holding",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attention {
    pub concern: Concern,
    pub instance: InstanceRef,
    /// One sentence. A failure's cause is there for those who may read logs.
    pub detail: String,
    /// How many more instances of the same node have this concern.
    pub more: u64,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunToday {
    pub run: RunSummary,
    pub tally: Tally,
    /// When its next instance is due.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Operations {
    /// Up to 50, the most pressing first.
    pub attention: Vec<Attention>,
    pub attention_count: u64,
    pub pending_deployments: u64,
    /// Backfills whose remaining dates wait for one that failed.
    pub stalled_backfills: u64,
    /// Those that have stopped, retry, lag or have a stopped table.
    pub troubled_streams: Vec<StreamSummary>,
    /// Of today's runs.
    pub tally: Tally,
    /// Up to 50 of the runs that are scheduled for today or were started today.
    pub today: Vec<RunToday>,
    /// Today's start and end in the workspace's time zone.
    #[schema(value_type = String, format = DateTime)]
    pub day_start: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub day_end: Timestamp,
}

/// A node on a business date, in the latest run that has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    /// Of its instances, the one that most needs a look.
    pub instance: Uuid,
    pub state: State,
    pub dry: bool,
    pub count: u32,
    pub succeeded: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GridRow {
    pub node: String,
    pub kind: NodeKind,
    /// One for each day.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Day {
    pub bizdate: String,
    /// The latest run. A date without one is missing.
    pub run: Option<Uuid>,
    pub state: Option<State>,
    /// From its first start to its last end.
    pub millis: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Grid {
    /// Oldest first.
    pub days: Vec<Day>,
    /// In running order.
    pub rows: Vec<GridRow>,
    pub row_count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bar {
    pub instance: Uuid,
    pub state: State,
    /// When it began to wait: its scheduled time, or the start of a run that was asked for.
    #[schema(value_type = String, format = DateTime)]
    pub due_at: Timestamp,
    pub attempts: Vec<Attempt>,
    pub waiting: Option<String>,
    /// On the chain of instances that decided when the run ended.
    pub critical: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimelineRow {
    pub node: String,
    pub kind: NodeKind,
    pub bars: Vec<Bar>,
}

endpoints! {
    /// Tells what needs attention, and how today is going.
    Get "/workspaces/{workspace}/envs/{env}/operations" for Member(View);
    GetOperations { workspace: String, env: Env } -> Operations;

    /// Counts the nodes with a failure that no later run has made up for.
    Get "/workspaces/{workspace}/envs/{env}/failures" for Member(View);
    CountFailures { workspace: String, env: Env } -> u64;

    /// Gives a workflow's nodes by business date, 100 nodes at a time.
    Get "/workspaces/{workspace}/envs/{env}/workflows/{workflow}/grid" for Member(View);
    GetGrid {
        workspace: String,
        env: Env,
        workflow: String,
        /// The last business date: yesterday unless given.
        until: Option<String>,
        /// 30 unless given, and up to 92.
        days: Option<u32>,
        /// How many rows to leave out.
        #[serde(default)]
        offset: u64,
    } -> Grid;

    /// Tells how each business date of a range went, for up to 3,660 dates.
    Get "/workspaces/{workspace}/envs/{env}/workflows/{workflow}/days" for Member(View);
    ListDays { workspace: String, env: Env, workflow: String, from: String, to: String } -> Vec<Day>;

    /// Gives a run's attempts over time, with its nodes in running order.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}/timeline" for Member(View);
    GetTimeline { workspace: String, env: Env, run: Uuid } -> Vec<TimelineRow>;
}
