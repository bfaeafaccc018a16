//! The record of who changed what.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Timestamp, Uuid,
    access::{
        Access::{InstallationAdmin, Member},
        Permission::Manage,
    },
};

/// How many events one reply holds at most.
pub const PAGE_SIZE: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEvent {
    pub id: Uuid,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub user: String,
    pub workspace: Option<String>,
    pub env: Option<Env>,
    /// Such as `table.commit` or `user.disable`.
    pub action: String,
    /// The name of what was acted on.
    pub object: String,
    pub detail: String,
}

endpoints! {
    /// Lists the whole installation's events, newest first, 100 at a time.
    Get "/audit" for InstallationAdmin;
    ListAudit {
        /// The id of the last event already seen.
        before: Option<Uuid>,
    } -> Vec<AuditEvent>;

    /// Lists a workspace's events, newest first, 100 at a time.
    Get "/workspaces/{workspace}/audit" for Member(Manage);
    ListWorkspaceAudit {
        workspace: String,
        /// The id of the last event already seen.
        before: Option<Uuid>,
    } -> Vec<AuditEvent>;
}
