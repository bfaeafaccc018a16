//! The record of who did what.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Env, Timestamp, Uuid,
    access::{
        Access::{InstallationAdmin, Member},
        Permission::Manage,
    },
    endpoint::Transfer,
    words::keywords,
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

/// A stretch of a search, newest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditPage {
    /// At most 100. A search of a long trail may pause with fewer, or with none.
    pub events: Vec<AuditEvent>,
    /// What to give as `before` to go on. Absent at the end.
    pub next: Option<Uuid>,
    /// The time of that event: all later ones have been searched.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub reached: Option<Timestamp>,
}

keywords! {
    #[derive(Default)]
    AuditFormat as "a format of the audit trail" {
        /// For a spreadsheet: no text is taken for a formula.
        #[default]
        Csv = "csv",
        /// An event on each line, as JSON.
        JsonLines = "jsonl",
    }
}

/// Declares the endpoints, with the same criteria for every search and export.
macro_rules! with_criteria {
    ($(#[doc = $doc:literal] $criterion:ident,)+) => {
        /// What an event has to match. Case never matters, and an empty text is no criterion.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct AuditFilter { $(#[doc = $doc] pub $criterion: Option<String>,)+ }

        impl AuditFilter {
            /// Makes one from each criterion's name.
            pub fn from_fn(value_of: impl Fn(&'static str) -> Option<String>) -> Self {
                Self { $($criterion: value_of(stringify!($criterion)),)+ }
            }

            /// The names and values of those that are given.
            pub fn criteria(&self) -> Vec<(&'static str, &str)> {
                let all = [$((stringify!($criterion), self.$criterion.as_deref()),)+];
                all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
            }

            pub fn search(self, before: Option<Uuid>) -> SearchAudit {
                SearchAudit { before, $($criterion: self.$criterion,)+ }
            }

            pub fn search_in(self, workspace: String, before: Option<Uuid>) -> SearchWorkspaceAudit {
                SearchWorkspaceAudit { workspace, before, $($criterion: self.$criterion,)+ }
            }

            pub fn export(self, format: AuditFormat) -> ExportAudit {
                ExportAudit { format, $($criterion: self.$criterion,)+ }
            }

            pub fn export_of(self, workspace: String, format: AuditFormat) -> ExportWorkspaceAudit {
                ExportWorkspaceAudit { workspace, format, $($criterion: self.$criterion,)+ }
            }
        }

        filter_of!(SearchAudit: $($criterion)+);
        filter_of!(SearchWorkspaceAudit: $($criterion)+);
        filter_of!(ExportAudit: $($criterion)+);
        filter_of!(ExportWorkspaceAudit: $($criterion)+);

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

            /// Searches the whole installation's events.
            Get "/audit/search" for InstallationAdmin;
            SearchAudit {
                /// The `next` of the page before.
                before: Option<Uuid>,
                $(#[doc = $doc] $criterion: Option<String>,)+
            } -> AuditPage;

            /// Searches a workspace's events.
            Get "/workspaces/{workspace}/audit/search" for Member(Manage);
            SearchWorkspaceAudit {
                workspace: String,
                /// The `next` of the page before.
                before: Option<Uuid>,
                $(#[doc = $doc] $criterion: Option<String>,)+
            } -> AuditPage;

            /// Downloads all of the installation's events that match, newest first.
            Get "/audit/export" for InstallationAdmin, Transfer::Download;
            ExportAudit {
                #[serde(default)]
                format: AuditFormat,
                $(#[doc = $doc] $criterion: Option<String>,)+
            } -> String;

            /// Downloads all of a workspace's events that match, newest first.
            Get "/workspaces/{workspace}/audit/export" for Member(Manage), Transfer::Download;
            ExportWorkspaceAudit {
                workspace: String,
                #[serde(default)]
                format: AuditFormat,
                $(#[doc = $doc] $criterion: Option<String>,)+
            } -> String;
        }
    };
}

macro_rules! filter_of {
    ($request:ident: $($criterion:ident)+) => {
        impl $request {
            pub fn filter(&self) -> AuditFilter {
                AuditFilter { $($criterion: self.$criterion.clone(),)+ }
            }
        }
    };
}

with_criteria! {
    /// Words that all occur in its user, workspace, action, object or detail.
    text,
    /// Who acted.
    user,
    /// Such as `table.drop`, or `table` for all that start with it.
    action,
    /// The whole name of what was acted on.
    object,
    /// A day such as `2027-01-31`, or an instant such as `2027-01-31T08:00:00Z`.
    from,
    /// The last day, or the instant that all events are before.
    to,
}
