//! The audit trail's searches and exports, usage, and the storage quota.

mod quota;
mod trail;
mod usage;

use headrace_api::usage::{GetWorkspaceUsage, UsageReport};

use crate::support::{User, shop};

fn last_days() -> GetWorkspaceUsage {
    let days = Some(3);
    GetWorkspaceUsage { workspace: shop(), from: None, days, to: None, env: None, workflow: None }
}

pub async fn report(user: &User) -> UsageReport {
    user.call(last_days()).await
}
