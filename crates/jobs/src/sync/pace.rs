//! The rate limit that all of a job's readers share, and that its load keeps to.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use headrace_api::{Problem, Result, sync::Channel};
use headrace_connect::Batch;
use tokio_util::sync::CancellationToken;

use super::rows::slice;

/// A batch is handed on in parts that take about this long, and a stop is noticed as often.
const TICK: Duration = Duration::from_millis(100);
/// Time that was spent on other things is made up for, up to this much.
const CATCH_UP: Duration = Duration::from_millis(500);

pub struct Pace {
    /// 0 for no limit.
    rows_per_second: AtomicU64,
    bytes_per_second: Option<u64>,
    /// How many processes have an equal share of the limits.
    sharers: AtomicU32,
    /// The time by which the rows let through so far are due.
    due: Mutex<Instant>,
}

impl Pace {
    pub fn new(channel: &Channel) -> Self {
        let Channel { rows_per_second, bytes_per_second, .. } = *channel;
        let rows_per_second = AtomicU64::new(rows_per_second.unwrap_or(0));
        let (sharers, due) = (AtomicU32::new(1), Mutex::new(Instant::now()));
        Self { rows_per_second, bytes_per_second, sharers, due }
    }

    pub fn share_among(&self, processes: usize) {
        self.sharers.store(processes.max(1) as u32, Relaxed);
    }

    /// It holds for the readers that are at work too.
    pub fn set_rows_per_second(&self, rate: Option<u64>) {
        self.rows_per_second.store(rate.unwrap_or(0), Relaxed);
    }

    /// Hands the batch to `next` no sooner than the limits allow, and blocks meanwhile.
    pub fn pass(
        &self,
        mut batch: Batch,
        stop: &CancellationToken,
        mut next: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let parts = self.cost(&batch).div_duration_f64(TICK).ceil() as usize;
        if parts <= 1 || batch.rows <= 1 {
            self.wait_for(&batch, stop)?;
            return next(batch);
        }
        let step = batch.rows.div_ceil(parts);
        for start in (0..batch.rows).step_by(step) {
            let rejects = std::mem::take(&mut batch.rejects);
            let part = Batch { rejects, ..slice(&batch, start..batch.rows.min(start + step)) };
            self.wait_for(&part, stop)?;
            next(part)?;
        }
        Ok(())
    }

    /// Ends once the limits allow the whole batch.
    pub async fn turn(&self, batch: &Batch) {
        let due = self.book(batch, Instant::now());
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
        }
    }

    fn cost(&self, batch: &Batch) -> Duration {
        let time = |amount: usize, rate: Option<u64>| {
            rate.map_or(Duration::ZERO, |rate| {
                Duration::from_secs_f64(amount as f64 / rate.max(1) as f64)
            })
        };
        let rows = batch.rows + batch.rejects.len();
        let rows_per_second = Some(self.rows_per_second.load(Relaxed)).filter(|&rate| rate > 0);
        let alone = time(rows, rows_per_second).max(time(batch.bytes, self.bytes_per_second));
        alone * self.sharers.load(Relaxed)
    }

    /// Books the batch's time after that of all before it, and gives its end.
    fn book(&self, batch: &Batch, now: Instant) -> Instant {
        let mut due = self.due.lock().unwrap_or_else(PoisonError::into_inner);
        *due = (*due).max(now.checked_sub(CATCH_UP).unwrap_or(now)) + self.cost(batch);
        *due
    }

    fn wait_for(&self, batch: &Batch, stop: &CancellationToken) -> Result<()> {
        let due = self.book(batch, Instant::now());
        // A source may call this inside its own `block_on`, where the runtime can't be entered.
        while !stop.is_cancelled() {
            match due.saturating_duration_since(Instant::now()) {
                Duration::ZERO => return Ok(()),
                left => thread::sleep(left.min(TICK)),
            }
        }
        Err(Problem::cancelled())
    }
}

#[cfg(test)]
mod tests {
    use headrace_connect::Origin;

    use super::*;

    fn batch(rows: usize, bytes: usize) -> Batch {
        Batch { columns: Vec::new(), rows, bytes, origin: Origin::RowsFrom(1), rejects: Vec::new() }
    }

    #[test]
    fn the_stricter_limit_counts_and_a_pause_earns_little() {
        let limits = Channel {
            rows_per_second: Some(100),
            bytes_per_second: Some(1000),
            ..Channel::default()
        };
        let pace = Pace::new(&limits);
        let start = *pace.due.lock().unwrap();
        let due =
            |batch, now| (pace.book(&batch, start + Duration::from_secs(now)) - start).as_millis();
        assert_eq!(due(batch(50, 100), 0), 500);
        assert_eq!(due(batch(1, 2000), 0), 2500);
        assert_eq!(due(batch(100, 0), 60), 60_500);
        pace.share_among(3);
        assert_eq!(due(batch(100, 0), 60), 63_500);
    }
}
