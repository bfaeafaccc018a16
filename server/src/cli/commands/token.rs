use clap::{Args, Subcommand};
use headrace_api::{
    Result, Uuid,
    account::{ApiToken, CreateToken, ListTokens, NewApiToken, RevokeToken},
    user::{CreateUserToken, ListUserTokens, RevokeUserToken},
};

use crate::cli::{
    context::Context,
    output::{note, result},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// Create a token and print it, this once
    Create {
        /// What the token is for
        name: String,
        #[command(flatten)]
        owner: Owner,
    },
    /// List tokens, without their secrets
    List(Owner),
    /// End a token
    Revoke {
        /// As `token list` shows it
        id: Uuid,
        #[command(flatten)]
        owner: Owner,
    },
}

#[derive(Args)]
pub struct Owner {
    /// A service account, instead of yourself
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        match self {
            Self::Create { name, owner } => {
                let new = match owner.user {
                    Some(user) => context.call(CreateUserToken { user, name }).await?,
                    None => context.call(CreateToken { name }).await?,
                };
                show_new(&new)
            }
            Self::List(owner) => {
                let tokens = match owner.user {
                    Some(user) => context.call(ListUserTokens { user }).await?,
                    None => context.call(ListTokens {}).await?,
                };
                context.format.list(&tokens, cells)
            }
            Self::Revoke { id: token, owner } => {
                match owner.user {
                    Some(user) => context.call(RevokeUserToken { user, token }).await?,
                    None => context.call(RevokeToken { token }).await?,
                };
                note("Revoked the token.");
                Ok(())
            }
        }
    }
}

pub fn show_new(new: &NewApiToken) -> Result<()> {
    note(format!("Created the token {}. It is shown only now.", new.token.id));
    result(new.secret.expose())
}

pub fn cells(token: &ApiToken) -> [Cell; 4] {
    [
        Cell::text("id", token.id),
        Cell::text("name", &token.name),
        Cell::time("created", token.created_at),
        Cell::time("last_used", token.last_used_at),
    ]
}
