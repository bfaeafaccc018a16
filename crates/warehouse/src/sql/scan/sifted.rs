//! A row filter inside the scan, where no rule of the engine can move anything below it.

use std::{fmt, sync::Arc};

use arrow::{
    array::RecordBatch,
    compute::filter_record_batch,
    datatypes::{Schema, SchemaRef},
};
use datafusion::{
    common::{
        project_schema,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{BinaryExpr, Expr, Operator},
    physical_expr::{EquivalenceProperties, PhysicalExpr},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
        PlanProperties, stream::RecordBatchStreamAdapter,
    },
};
use futures::StreamExt;

use crate::sql::{errors::carry, row_filter::RowFilter};

/// Whether a condition can be tried on the values of partitions that the user may not see. Any
/// other might fail, and so tell of them.
pub(super) fn is_harmless(condition: &Expr) -> Result<bool> {
    use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    let may_fail = condition.exists(|part| {
        Ok(!matches!(
            part,
            Expr::Column(_)
                | Expr::Literal(..)
                | Expr::InList(_)
                | Expr::Between(_)
                | Expr::Not(_)
                | Expr::BinaryExpr(BinaryExpr {
                    op: And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq,
                    ..
                })
        ))
    });
    Ok(!may_fail?)
}

/// How a scan gives some columns of the rows that pass a filter.
#[derive(Clone)]
pub(in crate::sql) struct Sieve {
    pub filter: Arc<RowFilter>,
    /// The table's columns that have to be read, in order.
    pub read: Vec<usize>,
    /// These two are positions among those.
    pub tested: Vec<usize>,
    pub given: Vec<usize>,
}

impl Sieve {
    pub fn new(
        filter: &Arc<RowFilter>,
        table: &Schema,
        wanted: Option<&Vec<usize>>,
    ) -> Result<Self> {
        let wanted = wanted.cloned().unwrap_or_else(|| (0..table.fields().len()).collect());
        let tested = filter.columns.iter().map(|(name, _)| table.index_of(name));
        let tested = tested.collect::<Result<Vec<_>, _>>()?;
        let mut read = [&wanted[..], &tested].concat();
        read.sort_unstable();
        read.dedup();
        let among_read = |columns: &[usize]| -> Vec<usize> {
            columns.iter().map(|column| read.partition_point(|it| it < column)).collect()
        };
        let (tested, given) = (among_read(&tested), among_read(&wanted));
        Ok(Self { filter: filter.clone(), read, tested, given })
    }

    /// The sieve that a plan's step applies.
    pub fn of(step: &dyn ExecutionPlan) -> Option<&Self> {
        step.downcast_ref::<SieveExec>().map(|step| &step.sieve)
    }

    /// `input` gives the columns of `read`.
    pub fn above(self, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let schema: SchemaRef = project_schema(&input.schema(), Some(&self.given))?;
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        ));
        Ok(Arc::new(SieveExec { input, sieve: self, properties }))
    }

    fn sift(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let tested = batch.project(&self.tested)?;
        let passes = self.filter.passes(tested.columns(), batch.num_rows()).map_err(carry)?;
        Ok(filter_record_batch(&batch.project(&self.given)?, &passes)?)
    }
}

/// By the trait's defaults it has no statistics, and lets no filter, limit or projection through.
struct SieveExec {
    input: Arc<dyn ExecutionPlan>,
    sieve: Sieve,
    properties: Arc<PlanProperties>,
}

impl fmt::Debug for SieveExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for SieveExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for SieveExec {
    fn name(&self) -> &str {
        "SieveExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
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
        self.sieve.clone().above(children.swap_remove(0))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let sieve = self.sieve.clone();
        let batches = self.input.execute(partition, context)?.map(move |it| sieve.sift(&it?));
        // Even an empty batch would have the query's expressions computed, and some fail on none.
        let batches = batches
            .filter(|it| std::future::ready(!it.as_ref().is_ok_and(|batch| batch.num_rows() == 0)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
