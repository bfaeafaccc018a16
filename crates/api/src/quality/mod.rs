//! Rules that a table's rows have to meet before they are published, and what checking them found.
//!
//! Development's rules are the draft. Production's are a deployed version of it.

mod check;
mod form;
mod rule;
mod suggest;

pub use check::{
    BatchState, CHECKS_KEPT_DAYS, Check, CheckState, HELD_DAYS, HeldBatch, MAX_OFFENDERS,
    OffenderColumn, Offenders, RuleResult, Trend, TrendPoint, Verdict, Writer,
};
pub use form::{check_comparable, named_column};
pub use rule::{MAX_RULES, Measure, Rule, RuleChange, RuleKind, Strength, Test, rule_changes};
use serde::{Deserialize, Serialize};
pub use suggest::{Suggestion, suggest};
use utoipa::ToSchema;

use crate::{
    Env, Problem, Timestamp, Uuid,
    access::{
        Access::{ByEnv, Member},
        Activity::{Operate, ReadData, ReadGranted},
        Permission::{Develop, RequestDeploy, View},
    },
    deploy::Deployment,
};

/// How many versions, checks or batches one reply holds at most.
pub const PAGE_SIZE: usize = 50;

/// A table's rules in both environments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableRules {
    pub table: String,
    /// The draft, which holds in development.
    pub dev: Vec<Rule>,
    pub prod: Vec<Rule>,
    /// Rises with each save of the draft.
    pub revision: u64,
    /// The latest version.
    pub committed: Option<u32>,
    pub deployed: Option<u32>,
    /// A deployment that waits for approval.
    pub pending: Option<Uuid>,
}

impl TableRules {
    pub fn in_env(&self, env: Env) -> &[Rule] {
        match env {
            Env::Dev => &self.dev,
            Env::Prod => &self.prod,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RulesVersion {
    /// Counts from 1.
    pub number: u32,
    pub rules: Vec<Rule>,
    pub message: String,
    pub committed_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub committed_at: Timestamp,
    /// Whether it is the one in production.
    pub deployed: bool,
}

/// What deploying rules would do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RulesPlan {
    /// The version in production now.
    pub from: Option<u32>,
    pub changes: Vec<RuleChange>,
    /// Each of them blocks the deployment.
    pub obstacles: Vec<Problem>,
    /// Whether a deployment by the caller would wait for someone's approval.
    pub needs_approval: bool,
}

endpoints! {
    /// Lists the tables that have rules, by name.
    Get "/workspaces/{workspace}/quality-rules" for Member(View);
    ListRules { workspace: String } -> Vec<TableRules>;

    /// Gives a table's rules.
    Get "/workspaces/{workspace}/tables/{table}/rules" for Member(View);
    GetRules { workspace: String, table: String } -> TableRules;

    /// Replaces the draft, which holds in development at once. A problem's field is such as
    /// `rules.2.pattern`.
    Put "/workspaces/{workspace}/tables/{table}/rules" for Member(Develop);
    SaveRules {
        workspace: String,
        table: String,
        rules: Vec<Rule>,
        /// Refuses if the draft has been saved since this revision.
        revision: Option<u64>,
    } -> TableRules;

    /// Makes the draft a numbered version. A draft that equals the latest version gives that one.
    Post "/workspaces/{workspace}/tables/{table}/rules/versions" for Member(Develop);
    CommitRules {
        workspace: String,
        table: String,
        /// Refuses if the draft has been saved since this revision.
        revision: Option<u64>,
        #[serde(default)]
        message: String,
    } -> RulesVersion;

    /// Lists the versions of a table's rules, newest first, 50 at a time.
    Get "/workspaces/{workspace}/tables/{table}/rules/versions" for Member(View);
    ListRulesVersions { workspace: String, table: String, before: Option<u32> } -> Vec<RulesVersion>;

    /// Tells how two versions differ. One that is not given stands for no rules.
    Get "/workspaces/{workspace}/tables/{table}/rules/difference" for Member(View);
    CompareRules {
        workspace: String,
        table: String,
        from: Option<u32>,
        to: Option<u32>,
    } -> Vec<RuleChange>;

    /// Tells what deploying rules would change, and what stands in its way.
    Get "/workspaces/{workspace}/tables/{table}/rules/deploy-plan" for Member(View);
    PlanRulesDeployment {
        workspace: String,
        table: String,
        /// The draft unless given.
        version: Option<u32>,
    } -> RulesPlan;

    /// Deploys a version, or asks for that where approval is needed. An older one rolls back.
    Post "/workspaces/{workspace}/tables/{table}/rules/deployments" for Member(RequestDeploy);
    DeployRules {
        workspace: String,
        table: String,
        version: u32,
        #[serde(default)]
        message: String,
    } -> Deployment;

    /// Reads a table, and proposes rules that its rows meet and that the draft lacks.
    Post "/workspaces/{workspace}/envs/{env}/tables/{table}/rule-suggestions" for ByEnv(ReadData);
    SuggestRules {
        workspace: String,
        env: Env,
        table: String,
        /// The latest partition unless given.
        partition: Option<Vec<String>>,
    } -> Vec<Suggestion>;

    /// Checks the rows that a table has now against the environment's rules, and holds nothing.
    Post "/workspaces/{workspace}/envs/{env}/tables/{table}/checks" for ByEnv(ReadData);
    CheckTable {
        workspace: String,
        env: Env,
        table: String,
        /// The latest partition unless given.
        partition: Option<Vec<String>>,
    } -> Check;

    /// Lists a table's checks, newest first, 50 at a time.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/checks" for Member(View);
    ListChecks { workspace: String, env: Env, table: String, before: Option<Uuid> } -> Vec<Check>;

    /// Gives each rule's measure over the table's last 200 checks.
    Get "/workspaces/{workspace}/envs/{env}/tables/{table}/trends" for Member(View);
    ListTrends { workspace: String, env: Env, table: String } -> Vec<Trend>;

    /// Gives some of the rows that broke a rule, as far as the caller may see them.
    Get "/workspaces/{workspace}/envs/{env}/checks/{check}/rows" for ByEnv(ReadGranted);
    GetOffenders { workspace: String, env: Env, check: Uuid, rule: String } -> Offenders;

    /// Lists the batches that a strong rule has held, newest first, 50 at a time.
    Get "/workspaces/{workspace}/envs/{env}/held-batches" for Member(View);
    ListHeldBatches {
        workspace: String,
        env: Env,
        table: Option<String>,
        run: Option<Uuid>,
        /// Also those that are no longer held.
        #[serde(default)]
        all: bool,
        before: Option<Uuid>,
    } -> Vec<HeldBatch>;

    /// Describes a batch.
    Get "/workspaces/{workspace}/envs/{env}/held-batches/{batch}" for Member(View);
    GetHeldBatch { workspace: String, env: Env, batch: Uuid } -> HeldBatch;

    /// Publishes a held batch as it is. Its node goes on from there, and so do the descendants.
    Post "/workspaces/{workspace}/envs/{env}/held-batches/{batch}/publication" for ByEnv(Operate);
    PublishBatch {
        workspace: String,
        env: Env,
        batch: Uuid,
        #[serde(default)]
        comment: String,
        /// Needed if its partitions have been written since it was held.
        #[serde(default)]
        confirm: bool,
    } -> HeldBatch;

    /// Throws a held batch away. Its node stays failed.
    Post "/workspaces/{workspace}/envs/{env}/held-batches/{batch}/discard" for ByEnv(Operate);
    DiscardBatch {
        workspace: String,
        env: Env,
        batch: Uuid,
        #[serde(default)]
        comment: String,
    } -> HeldBatch;
}
