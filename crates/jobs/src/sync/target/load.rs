//! Hands spooled rows to a connector, and keeps track of those that it refuses.

use std::{collections::BTreeMap, sync::Arc};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    source::SourceColumn,
    sync::{SyncJob, Writer},
    table::Column,
};
use headrace_connect::{Cells, Refusal, Staged, TakesOutlier};
use tokio::task::{JoinHandle, spawn_blocking};

use super::spool::{Spool, Spooled};
use crate::{
    Context,
    sync::{
        conversion::Conversion,
        dirty::Dirt,
        mapping::Mapping,
        pace::Pace,
        pairing::Targets,
        rows::{Fault, Rows, text_at},
        tally::Tally,
    },
};

/// Refusals are looked up together, so that a batch is read back once for many.
const MAX_PENDING_REFUSALS: usize = 50_000;

/// Takes spooled batches through the job again, into the types that the target has chosen.
struct Replay {
    spool: Arc<Spool>,
    mapping: Arc<Mapping>,
    conversion: Conversion,
}

struct Replayed {
    rows: Rows,
    places: Vec<usize>,
}

impl Replay {
    fn get(&self, index: usize) -> Result<Option<Replayed>> {
        let Some(Spooled { batch, places }) = self.spool.get(index)? else { return Ok(None) };
        Ok(Some(Replayed { rows: self.mapping.replay(batch, &self.conversion)?, places }))
    }

    fn start(self: &Arc<Self>, index: usize) -> JoinHandle<Result<Option<Replayed>>> {
        let replay = self.clone();
        spawn_blocking(move || replay.get(index))
    }
}

impl Replayed {
    fn dirt(&self, tally: &Tally, index: usize, fault: Fault) -> Dirt {
        let read = &self.rows.read;
        tally.describer.row(&read.columns, index, &read.origin, self.places[index], fault)
    }
}

pub struct Load<'a> {
    context: &'a Context,
    writer: &'a Writer,
    mapping: Arc<Mapping>,
    tally: Arc<Tally>,
    spool: Arc<Spool>,
    pace: Pace,
    /// The positions among the job's columns of those that are written.
    written: Vec<usize>,
    columns: Vec<SourceColumn>,
    /// The types that the target has chosen for them.
    types: Vec<Column>,
    replay: Option<Arc<Replay>>,
    /// The next batch, which is prepared while the target takes the last.
    ahead: Option<JoinHandle<Result<Option<Replayed>>>>,
    /// For each spooled batch so far, the number of rows given up to its end.
    ends: Vec<u64>,
    /// For each run of 64 rows given, a bit for each that was refused.
    refused: BTreeMap<u64, u64>,
    pending: Vec<Refusal>,
    pub is_confirmed: bool,
    /// The last problem that was ours, and not the target's.
    pub failure: Option<Problem>,
}

impl<'a> Load<'a> {
    pub fn new(
        context: &'a Context,
        job: &'a SyncJob,
        mapping: Arc<Mapping>,
        tally: Arc<Tally>,
        spool: Arc<Spool>,
    ) -> Self {
        let writer = &job.writer;
        let column = |&index: &usize| {
            let column = mapping.lanes[index].column.clone();
            let listed = writer.columns.get(index).cloned().flatten();
            SourceColumn { name: listed.unwrap_or(column.name), ..column }
        };
        let written = mapping.written();
        Self {
            columns: written.iter().map(column).collect(),
            context,
            writer,
            mapping,
            tally,
            spool,
            pace: Pace::new(&job.channel),
            written,
            types: Vec::new(),
            replay: None,
            ahead: None,
            ends: Vec::new(),
            refused: BTreeMap::new(),
            pending: Vec::new(),
            is_confirmed: false,
            failure: None,
        }
    }

    fn ours<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|problem| self.failure = Some(problem.clone()))
    }

    fn given(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Starts on the first batch, unless that has been done.
    fn replay(&mut self, takes_outlier: Option<TakesOutlier>) -> Result<Arc<Replay>> {
        if let Some(replay) = &self.replay {
            return Ok(replay.clone());
        }
        let targets = Targets::elsewhere(self.writer, Some(self.types.clone()));
        let targets = Targets { takes_outlier, ..targets };
        let conversion = Conversion::new(&self.mapping.lanes, &targets, self.context.timezone)?;
        let (spool, mapping) = (self.spool.clone(), self.mapping.clone());
        let replay = self.replay.insert(Arc::new(Replay { spool, mapping, conversion }));
        self.ahead = Some(replay.start(0));
        Ok(replay.clone())
    }

    async fn advance(&mut self, takes_outlier: Option<TakesOutlier>) -> Result<Option<Vec<Cells>>> {
        let replay = self.replay(takes_outlier)?;
        while let Some(ahead) = self.ahead.take()
            && let Some(replayed) = ahead.await.or_internal()??
        {
            let rows = &replayed.rows;
            // The limit has already cut the batches small.
            let turn = self.pace.turn(&rows.read);
            if self.is_confirmed {
                turn.await;
            } else {
                self.context.stop.run_until_cancelled(turn).await.ok_or_else(Problem::cancelled)?;
            }
            self.ends.push(self.given() + rows.remaining as u64);
            self.ahead = Some(replay.start(self.ends.len()));
            for (&index, fault) in &rows.dirty {
                self.tally.dirty(replayed.dirt(&self.tally, index, fault.clone()))?;
            }
            if rows.remaining > 0 {
                self.tally.written(rows.remaining);
                return Ok(Some(self.written.iter().map(|&it| rows.columns[it].clone()).collect()));
            }
        }
        Ok(None)
    }

    fn note(&mut self, refusal: Refusal) -> Result<()> {
        if refusal.row >= self.given() {
            return Err(Problem::internal("the target refused a row that it was not given"));
        }
        let (bits, bit) =
            (self.refused.entry(refusal.row / 64).or_default(), 1 << (refusal.row % 64));
        if *bits & bit == 0 {
            *bits |= bit;
            self.pending.push(refusal);
        }
        let is_due = self.pending.len() >= MAX_PENDING_REFUSALS;
        if is_due || self.tally.would_fail(self.pending.len()) { self.settle() } else { Ok(()) }
    }

    /// Turns the pending refusals into dirty rows.
    pub fn settle(&mut self) -> Result<()> {
        let (Some(replay), mut pending) = (&self.replay, std::mem::take(&mut self.pending)) else {
            return Ok(());
        };
        pending.sort_by_key(|refusal| refusal.row);
        let batch_of = |refusal: &Refusal| self.ends.partition_point(|end| *end <= refusal.row);
        for refusals in pending.chunk_by(|one, other| batch_of(one) == batch_of(other)) {
            let batch = batch_of(&refusals[0]);
            let replayed =
                replay.get(batch)?.ok_or_else(|| Problem::internal("a batch is lost"))?;
            let first = self.ends[batch] - replayed.rows.remaining as u64;
            for refusal in refusals {
                let row = (refusal.row - first) as usize;
                let fault = self.fault(refusal, &replayed.rows, row);
                self.tally.refused(replayed.dirt(
                    &self.tally,
                    replayed.rows.index_of(row),
                    fault,
                ))?;
            }
        }
        Ok(())
    }

    fn fault(&self, refusal: &Refusal, rows: &Rows, row: usize) -> Fault {
        let index = refusal.column.and_then(|column| self.written.get(column)).copied();
        let column = index.map(|index| self.mapping.lanes[index].name().to_owned());
        let what =
            column.as_ref().map_or("the row".into(), |name| format!("the value of `{name}`"));
        Fault {
            value: index.and_then(|it| text_at(&rows.columns[it], row, self.context.timezone)),
            column,
            lead: Some(format!("`{}` refuses {what}.", self.mapping.targets.object)),
            reason: refusal.reason.clone(),
            fix: Some("Correct the row, or change the target or how it is written.".into()),
            field: "writer.target".into(),
        }
    }

    async fn ask_leave(&mut self) -> Result<()> {
        self.settle()?;
        self.tally.check_all()?;
        if !self.is_confirmed {
            self.context.host.begin_commit().await?;
            self.is_confirmed = true;
        }
        Ok(())
    }
}

#[async_trait]
impl Staged for Load<'_> {
    fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    fn convert_to(&mut self, columns: Vec<Column>) -> Result<()> {
        if columns.len() != self.columns.len() {
            return Err(Problem::internal("the target chose types for other columns"));
        }
        self.types = columns;
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let outcome = self.advance(None).await;
        let Some(columns) = self.ours(outcome)? else { return Ok(None) };
        let named =
            self.types.iter().zip(columns).map(|(to, cells)| (&to.name, cells.values, true));
        RecordBatch::try_from_iter_with_nullable(named).map(Some).or_internal()
    }

    async fn next_with_outliers(&mut self, takes: TakesOutlier) -> Result<Option<Vec<Cells>>> {
        let outcome = self.advance(Some(takes)).await;
        self.ours(outcome)
    }

    fn refuse(&mut self, refusal: Refusal) -> Result<()> {
        let outcome = self.note(refusal);
        self.ours(outcome)
    }

    async fn confirm(&mut self) -> Result<()> {
        let outcome = self.ask_leave().await;
        self.ours(outcome)
    }
}
