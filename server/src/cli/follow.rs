//! Following a run or a query to its end, and stopping it on Ctrl-C.

use std::process;

use headrace_api::{Endpoint, Result, problem::OrInternal};
use headrace_client::Client;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

use super::{
    outage::{States, insist},
    output::note,
};

/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Takes over Ctrl-C and SIGTERM. Make one before starting the work, so that none is missed.
pub struct Follower {
    interrupted: oneshot::Receiver<()>,
}

impl Follower {
    pub fn new() -> Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt()).or_internal()?;
        let mut terminate = signal(SignalKind::terminate()).or_internal()?;
        let mut signalled = async move || {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        };
        let (sender, interrupted) = oneshot::channel();
        // A second signal, or one that comes once the work has ended, ends the process as usual.
        tokio::spawn(async move {
            signalled().await;
            if sender.send(()).is_ok() {
                signalled().await;
            }
            process::exit(INTERRUPTED);
        });
        Ok(Self { interrupted })
    }

    /// Shows each state to `has_ended` until that is true, and gives the last.
    pub async fn follow<W: Endpoint>(
        mut self,
        client: &Client,
        watch: W,
        stop: impl Endpoint,
        mut has_ended: impl AsyncFnMut(&W::Response) -> Result<bool>,
    ) -> Result<W::Response> {
        let mut states = States::of(client, watch);
        loop {
            tokio::select! {
                state = states.next() => {
                    let state = state?;
                    if has_ended(&state).await? {
                        return Ok(state);
                    }
                }
                _ = &mut self.interrupted, if !self.interrupted.is_terminated() => {
                    note("Stopping. Press Ctrl-C again to leave without waiting.");
                    // It may have ended meanwhile, which the next state will tell.
                    if let Err(problem) = insist(client, &stop).await {
                        note(problem.to_string());
                    }
                }
            }
        }
    }
}
