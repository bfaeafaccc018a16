mod commit;
mod diff;
mod explore;
mod history;
mod lineage;

use clap::Subcommand;
pub use explore::partition_values;
use headrace_api::{
    Problem, Result,
    capture::Captured,
    stream::Gap,
    table::{DropTable, GetTable, ListPartitions, ListTables, Table, TablePair},
    words::{count, size},
};
pub use lineage::impact_lines;

use crate::cli::{
    context::Context,
    output::{note, result, time},
    rows::Cell,
};

#[derive(Subcommand)]
pub enum Command {
    /// List the environment's tables and views
    List,
    /// Find tables by words in their names, columns and comments
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a table's DDL
    Show { name: String },
    /// List a table's partitions
    Partitions { name: String },
    /// Sum up each column: NULLs, distinct values, least, greatest, mean and a histogram
    Profile(explore::Profile),
    /// Compare a table's definition and rows in development and production
    Diff(diff::Diff),
    /// Show where a table's rows or a column's values come from, and where they go
    Lineage(lineage::Lineage),
    /// List a table's versions, newest first
    Versions(history::Versions),
    /// Undo a version of a table, or bring a dropped table back
    Restore(history::Restore),
    /// List the dropped tables that can be restored
    Dropped,
    /// Commit DDL to development or, with `--env prod`, development's table to production
    Commit(commit::Commit),
    /// Drop a table from the environment
    Drop {
        name: String,
        /// Go ahead although the table has rows or something uses it
        #[arg(long, short)]
        yes: bool,
    },
}

impl Command {
    pub async fn run(self, context: Context) -> Result<()> {
        let (workspace, env) = (context.workspace().await?, context.env);
        match self {
            Self::List => {
                let pairs = context.call(ListTables { workspace }).await?;
                let tables: Vec<_> = pairs.iter().filter_map(|pair| pair.in_env(env)).collect();
                context.format.list(&tables, |table| {
                    [
                        Cell::text("name", &table.definition.name),
                        Cell::flag("view", table.definition.view.is_some()),
                        Cell::optional("captured", table.captured.as_ref().map(|it| it.facet)),
                        Cell::number("rows", table.rows),
                        Cell::number("bytes", table.bytes),
                        Cell::number("partitions", table.partitions),
                        Cell::time("updated", table.updated_at),
                        Cell::time("expires", table.expires_at),
                        Cell::text("id", table.id),
                    ]
                })
            }
            Self::Show { name } => {
                let pair = context.call(GetTable { workspace, table: name }).await?;
                let Table { id, definition, version, rows, bytes, expires_at, captured, .. } =
                    in_env(&context, &pair)?;
                let (rows, bytes) = (count(rows, "row"), size(bytes));
                if let Some(captured) = captured {
                    note_capture(captured, &rows);
                } else if definition.view.is_none() {
                    let warehouse = pair.warehouse.as_deref().unwrap_or("warehouse");
                    note(format!("{rows}, {bytes}; version {version} of {warehouse}/{id}"));
                }
                if let Some(at) = expires_at {
                    let is_whole = definition.partition_columns.is_empty();
                    let what = if is_whole { "The table" } else { "Its next partition" };
                    note(format!("{what} expires at {}.", time(at)));
                }
                result(&definition.to_ddl())
            }
            Self::Partitions { name: table } => {
                let partitions = context.call(ListPartitions { workspace, env, table }).await?;
                context.format.list(&partitions, |partition| {
                    [
                        Cell::text("partition", &partition.label),
                        Cell::number("rows", partition.rows),
                        Cell::number("bytes", partition.bytes),
                        Cell::time("written", partition.written_at),
                        Cell::time("expires", partition.expires_at),
                    ]
                })
            }
            Self::Search { words } => explore::search(&context, workspace, &words).await,
            Self::Profile(profile) => profile.run(&context, workspace).await,
            Self::Diff(diff) => diff.run(&context, workspace).await,
            Self::Lineage(lineage) => lineage.run(&context, workspace).await,
            Self::Versions(versions) => versions.run(&context, workspace).await,
            Self::Restore(restore) => restore.run(&context, workspace).await,
            Self::Dropped => history::list_dropped(&context, workspace).await,
            Self::Commit(commit) => commit.run(&context, workspace).await,
            Self::Drop { name, yes } => {
                context
                    .call(DropTable { workspace, env, table: name.clone(), confirm: yes })
                    .await?;
                note(format!("Dropped `{name}` from {}.", env.label()));
                Ok(())
            }
        }
    }
}

fn note_capture(captured: Captured, rows: &str) {
    let Captured { facet, from, stream, phase, key, since, until, gaps, .. } = captured;
    let by = stream.map_or("a deleted stream".into(), |name| format!("the stream `{name}`"));
    note(format!("{rows}; the {facet} of `{from}`, captured by {by}; {phase}"));
    if !key.is_empty() {
        note(format!("Its key is {}.", key.join(", ")));
    }
    if let Some((since, until)) = since.zip(until) {
        note(format!("Its states are known after {} and up to {}.", time(since), time(until)));
    }
    for Gap { from, to } in gaps {
        note(format!("Changes were missed from {} to {}.", time(from), time(to)));
    }
}

async fn find(context: &Context, workspace: &str, table: String) -> Result<Table> {
    in_env(context, &context.call(GetTable { workspace: workspace.into(), table }).await?)
}

fn in_env(context: &Context, pair: &TablePair) -> Result<Table> {
    let what = format!("{} table", context.env.label());
    pair.in_env(context.env).cloned().ok_or_else(|| Problem::not_found(&what, &pair.name))
}
