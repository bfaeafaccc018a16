//! Comparing a table's rows in development and production.

use std::{iter, process};

use clap::Args;
use headrace_api::{
    Env, Problem, Result,
    diff::{DataDiff, DiffRow, DiffTable},
    problem::OrInternal,
    query::ValueKind,
    table::{GetTable, PartitionPart, TablePair},
    words::{count, grouped},
};

use crate::cli::{
    context::Context,
    output::{note, result, write},
    rows::{Format, Printer, Row},
};

/// 1 is a failure, and 2 a mistake in the arguments.
const DIFFERS: i32 = 3;

#[derive(Args)]
pub struct Diff {
    name: String,
    /// Only this partition, such as dt=20270131
    #[arg(long, value_name = "LABEL")]
    partition: Option<String>,
    /// Production's partition, if it is another one
    #[arg(long, value_name = "LABEL")]
    prod_partition: Option<String>,
    /// The columns that identify a row [default: the table's own key, if it has one]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    key: Option<Vec<String>>,
    /// Compare whole rows, by no key
    #[arg(long, conflicts_with = "key")]
    no_key: bool,
    /// How many added, removed and changed rows to print [default: 20 of each]
    #[arg(long, value_name = "ROWS")]
    samples: Option<u32>,
    /// Exit with 3 if the definitions or the rows differ
    #[arg(long)]
    exit_code: bool,
}

impl Diff {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let pair =
            context.call(GetTable { workspace: workspace.clone(), table: self.name }).await?;
        let values = |env, label: Option<String>| label.map(|it| values_of(&pair, env, &it));
        let request = DiffTable {
            workspace,
            table: pair.name.clone(),
            partition: values(Env::Dev, self.partition).transpose()?,
            prod_partition: values(Env::Prod, self.prod_partition).transpose()?,
            key: if self.no_key { Some(Vec::new()) } else { self.key },
            samples: self.samples,
        };
        let diff = context.call(request).await?;
        match context.format {
            Format::Json => _ = write(&(serde_json::to_string(&diff).or_internal()? + "\n"))?,
            Format::Csv => {
                note(report(&diff));
                print_samples(&diff, Format::Csv)?;
            }
            Format::Table => {
                result(&report(&diff))?;
                if !diff.samples.is_empty() {
                    result("")?;
                    print_samples(&diff, Format::Table)?;
                }
            }
        }
        diff.caveats().iter().for_each(note);
        if self.exit_code && (diff.rows_differ() || !diff.schema.is_empty()) {
            process::exit(DIFFERS);
        }
        Ok(())
    }
}

/// A value may hold `/` and `=`, so a label is split only before the name of a partition column.
fn values_of(pair: &TablePair, env: Env, label: &str) -> Result<Vec<String>> {
    let missing = || Problem::not_found(&format!("{} table", env.label()), &pair.name);
    let table = &pair.in_env(env).ok_or_else(missing)?.definition;
    let is_level = |name: &str| table.partition_columns.iter().any(|it| it.name == name);
    let mut parts: Vec<PartitionPart> = Vec::new();
    for piece in label.split('/') {
        match (piece.split_once('='), parts.last_mut()) {
            (named, Some(last)) if !named.is_some_and(|(name, _)| is_level(name)) => {
                last.value += &format!("/{piece}");
            }
            (named, _) => {
                let (column, value) = named.unwrap_or((piece, ""));
                parts.push(PartitionPart { column: column.into(), value: value.into() });
            }
        }
    }
    table.resolve_partition(&parts)
}

fn report(diff: &DataDiff) -> String {
    let mut lines: Vec<_> =
        diff.schema.iter().map(|it| format!("Schema: {}", it.summary)).collect();
    for (env, side) in [(Env::Dev, &diff.dev), (Env::Prod, &diff.prod)] {
        lines.push(format!("In {}: {}", env.label(), count(side.rows, "row")));
    }
    lines.push(match Vec::from_iter(diff.key()).join(", ") {
        key if key.is_empty() => format!("By whole rows: {}", diff.summary()),
        key => format!("By {key}: {}", diff.summary()),
    });
    let changed = diff.columns.iter().filter(|column| column.changed > 0);
    lines.extend(changed.map(|it| format!("  {} differs in {}", it.name, grouped(it.changed))));
    lines.join("\n")
}

/// A changed row takes two lines, production's first.
fn print_samples(diff: &DataDiff, format: Format) -> Result<()> {
    let own = [("change", ValueKind::Text), ("in", ValueKind::Text), ("times", ValueKind::Number)];
    let columns = diff.columns.iter().map(|column| (column.name.as_str(), ValueKind::Text));
    let columns = own.into_iter().chain(columns).map(|(name, kind)| (name.to_owned(), kind));
    let mut lines: Vec<Row> = Vec::new();
    for DiffRow { kind, dev, prod, times, .. } in &diff.samples {
        for (env, values) in iter::zip([Env::Prod, Env::Dev], [prod, dev]) {
            let own = [kind.to_string(), env.to_string(), times.to_string()].map(Some);
            lines.extend(values.as_ref().map(|values| [&own[..], values].concat()));
        }
    }
    let mut printer = Printer::new(format, columns);
    let page = printer.page(&lines);
    write(&(page + &printer.finish())).map(drop)
}
