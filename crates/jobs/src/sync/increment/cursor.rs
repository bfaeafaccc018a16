//! The rows beyond the greatest value that earlier runs have read, and those of the overlap.

use std::{collections::HashMap, sync::Arc};

use chrono::{TimeDelta, Utc};
use headrace_api::{
    Problem, Result,
    cursor::{CursorState, Scale, Standing},
    job::LogEntry,
    shards::ORIGIN_COLUMNS,
    source::SourceColumn,
    sync::{CursorRule, DEFAULT_OVERLAP_NUMBERS, DEFAULT_OVERLAP_SECONDS, SyncJob},
};
use headrace_connect::{Batch, Scan};

use super::{
    Advance, Run, Start,
    condition::{Asker, DAY, SECOND, Span, Wanted},
    seen,
    sieve::{Marker, Widened},
    tracker::{Rules, Tracker},
};
use crate::sync::pairing::position_of;

/// How far a wall clock anywhere may be ahead of UTC.
const EASTERNMOST: TimeDelta = TimeDelta::hours(14);

pub async fn scan(run: Run<'_>, rule: &CursorRule, start: Start<'_>) -> Result<(Scan, Advance)> {
    let Start { state, skips_past, next } = start;
    let (job, appends) = (&run.work.job, next.appends);
    let mut widened = Widened::new(&job.reader, &rule.column, true);
    let mut lower = HashMap::new();
    if let Some(state @ CursorState { scale: Some(scale), .. }) = state {
        // Below its floor a cursor remembers no rows, so an append would double them.
        let heeds_floor =
            appends || matches!(state.standing, Standing::Vouched | Standing::Rewound);
        let mut asker = Asker::new(&mut widened.reader, &state.column, *scale);
        for (shard, position) in &state.positions {
            let from = position.value.saturating_sub(overlap(rule, *scale));
            let from = position.floor.filter(|_| heeds_floor).map_or(from, |floor| floor.max(from));
            lower.insert(shard.clone(), from);
            if let Some(asker) =
                asker.as_mut().filter(|_| shard.is_empty() == job.reader.shards().is_empty())
            {
                let wanted =
                    Wanted { spans: vec![Span { from: Some(from), to: None }], nulls: true };
                asker.ask(Some(shard.as_str()).filter(|shard| !shard.is_empty()), &wanted);
            }
        }
    }
    let mut scan = run.read(&widened.reader).await?;
    if scan.columns.is_empty() {
        let first = CursorState { column: rule.column.trim().into(), ..next };
        return Ok((
            scan,
            if state.is_some() { Advance::None } else { Advance::To(first, Vec::new()) },
        ));
    }
    let zone = run.context.timezone;
    let marker = Marker::find(&scan.columns, &scan.available, &rule.column, state, zone)?;
    let origins = ORIGIN_COLUMNS.iter().filter(|_| !job.reader.shards().is_empty());
    let origins: Vec<_> = origins.filter_map(|name| position_of(name, &scan.columns)).collect();
    let identity = match appends {
        true => identity(job, &scan, marker.index)?,
        false => (0..scan.columns.len()).collect(),
    };
    let names: Vec<_> = identity.iter().map(|&index| scan.columns[index].name.clone()).collect();
    let earlier_identity = match state.filter(|state| state.seen.is_some()) {
        Some(state) if state.identity == names => Some(identity.clone()),
        Some(state) if appends => Some(earlier_identity(state, &scan.columns)?),
        _ => None,
    };
    let seen =
        seen::read(run.context, run.work, state.filter(|_| earlier_identity.is_some())).await?;
    scan.notes.insert(0, note(&marker, &lower, skips_past));
    let next = CursorState {
        column: marker.name.clone(),
        scale: Some(marker.scale),
        positions: state.map(|state| state.positions.clone()).unwrap_or_default(),
        identity: names,
        ..next
    };
    let (overlap, mut latest) = (overlap(rule, marker.scale), latest(marker.scale));
    // For instants, the clock already tells where the column stood as the read began.
    if marker.scale != Scale::Instant {
        let greatest = run.source.greatest(&job.reader, &scan.columns[marker.index]).await?;
        latest = latest.min(greatest.and_then(|text| marker.read(&text)).unwrap_or(latest));
    }
    let rules = Rules {
        marker,
        origins,
        identity,
        earlier_identity,
        lower,
        overlap,
        latest,
        skips_past,
        is_rewound: state.is_some_and(|state| state.standing == Standing::Rewound),
        is_vouched: state.is_some_and(|state| state.standing == Standing::Vouched),
    };
    let tracker = Arc::new(Tracker::new(rules, next, seen));
    let shared = tracker.clone();
    let scan = widened.sift(scan, Arc::new(move |batch: &Batch| shared.choose(batch)));
    Ok((scan, Advance::After(tracker)))
}

/// On the column's scale. For dates it is whole days.
fn overlap(rule: &CursorRule, scale: Scale) -> i64 {
    let seconds = rule.overlap.unwrap_or(DEFAULT_OVERLAP_SECONDS);
    match scale {
        Scale::Number => rule.overlap.unwrap_or(DEFAULT_OVERLAP_NUMBERS) as i64,
        Scale::Date => (seconds.div_ceil((DAY / SECOND) as u64) as i64).saturating_mul(DAY),
        _ => (seconds as i64).saturating_mul(SECOND),
    }
}

/// The greatest value that may move a cursor. One row from the future would hide all until then.
fn latest(scale: Scale) -> i64 {
    match scale {
        Scale::Number => i64::MAX,
        Scale::Instant => Utc::now().timestamp_micros(),
        _ => (Utc::now() + EASTERNMOST).timestamp_micros(),
    }
}

/// The columns by which an append knows a row again: the cursor's and a key, or else all that the
/// source stores.
fn identity(job: &SyncJob, scan: &Scan, cursor: usize) -> Result<Vec<usize>> {
    let (columns, available) = (&scan.columns, &scan.available);
    let named = job.writer.target.warehouse().map_or(&[][..], |target| &target.key);
    let own = if available.is_empty() { columns } else { available };
    let primary = own.iter().filter(|column| column.primary_key);
    let primary: Option<Vec<_>> = primary.map(|key| position_of(&key.name, columns)).collect();
    let find = |name: &String| {
        position_of(name, columns).ok_or_else(|| {
            Problem::invalid(format!("The key's `{name}` is not among the columns read."))
                .fix("For an append, name the key's columns as the source does.")
                .field("writer.target.key")
        })
    };
    let mut key = match named {
        [] => primary.unwrap_or_default(),
        named => named.iter().map(find).collect::<Result<_>>()?,
    };
    if key.is_empty() {
        let is_stored = |&index: &usize| position_of(&columns[index].name, own).is_some();
        key.extend((0..columns.len()).filter(is_stored));
    }
    key.push(cursor);
    Ok(key)
}

fn earlier_identity(state: &CursorState, columns: &[SourceColumn]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        position_of(name, columns).ok_or_else(|| {
            Problem::conflict(format!(
                "The cursor knows the rows of its overlap by `{name}`, which the job no longer reads."
            ))
            .fix("Read that column again, merge by key, or truncate the table.")
            .field("increment")
        })
    };
    state.identity.iter().map(find).collect()
}

fn note(marker: &Marker, lower: &HashMap<String, i64>, skips_past: bool) -> LogEntry {
    let name = &marker.name;
    let message = match lower.len() {
        0 if skips_past => format!("First run: noting where `{name}` stands, and loading nothing."),
        0 => format!("The cursor on `{name}` has no value yet, so all rows are read."),
        _ => format!("Reading the rows from the cursor on `{name}`, less its overlap."),
    };
    let least = lower.values().min().map(|&from| format!("from {}", marker.scale.format(from)));
    LogEntry { row_data: least, ..LogEntry::info(message) }
}
