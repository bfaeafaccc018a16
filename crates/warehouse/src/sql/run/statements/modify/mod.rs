//! `UPDATE`, `DELETE` and `MERGE`.
//!
//! One query finds the rows that change, each with its file and its number there. Only those files
//! are then read again, to copy the rows that stay.

mod changes;
mod query;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::{
    datasource::provider_as_source,
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit, when},
};
use headrace_api::{
    Problem, Result,
    history::Operation,
    job::{CatalogChange, Intent, Replace, TableSnapshot, TableState, TableWrite},
    problem::Position,
    words::{count, grouped},
};

use self::{
    changes::{Changes, Counts},
    query::{CLAUSE, Search, Stored, TARGET},
};
use super::{Outcome, Run};
use crate::sql::{
    errors::{Planned, near},
    inline::is_random,
    run::insert::Files,
    scan::Table,
    syntax::Modify,
    typing::{Binder, Typed},
};

impl Run<'_> {
    pub(super) async fn modify(&mut self, mut modify: Modify, at: Position) -> Result<Outcome> {
        let (session, operation, name) = (self.session, modify.operation, modify.table.clone());
        self.stored_table(&name, Intent::Modify).await?;
        let TableState { table, version, .. } = self.described(&name, Intent::Read).await?;
        for clause in &mut modify.clauses {
            self.inline_functions(&mut clause.condition, None).await?;
            if is_random(&clause.condition) {
                return Err(Problem::invalid("The condition of a WHEN can't be random.")
                    .fix("Compute the random value as a column of the source.")
                    .at(clause.at));
            }
        }
        let Search { query, stored, effects } = Search::new(&table.definition, modify)?;

        let files = session.catalog.list_files(table.id, version, Vec::new()).await?;
        let snapshot = TableSnapshot {
            table: table.clone(),
            version,
            partitions: Vec::new(),
            files: files.clone(),
            sight: Default::default(),
        };
        let target = provider_as_source(Arc::new(Table::numbered(session.storage, snapshot)));
        let target = LogicalPlanBuilder::scan(table.definition.name.as_str(), target, None);
        self.given.insert(TARGET.into(), target.and_then(LogicalPlanBuilder::build).planned()?);
        let (rows, mut sources) = self.plan_traced(query, None, at).await?;
        sources.decide_by(CLAUSE);
        let filled = stored.iter().enumerate();
        let filled: Vec<_> =
            filled.filter_map(|(at, it)| Some((at, &it.as_ref()?.column))).collect();
        let lineage = self.inflows(&table, &sources, &filled)?;
        let rows = converted(rows, &stored, self.binder(at))?;

        let written = Files::new(session.storage, session.job, &table, Vec::new());
        let changes = Changes::new(files, effects, written, session.stop.clone());
        let aim = format!("Change rows of `{}`, and rewrite their files", table.full_name());
        let changes = self.drain(aim, rows, changes).await?;
        let message = summary(operation, changes.counts, &table.full_name());
        if changes.counts == Counts::default() {
            return Ok(Outcome::said(message));
        }
        let write = TableWrite::new(&table, operation, Replace::Files);
        let write =
            changes.into_write(TableWrite { read_version: Some(version), lineage, ..write });
        self.commit(vec![CatalogChange::Write(write)], name.at, message).await
    }
}

/// Keeps the rows that a clause takes, and converts each new value only in its clause's rows.
fn converted(rows: LogicalPlan, stored: &[Option<Stored>], binder: Binder) -> Result<LogicalPlan> {
    let schema = rows.schema().clone();
    let found = |index| Expr::from(schema.qualified_field(index));
    let columns = stored.iter().enumerate().map(|(index, stored)| {
        let value = match stored {
            None if index == CLAUSE => cast(found(index), DataType::Int64),
            None => found(index),
            Some(Stored { clause, column, at }) => {
                let value = Typed::of(found(index), &schema)?;
                let value = Binder { at: *at, ..binder }.store(value, column).map_err(near(*at))?;
                let applies = cast(found(CLAUSE), DataType::Int64).eq(lit(*clause as i64));
                when(applies, value).end().planned()?
            }
        };
        Ok(value.alias(schema.field(index).name()))
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let taken = LogicalPlanBuilder::from(rows).filter(found(CLAUSE).is_not_null());
    taken.and_then(|rows| rows.project(columns)?.build()).planned()
}

fn summary(operation: Operation, counts: Counts, table: &str) -> String {
    let Counts { inserted, updated, deleted } = counts;
    match operation {
        Operation::Update => format!("Updated {} of `{table}`.", count(updated, "row")),
        Operation::Delete => format!("Deleted {} of `{table}`.", count(deleted, "row")),
        _ => {
            let [inserted, updated, deleted] = [inserted, updated, deleted].map(grouped);
            format!(
                "Merged into `{table}`: {inserted} inserted, {updated} updated, {deleted} deleted."
            )
        }
    }
}
