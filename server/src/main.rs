//! The `headrace` program: the server, its runners, and the command line that talks to it.

#![recursion_limit = "256"]

mod alerts;
mod backup;
mod ballista;
mod bucket;
mod cli;
mod cluster;
mod config;
mod console;
mod data_dir;
mod files;
mod http;
mod lifecycle;
mod logging;
mod metrics;
mod reach;
mod runner;
mod sample;
mod serve;
mod sign_on;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use headrace_api::{Result, problem::OrInternal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Planning SQL and rendering pages both recurse deeply.
const STACK_BYTES: usize = 16 << 20;

/// A self-hosted data platform: sync, workflows and a SQL warehouse in one program.
#[derive(Parser)]
#[command(name = "headrace", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start the server and its console
    Serve(Box<serve::Options>),
    /// Run a resource group's jobs for a server
    Worker(Box<worker::Options>),
    #[command(flatten)]
    Client(Box<cli::Command>),
    /// Copy an installation, while it runs, into a folder
    Backup(backup::take::Options),
    /// Make a new installation from a backup
    Restore(backup::restore::Options),
    /// Move a stopped installation's metadata to PostgreSQL, its tables to a bucket, or both
    Move(backup::relocate::Options),
    /// Start a part of a Ballista cluster, which runs SQL on several machines
    #[command(subcommand)]
    Ballista(ballista::Command),
    /// Let a locked-out admin back in, working directly on the data directory
    Recover(data_dir::Recover),
    /// Run jobs for the server or worker that started this process
    #[command(hide = true)]
    Runner,
    /// Run a script for the runner that started this process
    #[command(hide = true, name = headrace_jobs::script::COMMAND)]
    Script { folder: Option<std::path::PathBuf> },
}

fn main() -> ExitCode {
    match config::parse::<Arguments>().and_then(|arguments| run(arguments.command)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            logging::fatal(&problem);
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    // The build holds two providers, and rustls picks neither by itself.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .or_internal()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(options) => serve::run(*options).await,
            Command::Worker(options) => worker::run(*options).await,
            Command::Client(command) => cli::run(*command).await,
            Command::Backup(options) => backup::take::run(options).await,
            Command::Restore(options) => backup::restore::run(options).await,
            Command::Move(options) => backup::relocate::run(options).await,
            Command::Ballista(command) => command.run().await,
            Command::Recover(options) => options.run().await,
            Command::Script { folder } => headrace_jobs::script::stage(folder),
            Command::Runner => {
                logging::start_in_runner();
                runner::process::run().await
            }
        }
    });
    // A blocked thread, such as one reading standard input, must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
