//! When to stop waiting for a source.

use std::time::Duration;

use headrace_api::{Problem, Result, words::duration};
use tokio_util::sync::CancellationToken;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this much quiet, TCP starts to ask whether the other machine is still there.
pub(crate) const KEEPALIVE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub struct Control {
    /// Once cancelled, work at the source is ended and calls return `Problem::cancelled`.
    pub stop: CancellationToken,
    /// How long a source may send nothing before it counts as gone.
    pub patience: Duration,
}

impl Control {
    /// Waits for a step, unless told to stop or out of patience first.
    pub(crate) async fn wait<T>(&self, source: &str, step: impl Future<Output = T>) -> Result<T> {
        let step = tokio::time::timeout(self.patience, step);
        let outcome = self.stop.run_until_cancelled(step).await.ok_or_else(Problem::cancelled)?;
        outcome.map_err(|_| self.silence(source))
    }

    pub(crate) fn silence(&self, source: &str) -> Problem {
        let patience = duration(self.patience.as_millis() as u64);
        Problem::interrupted(format!("The data source `{source}` sent nothing for {patience}."))
            .fix("Check the network and the load on its server, then try again.")
            .field("source")
    }
}
