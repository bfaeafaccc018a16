//! Masked columns. A mask holds in both environments, and for what is derived from its column.

mod method;
mod suggest;

use std::collections::BTreeMap;

pub use method::MaskMethod;
use serde::{Deserialize, Serialize};
pub use suggest::{MaskSuggestion, Sensitive};
use utoipa::ToSchema;

use crate::{
    Done, Env, Secret, Timestamp,
    access::{
        Access::Member,
        Permission::{Manage, View},
    },
    words::keywords,
};

/// The masks that a job applies to a table's columns, by their names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Masking {
    pub masks: BTreeMap<String, MaskMethod>,
    /// For `hash`.
    pub key: Option<Secret>,
}

/// What a sync masks besides that which its user may not see.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SyncMasking {
    /// For its own mask steps.
    pub step_key: Option<Secret>,
    /// The source's columns that leave the warehouse masked.
    pub exported: Masking,
    /// For a preview: the target's columns that its user doesn't see clear.
    pub concealed: Vec<String>,
}

/// A column that is masked, or would be if its inherited mask weren't lifted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ColumnMask {
    pub env: Env,
    pub table: String,
    pub column: String,
    pub method: MaskMethod,
    /// Such as `shop.users.email`. Absent if the mask was set on this column.
    pub inherited_from: Option<String>,
    /// Whether an admin has lifted the inherited mask, so that the column is clear.
    pub lifted: bool,
    pub set_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub set_at: Timestamp,
}

keywords! {
    ExportChoice as "a way to export masked columns" {
        Masked = "masked",
        Clear = "clear",
    }
}

/// A table with masked columns that syncs or a stream's delivery take to another system.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MaskedExport {
    pub env: Env,
    pub table: String,
    /// A data source's name, or [`SERVER_FOLDERS`].
    pub destination: String,
    pub columns: Vec<String>,
    /// Absent until an admin has chosen for each of the columns. Nothing is exported until then.
    pub choice: Option<ExportChoice>,
    pub chosen_by: Option<String>,
    /// Such as "node `to_crm` of `daily`" or "stream `orders`".
    pub used_by: Vec<String>,
}

/// The destination of an export to the server's own folders. No data source can have this name.
pub const SERVER_FOLDERS: &str = "(folders)";
/// That of an export by a job that has a connection written into it.
pub const OWN_CONNECTION: &str = "(inline)";
/// That of what deployed shell and Python nodes read.
pub const SCRIPTS: &str = "(scripts)";

endpoints! {
    /// Lists the masked columns of both environments, inherited ones too.
    Get "/workspaces/{workspace}/masks" for Member(View);
    ListMasks {
        workspace: String,
        /// Only this table's.
        table: Option<String>,
    } -> Vec<ColumnMask>;

    /// Masks a column in both environments. It replaces the column's own or inherited mask.
    Put "/workspaces/{workspace}/tables/{table}/masks/{column}" for Member(Manage);
    SetMask { workspace: String, table: String, column: String, method: MaskMethod } -> Done;

    /// Takes back a mask that was set on a column, or the lifting of an inherited one.
    Delete "/workspaces/{workspace}/tables/{table}/masks/{column}" for Member(Manage);
    RemoveMask { workspace: String, table: String, column: String } -> Done;

    /// Makes a column clear although it derives from masked ones. A mask that reaches it from
    /// another column later on holds again.
    Post "/workspaces/{workspace}/tables/{table}/masks/{column}/lift" for Member(Manage);
    LiftMask { workspace: String, table: String, column: String } -> Done;

    /// Lists the unmasked columns whose names or comments point to e-mail addresses, phone
    /// numbers or people's ids.
    Get "/workspaces/{workspace}/mask-suggestions" for Member(View);
    SuggestMasks { workspace: String, table: Option<String> } -> Vec<MaskSuggestion>;

    /// Suggests masks for one table from its values too, which it reads.
    Post "/workspaces/{workspace}/tables/{table}/mask-scan" for Member(Manage);
    ScanForMasks { workspace: String, table: String } -> Vec<MaskSuggestion>;

    /// Lists the exports of masked columns that deployed nodes and streams make, and those that an
    /// admin has chosen for. With `workflow` or `stream`, it lists those that deploying it would make.
    Get "/workspaces/{workspace}/masked-exports" for Member(View);
    ListMaskedExports {
        workspace: String,
        workflow: Option<String>,
        /// The workflow's draft unless given.
        version: Option<u32>,
        stream: Option<String>,
    } -> Vec<MaskedExport>;

    /// Chooses how the columns of a table that are masked now go to a destination.
    Put "/workspaces/{workspace}/envs/{env}/tables/{table}/masked-export" for Member(Manage);
    ChooseExport {
        workspace: String,
        env: Env,
        table: String,
        destination: String,
        /// Null takes the choice back, which stops those exports.
        choice: Option<ExportChoice>,
    } -> Done;
}
