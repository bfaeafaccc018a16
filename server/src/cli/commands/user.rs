use clap::Subcommand;
use headrace_api::{
    Result,
    account::ChangePassword,
    user::{CreateUser, ListUsers, ResetPassword, UpdateUser, UserKind},
};

use crate::cli::{
    context::Context,
    input::{password_from_stdin, secret_from_stdin},
    output::note,
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// Create a person or a service account
    Add {
        name: String,
        /// Read the password from standard input
        #[arg(long, required_unless_present = "service", conflicts_with = "service")]
        password_stdin: bool,
        /// A service account has no password, and acts through API tokens
        #[arg(long)]
        service: bool,
        /// Let the user manage users and every workspace
        #[arg(long)]
        admin: bool,
    },
    /// List every user
    List,
    /// Lock a user out, and end their sessions, tokens and queries
    Disable { name: String },
    /// Let a disabled user in again
    Enable { name: String },
    /// Set a person's password, and end their sessions and tokens
    ResetPassword {
        name: String,
        /// Read the new password from standard input
        #[arg(long, required = true)]
        password_stdin: bool,
    },
    /// Change your own password
    Password {
        /// Read the current password and the new one from standard input, a line each
        #[arg(long, required = true)]
        password_stdin: bool,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::Add { name, password_stdin, service, admin } => {
                let kind = if service { UserKind::Service } else { UserKind::Person };
                let password = password_stdin.then(password_from_stdin).transpose()?;
                let user = context.call(CreateUser { name, kind, password, admin }).await?;
                note(format!("Created the user `{}`.", user.name));
            }
            Self::List => context.format.list(&context.call(ListUsers {}).await?, |user| {
                [
                    Cell::text("name", &user.name),
                    Cell::text("kind", user.kind),
                    Cell::flag("admin", user.admin),
                    Cell::flag("disabled", user.disabled),
                    Cell::time("created", user.created_at),
                ]
            })?,
            Self::Disable { name } => set_disabled(&context, name, true).await?,
            Self::Enable { name } => set_disabled(&context, name, false).await?,
            Self::ResetPassword { name, .. } => {
                let password = secret_from_stdin("new password")?;
                context.call(ResetPassword { user: name.clone(), password }).await?;
                note(format!("Set the password of `{name}`, and ended their sessions and tokens."));
            }
            Self::Password { .. } => {
                let current_password = secret_from_stdin("current password")?;
                let password = secret_from_stdin("new password")?;
                context.call(ChangePassword { current_password, password }).await?;
                note("Changed your password.");
            }
        }
        Ok(())
    }
}

async fn set_disabled(context: &Context, user: String, disabled: bool) -> Result<()> {
    let user = context.call(UpdateUser { user, admin: None, disabled: Some(disabled) }).await?;
    note(format!("{} `{}`.", if disabled { "Disabled" } else { "Enabled" }, user.name));
    Ok(())
}
