//! Numbered versions of workflows, and putting them into production.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Timestamp, Uuid,
    access::{
        Access::Member,
        Permission::{Deploy, Develop, RequestDeploy, View},
    },
    lineage::Impact,
    words::keywords,
    workflow::{Change, Definition, Finding, NodeName},
};

/// How many versions or deployments one reply holds at most.
pub const PAGE_SIZE: usize = 50;

/// Where a workflow stands between its draft and production.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Release {
    /// Unlike the name, it never changes and is never used again.
    pub workflow_id: Uuid,
    /// The latest version.
    pub committed: Option<u32>,
    pub deployed: Option<u32>,
    /// Whether the draft differs from the latest version.
    pub uncommitted: bool,
    /// Whether the draft differs from production.
    pub undeployed: bool,
    /// The draft's nodes that are new or differ from production's.
    pub undeployed_nodes: Vec<String>,
    /// A deployment that waits for approval.
    pub pending: Option<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct VersionSummary {
    /// Counts from 1.
    pub number: u32,
    pub message: String,
    pub committed_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub committed_at: Timestamp,
    /// Whether it is the one in production.
    pub deployed: bool,
    /// The nodes that it added, changed or removed.
    pub changed_nodes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub summary: VersionSummary,
    pub definition: Definition,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeployPlan {
    /// Names the workflow and what it has in production, for `DeployWorkflow`.
    pub basis: String,
    /// The version in production now.
    pub from: Option<u32>,
    pub changes: Vec<Change>,
    /// The deployed nodes downstream of those that change, in any workflow.
    pub affected: Vec<NodeName>,
    #[serde(default)]
    pub impact: Impact,
    pub findings: Vec<Finding>,
    /// Tables that it needs, which only development has. Each has a blocking finding too.
    pub tables_to_commit: Vec<String>,
    /// Tables of both environments whose rows it may change, for a data diff.
    #[serde(default)]
    pub tables_to_compare: Vec<String>,
    /// Whether a deployment by the caller would wait for someone's approval.
    pub needs_approval: bool,
}

keywords! {
    DeployedKind as "something to deploy" {
        Workflow = "workflow",
        Stream = "stream",
        /// A table's quality rules.
        Rules = "rules",
    }
}

keywords! {
    DeploymentState as "a deployment's state" {
        Pending = "pending",
        Done = "done",
        Rejected = "rejected",
        /// By whoever asked for it, or because another took its place.
        Withdrawn = "withdrawn",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Deployment {
    pub id: Uuid,
    pub kind: DeployedKind,
    /// The name of the workflow, the stream or the rules' table.
    pub workflow: String,
    /// Absent if it takes the workflow offline.
    pub version: Option<u32>,
    /// The version that was in production before.
    pub replaces: Option<u32>,
    pub state: DeploymentState,
    pub message: String,
    pub requested_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Timestamp,
    pub decided_by: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    /// By whoever decided.
    pub comment: String,
}

endpoints! {
    /// Tells how a workflow's draft, its latest version and production differ.
    Get "/workspaces/{workspace}/workflows/{workflow}/release" for Member(View);
    GetRelease { workspace: String, workflow: String } -> Release;

    /// Makes the draft a numbered version. A draft that equals the latest version gives that one.
    Post "/workspaces/{workspace}/workflows/{workflow}/versions" for Member(Develop);
    CommitWorkflow {
        workspace: String,
        workflow: String,
        /// Refuses if the draft has been saved since this revision.
        revision: Option<u64>,
        #[serde(default)]
        message: String,
    } -> VersionSummary;

    /// Lists versions, newest first, 50 at a time.
    Get "/workspaces/{workspace}/workflows/{workflow}/versions" for Member(View);
    ListWorkflowVersions {
        workspace: String,
        workflow: String,
        before: Option<u32>,
    } -> Vec<VersionSummary>;

    /// Gives a version whole.
    Get "/workspaces/{workspace}/workflows/{workflow}/version" for Member(View);
    GetWorkflowVersion {
        workspace: String,
        workflow: String,
        /// The deployed one unless given.
        number: Option<u32>,
    } -> Version;

    /// Tells what a deployment would change, and what stands in its way.
    Get "/workspaces/{workspace}/workflows/{workflow}/deploy-plan" for Member(View);
    PlanDeployment {
        workspace: String,
        workflow: String,
        /// The draft unless given.
        version: Option<u32>,
        /// Plans taking the workflow offline.
        #[serde(default)]
        offline: bool,
    } -> DeployPlan;

    /// Deploys a version, all or nothing, or asks for that where approval is needed. An older
    /// version rolls the workflow back.
    Post "/workspaces/{workspace}/workflows/{workflow}/deployments" for Member(RequestDeploy);
    DeployWorkflow {
        workspace: String,
        workflow: String,
        version: u32,
        #[serde(default)]
        message: String,
        /// A plan's. The deployment is refused if that plan no longer shows what it would change.
        basis: Option<String>,
    } -> Deployment;

    /// Takes a workflow out of production, or asks for that where approval is needed.
    Post "/workspaces/{workspace}/workflows/{workflow}/offline" for Member(RequestDeploy);
    TakeOffline {
        workspace: String,
        workflow: String,
        #[serde(default)]
        message: String,
    } -> Deployment;

    /// Lists deployments, newest first, 50 at a time.
    Get "/workspaces/{workspace}/deployments" for Member(View);
    ListDeployments {
        workspace: String,
        workflow: Option<String>,
        state: Option<DeploymentState>,
        /// The id of the last one already seen.
        before: Option<Uuid>,
    } -> Vec<Deployment>;

    /// Describes a deployment.
    Get "/workspaces/{workspace}/deployments/{deployment}" for Member(View);
    GetDeployment { workspace: String, deployment: Uuid } -> Deployment;

    /// Approves a pending deployment, which checks it again and carries it out, or rejects it.
    Post "/workspaces/{workspace}/deployments/{deployment}/decision" for Member(Deploy);
    DecideDeployment {
        workspace: String,
        deployment: Uuid,
        approve: bool,
        #[serde(default)]
        comment: String,
    } -> Deployment;

    /// Takes back one's own pending deployment.
    Post "/workspaces/{workspace}/deployments/{deployment}/withdrawal" for Member(RequestDeploy);
    WithdrawDeployment { workspace: String, deployment: Uuid } -> Deployment;
}
