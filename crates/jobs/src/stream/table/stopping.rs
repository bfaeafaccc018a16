//! Stops one table, with whole transactions only.

use headrace_api::{
    Problem, Result, Timestamp,
    job::{LogEntry, TableStep},
};

use super::{Common, Mark, Phase, Table};

impl Table {
    /// Stops at a boundary.
    pub(super) fn stop_now(&mut self, problem: Problem, common: &mut Common) -> Result<()> {
        self.stop(common.sequence.transaction + 1, common.sequence.time, problem, common)
    }

    pub(super) fn stop_in_transaction(
        &mut self,
        problem: Problem,
        common: &mut Common,
    ) -> Result<()> {
        self.stop(common.sequence.transaction, common.sequence.time, problem, common)
    }

    pub(super) fn stop_at(
        &mut self,
        row: Mark,
        problem: Problem,
        common: &mut Common,
    ) -> Result<()> {
        let at = Timestamp::from_timestamp_micros(row.micros).unwrap_or(common.commits.watermark);
        self.stop(row.transaction, at, problem, common)
    }

    /// Keeps the transactions before this one, or else what the last commit has.
    fn stop(
        &mut self,
        transaction: u64,
        mut at: Timestamp,
        problem: Problem,
        common: &mut Common,
    ) -> Result<()> {
        self.drop_copy();
        if self.log.take_back(transaction) {
            self.encode(common)?;
        } else {
            drop(self.log.hand_over());
            (self.steps, self.unfit, at) = (Vec::new(), 0, common.commits.watermark);
        }
        // An earlier transaction may just have stopped it.
        if self.phase != Phase::Stopped {
            let message = format!("`{}` has stopped. {}", self.name(), problem.message);
            common.events.push(LogEntry::warn(message));
            self.steps.push(TableStep::Stop { at, problem });
            (self.phase, self.awaited_commit) = (Phase::Stopped, common.commits.begun + 1);
        }
        Ok(())
    }
}
