//! The statements that add, empty, rename and drop partitions.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray},
    compute::cast,
    datatypes::Int64Type,
};
use datafusion::{
    datasource::{MemTable, provider_as_source},
    logical_expr::LogicalPlanBuilder,
    sql::sqlparser::ast::Expr,
};
use headrace_api::{
    Problem, Result,
    history::Operation,
    job::{CatalogChange, Intent, LevelFilter, Replace, TableRef, TableState, TableWrite},
    problem::{OrInternal, Position},
    table::{Partition, PartitionPart, PartitionValues},
};

use super::{Outcome, Run, spool::Batches};
use crate::{
    sql::{
        errors::{Planned, near},
        run::{
            engine::Sink,
            insert::{Files, place},
        },
        syntax::{Name, Pick, tree},
    },
    text::shortened,
    types::arrow_type,
};

const PARTITIONS: &str = "@partitions";
const INDEX: &str = "Index";

impl Run<'_> {
    pub(super) async fn add_partitions(
        &self,
        name: &Name,
        picks: Vec<Pick>,
        if_not_exists: bool,
    ) -> Result<Outcome> {
        let table = self.stored_table(name, Intent::Write).await?.table;
        let mut known = self.present(&table).await?;
        let mut partitions = Vec::new();
        for pick in picks {
            let values = whole(&table, &pick)?;
            if known.insert(values.clone()) {
                partitions.push(values);
            } else if !if_not_exists {
                return Err(exists(&table, &values).fix("Write ADD IF NOT EXISTS.").at(pick.at));
            }
        }
        if partitions.is_empty() {
            return Ok(Outcome::said(format!("`{}` has no partition to add.", table.full_name())));
        }
        let message = format!("Added {}.", place(&table, &partitions));
        let change =
            CatalogChange::AddPartitions { table: table.id, layout: table.layout, partitions };
        self.commit(vec![change], name.at, message).await
    }

    pub(super) async fn drop_partitions(
        &mut self,
        name: &Name,
        picks: Vec<Pick>,
        if_exists: bool,
    ) -> Result<Outcome> {
        let table = self.stored_table(name, Intent::Write).await?.table;
        let partitions = values(self.picked(&table, picks, !if_exists).await?);
        if partitions.is_empty() {
            return Ok(Outcome::said(format!("`{}` has no such partition.", table.full_name())));
        }
        let message = format!("Dropped {}.", place(&table, &partitions));
        let change =
            CatalogChange::DropPartitions { table: table.id, layout: table.layout, partitions };
        self.commit(vec![change], name.at, message).await
    }

    /// The partitions stay.
    pub(super) async fn truncate(&mut self, name: &Name, picks: Vec<Pick>) -> Result<Outcome> {
        let table = self.stored_table(name, Intent::Write).await?.table;
        let (replace, partitions, emptied) = if picks.is_empty() {
            let all = self.session.catalog.list_partitions(table.id).await?;
            (Replace::Table, values(all), format!("`{}`", table.full_name()))
        } else {
            let partitions = values(self.picked(&table, picks, true).await?);
            let emptied = place(&table, &partitions);
            (Replace::Partitions, partitions, emptied)
        };
        let write =
            TableWrite { partitions, ..TableWrite::new(&table, Operation::Truncate, replace) };
        self.commit(vec![CatalogChange::Write(write)], name.at, format!("Emptied {emptied}.")).await
    }

    pub(super) async fn rename_partition(
        &mut self,
        name: &Name,
        from: Pick,
        to: Pick,
    ) -> Result<Outcome> {
        let TableState { table, version, .. } = self.stored_table(name, Intent::Modify).await?;
        let (old, new) = (whole(&table, &from)?, whole(&table, &to)?);
        let picked = self.picked(&table, vec![from], true).await?;
        if self.present(&table).await?.contains(&new) {
            return Err(exists(&table, &new).fix("Drop it first.").at(to.at));
        }
        if !self.is_real() {
            return Ok(Outcome::default());
        }
        let levels = old.iter().map(|value| LevelFilter::OneOf(vec![value.clone()])).collect();
        let moved = self.session.catalog.list_files(table.id, version, levels).await?;
        let mut files = Files::new(self.session.storage, self.session.job, &table, new.clone());
        let copied = self.blocking(move |step| {
            moved.iter().try_for_each(|file| files.copy(file, None, step))?;
            files.finish().map(|()| files.files)
        });
        let label = table.definition.partition_label(&new);
        let message = format!("Renamed {} to {label}.", place(&table, std::slice::from_ref(&old)));
        // Both count as overwritten, so that a write to either in the meantime isn't lost.
        let write = TableWrite {
            read_version: Some(version),
            partitions: vec![old.clone(), new.clone()],
            files: copied.await?,
            ..TableWrite::new(&table, Operation::Overwrite, Replace::Partitions)
        };
        let (table, layout, partitions) = (table.id, table.layout, vec![old]);
        let drop = CatalogChange::DropPartitions { table, layout, partitions };
        let mut changes = vec![CatalogChange::Write(write), drop];
        if picked.iter().any(|it| it.lifecycle_disabled) {
            let partitions = Some(vec![new]);
            changes.push(CatalogChange::SwitchLifecycle { table, partitions, disabled: true });
        }
        self.commit(changes, name.at, message).await
    }

    pub(super) async fn switch_lifecycle(
        &mut self,
        name: &Name,
        picks: Vec<Pick>,
        disabled: bool,
    ) -> Result<Outcome> {
        let table = self.stored_table(name, Intent::Write).await?.table;
        let (partitions, place) = self.table_or_partitions(&table, picks).await?;
        let verb = if disabled { "Disabled" } else { "Enabled" };
        let change = CatalogChange::SwitchLifecycle { table: table.id, partitions, disabled };
        self.commit(vec![change], name.at, format!("{verb} the lifecycle of {place}.")).await
    }

    pub(super) async fn touch(&mut self, name: &Name, picks: Vec<Pick>) -> Result<Outcome> {
        let table = self.stored_table(name, Intent::Write).await?.table;
        let (partitions, place) = self.table_or_partitions(&table, picks).await?;
        let write = TableWrite::new(&table, Operation::Append, Replace::Nothing);
        let partitions = match partitions {
            Some(picked) => picked,
            None => values(self.session.catalog.list_partitions(table.id).await?),
        };
        let write = TableWrite { partitions, ..write };
        let message = format!("Marked {place} as just written.");
        // It changes no row, so there is nothing for quality rules to check.
        let result = self.result(Outcome::said(message.clone()));
        let touched = self.session.catalog.apply(vec![CatalogChange::Write(write)], result).await;
        touched.map(|_| Outcome::said(message)).map_err(near(name.at))
    }

    async fn table_or_partitions(
        &mut self,
        table: &TableRef,
        picks: Vec<Pick>,
    ) -> Result<(Option<Vec<PartitionValues>>, String)> {
        if picks.is_empty() {
            return Ok((None, format!("`{}`", table.full_name())));
        }
        let partitions = values(self.picked(table, picks, true).await?);
        let place = place(table, &partitions);
        Ok((Some(partitions), place))
    }

    /// A check can't know which partitions earlier statements would leave, so it sees none.
    async fn present(&self, table: &TableRef) -> Result<HashSet<PartitionValues>> {
        if !self.is_real() {
            return Ok(HashSet::new());
        }
        Ok(self
            .session
            .catalog
            .list_partitions(table.id)
            .await?
            .into_iter()
            .map(|it| it.values)
            .collect())
    }

    /// The partitions that any of `picks` chooses, in order. Without picks, all.
    pub(super) async fn picked(
        &mut self,
        table: &TableRef,
        picks: Vec<Pick>,
        must_exist: bool,
    ) -> Result<Vec<Partition>> {
        check_partitioned(table)?;
        let mut all = self.session.catalog.list_partitions(table.id).await?;
        all.sort_by(|a, b| a.values.cmp(&b.values));
        if picks.is_empty() {
            return Ok(all);
        }
        let mut chosen = BTreeSet::new();
        for Pick { values, conditions, at } in picks {
            let wanted = values.iter().map(|part| level_value(table, part));
            let wanted = wanted.collect::<Result<Vec<_>>>().map_err(near(at))?;
            let fits = |index: &usize| wanted.iter().all(|(at, it)| all[*index].values[*at] == *it);
            let mut found: Vec<_> = (0..all.len()).filter(fits).collect();
            let is_named = conditions.is_empty();
            if let Some(condition) = conditions.into_iter().reduce(tree::and) {
                found = self.passing(table, &all, &found, condition, at).await?;
            }
            if found.is_empty() && must_exist && self.is_real() {
                let parts: Vec<_> =
                    values.iter().map(|it| format!("{}={}", it.column, it.value)).collect();
                let problem = Problem::not_found("partition", shortened(&parts.join("/")));
                let message =
                    if is_named { problem.message } else { "No partition passes.".into() };
                return Err(Problem { message, ..problem }
                    .fix("SHOW PARTITIONS lists them.")
                    .at(at));
            }
            chosen.extend(found);
        }
        Ok(chosen.into_iter().map(|index| all[index].clone()).collect())
    }

    /// Those of the `candidates`, which are indexes into `all`, for which the condition holds.
    async fn passing(
        &mut self,
        table: &TableRef,
        all: &[Partition],
        candidates: &[usize],
        condition: Expr,
        at: Position,
    ) -> Result<Vec<usize>> {
        let indexes = Int64Array::from_iter_values(candidates.iter().map(|&index| index as i64));
        let mut columns = vec![(INDEX, Arc::new(indexes) as ArrayRef)];
        for (level, column) in table.definition.partition_columns.iter().enumerate() {
            let values = candidates.iter().map(|&index| &all[index].values[level]);
            let values =
                cast(&StringArray::from_iter_values(values), &arrow_type(&column.column_type));
            columns.push((&column.name, values.or_internal()?));
        }
        let rows = RecordBatch::try_from_iter(columns).or_internal()?;
        let rows = Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]]).planned()?);
        let rows = LogicalPlanBuilder::scan(PARTITIONS, provider_as_source(rows), None);
        self.given.insert(PARTITIONS.into(), rows.and_then(LogicalPlanBuilder::build).planned()?);

        let alias = &table.definition.name;
        let from = tree::alone(tree::table(PARTITIONS, Some(alias)));
        let mut select =
            tree::select(vec![tree::named(tree::column(alias, INDEX), "@0")], vec![from]);
        select.selection = Some(condition);
        let (plan, _) = self.plan(tree::query(None, select), None, at).await?;
        let Batches(passed) =
            self.drain("Choose partitions".into(), plan, Batches::default()).await?;
        let passed =
            passed.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
        Ok(passed.map(|&index| index as usize).collect())
    }
}

fn values(partitions: Vec<Partition>) -> Vec<PartitionValues> {
    partitions.into_iter().map(|partition| partition.values).collect()
}

fn check_partitioned(table: &TableRef) -> Result<()> {
    match table.definition.partition_columns.is_empty() {
        true => Err(Problem::invalid(format!("`{}` is not partitioned.", table.full_name()))),
        false => Ok(()),
    }
}

/// The one partition that a pick names down to its last level.
pub(super) fn whole(table: &TableRef, pick: &Pick) -> Result<PartitionValues> {
    check_partitioned(table).map_err(near(pick.at))?;
    if !pick.conditions.is_empty() {
        return Err(Problem::invalid("One partition is needed here, not a condition.")
            .fix("Give each partition column a constant.")
            .at(pick.at));
    }
    table.definition.resolve_partition(&pick.values).map_err(near(pick.at))
}

/// A part's level, and its value as stored.
fn level_value(table: &TableRef, part: &PartitionPart) -> Result<(usize, String)> {
    let (levels, name) = (&table.definition.partition_columns, &part.column);
    let level = levels.iter().position(|level| level.name == *name).ok_or_else(|| {
        let (name, table) = (shortened(name), &table.definition.name);
        Problem::invalid(format!("`{name}` is not a partition column of `{table}`."))
            .suggest(&name, levels.iter().map(|level| level.name.as_str()))
    })?;
    Ok((level, levels[level].partition_value(&part.value)?))
}

fn exists(table: &TableRef, values: &[String]) -> Problem {
    let label = table.definition.partition_label(values);
    Problem::conflict(format!("`{}` has the partition {label} already.", table.full_name()))
}
