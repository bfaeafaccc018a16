//! What a change of a table or a workflow would break.
//!
//! The code downstream is planned as things are and as they would be, and the plans are compared.

mod deploy;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use deploy::of_deployment;
use headrace_api::{
    Env, Problem, Result,
    lineage::{Breakage, ColumnKey, Impact, Trace},
    table::{Column, TableDefinition},
    words::joined,
};

use super::{
    model::{Model, Surroundings},
    network::{Link, Network, Place, Way},
    subjects::Subject,
    traces,
    world::World,
};
use crate::{Control, access::Permit};

const DOWNSTREAM: [(Way, u32); 2] = [(Way::Up, 0), (Way::Down, u32::MAX)];

/// What becomes of columns, by `schema.table` and name, in words that follow "which".
type Fates = BTreeMap<(String, String), String>;

/// A plan is of use even where its impact can't be worked out.
fn or_unknown(impact: Result<Impact>) -> Impact {
    let unknown = |problem: Problem| Impact { unknown: Some(problem.message), ..Impact::default() };
    impact.unwrap_or_else(unknown)
}

/// The caller holds no transaction.
pub(crate) async fn of_commit(
    control: &Control,
    permit: &Permit,
    env: Env,
    before: Option<&TableDefinition>,
    after: &TableDefinition,
) -> Impact {
    let shape = |table: &TableDefinition| {
        let columns = table.all_columns().map(|it| (it.name.clone(), it.column_type.clone()));
        (columns.collect::<Vec<_>>(), table.columns.len(), table.view.clone())
    };
    match before.filter(|before| shape(before) != shape(after)) {
        Some(before) => or_unknown(commit(control, permit, env, before, after).await),
        None => Impact::default(),
    }
}

async fn commit(
    control: &Control,
    permit: &Permit,
    env: Env,
    before: &TableDefinition,
    after: &TableDefinition,
) -> Result<Impact> {
    let model = Model::load(&mut *control.store.read().await?, permit, env).await?;
    let (table, mut world) = (model.world.qualified(&after.name), model.world.clone());
    world.define(&model.world.schema, after.clone())?;
    let fates = fates(&table, before, after);
    let changed = [Place::Table(table)];
    let mut around = model.around(control, permit, &changed, DOWNSTREAM).await?;
    // A view that is the one to change is no victim of that.
    around.traced.retain(|(it, _)| it.carrier.workflow.is_some() || it.carrier.name != after.name);
    let mut review = Review { fates, reshaped: changed.into(), ..Review::default() };
    review.compare(control, permit, &around, &world).await?;
    review.finish(&model.world, &around)
}

/// Columns are matched by their ids, and where there are none by their names.
fn fates(table: &str, before: &TableDefinition, after: &TableDefinition) -> Fates {
    let fate = |old: &Column| {
        let is_it = |new: &&Column| new.id.map_or(new.name == old.name, |id| Some(id) == old.id);
        let namesake = || after.all_columns().find(|new| new.name == old.name);
        let fate = match after.all_columns().find(is_it) {
            None if namesake().is_some() => "is replaced by a new column".into(),
            None => "is dropped".into(),
            Some(new) if new.name != old.name => format!("is renamed to `{}`", new.name),
            Some(new) if new.column_type != old.column_type => {
                format!("changes from {} to {}", old.column_type, new.column_type)
            }
            Some(_) => return None,
        };
        Some(((table.into(), old.name.clone()), fate))
    };
    before.all_columns().filter_map(fate).collect()
}

#[derive(Default)]
struct Review {
    fates: Fates,
    /// A table that changes, even if none of its columns has a fate.
    reshaped: BTreeSet<Place>,
    breaks: Vec<Breakage>,
    /// The columns that would no longer get the values that they do.
    spoiled: BTreeSet<(Place, String)>,
}

impl Review {
    /// Plans the same code again in the world as it would be.
    async fn compare(
        &mut self,
        control: &Control,
        permit: &Permit,
        around: &Surroundings<'_>,
        world: &World,
    ) -> Result<()> {
        let subjects: Vec<_> = around.traced.iter().map(|(subject, _)| *subject).collect();
        let later = traces::of(control, permit, world, &subjects).await?;
        for ((subject, before), after) in around.traced.iter().zip(later) {
            let mistake = after.mistakes.iter().find(|it| !before.mistakes.contains(it));
            let moved = if mistake.is_some() { Vec::new() } else { moved(before, &after) };
            if mistake.is_some() {
                self.spoiled.extend(filled(before));
            }
            let reason = self.changed_reads(before).or_else(|| mistake.map(would_fail));
            let reason = reason.or_else(|| moved_to_others(&moved));
            self.spoiled.extend(moved);
            reason.into_iter().for_each(|reason| self.add(subject, reason));
        }
        Ok(())
    }

    fn add(&mut self, subject: &Subject, reason: String) {
        self.breaks.push(Breakage { what: subject.carrier.clone(), reason });
    }

    fn changed_reads(&self, trace: &Trace) -> Option<String> {
        let changed = trace.reads.iter().collect::<BTreeSet<_>>().into_iter().filter_map(|read| {
            Some(format!("It reads `{}.{}`, which {}.", read.0, read.1, self.fates.get(read)?))
        });
        Some(changed.collect::<Vec<_>>().join(" ")).filter(|reasons| !reasons.is_empty())
    }

    fn finish(self, world: &World, around: &Surroundings) -> Result<Impact> {
        let Self { fates, mut reshaped, breaks, mut spoiled } = self;
        reshaped.extend(fates.keys().map(|(table, _)| Place::Table(table.clone())));
        let unknown = not_compared(world, around, &reshaped, &breaks);
        let changed = fates.into_keys().map(|(table, column)| (Place::Table(table), column));
        let changed: BTreeSet<_> = changed.collect();
        let starts = changed.union(&spoiled).cloned().collect();
        let steps = Network::new(&around.links, Way::Down).paths(world, starts, |_| true)?;
        spoiled
            .extend(steps.into_iter().map(|(link, _, to, _)| (around.links[link].to.clone(), to)));
        let columns = spoiled.difference(&changed).filter_map(column_name).collect();
        Ok(Impact { breaks, columns, unknown })
    }
}

/// Names the code that uses a changing table and has no plan to compare, so that silence means safety.
fn not_compared(
    world: &World,
    around: &Surroundings,
    changing: &BTreeSet<Place>,
    breaks: &[Breakage],
) -> Option<String> {
    let unplanned = around.traced.iter().filter(|(subject, trace)| {
        (subject.code.is_none() || !trace.mistakes.is_empty())
            && subject.reads.iter().chain(&subject.writes).any(|place| changing.contains(place))
            && !breaks.iter().any(|it| it.what == subject.carrier)
    });
    let mut names = BTreeSet::from_iter(unplanned.map(|(subject, _)| subject.carrier.to_string()));
    let leaves = |link: &Link| {
        let is_own = link.to.table_name().is_some_and(|name| world.tables.contains_key(name));
        link.carrier.is_none() && !is_own && changing.contains(&link.from)
    };
    names.extend(around.links.iter().any(leaves).then(|| "what other workspaces run".into()));
    (!names.is_empty())
        .then(|| format!("Check by hand what can't be planned here: {}.", joined(names, "and")))
}

fn column_name((place, column): &(Place, String)) -> Option<String> {
    match place {
        Place::Table(table) => Some(format!("{table}.{column}")),
        Place::External { source, object } => Some(format!("{source}:{object}.{column}")),
        Place::Elsewhere(_) => None,
    }
}

fn listed<'a>(columns: impl IntoIterator<Item = &'a (Place, String)>) -> String {
    joined(columns.into_iter().filter_map(column_name).map(|name| format!("`{name}`")), "and")
}

fn would_fail(mistake: &Problem) -> String {
    format!("It would fail: {}", mistake.message)
}

/// The columns of tables that the code gives a value.
fn filled(trace: &Trace) -> impl Iterator<Item = (Place, String)> {
    trace.outflows.iter().filter(|it| it.to.table_name().is_some()).flat_map(|outflow| {
        outflow.filled.iter().map(|column| (Place::of(outflow.to.clone()), column.clone()))
    })
}

/// The columns that would get their values from others than now, as columns go by position.
fn moved(before: &Trace, after: &Trace) -> Vec<(Place, String)> {
    let identity = |key: &ColumnKey| key.id.map_or_else(|| key.name.clone(), |id| id.to_string());
    let edges = |trace: &Trace| {
        let mut edges = BTreeMap::new();
        for outflow in &trace.outflows {
            let inflows = outflow.inflows.iter().filter(|inflow| !inflow.behind_view);
            for edge in inflows.flat_map(|inflow| &inflow.edges) {
                let key = (Place::of(outflow.to.clone()), identity(&edge.from), identity(&edge.to));
                edges.insert(key, edge.to.name.clone());
            }
        }
        edges
    };
    let later = edges(after);
    let gone = edges(before).into_iter().filter(|(edge, _)| !later.contains_key(edge));
    let gone: BTreeSet<_> = gone.map(|((place, ..), column)| (place, column)).collect();
    gone.into_iter().collect()
}

fn moved_to_others(moved: &[(Place, String)]) -> Option<String> {
    (!moved.is_empty()).then(|| format!("It would no longer fill {} as it does.", listed(moved)))
}
