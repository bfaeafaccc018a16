//! WITH RECURSIVE: a start, and a step that runs on its own last rows until it gives none.

use std::{ops::ControlFlow, sync::Arc};

use arrow::datatypes::{Field, Schema};
use datafusion::{
    common::TableReference,
    datasource::{cte_worktable::CteWorkTable, provider_as_source},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit},
    sql::sqlparser::ast::{
        self, Cte, GroupByExpr, SelectItem, SetExpr, SetOperator, SetQuantifier, TableFactor,
        visit_relations,
    },
};
use headrace_api::{Problem, ProblemKind, Result};

use super::{
    Planner, Source, near_node,
    query::renamed,
    reads::bare_name,
    relation::{Named, Relation, columns_of},
    sets::samples,
};
use crate::sql::errors::Planned;

/// The column that counts the rounds. No SQL can spell it, and `*` leaves it out.
pub(super) const ROUND: &str = "`round";
const MAX_ROUNDS: i64 = 100;

impl Planner<'_> {
    /// Nothing if the named query doesn't have that form.
    pub(super) fn recursive(&mut self, named: &Cte) -> Result<Option<Relation>> {
        let name = &named.alias.name.value;
        let SetExpr::SetOperation {
            left: start,
            op: SetOperator::Union,
            set_quantifier: SetQuantifier::All,
            right: step,
        } = &*named.query.body
        else {
            return Ok(None);
        };
        let mut uses = 0;
        let _: ControlFlow<()> = visit_relations(step, |table| {
            uses += usize::from(bare_name(table) == Some(name));
            ControlFlow::Continue(())
        });
        if uses == 0 {
            return Ok(None);
        }
        let step = counting(step, name).filter(|_| uses == 1).ok_or_else(|| {
            let message = "A recursive query's step is one SELECT without GROUP BY, \
                           which names the query once, in its own FROM.";
            near_node(&**step)(Problem::invalid(message))
        })?;
        let rows = self.with(&named.query, |planner| {
            let start = renamed(planner.body(start)?, &named.alias)?;
            let rows = planner.rounds(name, start, &step)?;
            planner.ending(rows, &named.query)
        });
        rows.map(Some)
    }

    /// The columns keep the start's types.
    fn rounds(&mut self, name: &str, mut start: Relation, step: &SetExpr) -> Result<Relation> {
        start.columns.push(Named::new(ROUND, lit(0_i64)));
        start.order.clear();
        let start = self.narrowed(start)?;
        let kinds: Vec<_> = samples(&start)?.into_iter().map(|column| column.kind).collect();
        if kinds.contains(&None) {
            return Err(Problem::invalid(
                "The start of a recursive query has a NULL without a type.",
            )
            .fix("Write CAST(NULL AS type)."));
        }
        let fields = start.schema().fields().iter().map(|it| Field::clone(it).with_nullable(true));
        let last = CteWorkTable::new(name, Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        let last = LogicalPlanBuilder::scan(
            TableReference::bare(name),
            provider_as_source(Arc::new(last)),
            None,
        );
        let last = like(&start, last.and_then(LogicalPlanBuilder::build).planned()?);
        self.named.push((name.into(), Source { relation: last, parts: 1, withheld: None }));
        let mut next = self.body(step)?;
        self.named.pop();
        if next.columns.len() != kinds.len() {
            let message = "The step of a recursive query has to give as many columns as its start.";
            return Err(near_node(step)(Problem::invalid(message)));
        }
        if let Some(round) = next.columns.last_mut() {
            round.expr = self.next_round(round.expr.clone());
        }
        let names: Vec<_> = start.columns.iter().map(|column| column.name.clone()).collect();
        let next = self.converted(next, &names, &kinds).map_err(near_node(step))?;
        let all = LogicalPlanBuilder::from(start.plan.clone()).to_recursive_query(
            name.into(),
            next,
            false,
        );
        let mut rows = like(&start, all.and_then(LogicalPlanBuilder::build).planned()?);
        rows.columns.pop();
        self.narrowed(rows)
    }

    fn next_round(&self, round: Expr) -> Expr {
        self.binder.per_row("next_round", vec![round], |row| match row.integer(0) {
            round @ ..MAX_ROUNDS => Ok(Some(round + 1)),
            _ => {
                let message = format!("The recursive query goes on past {MAX_ROUNDS} rounds.");
                Err(Problem::new(ProblemKind::TooLarge, message).fix(
                    "Give its step a condition that ends it, and look for a cycle in the data.",
                ))
            }
        })
    }
}

/// The plan's columns under the names of the model's.
fn like(model: &Relation, plan: LogicalPlan) -> Relation {
    let columns = model.columns.iter().zip(columns_of(&plan));
    let columns = columns.map(|(column, expr)| Named::new(&column.name, expr)).collect();
    Relation { plan, columns, order: Vec::new() }
}

/// The step with [`ROUND`] as a last column, if it can hand that on.
fn counting(step: &SetExpr, name: &str) -> Option<SetExpr> {
    let mut select = match step {
        SetExpr::Select(select) => select.clone(),
        SetExpr::Query(query) if query.with.is_none() && query.limit_clause.is_none() => {
            return counting(&query.body, name);
        }
        _ => return None,
    };
    let joined = select.from.iter().flat_map(|tables| &tables.joins).map(|join| &join.relation);
    let mut tables = select.from.iter().map(|tables| &tables.relation).chain(joined);
    let is_read = tables.any(
        |it| matches!(it, TableFactor::Table { name: own, .. } if bare_name(own) == Some(name)),
    );
    let is_plain = matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    select.projection.push(SelectItem::UnnamedExpr(ast::Expr::Identifier(ROUND.into())));
    (is_read && is_plain).then_some(SetExpr::Select(select))
}
