//! Where SQL runs: in the job's own process, or on a Ballista cluster that the operator has named.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result,
    access::{
        Access::Member,
        Permission::{Manage, View},
    },
};

/// The engine inside each job's process.
pub const EMBEDDED: &str = "embedded";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cluster {
    pub name: String,
    /// As `host:port`.
    pub scheduler: String,
    /// Into how many parts each step of a query is cut.
    pub partitions: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Engines {
    /// The engine of the workspace's queries, and of its SQL nodes that name none.
    pub chosen: String,
    /// `embedded`, then the server's clusters.
    pub available: Vec<String>,
}

pub fn available(clusters: &[Cluster]) -> impl Iterator<Item = &str> {
    [EMBEDDED].into_iter().chain(clusters.iter().map(|cluster| cluster.name.as_str()))
}

/// The cluster that an engine's name stands for. The embedded engine has none.
pub fn cluster<'a>(clusters: &'a [Cluster], engine: &str) -> Result<Option<&'a Cluster>> {
    let engine = engine.trim();
    let found = clusters.iter().find(|cluster| cluster.name.eq_ignore_ascii_case(engine));
    if found.is_some() || engine.eq_ignore_ascii_case(EMBEDDED) {
        return Ok(found);
    }
    let (name, known) = (String::from_iter(engine.chars().take(64)), available(clusters));
    let known = Vec::from_iter(known.map(|name| format!("`{name}`"))).join(" or ");
    Err(Problem::invalid(format!("The server has no SQL engine `{name}`."))
        .fix(format!("Choose {known}, or have the operator name it with `serve --ballista`."))
        .field("engine"))
}

endpoints! {
    /// Tells where the workspace's SQL runs, and where it could.
    Get "/workspaces/{workspace}/engine" for Member(View);
    GetEngines { workspace: String } -> Engines;

    /// Chooses where the workspace's SQL runs from now on, in both environments.
    Put "/workspaces/{workspace}/engine" for Member(Manage);
    SetEngine { workspace: String, engine: String } -> Engines;
}
