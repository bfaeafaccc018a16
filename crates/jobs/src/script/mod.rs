//! Shell and Python nodes, which run only on workers that allow them.
//!
//! The runner starts a [`warden`], which owns the script's folder and all its processes, and
//! outlives a runner that is killed. The warden starts this program once more, to [`confine`]
//! itself and then become the interpreter.

#[cfg(target_os = "linux")]
mod confine;
#[cfg(target_os = "linux")]
mod folder;
mod output;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod warden;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::OnceLock,
    time::Duration,
};

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    script::{Language, PARAMS_VARIABLE, ScriptWork},
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};
use tokio_util::sync::CancellationToken;

use self::output::Output;
use crate::Context;

/// The hidden command by which this program runs [`stage`].
pub const COMMAND: &str = "script";
/// This very program, even if an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";
/// Lines that come within this time are logged together.
const GATHER_FOR: Duration = Duration::from_millis(100);
/// Where to find certificates, which the command line needs as the worker does.
const CERTIFICATES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

/// What a worker opens to its scripts, besides the system's programs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// The server, as the worker reaches it.
    pub url: String,
    /// Folders of further programs, such as a Python environment.
    pub tools: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// The worker's own files and folders, which stay closed wherever they lie.
    pub private: Vec<PathBuf>,
}

/// All that the later stages need. It travels by pipes, where no other process sees it.
#[derive(Serialize, Deserialize)]
struct Launch {
    sandbox: Sandbox,
    language: Language,
    code: String,
    args: Vec<String>,
    variables: BTreeMap<String, String>,
    data_dirs: Vec<PathBuf>,
    /// In bytes, for all its processes together.
    memory_limit: u64,
    /// Where its folder is made, if the script's user can get there.
    scratch: PathBuf,
}

static SANDBOX: OnceLock<Sandbox> = OnceLock::new();

/// Lets this process run scripts. A server's runner never calls it.
pub fn allow(sandbox: Sandbox) {
    SANDBOX.get_or_init(|| sandbox);
}

impl Sandbox {
    /// Runs an empty script, and so finds all that would keep a real one from starting.
    pub async fn check(&self, data_dirs: Vec<PathBuf>) -> Result<()> {
        let launch = Launch {
            sandbox: self.clone(),
            language: Language::Shell,
            code: String::new(),
            args: Vec::new(),
            variables: BTreeMap::new(),
            data_dirs,
            memory_limit: u64::MAX,
            scratch: std::env::temp_dir(),
        };
        launch.run(Output::new(None, |_| {}), &CancellationToken::new()).await
    }
}

pub(crate) async fn run(context: &Context, work: ScriptWork) -> Result<()> {
    let mut sandbox = SANDBOX.get().cloned().ok_or_else(|| {
        Problem::forbidden("Scripts run only on workers that were started with --allow-scripts.")
    })?;
    let ScriptWork { language, code, args, params, workspace, env, token, data_dirs } = work;
    let mut variables = params.clone();
    for (name, value) in CERTIFICATES.map(|name| (name, std::env::var(name))) {
        sandbox.readable.extend(value.as_deref().ok().map(PathBuf::from));
        variables.extend(value.ok().map(|value| (name.into(), value)));
    }
    let defaults = [("LANG", "C.UTF-8"), ("TZ", context.timezone.name())];
    for (name, value) in defaults {
        variables.entry(name.into()).or_insert_with(|| value.into());
    }
    let own = [
        ("HEADRACE_URL", sandbox.url.clone()),
        ("HEADRACE_TOKEN", token.expose().into()),
        ("HEADRACE_WORKSPACE", workspace),
        ("HEADRACE_ENV", env.to_string()),
        (PARAMS_VARIABLE, serde_json::to_string(&params).or_internal()?),
    ];
    variables.extend(own.map(|(name, value)| (name.into(), value)));
    let (memory_limit, scratch) = (context.memory_limit, std::env::temp_dir());
    let launch =
        Launch { sandbox, language, code, args, variables, data_dirs, memory_limit, scratch };
    let log = |entry: LogEntry| context.host.log(entry);
    launch.run(Output::new(Some(token), log), &context.stop).await
}

impl Launch {
    /// Returns once none of the script's processes is left.
    async fn run(
        &self,
        mut output: Output<impl FnMut(LogEntry)>,
        stop: &CancellationToken,
    ) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Err(needs_linux());
        }
        let mut warden = Command::from(stage_command(None));
        // In a group of its own, so that what ends the runner leaves it to clean up.
        warden.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut warden = warden.spawn().map_err(|cause| not_started(&cause))?;
        let pipes = warden.stdin.take().zip(warden.stdout.take());
        let (mut lifeline, mut printed) = pipes.expect("they are piped");
        let line = serde_json::to_string(self).or_internal()? + "\n";
        lifeline.write_all(line.as_bytes()).await.map_err(|cause| not_started(&cause))?;

        let (mut lifeline, mut piece) = (Some(lifeline), vec![0; 64 << 10]);
        let mut ticks = tokio::time::interval(GATHER_FOR);
        loop {
            tokio::select! {
                read = printed.read(&mut piece) => match read.or_internal()? {
                    0 => break,
                    length => output.add(&piece[..length]),
                },
                _ = ticks.tick() => output.flush(),
                () = stop.cancelled(), if lifeline.is_some() => lifeline = None,
            }
        }
        output.finish();
        let ended = warden.wait_with_output().await.or_internal()?;
        drop(lifeline);
        verdict(&ended.stderr).unwrap_or_else(|| {
            let message = format!("The script's warden ended unexpectedly ({}).", ended.status);
            Err(Problem::unavailable(message).fix("Check the worker's memory and its log."))
        })
    }
}

/// The outcome that a stage has written last.
fn verdict(said: &[u8]) -> Option<Result<()>> {
    String::from_utf8_lossy(said).lines().rev().find_map(|line| serde_json::from_str(line).ok())
}

fn stage_command(folder: Option<&Path>) -> std::process::Command {
    use std::os::unix::process::CommandExt;
    let mut command = std::process::Command::new(THIS_PROGRAM);
    command.arg0("headrace").arg(COMMAND).args(folder).env_clear();
    command
}

fn not_started(cause: &dyn std::fmt::Display) -> Problem {
    Problem::unavailable(format!("The script could not be started: {cause}."))
}

fn needs_linux() -> Problem {
    Problem::unavailable("Scripts need Linux 5.13 or later, with Landlock turned on.").fix(
        "Add `landlock` to the kernel's `lsm=` list, or start the worker without --allow-scripts.",
    )
}

/// Is the warden, or with a folder the process that becomes the script. It blocks.
pub fn stage(folder: Option<PathBuf>) -> Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).or_internal()?;
    let launch: Launch = serde_json::from_str(&line).map_err(|_| {
        Problem::invalid("Scripts are started by a worker.")
            .fix("Run `headrace worker --allow-scripts`.")
    })?;
    #[cfg(target_os = "linux")]
    let outcome = match folder {
        None => warden::watch_over(&launch),
        Some(folder) => confine::enter(&launch, &folder),
    };
    #[cfg(not(target_os = "linux"))]
    let outcome: Result<()> = Err(needs_linux());
    eprintln!("{}", serde_json::to_string(&outcome).or_internal()?);
    Ok(())
}
