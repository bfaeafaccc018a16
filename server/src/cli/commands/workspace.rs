use clap::{ArgGroup, Subcommand};
use headrace_api::{
    Problem, Result,
    engine::{GetEngines, SetEngine},
    workspace::{
        CreateSampleWorkspace, CreateWorkspace, DeleteWorkspace, GetWorkspace, ListWorkspaces,
        UpdateWorkspace,
    },
};

use crate::cli::{context::Context, output::note, rows::Cell, saved::Saved};

#[derive(Subcommand)]
pub enum Command {
    /// Create a workspace with both environments, and become its admin
    Create {
        name: String,
        /// Such as Asia/Shanghai [default: UTC]
        #[arg(long, value_name = "ZONE")]
        timezone: Option<String>,
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
    },
    /// List your workspaces
    List,
    /// Choose the workspace of later commands
    Use { name: String },
    /// Change the workspace's settings
    #[command(group = ArgGroup::new("settings").required(true).multiple(true))]
    Update {
        /// [default: as for other commands]
        name: Option<String>,
        /// Such as Asia/Shanghai
        #[arg(long, value_name = "ZONE", group = "settings")]
        timezone: Option<String>,
        #[arg(long, value_name = "TEXT", group = "settings")]
        description: Option<String>,
        /// Whether each deployment needs a second person's approval
        #[arg(long, value_name = "BOOL", group = "settings")]
        #[arg(num_args = 0..=1, default_missing_value = "true")]
        require_approval: Option<bool>,
        /// For how long runs and their logs are kept after they end
        #[arg(long, value_name = "DAYS", group = "settings")]
        keep_runs_days: Option<u32>,
    },
    /// Show where the workspace's SQL runs, or choose it
    Engine {
        /// `embedded`, or one of the server's Ballista clusters
        engine: Option<String>,
    },
    /// Delete a workspace with all its data, for good
    Delete {
        name: String,
        /// Go ahead. Without this, the command only lists what would go
        #[arg(long, short)]
        yes: bool,
    },
    /// Create a workspace whose workflow runs on generated data
    Sample {
        /// Such as Asia/Shanghai [default: UTC]
        #[arg(long, value_name = "ZONE")]
        timezone: Option<String>,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::Create { name, timezone, description } => {
                let description = description.unwrap_or_default();
                let new = context.call(CreateWorkspace { name, description, timezone }).await?;
                note(format!("Created the workspace `{}`, in {}.", new.name, new.timezone));
            }
            Self::List => context.format.list(&context.call(ListWorkspaces {}).await?, |it| {
                [
                    Cell::text("name", &it.name),
                    Cell::text("timezone", &it.timezone),
                    Cell::list("roles", &it.roles),
                    Cell::flag("require_approval", it.require_approval),
                    Cell::number("keep_runs_days", u64::from(it.keep_runs_days)),
                    Cell::text("description", &it.description),
                ]
            })?,
            Self::Use { name } => {
                let name = context.call(GetWorkspace { workspace: name }).await?.name;
                choose(&context, name.clone())?;
                note(format!("Commands now use `{name}`, unless HEADRACE_WORKSPACE is set."));
            }
            Self::Update { name, timezone, description, require_approval, keep_runs_days } => {
                let workspace = match name {
                    Some(name) => name,
                    None => context.workspace().await?,
                };
                let it = context
                    .call(UpdateWorkspace {
                        workspace,
                        description,
                        timezone,
                        require_approval,
                        keep_runs_days,
                    })
                    .await?;
                note(format!("Updated the workspace `{}`.", it.name));
            }
            Self::Engine { engine: Some(engine) } => {
                let workspace = context.workspace().await?;
                let chosen = context.call(SetEngine { workspace, engine }).await?.chosen;
                note(format!("The workspace's SQL now runs on the engine `{chosen}`."));
            }
            Self::Engine { engine: None } => {
                let it = context.call(GetEngines { workspace: context.workspace().await? }).await?;
                context.format.list(&it.available, |name| {
                    [Cell::text("engine", name), Cell::flag("chosen", *name == it.chosen)]
                })?;
            }
            Self::Delete { name, yes } => {
                context.call(DeleteWorkspace { workspace: name.clone(), confirm: yes }).await?;
                note(format!("Deleted the workspace `{name}`."));
                let mut saved = Saved::for_server(Saved::load()?, &context.client);
                if saved.workspace.take_if(|chosen| chosen.eq_ignore_ascii_case(&name)).is_some() {
                    saved.store()?;
                }
            }
            Self::Sample { timezone } => {
                let name = context.call(CreateSampleWorkspace { timezone }).await?.name;
                note(format!("Created `{name}`. See `headrace workflow list --workspace {name}`."));
            }
        }
        Ok(())
    }
}

fn choose(context: &Context, workspace: String) -> Result<()> {
    let saved = Saved::load()?;
    if let Some(Saved { url, login: Some(_), .. }) = &saved
        && url != context.client.base_url()
    {
        return Err(Problem::conflict(format!("The saved login is for {url}."))
            .fix("Set HEADRACE_WORKSPACE instead, or log in to this server."));
    }
    Saved { workspace: Some(workspace), ..Saved::for_server(saved, &context.client) }.store()
}
