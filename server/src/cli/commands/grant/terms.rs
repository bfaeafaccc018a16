//! The options that say who gets what.

use chrono::{TimeDelta, Utc};
use clap::Args;
use headrace_api::{
    Timestamp,
    access::Role,
    grant::{Grantee, Terms},
};

#[derive(Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("holder").required(true))]
pub struct Holder {
    /// A user, who need not be a member
    #[arg(long, value_name = "NAME", group = "holder")]
    user: Option<String>,
    /// The members who have this role
    #[arg(long, group = "holder")]
    role: Option<Role>,
    /// The workspace whose role that is, if it is another
    #[arg(long, value_name = "WORKSPACE", requires = "role", conflicts_with_all = ["user", "nodes_of"])]
    of: Option<String>,
    /// Another workspace's deployed nodes
    #[arg(long, value_name = "WORKSPACE", group = "holder")]
    nodes_of: Option<String>,
}

impl From<Holder> for Grantee {
    fn from(Holder { user, role, of, nodes_of }: Holder) -> Self {
        match (role, nodes_of) {
            (Some(role), _) => Self::Role { role, workspace: of },
            (_, Some(workspace)) => Self::Workspace { workspace },
            _ => Self::User { user: user.unwrap_or_default() },
        }
    }
}

#[derive(Args, Default, PartialEq)]
pub struct TermOptions {
    /// Only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Only the rows that meet this SQL condition
    #[arg(long = "where", value_name = "CONDITION")]
    row_filter: Option<String>,
    /// Show masked columns in the clear
    #[arg(long)]
    clear: bool,
    /// End it after so many days
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=36_500), conflicts_with = "until")]
    days: Option<u32>,
    /// End it at this time, such as 2027-03-01T00:00:00Z
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
}

impl TermOptions {
    /// `terms`, with what these options say in place of its own.
    pub fn over(self, terms: Terms) -> Terms {
        let in_days = self.days.map(|days| Utc::now() + TimeDelta::days(days.into()));
        Terms {
            columns: self.columns.or(terms.columns),
            row_filter: self.row_filter.or(terms.row_filter),
            clear: self.clear || terms.clear,
            expires_at: self.until.or(in_days).or(terms.expires_at),
        }
    }
}
