//! Finding the member to talk to.
//!
//! Left to itself, the driver connects to whatever hosts a server names, and resolves them on its
//! own. So it is only ever given one way to one host, which the outbound rules have passed.

use std::time::Duration;

use futures::{StreamExt, stream::FuturesUnordered};
use headrace_api::{Problem, ProblemKind, Result, source::DatabaseConnection};
use mongodb::options::{ClientOptions, ServerAddress};
use tokio::time::{Instant, sleep};

use super::{
    bridge::Way,
    errors,
    server::{Hello, SELECTION_TIMEOUT, Server},
};

/// A replica set has no more.
const MOST_MEMBERS: usize = 50;
const PAUSE: Duration = Duration::from_millis(500);

impl Server {
    /// Asks these hosts at once, and then the one that they call primary. Waits out an election.
    pub(super) async fn find_primary(
        &self,
        hosts: &[DatabaseConnection],
        options: &ClientOptions,
    ) -> Result<(DatabaseConnection, Way)> {
        let deadline = Instant::now() + SELECTION_TIMEOUT;
        loop {
            match self.ask_around(hosts, options).await? {
                Some(primary) => return Ok(primary),
                None if Instant::now() >= deadline => return Err(errors::no_primary()),
                None => self.wait(sleep(PAUSE)).await?,
            }
        }
    }

    /// Gives nothing if members answer, and none of them is primary yet.
    async fn ask_around(
        &self,
        hosts: &[DatabaseConnection],
        options: &ClientOptions,
    ) -> Result<Option<(DatabaseConnection, Way)>> {
        let mut asked = hosts.to_vec();
        let mut answers: FuturesUnordered<_> =
            hosts.iter().map(|at| self.ask(at.clone(), options)).collect();
        let (mut has_answered, mut failures) = (false, Vec::<Problem>::new());
        while let Some(answer) = answers.next().await {
            match answer {
                Ok((at, way, hello)) if hello.is_primary => return Ok(Some((at, way))),
                Ok((_, _, hello)) => {
                    has_answered = true;
                    let named = hello.primary.and_then(|name| ServerAddress::parse(name).ok());
                    if let Some(at) = named.map(|host| self.at(&host))
                        && !asked.contains(&at)
                        && asked.len() < hosts.len() + MOST_MEMBERS
                    {
                        asked.push(at.clone());
                        answers.push(self.ask(at, options));
                    }
                }
                Err(problem) => failures.push(problem),
            }
        }
        // A host may be down during an election, but a denial or a wrong setting stays.
        failures.sort_by_key(|problem| problem.kind == ProblemKind::Interrupted);
        match failures.into_iter().next() {
            Some(problem) if !has_answered || problem.kind != ProblemKind::Interrupted => {
                Err(problem)
            }
            _ => Ok(None),
        }
    }

    /// Without signing in, which an arbiter would refuse.
    async fn ask(
        &self,
        at: DatabaseConnection,
        options: &ClientOptions,
    ) -> Result<(DatabaseConnection, Way, Hello)> {
        let way = Way::open(&self.route, &at).await?;
        let mut options = options.clone();
        options.credential = None;
        let (_, hello) = self.greet(options, &way).await?;
        Ok((at, way, hello))
    }
}
