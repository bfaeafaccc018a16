//! A cursor as the server stores it, and as a job reads and moves it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CursorKind, Scale};

/// A job is given one, and its write carries it back with a new `state`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StoredCursor {
    pub name: String,
    /// How often it has changed. A write is refused if that is another number by now.
    pub revision: u64,
    /// Absent before a first run.
    pub state: Option<CursorState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CursorState {
    pub kind: CursorKind,
    /// As the source spells it. Empty for files.
    pub column: String,
    pub scale: Option<Scale>,
    pub standing: Standing,
    /// Whether the last run appended, so that reading rows again would double them.
    pub appends: bool,
    /// Whether the last run overwrote. A window's position then stays that of the first run.
    #[serde(default)]
    pub overwrites: bool,
    /// By shard, or under `""`.
    pub positions: BTreeMap<String, Position>,
    /// The source's columns from which the digests of rows are made.
    pub identity: Vec<String>,
    /// Digests of the rows that the next run will read again, or of the loaded files.
    pub seen: Option<SeenFile>,
}

/// Which jobs may go on from a cursor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Those whose connection and filter have this digest.
    Of(String),
    /// Any, because a user has said so.
    Vouched,
    /// Any, because a user has moved it back. Rows from there on are loaded again, even remembered ones.
    Rewound,
    /// It has been reset, and a user has agreed that the first run appends to the table's rows.
    Restarted,
    /// None, because something else has replaced the table's rows.
    Doubtful,
}

/// Both are on the cursor's scale.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Position {
    /// The greatest value read, or the end of the latest window.
    pub value: i64,
    /// For a column, the least value of which rows are remembered. For windows, the start of the
    /// earliest, unless the first run loaded everything.
    pub floor: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SeenFile {
    /// Its name in the table's folder.
    pub name: String,
    pub entries: u64,
}

impl StoredCursor {
    /// Absent if the next run is a first run.
    pub fn reached(&self) -> Option<&CursorState> {
        self.state.as_ref().filter(|state| state.standing != Standing::Restarted)
    }
}

impl CursorState {
    pub fn new(kind: CursorKind, standing: Standing, appends: bool) -> Self {
        Self {
            kind,
            column: String::new(),
            scale: None,
            standing,
            appends,
            overwrites: false,
            positions: BTreeMap::new(),
            identity: Vec::new(),
            seen: None,
        }
    }
}
