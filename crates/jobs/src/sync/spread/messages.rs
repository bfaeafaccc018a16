//! What a lead and its parts say to each other.

use headrace_api::{
    Problem,
    job::{LogEntry, SyncWork},
    run::Progress,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sync::{dirty::Dirt, increment::Tracked, target::Staged};

/// From the lead to a part.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Join {
        work: Box<SyncWork>,
        place: usize,
        size: usize,
        worker: String,
    },
    /// It has come too late, and the team has formed without it.
    Leave,
    /// Of the source's own, as it prepares the scan.
    Word(Value),
    /// So many members share the rate limit from now on.
    StillReading(usize),
}

/// From a part to the lead.
#[derive(Serialize, Deserialize)]
pub enum News {
    CheckedIn,
    Counts(Progress),
    Dirty(Box<Dirt>),
    Note(LogEntry),
    /// Its files are stored. Nothing follows this, or a failure.
    Done {
        staged: Staged,
        tracked: Option<Tracked>,
    },
    Failed(Problem),
}
