//! Committing, comparing and deploying versions.

use clap::{Args, Subcommand};
use headrace_api::{
    Problem, Result,
    access::Permission,
    deploy::{
        CommitWorkflow, DeployWorkflow, DeployedKind, DeploymentState, GetRelease, ListDeployments,
        ListWorkflowVersions, PAGE_SIZE, PlanDeployment, Release, TakeOffline, VersionSummary,
    },
    workflow::Definition,
    workspace::GetWorkspace,
};

use super::{drafts, review};
use crate::cli::{
    commands::{deployment, first_items},
    context::Context,
    output::{note, result},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// Make the draft a numbered version, and print the number
    Commit {
        name: String,
        #[arg(long, short, value_name = "TEXT", default_value = "")]
        message: String,
    },
    /// List the versions, newest first
    Versions {
        name: String,
        #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
        limit: usize,
    },
    /// Print how two versions differ, or production and the draft
    Diff {
        name: String,
        /// [default: the deployed version]
        #[arg(long, value_name = "N")]
        from: Option<u32>,
        /// [default: the draft]
        #[arg(long, value_name = "N")]
        to: Option<u32>,
    },
    /// Commit the draft and deploy it to production. Fails if that has to wait for approval
    Deploy {
        #[command(flatten)]
        request: Request,
        /// Deploy this version, and commit nothing
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Deploy the version that was in production before this one
    Rollback {
        #[command(flatten)]
        request: Request,
        /// Or this version
        #[arg(long, visible_alias = "version", value_name = "N")]
        to: Option<u32>,
    },
    /// Take a workflow out of production
    Offline(Request),
}

#[derive(Args)]
pub struct Request {
    name: String,
    #[arg(long, short, value_name = "TEXT", default_value = "")]
    message: String,
    /// Only print the difference and the findings
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let at = |workflow| At { context, workspace: workspace.clone(), workflow };
        match self {
            Self::Commit { name, message } => result(&at(name).commit(message).await?.to_string()),
            Self::Versions { name, limit } => {
                let page_after = async |last: Option<&VersionSummary>| {
                    let (workspace, workflow) = (workspace.clone(), name.clone());
                    let before = last.map(|version| version.number);
                    context.call(ListWorkflowVersions { workspace, workflow, before }).await
                };
                context.format.list(&first_items(limit, PAGE_SIZE, page_after).await?, cells)
            }
            Self::Diff { name, from, to } => at(name).diff(from, to).await,
            Self::Deploy { request, version } => {
                let at = at(request.name.clone());
                let version = match version {
                    None => at.version_to_deploy(&request).await?,
                    given => given,
                };
                at.deploy(version, false, request).await
            }
            Self::Rollback { request, to } => {
                let at = at(request.name.clone());
                let version = match to {
                    Some(version) => version,
                    None => at.version_before().await?,
                };
                at.deploy(Some(version), false, request).await
            }
            Self::Offline(request) => at(request.name.clone()).deploy(None, true, request).await,
        }
    }
}

/// One workflow on the server.
struct At<'a> {
    context: &'a Context,
    workspace: String,
    workflow: String,
}

impl At<'_> {
    fn names(&self) -> (String, String) {
        (self.workspace.clone(), self.workflow.clone())
    }

    async fn release(&self) -> Result<Release> {
        let (workspace, workflow) = self.names();
        self.context.call(GetRelease { workspace, workflow }).await
    }

    async fn commit(&self, message: String) -> Result<u32> {
        let (latest, (workspace, workflow)) = (self.release().await?.committed, self.names());
        let request = CommitWorkflow { workspace, workflow, revision: None, message };
        let number = self.context.call(request).await?.number;
        note(match latest == Some(number) {
            true => format!("The draft of `{}` equals version {number}.", self.workflow),
            false => format!("Committed `{}` as version {number}.", self.workflow),
        });
        Ok(number)
    }

    async fn diff(&self, from: Option<u32>, to: Option<u32>) -> Result<()> {
        let Self { context, workspace, workflow } = self;
        let before = match from.or(self.release().await?.deployed) {
            None => Definition::default(),
            number => drafts::version(context, workspace, workflow, number).await?,
        };
        let after = match to {
            None => drafts::draft(context, workspace, workflow).await?,
            number => drafts::version(context, workspace, workflow, number).await?,
        };
        review::print_changes(&before.changes_to(&after))
    }

    /// Whoever may not commit deploys the latest version. A dry run looks at the draft instead.
    async fn version_to_deploy(&self, request: &Request) -> Result<Option<u32>> {
        let workspace =
            self.context.call(GetWorkspace { workspace: self.workspace.clone() }).await?;
        if workspace.permissions.contains(&Permission::Develop) {
            return match request.dry_run {
                true => Ok(None),
                false => self.commit(request.message.clone()).await.map(Some),
            };
        }
        Permission::RequestDeploy.check(&workspace.permissions)?;
        let Release { committed, uncommitted, .. } = self.release().await?;
        let (workflow, fix) = (&self.workflow, "Have a developer run `headrace workflow commit`");
        match committed {
            None => Err(Problem::conflict(format!("`{workflow}` has no version yet."))
                .fix(format!("{fix}."))),
            Some(latest) if uncommitted => {
                Err(Problem::conflict(format!("`{workflow}` has edits that are in no version."))
                    .fix(format!("{fix}, or deploy without them by adding --version {latest}.")))
            }
            latest => Ok(latest),
        }
    }

    async fn version_before(&self) -> Result<u32> {
        let (workspace, workflow) = self.names();
        let state = Some(DeploymentState::Done);
        let request = ListDeployments { workspace, workflow: Some(workflow), state, before: None };
        let deployed = self.release().await?.deployed;
        let done = self.context.call(request).await?.into_iter();
        let mut replaced =
            done.filter(|it| it.kind == DeployedKind::Workflow).filter_map(|it| it.replaces);
        replaced.find(|&version| Some(version) != deployed).ok_or_else(|| {
            Problem::conflict(format!("No other version of `{}` has been deployed.", self.workflow))
                .fix("Choose one with --to.")
        })
    }

    async fn deploy(&self, version: Option<u32>, offline: bool, request: Request) -> Result<()> {
        let (context, Request { name, message, dry_run }) = (self.context, request);
        let (workspace, workflow) = self.names();
        let mut plan =
            context.call(PlanDeployment { workspace, workflow, version, offline }).await?;
        if let Some(number) = version.filter(|_| version == plan.from) {
            note(format!("Version {number} of `{name}` is in production already."));
            return Ok(());
        }
        if offline {
            // Its code stays in its versions, and would bury the findings.
            plan.changes.iter_mut().for_each(|change| change.fields.clear());
            plan.changes.retain(|change| change.node.is_some());
        }
        review::print_plan(&name, &plan)?;
        // A request may lack tables, which the server decides.
        if dry_run || !plan.needs_approval {
            review::require_none_blocking(&name, &plan.findings)?;
        }
        let (workspace, workflow) = self.names();
        let deployment = match version {
            _ if dry_run => return Ok(()),
            Some(version) => {
                let basis = Some(plan.basis);
                context
                    .call(DeployWorkflow { workspace, workflow, version, message, basis })
                    .await?
            }
            None => context.call(TakeOffline { workspace, workflow, message }).await?,
        };
        deployment::require_done(&deployment)
    }
}

fn cells(version: &VersionSummary) -> [Cell; 6] {
    [
        Cell::number("version", u64::from(version.number)),
        Cell::flag("deployed", version.deployed),
        Cell::time("committed", version.committed_at),
        Cell::text("user", &version.committed_by),
        Cell::list("changed_nodes", &version.changed_nodes),
        Cell::text("message", &version.message),
    ]
}
