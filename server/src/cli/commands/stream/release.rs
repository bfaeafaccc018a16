//! A stream's versions, and deploying one.

use clap::Subcommand;
use headrace_api::{
    Problem, ProblemKind, Result,
    deploy::{Deployment, DeploymentState, PAGE_SIZE},
    stream::{
        DeployStream, ListStreamVersions, PlanStreamDeployment, StreamDeployPlan, StreamVersion,
    },
};

use super::{checks, tables::spell};
use crate::cli::{
    commands::{deployment, first_items},
    context::Context,
    output::{note, result},
    rows::{Cell, Format},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the versions, newest first
    Versions {
        name: String,
        #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
        limit: usize,
    },
    /// Make the draft a version and deploy it to production. Fails if that has to wait for approval
    Deploy {
        name: String,
        /// Deploy this version instead. An older one rolls the stream back
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        #[arg(long, short, value_name = "TEXT", default_value = "")]
        message: String,
        /// Only print the changes and the findings
        #[arg(long)]
        dry_run: bool,
    },
}

impl Command {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        match self {
            Self::Versions { name, limit } => {
                let page_after = async |last: Option<&StreamVersion>| {
                    let (workspace, stream) = (workspace.clone(), name.clone());
                    let before = last.map(|version| version.number);
                    context.call(ListStreamVersions { workspace, stream, before }).await
                };
                context.format.list(&first_items(limit, PAGE_SIZE, page_after).await?, cells)
            }
            Self::Deploy { name: stream, version, message, dry_run } => {
                let plan = review(context, workspace.clone(), stream.clone(), version).await?;
                checks::require_none_failed(&plan.checks)?;
                if dry_run {
                    return Ok(());
                }
                let revision = version.is_none().then_some(plan.revision);
                let request = DeployStream { workspace, stream, version, revision, message };
                let deployment = context.call(request).await?;
                if let Some(number) = deployment.version.filter(|&it| plan.from == Some(it)) {
                    let name = deployment.workflow;
                    note(format!("Version {number} of `{name}` is in production already."));
                    return Ok(());
                }
                deployment::require_done(&deployment)
            }
        }
    }
}

/// Prints what a deployment would change, and its findings.
async fn review(
    context: &Context,
    workspace: String,
    stream: String,
    version: Option<u32>,
) -> Result<StreamDeployPlan> {
    let plan = context.call(PlanStreamDeployment { workspace, stream, version }).await?;
    if plan.changes.is_empty() {
        note("There is no difference.");
    }
    plan.changes.iter().try_for_each(|change| result(change))?;
    checks::note_findings(&plan.checks);
    Ok(plan)
}

/// Prints the plan of a deployment that waits, or else its version and the one that it replaced.
pub async fn show(context: &Context, workspace: String, deployment: Deployment) -> Result<()> {
    let Deployment { workflow: stream, version, replaces, state, .. } = deployment;
    if state == DeploymentState::Pending {
        match review(context, workspace.clone(), stream.clone(), version).await {
            Err(Problem { kind: ProblemKind::Forbidden, .. }) => {}
            outcome => return outcome.map(drop),
        }
    }
    let mut versions = Vec::new();
    for number in version.into_iter().chain(replaces) {
        let (workspace, stream, before) = (workspace.clone(), stream.clone(), Some(number + 1));
        let page = context.call(ListStreamVersions { workspace, stream, before }).await?;
        versions.extend(page.into_iter().next());
    }
    result("")?;
    Format::Table.rows(&versions, cells)
}

fn cells(version: &StreamVersion) -> [Cell; 7] {
    [
        Cell::number("version", u64::from(version.number)),
        Cell::flag("deployed", version.deployed),
        Cell::time("committed", version.committed_at),
        Cell::text("user", &version.committed_by),
        Cell::text("source", &version.definition.source),
        Cell::list("tables", &spell(&version.definition)),
        Cell::text("message", &version.message),
    ]
}
