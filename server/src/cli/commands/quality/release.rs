//! Versions of a table's rules, and their deployment.

use clap::Args;
use headrace_api::{
    Problem, Result,
    deploy::{Deployment, DeploymentState},
    quality::{
        CommitRules, CompareRules, DeployRules, GetRules, ListRulesVersions, PAGE_SIZE,
        PlanRulesDeployment, RuleChange, RulesPlan, RulesVersion, rule_changes,
    },
};

use super::in_words;
use crate::cli::{
    commands::{deployment::require_done, first_items},
    context::Context,
    output::{harmless, note},
    rows::Cell,
};

#[derive(Args)]
pub struct Deploy {
    table: String,
    /// Deploy this version and not the draft. An older one rolls the rules back
    #[arg(long)]
    version: Option<u32>,
    #[arg(long, short, value_name = "TEXT", default_value = "")]
    message: String,
    /// Only show what it would change
    #[arg(long)]
    dry_run: bool,
}

impl Deploy {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let Self { table, version, message, dry_run } = self;
        let names = || (workspace.clone(), table.clone());
        let draft = {
            let (workspace, table) = names();
            context.call(GetRules { workspace, table }).await?
        };
        let plan = {
            let (workspace, table) = names();
            context.call(PlanRulesDeployment { workspace, table, version }).await?
        };
        print_plan(&plan);
        if !plan.obstacles.is_empty() && (dry_run || !plan.needs_approval) {
            return Err(Problem::conflict(format!("The rules of `{table}` can't be deployed.")));
        }
        if dry_run {
            return Ok(());
        }
        let version = match version {
            Some(version) => version,
            None => {
                // A deployer may not commit, and needn't if the draft is the latest version.
                let (workspace, table) = names();
                let all = ListRulesVersions { workspace, table, before: None };
                let latest = context.call(all.clone()).await?.into_iter().next();
                match latest.filter(|it| rule_changes(&it.rules, &draft.dev).is_empty()) {
                    Some(latest) => latest.number,
                    None => {
                        let ListRulesVersions { workspace, table, .. } = all;
                        let (revision, message) = (Some(draft.revision), message.clone());
                        context
                            .call(CommitRules { workspace, table, revision, message })
                            .await?
                            .number
                    }
                }
            }
        };
        require_done(&context.call(DeployRules { workspace, table, version, message }).await?)
    }
}

pub async fn versions(context: &Context, workspace: String, table: String) -> Result<()> {
    let page_after = async |last: Option<&RulesVersion>| {
        let (workspace, table) = (workspace.clone(), table.clone());
        context.call(ListRulesVersions { workspace, table, before: last.map(|it| it.number) }).await
    };
    context.format.list(&first_items(usize::MAX, PAGE_SIZE, page_after).await?, |version| {
        [
            Cell::number("version", u64::from(version.number)),
            Cell::flag("deployed", version.deployed),
            Cell::number("rules", version.rules.len() as u64),
            Cell::time("committed", version.committed_at),
            Cell::text("by", &version.committed_by),
            Cell::text("message", &version.message),
        ]
    })
}

/// What a deployment changes, or has changed.
pub async fn show(context: &Context, workspace: String, deployment: Deployment) -> Result<()> {
    let Deployment { workflow: table, version, replaces: from, state, .. } = deployment;
    if state == DeploymentState::Pending {
        print_plan(&context.call(PlanRulesDeployment { workspace, table, version }).await?);
    } else {
        print_changes(&context.call(CompareRules { workspace, table, from, to: version }).await?);
    }
    Ok(())
}

fn print_plan(plan: &RulesPlan) {
    print_changes(&plan.changes);
    plan.obstacles.iter().for_each(|obstacle| note(obstacle.to_string()));
}

pub fn print_changes(changes: &[RuleChange]) {
    for RuleChange { name, before, after } in changes {
        for (sign, rule) in [('-', before), ('+', after)] {
            if let Some(rule) = rule {
                note(harmless(&format!("{sign} {name}: {}", in_words(rule))));
            }
        }
    }
}
