//! What an edit or a deletion would affect.

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    run::State,
    sync::{Reader, SyncJob},
    words::count,
    workspace::{Dependent, DependentKind},
};

use crate::{access::Scope, catalog, members, sources, store::Db, workflows};

/// How many dependents a refusal names.
const NAMED: usize = 20;

fn dependent(kind: DependentKind, name: String, detail: String) -> Dependent {
    Dependent { kind, name, workflow: None, detail }
}

pub(crate) async fn of_source(db: &mut Db, scope: &Scope, source: &str) -> Result<Vec<Dependent>> {
    nodes(db, scope, |job| {
        let sides = [
            ("reads", job.reader.source(), job.reader.object()),
            ("writes", job.writer.target.source(), job.writer.target.object()),
        ];
        let (verb, _, object) = sides
            .into_iter()
            .find(|(_, used, _)| used.is_some_and(|(name, _)| name.eq_ignore_ascii_case(source)))?;
        Some(format!("{verb} {}", if object.is_empty() { "this data source" } else { object }))
    })
    .await
}

pub(crate) async fn of_table(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    table: &str,
) -> Result<Vec<Dependent>> {
    let is_it = |name: &str| catalog::bare_name(scope, env, name) == table;
    nodes_in(db, scope, env, |job| match (&job.reader, job.writer.target.warehouse()) {
        (_, Some(target)) if is_it(&target.table) => Some("writes this table".into()),
        (Reader::Warehouse(reader), _) if is_it(&reader.table) => Some("reads this table".into()),
        _ => None,
    })
    .await
}

/// The nodes of an environment whose job `uses` has something to say of.
pub(crate) async fn nodes_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    uses: impl Fn(&SyncJob) -> Option<String>,
) -> Result<Vec<Dependent>> {
    // Workflows run in development alone.
    if env == Env::Prod { Ok(Vec::new()) } else { nodes(db, scope, uses).await }
}

async fn nodes(
    db: &mut Db,
    scope: &Scope,
    uses: impl Fn(&SyncJob) -> Option<String>,
) -> Result<Vec<Dependent>> {
    let mut found = Vec::new();
    for (_, workflow) in workflows::all(db, scope).await? {
        for node in workflow.nodes {
            if let Some(detail) = node.task.sync_job().and_then(&uses) {
                let workflow = Some(workflow.name.clone());
                found.push(Dependent {
                    workflow,
                    ..dependent(DependentKind::Node, node.name, detail)
                });
            }
        }
    }
    Ok(found)
}

pub(crate) async fn of_workspace(db: &mut Db, scope: &Scope) -> Result<Vec<Dependent>> {
    let mut found = Vec::new();
    for table in catalog::all(db, scope).await? {
        let detail = format!("{} in {}", count(table.rows, "row"), table.env.label());
        found.push(dependent(DependentKind::Table, table.definition.name, detail));
    }
    for (_, workflow) in workflows::all(db, scope).await? {
        let detail = count(workflow.nodes.len() as u64, "node");
        found.push(dependent(DependentKind::Workflow, workflow.name, detail));
    }
    for source in sources::all(db, scope).await? {
        found.push(dependent(DependentKind::Source, source.name, source.kind.label().into()));
    }
    let running = sql!(
        "SELECT title FROM runs WHERE workspace_id = $1 AND state = $2",
        scope.id,
        State::Running
    );
    for title in running.column(db).await? {
        found.push(dependent(DependentKind::Run, title, "running now".into()));
    }
    for member in members::all(db, scope.id).await? {
        found.push(dependent(
            DependentKind::Member,
            member.user,
            members::role_list(&member.roles),
        ));
    }
    Ok(found)
}

/// The refusal of a request that has to be confirmed, with what it would affect.
pub(crate) fn unconfirmed(consequence: &str, dependents: &[Dependent]) -> Problem {
    let mut message = format!("{consequence}{}", if dependents.is_empty() { "." } else { ":" });
    for dependent in dependents.iter().take(NAMED) {
        message += &format!("\n- {dependent}");
    }
    if dependents.len() > NAMED {
        message += &format!("\n- and {} more", dependents.len() - NAMED);
    }
    Problem::new(ProblemKind::NeedsConfirmation, message).fix("Confirm it to go ahead.")
}
