use std::time::Duration;

use clap::Subcommand;
use headrace_api::{
    Endpoint, Problem, Result, Uuid,
    run::{GetRun, ListRuns, RUNS_PAGE_SIZE, Run, RunSummary, State, StopRun},
    words::{count, duration, size},
};
use indicatif::ProgressBar;

use super::{first_items, run_log::RunLog};
use crate::cli::{
    context::Context,
    follow::Follower,
    output::{note, result},
    rows::{Cell, Format},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the environment's runs, newest first
    List {
        #[arg(long, value_name = "NAME")]
        workflow: Option<String>,
        /// waiting, running, succeeded, failed or stopped
        #[arg(long)]
        state: Option<State>,
        #[arg(long, value_name = "N", default_value_t = RUNS_PAGE_SIZE)]
        limit: usize,
    },
    /// Show the state of each of a run's nodes
    Show { id: Uuid },
    /// Print a run's log so far
    Log {
        id: Uuid,
        /// Only this node's
        #[arg(long, value_name = "NAME")]
        node: Option<String>,
    },
    /// Stop a run. What its nodes have not yet committed is discarded
    Stop { id: Uuid },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        let get = |run| GetRun { workspace: workspace.clone(), env, run };
        match self {
            Self::List { workflow, state, limit } => {
                let page_after = async |last: Option<&RunSummary>| {
                    let (workspace, workflow) = (workspace.clone(), workflow.clone());
                    let before = last.map(|run| run.id);
                    context.call(ListRuns { workspace, env, workflow, state, before }).await
                };
                context.format.list(&first_items(limit, RUNS_PAGE_SIZE, page_after).await?, cells)
            }
            Self::Show { id } => {
                let run = context.call(get(id)).await?;
                print_nodes(context.format, &run)?;
                for node in &run.nodes {
                    node.problem
                        .iter()
                        .for_each(|problem| note(format!("{}: {problem}", node.name)));
                }
                Ok(())
            }
            Self::Log { id, node } => {
                let mut run = context.call(get(id)).await?;
                if let Some(name) = node {
                    let Some(only) = run.nodes.iter().find(|node| node.name == name) else {
                        let names = run.nodes.iter().map(|node| node.name.as_str());
                        return Err(Problem::not_found("node", &name).suggest(&name, names));
                    };
                    run.nodes = vec![only.clone()];
                }
                let lines = RunLog::new(&context, &workspace).new_lines(&run).await?;
                lines.iter().try_for_each(|line| result(line))
            }
            Self::Stop { id } => {
                let stop = StopRun { workspace: workspace.clone(), env, run: id };
                context.client.call(&stop).await?;
                let has_ended = async |run: &Run| Ok(run.summary.state.is_final());
                let run =
                    Follower::new()?.follow(&context.client, get(id), stop, has_ended).await?;
                note(format!("The run has {}.", run.summary.state));
                Ok(())
            }
        }
    }
}

/// Starts a run and follows it, with its log on standard error. Fails unless the run succeeds.
pub async fn run_to_end(
    context: &Context,
    workspace: String,
    start: impl Endpoint<Response = Run>,
) -> Result<()> {
    let follower = Follower::new()?;
    let RunSummary { id, env, title, bizdate, .. } = context.call(start).await?.summary;
    note(format!("Run {id}: {title}, in {}, bizdate {bizdate}", env.label()));
    // It draws only on a terminal, and clears itself when dropped.
    let spinner = ProgressBar::new_spinner();
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    let mut log = RunLog::new(context, &workspace);
    let show = async |run: &Run| {
        let lines = log.new_lines(run).await?;
        spinner.suspend(|| lines.iter().for_each(note));
        spinner.set_message(progress(run, spinner.elapsed()));
        Ok(run.summary.state.is_final())
    };
    let watch = GetRun { workspace: workspace.clone(), env, run: id };
    let stop = StopRun { workspace: workspace.clone(), env, run: id };
    let run = follower.follow(&context.client, watch, stop, show).await?;
    spinner.finish_and_clear();
    print_nodes(context.format, &run)?;
    match run.summary.state {
        State::Succeeded => Ok(()),
        _ => {
            let failure = run.nodes.into_iter().find(|node| node.state == State::Failed);
            Err(failure.and_then(|node| node.problem).unwrap_or_else(Problem::cancelled))
        }
    }
}

fn progress(run: &Run, elapsed: Duration) -> String {
    if run.nodes.iter().all(|node| node.state != State::Running && node.progress.rows_read == 0) {
        return "Waiting for a runner".into();
    }
    let rows = count(run.nodes.iter().map(|node| node.progress.rows_read).sum(), "row");
    let bytes = size(run.nodes.iter().map(|node| node.progress.bytes_read).sum());
    format!("Read {rows}, {bytes}, in {}", duration(elapsed.as_millis() as u64))
}

fn print_nodes(format: Format, run: &Run) -> Result<()> {
    format.list(&run.nodes, |node| {
        let times = node.started_at.zip(node.finished_at);
        let elapsed = times.map(|(start, end)| (end - start).num_milliseconds().unsigned_abs());
        [
            Cell::text("node", &node.name),
            Cell::text("state", node.state),
            Cell::optional("table", node.table.as_ref()),
            Cell::number("rows_read", node.progress.rows_read),
            Cell::number("rows_written", node.progress.rows_written),
            Cell::number("elapsed_ms", elapsed),
        ]
    })
}

fn cells(run: &RunSummary) -> [Cell; 7] {
    [
        Cell::text("id", run.id),
        Cell::text("title", &run.title),
        Cell::text("bizdate", &run.bizdate),
        Cell::text("state", run.state),
        Cell::number("rows_written", run.rows_written),
        Cell::time("started", run.started_at),
        Cell::text("user", &run.started_by),
    ]
}
