//! Follows the columns up a plan that has not been optimised, step by step.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use datafusion::{
    common::{
        DFSchema, NullEquality,
        tree_node::{TreeNode, TreeNodeRecursion, TreeNodeVisitor},
    },
    datasource::{DefaultTableSource, cte_worktable::CteWorkTable},
    error::Result as EngineResult,
    logical_expr::{
        Aggregate, Distinct, Expr, Join, JoinType, LogicalPlan, TableScan,
        utils::grouping_set_to_exprlist,
    },
};
use headrace_api::{
    Problem, Result,
    job::TableRef,
    lineage::{
        ColumnKey, Dataset,
        Derivation::{Computed, Copied},
    },
};

use super::{Origin, Origins, Sources, Tracer};
use crate::sql::{
    errors::{Planned, carry},
    scan::Table,
};

pub(super) fn sources(tracer: &Tracer, plan: &LogicalPlan) -> Result<Sources> {
    let mut walk = Walk { tracer, done: Vec::new() };
    plan.visit(&mut walk).planned()?;
    walk.done.pop().ok_or_else(|| Problem::internal("a plan has no steps"))
}

/// The engine's own visit is used, as it grows the stack for a deep plan.
struct Walk<'a> {
    tracer: &'a Tracer,
    /// The steps whose reader is still to come.
    done: Vec<Sources>,
}

impl<'n> TreeNodeVisitor<'n> for Walk<'_> {
    type Node = LogicalPlan;

    fn f_up(&mut self, plan: &'n LogicalPlan) -> EngineResult<TreeNodeRecursion> {
        let plans = plan.inputs();
        let mut step = Step { tracer: self.tracer, inputs: Vec::new(), deciding: BTreeSet::new() };
        let done = self.done.split_off(self.done.len().saturating_sub(plans.len()));
        for (input, Sources { columns, mut deciding }) in plans.into_iter().zip(done) {
            if deciding.len() > step.deciding.len() {
                mem::swap(&mut deciding, &mut step.deciding);
            }
            step.deciding.extend(deciding);
            step.inputs.push((input.schema(), columns));
        }
        let width = plan.schema().fields().len();
        let columns = step.columns(plan).map_err(carry)?.filter(|known| known.len() == width);
        let columns = columns.unwrap_or_else(|| vec![step.everything(); width]);
        let mut sources = Sources { columns, deciding: step.deciding };
        if let (LogicalPlan::Projection(_), Some(view)) = (plan, self.tracer.view_at(plan)) {
            sources = through(&view, sources);
        }
        self.done.push(sources);
        Ok(TreeNodeRecursion::Continue)
    }
}

pub(super) struct Step<'a> {
    pub tracer: &'a Tracer,
    pub inputs: Vec<(&'a DFSchema, Vec<Origins>)>,
    pub deciding: BTreeSet<Origin>,
}

impl Step<'_> {
    /// Nothing for a step that is not known here.
    fn columns(&mut self, plan: &LogicalPlan) -> Result<Option<Vec<Origins>>> {
        Ok(Some(match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan)?,
            LogicalPlan::Projection(node) => self.values(&node.expr)?,
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Distinct(Distinct::All(_)) => self.side(0),
            LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => {
                self.decide(&plan.expressions())?;
                self.side(0)
            }
            LogicalPlan::Window(node) => [self.side(0), self.values(&node.window_expr)?].concat(),
            LogicalPlan::Aggregate(node) => self.aggregate(node)?,
            LogicalPlan::Join(node) => return self.join(node),
            LogicalPlan::Union(_) => self.united(),
            LogicalPlan::RecursiveQuery(node) => self.rounds(&node.name),
            LogicalPlan::Unnest(node) => {
                let is_opened = |index: &usize| {
                    node.struct_type_columns.contains(index)
                        || node.list_type_columns.iter().any(|(list, _)| list == index)
                };
                let input = self.side(0);
                let column = |index: &usize| {
                    let mut origins = Origins::default();
                    let step = if is_opened(index) { Computed } else { Copied };
                    origins.add(input.get(*index)?, step);
                    Some(origins)
                };
                return Ok(node.dependency_indices.iter().map(column).collect());
            }
            LogicalPlan::Values(node) => {
                let mut columns = vec![Origins::default(); node.schema.fields().len()];
                for row in &node.values {
                    let row = self.values(row)?;
                    columns.iter_mut().zip(&row).for_each(|(all, more)| all.add(more, Copied));
                }
                columns
            }
            // Its columns have no origin, and it has no inputs.
            LogicalPlan::EmptyRelation(_) => return Ok(None),
            _ => {
                let mut all = self.everything();
                self.values(&plan.expressions())?.iter().for_each(|it| all.add(it, Computed));
                vec![all; plan.schema().fields().len()]
            }
        }))
    }

    fn side(&self, index: usize) -> Vec<Origins> {
        self.inputs.get(index).map(|(_, columns)| columns.clone()).unwrap_or_default()
    }

    pub(super) fn everything(&self) -> Origins {
        let mut all = Origins::default();
        self.inputs.iter().flat_map(|(_, columns)| columns).for_each(|it| all.add(it, Computed));
        all
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Vec<Origins>> {
        let fields = scan.projected_schema.fields().iter();
        let Some(Table { table, .. }) = Table::of(scan) else {
            let source = scan.source.downcast_ref::<DefaultTableSource>();
            let last = source.and_then(|it| it.table_provider.downcast_ref::<CteWorkTable>());
            let last = last.ok_or_else(|| Problem::internal("a plan reads rows of no origin"))?;
            let round = |index| Origins::of(Origin::Round(last.name().into(), index));
            return Ok((0..fields.len()).map(round).collect());
        };
        let stored = match self.tracer.spools.get(&table.id) {
            Some(spooled) => spooled.clone(),
            None => own(table),
        };
        self.deciding = stored.deciding;
        let names = table.definition.all_columns().map(|column| &column.name);
        let by_name: HashMap<_, _> = names.zip(stored.columns).collect();
        // The others tell a row's place.
        Ok(fields.map(|field| by_name.get(field.name()).cloned().unwrap_or_default()).collect())
    }

    fn aggregate(&mut self, node: &Aggregate) -> Result<Vec<Origins>> {
        let keys = grouping_set_to_exprlist(&node.group_expr).planned()?;
        let mut columns = self.decide(keys)?;
        if matches!(node.group_expr[..], [Expr::GroupingSet(_)]) {
            // The number that tells which set a row is of.
            columns.push(Origins::default());
        }
        columns.extend(self.values(&node.aggr_expr)?);
        Ok(columns)
    }

    fn join(&mut self, node: &Join) -> Result<Option<Vec<Origins>>> {
        let keys = node.on.iter().flat_map(|(left, right)| [left, right]);
        let tested = self.decide(keys.chain(&node.filter))?;
        let (mut left, right) = (self.side(0), self.side(1));
        match node.join_type {
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => {
                left.extend(right);
            }
            // INTERSECT, whose rows are as much those of its second side.
            JoinType::LeftSemi if node.null_equality == NullEquality::NullEqualsNull => {
                left = self.united();
            }
            JoinType::LeftSemi | JoinType::LeftAnti => {}
            JoinType::LeftMark => {
                let mut mark = Origins::default();
                tested.iter().for_each(|origins| mark.add(origins, Computed));
                left.push(mark);
            }
            _ => return Ok(None),
        }
        Ok(Some(left))
    }

    fn united(&self) -> Vec<Origins> {
        let mut united = self.side(0);
        for (_, columns) in self.inputs.iter().skip(1) {
            united.iter_mut().zip(columns).for_each(|(all, more)| all.add(more, Copied));
        }
        united
    }

    /// Puts each column's origins in the place of its last round, until that adds nothing.
    fn rounds(&mut self, name: &str) -> Vec<Origins> {
        let round = |origin: &Origin| match origin {
            Origin::Round(of, column) if of == name => Some(*column),
            _ => None,
        };
        let (mut columns, mut last) = (self.united(), Vec::new());
        while columns != last {
            last = columns.clone();
            for (column, before) in columns.iter_mut().zip(&last) {
                for (origin, &step) in before.0.iter() {
                    round(origin).and_then(|it| last.get(it)).inspect(|it| column.add(it, step));
                }
            }
        }
        let tested: Vec<_> = self.deciding.iter().filter_map(round).collect();
        let tested = tested.into_iter().filter_map(|index| columns.get(index));
        self.deciding.extend(tested.flat_map(|origins| origins.0.keys().cloned()));
        self.deciding.retain(|origin| round(origin).is_none());
        for column in &mut columns {
            Arc::make_mut(&mut column.0).retain(|origin, _| round(origin).is_none());
        }
        columns
    }
}

/// A table's columns, each of which comes from itself.
fn own(table: &TableRef) -> Sources {
    let dataset = Arc::new(Dataset::of(table));
    let origin = |column| Origin::Stored { table: dataset.clone(), column, behind_view: false };
    let columns = table.definition.all_columns().map(|it| Arc::new(ColumnKey::of(it)));
    let columns = columns.map(|column| Origins::of(origin(Some(column)))).collect();
    Sources { columns, deciding: [origin(None)].into() }
}

/// A view's columns come from the view, and behind it from all that its query's do.
fn through(view: &TableRef, query: Sources) -> Sources {
    let hide = |origin: &Origin| match origin.clone() {
        Origin::Stored { table, column, .. } => Origin::Stored { table, column, behind_view: true },
        round @ Origin::Round(..) => round,
    };
    let Sources { mut columns, mut deciding } = own(view);
    deciding.extend(query.deciding.iter().map(hide));
    columns.resize(query.columns.len(), Origins::default());
    for (column, behind) in columns.iter_mut().zip(&query.columns) {
        behind.0.iter().for_each(|(origin, &step)| column.add(&Origins::of(hide(origin)), step));
    }
    Sources { columns, deciding }
}
