use clap::{Args, Subcommand};
use headrace_api::{
    Result, Uuid,
    group::{
        CreateGroup, CreateGroupToken, DeleteGroup, GetGroup, Group, GroupSummary, ListGroupTokens,
        ListGroups, ListUsableGroups, RevokeGroupToken, UpdateGroup,
    },
    worker::Worker,
};

use super::token;
use crate::cli::{context::Context, output::note, rows::Cell};

#[derive(Args)]
pub struct GroupOption {
    /// The resource group to run in [default: default]
    #[arg(long, value_name = "NAME")]
    pub group: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the groups, with their workers, slots and queues
    List {
        /// Only those that the workspace may use. Any member can ask for this
        #[arg(long)]
        usable: bool,
    },
    /// List a group's workers
    Show { group: String },
    /// Create a group
    Create(Definition),
    /// Change what is given of a group
    Set(Definition),
    /// Delete a group that nothing runs in, with its tokens
    Delete { group: String },
    /// Manage the tokens that workers join with
    #[command(subcommand)]
    Token(TokenCommand),
}

#[derive(Args)]
pub struct Definition {
    group: String,
    #[arg(long)]
    description: Option<String>,
    /// The workspaces that may use it, and no others
    #[arg(long, value_name = "A,B", value_delimiter = ',', num_args = 0..)]
    workspaces: Option<Vec<String>>,
    /// Open it to every workspace, later ones too
    #[arg(long, conflicts_with = "workspaces")]
    all_workspaces: bool,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Create a token and print it, this once
    Create {
        group: String,
        /// What the token is for
        #[arg(default_value = "workers")]
        name: String,
    },
    /// List a group's tokens, without their secrets
    List { group: String },
    /// End a token, and dismiss the workers that joined with it
    Revoke {
        group: String,
        /// As `group token list` shows it
        id: Uuid,
    },
}

impl Definition {
    fn workspaces_or(&self, otherwise: Option<Vec<String>>) -> Option<Vec<String>> {
        self.workspaces.clone().or(otherwise).filter(|_| !self.all_workspaces)
    }
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::List { usable: true } => {
                let request = ListUsableGroups { workspace: context.workspace().await? };
                context.format.list(&context.call(request).await?, summary_cells)?;
            }
            Self::List { usable: false } => {
                context.format.list(&context.call(ListGroups {}).await?, |group| {
                    let [name, workers, slots, running, queued] = summary_cells(&group.summary);
                    [name, workers, slots, running, queued, Cell::text("for", group.users())]
                })?;
            }
            Self::Show { group } => {
                let group = context.call(GetGroup { group }).await?;
                context.format.list(&group.workers, worker_cells)?;
            }
            Self::Create(given) => {
                let workspaces = given.workspaces_or(Some(Vec::new()));
                let (name, description) = (given.group, given.description.unwrap_or_default());
                let group = context.call(CreateGroup { name, description, workspaces }).await?;
                tell(&group);
                let name = group.summary.name;
                note(format!("Its workers need a token: headrace group token create {name}"));
            }
            Self::Set(given) => {
                let old = context.call(GetGroup { group: given.group.clone() }).await?;
                let workspaces = given.workspaces_or(old.workspaces);
                let description = given.description.unwrap_or(old.summary.description);
                let request = UpdateGroup { group: given.group, description, workspaces };
                tell(&context.call(request).await?);
            }
            Self::Delete { group } => {
                let done = format!("Deleted the resource group `{group}`.");
                context.call(DeleteGroup { group }).await?;
                note(done);
            }
            Self::Token(TokenCommand::Create { group, name }) => {
                token::show_new(&context.call(CreateGroupToken { group, name }).await?)?;
            }
            Self::Token(TokenCommand::List { group }) => {
                let tokens = context.call(ListGroupTokens { group }).await?;
                context.format.list(&tokens, token::cells)?;
            }
            Self::Token(TokenCommand::Revoke { group, id: token }) => {
                context.call(RevokeGroupToken { group, token }).await?;
                note("Revoked the token, and dismissed its workers.");
            }
        }
        Ok(())
    }
}

fn tell(group: &Group) {
    note(format!("`{}` is open to {}.", group.summary.name, group.users()));
    if group.workspaces.as_ref().is_some_and(Vec::is_empty) {
        note(format!("To open it: headrace group set {} --workspaces A,B", group.summary.name));
    }
}

fn summary_cells(GroupSummary { name, load, .. }: &GroupSummary) -> [Cell; 5] {
    [
        Cell::text("group", name),
        Cell::number("workers", load.workers),
        Cell::number("slots", load.slots),
        Cell::number("running", load.running),
        Cell::number("queued", load.queued),
    ]
}

fn worker_cells(worker: &Worker) -> [Cell; 9] {
    [
        Cell::text("name", &worker.name),
        Cell::text("kind", if worker.is_server { "server" } else { "worker" }),
        Cell::text("state", worker.state),
        Cell::number("slots", worker.slots),
        Cell::number("busy_slots", worker.busy_slots),
        Cell::number("jobs", worker.running),
        Cell::flag("scripts", worker.allows_scripts),
        Cell::text("version", &worker.version),
        Cell::time("joined", worker.joined_at),
    ]
}
