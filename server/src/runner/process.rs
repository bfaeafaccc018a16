//! `headrace runner`: does one job at a time, and exits when its parent or its lease is gone.
//!
//! The loop here has a thread and a runtime of its own, so that a job which keeps every thread
//! busy can't starve its own heartbeat.

use std::{
    io::{self, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use headrace_api::{
    Problem, ProblemKind, Result,
    job::{Assignment, FinishJob, Outcome, Output, Report, ReportJob, Work},
    problem::OrInternal,
    words::size,
};
use headrace_client::{Client, Failure};
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{Briefing, READY, Setup, files, host::ServerHost, line::Line};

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
    let Briefing { setup, outbound } = serde_json::from_str(&line).map_err(|_| {
        Problem::invalid("Runners are started by a server or a worker.")
            .fix("Run `headrace serve`.")
    })?;
    headrace_connect::outbound::enforce(outbound)?;
    if let Some(worker) = setup.worker.clone() {
        headrace_connect::confine_folders(worker.readable, worker.writable)?;
        worker.scripts.into_iter().for_each(headrace_jobs::script::allow);
    }
    // A terminal or a service manager sends these to the parent too, which decides what ends when.
    let _ignored = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
    let (sender, mut assignments) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).ok();
        std::process::exit(0);
    });
    let threads = runtime::Handle::current();
    let control_loop = move || {
        let own_runtime =
            runtime::Builder::new_current_thread().enable_all().build().or_internal()?;
        own_runtime.block_on(async {
            let client = Client::new(&setup.url)?;
            while let Some(line) = assignments.recv().await {
                let assignment = serde_json::from_str(&line).or_internal()?;
                drop(line);
                if !work_on(&client, &setup, &threads, assignment).await? {
                    break;
                }
                writeln!(io::stdout(), "{READY}").or_internal()?;
            }
            Ok(())
        })
    };
    tokio::task::spawn_blocking(control_loop).await.or_internal()?
}

/// Tells whether this process is fit for another job.
async fn work_on(
    client: &Client,
    setup: &Setup,
    threads: &runtime::Handle,
    mut assignment: Assignment,
) -> Result<bool> {
    if let Some(worker) = &setup.worker {
        assignment.memory_limit = worker.job_memory;
    }
    // A stream leaves a worn heap, and threads that it has not waited for.
    let mut is_fit = !matches!(assignment.work, Work::Stream(_));
    let stop = CancellationToken::new();
    let line = Line::new(client.clone().with_token(assignment.lease.clone()), setup, stop.clone());
    let host = Arc::new(ServerHost::new(line, stop.clone()));
    let memory_limit = assignment.memory_limit + MEMORY_ALLOWANCE;
    let mut job = threads.spawn(files::run(assignment, host.clone(), stop.clone()));
    let heartbeat = HEARTBEAT.min(setup.lease / 6);
    let result = match watch_over(&mut job, &host, memory_limit, heartbeat).await {
        Ok(result) => result,
        Err(failure) => {
            stop.cancel();
            let has_stopped = tokio::time::timeout(TIME_TO_STOP, job).await.is_ok();
            // Its lease has run out, and the server will have it retried.
            let Failure::Refused(problem) = failure else { return Ok(false) };
            is_fit &= has_stopped && problem.kind == ProblemKind::Cancelled;
            Err(problem)
        }
    };
    let outcome = result.map_or_else(Outcome::Failed, Outcome::Succeeded);
    let mut finished = host.line.insist(&FinishJob { report: host.take_report(), outcome }).await;
    if let Err(Failure::Refused(problem)) = finished {
        let outcome = Outcome::Failed(problem);
        finished = host.line.insist(&FinishJob { report: Report::default(), outcome }).await;
    }
    match finished {
        Ok(_) => Ok(is_fit),
        Err(Failure::Refused(problem)) if problem.kind != ProblemKind::SignedOut => Err(problem),
        // The server has gone or has ended the lease, which is no news to it.
        Err(_) => Ok(false),
    }
}

/// Reports on a job until it gives its result. An error says why it has to be stopped instead.
async fn watch_over(
    job: &mut JoinHandle<Result<Output>>,
    host: &ServerHost,
    memory_limit: u64,
    heartbeat: Duration,
) -> Result<Result<Output>, Failure> {
    let (mut last_progress, mut last_sent) = (Report::default().progress, Instant::now());
    loop {
        if let Ok(joined) = tokio::time::timeout(TICK, &mut *job).await {
            return Ok(joined.unwrap_or_else(|_| {
                Err(Problem::internal(
                    "the job crashed; its server's or worker's log has the cause",
                ))
            }));
        }
        if memory_stats::memory_stats().is_some_and(|used| used.physical_mem as u64 > memory_limit)
        {
            let message = format!("The job needs more than {} of memory.", size(memory_limit));
            let fix = "Have it work on less at once, or start its server or worker with a larger \
                       --job-memory.";
            return Err(Problem::new(ProblemKind::TooLarge, message).fix(fix).into());
        }
        let report = host.take_report();
        let has_news = report != Report { progress: last_progress, ..Report::default() };
        if has_news || last_sent.elapsed() >= heartbeat {
            (last_progress, last_sent) = (report.progress, Instant::now());
            if host.line.insist(&ReportJob { report }).await?.stop {
                return Err(Problem::cancelled().into());
            }
        }
    }
}
