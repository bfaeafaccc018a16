//! Joining a partition's small files. A runner does the work, and users' changes always win.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use headrace_api::{
    Problem, Result, Uuid,
    capture::Facet,
    history::Operation,
    job::{DataFile, TableWrite, Work},
    table::PartitionValues,
};

use crate::{
    Control,
    access::Permit,
    catalog::{
        Entry, definitions,
        files::{self, Placed, Span},
        partitions::{self, Partitions},
        revision::{CHANGED, Removal, Revision},
        writes,
    },
    jobs::{self, WRITERS},
    store::{Db, Json, now},
    streams::{Capture, folding},
};

/// A partition of this many files is looked at right away.
const CROWDED: u64 = 32;
/// The fewest files worth joining. They are looked at once their partition has been quiet.
const FEWEST: usize = 4;
const QUIET: TimeDelta = TimeDelta::minutes(10);
/// A file of this size is left as it is.
const LARGE_BYTES: u64 = 32 << 20;
/// Copying this much costs less than a file's own overhead does.
const TRIFLING_BYTES: u64 = 1 << 20;
const GROUP_BYTES: u64 = 128 << 20;
const JOB_FILES: usize = 2000;
const JOB_BYTES: u64 = 512 << 20;
const JOB_PARTITIONS: usize = 100;

/// Sets when the partitions that the table's next version changes are to be looked at. A crowded
/// one keeps its place in the queue. The files of a base or a checkpoint are left as they are.
pub(crate) async fn schedule(db: &mut Db, table: &Entry) -> Result<()> {
    if table.facet().is_some_and(|facet| facet != Facet::Log) {
        return Ok(());
    }
    sql!(
        "UPDATE partitions SET compact_at = CASE
           WHEN file_count >= {CROWDED} AND compact_at < $3 THEN compact_at
           WHEN file_count >= {CROWDED} THEN $3 WHEN file_count >= {FEWEST} THEN $4 END
         WHERE {CHANGED}",
        table.id,
        table.versions,
        now(),
        now() + QUIET,
    )
    .run(db)
    .await
    .map(drop)
}

/// Compacts one table after another, first the one that has waited longest, until none is due.
pub(super) async fn compact_due(control: &Control) -> Result<()> {
    loop {
        let next = sql!(
            "SELECT table_id FROM partitions WHERE compact_at <= $1 AND EXISTS (SELECT 1 FROM tables
               WHERE tables.id = partitions.table_id AND dropped_at IS NULL
                 AND NOT EXISTS ({WRITERS} AND modifies = 1))
             ORDER BY compact_at LIMIT 1",
            now()
        );
        let Some(id) = next.value(&mut *control.store.read().await?).await? else { return Ok(()) };
        if let Some(job) = start(control, id).await? {
            jobs::await_and_forget(control, job).await?;
        }
    }
}

/// Queues a job for a table, if any of its files are worth joining.
async fn start(control: &Control, id: Uuid) -> Result<Option<Uuid>> {
    let mut db = control.store.write_unsynced().await?;
    let Some(entry) = Entry::load(&mut db, id).await? else { return Ok(None) };
    let groups = take_groups(&mut db, &entry).await?;
    if groups.is_empty() {
        return db.commit().await.map(|()| None);
    }
    let permit = Permit::for_upkeep(&mut db, entry.workspace).await?;
    let mut table = Box::new(entry.reference(&permit.workspace));
    if entry.captured.is_some() {
        table.definition = definitions::at(&mut db, id, entry.latest_version()).await?;
    }
    let work = Work::Compact { table, groups };
    let job = jobs::enqueue(control, &mut db, &permit, entry.env, &work).await?;
    db.commit().await.map(|()| Some(job))
}

/// At most one group for each partition that is due, as far as they fit into one job.
async fn take_groups(db: &mut Db, table: &Entry) -> Result<Vec<Vec<DataFile>>> {
    let due = sql!(
        "SELECT partition_values FROM partitions WHERE compact_at <= $2 AND table_id || '' = $1
         ORDER BY compact_at LIMIT {JOB_PARTITIONS}",
        table.id,
        now()
    );
    let (mut groups, mut files, mut bytes) = (Vec::new(), 0, 0);
    for values in partitions::listed(db, due).await? {
        let partition = Partitions::from([values.clone()]);
        let live = files::within(db, table.id, table.latest_version(), &partition).await?;
        let runs = runs(db, table, &live).await?;
        let group = runs.iter().find_map(|run| worth_joining(run));
        // If the job comes to nothing, the partition has another turn.
        sql!(
            "UPDATE partitions SET compact_at = $3 WHERE table_id = $1 AND partition_values = $2",
            table.id,
            Json(values),
            group.map(|_| now() + QUIET),
        )
        .run(db)
        .await?;
        let Some(group) = group else { continue };
        files += group.len();
        bytes += size(group);
        groups.push(group.to_vec());
        if files >= JOB_FILES || bytes >= JOB_BYTES {
            break;
        }
    }
    Ok(groups)
}

/// A partition's files without their sketches, parted where they must not be joined. In a log that
/// is at the last checkpoint, so that the current state reads no earlier row, and around other
/// partitions' records, which lie between where a clock was put back.
async fn runs(db: &mut Db, table: &Entry, live: &[Placed]) -> Result<Vec<Vec<DataFile>>> {
    let mut fences: Vec<i64> = Vec::new();
    if let Some((captured, span)) = table.captured.as_ref().zip(span_of(live)) {
        let parting = sql!(
            "SELECT last_record FROM files WHERE table_id = $1 AND removed_in IS NULL
               AND last_record BETWEEN $2 AND $3 AND partition_values <> $4
             UNION ALL SELECT folded_record FROM captures WHERE id = $5",
            table.id,
            span.first_record,
            span.last_record,
            Json(&live[0].file.partition),
            captured.id,
        );
        fences = parting.column(db).await?;
    }
    let adjoin = |a: &Placed, b: &Placed| {
        let between = a.span.zip(b.span).map_or(0..0, |(a, b)| a.last_record..b.first_record);
        !fences.iter().any(|fence| between.contains(fence))
    };
    let bare = |it: &Placed| DataFile { columns: Vec::new(), ..it.file.clone() };
    Ok(live.chunk_by(adjoin).map(|run| run.iter().map(bare).collect()).collect())
}

/// What neighbouring files of a log cover together.
fn span_of(files: &[Placed]) -> Option<Span> {
    Some(files.first()?.span?.through(files.last()?.span?))
}

fn size(files: &[DataFile]) -> u64 {
    files.iter().map(|file| file.bytes).sum()
}

/// The first run of small neighbours, so that rows keep their order.
///
/// A file that outweighs those behind it waits for more, and so a row is copied only a few times
/// however small the writes are.
fn worth_joining(files: &[DataFile]) -> Option<&[DataFile]> {
    files.split(|file| file.bytes >= LARGE_BYTES).find_map(|mut run| {
        let mut behind = size(run);
        while let [first, rest @ ..] = run {
            behind -= first.bytes;
            if first.bytes <= behind.max(TRIFLING_BYTES) {
                break;
            }
            run = rest;
        }
        let mut bytes = 0;
        let fits = |file: &&DataFile| {
            bytes += file.bytes;
            bytes <= GROUP_BYTES
        };
        let length = run.iter().take(JOB_FILES).take_while(fits).count();
        (length >= FEWEST).then(|| &run[..length])
    })
}

/// Swaps each group for its joined file, where the table still has all of the group. The files
/// that are not taken are discarded, and if none is taken there is no version.
pub(crate) async fn publish(
    db: &mut Db,
    permit: &Permit,
    job: Uuid,
    groups: &[Vec<DataFile>],
    write: &TableWrite,
) -> Result<()> {
    let free = sql!(
        "SELECT id FROM tables WHERE id = $1 AND dropped_at IS NULL AND layout = $2
           AND NOT EXISTS ({WRITERS} AND modifies = 1)",
        write.table,
        write.layout
    );
    let table = match free.value(db).await? {
        Some(id) => Entry::load(db, id).await?,
        None => None,
    };
    let mut unused: BTreeMap<&PartitionValues, &DataFile> =
        write.files.iter().map(|file| (&file.partition, file)).collect();
    if let Some(table) = table {
        writes::check(&table, job, write)?;
        let (mut removed, mut joins, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        for group in groups {
            let Some((place, span)) = place_if_intact(db, &table, group).await? else { continue };
            let rows: u64 = group.iter().map(|file| file.rows).sum();
            let joined = unused.remove(&group[0].partition).filter(|file| file.rows == rows);
            let mut joined =
                joined.ok_or_else(|| Problem::internal("a compaction lost rows"))?.clone();
            if let Some(span) = span {
                joined.columns.clear();
                spans.push(span);
            }
            joins.push((joined, place));
            removed.extend(group.iter().map(|file| file.name.as_str()));
        }
        if !joins.is_empty() {
            let added = joins.iter().map(|(file, place)| (file, *place)).collect();
            let removal = Removal::Files(removed);
            Revision { removal, added, spans, ..Revision::new(Operation::Compact, None) }
                .commit(db, permit, &table)
                .await?;
        }
        if let Some(captured) = &table.captured {
            let mut capture = Capture::load(db, captured.id).await?;
            folding::recount(db, &mut capture).await?;
        }
    }
    files::discard(db, write.table, unused.into_values()).await
}

/// The place of the group's first file and the group's span, if its files still follow each other in the table.
async fn place_if_intact(
    db: &mut Db,
    table: &Entry,
    group: &[DataFile],
) -> Result<Option<(u64, Option<Span>)>> {
    let partition = Partitions::from([group[0].partition.clone()]);
    let live = files::within(db, table.id, table.latest_version(), &partition).await?;
    let Some(start) = live.iter().position(|it| it.file.name == group[0].name) else {
        return Ok(None);
    };
    let found = &live[start..live.len().min(start + group.len())];
    let names = found.iter().map(|placed| &placed.file.name);
    Ok(names.eq(group.iter().map(|file| &file.name)).then(|| (found[0].place, span_of(found))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes in MiB of the files that are chosen among those of these sizes.
    fn chosen(sizes: &[u64]) -> Vec<u64> {
        let file = |size: &u64| DataFile {
            name: String::new(),
            partition: Vec::new(),
            rows: 1,
            bytes: size << 20,
            columns: Vec::new(),
        };
        let files: Vec<_> = sizes.iter().map(file).collect();
        worth_joining(&files).unwrap_or_default().iter().map(|file| file.bytes >> 20).collect()
    }

    #[test]
    fn only_neighbours_of_a_like_size_are_joined() {
        for (case, sizes, expected) in [
            ("too few", &[1, 1, 1][..], &[][..]),
            ("parted by a large file", &[1, 1, 40, 1, 1], &[]),
            ("a later run", &[1, 40, 2, 2, 2, 2], &[2, 2, 2, 2]),
            ("a heavy first file waits", &[20, 1, 1, 1, 1], &[1, 1, 1, 1]),
            ("until it is matched", &[8, 2, 2, 2, 2], &[8, 2, 2, 2, 2]),
            ("a full group", &[30, 30, 30, 30, 30], &[30, 30, 30, 30]),
        ] {
            assert_eq!(chosen(sizes), expected, "{case}");
        }
    }
}
