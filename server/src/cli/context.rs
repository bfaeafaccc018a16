//! Which server, user, workspace and environment a command is for.

use clap::Args;
use headrace_api::{
    Endpoint, Env, Problem, Result, Secret, words::either, workspace::ListWorkspaces,
};
use headrace_client::Client;

use super::{rows::Format, saved::Saved};

const DEFAULT_URL: &str = "http://127.0.0.1:3000";
pub const TOKEN_VARIABLE: &str = "HEADRACE_TOKEN";

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// The server [default: the one logged in to, or http://127.0.0.1:3000]
    #[arg(long, global = true, env = "HEADRACE_URL", hide_env_values = true)]
    url: Option<String>,
    /// [default: the one chosen with `workspace use`, or your only one]
    #[arg(long, short, global = true, env = "HEADRACE_WORKSPACE")]
    workspace: Option<String>,
    /// dev or prod
    #[arg(long, global = true, env = "HEADRACE_ENV", default_value_t)]
    env: Env,
    /// How to print rows
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

impl Options {
    /// A signed-out client of the server meant.
    pub fn server(&self, saved: Option<&Saved>) -> Result<Client> {
        let named = self.url.as_deref().filter(|url| !url.is_empty());
        Client::new(named.or(saved.map(|saved| saved.url.as_str())).unwrap_or(DEFAULT_URL))
    }
}

pub struct Context {
    pub client: Client,
    pub env: Env,
    pub format: Format,
    workspace: Option<String>,
}

impl Context {
    pub fn new(options: Options) -> Result<Self> {
        let saved = Saved::load()?;
        let mut client = options.server(saved.as_ref())?;
        let saved = Saved::for_server(saved, &client);
        if let Some(token) = token_from_environment().or(saved.login.map(|login| login.secret)) {
            client = client.with_token(token);
        }
        let Options { workspace, env, format, .. } = options;
        let workspace = workspace.filter(|name| !name.is_empty()).or(saved.workspace);
        Ok(Self { client, env, format, workspace })
    }

    pub async fn call<E: Endpoint>(&self, request: E) -> Result<E::Response> {
        self.client.call(&request).await
    }

    /// The workspace named, or else the caller's only one.
    pub async fn workspace(&self) -> Result<String> {
        if let Some(name) = &self.workspace {
            return Ok(name.clone());
        }
        match self.call(ListWorkspaces {}).await?.as_slice() {
            [only] => Ok(only.name.clone()),
            [] => Err(Problem::invalid("You are in no workspace.").fix(
                "Run `headrace workspace create NAME`, or ask a workspace's admin to add you.",
            )),
            several => {
                let names = either(several.iter().map(|workspace| format!("`{}`", workspace.name)));
                Err(Problem::invalid(format!("No workspace is named, and it could be {names}."))
                    .fix("Add --workspace NAME, or run `headrace workspace use NAME`."))
            }
        }
    }
}

pub fn token_from_environment() -> Option<Secret> {
    let token = std::env::var(TOKEN_VARIABLE).ok()?;
    Some(Secret::from(token.trim())).filter(|token| !token.is_empty())
}
