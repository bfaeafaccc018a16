//! Idle runners, so that a job seldom waits for a process to start.

use std::{
    io,
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant},
};

use tokio::{sync::Notify, time::timeout};

use super::{Setup, child::Runner, lock};

/// An idle runner is let go after this, unless it is the last.
const SPARE_FOR: Duration = Duration::from_secs(30);

pub(super) struct Reserve {
    pub setup: Setup,
    /// Where runners get their folders.
    scratch: PathBuf,
    /// Each with when it became so, the latest last.
    idle: Mutex<Vec<(Runner, Instant)>>,
    one_taken: Notify,
}

impl Reserve {
    pub fn new(setup: Setup, scratch: PathBuf) -> Self {
        Self { setup, scratch, idle: Mutex::default(), one_taken: Notify::new() }
    }

    /// Never returns.
    pub async fn keep_one_ready(&self) {
        loop {
            for runner in self.take_spares() {
                runner.end().await;
            }
            if lock(&self.idle).is_empty() {
                match Runner::start(&self.setup, &self.scratch).await {
                    // One that has worked is warmer, and is taken before it.
                    Ok(runner) => lock(&self.idle).insert(0, (runner, Instant::now())),
                    Err(cause) => tracing::error!("A runner could not be started: {cause}"),
                }
            }
            timeout(Duration::from_secs(1), self.one_taken.notified()).await.ok();
        }
    }

    /// The idle runners that have died, or have long not been needed.
    fn take_spares(&self) -> Vec<Runner> {
        let mut idle = lock(&self.idle);
        let mut left = idle.len();
        let is_spare = |(runner, since): &mut (Runner, Instant)| {
            let is_spare = !runner.is_alive() || (left > 1 && since.elapsed() > SPARE_FOR);
            left -= usize::from(is_spare);
            is_spare
        };
        idle.extract_if(.., is_spare).map(|(runner, _)| runner).collect()
    }

    /// An idle runner, or else a new one.
    pub async fn take(&self) -> io::Result<Runner> {
        loop {
            let next = lock(&self.idle).pop();
            self.one_taken.notify_one();
            let Some((mut runner, _)) = next else {
                return Runner::start(&self.setup, &self.scratch).await;
            };
            if runner.is_alive() {
                return Ok(runner);
            }
            runner.end().await;
        }
    }

    pub fn put_back(&self, runner: Runner) {
        lock(&self.idle).push((runner, Instant::now()));
    }

    pub async fn end_all(&self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        for (runner, _) in idle {
            runner.end().await;
        }
    }
}
