//! Tables and the links between them, by name.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque, hash_map::Entry};

use headrace_api::{
    Result,
    lineage::{Carrier, ColumnEdge, ColumnKey, Dataset, Derivation},
    problem::OrInternal,
};

use super::world::World;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Place {
    /// Such as `shop.orders`.
    Table(String),
    External {
        source: String,
        object: String,
    },
    /// The tables on one side that are in workspaces which the caller is no member of.
    Elsewhere(Way),
}

impl Place {
    pub fn table_name(&self) -> Option<&str> {
        if let Self::Table(name) = self { Some(name) } else { None }
    }

    pub fn of(dataset: Dataset) -> Self {
        match dataset {
            Dataset::Table { name, .. } => Self::Table(name),
            Dataset::External { source, object } => Self::External { source, object },
        }
    }
}

#[derive(Clone)]
pub(super) enum Edges {
    /// As JSON, which is read only if they are wanted.
    Recorded(String),
    Known(Vec<ColumnEdge>),
}

#[derive(Clone)]
pub(super) struct Link {
    pub from: Place,
    pub to: Place,
    /// None in another workspace.
    pub carrier: Option<Carrier>,
    /// Only a node's code tells of it.
    pub is_planned: bool,
    pub edges: Edges,
}

impl Link {
    /// The names that the columns have now, without the edges of those that are dropped.
    pub fn edges(&self, world: &World) -> Result<Vec<(String, String, Derivation)>> {
        let edges = match &self.edges {
            Edges::Recorded(json) => serde_json::from_str(json).or_internal()?,
            Edges::Known(edges) => edges.clone(),
        };
        let namer = |place: &Place| {
            let known = place.table_name().and_then(|name| world.tables.get(name));
            let definition = known.map(|known| &known.table.definition);
            move |key: ColumnKey| {
                let Some(definition) = definition else { return Some(key.name) };
                let same = definition.all_columns().find(|it| it.id.is_some() && it.id == key.id);
                let namesake = || definition.all_columns().find(|it| it.name == key.name);
                same.or_else(namesake).map(|column| column.name.clone())
            }
        };
        let (from, to) = (namer(&self.from), namer(&self.to));
        let named = |edge: ColumnEdge| Some((from(edge.from)?, to(edge.to)?, edge.derivation));
        Ok(edges.into_iter().filter_map(named).collect())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Way {
    Up,
    Down,
}

impl Way {
    /// The end that a walk this way comes from, and the one that it goes to.
    pub fn ends<T>(self, from: T, to: T) -> (T, T) {
        if self == Self::Down { (from, to) } else { (to, from) }
    }
}

/// The links, by the place from which a walk of one way takes them.
pub(super) struct Network<'a> {
    way: Way,
    links: &'a [Link],
    leaving: HashMap<&'a Place, Vec<usize>>,
}

/// A link by its index, with the names of two columns that it joins.
pub(super) type Step = (usize, String, String, Derivation);

impl<'a> Network<'a> {
    pub fn new(links: &'a [Link], way: Way) -> Self {
        let mut leaving = HashMap::<_, Vec<_>>::new();
        for (index, link) in links.iter().enumerate() {
            leaving.entry(way.ends(&link.from, &link.to).0).or_default().push(index);
        }
        Self { way, links, leaving }
    }

    /// Each link that leaves a place, with the place that it leads to.
    pub fn onward(&self, place: &Place) -> impl Iterator<Item = (usize, &'a Place)> {
        let (way, links) = (self.way, self.links);
        let leaving = self.leaving.get(place).into_iter().flatten();
        leaving.map(move |&index| (index, way.ends(&links[index].from, &links[index].to).1))
    }

    /// The places within `depth` steps of the starts, each with its distance, the nearest first.
    pub fn reach(&self, starts: &[Place], depth: u32) -> Vec<(Place, u32)> {
        let mut seen: HashSet<&Place> = starts.iter().collect();
        let mut queue: VecDeque<_> = starts.iter().map(|start| (start, 0)).collect();
        let mut reached = Vec::new();
        while let Some((place, distance)) = queue.pop_front() {
            reached.push((place.clone(), distance));
            if distance < depth {
                let next: BTreeSet<_> = self.onward(place).map(|(_, next)| next).collect();
                queue.extend(
                    next.into_iter().filter(|it| seen.insert(it)).map(|it| (it, distance + 1)),
                );
            }
        }
        reached
    }

    /// Every step of the paths that begin at the given columns, over the links that are `wanted`.
    pub fn paths(
        &self,
        world: &World,
        starts: Vec<(Place, String)>,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Step>> {
        let mut seen: HashSet<_> = starts.iter().cloned().collect();
        let (mut open, mut steps, mut parsed) = (starts, Vec::new(), HashMap::new());
        while let Some((place, column)) = open.pop() {
            for (index, next) in self.onward(&place).filter(|(index, _)| wanted(*index)) {
                if let Entry::Vacant(entry) = parsed.entry(index) {
                    entry.insert(self.links[index].edges(world)?);
                }
                for (from, to, derivation) in &parsed[&index] {
                    let (here, there) = self.way.ends(from, to);
                    if *here == column {
                        steps.push((index, from.clone(), to.clone(), *derivation));
                        let reached = (next.clone(), there.clone());
                        open.extend(seen.insert(reached.clone()).then_some(reached));
                    }
                }
            }
        }
        Ok(steps)
    }
}
