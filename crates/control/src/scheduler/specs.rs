//! Nodes as instances run them: their code, stored once, and their parameters.

use std::collections::{HashMap, hash_map::Entry};

use chrono::DateTime;
use chrono_tz::Tz;
use headrace_api::{Problem, Result, Uuid, params::Params, problem::OrInternal, workflow::Node};
use headrace_schedule::{
    Graph,
    params::{Moment, resolve},
};

use crate::{
    access::Scope,
    store::{Db, Inserts, Json},
    vault::digest,
    workflows,
};

/// A graph's nodes by workflow and name.
pub(super) fn index(graph: &Graph) -> HashMap<(Uuid, &str), usize> {
    let key = |node| (graph.workflow_of(node).id, graph.node(node).name.as_str());
    graph.nodes().map(|node| (key(node), node)).collect()
}

/// A node's parameters for one instance.
pub(super) fn params_of(
    graph: &Graph,
    node: usize,
    scheduled_at: DateTime<Tz>,
    run: Uuid,
    instance: Uuid,
) -> Result<Params> {
    let (outline, run, instance) = (graph.node(node), run.to_string(), instance.to_string());
    let moment = Moment { scheduled_at, run: &run, node: &outline.name, instance: &instance };
    let declared = graph.workflow_of(node).settings.params.iter().chain(&outline.settings.params);
    resolve(declared, &moment).map_err(|problem| Problem {
        message: format!("`{}`: {}", outline.name, problem.message),
        ..problem
    })
}

/// Rows for `node_specs`.
pub(super) struct SpecRows {
    workspace: Uuid,
    rows: Inserts,
}

impl SpecRows {
    pub fn new(workspace: Uuid) -> Self {
        let rows = Inserts::new(
            "node_specs (id, workspace_id, workflow_id, node_name, node_kind, target, drawn,
               inferred, position, owner, warn_after_minutes, node)",
        );
        Self { workspace, rows }
    }

    /// Gives the row's id. `table` is what the node's SQL writes.
    pub fn add(
        &mut self,
        workflow: Option<Uuid>,
        node: &Node,
        table: Option<&str>,
        inferred: &[&str],
    ) -> Result<String> {
        let written = node.task.sync_job().map(|sync| sync.writer.target.object());
        // A whole database has no one table to show.
        let table = table.filter(|_| node.task.database_sync().is_none());
        let target = written.or(table).filter(|target| !target.is_empty());
        let json = serde_json::to_string(node).or_internal()?;
        let id = digest(&format!("{} {workflow:?} {target:?} {inferred:?} {json}", self.workspace));
        self.rows
            .row()
            .bind(&id)
            .bind(&self.workspace)
            .bind(&workflow)
            .bind(&node.name)
            .bind(&node.task.kind())
            .bind(&target)
            .bind(&Json(&node.after))
            .bind(&Json(inferred))
            .bind(&node.position.map(Json))
            .bind(&node.settings.owner)
            .bind(&node.settings.warn_after_minutes)
            .bind(&json);
        Ok(id)
    }

    pub async fn write(self, db: &mut Db) -> Result<()> {
        self.rows.run(db, "ON CONFLICT DO NOTHING").await
    }
}

#[derive(Clone)]
pub(super) struct Spec {
    pub id: String,
    /// In its workflow's running order.
    pub place: u32,
}

/// The specs of a graph's nodes, made as they are asked for.
pub(super) struct Specs<'a> {
    scope: &'a Scope,
    graph: &'a Graph,
    /// By workflow, and then by the graph's index, with their places.
    nodes: HashMap<Uuid, HashMap<usize, (Node, u32)>>,
    made: HashMap<usize, Spec>,
    pub rows: SpecRows,
}

impl<'a> Specs<'a> {
    pub fn new(scope: &'a Scope, graph: &'a Graph) -> Self {
        let rows = SpecRows::new(scope.id);
        Self { scope, graph, nodes: HashMap::new(), made: HashMap::new(), rows }
    }

    pub async fn of(&mut self, db: &mut Db, node: usize) -> Result<Spec> {
        if let Some(spec) = self.made.get(&node) {
            return Ok(spec.clone());
        }
        let (graph, workflow) = (self.graph, self.graph.workflow_of(node));
        let nodes = match self.nodes.entry(workflow.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let definition = workflows::definition(db, workflow.id, workflow.version).await?;
                unknown.insert(in_running_order(graph, &workflow.name, definition.nodes))
            }
        };
        let (whole, place) = nodes.remove(&node).ok_or_else(|| {
            Problem::conflict(format!("`{}` has just been changed.", workflow.name))
                .fix("Try again.")
        })?;
        let inferred = graph.parents(node).iter().filter(|edge| edge.input.is_some());
        let inferred: Vec<_> = inferred
            .filter(|edge| graph.in_same_workflow(node, edge.node))
            .map(|edge| graph.node(edge.node).name.as_str())
            .collect();
        let written = graph.node(node).outputs.iter().find(|port| !port.declared);
        let table =
            written.and_then(|port| port.name.strip_prefix(&self.scope.name)?.strip_prefix('.'));
        let spec = Spec { id: self.rows.add(Some(workflow.id), &whole, table, &inferred)?, place };
        self.made.insert(node, spec.clone());
        Ok(spec)
    }
}

fn in_running_order(
    graph: &Graph,
    workflow: &str,
    nodes: Vec<Node>,
) -> HashMap<usize, (Node, u32)> {
    let indexed = graph.nodes_of(workflow).unwrap_or_default().zip(nodes);
    let mut nodes: Vec<_> =
        indexed.filter(|(at, node)| graph.node(*at).name == node.name).collect();
    nodes.sort_by_key(|(at, _)| graph.rank(*at));
    nodes.into_iter().zip(0..).map(|((at, node), place)| (at, (node, place))).collect()
}
