//! Opens a query's tables, spells out its views, and plans it on them.

mod captured;
mod history;
mod partitions;
mod sighted;
mod views;

use std::{collections::HashMap, sync::Arc};

use chrono::DateTime;
use datafusion::{
    common::ScalarValue,
    logical_expr::LogicalPlan,
    sql::sqlparser::ast::{Query, TableVersion},
};
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{AsOf, Intent, Sight, TableName},
    problem::Position,
    table::{Column, ColumnType},
};

use super::Run;
use crate::sql::{
    errors::near,
    plan::forms::{Planner, Read, Reading, Setting, Source, reads},
    row_filter::RowFilter,
    scan::Table,
    syntax::unsupported,
    typing::Binder,
};
use crate::text::shortened;

/// The tables that a statement reads as they are now.
pub(super) type Tables = HashMap<TableName, Arc<Table>>;

/// What has been opened for one query and its views.
struct Opened<'a> {
    run: &'a Run<'a>,
    binder: Binder,
    sources: HashMap<Read, Source>,
    tables: Tables,
    /// The views being spelled out, outermost first.
    views: Vec<TableName>,
}

impl Run<'_> {
    /// `targets` are the columns that an INSERT fills.
    pub(super) async fn plan(
        &self,
        mut query: Box<Query>,
        targets: Option<&[Column]>,
        at: Position,
    ) -> Result<(LogicalPlan, Tables)> {
        let mut opened = Opened {
            run: self,
            binder: self.binder(at),
            sources: HashMap::new(),
            tables: Tables::new(),
            views: Vec::new(),
        };
        let schema = self.session.schema;
        opened.open_all(&mut query, schema).await?;
        let plan = opened.planner(schema).plan(&query, targets)?;
        Ok((plan, opened.tables))
    }
}

impl Opened<'_> {
    fn planner<'a>(&'a self, schema: &'a str) -> Planner<'a> {
        let (sources, stop) = (&self.sources, self.run.session.stop);
        Planner::new(Setting { schema, sources, binder: self.binder, stop })
    }

    /// Asks the catalog for all that the query needs of it.
    async fn open_all(&mut self, query: &mut Query, schema: &str) -> Result<()> {
        let in_view = !self.views.is_empty();
        self.run.inline_functions(query, in_view.then_some(schema)).await?;
        self.answer_partition_calls(query, schema).await?;
        for Reading { read, at, in_reach } in reads(query, schema)? {
            if self.run.session.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            if read.name.table.starts_with('@') {
                let rows = self.given(&read, in_view).map_err(near(at))?;
                self.sources.insert(read, Source::of(rows));
            } else if !self.sources.contains_key(&read) {
                let source = self.open(&read, at).await.map_err(|problem| match problem.kind {
                    ProblemKind::NotFound if read.version.is_none() => {
                        problem.suggest(&read.name.table, in_reach.iter().map(String::as_str))
                    }
                    _ => problem,
                });
                self.sources.insert(read, source.map_err(near(at))?);
            }
        }
        Ok(())
    }

    fn given(&self, read: &Read, in_view: bool) -> Result<LogicalPlan> {
        let (name, given) = (&read.name.table, &self.run.given);
        if read.version.is_some() {
            return Err(unsupported("AS OF for a variable"));
        }
        given.get(name).filter(|_| !in_view).cloned().ok_or_else(|| {
            Problem::invalid(format!("There is no variable `{}`.", shortened(name)))
                .suggest(name, given.keys().map(String::as_str).filter(|_| !in_view))
        })
    }

    async fn open(&mut self, read: &Read, at: Position) -> Result<Source> {
        let (session, name) = (self.run.session, read.name.clone());
        let as_of = read.version.as_ref().map(|version| self.as_of(version)).transpose()?;
        let state = session.catalog.describe(name.clone(), Intent::Read, as_of).await?;
        if let Some(text) = &state.table.definition.view {
            if as_of.is_some() {
                return Err(unsupported("AS OF for a view").fix("Read its tables instead."));
            }
            let view = self.view(name, text, &state.table.definition.columns, at).await?;
            self.run.names.lineage.tracer.note_view(&state.table, view.plan());
            return Ok(view);
        }
        if let Some(captured) = &state.now.captured {
            return self.captured(read, &state, captured, as_of).await;
        }
        let sight = state.sight.clone();
        self.scan(read, Table::new(session.storage, &session.catalog, state), &sight)
    }

    fn scan(&mut self, read: &Read, table: Table, sight: &Sight) -> Result<Source> {
        let filter = RowFilter::of(sight, &table.table.definition)?;
        let table = Arc::new(table.sifted(filter));
        if read.version.is_none() {
            self.tables.insert(read.name.clone(), table.clone());
        }
        self.sighted(table.scanned(&read.name)?, &read.name, sight)
    }

    fn as_of(&self, version: &TableVersion) -> Result<AsOf> {
        let mut planner = self.planner("");
        match version {
            TableVersion::VersionAsOf(number) => {
                Ok(AsOf::Version(planner.constant_count(number, "A version")? as u64))
            }
            TableVersion::TimestampAsOf(time) => {
                match planner.constant(time, ColumnType::Timestamp, "The time")? {
                    ScalarValue::TimestampMicrosecond(Some(micros), _)
                        if let Some(time) = DateTime::from_timestamp_micros(micros) =>
                    {
                        Ok(AsOf::Time(time))
                    }
                    _ => Err(Problem::invalid("The time is out of range.")),
                }
            }
            _ => Err(unsupported("This way to name a version")),
        }
    }
}
