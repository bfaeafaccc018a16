use clap::Args;
use headrace_api::{
    Result,
    audit::{AuditEvent, ListAudit, ListWorkspaceAudit, PAGE_SIZE},
};

use super::first_items;
use crate::cli::{context::Context, rows::Cell};

#[derive(Args)]
pub struct Audit {
    /// The whole installation's events, instead of the workspace's
    #[arg(long)]
    all: bool,
    #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
    limit: usize,
}

impl Audit {
    pub async fn run(self, context: Context) -> Result<()> {
        let workspace = if self.all { None } else { Some(context.workspace().await?) };
        let page_after = async |last: Option<&AuditEvent>| {
            let before = last.map(|event| event.id);
            match workspace.clone() {
                Some(workspace) => context.call(ListWorkspaceAudit { workspace, before }).await,
                None => context.call(ListAudit { before }).await,
            }
        };
        context.format.list(&first_items(self.limit, PAGE_SIZE, page_after).await?, |event| {
            [
                Cell::time("at", event.at),
                Cell::text("user", &event.user),
                Cell::optional("workspace", event.workspace.as_ref()),
                Cell::optional("env", event.env),
                Cell::text("action", &event.action),
                Cell::text("object", &event.object),
                Cell::text("detail", &event.detail),
            ]
        })
    }
}
