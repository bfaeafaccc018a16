//! Takes a table through a copy, which ends in its base, a resync or a verification.

use std::mem::replace;

use headrace_api::{
    Problem, ProblemKind, Result, Timestamp,
    job::{DataFile, LogEntry, TableStep, VerifyOrder},
    run::Level,
    stream::TableComparison,
    words::{count, grouped},
};
use headrace_connect::{Extent, Parallelism, Scan, changes::Transaction};
use headrace_warehouse::capture::{Diff, Workbench};

use super::{Common, Phase, Table};
use crate::stream::{
    changes::Changes,
    copy::{Copied, Copy, Load, Stage},
    log::row_kind,
    reader::{Request, Turn, ends_job},
    setbacks::Setbacks,
    settle::{Compared, Outcome, Settled, Settling},
    spool::Spool,
    task::Task,
};

const MOST_REPAIR_ROUNDS: u32 = 3;

impl Table {
    pub fn order_verification(&mut self, order: Option<VerifyOrder>) {
        if replace(&mut self.orders.verify, order) != order && self.phase == Phase::Live {
            self.drop_copy();
        }
    }

    pub fn scanned(&mut self, turn: Turn, scan: Result<Scan>, common: &mut Common) {
        let is_awaited = |copy: &mut Copy| matches!(copy.stage, Stage::Asked(it) if it == turn);
        let Some(mut copy) = self.copy.take_if(is_awaited) else { return };
        match scan.and_then(|scan| self.checked(scan)) {
            Ok(Scan { splits, extent, notes, .. }) => {
                common.events.extend(notes.into_iter().filter(|note| note.level != Level::Info));
                if let Extent::Rows(rows) = extent {
                    copy.expected = Some(rows);
                }
                let table = (self.orders.selection.from.clone(), self.shape().clone());
                let base = (!self.orders.has_started).then_some(self.orders.base);
                copy.read(splits, table, base, common);
            }
            Err(problem) => copy.stage = Stage::Failed { problem, probe: common.probe() },
        }
        self.copy = Some(copy);
    }

    /// The one that it has yet to answer.
    pub(super) fn verification(&self) -> Option<VerifyOrder> {
        self.orders.verify.filter(|order| Some(order.id) != self.verified)
    }

    pub(super) fn drop_copy(&mut self) {
        (self.copy, self.log.watched) = (None, None);
    }

    /// After a truncation or a new shape, a copy that has begun no longer adds up to the table.
    pub(super) fn restart_copy(&mut self, cause: &Transaction) {
        if self.copy.as_ref().is_none_or(|copy| matches!(copy.stage, Stage::Asked(_))) {
            return;
        }
        // One from before the copy is part of a backlog, which ends.
        if !cause.in_copy {
            self.setbacks.changed(&self.orders.selection.from);
        }
        self.drop_copy();
    }

    pub(super) fn advance_copy(&mut self, load: &mut Load, common: &mut Common) -> Result<()> {
        if common.replays && self.phase == Phase::Live {
            let problem = Problem::invalid("A queue keeps no state to compare with.")
                .fix("A live table has each of its messages once, and needs no resync.");
            return self.fail_copy(problem, common);
        }
        let Some(mut copy) = self.copy.take() else {
            if let Some(problem) = self.setbacks.verdict.take() {
                return self.fail_copy(problem, common);
            }
            if !self.setbacks.is_paused() && load.admit_copy(&common.definition) {
                let turn = common.next_turn(self.orders.capture);
                let most = Parallelism::up_to(common.definition.copy_readers as usize);
                common.request(Request::Copy(turn, most));
                self.copy = Some(Copy::new(turn, common));
            }
            return Ok(());
        };
        copy.stage = match copy.stage {
            Stage::Reading { task, .. } if task.has_ended() => match task.wait() {
                Ok(copied) => Stage::Read { copied, probe: common.probe() },
                Err(problem) if problem.kind == ProblemKind::Interrupted => {
                    self.setbacks.interrupted(&self.orders.selection.from, &problem);
                    let (name, cause) = (self.name(), problem.message);
                    let message = format!("The copy of `{name}` was interrupted. {cause}");
                    common.events.push(LogEntry::warn(message));
                    return Ok(());
                }
                Err(problem) if ends_job(&problem) => return Err(problem),
                Err(problem) => Stage::Failed { problem, probe: common.probe() },
            },
            Stage::Failed { problem, probe } if probe <= common.probes_passed => {
                return self.fail_copy(problem, common);
            }
            Stage::Read { copied, probe }
                if probe <= common.probes_passed
                    && !self.orders.has_started
                    && copy.spool.is_empty() =>
            {
                let (outcome, unfit) = (Outcome::Base(copied.files), copied.unfit);
                let at = common.sequence.time;
                return self.publish(Settled { outcome, unfit }, at, copy.spool, common);
            }
            Stage::Read { copied, probe }
                if probe <= common.probes_passed && load.admit_settling() =>
            {
                let spool = replace(&mut copy.spool, Spool::new(&common.context));
                let bench = Workbench { stop: copy.stop.clone(), ..common.bench.clone() };
                let Some(task) = self.settle(bench, copied, spool, common)? else { return Ok(()) };
                Stage::Settling { task, at: common.sequence.time }
            }
            Stage::Settling { task, at } if task.has_ended() => {
                return match task.wait() {
                    Ok(Settled { outcome, unfit }) => {
                        let settled = Settled { outcome, unfit: unfit + copy.unfit };
                        self.publish(settled, at, copy.spool, common)
                    }
                    Err(problem) if ends_job(&problem) => Err(problem),
                    Err(problem) => self.fail_copy(problem, common),
                };
            }
            stage => stage,
        };
        self.copy = Some(copy);
        Ok(())
    }

    /// Makes it live for the states after `at`. The base counts only if it has none yet.
    pub(super) fn go_live(&mut self, base: Vec<DataFile>, at: Timestamp, common: &mut Common) {
        self.tell_shapes(common);
        let step = if replace(&mut self.orders.has_started, true) {
            TableStep::Resume { at }
        } else {
            TableStep::Start { base, record: common.sequence.next_record(), at }
        };
        self.step(step, common);
        (self.phase, self.copy) = (Phase::Live, None);
    }

    fn checked(&self, scan: Scan) -> Result<Scan> {
        if self.has_columns(&scan.columns) {
            return Ok(scan);
        }
        let table = &self.orders.selection.from;
        Err(Problem::conflict(format!(
            "The columns of `{table}` have changed at the source, and its log doesn't tell how."
        ))
        .fix("Resync the table."))
    }

    /// Starts to work out the source's state at this boundary, unless the table stops.
    fn settle(
        &mut self,
        bench: Workbench,
        copied: Copied,
        spool: Spool,
        common: &mut Common,
    ) -> Result<Option<Task<Settled>>> {
        let warehouse = if self.orders.has_started { self.state(common)? } else { None };
        if self.phase == Phase::Stopped {
            return Ok(None);
        }
        if self.phase == Phase::Live && self.verification().is_some_and(|order| order.repair) {
            self.log.watched = Some(Vec::new());
        }
        let (table, shape) = (self.orders.selection.from.clone(), self.shape().clone());
        let replay_after =
            (common.replays && !self.was_truncated).then_some(common.sequence.record);
        let zone = common.context.timezone;
        let settling = Settling { bench, table, shape, copied, spool, replay_after, zone };
        Ok(Some(Task::on_thread(&common.tasks, move || settling.run(warehouse))))
    }

    /// `settled` is of the watermark `at`, and `later` has the changes since if the table is not
    /// live. All is logged as of now, so that no time in the log falls.
    fn publish(
        &mut self,
        Settled { outcome, unfit }: Settled,
        at: Timestamp,
        later: Spool,
        common: &mut Common,
    ) -> Result<()> {
        self.setbacks = Setbacks::default();
        let news = match outcome {
            Outcome::Compared(compared) if self.phase == Phase::Live => {
                return self.finish_verification(*compared, at, common);
            }
            Outcome::Compared(compared) => {
                self.go_live(Vec::new(), common.sequence.time, common);
                self.mend(&compared.diff, common)?;
                format!("is resynced: {}", differing(&compared.diff.comparison(at)))
            }
            Outcome::Base(base) => {
                let rows = base.files.iter().map(|file| file.rows).sum();
                self.go_live(base.publish(), common.sequence.time, common);
                format!("is copied, with {}", count(rows, "row"))
            }
        };
        common.events.push(LogEntry::info(format!("`{}` {news}.", self.name())));
        self.unfit += unfit;
        let mut later = later.replay()?;
        while let Some(changes) = later.next(&mut common.sequence)? {
            self.log_in_bulk(changes, common)?;
        }
        self.log.close()
    }

    fn finish_verification(
        &mut self,
        mut compared: Compared,
        at: Timestamp,
        common: &mut Common,
    ) -> Result<()> {
        self.encode(common)?;
        self.log.close()?;
        let later = self.log.watched.take();
        let order = self.verification().filter(|_| self.phase == Phase::Live);
        let Some(VerifyOrder { id, .. }) = order else { return Ok(()) };
        let comparison = compared.diff.comparison(at);
        let mut news = format!("`{}` is verified: {}", self.name(), differing(&comparison));
        let mut changed_since = 0;
        if let Some(later) = later.filter(|_| comparison.differing() > 0) {
            changed_since = compared.diff.leave_out(self.log.place().folder, &later)?;
            self.mend(&compared.diff, common)?;
            self.log.close()?;
            news += &format!(", {} repaired", grouped(comparison.differing() - changed_since));
        }
        common.events.push(LogEntry::info(news + "."));
        self.verified = Some(id);
        self.step(TableStep::Verified { id, comparison, differences: compared.first }, common);
        self.follow_up_repair(changed_since, common);
        Ok(())
    }

    /// A row that changed during its repair was left out, and may still differ.
    fn follow_up_repair(&mut self, left_out: u64, common: &mut Common) {
        self.partial_repairs = if left_out == 0 { 0 } else { self.partial_repairs + 1 };
        if self.partial_repairs >= MOST_REPAIR_ROUNDS {
            self.partial_repairs = 0;
            common.events.push(LogEntry::warn(format!(
                "{} of `{}` changed during each repair, and may still differ. Repair it again when they rest.",
                count(left_out, "row"),
                self.name()
            )));
        } else if left_out > 0 {
            self.step(TableStep::Doubt, common);
        }
    }

    fn mend(&mut self, diff: &Diff, common: &mut Common) -> Result<()> {
        diff.changes(|kinds, columns| {
            let marks = common.sequence.mark(kinds.into_iter().map(row_kind)).collect();
            self.log_in_bulk(Changes::whole(marks, columns), common)
        })
    }

    fn fail_copy(&mut self, problem: Problem, common: &mut Common) -> Result<()> {
        self.drop_copy();
        self.setbacks = Setbacks::default();
        let order = self.verification().filter(|_| self.phase == Phase::Live);
        let Some(VerifyOrder { id, .. }) = order else { return self.stop_now(problem, common) };
        let message = format!("`{}` could not be verified. {}", self.name(), problem.message);
        common.events.push(LogEntry::warn(message));
        self.verified = Some(id);
        self.step(TableStep::NotVerified { id, problem }, common);
        Ok(())
    }
}

fn differing(comparison: &TableComparison) -> String {
    let (differing, rows) = (comparison.differing(), comparison.source_rows);
    format!("{} differed, beside {} at the source", count(differing, "row"), grouped(rows))
}
