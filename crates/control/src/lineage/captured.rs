//! What streams carry: into a captured table, to its other names, and on to other systems.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Result,
    capture::Facet,
    lineage::{Carrier, CarrierKind, ColumnEdge, ColumnKey, Derivation},
    stream::TablePhase,
    table::TableDefinition,
};

use super::{
    network::{Edges, Link, Place},
    world::World,
};
use crate::{
    access::Scope,
    store::Db,
    streams::{Capture, Subscribed},
};

fn copy(from: &str, to: &str) -> ColumnEdge {
    let (from, to) = (ColumnKey::named(from), ColumnKey::named(to));
    ColumnEdge { from, to, derivation: Derivation::Copied }
}

/// Development may read production's tables, so the streams of both count.
pub(super) async fn of_streams(db: &mut Db, scope: &Scope) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for stream in Subscribed::in_workspace(db, scope).await? {
        let carrier = Carrier { kind: CarrierKind::Stream, name: stream.name, workflow: None };
        let mut link = |from, to, edges| {
            let (carrier, edges) = (Some(carrier.clone()), Edges::Known(edges));
            links.push(Link { from, to, carrier, is_planned: false, edges });
        };
        let external =
            |source: &str, object| Place::External { source: source.to_lowercase(), object };
        for capture in Capture::all(db, stream.id).await? {
            if !capture.is_created() || capture.phase == TablePhase::Removed {
                continue;
            }
            let (columns, target) = (capture.shapes.shown(Facet::State), capture.target());
            let state = Place::Table(format!("{}.{target}", scope.schema(stream.env)));
            let source = external(&stream.definition.source, capture.selection.from.to_string());
            let read = columns.iter().map(|it| copy(&it.source_name, &it.name));
            link(source, state.clone(), read.collect());
            for delivery in &stream.definition.deliveries {
                let Some(name) = delivery.name_of(target) else { continue };
                let dot = if delivery.database.is_empty() { "" } else { "." };
                let to = external(&delivery.target, format!("{}{dot}{name}", delivery.database));
                link(
                    state.clone(),
                    to,
                    columns.iter().map(|it| copy(&it.name, &it.name)).collect(),
                );
            }
        }
    }
    Ok(links)
}

/// From each captured table to those of its other names that are `in_use`.
pub(super) fn of_facets(world: &World, in_use: &HashSet<&Place>) -> Vec<Link> {
    let captured = || world.tables.values().filter_map(|it| Some((it.capture?, &it.table)));
    let states = captured().filter(|((_, facet), _)| *facet == Facet::State);
    let states: HashMap<_, _> = states.map(|((capture, _), table)| (capture, table)).collect();
    let mut links = Vec::new();
    for ((capture, facet), table) in captured() {
        let to = Place::Table(table.full_name());
        if let Some(state) = states.get(&capture)
            && facet != Facet::State
            && in_use.contains(&to)
        {
            let edges = Edges::Known(shared(&state.definition, &table.definition));
            let from = Place::Table(state.full_name());
            links.push(Link { from, to, carrier: None, is_planned: false, edges });
        }
    }
    links
}

fn shared(state: &TableDefinition, facet: &TableDefinition) -> Vec<ColumnEdge> {
    let edges = state.columns.iter().filter_map(|column| {
        let same = facet.columns.iter().find(|other| other.id == column.id)?;
        Some(copy(&column.name, &same.name))
    });
    edges.collect()
}
