//! How many rows a plan gives, and how many different values each of its columns has.

use datafusion::{
    common::{DFSchema, JoinType, tree_node::TreeNode},
    logical_expr::{Aggregate, Expr, FetchType, Join, LogicalPlan, TableScan},
};

use super::selectivity;
use crate::sql::scan::{Table, is_mask};

#[derive(Debug, Clone)]
pub(super) struct Estimate {
    pub rows: f64,
    /// In the order of the plan's columns.
    pub columns: Vec<Values>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Values {
    /// How many different ones the rows here have.
    pub distinct: f64,
    /// How many there were before any filter, and in how many rows.
    pub domain: f64,
    pub domain_rows: f64,
    /// As stored, for a column of whole numbers.
    pub range: Option<(f64, f64)>,
}

impl Values {
    fn all_different(rows: f64) -> Self {
        Self { distinct: rows, domain: rows, domain_rows: rows, range: None }
    }
}

impl Estimate {
    pub fn of(plan: &LogicalPlan) -> Self {
        let inputs: Vec<Self> = plan.inputs().into_iter().map(Self::of).collect();
        let width = plan.schema().fields().len();
        match (plan, inputs.as_slice()) {
            (LogicalPlan::TableScan(scan), _) => Self::scanned(scan),
            (LogicalPlan::Values(values), _) => Self::unknown(values.values.len() as f64, width),
            (LogicalPlan::Filter(filter), [input]) => {
                input.clone().filtered(&filter.predicate, filter.input.schema())
            }
            (LogicalPlan::Projection(projection), [input]) => {
                let columns = projection.expr.iter();
                let columns = columns.map(|expr| input.values(expr, projection.input.schema()));
                Self { rows: input.rows, columns: columns.collect() }
            }
            (LogicalPlan::Aggregate(aggregate), [input]) => input.grouped(aggregate),
            (LogicalPlan::Join(join), [left, right]) => Self::joined(join, left, right),
            (LogicalPlan::Limit(limit), [input]) => match limit.get_fetch_type() {
                Ok(FetchType::Literal(Some(most))) => input.clone().at_most(most as f64),
                _ => input.clone(),
            },
            (LogicalPlan::Unnest(_), [input]) => Self::unknown(input.rows * 4.0, width),
            (_, [input]) => input.clone().widened(width),
            _ => Self::unknown(inputs.iter().map(|input| input.rows).sum(), width),
        }
    }

    fn unknown(rows: f64, width: usize) -> Self {
        Self { rows: rows.max(1.0), columns: Vec::new() }.widened(width)
    }

    /// With columns of which nothing is known at the end.
    fn widened(mut self, width: usize) -> Self {
        self.columns.resize(width, Values::all_different(self.rows));
        self
    }

    fn scanned(scan: &TableScan) -> Self {
        let summary = Table::of(scan).and_then(|it| it.summary(&scan.filters)).unwrap_or_default();
        let rows = summary.rows.max(1) as f64;
        let column = |name: &String| {
            let Some(sketch) = summary.columns.get(name) else {
                return Values::all_different(rows);
            };
            let distinct = sketch.distinct.map_or(rows, |count| (count as f64).clamp(1.0, rows));
            let range = sketch.range.map(|(least, greatest)| (least as f64, greatest as f64));
            Values { distinct, domain: distinct, domain_rows: rows, range }
        };
        let fields = scan.projected_schema.fields().iter();
        Self { rows, columns: fields.map(|field| column(field.name())).collect() }
    }

    /// An expression has no more values than the most varied of its columns.
    pub fn values(&self, expr: &Expr, schema: &DFSchema) -> Values {
        // The order of the joins would tell something of a masked column's clear values.
        if expr.exists(|part| Ok(is_mask(part))).unwrap_or(true) {
            return Values::all_different(self.rows);
        }
        let columns = expr.column_refs().into_iter();
        let known =
            columns.filter_map(|column| self.columns.get(schema.maybe_index_of_column(column)?));
        let most = known.copied().max_by(|a, b| a.distinct.total_cmp(&b.distinct));
        match (most, expr) {
            (None, _) => Values::all_different(1.0),
            (Some(values), Expr::Column(_)) => values,
            (Some(_), Expr::Alias(alias)) => self.values(&alias.expr, schema),
            (Some(values), _) => Values { range: None, ..values },
        }
    }

    pub fn filtered(mut self, condition: &Expr, schema: &DFSchema) -> Self {
        let share = selectivity::narrow(&mut self.columns, condition, schema);
        let rows = self.rows * share;
        self.at_most(rows)
    }

    fn at_most(mut self, rows: f64) -> Self {
        self.rows = self.rows.min(rows).max(1.0);
        for column in &mut self.columns {
            column.distinct = column.distinct.min(self.rows);
        }
        self
    }

    fn grouped(&self, aggregate: &Aggregate) -> Self {
        let keys =
            aggregate.group_expr.iter().map(|key| self.values(key, aggregate.input.schema()));
        let mut columns: Vec<_> = keys.collect();
        let rows = columns.iter().map(|key| key.distinct).product::<f64>().min(self.rows);
        let before_filters: f64 = columns.iter().map(|key| key.domain).product();
        for key in &mut columns {
            key.domain_rows = key.domain_rows.min(before_filters);
        }
        Self { rows, columns }.widened(aggregate.schema.fields().len())
    }

    /// The rows of an inner join on keys with these values.
    pub fn matched(left: &Self, right: &Self, keys: &[(Values, Values)]) -> Self {
        let domains = || keys.iter().map(|(left, right)| left.domain.max(right.domain));
        let rows_behind =
            |side: fn(&(Values, Values)) -> f64| keys.iter().map(side).fold(1.0, f64::max);
        // Several keys are rarely independent: together they are more often one table's key.
        let most = rows_behind(|key| key.0.domain_rows).min(rows_behind(|key| key.1.domain_rows));
        let combinations = domains().product::<f64>().min(domains().fold(most, f64::max));
        let columns = [&left.columns[..], &right.columns].concat();
        Self { rows: f64::MAX, columns }.at_most(left.rows * right.rows / combinations)
    }

    fn joined(join: &Join, left: &Self, right: &Self) -> Self {
        let (left_schema, right_schema) = (join.left.schema(), join.right.schema());
        let key =
            |(a, b): &(Expr, Expr)| (left.values(a, left_schema), right.values(b, right_schema));
        let keys: Vec<_> = join.on.iter().map(key).collect();
        let mut inner = Self::matched(left, right, &keys);
        if let Some((condition, both)) =
            join.filter.as_ref().zip(left_schema.join(right_schema).ok())
        {
            inner = inner.filtered(condition, &both);
        }
        let width = join.schema.fields().len();
        let keeping = |rows: f64| Self {
            rows: inner.rows.max(rows),
            columns: [&left.columns[..], &right.columns].concat(),
        };
        let partnered = |side: &Self, share: fn(&(Values, Values)) -> f64| {
            side.clone()
                .at_most(inner.rows.min(side.rows * keys.iter().map(share).fold(1.0, f64::min)))
        };
        match join.join_type {
            JoinType::Left => keeping(left.rows),
            JoinType::Right => keeping(right.rows),
            JoinType::Full => keeping(left.rows.max(right.rows)),
            JoinType::LeftSemi => partnered(left, |(own, other)| other.distinct / own.domain),
            JoinType::RightSemi => partnered(right, |(other, own)| other.distinct / own.domain),
            JoinType::LeftAnti | JoinType::LeftMark => left.clone().widened(width),
            JoinType::RightAnti | JoinType::RightMark => right.clone().widened(width),
            JoinType::Inner => inner,
        }
    }
}
