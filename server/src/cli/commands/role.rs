use clap::Subcommand;
use headrace_api::{
    Result,
    access::Permission,
    role::{DeleteRole, ListRoles, SaveRole},
    words::joined,
};

use crate::cli::{context::Context, output::note, rows::Cell};

#[derive(Subcommand)]
pub enum Command {
    /// List the roles, with their permissions and members
    List,
    /// List the permissions that roles are made of
    Permissions,
    /// Create a role of the workspace's own, or replace its permissions
    Set {
        role: String,
        /// As `role permissions` lists them. Repeat it for several
        #[arg(long = "permission", value_name = "NAME", required = true, value_delimiter = ',')]
        permissions: Vec<Permission>,
        #[arg(long, default_value = "")]
        description: String,
    },
    /// Delete a role that no member has, and end its grants
    Delete { role: String },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::List => {
                let workspace = context.workspace().await?;
                context.format.list(&context.call(ListRoles { workspace }).await?, |it| {
                    [
                        Cell::text("role", it.role),
                        Cell::list("permissions", &it.permissions),
                        Cell::list("members", &it.members),
                    ]
                })?;
            }
            Self::Permissions => {
                let fitting = Permission::ALL.iter().filter(|it| it.fits_own_role());
                context.format.list(&Vec::from_iter(fitting), |it| {
                    [Cell::text("permission", it), Cell::text("allows", it.description())]
                })?;
            }
            Self::Set { role, permissions, description } => {
                let workspace = context.workspace().await?;
                let saved =
                    context.call(SaveRole { workspace, role, description, permissions }).await?;
                note(format!("`{}` now has {}.", saved.role, joined(&saved.permissions, "and")));
            }
            Self::Delete { role } => {
                let (workspace, done) = (context.workspace().await?, format!("Deleted `{role}`."));
                context.call(DeleteRole { workspace, role }).await?;
                note(done);
            }
        }
        Ok(())
    }
}
