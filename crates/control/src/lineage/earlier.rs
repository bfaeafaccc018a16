//! Gives links to the tables that were written before writes recorded any, so that masks reach them.
//!
//! All the code that is still stored is planned once. It knows tables and columns only by name.

use std::collections::{BTreeMap, HashMap, HashSet};

use headrace_api::{
    Env, Result, Uuid,
    lineage::{ColumnEdge, ColumnKey, Dataset, Derivation, Inflow, Trace},
    table::TableDefinition,
};

use super::{links, network::Place, subjects::Subject, surviving, traces, world::World};
use crate::{Control, access::Permit};

/// How long a chain of tables is followed, of which each is gone and was made from the last.
const MAX_ROUNDS: usize = 8;

/// By the names of two tables, and then of a column of each.
type Flows = BTreeMap<(String, String), BTreeMap<(String, String), Derivation>>;

pub(crate) async fn link_all_earlier(control: &Control) -> Result<()> {
    let waiting = sql!("SELECT DISTINCT workspace_id FROM unlinked_tables");
    let waiting: Vec<Uuid> = waiting.column(&mut *control.store.read().await?).await?;
    let mut outcome = Ok(());
    for workspace in waiting {
        outcome = outcome.and(link_earlier(control, workspace).await);
    }
    outcome
}

/// Does nothing the second time. The caller holds no transaction.
pub(crate) async fn link_earlier(control: &Control, workspace: Uuid) -> Result<()> {
    let mut db = control.store.read().await?;
    let unlinked = sql!("SELECT table_id FROM unlinked_tables WHERE workspace_id = $1", workspace);
    let unlinked = HashSet::<Uuid>::from_iter(unlinked.column::<Uuid>(&mut db).await?);
    if unlinked.is_empty() {
        return Ok(());
    }
    let permit = Permit::for_upkeep(&mut db, workspace).await?;
    drop(db);
    let mut inflows = Vec::new();
    for &env in Env::ALL {
        let world = World::load(&mut *control.store.read().await?, &permit.workspace, env).await?;
        let subjects = surviving::writers(control, &permit.workspace, &world).await?;
        let flows = planned(control, &permit, &world, &subjects).await?;
        inflows.extend(by_ids(&world, &unlinked, with_days(&world, flows)));
    }
    let mut db = control.store.write().await?;
    for (table, inflow) in inflows {
        links::add_undrawn(&mut db, table, &inflow).await?;
    }
    sql!("DELETE FROM unlinked_tables WHERE workspace_id = $1", workspace).run(&mut db).await?;
    db.commit().await
}

async fn planned(
    control: &Control,
    permit: &Permit,
    world: &World,
    subjects: &[Subject],
) -> Result<Flows> {
    let (mut world, subjects) = (world.clone(), Vec::from_iter(subjects));
    let mut traces = traces::of(control, permit, &world, &subjects).await?;
    for _ in 0..MAX_ROUNDS {
        let made = traces.iter().flat_map(|trace| &trace.creates);
        let made: HashMap<_, _> =
            made.map(|(schema, it)| (format!("{schema}.{}", it.name), it)).collect();
        let failed = traces.iter().filter(|trace| !trace.mistakes.is_empty());
        let mut has_grown = false;
        for name in HashSet::<&String>::from_iter(failed.flat_map(|trace| &trace.consulted)) {
            let latest = || days_of(&world, name).into_iter().max_by_key(|it| it.0);
            if !world.tables.contains_key(name)
                && let Some((schema, bare)) = name.split_once('.')
                && let Some(model) = made.get(name).copied().or_else(|| Some(latest()?.1))
            {
                let definition = TableDefinition { name: bare.into(), ..model.clone() };
                has_grown |= world.define(schema, definition)?;
            }
        }
        if !has_grown {
            break;
        }
        traces = traces::of(control, permit, &world, &subjects).await?;
    }
    let mut flows = Flows::new();
    for (subject, trace) in subjects.into_iter().zip(traces) {
        for outflow in &trace.outflows {
            for Inflow { from, edges, .. } in &outflow.inflows {
                let Some(ends) = from.table_name().zip(outflow.to.table_name()) else { continue };
                for ColumnEdge { from, to, derivation } in edges {
                    add(&mut flows, ends, (&from.name, &to.name), *derivation);
                }
            }
        }
        guess(&mut flows, &world, subject, &trace);
    }
    Ok(flows)
}

fn add(flows: &mut Flows, tables: (&str, &str), columns: (&str, &str), how: Derivation) {
    let edges = flows.entry((tables.0.into(), tables.1.into())).or_default();
    let known = edges.entry((columns.0.into(), columns.1.into())).or_insert(how);
    *known = how.max(*known);
}

fn add_namesakes(flows: &mut Flows, tables: (&str, &str), of: &TableDefinition, how: Derivation) {
    of.all_columns().for_each(|column| add(flows, tables, (&column.name, &column.name), how));
}

/// Where a statement can no longer be planned, or a table gets its name by a rename, each column
/// is taken to come from those of its name.
fn guess(flows: &mut Flows, world: &World, subject: &Subject, trace: &Trace) {
    let filled = Vec::from_iter(trace.outflows.iter().filter_map(|it| it.to.table_name()));
    let is_made = |name: &str| {
        trace.creates.iter().any(|(schema, it)| name == format!("{schema}.{}", it.name))
    };
    let has_failed = !trace.mistakes.is_empty();
    let read = subject.reads.iter().filter_map(Place::table_name).filter(|_| has_failed);
    let is_passing = |name: &&str| !is_made(name) && !world.tables.contains_key(*name);
    let sources = Vec::from_iter(read.chain(filled.iter().copied().filter(is_passing)));
    for to in subject.writes.iter().filter_map(Place::table_name) {
        if let Some(known) = world.tables.get(to)
            && !filled.contains(&to)
            && (has_failed || is_made(to))
        {
            for from in &sources {
                add_namesakes(flows, (from, to), &known.table.definition, Derivation::Computed);
            }
        }
    }
}

/// The tables of all days, for a name that holds the date with which nodes are read.
fn days_of<'a>(world: &'a World, name: &str) -> Vec<(&'a String, &'a TableDefinition)> {
    if world.tables.contains_key(name) || !["2000", "2001"].iter().any(|year| name.contains(year)) {
        return Vec::new();
    }
    let shape = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "0");
    let days = world.tables.iter().filter(|(other, _)| shape(other) == shape(name));
    days.map(|(name, known)| (name, &known.table.definition)).collect()
}

/// Joins each day's table to the name that the code has for it.
fn with_days(world: &World, mut flows: Flows) -> Flows {
    let (read, written): (HashSet<_>, HashSet<_>) = flows.keys().cloned().unzip();
    for name in &read {
        for (day, definition) in days_of(world, name) {
            add_namesakes(&mut flows, (day, name), definition, Derivation::Copied);
        }
    }
    for name in &written {
        for (day, definition) in days_of(world, name) {
            add_namesakes(&mut flows, (name, day), definition, Derivation::Copied);
        }
    }
    flows
}

/// A table that is gone gets new ids, as values may have passed through it.
fn by_ids(world: &World, unlinked: &HashSet<Uuid>, flows: Flows) -> Vec<(Uuid, Inflow)> {
    let mut invented = HashMap::new();
    let mut id_of = |table: &str, column: Option<&str>| match (world.tables.get(table), column) {
        (Some(known), None) => Some(known.table.id),
        (Some(known), Some(name)) => {
            known.table.definition.all_columns().find(|it| it.name == name)?.id
        }
        (None, _) => {
            let place = (table.to_owned(), column.map(str::to_owned));
            Some(*invented.entry(place).or_insert_with(Uuid::now_v7))
        }
    };
    let mut inflows = Vec::new();
    for ((from, to), columns) in flows {
        let target = world.tables.get(&to).map(|known| &known.table);
        if target.is_some_and(|it| !unlinked.contains(&it.id) || it.definition.view.is_some()) {
            continue;
        }
        let edges = columns.into_iter().filter_map(|((read, written), derivation)| {
            let from = ColumnKey { id: Some(id_of(&from, Some(&read))?), name: read };
            let to = ColumnKey { id: Some(id_of(&to, Some(&written))?), name: written };
            Some(ColumnEdge { from, to, derivation })
        });
        let edges: Vec<_> = edges.collect();
        if let Some((id, table)) = id_of(&from, None).zip(id_of(&to, None)) {
            let from = Dataset::Table { id, name: from };
            inflows.push((table, Inflow { from, behind_view: false, edges }));
        }
    }
    inflows
}
