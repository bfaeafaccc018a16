//! The daily snapshot: an ordinary workflow and ordinary tables, which a stream keeps in step.
//!
//! Each environment's tables follow its own captured tables. The draft follows development, and
//! production gets the same changes as a version of their own, so that no edit of the draft is
//! deployed unseen.

mod nodes;
mod tables;
mod workflow;

use std::collections::HashSet;

use headrace_api::{
    Env, ProblemKind, Result, Uuid,
    job::LogEntry,
    names::MAX_NAME_CHARS,
    stream::{PlannedTable, StreamCheck, StreamDefinition, Verdict},
};
pub use tables::widen_tables;
pub(super) use workflow::name as workflow_name;

use super::{StoredStream, Subscribed, events};
use crate::{
    Control,
    access::{Permit, Scope},
    store::Db,
    workflows,
};

/// Stands for a stream where a user's name would. No user can have it.
const AUTHOR: &str = "(stream)";

/// Of a stream's workflow, or of a captured table's snapshots.
fn daily(name: &str) -> String {
    format!("{name}_daily")
}

/// What stands in the way of a definition's daily snapshot.
pub(super) async fn checks(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    stream: Option<&str>,
    definition: &StreamDefinition,
    planned: &[PlannedTable],
) -> Result<Vec<StreamCheck>> {
    if !definition.daily_snapshot {
        return Ok(Vec::new());
    }
    let check = |verdict, detail: String| StreamCheck::new(verdict, "Daily snapshot", detail);
    let mut checks = Vec::new();
    if let Some(stream) = stream.map(|name| name.trim().to_lowercase())
        && workflow::name(db, scope, &stream).await?.is_none()
    {
        let name = daily(&stream);
        if name.chars().count() > MAX_NAME_CHARS {
            let detail = format!("The name `{name}` is too long for its workflow.");
            checks.push(check(Verdict::Failed, detail).fix("Give the stream a shorter name."));
        } else if workflows::lookup(db, scope, &name).await?.is_some() {
            let detail = format!("There is already a workflow `{name}`.");
            checks.push(check(Verdict::Failed, detail).fix("Rename it, or the stream."));
        }
    }
    let foreign = tables::foreign_names(db, scope, env).await?;
    let targets: HashSet<_> = planned.iter().map(|it| it.selection.target.as_str()).collect();
    for PlannedTable { selection, columns, .. } in planned {
        let name = daily(&selection.target);
        let is_level = |column: &str| column.eq_ignore_ascii_case(tables::LEVEL);
        if foreign.contains(&name) || targets.contains(name.as_str()) {
            let detail = format!("The name `{name}` is another table's.");
            let fix = "Rename that table, or give this one another name in the warehouse.";
            checks.push(check(Verdict::Failed, detail).of(&selection.from).fix(fix));
        } else if columns.iter().any(|column| is_level(&column.name))
            && !selection.exclude.iter().any(|column| is_level(column))
        {
            let (level, renamed) = (tables::LEVEL, tables::RENAMED_LEVEL);
            let detail = format!(
                "`{name}` is partitioned by `{level}`, so the column is `{renamed}` there."
            );
            checks.push(check(Verdict::Warning, detail).of(&selection.from));
        }
    }
    if checks.is_empty() {
        checks.push(check(Verdict::Passed, "Its names are free.".into()));
    }
    Ok(checks)
}

/// Brings the workflow and the tables in step with a stream. What can't be done becomes an event of
/// the stream, and is tried again at the next call.
pub(super) async fn follow(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    stream: &str,
) -> Result<()> {
    let Some(stream) = StoredStream::lookup(db, scope, stream).await? else { return Ok(()) };
    let mut permit = Permit::for_workspace(scope.clone());
    permit.actor.name = AUTHOR.into();
    let dev = Subscribed::lookup(db, stream.id, Env::Dev).await?;
    let prod = Subscribed::lookup(db, stream.id, Env::Prod).await?;
    for running in dev.iter().chain(&prod).filter(|it| it.definition.daily_snapshot) {
        tables::follow(db, &permit, running).await?;
    }
    workflow::follow(control, db, &permit, &stream.name, dev.as_ref(), prod.as_ref()).await
}

/// A part of a transaction that may be refused without harm to the rest.
#[must_use]
struct Attempt {
    /// The subscription that is told, unless it is gone.
    audience: Option<Uuid>,
}

impl Attempt {
    async fn begin(db: &mut Db, audience: Option<&Subscribed>) -> Result<Self> {
        sql!("SAVEPOINT daily").run(db).await?;
        Ok(Self { audience: audience.map(|running| running.id) })
    }

    /// Undoes it if it was refused. A success may have remarks.
    async fn end(self, db: &mut Db, what: &str, outcome: Result<Vec<String>>) -> Result<()> {
        let remarks = match outcome {
            Ok(remarks) => remarks,
            Err(problem) if problem.kind == ProblemKind::Internal => return Err(problem),
            Err(problem) => {
                sql!("ROLLBACK TO SAVEPOINT daily").run(db).await?;
                vec![format!("The daily snapshot can't keep {what} in step. {problem}")]
            }
        };
        sql!("RELEASE SAVEPOINT daily").run(db).await?;
        let Some(subscription) = self.audience else { return Ok(()) };
        for remark in remarks {
            let said = sql!(
                "SELECT COUNT(*) FROM stream_events WHERE subscription_id = $1 AND message = $2",
                subscription,
                remark
            );
            if said.count(db).await? == 0 {
                events::add(db, subscription, &[LogEntry::warn(remark)]).await?;
            }
        }
        Ok(())
    }
}
