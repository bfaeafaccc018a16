//! Reads a source through a job's mapping, each split on a thread of its own.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use chrono::Utc;
use futures::future::join_all;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp,
    job::{SyncWork, TableRef},
    lineage::Inflow,
    problem::OrInternal,
    source::SourceColumn,
    sync::{Reader, SyncJob, WriteMode},
};
use headrace_connect::{Control, Parallelism, Scan, Source, Split};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{
    PATIENCE, drift,
    increment::{Advance, Run},
    lineage,
    mapping::{Mapping, Shape},
    pace::Pace,
    pairing::Targets,
    rows::Rows,
    spread::{Lead, Member, Own},
    tally::Tally,
    target::Staged,
};
use crate::{Context, sources};

/// The most that a split holds: a batch, its conversion and the row group being encoded.
const BYTES_PER_SPLIT: u64 = 48 << 20;

/// Takes one split's rows, and may block.
pub trait Outlet: Send + 'static {
    /// At least one row remains in `rows`.
    fn write(&mut self, rows: &Rows) -> Result<()>;
}

/// A source that has been checked against the job, and not yet read.
pub struct Reading {
    pub mapping: Arc<Mapping>,
    pub tally: Arc<Tally>,
    pub available: Vec<SourceColumn>,
    /// The version that is read, if the source is also the target.
    pub own_version: Option<u64>,
    /// Where the values come from, unless they are made up.
    pub inflow: Option<Inflow>,
    /// How an incremental job's cursor moves.
    pub advance: Advance,
    /// Ends the source's work, and every thread's.
    pub stop: CancellationToken,
    pub pace: Arc<Pace>,
    splits: Vec<Box<dyn Split>>,
}

/// A source that is ready to be read.
pub struct Scanned {
    scan: Scan,
    advance: Advance,
    table: Option<(TableRef, u64)>,
    stop: CancellationToken,
    member: Option<Member>,
    /// The current time to the steps, which all members of a team have from their lead.
    now: Timestamp,
}

impl Scanned {
    /// A member of a team gets its share, once all the members have theirs.
    pub async fn new(
        context: &Context,
        work: &SyncWork,
        targets: &Targets,
        member: Option<&Member>,
    ) -> Result<Self> {
        let (job, stop) = (&work.job, context.stop.child_token());
        let control = Control { stop: stop.clone(), patience: PATIENCE };
        let readers = if needs_order(job) { Some(1) } else { job.channel.concurrency };
        let most = Parallelism::up_to(match member {
            Some(member) => member.readers(readers, context.memory_limit),
            None => most_splits(readers, context.memory_limit),
        });
        let (expected, exported) = (targets.expected(job), &work.masking.exported);
        let team = member.map(|member| &member.team);
        let scan = |place| async {
            let opened =
                sources::open(context, place, &job.reader, &job.channel, exported, &control)
                    .await?;
            let source = &*opened.source;
            match (Run { context, work, source, most, expected: &expected, team }).scan().await {
                Ok(scan) => Ok((scan, opened.table)),
                Err(problem) => Err(explain(job, source, problem).await),
            }
        };
        let ((scan, advance), table) =
            sources::first_answer(context, &work.from, scan).await.map_err(in_reader)?;
        let mut now = Utc::now();
        if let Some(team) = team {
            let columns = (scan.columns.clone(), scan.available.clone());
            team.agree(columns, "columns").await?;
            team.line.check_in().await?;
            now = team.follow(async { Ok(now) }).await?;
        }
        Ok(Self { scan, advance, table, stop, member: member.cloned(), now })
    }
}

impl Reading {
    pub async fn start(context: &Context, work: &SyncWork, targets: Targets) -> Result<Self> {
        let scanned = Scanned::new(context, work, &targets, None).await?;
        Self::new(context, work, targets, scanned)
    }

    pub fn new(
        context: &Context,
        work: &SyncWork,
        targets: Targets,
        Scanned { scan, advance, table, stop, member, now }: Scanned,
    ) -> Result<Self> {
        let (job, pace) = (&work.job, Pace::new(&work.job.channel));
        pace.share_among(member.as_ref().map_or(1, |member| member.team.size));
        scan.notes.into_iter().for_each(|note| context.host.log(note));
        let (columns, available, head) = (&scan.columns, &scan.available, scan.head.as_ref());
        let shape = Shape { columns, available, head, proposed: &[] };
        let key = work.masking.step_key.as_ref();
        let mapping = Mapping::new(job, targets, &shape, context.timezone, now, key)?;
        mapping.warnings.iter().for_each(|warning| context.host.log(warning.clone()));
        let target = work.table.as_ref().map(|table| table.id);
        Ok(Self {
            inflow: lineage::inflow(
                job,
                &mapping,
                table.as_ref().map(|it| &it.0),
                context.timezone,
            ),
            tally: Arc::new(Tally::new(context, job, &mapping.read, scan.extent, member.as_ref())),
            mapping: Arc::new(mapping),
            available: scan.available,
            own_version: table.filter(|(it, _)| Some(it.id) == target).map(|(_, version)| version),
            advance,
            stop,
            splits: scan.splits,
            pace: Arc::new(pace),
        })
    }

    /// Reads every split to its end into an outlet of its own, and gives those back.
    pub async fn drain<O: Outlet>(&mut self, outlet: impl Fn() -> O) -> Result<Vec<O>> {
        self.drain_as(None, outlet).await.map(|(outlets, _)| outlets)
    }

    /// The same. A lead also waits for its parts, and gives what they have staged.
    pub async fn drain_as<O: Outlet>(
        &mut self,
        lead: Option<&Lead>,
        outlet: impl Fn() -> O,
    ) -> Result<(Vec<O>, Vec<Staged>)> {
        let pipes = std::mem::take(&mut self.splits).into_iter().map(|split| {
            let (mapping, tally, pace) =
                (self.mapping.clone(), self.tally.clone(), self.pace.clone());
            let (stop, mut outlet) = (self.stop.clone(), outlet());
            move || {
                let mut ours = None;
                let outcome = split.read(&mut |batch| {
                    let passed = pace.pass(batch, &stop, |batch| {
                        let rows = mapping.apply(batch)?;
                        tally.read(&rows)?;
                        if rows.remaining == 0 { Ok(()) } else { outlet.write(&rows) }
                    });
                    passed.inspect_err(|problem| ours = Some(problem.clone()))
                });
                ours.map_or(outcome.map_err(in_reader), Err)?
                    .into_iter()
                    .for_each(|note| tally.note(note));
                Ok(outlet)
            }
        });
        let threads = on_threads(pipes.collect(), &self.stop);
        let own =
            Own { tally: &self.tally, pace: &self.pace, advance: &self.advance, stop: &self.stop };
        let outcome = match lead {
            Some(lead) => lead.gather(own, threads).await,
            None => threads.await.map(|outlets| (outlets, Vec::new())),
        };
        self.tally.log_zero_dates();
        let outcome = outcome.and_then(|outlets| self.tally.check_limit().map(|()| outlets));
        let flushed = self.tally.flush();
        outcome.and_then(|outlets| flushed.map(|()| outlets))
    }
}

/// A source misses a listed column before the job can see that it was dropped.
async fn explain(job: &SyncJob, source: &dyn Source, problem: Problem) -> Problem {
    let Some(reader) = drift::reader_of_all(job, &problem) else { return problem };
    let scan = source.scan(&reader, Parallelism::up_to(1), &[]).await;
    let dropped = scan.ok().and_then(|it| drift::check_none_dropped(job, &it.available).err());
    dropped.unwrap_or(problem)
}

/// Of two rows with one key, a merge keeps that of the later file, or line, unless a cursor column
/// tells them apart.
pub fn needs_order(job: &SyncJob) -> bool {
    matches!(job.reader, Reader::File(_))
        && job.writer.target.warehouse().is_some_and(|target| target.mode == WriteMode::Merge)
}

pub fn most_splits(concurrency: Option<u32>, memory_limit: u64) -> usize {
    let cores = || available_parallelism().map_or(1, NonZero::get);
    let wanted = concurrency.map_or_else(cores, |readers| readers as usize);
    wanted.min((memory_limit / BYTES_PER_SPLIT) as usize).max(1)
}

/// Puts a connector's problem in its place in the job.
pub fn in_reader(problem: Problem) -> Problem {
    match problem.field.as_deref() {
        None | Some(drift::KNOWN) => problem,
        Some(field) if field.starts_with("increment") || field.starts_with("writer.") => problem,
        Some(_) => problem.within("reader"),
    }
}

/// Runs blocking tasks side by side. One that fails stops the others, and all have ended on return.
pub async fn on_threads<T: Send + 'static>(
    tasks: Vec<impl FnOnce() -> Result<T> + Send + 'static>,
    stop: &CancellationToken,
) -> Result<Vec<T>> {
    let run = |task| async move {
        spawn_blocking(task).await.or_internal().flatten().inspect_err(|_| stop.cancel())
    };
    let mut outcomes = join_all(tasks.into_iter().map(run)).await;
    // A lasting cause comes before a passing one, and both before the stops that they brought about.
    outcomes.sort_by_key(|outcome| match outcome {
        Err(Problem { kind: ProblemKind::Cancelled, .. }) => 2,
        Err(Problem { kind: ProblemKind::Interrupted, .. }) => 1,
        _ => 0,
    });
    outcomes.into_iter().collect()
}
