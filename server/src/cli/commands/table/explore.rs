//! Finding a table, and learning what is in it.

use clap::Args;
use headrace_api::{
    Problem, Result,
    explore::{Bar, ColumnProfile, ProfileTable, SearchTables},
    problem::OrInternal,
    table::ListPartitions,
    words::{count, grouped},
};

use crate::cli::{
    context::Context,
    output::{note, write},
    rows::{Cell, Format},
};

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const COMMONEST_SHOWN: usize = 3;

pub async fn search(context: &Context, workspace: String, words: &[String]) -> Result<()> {
    let hits = context.call(SearchTables { workspace, words: words.join(" ") }).await?;
    context.format.list(&hits, |hit| {
        let columns: Vec<_> = hit.columns.iter().map(|column| &column.name).collect();
        [
            Cell::text("name", &hit.name),
            Cell::text("comment", &hit.comment),
            Cell::list("columns", &columns),
        ]
    })
}

#[derive(Args)]
pub struct Profile {
    name: String,
    /// Only this partition, such as dt=20270131
    #[arg(long, value_name = "LABEL")]
    partition: Option<String>,
}

impl Profile {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let partition = partition_values(context, &workspace, &self.name, self.partition).await?;
        let request = ProfileTable { workspace, env: context.env, table: self.name, partition };
        let profile = context.call(request).await?;
        note(format!("{} at version {}", count(profile.rows, "row"), profile.version));
        if context.format == Format::Json {
            return write(&(serde_json::to_string(&profile.columns).or_internal()? + "\n"))
                .map(drop);
        }
        context.format.list(&profile.columns, |column| {
            [
                Cell::text("column", &column.name),
                Cell::text("type", &column.column_type),
                Cell::number("nulls", column.nulls),
                Cell::number("distinct", column.distinct),
                Cell::flag("estimated", column.distinct_is_estimate),
                Cell::optional("min", column.min.as_ref()),
                Cell::optional("max", column.max.as_ref()),
                Cell::optional("mean", column.mean.as_ref()),
                Cell::text("histogram", histogram(column)),
            ]
        })
    }
}

/// The values of the partition that has this label, if one is given.
pub async fn partition_values(
    context: &Context,
    workspace: &str,
    table: &str,
    label: Option<String>,
) -> Result<Option<Vec<String>>> {
    let Some(label) = label else { return Ok(None) };
    let (workspace, table) = (workspace.into(), table.into());
    let all = context.call(ListPartitions { workspace, env: context.env, table }).await?;
    let found = all.into_iter().find(|it| it.label == label).ok_or_else(|| {
        Problem::not_found("partition", label).fix("`headrace table partitions` lists them.")
    })?;
    Ok(Some(found.values))
}

/// Ranges as a row of blocks, or else the commonest values.
fn histogram(ColumnProfile { histogram: bars, .. }: &ColumnProfile) -> String {
    let (ranges, mut values): (Vec<_>, Vec<_>) = bars.iter().partition(|bar| bar.to.is_some());
    let tallest = ranges.iter().map(|bar| bar.rows).max().unwrap_or_default().max(1);
    let block = |bar: &&Bar| BLOCKS[(bar.rows * 8).div_ceil(tallest) as usize];
    let blocks = (!ranges.is_empty()).then(|| ranges.iter().map(block).collect());
    values.sort_by_key(|bar| std::cmp::Reverse(bar.rows));
    let values = values.iter().filter(|bar| bar.rows > 0).take(COMMONEST_SHOWN);
    let values = values.map(|bar| format!("{} ({})", bar.from, grouped(bar.rows)));
    blocks.into_iter().chain(values).collect::<Vec<String>>().join(", ")
}
