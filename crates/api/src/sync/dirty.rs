//! Rows that a sync could not write as they are.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Uuid,
    access::{Access::ByEnv, Activity::ReadData},
    endpoint::Transfer,
};

/// How many dirty rows one reply holds at most.
pub const DIRTY_PAGE_SIZE: usize = 100;
/// A job keeps its dirty rows until they take up this much, and only counts the rest.
pub const MAX_DIRTY_BYTES: u64 = 1 << 30;
pub const DIRTY_ROWS_KEPT_DAYS: u32 = 30;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DirtyRow {
    /// Such as `orders.csv, line 12` or `row 7 (id = 1042)`.
    pub position: String,
    /// Absent if the row as a whole is at fault.
    pub column: Option<String>,
    /// A sentence.
    pub reason: String,
    /// That column's value as text. Absent for NULL.
    pub value: Option<String>,
    /// The row as it was read, as text. A line that could not be split is one value.
    pub row: Vec<Option<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DirtyPage {
    /// The names of the columns read, which each `row` follows.
    pub columns: Vec<String>,
    pub rows: Vec<DirtyRow>,
    /// The next page's `from`. Absent on the last.
    pub next: Option<u64>,
}

endpoints! {
    /// Lists a node's dirty rows, 100 at a time.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}/nodes/{node}/dirty-rows" for ByEnv(ReadData);
    ListDirtyRows {
        workspace: String,
        env: Env,
        run: Uuid,
        node: String,
        /// The `next` of the page before.
        #[serde(default)]
        from: u64,
    } -> DirtyPage;

    /// Gives all a node's dirty rows as CSV: position, column, reason, value, then the row.
    Get "/workspaces/{workspace}/envs/{env}/runs/{run}/nodes/{node}/dirty-rows.csv"
        for ByEnv(ReadData), Transfer::Download;
    DownloadDirtyRows { workspace: String, env: Env, run: Uuid, node: String } -> String;
}
