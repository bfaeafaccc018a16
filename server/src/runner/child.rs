//! One runner's process, as its pool holds it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use headrace_api::job::Assignment;
use serde::Serialize;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::spawn_blocking,
};

use super::{Briefing, READY, Setup};

/// All that a runner inherits: where to find certificates, and nothing that opens anything.
const INHERITED: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];
const FOLDER_PREFIX: &str = "runner-";

pub(super) struct Runner {
    process: Child,
    /// Held open to the end: a runner exits when this pipe closes, however its parent goes.
    lifeline: ChildStdin,
    printed: Split<BufReader<ChildStdout>>,
    /// Its temporary folder. Downloads can be large, and the system's is often in memory.
    folder: TempDir,
}

impl Runner {
    /// Its folder is made in `scratch`.
    pub async fn start(setup: &Setup, scratch: &Path) -> io::Result<Self> {
        fs::create_dir_all(scratch)?;
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir_in(scratch)?;
        let mut process = Command::new(this_program()?)
            .arg0("headrace")
            .arg("runner")
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs([crate::logging::for_runner()])
            .env("TMPDIR", folder.path())
            // By default, freed memory stays resident for a second, in which a load frees a lot.
            .env("MIMALLOC_PURGE_DELAY", "100")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let lifeline = process.stdin.take().expect("standard input is piped");
        let printed = BufReader::new(process.stdout.take().expect("so is the output")).split(b'\n');
        let mut runner = Self { process, lifeline, printed, folder };
        let outbound = headrace_connect::outbound::rules().clone();
        runner.tell(&Briefing { setup: setup.clone(), outbound }).await?;
        Ok(runner)
    }

    async fn tell(&mut self, message: &(impl Serialize + Sync)) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.lifeline.write_all(&line).await
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Waits until it is ready for another job, or else tells how its process has ended.
    pub async fn work_on(&mut self, assignment: Assignment) -> io::Result<Option<ExitStatus>> {
        // One that has died says so below.
        self.tell(&assignment).await.ok();
        drop(assignment);
        loop {
            tokio::select! {
                Ok(Some(line)) = self.printed.next_segment() => {
                    if line.ends_with(READY.as_bytes()) {
                        return Ok(None);
                    }
                }
                status = self.process.wait() => return status.map(Some),
            }
        }
    }

    /// Kills it, and removes all that it has left.
    pub async fn end(mut self) {
        self.process.kill().await.ok();
        let folder = self.folder;
        spawn_blocking(move || drop(folder)).await.ok();
    }
}

/// Removes what the runners of a pool that was killed have left in `scratch`.
pub(super) fn remove_old_folders(scratch: &Path) {
    for entry in fs::read_dir(scratch).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

/// The file may have been replaced by an upgrade, and a runner must be of its parent's version.
fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}
