//! One table of a database: from its description to its commit.

use std::{sync::Arc, time::Duration};

use headrace_api::{
    Problem, ProblemKind, Result,
    database_sync::{CURSOR_NAME, CopyOrigin, Layout, Pick},
    history::Operation,
    job::{
        Committer, CopyOutcome, CopyTarget, EndCopy, OpenCopy, Opening, Output, Place, Replace,
        SyncWork, TableWrite, Widening,
    },
    sync::{
        Channel, CursorRule, FirstRun, Increment, NewRows, SyncJob, Target, WarehouseTarget,
        WriteMode, Writer,
    },
    table::ColumnType,
};

use super::{DatabaseHost, board::Board, origin::Database};
use crate::{Context, rewrite, sync};

const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(500);

pub struct Table<'a> {
    pub database: &'a Database<'a>,
    pub board: &'a Board,
    pub pick: &'a Pick,
    pub readers: u32,
    /// Whether only the cursor is set, if the table has none yet.
    pub skips_old_rows: bool,
}

/// Why a table has not landed.
enum Setback {
    /// Such as another run that has just created the table, or has moved its cursor.
    Passing(Problem),
    Lasting(Problem),
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self::Lasting(problem)
    }
}

fn passing_if(kind: ProblemKind) -> impl Fn(Problem) -> Setback {
    move |problem| if problem.kind == kind { Setback::Passing(problem) } else { problem.into() }
}

impl Table<'_> {
    /// Gives the table's own failure, which is then on record. An error ends the whole job.
    pub async fn copy(&self, context: &Context) -> Result<Option<Problem>> {
        let host = self.board.start(self.pick);
        let is_alone = self.readers == 1 && matches!(self.pick.origin, CopyOrigin::Table(_));
        let dirty_rows = format!("{}.dirty.jsonl", self.pick.target);
        let context = Context {
            host: host.clone(),
            source: is_alone.then(|| self.database.source.clone()),
            dirty_rows: context.storage.scratch(context.job).join(dirty_rows),
            ..context.clone()
        };
        let mut outcome = self.attempt(&context, &host).await;
        for _ in 1..ATTEMPTS {
            if let Err(Setback::Passing(_)) = outcome {
                tokio::time::sleep(PAUSE).await;
                outcome = self.attempt(&context, &host).await;
            }
        }
        let progress = self.board.finish(self.pick, outcome.is_ok());
        let Err(Setback::Passing(problem) | Setback::Lasting(problem)) = outcome else {
            return Ok(None);
        };
        if problem.kind == ProblemKind::Cancelled {
            return Err(problem);
        }
        let problem = for_a_database(problem);
        let (target, outcome) = (self.pick.target.clone(), CopyOutcome::Failed(problem.clone()));
        host.end_copy(EndCopy { target, progress, outcome }).await.map(|()| Some(problem))
    }

    async fn attempt(
        &self,
        context: &Context,
        host: &Arc<dyn DatabaseHost>,
    ) -> Result<(), Setback> {
        let shape = self.database.shape(self.pick).await;
        let shape = shape.map_err(passing_if(ProblemKind::Interrupted))?;
        let layout = self.database.work.sync.layout(self.pick, &shape)?;
        let target = self.open(context, host, &layout).await?;
        let unchanged = TableWrite::new(&target.table, Operation::Append, Replace::Nothing);
        let Output::Synced { write, .. } = sync::run(context, &self.work(&layout, target)).await?
        else {
            return Err(Problem::internal("a sync gave another answer").into());
        };
        let columns = Vec::from_iter(layout.definition.columns.into_iter().map(|it| it.name));
        let progress = self.board.progress_of(self.pick);
        if let Some(write) = &write {
            let (target, columns) = (self.pick.target.clone(), columns.clone());
            let cleared = context.clear(write, Committer::Copy { target, columns, progress });
            cleared.await.map_err(passing_if(ProblemKind::Conflict))?;
        }
        let outcome = CopyOutcome::Staged { write: Box::new(write.unwrap_or(unchanged)), columns };
        let ended = host.end_copy(EndCopy { target: self.pick.target.clone(), progress, outcome });
        ended.await.map_err(passing_if(ProblemKind::Conflict))
    }

    async fn open(
        &self,
        context: &Context,
        host: &Arc<dyn DatabaseHost>,
        layout: &Layout,
    ) -> Result<CopyTarget, Setback> {
        let mut widening = None;
        loop {
            let partition = self.database.work.sync.partition.clone();
            let is_widened = widening.is_some();
            let request = OpenCopy { layout: layout.clone(), partition, widening: widening.take() };
            match host.open_copy(request).await {
                Ok(Opening::Ready(target)) => return Ok(*target),
                Ok(Opening::Widen { snapshot, definition }) => {
                    let before = snapshot.table.definition.clone();
                    // The rows that it writes again are not the copy's.
                    let aside = Context { host: host.for_table(), ..context.clone() };
                    let write = rewrite::run(&aside, *snapshot, (*definition).clone()).await?;
                    widening = Some(Widening { before, after: *definition, write });
                }
                Err(problem) if is_widened => {
                    return Err(passing_if(ProblemKind::Conflict)(problem));
                }
                Err(problem) => return Err(problem.into()),
            }
        }
    }

    fn work(&self, layout: &Layout, target: CopyTarget) -> SyncWork {
        let CopyTarget { table, partition, starts_afresh, lacks_values, mut cursor } = target;
        let (sync, columns) = (&self.database.work.sync, &layout.definition.columns);
        let increment = sync.increment.as_ref().zip(layout.cursor).map(|(rule, position)| {
            use ColumnType::{Date, DateTime, Timestamp};
            let is_time = matches!(columns[position].column_type, Date | DateTime | Timestamp);
            let overlap = is_time.then_some(rule.overlap_seconds);
            let skips = self.skips_old_rows && starts_afresh;
            Increment {
                rule: NewRows::Cursor(CursorRule {
                    column: layout.read[position].clone(),
                    overlap,
                }),
                first_run: if skips { FirstRun::ChangesOnly } else { FirstRun::Everything },
                name: CURSOR_NAME.into(),
            }
        });
        // A new column has values in rows that have not changed, so all are merged once more.
        let skips = sync.increment.as_ref().is_some_and(|rule| rule.changes_only);
        if let Some(cursor) = cursor.as_mut().filter(|_| starts_afresh || (lacks_values && !skips))
        {
            cursor.state = None;
        }
        let merges = increment.is_some() && !starts_afresh;
        let key = layout.key.iter().filter(|_| merges).map(|&it| columns[it].name.clone());
        let target = WarehouseTarget {
            table: table.definition.name.clone(),
            partition: sync.partition.clone(),
            mode: if merges { WriteMode::Merge } else { WriteMode::Overwrite },
            key: key.collect(),
            ..WarehouseTarget::default()
        };
        // A connector may gather the fields that are not listed into one column. So those that are
        // left out are read, and then dropped.
        let dropped = if self.database.is_connector() { &self.pick.exclude[..] } else { &[] };
        let written = columns.iter().map(|column| Some(column.name.clone()));
        let job = SyncJob {
            reader: self.database.reader(self.pick, &[&layout.read[..], dropped].concat()),
            writer: Writer {
                target: Target::Warehouse(target),
                columns: written.chain(dropped.iter().map(|_| None)).collect(),
            },
            channel: Channel { concurrency: Some(self.readers), ..Channel::default() },
            increment,
            ..SyncJob::default()
        };
        SyncWork {
            masking: Default::default(),
            job,
            from: self.database.place(self.pick),
            to: Place::Warehouse { schema: table.schema.clone() },
            table: Some(table),
            partition: partition.into_iter().map(Some).collect(),
            cursor,
        }
    }
}

/// A single sync's fields and its dirty-row limit are not there to be changed.
fn for_a_database(problem: Problem) -> Problem {
    let fix = problem.fix.map(|fix| match fix.contains("dirty-row limit") {
        true => {
            "Correct the value at the source, or leave its column out. For MySQL's 0000-00-00, \
             choose \"Read the date 0000-00-00 as NULL\" in the rules, or --zero-dates-as-null."
                .into()
        }
        false => fix,
    });
    Problem { fix, field: None, ..problem }
}
