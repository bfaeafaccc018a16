//! Steps that change no row, and that keep the optimiser from a wrong or an endless rewrite.

use arrow::datatypes::DataType;
use datafusion::{
    common::{
        Column,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result as EngineResult,
    logical_expr::{
        ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
        Volatility,
    },
};

use headrace_api::Result;

use super::relation::{Named, columns_of, limited};

/// How many nodes an expression may gain when its columns are spelled out.
const MAX_GROWTH: usize = 2000;

/// A column that is computed from `inputs`.
///
/// To push a filter down, the optimiser puts each column's expression in the column's place, so a
/// value that doubles at each subquery would grow without end. It stops at a volatile call.
pub(super) fn computed(name: String, expr: Expr, inputs: &[Named]) -> Named {
    let (mut own, mut gained) = (0, 0);
    let _ = expr.apply(|part| {
        own += 1;
        if let Expr::Column(_) = part {
            gained += inputs.iter().find(|input| input.expr == *part).map_or(0, |it| it.growth);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    if gained > MAX_GROWTH {
        return Named::new(name, fenced(expr, Volatility::Volatile));
    }
    Named { growth: own - 1 + gained, ..Named::new(name, expr) }
}

/// The plan's columns, of which the optimiser no longer knows that some tell its rows apart.
///
/// It would keep that belief where rows are repeated or padded, and drop a DISTINCT or a sort key.
pub(super) fn without_keys(plan: &LogicalPlan) -> Vec<Expr> {
    let may_have_keys = plan.exists(|node| {
        Ok(matches!(
            node,
            LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) | LogicalPlan::Window(_)
        ))
    });
    if !may_have_keys.unwrap_or(true) {
        return columns_of(plan);
    }
    let hidden = |column: Column| {
        fenced(column.clone().into(), Volatility::Immutable)
            .alias_qualified(column.relation, column.name)
    };
    plan.schema().columns().into_iter().map(hidden).collect()
}

/// Keeps filters above an aggregation that gives a total even of no rows.
///
/// The optimiser would move a condition that reads no column below it, and the total would stay.
pub(super) fn below_filters(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_one_row = matches!(&plan, LogicalPlan::Aggregate(node) if node.group_expr.is_empty());
    limited(plan, 0, Some(if is_one_row { 1 } else { i64::MAX as usize }))
}

/// The expression without its name and its fences.
pub(in crate::sql) fn unfenced(mut expr: &Expr) -> &Expr {
    loop {
        expr = match expr {
            Expr::Alias(named) => &named.expr,
            Expr::ScalarFunction(call) if call.func.inner().is::<Fence>() => &call.args[0],
            _ => return expr,
        };
    }
}

fn fenced(expr: Expr, volatility: Volatility) -> Expr {
    Fence::function(volatility).call(vec![expr])
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::sql) struct Fence(Signature);

impl Fence {
    pub fn function(volatility: Volatility) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self(Signature::any(1, volatility)))
    }
}

impl ScalarUDFImpl for Fence {
    fn name(&self) -> &str {
        "same"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        Ok(call.args.remove(0))
    }
}
