//! Working on a job without running it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SyncJob;
use crate::{
    Env,
    access::{
        Access::{ByEnv, Member},
        Activity::WriteData,
        Permission::Develop,
    },
    source::SourceColumn,
};

/// What a run would do with a row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Fate {
    Written,
    /// By the step of this index.
    Filtered {
        step: u32,
    },
    Dirty {
        column: Option<String>,
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MappedRow {
    /// One for each column, as text: as the target would store it, or as far as the row got.
    pub values: Vec<Option<String>>,
    pub fate: Fate,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncPreview {
    /// Those read, then those computed. A file's have the types that its first rows suggest.
    pub columns: Vec<SourceColumn>,
    pub rows: Vec<MappedRow>,
}

endpoints! {
    /// Takes the source's first rows through a job, and writes nothing. The job needs no target yet.
    Post "/workspaces/{workspace}/envs/{env}/sync-preview" for ByEnv(WriteData);
    PreviewSync {
        workspace: String,
        env: Env,
        job: SyncJob,
        #[serde(default)]
        params: BTreeMap<String, String>,
        /// As in a run.
        #[serde(default)]
        files: Option<Vec<crate::upload::Attachment>>,
        /// Connections that the job names in place of data sources. They need the right to manage
        /// data sources.
        #[serde(default)]
        inline_sources: Vec<crate::job::OpenSource>,
        /// The resource group to do it from: `default` unless given.
        group: Option<String>,
    } -> SyncPreview;

    /// Reads a script-mode or DataX job for use in a node. Connections that are written into it
    /// become data sources of development, which needs the right to manage them.
    Post "/workspaces/{workspace}/sync-import" for Member(Develop);
    ImportScript { workspace: String, script: String } -> SyncJob;
}
