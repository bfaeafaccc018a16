//! Runners: child processes of this program, which do users' work so that neither a server nor a
//! worker ever does.

mod child;
pub mod desk;
mod files;
mod host;
mod line;
pub mod pool;
pub mod process;
mod reserve;
pub mod scripts;
mod team;

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use headrace_connect::outbound::Rules;
use headrace_jobs::script::Sandbox;
pub use line::Outage;
use serde::{Deserialize, Serialize};

/// What a runner prints when it has handed in a job, and is fit for another.
const READY: &str = "headrace: ready";

/// The first line that a runner reads from standard input, where no other process can see it. Each
/// later line is an assignment. Nothing here opens anything on the server.
#[derive(Serialize, Deserialize)]
struct Briefing {
    setup: Setup,
    outbound: Rules,
}

/// What a pool's runners have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub url: String,
    /// How long a job may stay silent.
    pub lease: Duration,
    /// Absent on a server.
    pub worker: Option<WorkerSetup>,
}

/// What a worker decides for itself, whatever an assignment says.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkerSetup {
    /// In bytes.
    pub job_memory: u64,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub scripts: Option<Sandbox>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
