use clap::{Args, Subcommand};
use headrace_api::{
    Env, Result,
    usage::{Amounts, GetStorageUse, GetUsage, GetWorkspaceUsage, SetQuota, parse_quota},
    words::{duration, size},
};

use crate::cli::{
    context::Context,
    output::note,
    rows::{Cell, Format},
};

#[derive(Args)]
pub struct Usage {
    /// All workspaces, a row for each
    #[arg(long)]
    all: bool,
    /// A row for each day
    #[arg(long)]
    daily: bool,
    /// The first day, such as 2027-01-31 [default: 30 days in all]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    /// Only dev or prod. Both count otherwise, whatever --env is
    #[arg(long, value_name = "ENV")]
    only: Option<Env>,
    /// Only this workflow's
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    workflow: Option<String>,
}

impl Usage {
    pub async fn run(self, context: Context) -> Result<()> {
        let (Self { all, daily, from, to, only: env, workflow }, format) = (self, context.format);
        let report = if all {
            context.call(GetUsage { from, days: None, to, env }).await?
        } else {
            let workspace = context.workspace().await?;
            context
                .call(GetWorkspaceUsage { workspace, from, days: None, to, env, workflow })
                .await?
        };
        if daily {
            return format.list(&report.days, |day| {
                let [a, b, c, d, e, f, g] = figures(format, day.amounts, day.stored_bytes);
                [Cell::text("day", day.day), a, b, c, d, e, f, g]
            });
        }
        format.list(&report.consumers, |it| {
            let gone = if it.deleted { " (deleted)" } else { "" };
            let name = Cell::optional("name", it.name.as_ref().map(|name| format!("{name}{gone}")));
            let [a, b, c, d, e, f, g] = figures(format, it.amounts, it.stored_bytes);
            [Cell::text("kind", it.kind), name, a, b, c, d, e, f, g]
        })
    }
}

/// A table has units, and the other formats have exact numbers.
fn figures(format: Format, amounts: Amounts, stored_bytes: u64) -> [Cell; 7] {
    let run_time = match format {
        Format::Table => Cell::text("run_time", duration(amounts.run_ms)),
        _ => Cell::number("run_ms", amounts.run_ms),
    };
    [
        Cell::number("jobs", amounts.jobs),
        run_time,
        Cell::number("rows_read", amounts.rows_read),
        Cell::number("rows_written", amounts.rows_written),
        bytes(format, "bytes_read", Some(amounts.bytes_read)),
        bytes(format, "bytes_written", Some(amounts.bytes_written)),
        bytes(format, "stored_bytes", Some(stored_bytes)),
    ]
}

fn bytes(format: Format, name: &'static str, bytes: Option<u64>) -> Cell {
    match format {
        Format::Table => Cell::optional(name, bytes.map(size)),
        _ => Cell::number(name, bytes),
    }
}

#[derive(Subcommand)]
pub enum Quota {
    /// Show what the workspace holds, and what it may
    Show,
    /// Set the workspace's storage quota, as an admin of the installation
    Set {
        /// Such as 500GB
        size: String,
    },
    /// Lift it
    Remove,
}

impl Quota {
    pub async fn run(self, context: Context) -> Result<()> {
        let (name, format) = (context.workspace().await?, context.format);
        let storage = match self {
            Self::Show => context.call(GetStorageUse { workspace: name }).await?,
            Self::Set { size } => {
                context.call(SetQuota { name, bytes: Some(parse_quota(&size)?) }).await?
            }
            Self::Remove => context.call(SetQuota { name, bytes: None }).await?,
        };
        storage.warning().iter().for_each(note);
        format.rows(&[storage], |it| {
            [bytes(format, "stored_bytes", Some(it.bytes)), bytes(format, "quota", it.quota)]
        })
    }
}
