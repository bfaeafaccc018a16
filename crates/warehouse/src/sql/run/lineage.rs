//! Tells where a statement's rows come from, as it runs or from its plans alone.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use datafusion::{
    logical_expr::{LogicalPlan, LogicalPlanBuilder},
    sql::sqlparser::ast::{Expr, Query, visit_expressions_mut},
};
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{Intent, TableName, TableRef},
    lineage::{Dataset, Inflow, Outflow, Trace},
    problem::Position,
    table::{Column, TableDefinition},
};

use super::{MAX_MISTAKES, Pinned, Purpose, Rehearsal, Run, Script, Session};
use crate::sql::{
    errors::Planned,
    lineage::{Sources, Tracer},
    syntax::{self, Action, tree},
};

/// What a script's statements leave to the next about their lineage.
#[derive(Default)]
pub(super) struct Lineage {
    pub tracer: Tracer,
    derived: Vec<Derived>,
    /// Gathered only while nothing runs.
    outflows: Vec<Outflow>,
    reads: BTreeSet<(String, String)>,
}

/// A variable whose value came from a table, and has become a constant.
struct Derived {
    constant: Expr,
    /// A subquery that has its origins.
    stand_in: Expr,
    sources: Sources,
}

/// A query with stand-ins in the place of such constants.
pub(super) struct Twin {
    query: Box<Query>,
    sources: Vec<Sources>,
}

impl Session<'_> {
    /// Plans a script without reading a row, and tells what it would read and write.
    pub async fn trace(&self, script: &str) -> Result<Trace> {
        let rehearsal = Arc::new(Rehearsal::of(&self.catalog));
        let session = Session { catalog: rehearsal.clone(), ..*self };
        let (mut traced, mut mistakes) = (Script::new(&session, Purpose::Check)?, Vec::new());
        for statement in syntax::parse_each(script) {
            // What these find depends on the partitions of the day.
            let is_moot = statement.as_ref().is_ok_and(|it| {
                matches!(it.action, Action::Alter(..) | Action::Truncate(..) | Action::Show(_))
            });
            let planned = match statement {
                Ok(statement) => traced.statement(0, statement).await.map(drop),
                Err(mistake) => Err(mistake),
            };
            mistakes.extend(mistake_in(planned)?.filter(|_| !is_moot));
            if mistakes.len() == MAX_MISTAKES {
                break;
            }
        }
        let creates = rehearsal.defined().into_iter().map(|it| (it.schema, it.definition));
        Ok(Trace { creates: creates.collect(), ..traced.names.lineage.into_trace(mistakes) })
    }

    /// Tells what a view of the session's schema reads, as if it wrote its rows.
    pub async fn trace_view(&self, view: &str) -> Result<Trace> {
        let mut script = Script::new(self, Purpose::Check)?;
        let pinned = Pinned::of(self.catalog.clone());
        let planned = script.run(self, pinned).look_into(view).await;
        Ok(script.names.lineage.into_trace(mistake_in(planned)?.into_iter().collect()))
    }
}

fn mistake_in(planned: Result<()>) -> Result<Option<Problem>> {
    match planned {
        Err(stopped @ Problem { kind: ProblemKind::Cancelled, .. }) => Err(stopped),
        planned => Ok(planned.err()),
    }
}

impl Lineage {
    fn into_trace(self, mistakes: Vec<Problem>) -> Trace {
        let reads = self.reads.into_iter().collect();
        Trace { outflows: self.outflows, reads, mistakes, ..Trace::default() }
    }
}

/// A table's columns, each with its place.
pub(super) fn in_order(definition: &TableDefinition) -> Vec<(usize, &Column)> {
    definition.columns.iter().enumerate().collect()
}

impl Run<'_> {
    async fn look_into(&mut self, view: &str) -> Result<()> {
        let name = TableName { schema: self.session.schema.into(), table: view.into() };
        let table = self.session.catalog.describe(name, Intent::Read, None).await?.table;
        let query = tree::query(None, tree::select_all(tree::table(view, None)));
        let rows = self.plan_part(query, Position { line: 1, column: 1 }).await?;
        self.names.lineage.tracer.look_into(&table.full_name());
        let sources = self.names.lineage.tracer.sources(&rows)?;
        self.inflows(&table, &sources, &in_order(&table.definition)).map(drop)
    }

    /// Like [`Self::plan`], and with the sources of the rows.
    pub(super) async fn plan_traced(
        &mut self,
        query: Box<Query>,
        targets: Option<&[Column]>,
        at: Position,
    ) -> Result<(LogicalPlan, Sources)> {
        let twin = self.twin_of(&query).await?;
        let (rows, _) = self.plan(query, targets, at).await?;
        let sources = self.sources(&rows, twin, at).await?;
        Ok((rows, sources))
    }

    /// Nothing unless the query uses a variable whose value came from a table.
    pub(super) async fn twin_of(&self, query: &Query) -> Result<Option<Twin>> {
        let derived = &self.names.lineage.derived;
        if derived.is_empty() {
            return Ok(None);
        }
        let (mut query, mut used) = (Box::new(query.clone()), BTreeSet::new());
        self.inline_functions(&mut query, None).await?;
        let _: ControlFlow<()> = visit_expressions_mut(&mut query, |expr| {
            if let Some(index) = derived.iter().rposition(|it| it.constant == *expr) {
                expr.clone_from(&derived[index].stand_in);
                used.insert(index);
            }
            ControlFlow::Continue(())
        });
        let sources: Vec<_> = used.into_iter().map(|it| derived[it].sources.clone()).collect();
        Ok((!sources.is_empty()).then_some(Twin { query, sources }))
    }

    pub(super) async fn sources(
        &mut self,
        rows: &LogicalPlan,
        twin: Option<Twin>,
        at: Position,
    ) -> Result<Sources> {
        let Some(Twin { query, sources: variables }) = twin else {
            return self.names.lineage.tracer.sources(rows);
        };
        let planned = self.plan_part(query, at).await;
        let tracer = &self.names.lineage.tracer;
        match planned {
            Ok(twin) => tracer.sources(&twin),
            // A variable stands where only a constant can, and may then be in any column.
            Err(_) => {
                let mut sources = tracer.sources(rows)?;
                variables.iter().for_each(|variable| sources.mix_in(variable));
                Ok(sources)
            }
        }
    }

    /// Remembers where a constant came from. `plan` is the one that gave it.
    pub(super) async fn note_constant(
        &mut self,
        constant: &Expr,
        plan: LogicalPlan,
        mut sources: Sources,
    ) -> Result<()> {
        if sources.is_constant() {
            return Ok(());
        }
        let equal = self.names.lineage.derived.iter().rfind(|it| it.constant == *constant);
        equal.inspect(|earlier| sources.mix_in(&earlier.sources));
        let nothing = LogicalPlanBuilder::from(plan).limit(0, Some(0));
        let nothing = nothing.and_then(LogicalPlanBuilder::build).planned()?;
        let rows = self.spool("value", nothing, sources.clone()).await?;
        let stand_in = self.hold_value(format!("@ origin {}", self.index), rows);
        self.names.lineage.derived.push(Derived { constant: constant.clone(), stand_in, sources });
        Ok(())
    }

    /// What a write takes from where. `filled` pairs the table's columns with those of the rows.
    pub(super) fn inflows(
        &mut self,
        table: &TableRef,
        sources: &Sources,
        filled: &[(usize, &Column)],
    ) -> Result<Vec<Inflow>> {
        let inflows = sources.inflows(table.id, filled)?;
        if !self.is_real() {
            let lineage = &mut self.names.lineage;
            lineage.reads.extend(sources.reads(filled.iter().map(|(index, _)| *index)));
            let filled = filled.iter().map(|(_, column)| column.name.clone()).collect();
            let (to, inflows) = (Dataset::of(table), inflows.clone());
            lineage.outflows.push(Outflow { to, filled, inflows });
        }
        Ok(inflows)
    }

    /// For a query that is only checked, and whose rows go nowhere.
    pub(super) fn note_reads(&mut self, rows: &LogicalPlan) -> Result<()> {
        let lineage = &mut self.names.lineage;
        let reads = lineage.tracer.sources(rows)?.reads(0..rows.schema().fields().len());
        lineage.reads.extend(reads);
        Ok(())
    }
}
