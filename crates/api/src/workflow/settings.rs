//! How a node and a workflow are scheduled. JSON leaves out what is at its default.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result,
    params::{MAX_PARAMS, Params},
    schedule::{Effective, Schedule, TimeOfDay},
    script::MAX_ARGS,
    words::keywords,
};

pub const DEFAULT_TIMEOUT_MINUTES: u32 = 72 * 60;
pub const MAX_TIMEOUT_MINUTES: u32 = 168 * 60;
pub const DEFAULT_RETRY_SECONDS: u32 = 120;
pub const DEFAULT_CATCH_UP: u32 = 1000;
pub const DEFAULT_PRIORITY: u32 = 1;
/// How many names each list of inputs or outputs holds at most.
const MAX_NAMES: usize = 1000;

keywords! {
    #[derive(Default)]
    Mode as "a way to be scheduled" {
        #[default]
        Normal = "normal",
        /// Instances succeed without running, and children go on.
        DryRun = "dry-run",
        /// Instances are frozen, and hold up their children.
        Paused = "paused",
    }
}

keywords! {
    #[derive(Default)]
    RerunPolicy as "a rerun policy" {
        #[default]
        Always = "always",
        AfterFailure = "after-failure",
        /// Nor is it retried.
        Never = "never",
    }
}

/// What an instance waits for in the cycle before its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreviousCycle {
    #[serde(rename = "self", skip_serializing_if = "is_default")]
    pub own: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub children: bool,
    /// Outputs of other nodes. One that the code reads is then not waited for in the same cycle.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NodeSettings {
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// A member's name.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<String>,
    /// Expressions by name, such as `$[yyyymmdd-1]`. They add to the workflow's.
    #[serde(skip_serializing_if = "is_default")]
    pub params: Params,
    /// A shell or Python node's arguments, in which `${name}` stands for a parameter's value.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Without one it follows its parents in the workflow, else the workflow's, else other parents.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    #[serde(skip_serializing_if = "is_default")]
    pub effective: Effective,
    #[serde(skip_serializing_if = "is_default")]
    pub rerun: RerunPolicy,
    /// How often a failure in production is tried again, up to 10. A timeout never is.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The wait before a retry: 120 unless set, and up to 1,800.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_seconds: Option<u32>,
    /// 72 hours unless set, and up to 168.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_minutes: Option<u32>,
    /// From 1, the default, to 8, which gets a slot first. Ancestors inherit it.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<u32>,
    /// The resource group that it runs in: `default` unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// Where a SQL node's queries run: `embedded` or a cluster's name. The workspace's unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub engine: Option<String>,
    /// How many overdue instances may wait: 1,000 unless set. Older ones are skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub catch_up: Option<u32>,
    /// An attempt that runs longer raises an alert.
    #[serde(skip_serializing_if = "is_default")]
    pub warn_after_minutes: Option<u32>,
    /// An instance is to have succeeded when the clock next shows this after its scheduled time.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<TimeOfDay>,
    /// Besides those that its code reads. Some node has to produce each.
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
    /// Besides those that its code writes.
    #[serde(skip_serializing_if = "is_default")]
    pub outputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub exclude_inputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub exclude_outputs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub previous_cycle: PreviousCycle,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkflowSettings {
    /// For the nodes that have no schedule, and no parent in the workflow.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    /// Expressions by name, for all nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub params: Params,
    #[serde(skip_serializing_if = "is_default")]
    pub effective: Effective,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl NodeSettings {
    /// Checks numbers and sizes. Schedules and expressions are checked when they are committed.
    pub fn check(&self) -> Result<()> {
        for (field, value, least, most) in [
            ("retries", Some(self.retries), 0, 10),
            ("retry_seconds", self.retry_seconds, 1, 1800),
            ("timeout_minutes", self.timeout_minutes, 1, MAX_TIMEOUT_MINUTES),
            ("priority", self.priority, 1, 8),
            ("catch_up", self.catch_up, 1, 10_000),
            ("warn_after_minutes", self.warn_after_minutes, 1, MAX_TIMEOUT_MINUTES),
        ] {
            if let Some(value) = value.filter(|value| !(least..=most).contains(value)) {
                return Err(Problem::invalid(format!("`{field}` can't be {value}."))
                    .fix(format!("Choose from {least} to {most}."))
                    .field(field));
            }
        }
        for (field, length, most) in [
            ("params", self.params.len(), MAX_PARAMS),
            ("args", self.args.len(), MAX_ARGS),
            ("inputs", self.inputs.len(), MAX_NAMES),
            ("outputs", self.outputs.len(), MAX_NAMES),
            ("exclude_inputs", self.exclude_inputs.len(), MAX_NAMES),
            ("exclude_outputs", self.exclude_outputs.len(), MAX_NAMES),
            ("previous_cycle.inputs", self.previous_cycle.inputs.len(), MAX_NAMES),
        ] {
            if length > most {
                let message = format!("`{field}` holds at most {most} names.");
                return Err(Problem::invalid(message).field(field));
            }
        }
        Ok(())
    }
}
