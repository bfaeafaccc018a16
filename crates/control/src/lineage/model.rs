//! All that is known of an environment's lineage: what has run, and what its code would do.

use std::{collections::HashSet, sync::Arc};

use headrace_api::{
    Env, Result,
    lineage::{Carrier, CarrierKind, Dataset, Trace},
};

use super::{
    captured,
    network::{Edges, Link, Network, Place, Way},
    recorded,
    subjects::{self, Subject},
    traces,
    world::World,
};
use crate::{Control, access::Permit, store::Db};

pub(super) struct Model {
    pub world: World,
    pub views: Vec<Subject>,
    pub nodes: Vec<Subject>,
    /// Those of writes and of streams.
    known: Vec<Link>,
}

/// The part of a model that lies around some tables.
pub(super) struct Surroundings<'a> {
    /// Every view, and the nodes that touch the part.
    pub traced: Vec<(&'a Subject, Arc<Trace>)>,
    pub links: Vec<Link>,
}

impl Model {
    pub async fn load(db: &mut Db, permit: &Permit, env: Env) -> Result<Self> {
        let scope = &permit.workspace;
        let world = World::load(db, scope, env).await?;
        let mut known = recorded::links(db, permit, &world).await?;
        known.extend(captured::of_streams(db, scope).await?);
        let nodes = subjects::nodes(db, scope, &world).await?;
        Ok(Self { views: subjects::views(&world)?, nodes, known, world })
    }

    /// Plans only the nodes whose text puts them within reach of the starts.
    pub async fn around(
        &self,
        control: &Control,
        permit: &Permit,
        starts: &[Place],
        depths: [(Way, u32); 2],
    ) -> Result<Surroundings<'_>> {
        let mut subjects: Vec<_> = self.views.iter().collect();
        let mut traced = traces::of(control, permit, &self.world, &subjects).await?;
        let of_views = subjects.iter().zip(&traced).flat_map(|(view, trace)| planned(view, trace));
        let (mut links, nodes) = self.near(of_views, starts, depths);
        let of_nodes = traces::of(control, permit, &self.world, &nodes).await?;
        add_code(&mut links, nodes.iter().zip(&of_nodes).flat_map(|(it, plan)| planned(it, plan)));
        subjects.extend(nodes);
        traced.extend(of_nodes);
        Ok(Surroundings { traced: subjects.into_iter().zip(traced).collect(), links })
    }

    /// The links of [`Self::around`] that need no more planning, and whether others may be missing.
    pub fn at_hand(
        &self,
        control: &Control,
        permit: &Permit,
        starts: &[Place],
        depths: [(Way, u32); 2],
    ) -> (Vec<Link>, bool) {
        let mut is_partial = false;
        let mut links_of = |subjects: &[&Subject]| {
            let traces = traces::at_hand(control, permit, &self.world, subjects);
            is_partial |= traces.iter().any(Option::is_none);
            let links = subjects.iter().zip(traces).flat_map(|(subject, trace)| match trace {
                Some(trace) => planned(subject, &trace),
                None if subject.writes.len() == 1 => by_text(subject, &subject.writes),
                // The text doesn't tell which table fills which.
                None => Vec::new(),
            });
            Vec::from_iter(links)
        };
        let of_views = links_of(&Vec::from_iter(&self.views));
        let (mut links, nodes) = self.near(of_views, starts, depths);
        add_code(&mut links, links_of(&nodes));
        (links, is_partial)
    }

    /// Every link that is not from a node's code, and the nodes within reach of the starts.
    fn near(
        &self,
        of_views: impl IntoIterator<Item = Link>,
        starts: &[Place],
        depths: [(Way, u32); 2],
    ) -> (Vec<Link>, Vec<&Subject>) {
        let mut links = self.known.clone();
        links.extend(of_views);
        let certain = links.len();
        links.extend(self.nodes.iter().flat_map(|node| by_text(node, &node.writes)));
        let guessed = certain..links.len();
        let used = links.iter().map(|link| &link.from).chain(starts).collect();
        let facets = captured::of_facets(&self.world, &used);
        links.extend(facets);

        let reach = |(way, depth)| Network::new(&links, way).reach(starts, depth);
        let near: HashSet<_> = depths.into_iter().flat_map(reach).map(|(place, _)| place).collect();
        let is_near =
            |node: &&Subject| node.reads.iter().chain(&node.writes).any(|it| near.contains(it));
        links.drain(guessed);
        (links, self.nodes.iter().filter(is_near).collect())
    }
}

fn add_code(links: &mut Vec<Link>, of_code: impl IntoIterator<Item = Link>) {
    let loaded = loaded_by(links);
    let of_code: Vec<_> = of_code.into_iter().filter(|link| !is_among(link, &loaded)).collect();
    links.extend(of_code);
}

type Load<'a> = (&'a Carrier, &'a str, &'a Place);

fn load_of(link: &Link) -> Option<Load<'_>> {
    let Place::External { source, .. } = &link.from else { return None };
    Some((link.carrier.as_ref()?, source, &link.to))
}

fn loaded_by(links: &[Link]) -> HashSet<Load<'_>> {
    links.iter().filter_map(load_of).collect()
}

/// A run knows the source's columns, and the day's name for its file, better than the code.
fn is_among(link: &Link, loaded: &HashSet<Load>) -> bool {
    load_of(link).is_some_and(|load| loaded.contains(&load))
}

fn link(subject: &Subject, from: Place, to: Place, edges: Edges) -> Link {
    let carrier = &subject.carrier;
    let is_planned = carrier.kind == CarrierKind::Node && matches!(to, Place::Table(_));
    Link { from, to, carrier: Some(carrier.clone()), is_planned, edges }
}

fn by_text(node: &Subject, written: &[Place]) -> Vec<Link> {
    let pairs = written.iter().flat_map(|to| node.reads.iter().map(move |from| (from, to)));
    let link = |(from, to): (&Place, &Place)| {
        link(node, from.clone(), to.clone(), Edges::Known(Vec::new()))
    };
    pairs.map(link).collect()
}

/// Where planning fails, as for a table that another node has yet to create, the text has to do.
fn planned(subject: &Subject, trace: &Trace) -> Vec<Link> {
    // Another system's file or table goes by its name as typed, parameters and all.
    let place = |dataset: &Dataset, typed: &[Place]| {
        let external = typed.iter().find(|place| matches!(place, Place::External { .. }));
        let external = external.filter(|_| dataset.table_name().is_none());
        external.cloned().unwrap_or_else(|| Place::of(dataset.clone()))
    };
    let (mut links, mut unplanned) = (Vec::new(), subject.writes.clone());
    for outflow in &trace.outflows {
        let to = place(&outflow.to, &subject.writes);
        unplanned.retain(|written| *written != to);
        for inflow in outflow.inflows.iter().filter(|inflow| !inflow.behind_view) {
            let (from, edges) = (place(&inflow.from, &subject.reads), inflow.edges.clone());
            links.push(link(subject, from, to.clone(), Edges::Known(edges)));
        }
    }
    if subject.code.is_none() || !trace.mistakes.is_empty() {
        links.extend(by_text(subject, &unplanned));
    }
    links
}
