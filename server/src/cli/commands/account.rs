//! `login`, `logout` and `whoami`.

use clap::Args;
use headrace_api::{
    ProblemKind, Result,
    account::{GetMe, LogIn, RevokeToken},
};
use headrace_client::Client;

use crate::cli::{
    context::{Context, Options, TOKEN_VARIABLE, token_from_environment},
    input::{password_from_stdin, secret_from_stdin},
    output::{note, result},
    rows::Cell,
    saved::{Saved, SavedToken},
};

#[derive(Args)]
pub struct Login {
    #[arg(long, value_name = "NAME", required_unless_present = "token_stdin")]
    user: Option<String>,
    /// Read the password from standard input
    #[arg(long, required_unless_present = "token_stdin")]
    password_stdin: bool,
    /// Print the token, and save nothing
    #[arg(long)]
    print_token: bool,
    /// Read a token of the console's Account page from standard input, as for single sign-on
    #[arg(long, conflicts_with_all = ["user", "password_stdin", "print_token"])]
    token_stdin: bool,
}

impl Login {
    async fn token(&self, client: &Client) -> Result<SavedToken> {
        let Some(user) = self.user.clone() else {
            let secret = secret_from_stdin("token")?.expose().trim().into();
            return Ok(SavedToken { id: None, secret });
        };
        let password = password_from_stdin()?;
        let new = client.call(&LogIn { user, password, token_name: "command line".into() }).await?;
        Ok(SavedToken { id: Some(new.token.id), secret: new.secret })
    }

    pub async fn run(self, options: Options) -> Result<()> {
        let saved = Saved::load()?;
        let client = options.server(saved.as_ref())?;
        let token = self.token(&client).await?;
        if self.print_token {
            return result(token.secret.expose());
        }
        let secret = token.secret.clone();
        let user = client.clone().with_token(secret.clone()).call(&GetMe {}).await?.name;
        let mut saved = Saved::for_server(saved, &client);
        let replaced = saved.login.replace(token).filter(|old| old.secret != secret);
        saved.store()?;
        if let Some(token) = replaced {
            revoke(client, token).await?;
        }
        note(format!("Logged in to {} as {user}.", saved.url));
        if token_from_environment().is_some() {
            note(format!("{TOKEN_VARIABLE} is set, and is used instead until you unset it."));
        }
        Ok(())
    }
}

pub async fn logout() -> Result<()> {
    let Some(Saved { url, login: Some(token), workspace }) = Saved::load()? else {
        note("No token is saved.");
        return Ok(());
    };
    let client = Client::new(&url)?;
    let saved = Saved { url, login: None, workspace };
    saved.store()?;
    revoke(client, token).await.map_err(|problem| {
        problem.fix("The token is forgotten here but still valid: revoke it in the console.")
    })?;
    note(format!("Logged out of {}.", saved.url));
    Ok(())
}

/// A token that has already ended needs no revoking.
async fn revoke(client: Client, token: SavedToken) -> Result<()> {
    let Some(id) = token.id else {
        note("The forgotten token is still valid: revoke it on the console's Account page.");
        return Ok(());
    };
    match client.with_token(token.secret).call(&RevokeToken { token: id }).await {
        Err(problem) if problem.kind != ProblemKind::SignedOut => Err(problem),
        _ => Ok(()),
    }
}

pub async fn whoami(context: Context) -> Result<()> {
    context.format.list(&[context.call(GetMe {}).await?], |user| {
        [
            Cell::text("user", &user.name),
            Cell::text("kind", user.kind),
            Cell::flag("admin", user.admin),
            Cell::text("server", context.client.base_url()),
        ]
    })
}
