//! Repeats the catalog's commits in each table's Delta Lake log, for outside readers.
//!
//! Its calls block.

mod actions;
mod checkpoint;

use std::io;

pub use checkpoint::{trim_log, write_checkpoint};
use headrace_api::{Problem, Result, Uuid, job::TableCommit, problem::OrInternal};

use crate::depot::{Depot, Shelf};

/// Writes the log entry of one version, whole or not at all, and makes it durable.
///
/// Call it in the order of versions. An entry that is already there stays as it is.
pub fn write_commit(storage: &Depot, commit: &TableCommit) -> Result<()> {
    let mut lines = Vec::new();
    for action in actions::of_commit(commit)? {
        serde_json::to_writer(&mut lines, &action).or_internal()?;
        lines.push(b'\n');
    }
    let (log, name) = (log_of(storage, commit.table), format!("{:020}.json", commit.version));
    log.put_once(&name, lines.into()).map_err(|error| write_failed(&log, commit, error))
}

fn log_of(storage: &Depot, table: Uuid) -> Shelf {
    storage.shelf(table).below("_delta_log")
}

fn write_failed(log: &Shelf, commit: &TableCommit, error: io::Error) -> Problem {
    log.write_failed(&format!("the Delta log of `{}`", commit.definition.name), error)
}
