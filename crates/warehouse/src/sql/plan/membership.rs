//! Refuses `IN (SELECT …)` wherever the engine would take its NULL for false, and so answer wrongly.

use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    logical_expr::{
        BinaryExpr, Expr, LogicalPlan, Operator, expr::InSubquery, utils::split_conjunction,
    },
};
use headrace_api::{Problem, Result};

use crate::sql::errors::{Planned, carry};

pub(super) fn check(plan: &LogicalPlan) -> Result<()> {
    let walk = plan.apply_with_subqueries(|node| {
        let is_sound = match node {
            LogicalPlan::Filter(filter) => {
                split_conjunction(&filter.predicate).into_iter().all(is_sound_filter)
            }
            _ => !node.expressions().iter().any(has_test),
        };
        if is_sound { Ok(TreeNodeRecursion::Continue) } else { Err(carry(refusal())) }
    });
    walk.map(drop).planned()
}

fn refusal() -> Problem {
    Problem::invalid(
        "IN (SELECT …) is supported only as a condition of WHERE or HAVING, \
         and NOT IN only outside OR and with a subquery that stands alone.",
    )
    .fix("Use EXISTS, NOT EXISTS or a join.")
}

fn is_sound_filter(condition: &Expr) -> bool {
    let stands_alone = |test: &InSubquery| test.subquery.outer_ref_columns.is_empty();
    match condition {
        Expr::InSubquery(test) if test.negated => stands_alone(test),
        Expr::Not(inner) if let Expr::InSubquery(test) = &**inner => stands_alone(test),
        _ => treats_null_as_false(condition),
    }
}

fn treats_null_as_false(condition: &Expr) -> bool {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
            treats_null_as_false(left) && treats_null_as_false(right)
        }
        Expr::InSubquery(test) => !test.negated,
        _ => !has_test(condition),
    }
}

fn has_test(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(matches!(expr, Expr::InSubquery(_)))).unwrap_or(true)
}
