//! Files that users send to the server, for one run or to keep.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Env, Problem, Result, Timestamp, Uuid,
    access::{
        Access::{ByEnv, Member},
        Activity::WriteData,
        Permission::View,
    },
    endpoint::Transfer,
    workspace::Dependent,
};

pub const MAX_UPLOAD_BYTES: u64 = 20_000_000_000;
/// The most files that one run may be sent.
pub const MAX_ATTACHMENTS: usize = 20_000;
const MAX_NAME_CHARS: usize = 255;

/// Bytes that have arrived. They are removed after a day, unless a run or `SaveFile` takes them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    pub id: Uuid,
    pub bytes: u64,
}

/// An upload that one run reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// What messages call it.
    pub name: String,
    pub upload: Uuid,
}

/// A file that an environment keeps, and that its syncs read by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SavedFile {
    pub name: String,
    pub bytes: u64,
    pub saved_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub saved_at: Timestamp,
}

/// A name is only a label, and never becomes a path.
pub fn check_file_name(name: &str) -> Result<()> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    let is_odd = |c: char| c.is_control() || "*?".contains(c);
    if fits && name.trim() == name && !name.contains(is_odd) && !matches!(name, "." | "..") {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "A file's name has 1 to {MAX_NAME_CHARS} characters, without `*`, `?` or a space at \
         either end."
    ))
    .fix("Rename the file.")
    .field("name"))
}

endpoints! {
    /// Takes a file's bytes as the request's body.
    Post "/workspaces/{workspace}/envs/{env}/uploads" for ByEnv(WriteData), Transfer::Upload;
    UploadBytes { workspace: String, env: Env } -> Upload;

    /// Lists the environment's files, by name.
    Get "/workspaces/{workspace}/envs/{env}/files" for Member(View);
    ListFiles { workspace: String, env: Env } -> Vec<SavedFile>;

    /// Keeps an upload of the caller's under a name.
    Post "/workspaces/{workspace}/envs/{env}/files" for ByEnv(WriteData);
    SaveFile {
        workspace: String,
        env: Env,
        name: String,
        upload: Uuid,
        /// Needed to replace a file of that name.
        #[serde(default)]
        confirm: bool,
    } -> SavedFile;

    /// Lists what reads a file.
    Get "/workspaces/{workspace}/envs/{env}/files/{file}/dependents" for Member(View);
    ListFileDependents { workspace: String, env: Env, file: String } -> Vec<Dependent>;

    /// Deletes a file.
    Delete "/workspaces/{workspace}/envs/{env}/files/{file}" for ByEnv(WriteData);
    DeleteFile { workspace: String, env: Env, file: String } -> Done;
}
