//! One instance of a node in detail, and what operators do to it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Timestamp, Uuid, ZonedTime,
    access::{
        Access::{ByEnv, Member},
        Activity::Operate,
        Permission::{OperateProd, View},
    },
    params::Params,
    run::{Instance, RunKind, State},
    words::keywords,
    workflow::{NodeKind, NodeName},
};

/// How many instances one list holds at most.
pub const PAGE_SIZE: usize = 200;

keywords! {
    Action as "something to do to an instance" {
        Stop = "stop",
        /// With the same parameters, on the latest deployed version. What it held up follows.
        Rerun = "rerun",
        /// Descendants that have ended run again too, in any workflow.
        RerunWithDescendants = "rerun-with-descendants",
        SetSuccess = "set-success",
        Freeze = "freeze",
        Unfreeze = "unfreeze",
        /// This instance alone stops waiting for its parents.
        IgnoreParents = "ignore-parents",
    }
}

/// An instance in a list, or as another's neighbour.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InstanceRef {
    pub id: Uuid,
    pub run: Uuid,
    pub run_kind: RunKind,
    pub name: NodeName,
    pub kind: NodeKind,
    pub bizdate: String,
    #[schema(value_type = String, format = DateTime)]
    pub scheduled_at: ZonedTime,
    pub state: State,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    /// Counts from 1, through retries and reruns.
    pub number: u32,
    pub state: State,
    /// Absent for a draft.
    pub version: Option<u32>,
    /// Whoever asked for it. Absent for a first attempt and for a retry.
    pub rerun_by: Option<String>,
    /// When all that it lacked was a slot.
    #[schema(value_type = String, format = DateTime)]
    pub queued_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    pub log_lines: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub action: Action,
    /// Why its state or its rerun policy doesn't allow this now.
    pub refusal: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InstanceDetail {
    pub reference: InstanceRef,
    pub instance: Instance,
    pub owner: Option<String>,
    pub params: Params,
    /// Its SQL, or its sync job as JSON, with the parameters filled in. A script as it is.
    pub code: Option<String>,
    pub attempts: Vec<Attempt>,
    /// Up to 200 each, those that have not succeeded first.
    pub parents: Vec<InstanceRef>,
    pub children: Vec<InstanceRef>,
    pub offers: Vec<Offer>,
}

/// The instances that an action changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Affected {
    pub count: u64,
    /// Up to 200, those acted on first.
    pub instances: Vec<InstanceRef>,
    /// Such as that a rerun takes a newer version.
    pub notes: Vec<String>,
}

/// Failed instances, to be rerun together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Failures {
    Run(Uuid),
    Backfill(Uuid),
    /// Those that no run has made up for, and of each date only one run's.
    Node(NodeName),
}

/// A node that an operator has paused in production.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Pause {
    pub name: NodeName,
    pub paused_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub paused_at: Timestamp,
}

endpoints! {
    /// Lists instances, latest scheduled time first, 200 at a time.
    Get "/workspaces/{workspace}/envs/{env}/instances" for Member(View);
    ListInstances {
        workspace: String,
        env: Env,
        workflow: Option<String>,
        node: Option<String>,
        bizdate: Option<String>,
        state: Option<State>,
        /// The id of the last one already seen.
        before: Option<Uuid>,
    } -> Vec<InstanceRef>;

    /// Describes an instance with its attempts and neighbours.
    Get "/workspaces/{workspace}/envs/{env}/instances/{instance}" for Member(View);
    GetInstance { workspace: String, env: Env, instance: Uuid } -> InstanceDetail;

    /// Stops, reruns, freezes or releases an instance.
    Post "/workspaces/{workspace}/envs/{env}/instances/{instance}/actions" for ByEnv(Operate);
    ActOnInstance {
        workspace: String,
        env: Env,
        instance: Uuid,
        action: Action,
        /// Only tells what it would change.
        #[serde(default)]
        preview: bool,
    } -> Affected;

    /// Reruns the failed instances of a run, a backfill or a node. What they held up follows.
    Post "/workspaces/{workspace}/envs/{env}/reruns" for ByEnv(Operate);
    RerunFailures {
        workspace: String,
        env: Env,
        of: Failures,
        /// Only tells what it would change.
        #[serde(default)]
        preview: bool,
    } -> Affected;

    /// Lists the nodes that operators have paused.
    Get "/workspaces/{workspace}/pauses" for Member(View);
    ListPauses { workspace: String } -> Vec<Pause>;

    /// Freezes a deployed node's instances whose time has not come, now and on later days, or
    /// ends that.
    Put "/workspaces/{workspace}/workflows/{workflow}/pause" for Member(OperateProd);
    SetPaused {
        workspace: String,
        workflow: String,
        /// All of the workflow's unless given.
        node: Option<String>,
        paused: bool,
    } -> Vec<Pause>;
}
