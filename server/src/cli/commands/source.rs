use std::path::PathBuf;

use clap::{Args, Subcommand};
use headrace_api::{
    Env, Problem, Result,
    connector::{FormValue, Input, ListConnectors},
    source::{
        AddConnection, Connection, Credentials, DeleteSource, ListSources, Source, SourceKind,
        TestSource, UpdateConnection,
    },
};
use headrace_connect::registry::{self, check_all_apply, from_url};

use super::{
    connector::{self, Settings},
    group::GroupOption,
    tunnel::TunnelOptions,
};
use crate::cli::{
    context::Context,
    input::{secret_from_stdin, text_file},
    output::{note, result},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// Register a data source for the environment
    Add(Definition),
    /// Replace the environment's connection
    Set {
        #[command(flatten)]
        definition: Definition,
        /// Forget the saved secrets. Otherwise a URL without any keeps them
        #[arg(long)]
        no_secrets: bool,
        /// Go ahead although something uses the data source
        #[arg(long, short)]
        yes: bool,
    },
    /// List the data sources, without their secrets
    List,
    /// List the kinds of data source that connectors add, with their settings
    Kinds,
    /// Propose groups of shards, or look at those that are given
    Shards(super::shards::Search),
    /// Test the environment's connection
    Test {
        name: String,
        #[command(flatten)]
        place: GroupOption,
    },
    /// Delete a data source with the connections of both environments
    Delete {
        name: String,
        /// Go ahead although something uses the data source
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Definition {
    name: String,
    /// mysql://user:password@host/database, postgres://…, https://host/path,
    /// s3://key:secret@bucket/folder?endpoint=URL, or as `source kinds` shows. `-` reads it from standard input
    #[arg(value_name = "URL")]
    address: String,
    /// A database: the certificate, in PEM, of the authority that signed the server's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// HTTP: `Name: value` lines to send with each request, kept as secrets
    #[arg(long, value_name = "FILE")]
    headers_file: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    tunnel: TunnelOptions,
}

impl Definition {
    fn read(&self) -> Result<(Connection, Credentials)> {
        let (mut connection, mut credentials) = match self.address.as_str() {
            "-" => from_url(secret_from_stdin("URL")?.expose())?,
            url => from_url(url)?,
        };
        match (&mut connection, &self.ca_file, &self.headers_file) {
            (_, None, None) => {}
            (Connection::Mysql(server) | Connection::Postgres(server), Some(file), None) => {
                server.ca_certificate = text_file(file)?;
            }
            (Connection::HttpFile(_), None, Some(file)) => {
                credentials.headers = text_file(file)?.into();
            }
            _ => {
                return Err(Problem::invalid(
                    "--ca-file is for databases, and --headers-file for HTTP.",
                ));
            }
        }
        let mut values = self.settings.values()?;
        match &mut connection {
            _ if values.is_empty() => {}
            Connection::Connector(connection) => {
                let connector =
                    registry::list().into_iter().find(|it| it.name == connection.connector);
                let form = connector.map(|connector| connector.connection).unwrap_or_default();
                connection.settings.append(&mut values);
                check_all_apply(&form, &connection.settings)?;
                for field in form.into_iter().filter(|field| field.input == Input::Secret) {
                    let secret = match connection.settings.remove(&field.name) {
                        Some(FormValue::Text(secret)) => secret,
                        Some(FormValue::List(lines)) if field.multiline => lines.join("\n"),
                        Some(_) => {
                            let message = format!("`{}` is given twice.", field.name);
                            return Err(Problem::invalid(message).fix("Give it once."));
                        }
                        None => continue,
                    };
                    credentials.secrets.insert(field.name, secret.into());
                }
            }
            _ => return Err(Problem::invalid("--set is for the kinds that `source kinds` lists.")),
        }
        self.tunnel.add_to(&mut connection, &mut credentials)?;
        Ok((connection, credentials))
    }
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::Add(definition) => {
                let ((connection, credentials), name) = (definition.read()?, definition.name);
                let request = AddConnection { workspace, env, name, connection, credentials };
                note(format!("Added `{}` to {}.", context.call(request).await?.name, env.label()));
            }
            Self::Set { definition, no_secrets, yes: confirm } => {
                let ((connection, given), source) = (definition.read()?, definition.name);
                let credentials = (no_secrets || !given.is_empty()).then_some(given);
                let request =
                    UpdateConnection { workspace, env, source, connection, credentials, confirm };
                note(format!(
                    "Changed `{}` in {}.",
                    context.call(request).await?.name,
                    env.label()
                ));
            }
            Self::List => {
                context.format.list(&context.call(ListSources { workspace }).await?, cells)?;
            }
            Self::Shards(search) => search.run(&context, workspace).await?,
            Self::Kinds => {
                let connectors = context.call(ListConnectors { workspace }).await?;
                context.format.list(&connector::settings_of(&connectors), connector::cells)?;
            }
            Self::Test { name: source, place: GroupOption { group } } => {
                for check in context.call(TestSource { workspace, env, source, group }).await? {
                    if let Some(problem) = check.problem {
                        result(&format!("failed  {}", check.name))?;
                        return Err(problem);
                    }
                    let colon = if check.detail.is_empty() { "" } else { ": " };
                    result(&format!("ok      {}{colon}{}", check.name, check.detail))?;
                }
            }
            Self::Delete { name, yes } => {
                context
                    .call(DeleteSource { workspace, source: name.clone(), confirm: yes })
                    .await?;
                note(format!("Deleted the data source `{name}`."));
            }
        }
        Ok(())
    }
}

fn cells(source: &Source) -> [Cell; 4] {
    let kind = match source.kind {
        SourceKind::Connector => source.kind_name(),
        built_in => built_in.as_str(),
    };
    let address =
        |env: Env| Cell::optional(env.as_str(), source.in_env(env).map(|saved| &saved.connection));
    [
        Cell::text("name", &source.name),
        Cell::text("kind", kind),
        address(Env::Dev),
        address(Env::Prod),
    ]
}
