//! What a deployment's new and changed nodes would do to those downstream.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use headrace_api::{
    Env, ProblemKind, Result,
    lineage::{Impact, Trace},
    workflow::Definition,
};

use super::{DOWNSTREAM, Review, fates, filled, listed, or_unknown, would_fail};
use crate::{
    Control,
    access::Permit,
    lineage::{
        model::Model,
        network::Place,
        subjects::{Subject, Workflow},
        traces,
        world::World,
    },
    workflows::{self, stored},
};

/// How long a chain of nodes is followed, of which each creates the table that the next reads.
const MAX_ROUNDS: usize = 8;

/// `version` is `None` for the draft, and absent where the workflow goes offline. The caller holds
/// no transaction.
pub(crate) async fn of_deployment(
    control: &Control,
    permit: &Permit,
    workflow: &str,
    version: Option<Option<u32>>,
) -> Impact {
    or_unknown(deployment(control, permit, workflow, version).await)
}

async fn deployment(
    control: &Control,
    permit: &Permit,
    workflow: &str,
    version: Option<Option<u32>>,
) -> Result<Impact> {
    let (scope, mut db) = (&permit.workspace, control.store.read().await?);
    let id = workflows::id_of(&mut db, scope, workflow).await?;
    let name: String = sql!("SELECT name FROM workflows WHERE id = $1", id)
        .value(&mut db)
        .await?
        .unwrap_or_default();
    let model = Model::load(&mut db, permit, Env::Prod).await?;
    let mut next = Vec::new();
    if let Some(version) = version {
        let Definition { settings, nodes, .. } = stored::definition(&mut db, id, version).await?;
        let studies = stored::studies(&mut db, id, version).await?;
        let workflow = Workflow { scope, world: &model.world, name: &name, settings: &settings };
        next = workflow.nodes(nodes, &studies)?;
    }
    drop(db);

    let identity = |node: &Subject| (node.carrier.clone(), node.fingerprint, node.writes.clone());
    let own = model.nodes.iter().filter(|node| node.carrier.workflow.as_ref() == Some(&name));
    let (was, will_be): (HashSet<_>, HashSet<_>) =
        (own.clone().map(identity).collect(), next.iter().map(identity).collect());
    let going: Vec<_> = own.filter(|node| !will_be.contains(&identity(node))).collect();
    let coming: Vec<_> = next.iter().filter(|node| !was.contains(&identity(node))).collect();
    if going.is_empty() && coming.is_empty() {
        return Ok(Impact::default());
    }

    let written = going.iter().chain(&coming).flat_map(|node| node.writes.iter().cloned());
    let written = Vec::from_iter(written.collect::<BTreeSet<_>>());
    let mut around = model.around(control, permit, &written, DOWNSTREAM).await?;
    let goes = |node: &Subject| going.iter().any(|it| std::ptr::eq(*it, node));
    let gone: Vec<_> = around.traced.extract_if(.., |(node, _)| goes(node)).collect();
    let mut world = model.world.clone();
    let arrived = settled(control, permit, &mut world, &coming).await?;
    let arrived: Vec<_> = coming.into_iter().zip(arrived).collect();

    let mut review = Review::default();
    for place in &written {
        if let Place::Table(table) = place
            && let Some((before, after)) =
                model.world.tables.get(table).zip(world.tables.get(table))
        {
            review.fates.extend(fates(table, &before.table.definition, &after.table.definition));
        }
    }
    let writers: Vec<_> = around.traced.iter().chain(&arrived).cloned().collect();
    review.note_unfilled(&gone, &writers);
    for (node, trace) in &arrived {
        // A table that is missing is a finding of the deployment, unless a run will create it.
        let mistake = trace.mistakes.iter().find(|it| it.kind == ProblemKind::Invalid);
        let reason = mistake.map(would_fail).or_else(|| review.unfilled_reads(trace));
        reason.into_iter().for_each(|reason| review.add(node, reason));
    }
    review.compare(control, permit, &around, &world).await?;
    review.finish(&model.world, &around)
}

/// Plans the nodes, and leaves `world` with the tables that they make.
async fn settled(
    control: &Control,
    permit: &Permit,
    world: &mut World,
    nodes: &[&Subject],
) -> Result<Vec<Arc<Trace>>> {
    let mut traces = traces::of(control, permit, world, nodes).await?;
    for _ in 0..MAX_ROUNDS {
        let mut has_changed = false;
        for (schema, definition) in traces.iter().flat_map(|trace| &trace.creates) {
            has_changed |= world.define(schema, definition.clone())?;
        }
        if !has_changed {
            break;
        }
        let again = traces::of(control, permit, world, nodes).await?;
        // One that only finds its own table in the way has been planned well enough.
        let is_blocked = |it: &Trace| it.mistakes.iter().any(|it| it.kind == ProblemKind::Conflict);
        for (trace, again) in traces.iter_mut().zip(again).filter(|(_, it)| !is_blocked(it)) {
            *trace = again;
        }
    }
    Ok(traces)
}

const UNFILLED: &str = "no node fills any more";

type Planned<'a> = (&'a Subject, Arc<Trace>);

impl Review {
    /// Finds the columns that the nodes which go have filled, and none of the `writers` does.
    fn note_unfilled(&mut self, gone: &[Planned], writers: &[Planned]) {
        let still: HashSet<_> = writers.iter().flat_map(|(_, trace)| filled(trace)).collect();
        let is_opaque =
            |(node, trace): &&Planned| node.code.is_none() || !trace.mistakes.is_empty();
        let opaque: HashSet<_> =
            writers.iter().filter(is_opaque).flat_map(|(node, _)| &node.writes).collect();
        for (node, trace) in gone {
            let is_lost = |it: &(Place, String)| {
                node.writes.contains(&it.0) && !opaque.contains(&it.0) && !still.contains(it)
            };
            let lost: BTreeSet<_> = filled(trace).filter(is_lost).collect();
            if !lost.is_empty() && writers.iter().any(|(it, _)| it.carrier == node.carrier) {
                self.add(node, format!("It no longer fills {}.", listed(&lost)));
            }
            for (place, column) in lost {
                if let Place::Table(table) = place {
                    self.fates.entry((table, column)).or_insert_with(|| UNFILLED.into());
                }
            }
        }
    }

    /// A changed node was written for the new columns, but can't know that one stays empty.
    fn unfilled_reads(&self, trace: &Trace) -> Option<String> {
        let is_unfilled =
            |read: &&(String, String)| self.fates.get(*read).is_some_and(|it| it == UNFILLED);
        let reads = trace.reads.iter().filter(is_unfilled).cloned().collect();
        self.changed_reads(&Trace { reads, ..Trace::default() })
    }
}
