//! Grants on production's tables, requests for them, and what a user can reach.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Problem, ProblemKind, Timestamp, Uuid,
    access::{
        Access::Member,
        Permission::{self, Manage, View},
        Role,
    },
    words::keywords,
};

pub const MAX_REASON_CHARS: usize = 1000;
pub const MAX_ROW_FILTER_CHARS: usize = 4000;

/// Who holds a grant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grantee {
    /// Any user, also one who is no member.
    User { user: String },
    /// The members with this role in `workspace`, or else in the table's own.
    Role {
        role: Role,
        #[serde(default)]
        workspace: Option<String>,
    },
    /// Another workspace's deployed nodes.
    Workspace { workspace: String },
}

impl fmt::Display for Grantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User { user } => write!(f, "user {user}"),
            Self::Role { role, workspace: None } => write!(f, "role {role}"),
            Self::Role { role, workspace: Some(other) } => write!(f, "role {role} of {other}"),
            Self::Workspace { workspace } => write!(f, "deployed nodes of {workspace}"),
        }
    }
}

/// What a grant gives. By default that is the whole table, under its masks, until it is revoked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    /// Absent for all, those added later too.
    pub columns: Option<Vec<String>>,
    /// A SQL condition that a row has to meet, such as `region = 'east'`.
    pub row_filter: Option<String>,
    /// Whether masked columns show their clear values.
    pub clear: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.columns {
            Some(columns) => write!(f, "columns {}", columns.join(", "))?,
            None => f.write_str("all columns")?,
        }
        self.row_filter.iter().try_for_each(|filter| write!(f, "; rows where {filter}"))?;
        if self.clear {
            f.write_str("; clear values")?;
        }
        let until = self.expires_at.map(|time| time.format("%Y-%m-%d %H:%M UTC"));
        until.iter().try_for_each(|time| write!(f, "; until {time}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub id: Uuid,
    /// The table's.
    pub workspace: String,
    pub table: String,
    pub to: Grantee,
    /// With the columns' names of today.
    pub terms: Terms,
    pub expired: bool,
    pub reason: String,
    pub granted_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub granted_at: Timestamp,
}

keywords! {
    RequestState as "a request's state" {
        Pending = "pending",
        Approved = "approved",
        Rejected = "rejected",
        Withdrawn = "withdrawn",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GrantRequest {
    pub id: Uuid,
    pub table: String,
    pub user: String,
    /// What was asked for or, once it is approved, what was given.
    pub terms: Terms,
    pub reason: String,
    pub state: RequestState,
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Timestamp,
    pub decided_by: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    /// The admin's answer.
    pub note: String,
}

/// What one user sees of a production table, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableReach {
    /// The table's.
    pub workspace: String,
    pub table: String,
    pub restricted: bool,
    pub readable: bool,
    pub hidden: Vec<String>,
    pub masked: Vec<String>,
    pub row_filter: Option<String>,
    /// A sentence for each role or grant that counts, or for why it can't be read.
    pub why: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TableAccess {
    /// What the caller sees.
    pub reach: TableReach,
    /// All for an admin, and for others those that they hold.
    pub grants: Vec<Grant>,
    /// The pending ones: all for an admin, and for others their own.
    pub requests: Vec<GrantRequest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HeldPermission {
    pub permission: Permission,
    /// Empty if it comes with a grant.
    pub through: Vec<Role>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reach {
    pub user: String,
    /// Such a user reaches nothing until enabled again.
    pub disabled: bool,
    /// If so, that makes them an admin of the workspace.
    pub installation_admin: bool,
    pub roles: Vec<Role>,
    pub permissions: Vec<HeldPermission>,
    /// Every table of production, and then those that other workspaces have granted.
    pub tables: Vec<TableReach>,
}

const REQUESTABLE: &str = "grant.";

impl Problem {
    /// Marks a refusal that a grant on this table of the user's workspace would lift.
    #[must_use]
    pub fn for_want_of_grant(self, table: &str) -> Self {
        self.field(format!("{REQUESTABLE}{table}"))
    }

    /// The production table of the user's workspace for which they may ask, if that would help.
    pub fn requestable(&self) -> Option<&str> {
        let field = self.field.as_deref().filter(|_| self.kind == ProblemKind::Forbidden)?;
        field.strip_prefix(REQUESTABLE)
    }
}

endpoints! {
    /// Tells what the caller sees of a production table, with its grants and pending requests.
    Get "/workspaces/{workspace}/tables/{table}/access" for Member(View);
    GetTableAccess { workspace: String, table: String } -> TableAccess;

    /// Sets whether even those whose roles read production need a grant for this table.
    Put "/workspaces/{workspace}/tables/{table}/restricted" for Member(Manage);
    RestrictTable { workspace: String, table: String, restricted: bool } -> Done;

    /// Lists the grants on the workspace's tables: all for an admin, else those the caller holds.
    Get "/workspaces/{workspace}/grants" for Member(View);
    ListGrants { workspace: String } -> Vec<Grant>;

    /// Lets someone read a production table.
    Post "/workspaces/{workspace}/grants" for Member(Manage);
    CreateGrant {
        workspace: String,
        table: String,
        to: Grantee,
        #[serde(default)]
        terms: Terms,
        #[serde(default)]
        reason: String,
    } -> Grant;

    /// Ends a grant at once, also for the results that were read under it.
    Delete "/workspaces/{workspace}/grants/{grant}" for Member(Manage);
    RevokeGrant { workspace: String, grant: Uuid } -> Done;

    /// Lists the pending requests and then the latest others: all for an admin, else the caller's.
    Get "/workspaces/{workspace}/grant-requests" for Member(View);
    ListGrantRequests {
        workspace: String,
        /// Leaves out those that have been answered or withdrawn.
        #[serde(default)]
        pending: bool,
    } -> Vec<GrantRequest>;

    /// Asks the admins for a grant to the caller.
    Post "/workspaces/{workspace}/grant-requests" for Member(View);
    RequestGrant {
        workspace: String,
        table: String,
        #[serde(default)]
        terms: Terms,
        reason: String,
    } -> GrantRequest;

    /// Makes the grant that was asked for.
    Post "/workspaces/{workspace}/grant-requests/{request}/approve" for Member(Manage);
    ApproveGrantRequest {
        workspace: String,
        request: Uuid,
        /// In place of those that were asked for.
        terms: Option<Terms>,
        #[serde(default)]
        note: String,
    } -> GrantRequest;

    /// Turns a request down.
    Post "/workspaces/{workspace}/grant-requests/{request}/reject" for Member(Manage);
    RejectGrantRequest {
        workspace: String,
        request: Uuid,
        #[serde(default)]
        note: String,
    } -> GrantRequest;

    /// Takes back a request of the caller's.
    Post "/workspaces/{workspace}/grant-requests/{request}/withdraw" for Member(View);
    WithdrawGrantRequest { workspace: String, request: Uuid } -> GrantRequest;

    /// Tells what a user may do and which tables they read, and why.
    Get "/workspaces/{workspace}/reach" for Member(View);
    GetReach {
        workspace: String,
        /// The caller unless given. Only an admin asks about another.
        user: Option<String>,
    } -> Reach;
}
