use clap::Args;
use futures::TryStreamExt;
use headrace_api::{
    Endpoint, Result,
    audit::{AuditEvent, AuditFilter, AuditFormat, PAGE_SIZE},
};

use crate::cli::{context::Context, output, rows::Cell};

#[derive(Args)]
pub struct Audit {
    /// Words that all occur in an event
    words: Vec<String>,
    /// The whole installation's events, instead of the workspace's
    #[arg(long)]
    all: bool,
    /// Only this user's
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Such as table.drop, or table for all that start with it
    #[arg(long)]
    action: Option<String>,
    /// The whole name of what was acted on
    #[arg(long, value_name = "NAME")]
    object: Option<String>,
    /// A day such as 2027-01-31, or an instant such as 2027-01-31T08:00:00Z
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The last day, or the instant that all events are before
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    #[arg(long, value_name = "N", default_value_t = PAGE_SIZE)]
    limit: usize,
    /// Print all that match as a file: csv or jsonl
    #[arg(long, value_name = "FORMAT", conflicts_with = "limit")]
    export: Option<AuditFormat>,
}

impl Audit {
    pub async fn run(self, context: Context) -> Result<()> {
        let Self { words, all, user, action, object, from, to, limit, export } = self;
        let workspace = if all { None } else { Some(context.workspace().await?) };
        let text = Some(words.join(" ")).filter(|text| !text.is_empty());
        let filter = AuditFilter { text, user, action, object, from, to };
        match (export, workspace) {
            (Some(format), Some(name)) => download(&context, filter.export_of(name, format)).await,
            (Some(format), None) => download(&context, filter.export(format)).await,
            (None, workspace) => print(&context, &find(&context, workspace, filter, limit).await?),
        }
    }
}

async fn find(
    context: &Context,
    workspace: Option<String>,
    filter: AuditFilter,
    limit: usize,
) -> Result<Vec<AuditEvent>> {
    let (mut events, mut before) = (Vec::new(), None);
    loop {
        let page = match workspace.clone() {
            Some(workspace) => context.call(filter.clone().search_in(workspace, before)).await?,
            None => context.call(filter.clone().search(before)).await?,
        };
        events.extend(page.events);
        before = page.next;
        if before.is_none() || events.len() >= limit {
            events.truncate(limit);
            return Ok(events);
        }
    }
}

fn print(context: &Context, events: &[AuditEvent]) -> Result<()> {
    context.format.list(events, |event| {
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

async fn download(context: &Context, request: impl Endpoint) -> Result<()> {
    let mut pieces = context.client.download_bytes(&request).await?;
    while let Some(piece) = pieces.try_next().await? {
        if output::write(&piece)?.is_break() {
            break;
        }
    }
    Ok(())
}
