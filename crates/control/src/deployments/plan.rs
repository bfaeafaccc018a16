//! What a deployment would change, and what stands in its way.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Problem, Result, Uuid,
    deploy::{DeployPlan, PlanDeployment},
    lineage::Impact,
    words::count,
    workflow::{Definition, Finding},
};
use headrace_schedule::Graph;

use super::{needs, needs_approval, neighbours::Shift};
use crate::{
    Control,
    access::Permit,
    scheduler,
    store::Db,
    workflows::{self, findings::Review, graph::production_with, stored, versions},
};

/// What is to be in production.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Draft,
    Version(u32),
    Offline,
}

pub async fn get(control: Control, permit: Permit, request: PlanDeployment) -> Result<DeployPlan> {
    let target = match request.offline {
        true => Target::Offline,
        false => request.version.map_or(Target::Draft, Target::Version),
    };
    let mut db = control.store.read().await?;
    let (mut plan, after) = make(&control, &mut db, &permit, &request.workflow, target).await?;
    if plan.findings.iter().all(|finding| !finding.blocking) {
        let due = scheduler::due_at_once(&mut db, &permit.workspace, &after).await?;
        plan.findings.extend(starting_now(&after, &due));
    }
    drop(db);
    let version = (!request.offline).then_some(request.version);
    plan.impact =
        crate::lineage::of_deployment(&control, &permit, &request.workflow, version).await;
    Ok(plan)
}

fn starting_now(graph: &Graph, nodes: &BTreeSet<usize>) -> Option<Finding> {
    let first = graph.name(*nodes.first()?);
    let others = match nodes.len() as u64 - 1 {
        0 => String::new(),
        more => format!(" and {}", count(more, "more node")),
    };
    let problem = Problem::invalid(format!(
        "This starts `{}/{}`{others} in production at once, for a time that has passed today.",
        first.workflow, first.node
    ))
    .fix("To begin tomorrow instead, set the first effective date.");
    Some(Finding { node: None, blocking: false, problem })
}

pub(super) fn basis(workflow: Uuid, deployed: Option<u32>) -> String {
    format!("{workflow}/{}", deployed.unwrap_or_default())
}

/// Also gives production as it would be.
pub(super) async fn make(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    workflow: &str,
    target: Target,
) -> Result<(DeployPlan, Graph)> {
    let scope = &permit.workspace;
    let id = workflows::id_of(db, scope, workflow).await?;
    let from = versions::deployed(db, id).await?;
    let old = match from {
        Some(_) => stored::definition(db, id, from).await?,
        None => Definition::default(),
    };
    let (mut new, mut outline, mut studies) = Default::default();
    if !matches!(target, Target::Offline) {
        let version = if let Target::Version(number) = target { Some(number) } else { None };
        new = stored::definition(db, id, version).await?;
        outline = Some(stored::outline(db, id, version).await?);
        studies = stored::studies(db, id, version).await?;
    }
    let before = &workflows::graph(control, db, scope, Env::Prod).await?;
    let graph = production_with(control, db, scope, id, outline).await?;
    let after = &graph;
    let shift = Shift { workflow, before, after };
    let changes = old.changes_to(&new);
    let (affected, mut tables_to_compare) = (shift.affected(&changes), Vec::new());
    let (mut findings, mut tables_to_commit) = (Vec::new(), Vec::new());
    if !matches!(target, Target::Offline) {
        let review = Review { scope, graph: after, workflow, studies: &studies };
        findings = review.findings(db, Env::ALL).await?;
        findings.extend(review.unknown_engines(&control.settings.clusters));
        if review.nodes().any(|(node, _)| after.unproduced(node).next().is_some()) {
            let drafts = workflows::graph(control, db, scope, Env::Dev).await?;
            findings.extend(shift.undeployed_parents(&drafts));
        }
        tables_to_compare = super::outputs::to_compare(db, &review, &changes, &affected).await?;
        tables_to_commit = needs::in_catalog(db, &review, &mut findings).await?;
        findings.extend(needs::of_syncs(control, db, permit, &new.nodes).await?);
        findings.extend(crate::masks::exports::undecided(db, scope, &new.nodes).await?);
    }
    findings.extend(shift.abandoned_children());
    findings.extend(shift.crowded_days());
    findings.sort_by_key(|finding| !finding.blocking);
    let plan = DeployPlan {
        basis: basis(id, from),
        from,
        affected,
        tables_to_compare,
        impact: Impact::default(),
        changes,
        findings,
        tables_to_commit,
        needs_approval: needs_approval(db, permit).await?,
    };
    Ok((plan, graph))
}
