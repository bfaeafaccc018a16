//! The commands that are clients of the HTTP API.
//!
//! Results go to standard output, and progress and messages to standard error.

mod commands;
mod context;
mod follow;
mod input;
mod outage;
mod output;
mod rows;
mod saved;
mod upload;

use clap::{Args, Subcommand};
use commands::{
    account, audit, file, member, runs, source, sql, sync, table, token, user, workflow, workspace,
};
use context::{Context, Options};
use headrace_api::{Problem, ProblemKind, Result};
pub use input::password_from_stdin;

#[derive(Subcommand)]
pub enum Command {
    /// Trade a password for an API token and save it, or save one made in the console
    Login(Single<account::Login>),
    /// Revoke and forget the saved token
    Logout,
    /// Show who you are to the server
    Whoami(Options),
    /// Manage people and service accounts
    User(Group<user::Command>),
    /// Manage API tokens
    Token(Group<token::Command>),
    /// Set up single sign-on, and map groups to roles
    SignOn(Group<commands::sign_on::Command>),
    /// List the rules on which addresses the server connects to
    Outbound(Options),
    /// Manage resource groups, and see their workers and queues
    Group(Group<commands::group::Command>),
    /// List the servers of the installation
    Server(Group<commands::server::Command>),
    /// Manage workspaces
    Workspace(Group<workspace::Command>),
    /// Manage a workspace's members and their roles
    Member(Group<member::Command>),
    /// List roles, and define the workspace's own
    Role(Group<commands::role::Command>),
    /// Grant, restrict and ask for production's tables
    Grant(Group<commands::grant::Command>),
    /// Manage data sources
    Source(Group<source::Command>),
    /// Manage uploaded files
    File(Group<file::Command>),
    /// Find, inspect, commit, drop and restore tables
    Table(Group<table::Command>),
    /// Mask columns, and choose how they are exported
    Mask(Group<commands::mask::Command>),
    /// Set and deploy quality rules, and decide on the batches that they hold
    Quality(Group<commands::quality::Command>),
    /// List SQL functions, and commit them to production
    Function(Group<commands::function::Command>),
    /// Run SQL statements, and print the last result
    Sql(Single<sql::Sql>),
    /// Save queries, and look up those that you have run
    Query(Group<commands::query::Command>),
    /// Run, check or preview a sync job
    Sync(Group<sync::Command>),
    /// Show and reset the cursors of incremental syncs
    Cursor(Group<commands::cursor::Command>),
    /// Follow a database's changes in real time
    Stream(Group<commands::stream::Command>),
    /// Apply, deploy, run and backfill workflows
    Workflow(Group<workflow::Command>),
    /// List, approve and reject deployments
    Deployment(Group<commands::deployment::Command>),
    /// Inspect and stop runs
    Run(Group<runs::Command>),
    /// List alerts, and manage the channels that they go to
    Alert(Group<commands::alert::Command>),
    /// Inspect, rerun and freeze the instances of nodes
    Instance(Group<commands::instance::Command>),
    /// Follow and stop backfills, which `workflow backfill` starts
    Backfill(Group<commands::backfill::Command>),
    /// Search and export who did what, newest first
    Audit(Single<audit::Audit>),
    /// Sum up run time, rows and bytes moved, and storage
    Usage(Single<commands::usage::Usage>),
    /// Show and set a workspace's storage quota
    Quota(Group<commands::usage::Quota>),
}

#[derive(Args)]
pub struct Single<A: Args> {
    #[command(flatten)]
    arguments: A,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct Group<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    options: Options,
}

pub async fn run(command: Command) -> Result<()> {
    dispatch(command).await.map_err(for_terminal)
}

async fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Login(it) => it.arguments.run(it.options).await,
        Command::Logout => account::logout().await,
        Command::Whoami(options) => account::whoami(Context::new(options)?).await,
        Command::User(it) => it.command.run(Context::new(it.options)?).await,
        Command::Token(it) => it.command.run(Context::new(it.options)?).await,
        Command::SignOn(it) => it.command.run(Context::new(it.options)?).await,
        Command::Outbound(it) => commands::sign_on::list_outbound_rules(Context::new(it)?).await,
        Command::Group(it) => it.command.run(Context::new(it.options)?).await,
        Command::Server(it) => it.command.run(Context::new(it.options)?).await,
        Command::Workspace(it) => it.command.run(Context::new(it.options)?).await,
        Command::Member(it) => it.command.run(Context::new(it.options)?).await,
        Command::Role(it) => it.command.run(Context::new(it.options)?).await,
        Command::Grant(it) => it.command.run(Context::new(it.options)?).await,
        Command::Source(it) => it.command.run(Context::new(it.options)?).await,
        Command::File(it) => it.command.run(Context::new(it.options)?).await,
        Command::Table(it) => it.command.run(Context::new(it.options)?).await,
        Command::Mask(it) => it.command.run(Context::new(it.options)?).await,
        Command::Quality(it) => it.command.run(Context::new(it.options)?).await,
        Command::Function(it) => it.command.run(Context::new(it.options)?).await,
        Command::Sql(it) => it.arguments.run(Context::new(it.options)?).await,
        Command::Query(it) => it.command.run(Context::new(it.options)?).await,
        Command::Sync(it) => it.command.run(it.options).await,
        Command::Cursor(it) => it.command.run(Context::new(it.options)?).await,
        Command::Stream(it) => it.command.run(Context::new(it.options)?).await,
        Command::Workflow(it) => it.command.run(Context::new(it.options)?).await,
        Command::Deployment(it) => it.command.run(Context::new(it.options)?).await,
        Command::Run(it) => it.command.run(Context::new(it.options)?).await,
        Command::Alert(it) => it.command.run(Context::new(it.options)?).await,
        Command::Instance(it) => it.command.run(Context::new(it.options)?).await,
        Command::Backfill(it) => it.command.run(Context::new(it.options)?).await,
        Command::Usage(it) => it.arguments.run(Context::new(it.options)?).await,
        Command::Quota(it) => it.command.run(Context::new(it.options)?).await,
        Command::Audit(it) => it.arguments.run(Context::new(it.options)?).await,
    }
}

/// Makes a problem safe to print, and says how this interface confirms.
fn for_terminal(mut problem: Problem) -> Problem {
    if problem.kind == ProblemKind::NeedsConfirmation {
        problem.message += "\nRepeat the command with --yes to go ahead.";
        problem.fix = None;
    }
    let fix = problem.fix.as_deref().map(output::harmless_lines);
    Problem { message: output::harmless_lines(&problem.message), fix, ..problem }
}
