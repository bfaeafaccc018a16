//! Whether the server takes work, and stopping it without cutting work short.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::State, http::StatusCode, serve::ListenerExt};
use clap::Args;
use headrace_api::{Result, problem::OrInternal};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{logging, serve::Server};

/// How long the requests under way have, once the server accepts no more.
const LAST_REQUESTS: Duration = Duration::from_secs(10);

#[derive(Args)]
#[group(id = "shutdown")]
pub struct Options {
    /// How long the server's own jobs have to finish when it is told to stop
    #[arg(long, env = "HEADRACE_SHUTDOWN_TIMEOUT", value_name = "SECONDS", default_value_t = 30)]
    shutdown_timeout: u32,
    /// How long it goes on answering at least, so that a load balancer sees that it is not ready
    #[arg(long, env = "HEADRACE_SHUTDOWN_DELAY", value_name = "SECONDS", default_value_t = 0)]
    shutdown_delay: u32,
}

#[derive(Default)]
pub struct Lifecycle {
    draining: CancellationToken,
    closing: CancellationToken,
}

impl Lifecycle {
    /// Cancelled when the server takes no more requests. Whatever only waits has to end then.
    /// Cancelling the token that this gives closes nothing.
    pub fn closing(&self) -> CancellationToken {
        self.closing.child_token()
    }
}

/// `GET /readyz`
pub async fn readiness(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    if server.lifecycle.draining.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "stopping\n");
    }
    match server.control.store.is_reachable().await {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the metadata store is out of reach\n"),
    }
}

/// Takes over SIGTERM and Ctrl-C. Make it before saying that the server is ready.
pub struct Shutdown {
    options: Options,
    terminate: Signal,
    interrupt: Signal,
}

impl Shutdown {
    pub fn new(options: Options) -> Result<Self> {
        let terminate = signal(SignalKind::terminate()).or_internal()?;
        let interrupt = signal(SignalKind::interrupt()).or_internal()?;
        Ok(Self { options, terminate, interrupt })
    }

    /// Answers requests until a signal has come and the work under way has ended. After a second
    /// signal it returns at once, which is as safe as a crash.
    pub async fn serve(
        mut self,
        listener: TcpListener,
        app: Router,
        server: &Server,
    ) -> Result<()> {
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let served = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(server.lifecycle.closing().cancelled_owned());
        let [delay, patience] = [self.options.shutdown_delay, self.options.shutdown_timeout]
            .map(|seconds| Duration::from_secs(seconds.into()));
        let stopped = async {
            self.signalled().await;
            tokio::select! {
                () = wind_down(server, delay, patience) => {}
                () = self.signalled() => {}
            }
        };
        tokio::select! {
            served = served => served.or_internal(),
            () = stopped => Ok(()),
        }
    }

    async fn signalled(&mut self) {
        tokio::select! { _ = self.terminate.recv() => {}, _ = self.interrupt.recv() => {} }
    }
}

/// Jobs commit through HTTP, so they come first. Returns only if requests outstay their time.
async fn wind_down(server: &Server, delay: Duration, patience: Duration) {
    server.lifecycle.draining.cancel();
    logging::announce(format!(
        "Headrace is stopping. Its jobs have {} s to finish, and a second signal stops it at once.",
        patience.as_secs()
    ));
    let (drained, ()) = tokio::join!(timeout(patience, server.runners.drain()), sleep(delay));
    if drained.is_err() {
        tracing::warn!("Jobs were still running after --shutdown-timeout, and are interrupted.");
    }
    server.lifecycle.closing.cancel();
    sleep(LAST_REQUESTS).await;
}
