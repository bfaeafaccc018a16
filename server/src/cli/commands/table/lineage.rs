//! Where a table's rows come from and go to, and what a change would break.

use clap::Args;
use headrace_api::{
    Result,
    lineage::{DEFAULT_DEPTH, GetLineage, Impact, LineageGraph},
    words::count,
};

use crate::cli::{context::Context, output::note, rows::Cell};

/// How many of the affected columns are named.
const NAMED: usize = 200;

#[derive(Args)]
pub struct Lineage {
    /// A table, or a column whose whole path is wanted
    #[arg(value_name = "TABLE[.COLUMN]")]
    name: String,
    /// List the columns that lead into and out of the table, and not the tables
    #[arg(long)]
    columns: bool,
    /// How many steps to go towards the sources
    #[arg(long, value_name = "STEPS", default_value_t = DEFAULT_DEPTH)]
    upstream: u32,
    /// How many steps to go the other way
    #[arg(long, value_name = "STEPS", default_value_t = DEFAULT_DEPTH)]
    downstream: u32,
}

impl Lineage {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let (table, column) = match self.name.split_once('.') {
            Some((table, column)) => (table.to_owned(), Some(column.to_owned())),
            None => (self.name, None),
        };
        let by_column = self.columns || column.is_some();
        let (upstream, downstream) = (Some(self.upstream), Some(self.downstream));
        let (env, at_once) = (context.env, None);
        let request = GetLineage { workspace, env, table, column, upstream, downstream, at_once };
        let LineageGraph { tables, mut links, mut columns, .. } = context.call(request).await?;
        if tables.iter().any(|table| table.has_more) {
            note("The lineage goes on. Raise --upstream or --downstream to see more.");
        }
        let at = |index: u32| &tables[index as usize];
        if by_column {
            columns.sort_by_key(|link| (at(link.from).distance, at(link.to).distance));
            return context.format.list(&columns, |link| {
                [
                    Cell::text("from", format!("{}.{}", at(link.from), link.from_column)),
                    Cell::text("to", format!("{}.{}", at(link.to), link.to_column)),
                    Cell::text("value", link.derivation),
                ]
            });
        }
        links.sort_by_key(|link| (at(link.from).distance, at(link.to).distance));
        context.format.list(&links, |link| {
            [
                Cell::text("from", at(link.from)),
                Cell::text("to", at(link.to)),
                Cell::list("by", &link.carriers),
                Cell::flag("planned", link.is_planned),
            ]
        })
    }
}

/// None if nothing would break.
pub fn impact_lines(Impact { breaks, columns, unknown }: &Impact) -> Vec<String> {
    let mut lines: Vec<_> =
        breaks.iter().map(|it| format!("Breaks {}: {}", it.what, it.reason)).collect();
    if !columns.is_empty() {
        lines.push(format!("It affects {}:", count(columns.len() as u64, "downstream column")));
        lines.extend(columns.iter().take(NAMED).map(|column| format!("  {column}")));
        lines.extend((columns.len() > NAMED).then(|| "  …".into()));
    }
    lines.extend(unknown.iter().map(|cause| format!("It may break more. {cause}")));
    lines
}
