//! The servers of an installation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Timestamp, Uuid, access::Access::InstallationAdmin};

/// Stands for the sample's files in a data source. Every server has them, so a job reads them from
/// the one that it talks to.
pub const SAMPLE_FILES_URL: &str = "http://headrace.invalid/sample";

/// The message of a call that lost its metadata store. Its change may or may not have been made.
pub const STORE_UNREACHABLE: &str = "The server has lost its connection to the metadata store.";

/// A running `headrace serve`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Server {
    /// New at each start.
    pub id: Uuid,
    /// Its machine's name.
    pub host: String,
    /// What it listens on.
    pub address: String,
    pub version: String,
    /// How many syncs and SQL nodes its own runners take at once.
    pub slots: u64,
    /// It does the upkeep and sends the alerts. One server leads at a time.
    pub leads: bool,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
}

endpoints! {
    /// Lists the servers, the one that leads first. A dead one is listed for about 15 seconds more.
    Get "/servers" for InstallationAdmin;
    ListServers {} -> Vec<Server>;
}
