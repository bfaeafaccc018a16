//! A plan as it is sent, once it has been seen to arrive whole.

use arrow::datatypes::SchemaRef;
use ballista_core::{
    config::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
    extension::{SessionConfigExt, SessionConfigHelperExt},
    serde::protobuf::KeyValuePair,
};
use ballista_scheduler::planner::{DefaultDistributedPlanner, DistributedPlanner};
use datafusion::{
    common::tree_node::TreeNode,
    config::ConfigOptions,
    error::Result as EngineResult,
    physical_expr::Partitioning,
    physical_plan::{repartition::RepartitionExec, replace_children_if_necessary},
    prelude::SessionConfig,
};

use super::{
    MAX_MESSAGE_BYTES, Plan, setback::Setback, settled::Role, shape::children, wire::Codec,
};

/// How many levels of steps share a message, which leaves room for their expressions.
const PARCEL_LEVELS: usize = 8;

pub(super) struct Submission {
    pub plan: Vec<u8>,
    pub schema: SchemaRef,
    pub settings: Vec<KeyValuePair>,
}

impl Submission {
    /// `options` are those that the plan was made with.
    pub fn new(plan: Plan, options: &ConfigOptions) -> Result<Self, Setback> {
        let (schema, settings) = (plan.schema(), settings(options));
        let plan = Codec::default().write(in_parcels(plan, 1)?)?;
        if plan.len() > MAX_MESSAGE_BYTES as usize / 2 {
            return Err(Setback::unfit("its plan is too large to send"));
        }
        let submission = Self { plan, schema, settings };
        submission.rehearse()?;
        Ok(submission)
    }

    /// Does to the plan what the scheduler and the executors will, short of running it.
    fn rehearse(&self) -> Result<(), Setback> {
        let codec = Codec::default();
        let config = SessionConfig::new_with_ballista().update_from_key_value_pair(&self.settings);
        let (job, mut planner) = ("rehearsal".to_owned().into(), DefaultDistributedPlanner::new());
        let stages = planner.plan_query_stages(&job, codec.read(&self.plan)?, config.options());
        for stage in stages.map_err(|error| error.into_datafusion())? {
            let stage = codec.read(&codec.write(stage)?)?;
            // Each task would part just its own share of the rows.
            let shuffles = |step: &Plan| {
                let parts = step.downcast_ref().map(RepartitionExec::partitioning);
                Ok(matches!(parts, Some(Partitioning::Hash(..))))
            };
            if stage.exists(shuffles)? {
                return Err(Setback::unfit("Ballista would shuffle rows inside one of its stages"));
            }
        }
        Ok(())
    }
}

fn settings(options: &ConfigOptions) -> Vec<KeyValuePair> {
    let settings = [
        ("datafusion.execution.batch_size", options.execution.batch_size.to_string()),
        ("datafusion.optimizer.prefer_existing_union", true.to_string()),
        // The plan has its partitions, and Ballista is to add none when it goes over a stage.
        ("datafusion.execution.target_partitions", 1.to_string()),
        ("datafusion.optimizer.repartition_file_scans", false.to_string()),
        ("datafusion.optimizer.repartition_sorts", false.to_string()),
        // Tasks of one size are what lets the scheduler share them out evenly.
        (BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1.to_string()),
    ];
    settings.map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value) }).into()
}

#[recursive::recursive]
fn in_parcels(step: Plan, level: usize) -> EngineResult<Plan> {
    let inputs = children(&step).into_iter().map(|input| in_parcels(input, level + 1));
    let inputs = inputs.collect::<EngineResult<Vec<_>>>()?;
    // A list of files has to stay right below its scan.
    let is_cut = level.is_multiple_of(PARCEL_LEVELS) && !inputs.is_empty();
    let step = replace_children_if_necessary(step, inputs)?;
    Ok(if is_cut { Role::Parcel.above(step) } else { step })
}
