//! How streams and their tables are doing.

use headrace_api::{
    Result,
    stream::{
        CopyProgress, Gap, ListStreamEvents, ListStreams, Stream, StreamDefinition, StreamStatus,
        StreamSummary, TableStatus,
    },
    words::{count, duration, grouped, size},
};

use super::{At, deliveries, tables::spell};
use crate::cli::{
    context::Context,
    output::{note, result, time},
    rows::{Cell, Format},
};

pub async fn list(context: &Context, workspace: String) -> Result<()> {
    let streams = context.call(ListStreams { workspace, env: context.env }).await?;
    context.format.list(
        &streams,
        |StreamSummary { name, source, status, deployed, undeployed, .. }| {
            let status = status.as_ref();
            [
                Cell::text("name", name),
                Cell::text("source", source),
                Cell::optional("state", status.map(|it| it.state)),
                Cell::number("lag_ms", status.and_then(|it| it.lag_ms)),
                Cell::number("tables", status.map(|it| it.tables)),
                Cell::number("stopped_tables", status.map(|it| it.stopped_tables)),
                Cell::number("changes", status.map(|it| it.changes.total())),
                Cell::number("retained_bytes", status.and_then(|it| it.retained_bytes)),
                Cell::number("deployed", deployed.map(u64::from)),
                Cell::flag("undeployed_edits", *undeployed),
                Cell::optional("problem", status.and_then(|it| it.problem.as_ref())),
            ]
        },
    )
}

pub async fn events(at: &At<'_>) -> Result<()> {
    let ((workspace, stream), context) = (at.names(), at.context);
    let events = context.call(ListStreamEvents { workspace, env: context.env, stream }).await?;
    context.format.list(&events, |event| {
        [
            Cell::time("at", event.at),
            Cell::text("level", event.level),
            Cell::text("message", &event.message),
        ]
    })
}

/// CSV and JSON have only the tables.
pub fn show(format: Format, stream: &Stream) -> Result<()> {
    if format == Format::Table {
        let mut facts = stream.summary.status.as_ref().map(status_facts).unwrap_or_default();
        if facts.is_empty() {
            facts.push(("state", "not in this environment; this is the draft".into()));
        }
        facts.extend(definition_facts(&stream.definition));
        facts.extend(stream.deliveries.iter().map(|it| ("delivery to", deliveries::in_words(it))));
        facts.extend(stream.workflow.clone().map(|name| ("daily workflow", name)));
        let lines = facts.iter().map(|(name, value)| format!("{name:15} {value}\n"));
        result(&lines.collect::<String>())?;
    }
    format.rows(&stream.tables, cells)?;
    for TableStatus { selection, gaps, problem, .. } in &stream.tables {
        let target = &selection.target;
        for Gap { from, to } in gaps {
            note(format!("{target}: changes were missed from {} to {}.", time(*from), time(*to)));
        }
        problem.iter().for_each(|problem| note(format!("{target}: {problem}")));
    }
    Ok(())
}

type Facts = Vec<(&'static str, String)>;

fn present<const N: usize>(facts: [(&'static str, Option<String>); N]) -> Facts {
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn status_facts(status: &StreamStatus) -> Facts {
    let (total, rate) = (grouped(status.changes.total()), status.changes_per_second);
    present([
        ("state", Some(status.state.to_string())),
        ("problem", status.problem.as_ref().map(ToString::to_string)),
        ("lag", status.lag_ms.map(duration)),
        ("complete until", status.watermark.map(time)),
        ("changes", Some(format!("{total}, now {rate:.1} a second"))),
        ("position", status.position.clone()),
        ("retained log", status.retained_bytes.map(size)),
        ("version", status.version.map(|number| number.to_string())),
    ])
}

fn definition_facts(definition: &StreamDefinition) -> Facts {
    let except = definition.patterns.iter().flat_map(|pattern| pattern.except.clone());
    let except = Vec::from_iter(except).join(", ");
    let mut snapshot = count(definition.copy_readers.into(), "reader");
    let rate = definition.copy_rows_per_second;
    snapshot.extend(rate.map(|rows| format!(", up to {} a second", count(rows, "row"))));
    let history = definition.history_days.map(|days| count(days.into(), "day"));
    let lag = count(definition.alert_lag_seconds, "second");
    let retained = size(definition.alert_retained_bytes);
    present([
        ("source", Some(definition.source.clone())),
        ("group", definition.group.clone()),
        ("tables", Some(spell(definition).join(", "))),
        ("except", Some(except).filter(|names| !names.is_empty())),
        ("snapshot", Some(if definition.changes_only { "none".into() } else { snapshot })),
        ("log partition", Some(definition.partition_by.to_string())),
        ("unfit values", definition.unfit_as_null.then(|| "stored as NULL".into())),
        ("history", Some(history.unwrap_or_else(|| "for ever".into()))),
        ("alerts beyond", Some(format!("{lag} of lag, or {retained} of retained log"))),
    ])
}

fn cells(table: &TableStatus) -> [Cell; 11] {
    [
        Cell::text("table", &table.selection.target),
        Cell::text("from", &table.selection.from),
        Cell::text("phase", table.phase),
        Cell::number("rows", table.rows),
        Cell::number("inserts", table.changes.inserts),
        Cell::number("updates", table.changes.updates),
        Cell::number("deletes", table.changes.deletes),
        Cell::number("unfit", table.unfit_values),
        Cell::number("copied", table.copy.map(|copy| copy.rows)),
        Cell::time("last_change", table.last_change_at),
        Cell::list("left_out", &table.selection.exclude),
    ]
}

/// One line for someone who waits.
pub fn progress(stream: &Stream) -> String {
    let Some(status) = &stream.summary.status else { return String::new() };
    let tables = count(status.tables, "table");
    let mut line = format!("{}: {} of {tables} live", status.state, grouped(status.live_tables));
    line.extend(status.lag_ms.map(|lag| format!(", {} behind", duration(lag))));
    for table in &stream.tables {
        let Some(CopyProgress { rows, expected }) = table.copy else { continue };
        line += &format!("; {}: {}", table.selection.target, count(rows, "row"));
        let expected = expected.filter(|&expected| expected > rows);
        line.extend(expected.map(|rows| format!(" of about {}", grouped(rows))));
    }
    line.extend(stream.deliveries.iter().map(|it| format!("; {}", deliveries::in_words(it))));
    line.extend(status.problem.iter().map(|problem| format!(". {}", problem.message)));
    line
}
