//! A workflow's inputs, outputs and dependencies, for people to read.

use headrace_api::{
    Env, Result,
    workflow::{GetLinks, Links, Neighbour, NodeLinks, Port},
};
use headrace_schedule::{Graph, graph::Edge};

use super::{findings::Review, stored, versions};
use crate::{Control, access::Permit};

pub async fn get(control: Control, permit: Permit, request: GetLinks) -> Result<Links> {
    let (scope, GetLinks { env, workflow, .. }) = (&permit.workspace, request);
    let db = &mut *control.store.read().await?;
    let id = super::id_of(db, scope, &workflow).await?;
    let (version, envs) = match env {
        Env::Dev => (None, Env::ALL),
        Env::Prod => (Some(versions::in_production(db, id, &workflow).await?), &[Env::Prod][..]),
    };
    let graph = &super::graph(&control, db, scope, env).await?;
    let studies = &stored::studies(db, id, version).await?;
    let review = Review { scope, graph, workflow: &workflow, studies };
    let nodes = review.nodes().map(|(node, _)| links(graph, node)).collect();
    let mut findings = review.findings(db, envs).await?;
    findings.extend(review.unknown_engines(&control.settings.clusters));
    Ok(Links { nodes, findings })
}

fn links(graph: &Graph, node: usize) -> NodeLinks {
    let outline = graph.node(node);
    let neighbour = |edge: &Edge, child: usize| Neighbour {
        name: graph.name(edge.node),
        via: edge.input.map(|input| graph.node(child).inputs[input].name.clone()),
    };
    let own = Port { name: graph.own_output(node), declared: false };
    NodeLinks {
        name: outline.name.clone(),
        inputs: outline.inputs.clone(),
        outputs: outline.outputs.iter().cloned().chain([own]).collect(),
        parents: graph.parents(node).iter().map(|edge| neighbour(edge, node)).collect(),
        children: graph.children(node).iter().map(|edge| neighbour(edge, edge.node)).collect(),
        schedule: graph.calendar(node).map(|calendar| calendar.schedule().clone()),
        follows: graph.follows(node).map(|parent| graph.name(parent)),
    }
}
