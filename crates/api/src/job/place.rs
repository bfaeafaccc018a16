//! What a job reads from or writes to, with all that it takes to get there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Secret, Uuid,
    source::{Connection, Credentials},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Source(Box<OpenSource>),
    /// The data sources of a reader's shards, its own first.
    Shards(Vec<OpenSource>),
    /// Exactly the files to read, in order.
    Uploads(Vec<StoredFile>),
    /// The server's folders that are allowed for this side, as absolute paths without links.
    #[schema(value_type = Vec<String>)]
    Folders(Vec<PathBuf>),
    /// The job's own environment, such as `shop_dev`.
    Warehouse {
        schema: String,
    },
    /// For the stream reader and writer.
    None,
}

/// A data source with its secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OpenSource {
    pub name: String,
    pub connection: Connection,
    /// Tried in turn if `connection` doesn't answer. A DataX job may list several.
    pub alternatives: Vec<Connection>,
    pub credentials: Credentials,
}

impl OpenSource {
    pub fn new(name: impl Into<String>, connection: Connection, credentials: Credentials) -> Self {
        Self { name: name.into(), connection, alternatives: Vec::new(), credentials }
    }
}

impl From<OpenSource> for Place {
    fn from(source: OpenSource) -> Self {
        Self::Source(Box::new(source))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct StoredFile {
    /// What messages call it.
    pub name: String,
    pub id: Uuid,
    pub bytes: u64,
    /// For a runner that shares the server's disk.
    #[schema(value_type = String)]
    pub path: PathBuf,
    /// For any other. It opens the file to this job alone.
    pub ticket: Secret,
}
