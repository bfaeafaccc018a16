//! A job's calls to the server, which ride out a server that dies or freezes behind a balancer.

use std::time::{Duration, Instant};

use headrace_api::{Endpoint, Problem, ProblemKind, Result, Uuid};
use headrace_client::{Client, Failure};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Setup;

/// Between two tries. A server that is back waits three seconds for leases to be renewed.
pub(super) const PAUSE: Duration = Duration::from_millis(250);
/// By then a lease has run out, and the job may be running elsewhere.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// The longest that the server holds a call back until it has something to say.
const LONGEST_POLL: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Line {
    /// Has the job's lease as its token.
    pub client: Client,
    /// How long a first try may take. A server's own runner has no other server to turn to.
    first_wait: Duration,
    stop: CancellationToken,
}

impl Line {
    pub fn new(client: Client, setup: &Setup, stop: CancellationToken) -> Self {
        let first_wait = match setup.worker {
            Some(_) => (setup.lease / 6).max(Duration::from_secs(1)),
            None => Duration::MAX,
        };
        Self { client, first_wait, stop }
    }

    /// Repeats a call until it is answered or the job is stopped. It takes effect once.
    pub async fn call<E: Endpoint>(&self, request: &E) -> Result<E::Response> {
        self.call_within(self.first_wait, request).await
    }

    /// The same, for a call that the server may hold back.
    pub async fn poll<E: Endpoint>(&self, request: &E) -> Result<E::Response> {
        self.call_within(self.first_wait.saturating_add(LONGEST_POLL), request).await
    }

    async fn call_within<E: Endpoint>(&self, wait: Duration, request: &E) -> Result<E::Response> {
        // The heartbeat gives up first, which has the job retried rather than failed.
        let goes_on = |failing: Duration| failing < PATIENCE * 2 && !self.stop.is_cancelled();
        self.repeat(request, wait, goes_on).await.map_err(as_problem)
    }

    /// For what has to be said even of a job that is stopped.
    pub(super) async fn insist<E: Endpoint>(&self, request: &E) -> Result<E::Response, Failure> {
        self.repeat(request, self.first_wait, |failing| failing < PATIENCE).await
    }

    /// For a stream's changes. If there is no reply, its next job finds out what was stored.
    pub async fn once<E: Endpoint>(&self, request: &E) -> Result<E::Response> {
        let wait = self.first_wait.saturating_mul(6).max(LONGEST_POLL);
        within(wait, self.client.attempt(request, None)).await.map_err(as_problem)
    }

    /// `goes_on` is told for how long the call has been failing.
    async fn repeat<E: Endpoint>(
        &self,
        request: &E,
        mut wait: Duration,
        goes_on: impl Fn(Duration) -> bool,
    ) -> Result<E::Response, Failure> {
        let (call, mut first_failure) = (Uuid::from_u128(rand::random()), None);
        loop {
            let began = Instant::now();
            let outcome = within(wait, self.client.attempt(request, Some(call))).await;
            if !matches!(outcome, Err(Failure::Unanswered(_)))
                || !goes_on(first_failure.get_or_insert_with(Instant::now).elapsed())
            {
                return outcome;
            }
            // The server may be slow rather than gone.
            if began.elapsed() >= wait {
                wait = wait.saturating_mul(2);
            }
            sleep(PAUSE).await;
        }
    }
}

fn as_problem(failure: Failure) -> Problem {
    match failure {
        Failure::Refused(problem) => problem,
        Failure::Unanswered(problem) => Problem { kind: ProblemKind::Interrupted, ..problem },
    }
}

pub(super) async fn within<T>(
    wait: Duration,
    attempt: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(wait, attempt).await.unwrap_or_else(|_| {
        let message = format!("The server gave no reply within {} s.", wait.as_secs());
        Err(Failure::Unanswered(Problem::unavailable(message)))
    })
}

/// A time in which no server answers a pool. The log has its beginning and its end.
#[derive(Default)]
pub struct Outage {
    since: Option<Instant>,
}

impl Outage {
    /// Waits until it is time for the next try.
    pub async fn pause(&mut self, problem: &Problem) {
        if self.since.is_none() {
            tracing::warn!("Waiting for the server: {problem}");
        }
        self.since.get_or_insert_with(Instant::now);
        sleep(PAUSE).await;
    }

    pub fn is_too_long(&self) -> bool {
        self.since.is_some_and(|since| since.elapsed() > PATIENCE)
    }

    pub fn end(&mut self) {
        if self.since.take().is_some() {
            tracing::info!("The server answers again.");
        }
    }
}
