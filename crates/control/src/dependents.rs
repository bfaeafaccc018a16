//! What an edit or a deletion would affect.

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    run::State,
    sync::SyncJob,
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
        let object = Some(job.reader.object()).filter(|object| !object.is_empty());
        let detail = || format!("reads {}", object.unwrap_or("this data source"));
        job.reader.source().eq_ignore_ascii_case(source).then(detail)
    })
    .await
}

pub(crate) async fn of_table(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    table: &str,
) -> Result<Vec<Dependent>> {
    // Workflows run in development alone.
    if env == Env::Prod {
        return Ok(Vec::new());
    }
    let writes_it = |job: &SyncJob| catalog::bare_name(scope, env, &job.writer.table) == table;
    nodes(db, scope, |job| writes_it(job).then(|| "writes this table".into())).await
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
