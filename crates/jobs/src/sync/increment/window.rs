//! The rows of a span of time that the run's parameters name.

use std::sync::Arc;

use chrono::Utc;
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    cursor::{CursorState, Position, Scale},
    job::LogEntry,
    sync::{Reader, WindowRule, WriteMode},
};
use headrace_connect::{Batch, Scan};

use super::{
    Advance, Run, Start,
    condition::{Asker, Span, Wanted},
    sieve::{Marker, Widened},
};

pub async fn scan(run: Run<'_>, rule: &WindowRule, start: Start<'_>) -> Result<(Scan, Advance)> {
    let (job, zone) = (&run.work.job, run.context.timezone);
    let mut widened = Widened::new(&job.reader, &rule.column, false);
    if matches!(job.reader, Reader::Mysql(_) | Reader::Postgres(_)) {
        let columns = run.source.describe(&widened.reader).await?;
        let marker = Marker::find(&columns, &[], &rule.column, start.state, zone)?;
        let (wanted, _) = plan(run, &start, bounds(run, rule, marker.scale)?)?;
        if let Some(mut asker) = Asker::new(&mut widened.reader, &marker.name, marker.scale) {
            asker.ask(None, &wanted);
        }
    }
    let mut scan = run.read(&widened.reader).await?;
    if scan.columns.is_empty() {
        return Ok((scan, Advance::None));
    }
    let marker = Marker::find(&scan.columns, &scan.available, &rule.column, start.state, zone)?;
    let window = bounds(run, rule, marker.scale)?;
    let (wanted, position) = plan(run, &start, window)?;
    scan.notes.insert(0, LogEntry::info(in_words(&marker, &wanted)));
    if marker.scale != Scale::Number && window.1 > now(marker.scale, zone) {
        let note = "The window has not ended yet, so it may get more rows after this run.";
        scan.notes.push(LogEntry::warn(note));
    }
    let state = CursorState {
        column: marker.name.clone(),
        scale: Some(marker.scale),
        positions: [(String::new(), position)].into(),
        ..start.next
    };
    let choose = move |batch: &Batch| {
        let values = marker.values(batch)?;
        marker.check_text(batch, &values)?;
        Ok(values.iter().map(|value| wanted.holds(value)).collect())
    };
    Ok((widened.sift(scan, Arc::new(choose)), Advance::To(state, Vec::new())))
}

fn now(scale: Scale, zone: Tz) -> i64 {
    match scale {
        Scale::Instant | Scale::Text => Utc::now().timestamp_micros(),
        _ => Utc::now().with_timezone(&zone).naive_local().and_utc().timestamp_micros(),
    }
}

fn bounds(run: Run, rule: &WindowRule, scale: Scale) -> Result<(i64, i64)> {
    const TO: &str = "increment.rule.to";
    let zone = &run.context.timezone;
    let from = scale.parse(&rule.from, zone).map_err(|it| it.field("increment.rule.from"))?;
    let to = match rule.to.trim() {
        "" => scale.day_after(from, zone).ok_or_else(|| {
            Problem::invalid("A window of numbers needs its end.").fix("Set `to`.").field(TO)
        })?,
        text => scale.parse(text, zone).map_err(|problem| problem.field(TO))?,
    };
    if to <= from {
        let (from, to) = (scale.format(from), scale.format(to));
        return Err(Problem::invalid(format!("The window from {from} up to {to} is empty."))
            .fix("Set `to` to the first value after the window.")
            .field(TO));
    }
    Ok((from, to))
}

/// The rows to read, and what has been loaded afterwards.
fn plan(run: Run, start: &Start, (from, to): (i64, i64)) -> Result<(Wanted, Position)> {
    let span = |from, to| Span { from: Some(from), to: Some(to) };
    let just = |from| Wanted { spans: vec![span(from, to)], nulls: false };
    let everything = Wanted { spans: vec![Span { from: None, to: Some(to) }], nulls: true };
    let (mode, levels) = (run.mode(), &run.work.partition);
    if mode == Some(WriteMode::Overwrite) && levels.is_empty() && !start.skips_past {
        return Err(Problem::invalid(
            "Each window would overwrite the whole table, and the earlier rows with it.",
        )
        .fix("Merge by key, append, or overwrite a partition such as `dt=${bizdate}`.")
        .field("writer.target.mode"));
    }
    let Some(&loaded) = start.state.and_then(|state| state.positions.get("")) else {
        let position = Position { value: to, floor: start.skips_past.then_some(from) };
        return Ok((if start.skips_past { just(from) } else { everything }, position));
    };
    let both = Position { value: loaded.value.max(to), floor: loaded.floor.map(|it| it.min(from)) };
    match mode {
        Some(WriteMode::Append) => {
            let earlier = loaded.floor.filter(|&floor| from < floor).map(|floor| span(from, floor));
            let later = (loaded.value < to).then(|| span(loaded.value, to));
            Ok((Wanted { spans: earlier.into_iter().chain(later).collect(), nulls: false }, both))
        }
        Some(WriteMode::Merge) => {
            Ok((Wanted { nulls: true, ..just(from.min(loaded.value)) }, both))
        }
        // Here the position stays that of the first run, whose partition holds all earlier rows.
        _ if to == loaded.value => Ok((everything, loaded)),
        _ if to < loaded.value && !levels.contains(&None) => Err(Problem::conflict(
            "The first run has put this window's rows into a later partition already.",
        )
        .fix(
            "Truncate the table and run the windows in order, or set the first run to \
             `changes-only`, so that each partition holds just its window.",
        )
        .field("increment.first_run")),
        _ => Ok((just(from), loaded)),
    }
}

fn in_words(Marker { name, scale, .. }: &Marker, wanted: &Wanted) -> String {
    let span = |span: &Span| {
        let from = span.from.map(|from| format!("from {} ", scale.format(from)));
        format!("{}up to {}", from.unwrap_or_default(), scale.format(span.to.unwrap_or(i64::MAX)))
    };
    match wanted.spans.iter().map(span).collect::<Vec<_>>().join(", and ") {
        spans if spans.is_empty() => "This window has been appended already.".into(),
        spans => format!("Reading the rows with `{name}` {spans}."),
    }
}
