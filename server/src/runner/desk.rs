//! Where a pool gets its jobs: from its own server directly, or over HTTP.

use std::time::Duration;

use headrace_api::{
    Endpoint, Problem, Result,
    worker::{ClaimJobs, Claimed, JoinGroup, Joined},
};
use headrace_client::{Client, Failure};
use headrace_control::{
    Control,
    workers::{self, WorkerPass},
};

use super::line::within;
use crate::http::Call;

/// How long a server may take over a reply, beyond the time for which a claim waits.
const TIME_TO_ANSWER: Duration = Duration::from_secs(5);

pub enum Desk {
    Own(Control),
    /// The client has the group's token.
    Remote(Client, JoinGroup),
}

/// A pool's place among the workers, from when it has joined.
#[derive(Clone)]
pub enum Post {
    Own(Control, WorkerPass),
    /// The client has the worker's key.
    Remote(Client, Joined),
}

impl Desk {
    pub async fn join(&self) -> Result<Post, Failure> {
        match self {
            Self::Own(control) => {
                let pass = workers::enlist_server(control, crate::cluster::host_name()).await;
                Ok(Post::Own(control.clone(), pass.map_err(Failure::Unanswered)?))
            }
            Self::Remote(client, request) => {
                let joined = within(TIME_TO_ANSWER * 4, client.attempt(request, None)).await?;
                Ok(Post::Remote(client.clone().with_token(joined.key.clone()), joined))
            }
        }
    }
}

impl Post {
    /// `service` is the function that serves the request.
    pub async fn call<E: Endpoint, F: Future<Output = Result<E::Response>>>(
        &self,
        service: impl FnOnce(Control, WorkerPass, E) -> F,
        request: E,
    ) -> Result<E::Response, Failure> {
        match self {
            Self::Own(control, pass) => Ok(service(control.clone(), *pass, request).await?),
            Self::Remote(client, joined) => {
                let patience = Duration::from_millis(joined.lease_ms) / 4 + TIME_TO_ANSWER;
                within(patience, client.attempt(&request, None)).await
            }
        }
    }
}

/// Serves a worker's claim for as long as the worker and this server stay.
pub async fn claim(
    control: Control,
    (pass, call): (WorkerPass, Call),
    request: ClaimJobs,
) -> Result<Claimed> {
    let closing = call.server.lifecycle.closing();
    tokio::select! {
        biased;
        claimed = workers::claim(control, pass, request) => claimed,
        // Jobs may have been given to it just now, so this is no empty reply.
        () = closing.cancelled() => Err(Problem::interrupted("The server is stopping.")),
        () = call.hung_up.cancelled() => Err(Problem::cancelled()),
    }
}
