//! A step that changes no row, and keeps Ballista from changing the plan around it.

use std::{fmt, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions},
    datatypes::DataType,
};
use datafusion::{
    common::{Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::{Distribution, Partitioning, PhysicalExpr},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, PlanProperties,
        StatisticsArgs, stream::RecordBatchStreamAdapter,
    },
};
use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::Plan;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Role {
    /// A join's side of unknown size, which is therefore neither swapped nor broadcast.
    Side,
    /// A join's side that is small enough to stay broadcast.
    Broadcast,
    /// Rows that one task has to see all of.
    Whole,
    /// A branch of a union that gets a stage of its own, since it never reports no partitions. A
    /// task of another branch would get it with none, which a sort with a limit doesn't survive.
    Branch,
    /// Rows that leave their executor. Views of text would take whole pages along.
    Shipped,
    /// Hides its input, which is then sent as a message of its own. A message nests only so deeply.
    Parcel,
}

impl Role {
    pub fn above(self, input: Plan) -> Plan {
        let mut properties = input.properties().clone();
        if self == Self::Branch && properties.partitioning.partition_count() == 0 {
            Arc::make_mut(&mut properties).partitioning = Partitioning::UnknownPartitioning(1);
        }
        Arc::new(SettledExec { input, role: self, properties })
    }
}

#[derive(Debug)]
pub(super) struct SettledExec {
    pub input: Plan,
    pub role: Role,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for SettledExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.role)
    }
}

impl ExecutionPlan for SettledExec {
    fn name(&self) -> &str {
        "SettledExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let wanted = match self.role {
            Role::Whole => Distribution::SinglePartition,
            _ => Distribution::UnspecifiedDistribution,
        };
        InputDistributionRequirements::new(vec![wanted])
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::from_iter((self.role != Role::Parcel).then_some(&self.input))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(self.role.above(children.pop().unwrap_or_else(|| self.input.clone())))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = match self.role {
            Role::Broadcast => Precision::Inexact(1),
            _ => Precision::Absent,
        };
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = self.input.execute(partition, context)?;
        if !matches!(self.role, Role::Shipped | Role::Branch) {
            return Ok(batches);
        }
        let batches = batches.map(|batch| without_pages(&batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

fn without_pages(batch: &RecordBatch) -> Result<RecordBatch> {
    let own = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()) as ArrayRef,
        _ => column.clone(),
    };
    let columns = batch.columns().iter().map(own).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}
