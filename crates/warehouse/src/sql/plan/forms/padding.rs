//! Corrects what the engine believes of rows that an outer join or a grouping set pads with NULL.
//!
//! It takes a column that was constant for constant still, and would leave out a sort by it.

use std::{fmt, sync::Arc};

use datafusion::{
    common::{
        JoinType::{Full, Left, Right},
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    config::ConfigOptions,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::{EquivalenceProperties, PhysicalExpr},
    physical_optimizer::{PhysicalOptimizerRule, optimizer::PhysicalOptimizer},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
        aggregates::AggregateExec,
        joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec},
        union::UnionExec,
    },
};

/// The engine's rules, with the correction after those that may find constants and before those
/// that rely on them.
pub(in crate::sql) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    let before = rules.iter().position(|rule| rule.name() == "join_selection");
    rules.insert(before.map_or(0, |index| index + 1), Arc::new(ForgetConstants));
    rules
}

#[derive(Debug)]
struct ForgetConstants;

impl PhysicalOptimizerRule for ForgetConstants {
    fn name(&self) -> &str {
        "forget_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let corrected = plan.transform_up(|node| {
            Ok(match is_misjudged(node.as_ref()) {
                true => Transformed::yes(PaddedExec::above(node)),
                false => Transformed::no(node),
            })
        });
        Ok(corrected?.data)
    }
}

fn is_misjudged(node: &dyn ExecutionPlan) -> bool {
    pads_constants(node) || has_grouping_sets(node) || unites_equal_columns(node)
}

/// The engine would sort such a side by one of the two columns, then miss the other in the union.
fn unites_equal_columns(node: &dyn ExecutionPlan) -> bool {
    node.downcast_ref::<UnionExec>().is_some_and(|union| {
        let mut sides =
            union.inputs().iter().map(|side| side.properties().eq_properties.eq_group());
        sides.any(|equal| equal.iter().any(|columns| columns.len() > 1))
    })
}

fn has_grouping_sets(node: &dyn ExecutionPlan) -> bool {
    node.downcast_ref::<AggregateExec>().is_some_and(|node| node.group_expr().has_grouping_set())
}

fn pads_constants(node: &dyn ExecutionPlan) -> bool {
    let kind = (node.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
        .or_else(|| node.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
        .or_else(|| node.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type));
    let padded = match kind {
        Some(Left) => 1..2,
        Some(Right) => 0..1,
        Some(Full) => 0..2,
        _ => return false,
    };
    let sides = node.children();
    sides[padded].iter().any(|side| !side.properties().eq_properties.constants().is_empty())
}

/// Hands on its input's rows, and claims nothing about their values or order.
#[derive(Debug)]
pub(in crate::sql) struct PaddedExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl PaddedExec {
    pub fn above(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let unknown = EquivalenceProperties::new(input.schema());
        let properties = PlanProperties::clone(input.properties()).with_eq_properties(unknown);
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl DisplayAs for PaddedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for PaddedExec {
    fn name(&self) -> &str {
        "PaddedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::above(children.swap_remove(0)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}
