use clap::{Args, Subcommand};
use headrace_api::{
    Result,
    access::Role,
    workspace::{AddMember, ListMembers, Membership, RemoveMember, SetMember},
};

use crate::cli::{context::Context, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// Give a user roles, besides any that they have
    Add(Grant),
    /// Replace a user's roles
    Set(Grant),
    /// Take a user out of the workspace
    Remove { user: String },
    /// List the members
    List,
}

#[derive(Args)]
pub struct Grant {
    user: String,
    /// admin, developer, deployer, operator, analyst, viewer, or one of `role list`. Repeat it for several
    #[arg(long = "role", value_name = "ROLE", required = true, value_delimiter = ',')]
    roles: Vec<Role>,
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let workspace = context.workspace().await?;
        match self {
            Self::Add(Grant { user, roles }) => {
                announce(&context.call(AddMember { workspace, user, roles }).await?);
            }
            Self::Set(Grant { user, roles }) => {
                announce(&context.call(SetMember { workspace, user, roles }).await?);
            }
            Self::Remove { user } => {
                let done = format!("Removed `{user}` from `{workspace}`.");
                context.call(RemoveMember { workspace, user }).await?;
                note(done);
            }
            Self::List => {
                context.format.list(&context.call(ListMembers { workspace }).await?, |member| {
                    [
                        Cell::text("user", &member.user),
                        Cell::text("kind", member.kind),
                        Cell::list("roles", &member.roles),
                        Cell::flag("disabled", member.disabled),
                    ]
                })?;
            }
        }
        Ok(())
    }
}

fn announce(member: &Membership) {
    let roles: Vec<_> = member.roles.iter().map(|role| role.as_str()).collect();
    note(format!("The roles of `{}` are now: {}.", member.user, roles.join(", ")));
}
