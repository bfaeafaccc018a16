//! Ends a task's work with the task. Ballista only stops waiting for it.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Instant,
};

use datafusion::{
    common::{
        exec_err,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::{Plan, shape::children};

/// What a task's steps share. It writes the task's line in the log once the last of them has gone.
#[derive(Debug)]
pub(super) struct Life {
    pub name: String,
    pub stop: CancellationToken,
    /// Absent for a task that was stopped.
    pub end: OnceLock<&'static str>,
    started: Instant,
}

impl Life {
    pub fn new(name: String) -> Arc<Self> {
        let (stop, end) = Default::default();
        Arc::new(Self { name, stop, end, started: Instant::now() })
    }

    /// The same stage, in which each step looks for a stop between its batches.
    pub fn watch(self: &Arc<Self>, stage: Plan) -> Result<Plan> {
        let watched = |input: Plan| {
            // A list of files has to stay right below its scan.
            Ok(match input.children().is_empty() {
                true => Transformed::no(input),
                false => Transformed::yes(Arc::new(WatchedExec { input, life: self.clone() }) as _),
            })
        };
        let inputs =
            children(&stage).into_iter().map(|input| Ok(input.transform_up(watched)?.data));
        replace_children_if_necessary(stage, inputs.collect::<Result<_>>()?)
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let ms = self.started.elapsed().as_millis() as u64;
        tracing::info!(task = self.name, ms, "Task {}", self.end.get().unwrap_or(&"stopped"));
    }
}

#[derive(Debug)]
struct WatchedExec {
    input: Plan,
    life: Arc<Life>,
}

impl DisplayAs for WatchedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for WatchedExec {
    fn name(&self) -> &str {
        "WatchedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), life: self.life.clone() }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let start = (self.input.execute(partition, context)?, self.life.clone());
        let batches = stream::try_unfold(start, async |(mut input, life)| {
            let Some(next) = life.stop.run_until_cancelled(input.next()).await else {
                return exec_err!("the task was stopped");
            };
            Ok(next.transpose()?.map(|batch| (batch, (input, life))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.fuse())))
    }
}
