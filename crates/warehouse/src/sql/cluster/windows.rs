//! A window function's IGNORE NULLS, its FILTER and its being turned around are lost on the way.

use std::sync::Arc;

use arrow::{
    compute::SortOptions,
    datatypes::{DataType, FieldRef},
};
use datafusion::{
    common::tree_node::{Transformed, TreeNode},
    error::Result,
    logical_expr::{
        Expr, LogicalPlan, PartitionEvaluator, Signature, WindowFunctionDefinition, WindowUDF,
        WindowUDFImpl,
        expr::NullTreatment,
        function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs},
    },
    physical_expr::PhysicalExpr,
};

use super::setback::Setback;

/// The same plan, with window functions that hold all that there is to know about them.
pub(super) fn portable(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Window(_) => node.map_expressions(|expr| expr.transform_up(fixed)),
        _ => Ok(Transformed::no(node)),
    });
    Ok(plan?.data)
}

fn fixed(expr: Expr) -> Result<Transformed<Expr>> {
    let Expr::WindowFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
    if call.params.filter.is_some() {
        return Err(Setback::unfit("Ballista has no form for a window function's FILTER").sent());
    }
    if let WindowFunctionDefinition::WindowUDF(function) = &mut call.fun {
        let skips_nulls = call.params.null_treatment == Some(NullTreatment::IgnoreNulls);
        *function = Arc::new(Fixed { function: function.clone(), skips_nulls }.into());
    }
    Ok(Transformed::yes(Expr::WindowFunction(call)))
}

/// By the trait's default, it can't be turned around.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Fixed {
    pub function: Arc<WindowUDF>,
    pub skips_nulls: bool,
}

impl WindowUDFImpl for Fixed {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn expressions(&self, args: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.function.inner().expressions(args)
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        let (values, fields) = (args.input_exprs(), args.input_fields());
        let args = PartitionEvaluatorArgs::new(values, fields, false, self.skips_nulls);
        self.function.inner().partition_evaluator(args)
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.function.inner().field(args)
    }

    fn sort_options(&self) -> Option<SortOptions> {
        self.function.inner().sort_options()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.inner().coerce_types(types)
    }
}
