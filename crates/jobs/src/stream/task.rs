//! Work in the background, for a thread that blocks.

use headrace_api::{Result, problem::OrInternal};
use tokio::{runtime::Handle, task::JoinHandle};
use tokio_util::task::TaskTracker;

/// If this is dropped the work goes on, and its outcome is dropped too.
pub struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(
        all: &TaskTracker,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        Self(all.spawn(work))
    }

    pub fn on_thread(all: &TaskTracker, work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self(all.spawn_blocking(work))
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_finished()
    }

    pub fn wait(self) -> Result<T> {
        Handle::current().block_on(self.outcome())
    }

    pub async fn outcome(self) -> Result<T> {
        self.0.await.or_internal()?
    }
}
