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
pub mod backup;
pub mod catalog;
pub mod database_sync;
mod dependents;
pub mod deployments;
pub mod diff;
pub mod engines;
pub mod explore;
pub mod exports;
pub mod files;
pub mod grants;
pub mod groups;
pub mod identity;
pub mod jobs;
pub mod lineage;
pub mod masks;
pub mod members;
pub mod metrics;
pub mod operations;
pub mod previews;
pub mod quality;
pub mod queries;
pub mod roles;
pub mod runs;
pub mod saved_queries;
pub mod scheduler;
pub mod scripts;
pub mod servers;
pub mod sign_on;
pub mod sources;
pub mod streams;
pub mod sync;
pub mod upkeep;
pub mod uploads;
pub mod usage;
mod vault;
pub mod warehouse;
pub mod workers;
pub mod workflows;
pub mod workspaces;

use std::{ops::Deref, path::PathBuf, sync::Arc};

use headrace_api::{
    Result,
    job::{Bucket, Storage},
    quality::Rule,
    table::TableDefinition,
    workflow::Usage,
};
pub use store::Store;
pub use vault::{Vault, random_token, read_or_create, same_secret};

pub struct Settings {
    pub storage: Storage,
    /// Where people reach the console, without a slash at the end.
    pub public_url: String,
    /// Absent if the warehouse is in the data directory.
    pub bucket: Option<Bucket>,
    pub tables: Arc<dyn warehouse::TableFiles>,
    pub kept: Arc<dyn files::KeptFiles>,
    /// Tells what a script reads and writes, given the schema that its bare names mean.
    pub sql_usage: fn(&str, &str) -> Usage,
    /// Finds the mistakes in a quality rule that show without reading a row.
    pub check_rule: fn(&Rule, &TableDefinition, chrono_tz::Tz) -> Result<()>,
    pub connectors: sources::Connectors,
    /// The Ballista clusters that workspaces and nodes may choose.
    pub clusters: Vec<headrace_api::engine::Cluster>,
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
    lead: servers::Lead,
    graphs: workflows::Graphs,
    traces: lineage::Traces,
    openings: jobs::opened::Openings,
    lobby: workers::Lobby,
    returns: jobs::Returns,
}

impl Control {
    pub fn new(store: Store, vault: Vault, settings: Settings) -> Self {
        Self(Arc::new(Shared {
            store,
            settings,
            vault,
            lead: servers::Lead::default(),
            graphs: workflows::Graphs::default(),
            traces: lineage::Traces::default(),
            openings: jobs::opened::Openings::default(),
            lobby: workers::Lobby::default(),
            returns: jobs::Returns::default(),
        }))
    }
}

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
