//! A job as JSON: DataWorks's script mode and DataX's files. `docs/sync/json.md` lists the keys.
//!
//! Each plugin's file both reads and writes its keys. A key is honoured, or known to be harmless,
//! or refused with its position.

mod columns;
mod connector;
mod database;
mod document;
mod file;
mod format;
mod increment;
mod inline;
mod json;
mod odps;
mod plugin;
mod setting;
mod shape;
mod shards;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod transformer;

use document::{Document, Found};
use json::Json;

use super::SyncJob;
use crate::{Problem, ProblemKind, Result, job::OpenSource, params::Params, words::size};

pub const MAX_SCRIPT_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Script {
    pub job: SyncJob,
    /// Connections written into the script. The job refers to each by its name, which is a valid
    /// name for a data source and differs between the two sides unless the connections are equal.
    pub inline_sources: Vec<OpenSource>,
    /// Parameters that secrets are made of, whose values must not be stored or shown.
    pub secret_params: Vec<String>,
    /// Settings that have no effect here, and why.
    pub notes: Vec<String>,
}

/// Reads and checks a job. What can't be honoured is refused by name.
///
/// `params` fill in connections, numbers and other settings, and tell which `$name` is a parameter.
/// In SQL, paths, tables and values, `${name}` stays for `SyncJob::expand`.
pub fn parse(script: &str, params: &Params) -> Result<Script> {
    read(script, params, SyncJob::check)
}

/// Like `parse`, but the job may be half filled in.
pub fn parse_draft(script: &str, params: &Params) -> Result<Script> {
    read(script, params, |_| Ok(()))
}

/// The job as script-mode JSON, which `parse_draft` reads back as the same job, even if it is only
/// half filled in. `source_columns` are left out.
pub fn render(job: &SyncJob) -> String {
    format!("{:#}", shape::render(job))
}

fn read(script: &str, params: &Params, check: fn(&SyncJob) -> Result<()>) -> Result<Script> {
    if script.len() > MAX_SCRIPT_BYTES {
        let message = format!("The job is larger than {}.", size(MAX_SCRIPT_BYTES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message));
    }
    let document = Document::new(script.trim_start_matches('\u{feff}'), params);
    let masked = document.masked()?;
    let job = shape::read(&Json::root(&document, &document.tree(&masked)?))?;
    check(&job).map_err(|problem| document.trace(problem))?;
    let Found { mut notes, inline_sources, mut secret_params, .. } = document.found.take();
    notes.dedup();
    secret_params.sort();
    secret_params.dedup();
    Ok(Script { job, inline_sources, secret_params, notes })
}
