//! Runs a script of SQL, with the server as its catalog.

use headrace_api::{
    Result,
    engine::Cluster,
    job::{CatalogChange, Committer, LogEntry, TableWrite},
    query::StatementResult,
    words::{count, duration},
};
use headrace_warehouse::sql::Session;

use crate::Context;

pub(crate) async fn run(
    context: &Context,
    script: &str,
    schema: &str,
    cluster: Option<Cluster>,
) -> Result<()> {
    let done = |result| context.host.statement_done(result);
    context.session(schema).run(script, 0, cluster, done).await
}

/// Runs a node's script from where earlier attempts have left it, with a log line for each statement.
pub(crate) async fn run_node(
    context: &Context,
    script: &str,
    schema: &str,
    done: u32,
    cluster: Option<Cluster>,
) -> Result<()> {
    let log = |message| context.host.log(LogEntry::info(message));
    if done > 0 {
        log(format!("Going on after statement {done}, which an earlier attempt has committed."));
    }
    context.session(schema).run(script, done, cluster, |result| log(account(&result, script))).await
}

fn account(result: &StatementResult, script: &str) -> String {
    let StatementResult { statement, sql, line, .. } = result;
    let effect = match &result.message {
        Some(message) => without_row_values(message, script),
        None => format!("Returned {}.", count(result.rows, "row")),
    };
    let elapsed = duration(result.elapsed_ms);
    let place = result.engine_note.as_ref().map_or(String::new(), |note| format!("\n  {note}"));
    format!("Statement {}, line {line}: {sql}\n  {effect} ({elapsed}){place}", statement + 1)
}

/// More people read logs than data, and a partition that the script doesn't spell out is named by
/// the values of rows.
fn without_row_values(message: &str, script: &str) -> String {
    let named = message.split_once("the partition ");
    let named = named.and_then(|(start, rest)| Some((start, rest.rsplit_once(" of `")?)));
    let is_spelled = |level: &str| level.split_once('=').is_some_and(|(_, it)| script.contains(it));
    match named {
        Some((start, (label, end))) if !label.split('/').all(is_spelled) => {
            format!("{start}a partition of `{end}")
        }
        _ => message.into(),
    }
}

impl Context {
    /// Has a sync's files checked against their table's quality rules.
    pub(crate) async fn clear(&self, write: &TableWrite, committer: Committer) -> Result<()> {
        self.session("").clear(&[CatalogChange::Write(write.clone())], committer).await
    }

    pub(crate) fn session<'a>(&'a self, schema: &'a str) -> Session<'a> {
        Session {
            job: self.job,
            storage: &self.storage,
            schema,
            timezone: self.timezone,
            memory_limit: self.memory_limit,
            catalog: self.host.clone(),
            stop: &self.stop,
        }
    }
}
