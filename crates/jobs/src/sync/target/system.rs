//! Loads another system, once all rows are read and wait on disk.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::RecordBatch,
    datatypes::{Field, Schema, SchemaRef},
};
use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    job::{LogEntry, Output, SyncWork},
    problem::OrInternal,
    source::SourceColumn,
    sync::Writer,
    table::Column,
};
use headrace_connect::{Control, Destination, Refusal, Staged};
use headrace_warehouse::types::arrow_type;
use tokio::task::{JoinHandle, spawn_blocking};

use super::spool::{Spool, Spooled};
use crate::{
    Context, sources,
    sync::{
        PATIENCE,
        conversion::Conversion,
        dirty::Dirt,
        mapping::Mapping,
        pairing::Targets,
        read::Reading,
        rows::{Fault, Rows, text_at},
        tally::Tally,
    },
};

/// Refusals are looked up together, so that a batch is read back once for many.
const MAX_PENDING_REFUSALS: usize = 50_000;

/// Sets `is_committing` once the target may have changed.
pub async fn to_system(
    context: &Context,
    work: &SyncWork,
    is_committing: &mut bool,
) -> Result<Output> {
    let control = Control { stop: context.stop.clone(), patience: PATIENCE };
    let (destination, targets) = connect(context, work, &control).await?;
    let mut reading = Reading::start(context, work, targets).await?;
    let spool = Arc::new(Spool::new(context)?);
    reading.drain(|| spool.clone()).await?;

    let Reading { mapping, tally, available, .. } = reading;
    let object = &mapping.targets.object;
    context.host.log(LogEntry::info(format!("All rows are read. Writing them to `{object}`.")));
    let mut load = Load::new(context, &work.job.writer, mapping, tally.clone(), spool);
    let outcome = destination.load(&mut load).await;
    *is_committing = load.is_confirmed;
    let kept = load.settle().and(tally.flush());
    let notes =
        outcome.map_err(|problem| load.failure.take().unwrap_or_else(|| in_writer(problem)))?;
    notes.into_iter().for_each(|note| context.host.log(note));
    kept.map(|()| Output::Synced { write: None, source_columns: available })
}

/// Checks the target, and changes nothing there.
pub async fn connect(
    context: &Context,
    work: &SyncWork,
    control: &Control,
) -> Result<(Box<dyn Destination>, Targets)> {
    let writer = &work.job.writer;
    let connect = |place| async move {
        let destination = headrace_connect::destination(&place, writer, control.clone())?;
        let targets = Targets::elsewhere(writer, destination.columns().await?);
        Ok((destination, targets))
    };
    sources::first_answer(context, &work.to, connect).await.map_err(in_writer)
}

fn in_writer(problem: Problem) -> Problem {
    if problem.field.is_some() { problem.within("writer") } else { problem }
}

/// Takes spooled batches through the job again, into the types that the target has chosen.
struct Replay {
    spool: Arc<Spool>,
    mapping: Arc<Mapping>,
    conversion: Conversion,
    schema: SchemaRef,
}

struct Replayed {
    rows: Rows,
    places: Vec<usize>,
}

impl Replay {
    fn get(&self, index: usize) -> Result<Option<Replayed>> {
        let Some(Spooled { batch, places }) = self.spool.get(index)? else { return Ok(None) };
        Ok(Some(Replayed { rows: self.mapping.apply_picked(batch, &self.conversion)?, places }))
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

struct Load<'a> {
    context: &'a Context,
    writer: &'a Writer,
    mapping: Arc<Mapping>,
    tally: Arc<Tally>,
    spool: Arc<Spool>,
    /// The positions among the job's columns of those that are written.
    written: Vec<usize>,
    columns: Vec<SourceColumn>,
    replay: Option<Arc<Replay>>,
    /// The next batch, which is prepared while the target takes the last.
    ahead: Option<JoinHandle<Result<Option<Replayed>>>>,
    /// For each spooled batch so far, the number of rows given up to its end.
    ends: Vec<u64>,
    /// For each run of 64 rows given, a bit for each that was refused.
    refused: BTreeMap<u64, u64>,
    pending: Vec<Refusal>,
    is_confirmed: bool,
    /// The last problem that was ours, and not the target's.
    failure: Option<Problem>,
}

impl<'a> Load<'a> {
    fn new(
        context: &'a Context,
        writer: &'a Writer,
        mapping: Arc<Mapping>,
        tally: Arc<Tally>,
        spool: Arc<Spool>,
    ) -> Self {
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
            written,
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

    fn prepare(&mut self, columns: Vec<Column>) -> Result<()> {
        let field = |it: &Column| Field::new(&it.name, arrow_type(it.column_type), true);
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let targets = Targets::elsewhere(self.writer, Some(columns));
        let conversion = Conversion::new(&self.mapping.lanes, &targets, self.context.timezone)?;
        let (spool, mapping) = (self.spool.clone(), self.mapping.clone());
        let replay = Arc::new(Replay { spool, mapping, conversion, schema });
        (self.ahead, self.replay) = (Some(replay.start(0)), Some(replay));
        Ok(())
    }

    async fn advance(&mut self) -> Result<Option<RecordBatch>> {
        let replay = self.replay.clone().ok_or_else(|| Problem::internal("no types are chosen"))?;
        while let Some(ahead) = self.ahead.take()
            && let Some(replayed) = ahead.await.or_internal()??
        {
            if self.context.stop.is_cancelled() && !self.is_confirmed {
                return Err(Problem::cancelled());
            }
            let rows = &replayed.rows;
            self.ends.push(self.given() + rows.remaining as u64);
            self.ahead = Some(replay.start(self.ends.len()));
            for (&index, fault) in &rows.dirty {
                self.tally.dirty(replayed.dirt(&self.tally, index, fault.clone()))?;
            }
            if rows.remaining > 0 {
                self.tally.written(rows.remaining);
                let columns = self.written.iter().map(|&it| rows.columns[it].values.clone());
                return RecordBatch::try_new(replay.schema.clone(), columns.collect())
                    .map(Some)
                    .or_internal();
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
    fn settle(&mut self) -> Result<()> {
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
            fix: Some("Correct the row, or change the table or the write mode.".into()),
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
        let outcome = self.prepare(columns);
        self.ours(outcome)
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let outcome = self.advance().await;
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
