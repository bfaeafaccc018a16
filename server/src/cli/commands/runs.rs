use std::{
    collections::HashMap,
    io::IsTerminal,
    time::{Duration, Instant},
};

use clap::Subcommand;
use futures::{Stream, TryStreamExt};
use headrace_api::{
    Endpoint, Problem, Result, Uuid,
    run::{GetRun, Instance, ListRuns, RUNS_PAGE_SIZE, Run, RunKind, RunSummary, State, StopRun},
    sync::dirty::DownloadDirtyRows,
    words::{count, duration, grouped, size},
};
use indicatif::ProgressBar;

use super::{first_items, run_log::RunLog};
use crate::cli::{
    context::Context,
    follow::Follower,
    output::{harmless_lines, note, result, write},
    rows::{Cell, Format},
};

/// How often progress is printed where it can't be redrawn.
pub const STATUS_EVERY: Duration = Duration::from_secs(2);

#[derive(Subcommand)]
pub enum Command {
    /// List the environment's runs, newest first
    List {
        #[arg(long, value_name = "NAME")]
        workflow: Option<String>,
        /// waiting, running, succeeded, failed or stopped
        #[arg(long)]
        state: Option<State>,
        /// scheduled, backfill or manual
        #[arg(long)]
        kind: Option<RunKind>,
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
    /// Print a sync's dirty rows as CSV, each with its position, column and reason
    Dirty {
        id: Uuid,
        /// Needed if several nodes have some
        #[arg(long, value_name = "NAME|INSTANCE")]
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
            Self::List { workflow, state, kind, limit } => {
                let page_after = async |last: Option<&RunSummary>| {
                    let (workspace, workflow) = (workspace.clone(), workflow.clone());
                    let before = last.map(|run| run.id);
                    context.call(ListRuns { workspace, env, workflow, state, kind, before }).await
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
                    if run.nodes.iter().all(|node| node.name != name) {
                        let names = run.nodes.iter().map(|node| node.name.as_str());
                        return Err(Problem::not_found("node", &name).suggest(&name, names));
                    }
                    run.nodes.retain(|node| node.name == name);
                }
                let lines = RunLog::new(&context, &workspace).new_lines(&run).await?;
                lines.iter().try_for_each(|line| result(line))
            }
            Self::Dirty { id, node } => {
                let node = match node {
                    Some(name) => name,
                    None => node_with_dirty_rows(context.call(get(id)).await?)?,
                };
                let request = DownloadDirtyRows { workspace, env, run: id, node };
                print_download(context.client.download(&request).await?).await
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

fn node_with_dirty_rows(mut run: Run) -> Result<String> {
    run.nodes.sort_by_key(|node| node.progress.rows_dirty == 0);
    match run.nodes.as_slice() {
        [_, second, ..] if second.progress.rows_dirty > 0 => {
            Err(Problem::invalid("Several nodes have dirty rows.").fix("Choose one with --node."))
        }
        nodes => Ok(nodes.first().map(|node| node.id.to_string()).unwrap_or_default()),
    }
}

async fn print_download(mut pieces: impl Stream<Item = Result<String>> + Unpin) -> Result<()> {
    let on_terminal = std::io::stdout().is_terminal();
    let mut is_first = true;
    while let Some(piece) = pieces.try_next().await? {
        let text = if std::mem::take(&mut is_first) {
            piece.trim_start_matches('\u{feff}')
        } else {
            &piece
        };
        let text = if on_terminal { harmless_lines(text) } else { text.into() };
        if write(&text)?.is_break() {
            break;
        }
    }
    Ok(())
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
    let (mut since, mut last_status) = (HashMap::<String, Instant>::new(), Instant::now());
    let is_running = |node: &Instance| node.state == State::Running;
    let show = async |run: &Run| {
        let lines = log.new_lines(run).await?;
        spinner.suspend(|| lines.iter().for_each(note));
        since.retain(|name, _| run.nodes.iter().any(|node| is_running(node) && node.name == *name));
        let running = run.nodes.iter().filter(|node| is_running(node)).map(|node| {
            progress(node, since.entry(node.name.clone()).or_insert_with(Instant::now).elapsed())
        });
        let status = running.collect::<Vec<_>>().join("\n  ");
        if spinner.is_hidden() && last_status.elapsed() >= STATUS_EVERY && !status.is_empty() {
            note(&status);
            last_status = Instant::now();
        }
        let waiting = || run.nodes.iter().find_map(waiting_sentence).unwrap_or_default();
        spinner.set_message(if status.is_empty() { waiting() } else { status });
        Ok(run.summary.state.is_final())
    };
    let watch = GetRun { workspace: workspace.clone(), env, run: id };
    let stop = StopRun { workspace: workspace.clone(), env, run: id };
    let run = follower.follow(&context.client, watch, stop, show).await?;
    spinner.finish_and_clear();
    print_nodes(context.format, &run)?;
    if run.nodes.iter().any(|node| node.progress.rows_dirty > 0) {
        note(format!("See the dirty rows with: headrace run dirty {id} --env {env}"));
    }
    if run.summary.state == State::Succeeded { Ok(()) } else { Err(why_not_succeeded(run)) }
}

pub fn why_not_succeeded(run: Run) -> Problem {
    let held =
        run.nodes.iter().filter(|node| node.state == State::Frozen).find_map(waiting_sentence);
    let failure = run.nodes.into_iter().find(|node| node.state == State::Failed);
    failure
        .and_then(|node| node.problem)
        .or(held.map(Problem::conflict))
        .unwrap_or_else(Problem::cancelled)
}

fn waiting_sentence(node: &Instance) -> Option<String> {
    Some(format!("{}: {}", node.name, node.waiting.as_ref()?))
}

fn progress(Instance { name, kind, progress, .. }: &Instance, elapsed: Duration) -> String {
    let millis = elapsed.as_millis() as u64;
    if kind.is_script() {
        return format!("{name}: running for {}", duration(millis));
    }
    let (rows, bytes) = (count(progress.rows_read, "row"), size(progress.bytes_read));
    let parts = [
        progress.share_done().map(|share| format!("{:.0}%", (share * 100.0).min(99.0))),
        Some(format!("read {rows} ({bytes})")),
        (progress.rows_dirty > 0).then(|| format!("{} dirty", grouped(progress.rows_dirty))),
        (millis >= 500).then(|| format!("{} rows/s", grouped(progress.rate(millis)))),
        progress.time_left(millis).map(|left| format!("about {} left", duration(left))),
    ];
    format!("{name}: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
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
            Cell::number("rows_dirty", node.progress.rows_dirty),
            Cell::number("rows_filtered", node.progress.rows_filtered),
            Cell::number("elapsed_ms", elapsed),
            Cell::text("instance", node.id),
        ]
    })
}

fn cells(run: &RunSummary) -> [Cell; 8] {
    [
        Cell::text("id", run.id),
        Cell::text("title", &run.title),
        Cell::text("kind", run.kind),
        Cell::text("bizdate", &run.bizdate),
        Cell::text("state", run.state),
        Cell::number("rows_written", run.rows_written),
        Cell::time("started", run.started_at),
        Cell::text("user", &run.started_by),
    ]
}
