use clap::Subcommand;
use headrace_api::{
    Problem, Result, Uuid,
    deploy::{
        DecideDeployment, DeployedKind, Deployment, DeploymentState, GetDeployment,
        GetWorkflowVersion, ListDeployments, PAGE_SIZE, PlanDeployment, WithdrawDeployment,
    },
    workflow::Definition,
};

use super::{first_items, stream, workflow::review};
use crate::cli::{
    context::Context,
    output::note,
    rows::{Cell, Format},
};

#[derive(Subcommand)]
pub enum Command {
    /// List deployments, newest first
    List {
        /// Only those of this workflow or stream
        #[arg(long, visible_alias = "stream", value_name = "NAME")]
        workflow: Option<String>,
        /// pending, done, rejected or withdrawn
        #[arg(long)]
        state: Option<DeploymentState>,
        #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
        limit: usize,
    },
    /// Show a deployment with what it changes
    Show { id: Uuid },
    /// Check a pending deployment again, and carry it out
    Approve {
        id: Uuid,
        #[arg(long, short = 'm', value_name = "TEXT", default_value = "")]
        comment: String,
    },
    /// Turn a pending deployment down
    Reject {
        id: Uuid,
        #[arg(long, short = 'm', value_name = "TEXT", default_value = "")]
        comment: String,
    },
    /// Take back a deployment that you have asked for
    Withdraw { id: Uuid },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let workspace = context.workspace().await?;
        match self {
            Self::List { workflow, state, limit } => {
                let page_after = async |last: Option<&Deployment>| {
                    let (workspace, workflow) = (workspace.clone(), workflow.clone());
                    let before = last.map(|deployment| deployment.id);
                    context.call(ListDeployments { workspace, workflow, state, before }).await
                };
                context.format.list(&first_items(limit, PAGE_SIZE, page_after).await?, cells)?;
            }
            Self::Show { id } => show(&context, workspace, id).await?,
            Self::Approve { id: deployment, comment } => {
                let request = DecideDeployment { workspace, deployment, approve: true, comment };
                note_done(&context.call(request).await?);
            }
            Self::Reject { id: deployment, comment } => {
                let request = DecideDeployment { workspace, deployment, approve: false, comment };
                let workflow = context.call(request).await?.workflow;
                note(format!("Rejected the deployment of `{workflow}`."));
            }
            Self::Withdraw { id: deployment } => {
                let workflow =
                    context.call(WithdrawDeployment { workspace, deployment }).await?.workflow;
                note(format!("Withdrew the deployment of `{workflow}`."));
            }
        }
        Ok(())
    }
}

/// Fails if it waits for approval.
pub fn require_done(deployment: &Deployment) -> Result<()> {
    let Deployment { id, workflow: name, state, .. } = deployment;
    if *state == DeploymentState::Pending {
        return Err(Problem::conflict(format!(
            "Production is unchanged: the deployment of `{name}` waits for approval."
        ))
        .fix(format!(
            "Have another admin, deployer or operator run `headrace deployment approve {id}`."
        )));
    }
    note_done(deployment);
    Ok(())
}

fn note_done(Deployment { workflow, version, .. }: &Deployment) {
    note(match version {
        Some(number) => format!("Deployed version {number} of `{workflow}` to production."),
        None => format!("`{workflow}` is offline."),
    });
}

async fn show(context: &Context, workspace: String, id: Uuid) -> Result<()> {
    let deployment =
        context.call(GetDeployment { workspace: workspace.clone(), deployment: id }).await?;
    context.format.list(std::slice::from_ref(&deployment), cells)?;
    if context.format != Format::Table {
        return Ok(());
    }
    if deployment.kind == DeployedKind::Rules {
        return super::quality::release::show(context, workspace, deployment).await;
    }
    if deployment.kind == DeployedKind::Stream {
        return stream::release::show(context, workspace, deployment).await;
    }
    let Deployment { workflow, version, replaces, state, .. } = deployment;
    if state == DeploymentState::Pending {
        let request = PlanDeployment { workspace, workflow, version, offline: version.is_none() };
        return review::print_plan(&request.workflow, &context.client.call(&request).await?);
    }
    let definition = async |number: Option<u32>| -> Result<Definition> {
        let (workspace, workflow) = (workspace.clone(), workflow.clone());
        match number {
            None => Ok(Definition::default()),
            _ => Ok(context
                .call(GetWorkflowVersion { workspace, workflow, number })
                .await?
                .definition),
        }
    };
    review::print_changes(&definition(replaces).await?.changes_to(&definition(version).await?))
}

fn cells(deployment: &Deployment) -> [Cell; 11] {
    [
        Cell::text("id", deployment.id),
        Cell::text("kind", deployment.kind),
        Cell::text("workflow", &deployment.workflow),
        Cell::number("version", deployment.version.map(u64::from)),
        Cell::number("replaces", deployment.replaces.map(u64::from)),
        Cell::text("state", deployment.state),
        Cell::time("requested", deployment.requested_at),
        Cell::text("requested_by", &deployment.requested_by),
        Cell::optional("decided_by", deployment.decided_by.as_ref()),
        Cell::text("message", &deployment.message),
        Cell::text("comment", &deployment.comment),
    ]
}
