//! Data sources: other systems, each with a connection per environment.

mod connection;
mod from_url;
mod tunnel;

pub use connection::{
    Connection, Credentials, DatabaseConnection, HttpConnection, S3Connection, SourceKind, TlsMode,
};
pub use from_url::from_url;
pub(crate) use from_url::{DatabaseUrl, web_address};
use serde::{Deserialize, Serialize};
pub use tunnel::{Tunnel, TunnelLogin};
use utoipa::ToSchema;

use crate::{
    Done, Env, Problem, Timestamp,
    access::{
        Access::{ByEnv, Member},
        Activity::WriteData,
        Permission::{Manage, View},
    },
    connector::Connector,
    sync::{FileFormat, Reader},
    table::ColumnType,
    workspace::Dependent,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SavedConnection {
    pub connection: Connection,
    /// Whether secrets are saved with it.
    pub has_credentials: bool,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub name: String,
    pub kind: SourceKind,
    pub dev: Option<SavedConnection>,
    pub prod: Option<SavedConnection>,
}

impl Source {
    pub fn in_env(&self, env: Env) -> Option<&SavedConnection> {
        match env {
            Env::Dev => self.dev.as_ref(),
            Env::Prod => self.prod.as_ref(),
        }
    }

    /// Its kind's label, or its connector's name.
    pub fn kind_name(&self) -> &str {
        let saved = self.dev.as_ref().or(self.prod.as_ref());
        saved.map_or(self.kind.label(), |saved| saved.connection.kind_name())
    }

    /// Its connector among `all`, if it has one.
    pub fn connector<'a>(&self, all: &'a [Connector]) -> Option<&'a Connector> {
        all.iter().find(|connector| connector.name == self.kind_name())
    }
}

/// One step of a connection test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// Such as "Reach the server".
    pub name: String,
    /// What was found, such as the server's version.
    pub detail: String,
    /// Why it failed. Its field is one of the connection's or the credentials'.
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SourceColumn {
    /// A file's field is named by its header, or else `_c0`, `_c1` and so on.
    pub name: String,
    /// The source's own name for the type, such as `varchar(32)`.
    pub source_type: String,
    /// The warehouse type that holds every value. In a file's preview, every value seen.
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    #[serde(default)]
    pub primary_key: bool,
    /// The most characters or bytes of a value, where the source's type has a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u64>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
}

impl SourceColumn {
    pub fn new(name: impl Into<String>, source_type: impl Into<String>, kind: ColumnType) -> Self {
        Self {
            name: name.into(),
            source_type: source_type.into(),
            column_type: kind,
            primary_key: false,
            capacity: None,
            comment: String::new(),
        }
    }
}

/// All of a source's columns, and its first rows as text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub columns: Vec<SourceColumn>,
    pub rows: Vec<Vec<Option<String>>>,
    /// The settings that the rows were read with, if the request left them to be proposed.
    pub proposed: Option<FileFormat>,
    /// A workbook's.
    pub sheets: Vec<String>,
    /// What is worth knowing about the source, such as how many files match.
    pub notes: Vec<String>,
}

/// How many rows a preview holds at most.
pub const PREVIEW_ROWS: usize = 20;

endpoints! {
    /// Lists the data sources, without their secrets.
    Get "/workspaces/{workspace}/sources" for Member(View);
    ListSources { workspace: String } -> Vec<Source>;

    /// Describes a data source, without its secrets.
    Get "/workspaces/{workspace}/sources/{source}" for Member(View);
    GetSource { workspace: String, source: String } -> Source;

    /// Lists what uses a data source.
    Get "/workspaces/{workspace}/sources/{source}/dependents" for Member(View);
    ListSourceDependents { workspace: String, source: String } -> Vec<Dependent>;

    /// Deletes a data source with both its connections.
    Delete "/workspaces/{workspace}/sources/{source}" for Member(Manage);
    DeleteSource {
        workspace: String,
        source: String,
        /// Needed if it has dependents, which the refusal lists, or a production connection.
        #[serde(default)]
        confirm: bool,
    } -> Done;

    /// Adds an environment's connection, and with the first one the data source itself.
    Post "/workspaces/{workspace}/envs/{env}/sources" for Member(Manage);
    AddConnection {
        workspace: String,
        env: Env,
        name: String,
        connection: Connection,
        #[serde(default)]
        credentials: Credentials,
    } -> Source;

    /// Replaces an environment's connection.
    Put "/workspaces/{workspace}/envs/{env}/sources/{source}" for Member(Manage);
    UpdateConnection {
        workspace: String,
        env: Env,
        source: String,
        connection: Connection,
        /// Leave out to keep the saved ones, which is allowed only while the address stays.
        credentials: Option<Credentials>,
        /// Needed if it has dependents; without it, the reply lists them.
        #[serde(default)]
        confirm: bool,
    } -> Source;

    /// Tests a connection that is not saved. The checks end at the first that fails.
    Post "/workspaces/{workspace}/envs/{env}/connection-test" for Member(Manage);
    TestConnection {
        workspace: String,
        env: Env,
        connection: Connection,
        /// Leave out to use those saved for `source`, provided that the address stays.
        credentials: Option<Credentials>,
        source: Option<String>,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Vec<Check>;

    /// Tests a saved connection. The checks end at the first that fails.
    Post "/workspaces/{workspace}/envs/{env}/sources/{source}/test" for ByEnv(WriteData);
    TestSource {
        workspace: String,
        env: Env,
        source: String,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Vec<Check>;

    /// Asks a database for its tables and views, or a bucket for its first 1,000 files.
    Post "/workspaces/{workspace}/envs/{env}/sources/{source}/tables" for ByEnv(WriteData);
    ListSourceTables {
        workspace: String,
        env: Env,
        source: String,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Vec<String>;

    /// Reads the first rows that a reader would, in all the source's columns.
    Post "/workspaces/{workspace}/envs/{env}/preview" for ByEnv(WriteData);
    PreviewSource {
        workspace: String,
        env: Env,
        reader: Reader,
        /// For a file: works out its type, compression, delimiter, title lines and header.
        #[serde(default)]
        propose: bool,
        #[serde(default)]
        params: std::collections::BTreeMap<String, String>,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> Preview;
}
