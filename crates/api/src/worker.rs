//! Workers, and how they get their jobs.
//!
//! A worker keeps runners and claims jobs for them. Each server does the same for its own runners,
//! and so counts as a worker of the group `default`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Done, Secret, Timestamp, Uuid, access::Access, job::Assignment, words::keywords};

pub const MAX_SLOTS: u64 = 256;
pub const MAX_NAME_CHARS: usize = 100;
/// How many unanswered claims a claim may name.
pub const MAX_MISSED_CLAIMS: usize = 512;
/// Names a call under a lease. One that is sent again with the same name takes effect once.
pub const CALL_HEADER: &str = "idempotency-key";

keywords! {
    WorkerState as "a worker's state" {
        Active = "active",
        /// It finishes its jobs, and takes no more.
        Draining = "draining",
        /// It has not been heard from lately.
        Silent = "silent",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Worker {
    pub id: Uuid,
    pub group: String,
    pub name: String,
    /// These are a server's own runners.
    pub is_server: bool,
    pub state: WorkerState,
    pub version: String,
    /// How many syncs and SQL nodes it runs at once. Each other kind of job has as many slots.
    pub slots: u64,
    /// How many of those slots are taken.
    pub busy_slots: u64,
    /// Its jobs of all kinds, streams included.
    pub running: u64,
    pub streams: u64,
    pub allows_scripts: bool,
    #[schema(value_type = String, format = DateTime)]
    pub joined_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
}

/// A group's jobs of all kinds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct QueueDepth {
    pub group: String,
    /// Those that are ready, and that no worker has taken.
    pub waiting: u64,
    pub running: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fleet {
    pub workers: Vec<Worker>,
    /// One for each group.
    pub queues: Vec<QueueDepth>,
}

/// What a worker brings. Any version's can be read, so that it is told why it is refused.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Offer {
    pub version: String,
    /// A digest of all that its build's workers and runners say to a server.
    pub protocol: String,
    pub name: String,
    pub slots: u64,
    pub allows_scripts: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Joined {
    /// The worker's token from now on.
    pub key: Secret,
    /// How long it or one of its jobs may stay silent.
    pub lease_ms: u64,
    /// The servers' data directories, if the worker allows scripts, which must not reach them.
    #[schema(value_type = Vec<String>)]
    pub data_dirs: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Claimed {
    /// Empty if no job came up in time.
    pub assignments: Vec<Assignment>,
    /// Those of the jobs in hand whose lease is gone.
    pub ended: Vec<Uuid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Draining {
    /// How many leases the worker still has.
    pub leases: u64,
}

endpoints! {
    /// Lists every group's workers, and how many jobs wait for them.
    Get "/workers" for Access::InstallationAdmin;
    ListWorkers {} -> Fleet;

    /// Adds a worker to the group whose token it has.
    Post "/worker/join" for Access::GroupToken;
    JoinGroup { group: String, offer: Offer } -> Joined;

    /// Waits a while for jobs, and takes as many as the worker has free slots for.
    Post "/worker/claim" for Access::Worker;
    ClaimJobs {
        /// Higher than that of any earlier claim.
        number: u64,
        /// The claims whose replies never came. Their jobs are given again.
        missed: Vec<u64>,
        in_hand: Vec<Uuid>,
    } -> Claimed;

    /// Fails a job whose runner is gone.
    Post "/worker/loss" for Access::Worker;
    ReportLoss {
        job: Uuid,
        /// Continues "The job's process".
        cause: String,
    } -> Done;

    /// Has the worker given no more jobs, and hands its streams over.
    Post "/worker/drain" for Access::Worker;
    DrainWorker {} -> Draining;

    /// Removes the worker. Any jobs that it still has are retried elsewhere.
    Post "/worker/leave" for Access::Worker;
    LeaveGroup {} -> Done;
}
