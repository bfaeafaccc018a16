//! What an edit or a deletion would affect.

use headrace_api::{
    Env, Problem, ProblemKind, Result,
    run::State,
    sync::SyncJob,
    words::count,
    workflow::{Node, Task},
    workspace::{Dependent, DependentKind},
};

use crate::{
    access::Scope, catalog, database_sync, members, sources, store::Db, streams::Subscribed,
    workflows,
};

/// How many dependents a refusal names.
const NAMED: usize = 20;

fn dependent(kind: DependentKind, name: String, detail: String) -> Dependent {
    Dependent { kind, name, workflow: None, detail }
}

fn node(workflow: &str, name: String, detail: String) -> Dependent {
    Dependent { workflow: Some(workflow.into()), ..dependent(DependentKind::Node, name, detail) }
}

fn stream(stream: Subscribed) -> Dependent {
    let detail = format!("captures {} in {}", stream.definition.source, stream.env.label());
    dependent(DependentKind::Stream, stream.name, detail)
}

pub(crate) async fn of_source(db: &mut Db, scope: &Scope, source: &str) -> Result<Vec<Dependent>> {
    let uses = |job: &SyncJob| {
        let (reader, target) = (&job.reader, &job.writer.target);
        let read = reader.sources().into_iter().map(|name| ("reads", name, reader.object()));
        let written = target.source().map(|(name, _)| ("writes", name, target.object()));
        let (verb, _, object) =
            read.chain(written).find(|(_, name, _)| name.eq_ignore_ascii_case(source))?;
        Some(format!("{verb} {}", if object.is_empty() { "this data source" } else { object }))
    };
    let mut found = nodes_in(db, scope, Env::Dev, uses).await?;
    found.extend(nodes_in(db, scope, Env::Prod, |job| Some(uses(job)? + " in production")).await?);
    for (env, place) in [(Env::Dev, ""), (Env::Prod, " in production")] {
        let copies = |task: &Task| {
            let sources = task.database_sync()?.sources();
            let is_used = sources.iter().any(|name| name.trim().eq_ignore_ascii_case(source));
            is_used.then(|| format!("copies its tables{place}"))
        };
        found.extend(tasks_in(db, scope, env, copies).await?);
    }
    let mut streams = Subscribed::in_workspace(db, scope).await?;
    streams.retain(|it| it.definition.follows(source) || it.definition.delivers_to(source));
    found.extend(streams.into_iter().map(|it| match it.definition.follows(source) {
        true => stream(it),
        false => {
            let detail = format!("delivers to {source} in {}", it.env.label());
            dependent(DependentKind::Stream, it.name, detail)
        }
    }));
    Ok(found)
}

pub(crate) async fn of_table(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    table: &str,
) -> Result<Vec<Dependent>> {
    let mut found = Vec::new();
    for (other, rule) in crate::quality::referring(db, scope.id, env, table).await? {
        let detail = format!("its quality rule {rule} refers to this table");
        found.push(dependent(DependentKind::Table, other, detail));
    }
    let table = format!("{}.{table}", scope.name);
    let is_copied = database_sync::copied_tables(db, scope).await?.contains(&table);
    for (workflow, studies) in workflows::stored::studies_in(db, scope, env).await? {
        for study in studies {
            let writes = study.writes.contains(&table) || (is_copied && study.may_copy(&table));
            let verb = if writes { "writes" } else { "reads" };
            if writes || study.needs.contains(&table) {
                found.push(node(&workflow, study.node, format!("{verb} this table")));
            }
        }
    }
    Ok(found)
}

/// The nodes of an environment whose job `uses` has something to say of.
pub(crate) async fn nodes_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    uses: impl Fn(&SyncJob) -> Option<String>,
) -> Result<Vec<Dependent>> {
    tasks_in(db, scope, env, move |task| task.sync_job().and_then(&uses)).await
}

async fn tasks_in(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    uses: impl Fn(&Task) -> Option<String>,
) -> Result<Vec<Dependent>> {
    let mut found = Vec::new();
    for (workflow, nodes) in workflows::stored::nodes_in(db, scope, env).await? {
        for Node { name, task, .. } in nodes {
            found.extend(uses(&task).map(|detail| node(&workflow, name, detail)));
        }
    }
    Ok(found)
}

pub(crate) async fn of_workspace(db: &mut Db, scope: &Scope) -> Result<Vec<Dependent>> {
    let mut found = Vec::new();
    found.extend(Subscribed::in_workspace(db, scope).await?.into_iter().map(stream));
    for table in catalog::all(db, scope).await? {
        let detail = format!("{} in {}", count(table.rows, "row"), table.env.label());
        found.push(dependent(DependentKind::Table, table.definition.name, detail));
    }
    for (_, workflow) in workflows::summaries(db, scope).await? {
        let deployed = if workflow.release.deployed.is_some() { ", in production" } else { "" };
        let detail = count(workflow.node_count, "node") + deployed;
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
