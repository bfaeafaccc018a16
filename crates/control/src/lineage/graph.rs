//! The graph around one table.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use headrace_api::{
    Env, Problem, Result,
    lineage::{
        Carrier, ColumnLink, DEFAULT_DEPTH, GetLineage, LineageGraph, LineageKind, LineageLink,
        LineageTable, MAX_GRAPH_TABLES,
    },
    table::TableDefinition,
};

use super::{
    model::Model,
    network::{Link, Network, Place, Step, Way},
    world::World,
};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog,
    workflows::study::undated,
};

pub async fn get(control: Control, permit: Permit, request: GetLineage) -> Result<LineageGraph> {
    let GetLineage { env, table, column, upstream, downstream, at_once, .. } = request;
    let mut db = control.store.read().await?;
    let table = catalog::find(&mut db, &permit.workspace, env, &table).await?.definition;
    let column = column.map(|name| known_column(&table, &name)).transpose()?;
    let model = Model::load(&mut db, &permit, env).await?;
    drop(db);

    let focus = [Place::Table(model.world.qualified(&table.name))];
    let depths = [(Way::Up, upstream), (Way::Down, downstream)];
    let depths = depths.map(|(way, depth)| (way, depth.unwrap_or(DEFAULT_DEPTH)));
    let (links, is_partial) = match at_once.unwrap_or_default() {
        true => model.at_hand(&control, &permit, &focus, depths),
        false => (model.around(&control, &permit, &focus, depths).await?.links, false),
    };
    let mut drawing = Drawing::new(&permit.workspace, &model.world, &links);
    drawing.add_table(&focus[0], 0);
    let mut steps = Vec::new();
    for (way, depth) in depths {
        let network = Network::new(&links, way);
        let drawn = drawing.add_side(&network, way, &focus, depth);
        match &column {
            Some(column) => {
                let start = vec![(focus[0].clone(), column.clone())];
                steps.extend(network.paths(&model.world, start, |it| drawn.contains(&it))?);
            }
            None => {
                for (index, _) in network.onward(&focus[0]).filter(|it| drawn.contains(&it.0)) {
                    let edges = links[index].edges(&model.world)?.into_iter();
                    steps.extend(edges.map(|(from, to, how)| (index, from, to, how)));
                }
            }
        }
    }
    Ok(drawing.finish(steps, is_partial))
}

fn known_column(table: &TableDefinition, name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let names = || table.all_columns().map(|column| column.name.as_str());
    if names().any(|known| known == name) {
        return Ok(name);
    }
    Err(Problem::not_found("column", format!("{}.{name}", table.name))
        .fix("Name one of the table's columns.")
        .suggest(&name, names())
        .field("column"))
}

struct Drawing<'a> {
    scope: &'a Scope,
    world: &'a World,
    links: &'a [Link],
    tables: Vec<LineageTable>,
    places: HashMap<Place, u32>,
    drawn: BTreeSet<usize>,
}

impl<'a> Drawing<'a> {
    fn new(scope: &'a Scope, world: &'a World, links: &'a [Link]) -> Self {
        let (tables, places, drawn) = Default::default();
        Self { scope, world, links, tables, places, drawn }
    }

    /// Draws what lies one way, and gives its links. Each way may take half of the graph's room.
    fn add_side(
        &mut self,
        network: &Network,
        way: Way,
        focus: &[Place],
        depth: u32,
    ) -> HashSet<usize> {
        let mut reached = network.reach(focus, depth);
        reached.truncate(MAX_GRAPH_TABLES / 2);
        let sign = if way == Way::Up { -1 } else { 1 };
        reached.iter().for_each(|(place, distance)| self.add_table(place, sign * *distance as i32));
        let inside: HashSet<_> = reached.iter().map(|(place, _)| place).collect();
        let mut drawn = HashSet::new();
        for (place, _) in &reached {
            for (index, next) in network.onward(place) {
                if inside.contains(next) {
                    drawn.insert(index);
                } else {
                    self.tables[self.places[place] as usize].has_more = true;
                }
            }
        }
        self.drawn.extend(&drawn);
        drawn
    }

    fn add_table(&mut self, place: &Place, distance: i32) {
        if self.places.contains_key(place) {
            return;
        }
        self.places.insert(place.clone(), self.tables.len() as u32);
        let (kind, env, place, name) = match place {
            Place::Table(full) => {
                let (schema, name) = full.split_once('.').unwrap_or(("", full));
                let (kind, env) = self.kind_of(full, schema);
                (kind, env, schema, name)
            }
            Place::External { source, object } => {
                (LineageKind::External, None, &**source, &**object)
            }
            Place::Elsewhere(Way::Up) => (LineageKind::Foreign, None, "", "From other workspaces"),
            Place::Elsewhere(Way::Down) => (LineageKind::Foreign, None, "", "Other workspaces"),
        };
        let name = if kind == LineageKind::Absent { undated(name) } else { name.into() };
        let place = place.into();
        self.tables.push(LineageTable { kind, place, name, env, distance, has_more: false });
    }

    fn kind_of(&self, table: &str, schema: &str) -> (LineageKind, Option<Env>) {
        let Some(known) = self.world.tables.get(table) else {
            let is_own = Env::ALL.iter().any(|&env| self.scope.schema(env) == schema);
            return (if is_own { LineageKind::Absent } else { LineageKind::Foreign }, None);
        };
        let kind = match (known.capture, &known.table.definition.view) {
            (Some(_), _) => LineageKind::Captured,
            (_, Some(_)) => LineageKind::View,
            _ => LineageKind::Table,
        };
        (kind, Some(known.env))
    }

    /// Of several links between two tables or two columns, it makes one.
    fn finish(self, steps: Vec<Step>, is_partial: bool) -> LineageGraph {
        let ends = |link: &Link| (self.places[&link.from], self.places[&link.to]);
        let mut joined = BTreeMap::new();
        for link in self.drawn.iter().map(|&it| &self.links[it]).filter(|it| it.from != it.to) {
            let (carriers, is_planned) =
                joined.entry(ends(link)).or_insert((BTreeSet::<&Carrier>::new(), true));
            carriers.extend(link.carrier.as_ref());
            *is_planned &= link.is_planned;
        }
        let links = joined.into_iter().map(|((from, to), (carriers, is_planned))| LineageLink {
            from,
            to,
            carriers: carriers.into_iter().cloned().collect(),
            is_planned,
        });
        let mut columns = BTreeMap::new();
        for (index, from_column, to_column, derivation) in steps {
            let (from, to) = ends(&self.links[index]);
            let known = columns.entry((from, from_column, to, to_column)).or_insert(derivation);
            *known = derivation.max(*known);
        }
        let columns =
            columns.into_iter().map(|((from, from_column, to, to_column), derivation)| {
                ColumnLink { from, from_column, to, to_column, derivation }
            });
        let (links, columns) = (links.collect(), columns.collect());
        LineageGraph { links, columns, tables: self.tables, is_partial }
    }
}
