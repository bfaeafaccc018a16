//! A node above a join's build side. It tells the engine how many rows to expect, and gathers keys.

use std::{
    cmp::Ordering,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::AcqRel},
    },
};

use async_trait::async_trait;
use datafusion::{
    catalog::Session,
    common::{DFSchemaRef, Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{
        Expr, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
        physical_planning_context::PhysicalPlanningContext,
    },
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
        stream::RecordBatchStreamAdapter,
    },
    physical_planner::{ExtensionPlanner, PhysicalPlanner},
};
use futures::{StreamExt, stream};
use headrace_api::words::count;

use super::key_set::KeySet;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct BuildSide {
    pub input: Arc<LogicalPlan>,
    pub rows: usize,
    pub keys: Vec<(Expr, KeySet)>,
}

impl PartialOrd for BuildSide {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for BuildSide {
    fn name(&self) -> &str {
        "BuildSide"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Held in memory: about {}", count(self.rows as u64, "row"))
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { input: Arc::new(inputs.swap_remove(0)), ..self.clone() })
    }
}

pub(in crate::sql) struct BuildSidePlanner;

#[async_trait]
impl ExtensionPlanner for BuildSidePlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(side) = node.as_any().downcast_ref::<BuildSide>() else { return Ok(None) };
        let physical = |(key, set): &(Expr, KeySet)| {
            Ok((
                planner.create_physical_expr(key, side.input.schema(), session, context)?,
                set.clone(),
            ))
        };
        let keys = side.keys.iter().map(physical).collect::<Result<_>>()?;
        let (input, finished) = (inputs[0].clone(), Arc::default());
        Ok(Some(Arc::new(BuildSideExec { input, rows: side.rows, keys, finished })))
    }
}

pub(in crate::sql) fn is_build_side(step: &dyn ExecutionPlan) -> bool {
    step.is::<BuildSideExec>()
}

#[derive(Debug, Clone)]
struct BuildSideExec {
    input: Arc<dyn ExecutionPlan>,
    rows: usize,
    keys: Vec<(Arc<dyn PhysicalExpr>, KeySet)>,
    /// How many of the input's partitions have been read to their end.
    finished: Arc<AtomicUsize>,
}

impl DisplayAs for BuildSideExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for BuildSideExec {
    fn name(&self) -> &str {
        "BuildSideExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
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
        Ok(Arc::new(Self { input: children.swap_remove(0), ..Self::clone(&self) }))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(self.rows)),
        ))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let start = (self.input.execute(partition, context)?, self.clone());
        // A stream that fails or is dropped never counts as finished.
        let batches = stream::try_unfold(start, async |(mut input, side)| {
            let Some(batch) = input.next().await.transpose()? else {
                let partitions = side.properties().partitioning.partition_count();
                if side.finished.fetch_add(1, AcqRel) + 1 == partitions {
                    side.keys.iter().for_each(|(_, set)| set.complete());
                }
                return Ok(None);
            };
            for (key, set) in &side.keys {
                set.add(&key.evaluate(&batch)?.into_array(batch.num_rows())?)?;
            }
            Ok(Some((batch, (input, side))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.fuse())))
    }
}
