//! What should happen: users, access, the catalog, workflows, runs and the audit trail.
//!
//! An endpoint's service function takes the [`Control`], a proof of access from [`access`], and
//! the request. It takes the workspace from the proof, so the one checked is the one used.

#[macro_use]
mod store;

pub mod access;
pub mod alerts;
pub mod audit;
pub mod backfills;
pub mod catalog;
pub mod database_sync;
mod dependents;
pub mod deployments;
pub mod diff;
pub mod explore;
pub mod exports;
pub mod grants;
pub mod identity;
pub mod jobs;
pub mod lineage;
pub mod masks;
pub mod members;
pub mod operations;
pub mod previews;
pub mod quality;
pub mod queries;
pub mod roles;
pub mod runs;
pub mod saved_queries;
pub mod scheduler;
pub mod sign_on;
pub mod sources;
pub mod streams;
pub mod sync;
pub mod upkeep;
pub mod uploads;
pub mod usage;
mod vault;
pub mod workflows;
pub mod workspaces;

use std::{ops::Deref, path::PathBuf, sync::Arc};

use headrace_api::{
    Result, Uuid,
    job::{Storage, TableCommit},
    quality::Rule,
    table::TableDefinition,
    workflow::Usage,
};
pub use store::Store;
pub use vault::{Vault, random_token, read_or_create, same_secret};

/// Writes a commit's Delta log entry and syncs it to disk. Writing one again changes nothing.
pub type WriteLogEntry = fn(&Storage, &TableCommit) -> Result<()>;

pub struct Settings {
    pub storage: Storage,
    /// Where people reach the console, without a slash at the end.
    pub public_url: String,
    pub write_log_entry: WriteLogEntry,
    /// Sums up a Delta log in a checkpoint, from a commit that adds all the files of its version.
    pub write_checkpoint: WriteLogEntry,
    /// Removes from a table's Delta log what only the versions before the given one need.
    pub trim_log: fn(&Storage, Uuid, u64) -> Result<()>,
    /// Tells what a script reads and writes, given the schema that its bare names mean.
    pub sql_usage: fn(&str, &str) -> Usage,
    /// Finds the mistakes in a quality rule that show without reading a row.
    pub check_rule: fn(&Rule, &TableDefinition, chrono_tz::Tz) -> Result<()>,
    pub connectors: sources::Connectors,
    /// How many seconds a query may run.
    pub query_time_limit: u64,
    /// How many syncs run at once. As many queries may run beside them.
    pub slots: u64,
    /// What one job's engine may hold in memory, in bytes.
    pub job_memory: u64,
    /// The folders in which jobs may read files, as absolute paths without links.
    pub readable: Vec<PathBuf>,
    /// Those in which they may write files.
    pub writable: Vec<PathBuf>,
}

/// A cheap handle on all that the services share.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    pub settings: Settings,
    vault: Vault,
    throttle: identity::Throttle,
    graphs: workflows::Graphs,
    traces: lineage::Traces,
    openings: jobs::opened::Openings,
}

impl Control {
    pub fn new(store: Store, vault: Vault, settings: Settings) -> Self {
        Self(Arc::new(Shared {
            store,
            settings,
            vault,
            throttle: identity::Throttle::default(),
            graphs: workflows::Graphs::default(),
            traces: lineage::Traces::default(),
            openings: jobs::opened::Openings::default(),
        }))
    }
}

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
