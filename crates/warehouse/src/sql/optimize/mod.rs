//! From a correct plan to a quick one.
//!
//! The engine's rules run first, up to the point where every filter is as low as it can go. Joins
//! are then ordered by estimates from the catalog, the engine prunes columns, and last each join
//! gets its smaller side to build on.

mod build_side;
mod cheap_tests;
mod estimate;
mod join_order;
mod key_filter;
mod key_set;
mod plain_text;
mod selectivity;
mod sides;

use std::sync::Arc;

pub(super) use build_side::{BuildSidePlanner, is_build_side};
pub(super) use cheap_tests::join_cheap_tests;
use datafusion::{
    common::tree_node::{Transformed, TreeNodeRecursion},
    error::Result,
    execution::SessionState,
    logical_expr::{LogicalPlan, TableScan},
    optimizer::{Optimizer, OptimizerRule},
};

use super::{plan::guard_conditions, scan::Table};

/// The engine's rules that would put projections between joins.
const LATE_RULES: [&str; 4] = [
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "optimize_projections",
];

pub(super) async fn optimize(state: &SessionState, plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_late = |rule: &Arc<dyn OptimizerRule + Send + Sync>| LATE_RULES.contains(&rule.name());
    let (late, early): (Vec<_>, Vec<_>) = state.optimizers().iter().cloned().partition(is_late);
    let apply = |rules, plan| Optimizer::with_rules(rules).optimize(plan, state, |_, _| {});

    let is_thrifty = !state.config_options().optimizer.prefer_hash_join;
    let copy_text = if is_thrifty { plain_text::after_scan } else { plain_text::for_window };
    let plan = plan.transform_up_with_subqueries(copy_text)?.data;
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
    let plan = apply(early, plan)?;
    let Some(scans) = scans_to_estimate(&plan)? else {
        return guard_conditions(apply(late, plan)?);
    };
    for scan in &scans {
        if let Some(table) = Table::of(scan) {
            table.prepare(state, &scan.filters).await?;
        }
    }
    let plan = guard_conditions(apply(late, join_order::reorder(plan)?)?)?;
    let plan = plan.transform_up_with_subqueries(sides::build_on_smaller)?.data;
    if is_thrifty {
        return Ok(plan);
    }
    let shares_keys = state.config_options().optimizer.enable_dynamic_filter_pushdown;
    let marked = |plan| key_filter::mark_build_side(plan, shares_keys).map(Transformed::yes);
    Ok(plan.transform_down_with_subqueries(marked)?.data)
}

/// Nothing for a plan without joins, or with parts that run more than once.
fn scans_to_estimate(plan: &LogicalPlan) -> Result<Option<Vec<TableScan>>> {
    let (mut scans, mut joins, mut repeats) = (Vec::new(), false, false);
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::TableScan(scan) => scans.push(scan.clone()),
            LogicalPlan::Join(_) => joins = true,
            LogicalPlan::RecursiveQuery(_) => repeats = true,
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok((joins && !repeats).then_some(scans))
}
