use std::path::PathBuf;

use clap::Subcommand;
use headrace_api::{
    Result,
    run::RunSync,
    sync::{SyncJob, WriteMode, script},
};

use super::runs::run_to_end;
use crate::cli::{
    context::{Context, Options},
    input::{Parameters, text_file},
    output::result,
};

#[derive(Subcommand)]
pub enum Command {
    /// Run a job to its end. Ctrl-C stops it
    Run {
        /// DataWorks script-mode JSON. `-` is standard input
        job: PathBuf,
        #[command(flatten)]
        parameters: Parameters,
    },
    /// Check a job's form, without connecting to anything
    Check {
        /// DataWorks script-mode JSON. `-` is standard input
        job: PathBuf,
    },
}

impl Command {
    pub async fn run(self, options: Options) -> Result<()> {
        match self {
            Self::Run { job, parameters } => {
                let (script, params) = (text_file(&job)?, parameters.into());
                let context = Context::new(options)?;
                let (workspace, env) = (context.workspace().await?, context.env);
                let start = RunSync { workspace: workspace.clone(), env, script, params };
                run_to_end(&context, workspace, start).await
            }
            Self::Check { job } => result(&describe(&script::parse(&text_file(&job)?)?)),
        }
    }
}

fn describe(SyncJob { reader, writer, .. }: &SyncJob) -> String {
    let verb = match writer.mode {
        WriteMode::Overwrite => "overwrites",
        WriteMode::Append => "adds to",
    };
    let mut target = writer.table.clone();
    target.extend(writer.partition.iter().map(|part| format!("/{}={}", part.column, part.value)));
    let (object, kind, source) = (reader.object(), reader.kind().label(), reader.source());
    format!("The job is valid. It reads `{object}` from {kind} `{source}`, and {verb} `{target}`.")
}
