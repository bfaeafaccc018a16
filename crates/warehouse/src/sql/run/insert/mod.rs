//! `INSERT INTO` and `INSERT OVERWRITE`.

mod files;
mod shared;
mod target;

use std::collections::{BTreeMap, HashMap};

use datafusion::logical_expr::LogicalPlan;
use headrace_api::{
    Problem, Result, Uuid,
    history::Operation,
    job::{CatalogChange, Intent, Replace, TableRef, TableWrite},
    lineage::Inflow,
    problem::Position,
    table::PartitionValues,
    words::count,
};

pub(super) use self::{files::Files, target::Target};
use super::{Outcome, Run};
use crate::sql::{errors::near, syntax::Insert};

const MAX_APPENDED_PARTITIONS: u64 = 10_000;

/// One INSERT of a statement.
struct Output {
    table: TableRef,
    overwrite: bool,
    lineage: Vec<Inflow>,
    at: Position,
}

impl Run<'_> {
    /// Plans all the inserts, then runs each, and commits them together.
    pub(super) async fn insert(&mut self, inserts: Vec<Insert>, at: Position) -> Result<Outcome> {
        let first = inserts.first().map_or(at, |insert| insert.table.at);
        let mut planned = Vec::new();
        for insert in inserts {
            planned.push(self.plan_insert(insert, at).await?);
        }
        check_apart(planned.iter().map(|(output, _, files)| (output, files)))?;
        let mut staged = Vec::new();
        for (output, rows, files) in planned {
            let verb = if output.overwrite { "Overwrite" } else { "Add to" };
            let place = match Vec::from_iter(files.partitions.iter().cloned()) {
                named if named.is_empty() => {
                    format!("partitions of `{}`", output.table.full_name())
                }
                named => place(&output.table, &named),
            };
            staged.push((output, self.drain(format!("{verb} {place}"), rows, files).await?));
        }
        check_apart(staged.iter().map(|(output, files)| (output, files)))?;
        let message = staged.iter().map(summary).collect::<Vec<_>>().join(" ");
        self.commit(self.writes(staged), first, message).await
    }

    async fn plan_insert(
        &mut self,
        insert: Insert,
        at: Position,
    ) -> Result<(Output, LogicalPlan, Files)> {
        let table = self.stored_table(&insert.table, Intent::Write).await?.table;
        let mut target = Target::new(&table.definition, &insert).map_err(near(insert.table.at))?;
        let filled = (!insert.by_name).then_some(target.filled.as_slice());
        let (rows, sources) = self.plan_traced(insert.query, filled, at).await?;
        if insert.by_name {
            target.fill_by_name(&table.definition, &rows, insert.table.at)?;
        }
        let rows = target.shape(&table.definition, rows, self.binder(at))?;
        let filled: Vec<_> = target.filled.iter().enumerate().collect();
        let lineage = self.inflows(&table, &sources, &filled)?;
        let mut files = Files::new(self.session.storage, self.session.job, &table, target.fixed);
        if !insert.overwrite {
            files.most_partitions = MAX_APPENDED_PARTITIONS;
        }
        Ok((
            Output { table, overwrite: insert.overwrite, lineage, at: insert.table.at },
            rows,
            files,
        ))
    }

    /// A table's overwrites make one write, and its appends another that comes after it.
    fn writes(&self, staged: Vec<(Output, Files)>) -> Vec<CatalogChange> {
        let mut writes = BTreeMap::new();
        for (Output { table, overwrite, lineage, .. }, Files { partitions, files, .. }) in staged {
            let (operation, replace) = match (overwrite, table.definition.partition_columns.len()) {
                (false, _) => (Operation::Append, Replace::Nothing),
                (true, 0) => (Operation::Overwrite, Replace::Table),
                (true, _) => (Operation::Overwrite, Replace::Partitions),
            };
            let write = writes.entry((table.id, !overwrite));
            let write = write.or_insert_with(|| TableWrite::new(&table, operation, replace));
            write.partitions.extend(partitions.into_iter().filter(|values| !values.is_empty()));
            write.files.extend(files);
            write.lineage.extend(lineage);
        }
        let mut previous = None;
        let change = |mut write: TableWrite| {
            // The second write would find the table changed by the first.
            if previous.replace(write.table) != Some(write.table) {
                let earlier = self.names.read.get(&write.table).copied();
                write.read_version = earlier.or(self.pinned.read_version(write.table));
            }
            CatalogChange::Write(write)
        };
        writes.into_values().map(change).collect()
    }
}

/// No partition is written twice. An unpartitioned table may be, but only by adding to it.
fn check_apart<'a>(outputs: impl Iterator<Item = (&'a Output, &'a Files)>) -> Result<()> {
    let mut written = HashMap::<(Uuid, &PartitionValues), bool>::new();
    for (Output { table, overwrite, at, .. }, files) in outputs {
        for values in &files.partitions {
            let is_exclusive = *overwrite || !values.is_empty();
            let earlier = written.insert((table.id, values), is_exclusive);
            if earlier.is_some_and(|earlier| earlier || is_exclusive) {
                let problem = Problem::invalid(format!(
                    "Two INSERTs write one place in `{}`.",
                    table.full_name()
                ))
                .fix("Join them into one with UNION ALL.")
                .at(*at);
                return Err(match values.is_empty() {
                    true => problem,
                    false => problem.row_data(table.definition.partition_label(values)),
                });
            }
        }
    }
    Ok(())
}

/// Such as "the partition dt=20270101 of `shop.orders`".
pub(super) fn place(table: &TableRef, partitions: &[PartitionValues]) -> String {
    let part = match partitions {
        [values] if values.is_empty() => String::new(),
        [values] => format!("the partition {} of ", table.definition.partition_label(values)),
        _ => format!("{} of ", count(partitions.len() as u64, "partition")),
    };
    format!("{part}`{}`", table.full_name())
}

fn summary((output, files): &(Output, Files)) -> String {
    let rows = count(files.rows(), "row");
    let place = place(&output.table, &Vec::from_iter(files.partitions.iter().cloned()));
    match output.overwrite {
        true => format!("Overwrote {place} with {rows}."),
        false => format!("Added {rows} to {place}."),
    }
}
