//! One captured table: takes its changes, and gathers its steps for the next commit.

mod copying;
mod shapes;
mod stopping;

use std::{mem::take, ops::Range, sync::Arc};

use arrow::{
    array::{AsArray, BooleanArray, RecordBatch},
    compute::filter_record_batch,
};
use headrace_api::{
    Result, Timestamp, Uuid,
    capture::{Facet, Shape},
    job::{CaptureMoment, LogEntry, TableOrders, TableStep, TableUpdate},
    problem::OrInternal,
    shards::Shard,
    stream::TablePhase,
    words::count,
};
use headrace_connect::changes::{Change, Followed, RowKind, Rows};
use headrace_warehouse::capture::{Folder, Start, State};
use tokio::runtime::Handle;

use super::{
    changes::{Changes, Mark, is_new},
    commit::{Need, Sealed},
    copy::{Copy, Load, Stage},
    engine::Common,
    fit::Fit,
    log::{BULK_BYTES, Log, LogPlace},
    reader::{Request, Turn},
    setbacks::Setbacks,
    settle::lost_value,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Unfollowed,
    Asked(Turn),
    /// Followed since this time, and not yet in step with the source.
    Waiting(Timestamp),
    Live,
    Stopped,
}

pub struct Table {
    /// Its shapes and `has_started` are kept up to date here.
    orders: TableOrders,
    phase: Phase,
    is_followed: bool,
    /// How many of the shapes have become steps.
    shapes_told: usize,
    /// The commit that creates or stops it, which its next move has to wait for.
    awaited_commit: u64,
    steps: Vec<TableStep>,
    pub log: Log,
    unfit: u64,
    copy: Option<Copy>,
    setbacks: Setbacks,
    /// The repairs in a row that have left rows out.
    partial_repairs: u32,
    /// The last verification that it has answered.
    verified: Option<Uuid>,
    /// Since it was followed, so that no replay starts from the rows that it had.
    was_truncated: bool,
}

impl Table {
    pub fn new(orders: TableOrders, common: &Common) -> Self {
        let place = LogPlace {
            bench: common.bench.clone(),
            folder: Folder::Table(orders.log),
            name: Facet::Log.name(&orders.selection.target),
            partition_by: orders.partition_by,
            zone: common.context.timezone,
        };
        let phase = match orders.phase {
            TablePhase::Waiting | TablePhase::Copying => Phase::Unfollowed,
            TablePhase::Live => Phase::Live,
            TablePhase::Stopped | TablePhase::Removed => Phase::Stopped,
        };
        Self {
            shapes_told: orders.shapes.0.len(),
            orders,
            phase,
            is_followed: phase == Phase::Live,
            awaited_commit: 0,
            steps: Vec::new(),
            log: Log::new(Arc::new(place)),
            unfit: 0,
            copy: None,
            setbacks: Setbacks::default(),
            partial_repairs: 0,
            verified: None,
            was_truncated: false,
        }
    }

    pub fn epoch(&self) -> u64 {
        self.orders.epoch
    }

    pub fn copy(&self) -> Option<&Copy> {
        self.copy.as_ref()
    }

    pub fn need(&self) -> Need {
        match (self.steps.is_empty(), self.log.is_empty()) {
            (false, _) => Need::Soon,
            (true, false) => Need::Usual,
            (true, true) => Need::Slow,
        }
    }

    pub fn leave(&mut self, common: &Common) {
        if take(&mut self.is_followed) {
            common.request(Request::Leave(self.orders.capture));
        }
    }

    /// Does what is due at a boundary.
    pub fn advance(&mut self, load: &mut Load, common: &mut Common) -> Result<()> {
        match self.phase {
            _ if common.commits.done < self.awaited_commit => {}
            Phase::Unfollowed => {
                let turn = common.next_turn(self.orders.capture);
                common.request(Request::Follow(
                    turn,
                    self.orders.selection.clone(),
                    self.columns(),
                ));
                (self.phase, self.is_followed) = (Phase::Asked(turn), true);
            }
            // One that has started may have rows, which only a copy can put right.
            Phase::Waiting(since) if common.definition.changes_only && !self.orders.has_started => {
                self.go_live(Vec::new(), since.max(common.sequence.time), common);
            }
            Phase::Waiting(_) => self.advance_copy(load, common)?,
            Phase::Live if self.verification().is_some() => self.advance_copy(load, common)?,
            Phase::Stopped => self.leave(common),
            Phase::Asked(_) | Phase::Live => {}
        }
        Ok(())
    }

    pub fn followed(
        &mut self,
        turn: Turn,
        followed: Result<Followed>,
        common: &mut Common,
    ) -> Result<()> {
        match followed {
            _ if self.phase != Phase::Asked(turn) => {}
            Ok(Followed { columns, at }) => {
                self.phase = Phase::Waiting(at);
                self.take_columns(&columns, common);
            }
            Err(problem) => self.stop_now(problem, common)?,
        }
        Ok(())
    }

    pub fn take_rows(
        &mut self,
        rows: &Rows,
        range: Range<usize>,
        marks: Vec<Mark>,
        common: &mut Common,
    ) -> Result<()> {
        let is_live = self.phase == Phase::Live;
        let is_spooled = self.copy.as_ref().is_some_and(|copy| match copy.stage {
            Stage::Reading { .. } | Stage::Read { .. } => true,
            Stage::Settling { .. } => !is_live,
            Stage::Asked(_) | Stage::Failed { .. } => false,
        });
        if !is_live && !is_spooled {
            return Ok(());
        }
        let (start, length) = (range.start, range.len());
        let cells = Vec::from_iter(rows.columns.iter().map(|it| it.slice(start, length)));
        let fitted =
            self.fit(self.shape(), common).apply(&cells, |row| is_live || !marks[row].in_copy)?;
        let unfit = fitted.unfit.iter().filter(|&&row| is_new(marks[row].kind)).count() as u64;
        let refused = fitted.refused.map(|(row, problem)| (marks[row], problem));
        let mut changes = Changes::whole(marks, fitted.columns);
        for (absent, rows) in changes.absent.iter_mut().zip(&rows.absent) {
            *absent = rows.as_ref().map(|rows| rows.slice(start, length));
        }
        if let Some(copy) = self.copy.as_mut().filter(|_| is_spooled) {
            let lacked = BooleanArray::from_iter(changes.marks.iter().map(|it| Some(!it.in_copy)));
            copy.spool.push(&changes.filter(&lacked)?)?;
            copy.unfit += unfit;
        }
        if is_live {
            self.log.hold(changes);
            self.unfit += unfit;
        }
        refused.map_or(Ok(()), |(mark, problem)| self.stop_at(mark, problem, common))
    }

    /// Takes any change but rows.
    pub fn take(&mut self, change: &Change, common: &mut Common) -> Result<()> {
        if !matches!(self.phase, Phase::Waiting(_) | Phase::Live) {
            return Ok(());
        }
        self.was_truncated |= matches!(change, Change::Truncate(_));
        match change {
            Change::Truncate(cause) | Change::Clear(cause, _) if !cause.in_copy => {
                self.restart_copy(cause);
            }
            Change::Reshape(reshape) => self.restart_copy(&reshape.transaction),
            _ => {}
        }
        match change {
            Change::Truncate(_) if self.phase == Phase::Live => self.delete_all(None, common),
            Change::Clear(_, of) if self.phase == Phase::Live => self.delete_all(Some(of), common),
            Change::Reshape(reshape) => self.reshape(reshape, common),
            Change::Stop(_, problem) => self.stop_in_transaction(problem.clone(), common),
            Change::Truncate(_) | Change::Clear(..) | Change::Rows(_) => Ok(()),
        }
    }

    /// Encodes the rows that are held, which stops the table if one can't be completed.
    pub fn encode(&mut self, common: &mut Common) -> Result<()> {
        let Self { log, orders, steps, .. } = self;
        let Some(shape) = orders.shapes.0.last() else { return Ok(()) };
        let needs_old_rows = !common.definition.changes_only && !common.replays;
        let lost = log.encode(shape, needs_old_rows, || stored(orders, steps, common))?;
        let Some(lost) = lost else { return Ok(()) };
        let problem = lost_value(&orders.selection.from, shape, lost);
        self.stop_at(lost.mark, problem, common)
    }

    /// Hands over all that it has for a commit.
    pub fn seal(&mut self, common: &mut Common) -> Result<Option<Sealed>> {
        if self.log.lacks_values() || self.log.watched.is_some() {
            self.encode(common)?;
        }
        if self.log.watched.is_some() {
            self.log.close()?;
        }
        let stop = self.steps.pop_if(|step| matches!(step, TableStep::Stop { .. }));
        let mut steps = take(&mut self.steps);
        steps.extend(self.copy.as_mut().and_then(Copy::progress).map(TableStep::Copying));
        steps.extend((self.unfit > 0).then(|| TableStep::Unfit(take(&mut self.unfit))));
        let log = Some(self.log.hand_over()).filter(|log| !log.is_empty());
        let log = log.map(|log| (log, self.shape().clone()));
        let update = TableUpdate { capture: self.orders.capture, epoch: self.epoch(), steps };
        let has_news = !update.steps.is_empty() || log.is_some() || stop.is_some();
        Ok(has_news.then_some(Sealed { update, log, stop }))
    }

    /// It has one from the moment that it is followed.
    fn shape(&self) -> &Shape {
        &self.orders.shapes.0[self.orders.shapes.0.len() - 1]
    }

    fn name(&self) -> &str {
        &self.orders.selection.target
    }

    fn fit<'a>(&'a self, shape: &'a Shape, common: &Common) -> Fit<'a> {
        let (unfit_as_null, zone) = (common.definition.unfit_as_null, common.context.timezone);
        Fit { table: &self.orders.selection.from, shape, unfit_as_null, zone }
    }

    /// Adds a step that can't be taken back without all else since the last commit.
    fn step(&mut self, step: TableStep, common: &Common) {
        self.log.bind_to(common.sequence.transaction);
        self.steps.push(step);
    }

    /// Its rows now, unless it has stopped in finding them.
    fn state(&mut self, common: &mut Common) -> Result<Option<State>> {
        self.encode(common)?;
        if self.phase == Phase::Stopped {
            return Ok(None);
        }
        let mut state = stored(&self.orders, &self.steps, common)?;
        self.log.add_to(&mut state)?;
        Ok(Some(state))
    }

    /// Logs one of many pieces that don't come from the reader.
    fn log_in_bulk(&mut self, changes: Changes, common: &mut Common) -> Result<()> {
        if self.phase == Phase::Live {
            self.log.hold(changes);
        }
        if self.log.held_bytes() >= BULK_BYTES { self.encode(common) } else { Ok(()) }
    }

    /// Deletes the rows of one shard, or all.
    fn delete_all(&mut self, shard: Option<&Shard>, common: &mut Common) -> Result<()> {
        let Some(state) = self.state(common)? else { return Ok(()) };
        let mut rows = 0;
        for batch in state.rows()? {
            let batch = match shard {
                Some(shard) => rows_of(shard, &batch?)?,
                None => batch?,
            };
            if batch.num_rows() == 0 {
                continue;
            }
            rows += batch.num_rows() as u64;
            let marks = common.sequence.mark(vec![RowKind::Delete; batch.num_rows()]).collect();
            self.log_in_bulk(Changes::whole(marks, batch.columns().to_vec()), common)?;
        }
        let name = shard.map_or_else(|| self.name().into(), Shard::to_string);
        let rows = count(rows, "row");
        common
            .events
            .push(LogEntry::info(format!("`{name}` was truncated, which deleted {rows}.")));
        self.log.close()
    }
}

/// A merged table's first columns tell each row's origin.
fn rows_of(shard: &Shard, batch: &RecordBatch) -> Result<RecordBatch> {
    let is_its = |row| {
        let mut origin = batch.columns().iter().zip(shard.origin());
        Some(origin.all(|(values, own)| values.as_string::<i32>().value(row) == own))
    };
    filter_record_batch(batch, &(0..batch.num_rows()).map(is_its).collect()).or_internal()
}

/// A table's state without the changes since the last commit, but with all its shapes.
fn stored(orders: &TableOrders, steps: &[TableStep], common: &mut Common) -> Result<State> {
    let TableOrders { capture, shapes, selection, .. } = orders;
    for step in steps {
        if let TableStep::Start { base, record, .. } = step {
            let shape = shapes.0.partition_point(|shape| shape.record < *record) - 1;
            let folder = Folder::Table(orders.base);
            let start = Start { folder, shape, record: *record, files: base.clone() };
            return Ok(State::new(&common.bench, &selection.target, shapes.clone(), start));
        }
    }
    common.commits.wait()?;
    let reading = common.context.host.read_capture(*capture, Facet::State, CaptureMoment::Latest);
    let files = Handle::current().block_on(reading)?;
    let mut state = State::of(&common.bench, &files);
    shapes.0.iter().skip(files.shapes.0.len()).for_each(|shape| state.add_shape(shape.clone()));
    Ok(state)
}
