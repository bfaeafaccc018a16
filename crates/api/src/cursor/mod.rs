//! How far an incremental sync has come. A cursor belongs to the table that the sync writes, and
//! commits with the rows.

mod scale;
mod state;

pub use scale::Scale;
use serde::{Deserialize, Serialize};
pub use state::{CursorState, Position, SeenFile, Standing, StoredCursor};
use utoipa::ToSchema;

use crate::{
    Env, Timestamp,
    access::{
        Access::ByEnv,
        Activity::{ReadData, WriteData},
    },
    words::{count, keywords},
};

keywords! {
    CursorKind as "a kind of cursor" {
        Column = "column",
        Window = "window",
        Files = "files",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cursor {
    pub name: String,
    pub kind: CursorKind,
    /// The source's column. Empty for files.
    pub column: String,
    /// One for each shard, or just one. None while no row has had a value.
    pub values: Vec<CursorValue>,
    /// How many files have been loaded.
    pub files: u64,
    /// Whether the table's rows were replaced since, so that the cursor may no longer fit them.
    pub is_doubtful: bool,
    /// The table's version when the cursor last moved.
    pub version: u64,
    #[schema(value_type = String, format = DateTime)]
    pub moved_at: Timestamp,
    pub moved_by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CursorValue {
    /// Empty unless the job reads shards.
    pub shard: String,
    /// The greatest value read, or the end of the latest window.
    pub value: String,
}

impl Cursor {
    /// Such as `updated_at = 2027-01-31 10:00:05`, or `12 files`.
    pub fn in_words(&self) -> String {
        let relation = if self.kind == CursorKind::Window { "<" } else { "=" };
        match self.values.as_slice() {
            _ if self.kind == CursorKind::Files => count(self.files, "file"),
            [] => format!("{}: no value yet", self.column),
            [only] => format!("{} {relation} {}", self.column, only.value),
            all => format!("{}, in {}", self.column, count(all.len() as u64, "shard")),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResetTo {
    /// The next run is a first run.
    #[default]
    Start,
    /// The next run reads from this value on, in every shard that the cursor knows.
    Value(String),
    /// The cursor stays, and counts as fitting the table and the job as they are now.
    Present,
}

endpoints! {
    /// Lists the cursors of the incremental syncs that write a table.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/cursors" for ByEnv(ReadData);
    ListCursors { workspace: String, env: Env, table: String } -> Vec<Cursor>;

    /// Resets or moves a cursor, and gives the table's cursors. No row changes. A run that is under
    /// way then fails, and writes nothing.
    Post "/workspaces/{workspace}/envs/{env}/tables/{table}/cursors/reset" for ByEnv(WriteData);
    ResetCursor {
        workspace: String,
        env: Env,
        table: String,
        /// Needed if the table has several.
        name: Option<String>,
        #[serde(default)]
        to: ResetTo,
        /// Needed if the next run would append rows that the table has.
        #[serde(default)]
        confirm: bool,
    } -> Vec<Cursor>;
}
