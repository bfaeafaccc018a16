//! `headrace runner`: claims one job at a time, and exits when its server or its lease is gone.
//!
//! The loop here has a thread and a runtime of its own, so that a job which keeps every worker
//! busy can't starve its own heartbeat.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use headrace_api::{
    Problem, ProblemKind, Result,
    job::{Assignment, ClaimJob, FinishJob, Outcome, Output, Report, ReportJob, Work},
    problem::OrInternal,
    words::size,
};
use headrace_client::Client;
use tokio::{runtime, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use super::{Briefing, host::ServerHost};

const TICK: Duration = Duration::from_millis(250);
/// How often a job with nothing to report renews its lease and learns whether to stop.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// What the process may hold beyond the engine's own limit: code, buffers and files being encoded.
const MEMORY_ALLOWANCE: u64 = 1 << 30;
/// How long a stopped job has to end its query at the source.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub async fn run() -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).or_internal()?;
    let Briefing { url, token, outbound } = serde_json::from_str(&line).map_err(|_| {
        Problem::invalid("Runners are started by the server.").fix("Run `headrace serve`.")
    })?;
    headrace_connect::outbound::enforce(outbound)?;
    std::thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        std::process::exit(0);
    });
    let workers = runtime::Handle::current();
    let control_loop = move || {
        let own_runtime =
            runtime::Builder::new_current_thread().enable_all().build().or_internal()?;
        own_runtime.block_on(async {
            let client = Client::new(&url)?.with_token(token);
            loop {
                if let Some(assignment) = client.call(&ClaimJob {}).await?.assignment {
                    // A stream leaves a worn heap, and threads that it has not waited for.
                    let is_last = matches!(assignment.work, Work::Stream(_));
                    work_on(&client, &workers, assignment).await?;
                    if is_last {
                        return Ok(());
                    }
                }
            }
        })
    };
    match tokio::task::spawn_blocking(control_loop).await.or_internal()? {
        // The server has gone or has let this runner go, which is no news to it.
        Err(Problem { kind: ProblemKind::Unavailable | ProblemKind::SignedOut, .. }) => Ok(()),
        outcome => outcome,
    }
}

/// An error means that this process is not fit for another job.
async fn work_on(client: &Client, workers: &runtime::Handle, assignment: Assignment) -> Result<()> {
    let stop = CancellationToken::new();
    let client = client.clone().with_token(assignment.lease.clone());
    let host = Arc::new(ServerHost::new(client, stop.clone()));
    let memory_limit = assignment.memory_limit + MEMORY_ALLOWANCE;
    let mut job = workers.spawn(headrace_jobs::run(assignment, host.clone(), stop.clone()));
    let watched = watch_over(&mut job, &host, memory_limit).await;
    let (result, is_fit) = match watched {
        Ok(result) => (result, true),
        Err(problem) => {
            stop.cancel();
            let has_stopped = tokio::time::timeout(TIME_TO_STOP, job).await.is_ok();
            let is_fit = has_stopped && problem.kind == ProblemKind::Cancelled;
            (Err(problem), is_fit)
        }
    };
    let outcome = result.map_or_else(Outcome::Failed, Outcome::Succeeded);
    let finished = host.client.call(&FinishJob { report: host.take_report(), outcome }).await;
    if let Err(problem) = finished {
        host.client
            .call(&FinishJob { report: Report::default(), outcome: Outcome::Failed(problem) })
            .await?;
    }
    if is_fit { Ok(()) } else { Err(Problem::unavailable("The last job did not end cleanly.")) }
}

/// Reports on a job until it gives its result. An error says why it has to be stopped instead.
async fn watch_over(
    job: &mut JoinHandle<Result<Output>>,
    host: &ServerHost,
    memory_limit: u64,
) -> Result<Result<Output>> {
    let (mut last_progress, mut last_sent) = (Report::default().progress, Instant::now());
    loop {
        if let Ok(joined) = tokio::time::timeout(TICK, &mut *job).await {
            return Ok(joined.unwrap_or_else(|_| {
                Err(Problem::internal("the job crashed; the server's log has the cause"))
            }));
        }
        if memory_stats::memory_stats().is_some_and(|used| used.physical_mem as u64 > memory_limit)
        {
            return Err(Problem::new(
                ProblemKind::TooLarge,
                format!("The job needs more than {} of memory.", size(memory_limit)),
            )
            .fix("Have it work on less at once, or start the server with a larger --job-memory."));
        }
        let report = host.take_report();
        let has_news = report != Report { progress: last_progress, ..Report::default() };
        if has_news || last_sent.elapsed() >= HEARTBEAT {
            (last_progress, last_sent) = (report.progress, Instant::now());
            if host.client.call(&ReportJob { report }).await?.stop {
                return Err(Problem::cancelled());
            }
        }
    }
}
