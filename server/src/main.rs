//! The `headrace` program: the server, its runners, and the command line that talks to it.

#![recursion_limit = "256"]

mod alerts;
mod cli;
mod console;
mod data_dir;
mod http;
mod runner;
mod sample;
mod serve;
mod sign_on;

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
    Serve(serve::Options),
    #[command(flatten)]
    Client(Box<cli::Command>),
    /// Let a locked-out admin back in, working directly on the data directory
    Recover(data_dir::Recover),
    /// Run jobs for the server that started this process
    #[command(hide = true)]
    Runner,
}

fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("error: {problem}");
            problem
                .row_data
                .iter()
                .for_each(|values| eprintln!("  value: {}", values.escape_debug()));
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
            Command::Serve(options) => serve::run(options).await,
            Command::Client(command) => cli::run(*command).await,
            Command::Recover(options) => options.run().await,
            Command::Runner => runner::process::run().await,
        }
    });
    // A blocked thread, such as one reading standard input, must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
