//! A batch sync of a whole database: many tables in one job, each with a commit of its own.

mod definition;
mod layout;
mod picks;

pub use definition::{
    CURSOR_NAME, DEFAULT_NAMING, DatabaseSync, IncrementRule, MAX_CONNECTIONS, MAX_DATABASE_TABLES,
};
pub use layout::{Layout, SourceShape};
pub use picks::{CopyOrigin, Pick, Picks, pattern_takes};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Timestamp, Uuid,
    access::{
        Access::{ByEnv, Member},
        Activity::WriteData,
        Permission::View,
    },
    params::Params,
    run::{Progress, Run, State},
    words::keywords,
};

keywords! {
    /// What a run would do with a table.
    TableAction as "an action" {
        Create = "create",
        /// It gains columns or wider types, and is then loaded.
        Alter = "alter",
        /// It is loaded as it is.
        Load = "load",
        /// Its name or its columns have no place of their own in the warehouse.
        Refuse = "refuse",
        /// The source can't describe it now.
        Fail = "fail",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlannedCopy {
    /// Such as `shop.orders`, or `100 shards`.
    pub from: String,
    pub origin: CopyOrigin,
    pub target: String,
    /// The source's estimate.
    pub rows: Option<u64>,
    pub action: TableAction,
    /// The table as a run would leave it. Empty if there is a problem.
    pub ddl: String,
    /// How that differs from the table that is there, such as "Add column `note` STRING".
    pub changes: Vec<String>,
    /// The source's column by which new rows are found. Without one, each run loads all rows.
    pub cursor: Option<String>,
    /// The source's key columns.
    pub key: Vec<String>,
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DatabasePlan {
    pub tables: Vec<PlannedCopy>,
    /// Those that are no one table's, such as a pattern that matches nothing. Each has a field.
    pub refusals: Vec<Problem>,
}

impl DatabasePlan {
    /// All that has to be mended before the sync is set up.
    pub fn all_refusals(&self) -> impl Iterator<Item = &Problem> {
        let refused = self.tables.iter().filter(|table| table.action == TableAction::Refuse);
        self.refusals.iter().chain(refused.filter_map(|table| table.problem.as_ref()))
    }
}

/// How one table fares in an instance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableCopy {
    pub from: String,
    pub target: String,
    /// Waiting, running, succeeded, failed or stopped.
    pub state: State,
    /// The attempt that last worked on it. A later one leaves a table alone that has landed.
    pub attempt: u32,
    pub progress: Progress,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// Why it failed, for those who may read the log.
    pub problem: Option<Problem>,
}

endpoints! {
    /// Tells which tables a whole-database sync would copy, with their DDL. It changes nothing.
    Post "/workspaces/{workspace}/envs/{env}/database-plan" for ByEnv(WriteData);
    PlanDatabaseSync {
        workspace: String,
        env: Env,
        sync: DatabaseSync,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: Params,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> DatabasePlan;

    /// Starts a whole-database sync, unless its plan has refusals. A rerun of its instance copies
    /// only the tables that have not landed.
    Post "/workspaces/{workspace}/envs/{env}/database-runs" for ByEnv(WriteData);
    RunDatabaseSync {
        workspace: String,
        env: Env,
        sync: DatabaseSync,
        /// Values for `${name}`, such as `bizdate`.
        #[serde(default)]
        params: Params,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Run;

    /// Lists the tables of a whole-database node, by name. Watch it to follow them.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}/nodes/{node}/tables" for Member(View);
    ListTableCopies {
        workspace: String,
        env: Env,
        run: Uuid,
        /// A node's name, or the id of one of its instances.
        node: String,
    } -> Vec<TableCopy>;
}
