//! Calling an object store from code that blocks.

use std::{
    io,
    sync::{LazyLock, mpsc},
    thread,
};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

/// Their work is mostly the signing of uploads.
const MOST_THREADS: usize = 4;

/// The runtime that owns every connection to a store. No job's work runs there, so a request goes
/// on however busy or blocked its caller's threads are. It starts at the first call.
pub fn io() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(cores.min(MOST_THREADS)).thread_name("store").enable_all();
        builder.build().expect("threads can be started")
    });
    RUNTIME.handle()
}

/// Blocks until the call has ended. Unlike `block_on`, it may be used on a runtime's thread.
pub fn wait<T: Send + 'static>(
    call: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    let (sender, outcome) = mpsc::sync_channel(1);
    io().spawn(async move { sender.send(call.await).ok() });
    outcome.recv().map_err(|_| io::Error::other("a call to the store has crashed"))?
}

/// A call that goes on beside its caller, and is given up when this is dropped.
pub(super) struct Underway(AbortOnDropHandle<io::Result<()>>);

impl Underway {
    pub fn start(call: impl Future<Output = io::Result<()>> + Send + 'static) -> Self {
        Self(AbortOnDropHandle::new(io().spawn(call)))
    }

    pub async fn ended(self) -> io::Result<()> {
        self.0.await?
    }
}
