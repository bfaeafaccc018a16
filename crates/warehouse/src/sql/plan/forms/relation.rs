//! Rows with the names by which a query knows their columns, and the plan's plain building blocks.

use std::{collections::HashSet, sync::Arc};

use datafusion::{
    common::{
        Column, DFSchema,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion::Jump},
    },
    logical_expr::{Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr},
};
use headrace_api::Result;

use super::Withheld;
use crate::sql::errors::{Planned, carry};

/// Sets a name apart from a suffix that only makes it unique, as the engine demands. No name in a
/// query can hold it.
pub(super) const SUFFIX: char = '`';

#[derive(Debug, Clone)]
pub(super) struct Relation {
    pub plan: LogicalPlan,
    pub columns: Vec<Named>,
    /// The order that the rows are meant to have. They are sorted only where that shows.
    pub order: Vec<SortExpr>,
}

/// A column as a query sees it.
#[derive(Debug, Clone)]
pub(super) struct Named {
    pub table: Option<Qualifier>,
    pub name: String,
    pub expr: Expr,
    /// True of each side's own key after `USING`, where the bare name means the joined key.
    pub needs_table: bool,
    /// How many more nodes it has once it is spelled out down to the tables.
    pub growth: usize,
}

/// What may stand before a column's name.
#[derive(Debug, Clone)]
pub(super) struct Qualifier {
    pub schema: Option<String>,
    pub name: String,
    pub withheld: Option<Arc<Withheld>>,
}

impl Named {
    pub fn new(name: impl Into<String>, expr: Expr) -> Self {
        Self { table: None, name: name.into(), expr, needs_table: false, growth: 0 }
    }
}

impl Relation {
    /// All the plan's columns, under their own names.
    pub fn of(plan: LogicalPlan) -> Self {
        let named = |(index, column): (usize, Column)| {
            Named::new(result_name(&column.name, index), Expr::Column(column))
        };
        let columns = plan.schema().columns().into_iter().enumerate().map(named).collect();
        Self { plan, columns, order: Vec::new() }
    }

    pub fn schema(&self) -> &DFSchema {
        self.plan.schema()
    }

    /// The columns that `*` stands for.
    pub fn visible(&self) -> impl Iterator<Item = &Named> {
        self.columns.iter().filter(|column| !column.needs_table)
    }
}

/// The name to show for the planned column at `index`.
pub(in crate::sql) fn result_name(planned: &str, index: usize) -> String {
    match planned.split(SUFFIX).next() {
        Some(name) if !name.is_empty() => name.into(),
        _ => format!("_c{index}"),
    }
}

/// The columns' expressions, each under a name of its own.
pub(super) fn aliased(columns: &[Named]) -> Vec<Expr> {
    let mut taken = HashSet::new();
    let alias = |(index, Named { name, expr, .. }): (usize, &Named)| {
        let is_new = taken.insert(name.clone());
        expr.clone().alias(if is_new { name.clone() } else { format!("{name}{SUFFIX}{index}") })
    };
    columns.iter().enumerate().map(alias).collect()
}

pub(super) fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// Replaces the outermost parts of `expr` for which `with` has something.
pub(super) fn replace(
    expr: Expr,
    mut with: impl FnMut(&Expr) -> Result<Option<Expr>>,
) -> Result<Expr> {
    let replaced = expr.transform_down(|part| {
        Ok(match with(&part).map_err(carry)? {
            Some(new) => Transformed::new(new, true, Jump),
            None => Transformed::no(part),
        })
    });
    Ok(replaced.planned()?.data)
}

pub(super) fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(true)
}

/// Whether all the columns that `expr` reads are in `schema`.
pub(super) fn is_over(expr: &Expr, schema: &DFSchema) -> bool {
    expr.column_refs().into_iter().all(|column| schema.has_column(column))
}

pub(super) fn one_row() -> Result<LogicalPlan> {
    LogicalPlanBuilder::empty(true).build().planned()
}

pub(super) fn limited(plan: LogicalPlan, skip: usize, rows: Option<usize>) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(plan).limit(skip, rows).and_then(LogicalPlanBuilder::build).planned()
}

pub(super) fn deduplicated(plan: LogicalPlan) -> LogicalPlan {
    LogicalPlan::Distinct(Distinct::All(Arc::new(plan)))
}

pub(super) fn sorted(plan: LogicalPlan, order: &[SortExpr]) -> LogicalPlan {
    if order.is_empty() {
        return plan;
    }
    let (expr, input) = (order.to_vec(), Arc::new(plan));
    LogicalPlan::Sort(Sort { expr, input, fetch: None })
}
