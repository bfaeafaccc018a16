//! Comparing tables with their source.

use std::collections::HashSet;

use clap::Args;
use headrace_api::{
    Problem, ProblemKind, Result,
    query::ValueKind,
    stream::{
        Differences, ListDifferences, RowDifference, Stream, StreamState, TableComparison,
        TablePhase, TableStatus, VerifyStream,
    },
    words::{count, grouped},
};

use super::{At, tables::List, wait::with_progress};
use crate::cli::{
    context::Context,
    outage::States,
    output::{note, result, write},
    rows::{Cell, Format, Printer, Row},
};

#[derive(Args)]
pub struct Verify {
    name: String,
    /// By their names in the warehouse [default: all that are live]
    #[arg(long, value_name = "A,B", num_args = 1..)]
    tables: Vec<List>,
    /// Write the differences as new changes. Past states stay as they were
    #[arg(long)]
    repair: bool,
}

/// A table's name, and how its verification has ended.
type Outcome = (String, Result<TableComparison>);

impl Verify {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let at = At { context, workspace, stream: self.name };
        let ((workspace, stream), repair) = (at.names(), self.repair);
        let tables = Vec::from_iter(List::join(self.tables).iter().map(|it| it.to_lowercase()));
        let request = VerifyStream { workspace, env: context.env, stream, tables, repair };
        let mut ordered = HashSet::new();
        for TableStatus { selection, phase, .. } in context.client.call(&request).await?.tables {
            match (request.tables.is_empty(), phase) {
                (_, TablePhase::Removed) => {}
                (true, TablePhase::Live) => ordered.extend([selection.target]),
                (true, _) => note(format!("Skipped `{}`, which is {phase}.", selection.target)),
                _ => {
                    ordered.extend(Some(selection.target).filter(|it| request.tables.contains(it)))
                }
            }
        }
        let outcomes = with_progress(&at, await_outcomes(&at, &ordered)).await?;
        context.format.rows(&outcomes, cells)?;
        let mut differing = 0;
        for (table, outcome) in &outcomes {
            match outcome.as_ref().map(TableComparison::differing) {
                Ok(0) => {}
                Ok(rows) => {
                    differing += rows;
                    explain(&at, table, rows).await?;
                }
                Err(problem) => note(format!("{table}: {problem}")),
            }
        }
        conclude(&outcomes, differing, repair)
    }
}

async fn await_outcomes(at: &At<'_>, ordered: &HashSet<String>) -> Result<Vec<Outcome>> {
    let mut states = States::of(&at.context.client, at.request());
    loop {
        let Stream { summary, tables, .. } = states.next().await?;
        let meant = tables.into_iter().filter(|it| ordered.contains(&it.selection.target));
        let ended = meant.map(|it| Some((it.selection.target.clone(), outcome(it)?))).collect();
        let name = &at.stream;
        let status = summary.status.ok_or_else(|| Problem::not_found("stream", name))?;
        match (ended, status.state) {
            (Some(outcomes), _) => return Ok(outcomes),
            (None, state @ (StreamState::Paused | StreamState::Stopped)) => {
                let idle =
                    Problem::conflict(format!("`{name}` is {state}, so nothing is compared."));
                return Err(status.problem.unwrap_or(idle.fix("Resume it.")));
            }
            (None, _) => {}
        }
    }
}

/// Absent while it is under way.
fn outcome(table: TableStatus) -> Option<Result<TableComparison>> {
    let ended = table.verification.as_ref().map(|verification| {
        verification.comparison.clone().map(Ok).or(verification.problem.clone().map(Err))
    });
    match (ended, table.phase) {
        (Some(None), TablePhase::Live) => None,
        (Some(Some(outcome)), _) => Some(outcome),
        (_, phase) => {
            let dropped = Problem::conflict(format!("It is {phase}, and was not compared."));
            Some(Err(table.problem.unwrap_or(dropped)))
        }
    }
}

fn cells((table, outcome): &Outcome) -> [Cell; 7] {
    let found = outcome.as_ref().ok();
    [
        Cell::text("table", table),
        Cell::time("as_of", found.map(|it| it.as_of)),
        Cell::number("source_rows", found.map(|it| it.source_rows)),
        Cell::number("warehouse_rows", found.map(|it| it.warehouse_rows)),
        Cell::number("missing", found.map(|it| it.missing)),
        Cell::number("extra", found.map(|it| it.extra)),
        Cell::number("changed", found.map(|it| it.changed)),
    ]
}

/// CSV and JSON hold one list, so there the rows are left to a command of their own.
async fn explain(at: &At<'_>, table: &str, differing: u64) -> Result<()> {
    if at.context.format != Format::Table {
        let (name, env) = (&at.stream, at.context.env);
        note(format!("See the rows with: headrace stream differences {name} {table} --env {env}"));
        return Ok(());
    }
    match fetch(at, table.into()).await {
        Ok(differences) => {
            let listed = grouped(differences.rows.len() as u64);
            result(&format!("\n{table}, {listed} of {}:", count(differing, "differing row")))?;
            print(Format::Table, differences)
        }
        Err(problem) if problem.kind == ProblemKind::Forbidden => {
            note(format!("{table}: The rows are not shown. {}", problem.message));
            Ok(())
        }
        Err(problem) => Err(problem),
    }
}

fn conclude(outcomes: &[Outcome], differing: u64, repair: bool) -> Result<()> {
    let rows = count(differing, "row");
    if differing > 0 && repair {
        note(format!("Repaired {rows}."));
    }
    match outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count() as u64 {
        0 if differing == 0 => note("No row differs."),
        0 if repair => {}
        0 => {
            return Err(Problem::conflict(format!(
                "The source and the warehouse differ in {rows}."
            ))
            .fix("Add --repair to mend that."));
        }
        failed => {
            let tables = count(failed, "table");
            return Err(Problem::conflict(format!("{tables} could not be compared.")));
        }
    }
    Ok(())
}

pub async fn print_rows(at: &At<'_>, table: String) -> Result<()> {
    print(at.context.format, fetch(at, table).await?)
}

async fn fetch(at: &At<'_>, table: String) -> Result<Differences> {
    let ((workspace, stream), env) = (at.names(), at.context.env);
    at.context.call(ListDifferences { workspace, env, stream, table }).await
}

/// A changed row takes two lines, one for each side.
fn print(format: Format, Differences { columns, rows, .. }: Differences) -> Result<()> {
    let names = ["difference", "side"].map(String::from).into_iter().chain(columns);
    let mut printer = Printer::new(format, names.map(|name| (name, ValueKind::Text)));
    let lines = rows.into_iter().flat_map(|RowDifference { kind, source, warehouse }| {
        [("source", source), ("warehouse", warehouse)].into_iter().filter_map(
            move |(side, values)| {
                Some(
                    [kind.as_str(), side]
                        .map(|it| Some(it.into()))
                        .into_iter()
                        .chain(values?)
                        .collect(),
                )
            },
        )
    });
    let page = printer.page(&lines.collect::<Vec<Row>>());
    write(&(page + &printer.finish())).map(drop)
}
