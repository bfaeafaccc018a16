mod checks;
mod define;
mod deliveries;
pub(super) mod release;
mod settings;
mod status;
mod tables;
mod verify;
mod wait;

use clap::Subcommand;
use headrace_api::{
    Problem, ProblemKind, Result,
    stream::{DeleteStream, GetStream, PauseStream, ResumeStream, ResyncStream, Stream},
};
use tables::List;

use crate::cli::{context::Context, output::note};

#[derive(Subcommand)]
pub enum Command {
    /// List the streams, with their state and lag in the environment
    List,
    /// Show a stream's state, its settings and its tables
    Show { name: String },
    #[command(flatten)]
    Define(define::Command),
    #[command(flatten)]
    Deliveries(deliveries::Command),
    /// Return once all that the source has committed by now can be queried, and is delivered
    Wait {
        name: String,
        /// Fail after so long [default: never]
        #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
        timeout: Option<u32>,
    },
    /// Stop reading. The source keeps its log meanwhile
    Pause { name: String },
    /// Go on after a pause, or try a stopped stream or delivery again
    Resume { name: String },
    /// Copy tables afresh, and write what differs as new changes. Their history stays
    Resync {
        name: String,
        /// By their names in the warehouse [default: all]
        #[arg(long, value_name = "A,B", num_args = 1..)]
        tables: Vec<List>,
    },
    /// Compare tables with the source, and fail if rows differ
    Verify(verify::Verify),
    /// List the rows that differed in a table's latest verification
    Differences { name: String, table: String },
    /// List what has happened to a stream, newest first
    Events { name: String },
    #[command(flatten)]
    Release(release::Command),
    /// End a stream in the environment, and drop its slot. Its tables stay
    Delete {
        name: String,
        /// Go ahead
        #[arg(long, short)]
        yes: bool,
        /// Even if the source can't be reached, so that its slot stays
        #[arg(long)]
        force: bool,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        let at = |stream| At { context: &context, workspace: workspace.clone(), stream };
        let done = |verb: &str, name: &str| note(format!("{verb} `{name}` in {}.", env.label()));
        match self {
            Self::List => status::list(&context, workspace).await?,
            Self::Show { name } => status::show(context.format, &at(name).get().await?)?,
            Self::Define(command) => command.run(&context, workspace).await?,
            Self::Deliveries(command) => command.run(&context, workspace).await?,
            Self::Wait { name, timeout } => wait::run(&at(name), timeout).await?,
            Self::Pause { name } => {
                context.call(PauseStream { workspace, env, stream: name.clone() }).await?;
                done("Paused", &name);
            }
            Self::Resume { name } => {
                context.call(ResumeStream { workspace, env, stream: name.clone() }).await?;
                done("Resumed", &name);
            }
            Self::Resync { name, tables } => {
                let tables = List::join(tables);
                context.call(ResyncStream { workspace, env, stream: name.clone(), tables }).await?;
                done("Began to resync", &name);
            }
            Self::Verify(verify) => verify.run(&context, workspace).await?,
            Self::Differences { name, table } => verify::print_rows(&at(name), table).await?,
            Self::Events { name } => status::events(&at(name)).await?,
            Self::Release(command) => command.run(&context, workspace).await?,
            Self::Delete { name, yes: false, .. } => {
                at(name.clone()).get().await?;
                let message = format!(
                    "Deleting `{name}` ends its capture in {} for good. Its tables stay.",
                    env.label()
                );
                return Err(Problem::new(ProblemKind::NeedsConfirmation, message));
            }
            Self::Delete { name, force, .. } => {
                context.call(DeleteStream { workspace, env, stream: name.clone(), force }).await?;
                done("Deleted", &name);
            }
        }
        Ok(())
    }
}

/// One stream on the server.
struct At<'a> {
    context: &'a Context,
    workspace: String,
    stream: String,
}

impl At<'_> {
    fn names(&self) -> (String, String) {
        (self.workspace.clone(), self.stream.clone())
    }

    fn request(&self) -> GetStream {
        let (workspace, stream) = self.names();
        GetStream { workspace, env: self.context.env, stream }
    }

    async fn get(&self) -> Result<Stream> {
        self.context.call(self.request()).await
    }
}
