//! Owns a script from start to end. It stays outside the sandbox, and ends the script as soon as
//! its own standard input closes: when the job is stopped, and when the runner dies.

use std::{
    io::{self, Read, Write},
    os::unix::fs::fchown,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use headrace_api::{Problem, ProblemKind, Result, problem::OrInternal, words::size};
use nix::{
    sys::{prctl::set_child_subreaper, signal::Signal, wait::WaitStatus},
    unistd::Pid,
};

use super::{
    Launch,
    folder::{Folder, other_user},
    not_started, processes, stage_command, verdict,
};

const TICK: Duration = Duration::from_millis(20);
const WEIGH_EVERY: Duration = Duration::from_secs(1);
/// Between SIGTERM and SIGKILL. A runner waits longer than this for a job that it stops.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

pub(super) fn watch_over(launch: &Launch) -> Result<()> {
    set_child_subreaper(true).map_err(|cause| not_started(&cause))?;
    let folder = Folder::create(launch).map_err(|cause| not_started(&cause))?;
    // Writing to `/dev/stderr` opens the pipe anew, which only its owner may.
    fchown(io::stdout(), other_user(), None).map_err(|cause| not_started(&cause))?;
    let script = start(launch, &folder);
    let outcome = script.and_then(|script| await_end(script, launch.memory_limit));
    end_all();
    outcome
}

/// Returns once the interpreter runs. `processes::reap` waits for it.
fn start(launch: &Launch, Folder(folder): &Folder) -> Result<Pid> {
    let mut command = stage_command(Some(folder));
    let spawned = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|cause| not_started(&cause))?;
    let (mut input, mut said) =
        child.stdin.take().zip(child.stderr.take()).expect("they are piped");
    let line = serde_json::to_string(launch).or_internal()? + "\n";
    input.write_all(line.as_bytes()).map_err(|cause| not_started(&cause))?;
    // This pipe closes as the process becomes the interpreter.
    let mut refusal = Vec::new();
    said.read_to_end(&mut refusal).or_internal()?;
    verdict(&refusal).transpose()?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

fn await_end(script: Pid, memory_limit: u64) -> Result<()> {
    let lifeline = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let mut weighed = Instant::now();
    while !lifeline.is_finished() {
        let mut ended = None;
        let is_any_left = processes::reap(|status| {
            ended = ended.or(status.pid().eq(&Some(script)).then_some(status))
        });
        if ended.is_some() || !is_any_left {
            return outcome_of(ended);
        }
        if weighed.elapsed() >= WEIGH_EVERY {
            weighed = Instant::now();
            if processes::memory_bytes() > memory_limit {
                processes::signal_all(Signal::SIGKILL);
                let message =
                    format!("The script needs more than {} of memory.", size(memory_limit));
                return Err(Problem::new(ProblemKind::TooLarge, message).fix(
                    "Have it work on less at once, or start the worker with a larger --job-memory.",
                ));
            }
        }
        thread::sleep(TICK);
    }
    Err(Problem::cancelled())
}

fn outcome_of(status: Option<WaitStatus>) -> Result<()> {
    let cause = match status {
        Some(WaitStatus::Exited(_, 0)) => return Ok(()),
        Some(WaitStatus::Exited(_, code)) => format!("exited with code {code}"),
        Some(WaitStatus::Signaled(_, signal, _)) => format!("was ended by {signal}"),
        _ => "was ended by a signal".into(),
    };
    Err(Problem::invalid(format!("The script {cause}.")).fix("Its log has what it printed."))
}

/// Ends whatever still runs, such as what the script has left in the background.
fn end_all() {
    let mut asked = None;
    while processes::reap(drop) {
        match asked.map(|at: Instant| at.elapsed() >= TIME_TO_STOP) {
            None => {
                processes::signal_all(Signal::SIGTERM);
                asked = Some(Instant::now());
            }
            Some(true) => processes::signal_all(Signal::SIGKILL),
            Some(false) => {}
        }
        thread::sleep(TICK);
    }
}
