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
use crate::outbound;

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
        let (mut has_answered, mut reputed) = (false, None);
        let mut failures = Vec::<Problem>::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok((at, way, hello)) if hello.is_primary => return Ok(Some((at, way))),
                Ok((_, _, hello)) => {
                    has_answered = true;
                    let named = hello.primary.and_then(|name| ServerAddress::parse(name).ok());
                    let Some(at) = named.map(|host| self.at(&host)) else { continue };
                    reputed = Some(at.clone());
                    if !asked.contains(&at) && asked.len() < hosts.len() + MOST_MEMBERS {
                        asked.push(at.clone());
                        answers.push(self.ask(at, options));
                    }
                }
                Err(problem) => failures.push(problem),
            }
        }
        if !has_answered {
            let telling = failures.into_iter().min_by_key(|it| it.kind == ProblemKind::Interrupted);
            return Err(telling.unwrap_or_else(errors::no_primary));
        }
        // A member that is down may have lost even its name. Only a denial is not waited out.
        if let Some(at) = reputed.filter(|_| !self.route.is_tunnelled()) {
            outbound::resolve(&at.host, at.port).await.map_err(|it| it.field("host"))?.ok();
        }
        Ok(None)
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
