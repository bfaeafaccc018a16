//! A batch sync: each split of the source is read, converted and staged on a thread of its own.

mod mapping;
mod targets;

use std::{num::NonZero, sync::Arc, thread::available_parallelism, time::Duration};

use futures::future::join_all;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{Output, Replace, SyncWork, TableWrite},
    problem::OrInternal,
    run::Progress,
    sync::WriteMode,
};
use headrace_connect::{Control, Parallelism, Split};
use headrace_warehouse::PartitionWriter;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

pub(crate) use self::mapping::{filled_in, in_reader};
use self::{mapping::Mapping, targets::Targets};
use crate::Context;

/// A filter that no index serves can keep a large table silent for long.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// The most that a split holds: a batch, its conversion and the row group being encoded.
const BYTES_PER_SPLIT: u64 = 48 << 20;

pub async fn run(context: &Context, work: SyncWork) -> Result<Output> {
    let SyncWork { job, from, table, partition, .. } = &work;
    let (Some(table), Some(target)) = (table, job.writer.target.warehouse()) else { todo!() };
    let partition: Vec<String> = partition.iter().flatten().cloned().collect();
    let counts = Arc::new(std::sync::Mutex::new(Progress::default()));
    let targets = Targets::find(&job.writer, table)?;
    let stop = context.stop.child_token();
    let source = headrace_connect::open(from, Control { stop: stop.clone(), patience: PATIENCE })?;
    let parallelism =
        Parallelism::up_to(most_splits(job.channel.concurrency, context.memory_limit));
    let scan = source.scan(&job.reader, parallelism, &[]).await.map_err(in_reader)?;
    let mapping = Arc::new(Mapping::new(job, targets, scan.columns, context.timezone)?);
    for note in scan.notes.into_iter().chain(mapping.note()) {
        context.host.log(note);
    }

    let pipelines = scan.splits.into_iter().map(|split| {
        let writer = PartitionWriter::new(&context.storage, context.job, table, partition.clone());
        let (context, mapping, counts) = (context.clone(), mapping.clone(), counts.clone());
        move || pipe(split, &mapping, writer, &context, &counts)
    });
    // Files are kept only once every split has been read to its end.
    let writers = on_threads(pipelines.collect(), &stop).await?;
    let finishes = writers.into_iter().map(|writer| move || writer.finish());
    let files = on_threads(finishes.collect(), &stop).await?.concat();

    let write = Some(TableWrite {
        table: table.id,
        layout: table.layout,
        read_version: None,
        replace: match target.mode {
            WriteMode::Overwrite => Replace::Partitions,
            WriteMode::Append => Replace::Nothing,
        },
        partitions: vec![partition.clone()],
        files,
    });
    Ok(Output::Synced { write, source_columns: scan.available })
}

fn most_splits(concurrency: Option<u32>, memory_limit: u64) -> usize {
    let cores = || available_parallelism().map_or(1, NonZero::get);
    let wanted = concurrency.map_or_else(cores, |readers| readers as usize);
    wanted.min((memory_limit / BYTES_PER_SPLIT) as usize).max(1)
}

fn pipe(
    split: Box<dyn Split>,
    mapping: &Mapping,
    mut writer: PartitionWriter,
    context: &Context,
    counts: &std::sync::Mutex<Progress>,
) -> Result<PartitionWriter> {
    let mut is_ours = false;
    let outcome = split.read(&mut |batch| {
        let written = mapping.apply(&batch).and_then(|rows| writer.write(&rows));
        is_ours = written.is_err();
        let (rows_read, bytes_read) = (batch.rows as u64, batch.bytes as u64);
        let rows_written = if is_ours { 0 } else { rows_read };
        let mut counts = counts.lock().or_internal()?;
        counts.rows_read += rows_read;
        counts.rows_written += rows_written;
        counts.bytes_read += bytes_read;
        context.host.progress(*counts);
        written
    });
    for note in outcome.map_err(|problem| if is_ours { problem } else { in_reader(problem) })? {
        context.host.log(note);
    }
    Ok(writer)
}

/// Runs blocking tasks side by side. One that fails stops the others, and all have ended on return.
async fn on_threads<T: Send + 'static>(
    tasks: Vec<impl FnOnce() -> Result<T> + Send + 'static>,
    stop: &CancellationToken,
) -> Result<Vec<T>> {
    let run = |task| async move {
        spawn_blocking(task).await.or_internal().flatten().inspect_err(|_| stop.cancel())
    };
    let mut outcomes = join_all(tasks.into_iter().map(run)).await;
    // The cause comes before the stops that it brought about.
    outcomes.sort_by_key(|outcome| {
        matches!(outcome, Err(Problem { kind: ProblemKind::Cancelled, .. }))
    });
    outcomes.into_iter().collect()
}
