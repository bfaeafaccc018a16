//! Folding logs into checkpoints, so that a state is quick to read, and old history into the base.

use std::collections::HashSet;

use chrono::TimeDelta;
use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    capture::Facet,
    history::Operation,
    job::{CaptureFiles, Folded, Work},
    stream::TablePhase,
    table::PartitionValues,
    words::count,
};

use super::{
    Capture, Subscribed,
    checkpoints::{self, Limit, NewCheckpoint},
    deliveries, tables,
};
use crate::{
    Control,
    access::Permit,
    catalog::{
        files, partitions,
        revision::{Removal, Revision, appended},
        writes,
    },
    jobs::{self, UNFINISHED, lane},
    store::{Db, Micros, now},
};

/// If a job comes to nothing, its table has another turn after this long.
const AFTER_FAILURE: TimeDelta = TimeDelta::minutes(5);
const LOOK_AGAIN: TimeDelta = TimeDelta::hours(1);
/// A new base may be as large as the table, so it is made no more often than this.
const BETWEEN_BASES: TimeDelta = TimeDelta::days(1);

/// Does the folds that are due, one at a time, since each builds on the last.
pub(crate) async fn fold_due(control: &Control) -> Result<()> {
    const DUE: &str = "SELECT id, fold_at AS due_at FROM captures WHERE fold_at <= $1
        UNION ALL SELECT id, trim_at FROM captures WHERE trim_at <= $1 ORDER BY due_at LIMIT 1";
    loop {
        let due = sql!("{DUE}", now()).value(&mut *control.store.read().await?).await?;
        let Some(id) = due else { return Ok(()) };
        let mut db = control.store.write_unsynced().await?;
        // One that another server began, or this one before a restart, may be on a worker.
        let under_way =
            sql!("SELECT COUNT(*) FROM jobs WHERE {UNFINISHED} AND lane = $1", lane::FOLD);
        if under_way.count(&mut db).await? > 0 {
            return Ok(());
        }
        let mut capture = Capture::load(&mut db, id).await?;
        let work = match capture.trim_at.is_some_and(|at| at <= now()) {
            true => new_base(&mut db, &mut capture).await?,
            false => checkpoint(&mut db, &mut capture).await?,
        };
        capture.save(&mut db).await?;
        let Some(work) = work else {
            db.commit().await?;
            continue;
        };
        let permit = Permit::for_upkeep(&mut db, capture.workspace).await?;
        let job = jobs::enqueue(control, &mut db, &permit, capture.env, &work).await?;
        db.commit().await?;
        jobs::await_and_forget(control, job).await?;
    }
}

async fn checkpoint(db: &mut Db, capture: &mut Capture) -> Result<Option<Work>> {
    let record = capture.last_record;
    capture.fold_at = (record > capture.folded_record).then(|| now() + AFTER_FAILURE);
    match capture.fold_at {
        Some(_) => work(db, capture, record, capture.state).await.map(Some),
        None => Ok(None),
    }
}

async fn new_base(db: &mut Db, capture: &mut Capture) -> Result<Option<Work>> {
    let stream = Subscribed::load(db, capture.subscription).await?;
    let days = stream.as_ref().and_then(|stream| stream.definition.history_days);
    let days = days.filter(|_| capture.phase != TablePhase::Removed);
    capture.trim_at = days.map(|_| now() + LOOK_AGAIN);
    let Some((days, stream)) = days.zip(stream) else { return Ok(None) };
    let old = deliveries::delivered_by(db, &stream, now() - TimeDelta::days(days.into())).await?;
    let parts = sql!(
        "SELECT MIN(first_record) AS first_record, MAX(last_record) AS last_record,
           MAX(last_at) AS last_at
         FROM files WHERE table_id = $1 AND removed_in IS NULL GROUP BY partition_values",
        capture.log
    );
    let parts = parts.all(db, |row| {
        let last_at = row.get::<Micros>("last_at")?.0;
        Ok(Part { first: row.get("first_record")?, last: row.get("last_record")?, last_at })
    });
    match last_old_record(parts.await?, old) {
        Some(record) => work(db, capture, record, capture.base).await.map(Some),
        None => Ok(None),
    }
}

async fn work(db: &mut Db, capture: &Capture, record: i64, into: Uuid) -> Result<Work> {
    let limit = Limit { record, before: None };
    let files = checkpoints::files_of(db, capture, Facet::State, limit).await?;
    Ok(Work::Fold { files: files.into(), into })
}

/// A partition of a log, by its record ids.
struct Part {
    first: i64,
    last: i64,
    last_at: Timestamp,
}

/// Where the longest beginning of a log ends that is made of whole partitions from before a time.
fn last_old_record(mut parts: Vec<Part>, time: Timestamp) -> Option<i64> {
    parts.sort_by_key(|part| part.last);
    let mut first_kept = i64::MAX;
    for part in parts.iter().rev() {
        if part.last_at < time && part.last < first_kept {
            return Some(part.last);
        }
        first_kept = first_kept.min(part.first);
    }
    None
}

/// Makes a fold's files a checkpoint. Gives the tables whose Delta log has to catch up.
pub(crate) async fn publish(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    from: &CaptureFiles,
    into: Uuid,
    folded: &Folded,
) -> Result<Vec<Uuid>> {
    let mut capture = Capture::load(db, from.capture).await?;
    let (table, record) = (tables::load(db, into).await?, from.last_record);
    writes::check_files(&table, job, &folded.files)?;
    let wanted: HashSet<_> = folded.kept.iter().collect();
    let (kept, removed): (Vec<_>, Vec<_>) = files::all(db, into, table.latest_version())
        .await?
        .into_iter()
        .partition(|file| wanted.contains(&file.name));
    if kept.len() != wanted.len() {
        return Err(Problem::internal("a fold has kept a file that its table lacks"));
    }
    let is_base = into == capture.base;
    let revision = Revision {
        removal: Removal::Files(removed.iter().map(|file| file.name.as_str()).collect()),
        added: appended(&table, &folded.files),
        ..Revision::new(if is_base { Operation::Overwrite } else { Operation::Compact }, None)
    };
    let shape = from.shapes.0.len() - 1;
    let times = from.log_files.iter().map(|file| file.last_at).chain([from.shapes.0[shape].at]);
    let at = times.fold(from.start.at, Ord::max);
    let mut log_rows = from.log_files.iter().map(|it| it.file.rows).sum();
    match is_base {
        true => forget_history(db, permit, &mut capture, record, at).await?,
        false => log_rows += retire_interim(db, &capture, table.latest_version()).await?,
    }
    NewCheckpoint { shape, record, at, log_rows }.commit(db, permit, &table, revision).await?;
    // Without a first snapshot, the counts of changes don't tell how many rows there are.
    if record == capture.last_record {
        capture.rows = kept.iter().chain(&folded.files).map(|file| file.rows).sum();
    }
    (capture.folded_record, capture.fold_at) = (capture.folded_record.max(record), None);
    recount(db, &mut capture).await?;
    Ok(vec![capture.base, capture.log])
}

/// A checkpoint that was made for the number of files alone lasts only until the next, so that the
/// kept ones grow no faster than the log. Gives the rows of the log that it had folded.
async fn retire_interim(db: &mut Db, capture: &Capture, version: u64) -> Result<u64> {
    const LAST: &str = "WHERE table_id = $1 AND version = $2 AND retired_at IS NULL";
    let rows = sql!("SELECT log_rows FROM checkpoints {LAST}", capture.state, version);
    let rows = rows.count(db).await?;
    if capture.is_worth_a_checkpoint(rows) {
        return Ok(0);
    }
    sql!("UPDATE checkpoints SET retired_at = $3 {LAST}", capture.state, version, now())
        .run(db)
        .await
        .map(|_| rows)
}

/// Lets go of the checkpoints and the log that a new base replaces.
async fn forget_history(
    db: &mut Db,
    permit: &Permit,
    capture: &mut Capture,
    record: i64,
    at: Timestamp,
) -> Result<()> {
    sql!(
        "UPDATE checkpoints SET retired_at = $3
         WHERE capture_id = $1 AND last_record <= $2 AND retired_at IS NULL",
        capture.id,
        record,
        now()
    )
    .run(db)
    .await?;
    let state = tables::load(db, capture.state).await?;
    if capture.folded_record <= record && state.files > 0 {
        let written = [PartitionValues::new()].into();
        let removal = Removal::Partitions;
        Revision { written, removal, ..Revision::new(Operation::Expire, None) }
            .commit(db, permit, &state)
            .await?;
    }
    let old = sql!(
        "SELECT partition_values FROM files WHERE table_id = $1 AND removed_in IS NULL
         GROUP BY partition_values HAVING MAX(last_record) <= $2",
        capture.log,
        record
    );
    let (old, log) = (partitions::listed(db, old).await?, tables::load(db, capture.log).await?);
    let detail =
        format!("{} of its log folded into its base", count(old.len() as u64, "partition"));
    Revision::dropping(Operation::Expire, None, old).commit(db, permit, &log).await?;
    capture.since = capture.since.max(Some(at));
    capture.gaps.retain(|gap| gap.to > at);
    capture.trim_at = capture.trim_at.map(|_| now() + BETWEEN_BASES);
    permit.did("table.expire", capture.target()).env(capture.env).detail(detail).record(db).await
}

/// Counts the log since the last checkpoint afresh, and saves the capture.
pub(crate) async fn recount(db: &mut Db, capture: &mut Capture) -> Result<()> {
    let sizes = sql!(
        "SELECT row_count FROM files WHERE table_id = $1 AND removed_in IS NULL AND last_record > $2",
        capture.log,
        capture.folded_record
    );
    let sizes: Vec<u64> = sizes.column(db).await?;
    (capture.unfolded_rows, capture.unfolded_files) = (sizes.iter().sum(), sizes.len() as u64);
    capture.plan_fold();
    capture.save(db).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_old_partitions_at_the_start_of_a_log_are_folded_away() {
        let time = |second| Timestamp::from_timestamp(second, 0).unwrap();
        for (case, parts, expected) in [
            ("none is old", &[(1, 5, 10)][..], None),
            ("all are", &[(1, 5, 1), (6, 9, 2)], Some(9)),
            ("the last is not", &[(6, 9, 12), (1, 5, 1)], Some(5)),
            ("one was revisited since", &[(1, 2, 1), (3, 9, 11), (5, 6, 3)], Some(2)),
            ("so another is not at the start", &[(1, 6, 4), (2, 3, 2), (5, 9, 11)], None),
        ] {
            let parts =
                parts.iter().map(|&(first, last, at)| Part { first, last, last_at: time(at) });
            assert_eq!(last_old_record(parts.collect(), time(10)), expected, "{case}");
        }
    }
}
