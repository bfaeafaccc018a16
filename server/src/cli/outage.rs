//! Waiting out a server or a database that is away, for commands that follow work under way.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream::BoxStream};
use headrace_api::{Endpoint, Problem, ProblemKind, Result, server::STORE_UNREACHABLE};
use headrace_client::{Client, Failure};
use tokio::time::sleep;

use super::output::note;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Outage {
    since: Option<Instant>,
}

impl Outage {
    /// Waits until it is time for the next try, or gives up.
    async fn pause(&mut self, problem: Problem) -> Result<()> {
        if self.since.is_none() {
            note(format!("{} Trying again for a minute.", problem.message));
        }
        if self.since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(problem.fix("Look the outcome up once the server is back."));
        }
        sleep(PAUSE).await;
        Ok(())
    }
}

/// For a request that does no harm if it takes effect twice.
pub async fn insist<E: Endpoint>(client: &Client, request: &E) -> Result<E::Response> {
    let mut outage = Outage::default();
    loop {
        match client.attempt(request, None).await {
            Ok(reply) => return Ok(reply),
            Err(Failure::Refused(problem)) => return Err(problem),
            Err(Failure::Unanswered(problem)) => outage.pause(problem).await?,
        }
    }
}

/// The responses to a `GET` as they change, from whichever server answers.
pub struct States<'a, W: Endpoint> {
    client: &'a Client,
    request: W,
    events: Option<BoxStream<'static, Result<W::Response>>>,
    outage: Outage,
}

impl<'a, W: Endpoint> States<'a, W> {
    pub fn of(client: &'a Client, request: W) -> Self {
        Self { client, request, events: None, outage: Outage::default() }
    }

    /// A state may come twice. Dropping the wait loses none.
    pub async fn next(&mut self) -> Result<W::Response> {
        loop {
            match self.next_event().await {
                Err(it)
                    if it.kind == ProblemKind::Unavailable || it.message == STORE_UNREACHABLE =>
                {
                    self.events = None;
                    self.outage.pause(it).await?;
                }
                state => {
                    self.outage = Outage::default();
                    return state;
                }
            }
        }
    }

    async fn next_event(&mut self) -> Result<W::Response> {
        let events = match &mut self.events {
            Some(events) => events,
            none => none.insert(self.client.watch(&self.request).await?.boxed()),
        };
        let closed = || Problem::unavailable("The server closed the connection before the end.");
        events.next().await.ok_or_else(closed)?
    }
}
