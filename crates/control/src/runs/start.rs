//! Running a workflow, or a part of it, once.

use headrace_api::{
    Env, Problem, Result,
    access::Permission,
    group,
    params::{BIZDATE, check_given, format_bizdate, parse_bizdate},
    problem::OrInternal,
    run::{Run, RunKind, RunWorkflow},
};
use headrace_schedule::{
    Graph, Selection,
    decide::days::today,
    params::{bizdate_of, day_of},
};

use crate::{
    Control,
    access::Permit,
    groups,
    scheduler::{self, Start},
    store::now,
    workflows,
};

pub async fn run_workflow(control: Control, permit: Permit, request: RunWorkflow) -> Result<Run> {
    let (scope, env, mut params) = (&permit.workspace, request.env, request.params.clone());
    let given = params.get(BIZDATE).map(|given| parse_bizdate(given.trim())).transpose()?;
    let bizdate = given.unwrap_or_else(|| bizdate_of(today(now(), scope.timezone)));
    params.entry(BIZDATE.into()).and_modify(|given| *given = format_bizdate(bizdate));
    // A value can point approved code at any table, which it reads whole and in the clear.
    let has_values = params.keys().any(|name| name != BIZDATE);
    if env == Env::Prod && has_values && !permit.has(Permission::Manage) {
        return Err(Problem::forbidden("Giving parameters in production needs the admin role.")
            .fix("In production give no parameter but `bizdate`, or ask an admin to run it."));
    }
    let mut db = control.store.write().await?;
    let (id, workflow) = workflows::find(&mut db, scope, &request.workflow).await?;
    let graph = workflows::graph(&control, &mut db, scope, env).await?;
    let nodes = chosen(&graph, &workflow.name, &request)?;
    graph.check_no_cycle(nodes.iter().copied())?;

    for node in &nodes {
        let group = group::chosen(graph.node(*node).settings.group.as_deref());
        groups::require_usable(&mut db, scope.id, &group).await?;
    }

    let version = graph.workflow_of(nodes[0]).version;
    let first = graph.nodes_of(&workflow.name).unwrap_or_default().start;
    let all = workflows::definition(&mut db, id, version).await?.nodes;
    let tasks: Vec<_> =
        nodes.iter().filter_map(|node| Some(&all.get(node - first)?.task)).collect();
    check_given(&params, &serde_json::to_string(&tasks).or_internal()?)?;
    // It names the run's date. A node may still work out a `bizdate` of its own from that.
    params.remove(BIZDATE);

    let plan = graph.plan_day(day_of(bizdate), scope.timezone, &Selection::Once { nodes: &nodes });
    let start =
        Start { env, kind: RunKind::Manual, backfill: None, bizdate, params, graph: &graph, plan };
    let run = scheduler::start(&mut db, &permit, start).await?.pop().ok_or_else(|| {
        Problem::invalid("The workspace's time zone skips the day after that business date.")
    })?;
    let run = super::started(&mut db, &permit, env, run).await?;
    db.commit().await.map(|()| run)
}

/// The workflow's nodes that pass all of `only`, `to` and `from`. There is at least one.
fn chosen(graph: &Graph, workflow: &str, request: &RunWorkflow) -> Result<Vec<usize>> {
    let mut nodes = Vec::from_iter(graph.nodes_of(workflow).unwrap_or_default());
    match request.env {
        _ if !nodes.is_empty() => {}
        Env::Dev => {
            let message = format!("`{workflow}` has no nodes.");
            return Err(Problem::invalid(message).fix("Add one in Studio."));
        }
        Env::Prod => {
            let message = format!("`{workflow}` is not deployed.");
            return Err(Problem::conflict(message).fix("Deploy it, or run it in development."));
        }
    }
    let find = |name: &String| graph.find(workflow, name);
    let only: Vec<_> = request.only.iter().map(find).collect::<Result<_>>()?;
    let to = request.to.as_ref().map(find).transpose()?.map(|it| graph.with_ancestors([it]));
    let from = request.from.as_ref().map(find).transpose()?.map(|it| graph.with_descendants([it]));
    for mut kept in [Some(only).filter(|only| !only.is_empty()), to, from].into_iter().flatten() {
        kept.sort();
        nodes.retain(|node| kept.binary_search(node).is_ok());
    }
    if nodes.is_empty() {
        return Err(Problem::invalid("No node is among all of `only`, `to` and `from`.")
            .fix("Give fewer of them."));
    }
    Ok(nodes)
}
