//! Lets the keys of a join's build side thin out its other side where that is read.

use std::sync::Arc;

use datafusion::{
    common::{JoinType, NullEquality},
    error::Result,
    logical_expr::{Expr, ExprSchemable, Extension, Filter, Join, LogicalPlan, ScalarUDF},
};

use super::{build_side::BuildSide, estimate::Estimate, key_set::KeySet};

/// `shares_keys` tells that both sides are read in one process.
pub(super) fn mark_build_side(plan: LogicalPlan, shares_keys: bool) -> Result<LogicalPlan> {
    let LogicalPlan::Join(mut join) = plan else { return Ok(plan) };
    let (built, probed) = (Estimate::of(&join.left), Estimate::of(&join.right));
    let mut keys = Vec::new();
    let may_thin = shares_keys && drops_lone_right_rows(&join);
    for (own, other) in if may_thin { join.on.clone() } else { Vec::new() } {
        let schema = join.right.schema();
        // Keys that the other side seems to have all of are not worth gathering.
        let narrows = built.values(&own, join.left.schema()).distinct
            < 0.8 * probed.values(&other, schema).domain;
        let column = other.try_as_col().and_then(|column| schema.maybe_index_of_column(column));
        if let Some(column) = column.filter(|_| narrows)
            && KeySet::takes(&other.get_type(schema)?)
        {
            let set = KeySet::default();
            if thin_out(Arc::make_mut(&mut join.right), column, &set)? {
                keys.push((own, set));
            }
        }
    }
    let side = BuildSide { input: join.left, rows: built.rows as usize, keys };
    join.left = Arc::new(LogicalPlan::Extension(Extension { node: Arc::new(side) }));
    Ok(LogicalPlan::Join(join))
}

fn drops_lone_right_rows(join: &Join) -> bool {
    use JoinType::*;
    matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi)
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
}

/// Filters the scan from which a column comes, if leaving out rows there only leaves out rows with
/// the same value here.
fn thin_out(plan: &mut LogicalPlan, column: usize, set: &KeySet) -> Result<bool> {
    let test = || {
        ScalarUDF::new_from_impl(set.clone())
            .call(vec![plan.schema().qualified_field(column).into()])
    };
    let origin = |expr: Option<&Expr>, input: &LogicalPlan| {
        input.schema().maybe_index_of_column(expr?.clone().unalias().try_as_col()?)
    };
    let test = test();
    let (input, column) = match plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
            *plan = LogicalPlan::Filter(Filter::try_new(test, Arc::new(plan.clone()))?);
            return Ok(true);
        }
        LogicalPlan::Filter(filter) if matches!(*filter.input, LogicalPlan::TableScan(_)) => {
            filter.predicate = std::mem::take(&mut filter.predicate).and(test);
            return Ok(true);
        }
        LogicalPlan::Filter(filter) => (&mut filter.input, Some(column)),
        LogicalPlan::SubqueryAlias(alias) => (&mut alias.input, Some(column)),
        LogicalPlan::Projection(projection) => {
            let column = origin(projection.expr.get(column), &projection.input);
            (&mut projection.input, column)
        }
        LogicalPlan::Aggregate(aggregate) => {
            let has_sets =
                aggregate.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
            let key = aggregate.group_expr.get(column).filter(|_| !has_sets);
            let column = origin(key, &aggregate.input);
            (&mut aggregate.input, column)
        }
        LogicalPlan::Join(join) => {
            use JoinType::*;
            let column = join.schema.qualified_field(column).into();
            let (left, right) = (join.left.schema(), join.right.schema());
            match (
                left.maybe_index_of_column(&column),
                right.maybe_index_of_column(&column),
                join.join_type,
            ) {
                (found @ Some(_), None, Inner | Left | LeftSemi | LeftAnti | LeftMark) => {
                    (&mut join.left, found)
                }
                (None, found, Inner | Right | RightSemi | RightAnti | RightMark) => {
                    (&mut join.right, found)
                }
                _ => return Ok(false),
            }
        }
        _ => return Ok(false),
    };
    column.map_or(Ok(false), |column| thin_out(Arc::make_mut(input), column, set))
}
