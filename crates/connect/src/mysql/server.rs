//! Opening sessions on the server, and ending what they run.

use std::time::Duration;

use headrace_api::{Problem, Result};
use tokio::time::timeout;

use super::{
    errors,
    sql::{self, TAG},
    wire::{self, Session},
};
use crate::{
    database::{
        self,
        reach::{self, Machine},
    },
    source::of_source,
};

/// Keeps values and row counts the same whatever else is set. `sql_select_limit` would drop rows
/// in silence. The mode that pads values is swapped for one that means nothing here, as `''` may be
/// NULL.
const GUARDS: &str = "SET NAMES utf8mb4, sql_auto_is_null = 0, autocommit = 1, \
     sql_select_limit = 18446744073709551615, \
     sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', 'NO_DIR_IN_CREATE')";
/// Under a rate limit, the server may wait hours to send more rows, or for the next range's query.
/// This is the longest that every server allows.
const PATIENCE: &str = "net_write_timeout = 2147483, wait_timeout = 2147483";
const KILL_TIMEOUT: Duration = Duration::from_secs(3);

pub type Server = database::server::Server<Session>;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    async fn guard(self, session: &mut Session) -> wire::Result<()> {
        match self {
            Self::Read => session.execute(&format!("{GUARDS}, {PATIENCE}")).await?,
            Self::Write => session.execute(GUARDS).await?,
        };
        let transactions = match self {
            Self::Read => "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            Self::Write => "SET SESSION TRANSACTION READ WRITE",
        };
        session.execute(transactions).await.map(drop)
    }
}

impl Server {
    /// A new session. A problem's field is one of the connection's.
    pub async fn connect(&self, access: Access) -> Result<Session> {
        let attempt = async {
            let failed = |error| errors::connecting(error, &self.at);
            let opening = self.route.open(&self.at, Machine::default(), |it| failed(it.into()));
            let (stream, _) = opening.await?;
            let session = Session::sign_in(stream, &self.at, self.password.expose()).await;
            let mut session = session.map_err(failed)?;
            access.guard(&mut session).await.map_err(failed)?;
            Ok(session)
        };
        reach::in_time(errors::PRODUCT, &self.at, attempt).await
    }

    /// A new session for a job, set up by the job's own statements. A stop doesn't wait for it.
    pub async fn session(&self, access: Access, session_sql: &[String]) -> Result<Session> {
        let session = self.control.stop.run_until_cancelled(self.connect(access)).await;
        let session = session.ok_or_else(Problem::cancelled)?;
        let mut session = session.map_err(|problem| of_source(&self.name, problem))?;
        for (index, statement) in session_sql.iter().enumerate() {
            let (what, statement) =
                (format!("Session statement {}", index + 1), sql::without_ending(statement));
            if statement.is_empty() {
                continue;
            }
            if !sql::is_plain_set(statement) {
                return Err(Problem::invalid(format!("{what} does more than set up the session."))
                    .fix("Write a SET of session variables, such as SET time_zone = '+08:00'.")
                    .field("session_sql"));
            }
            let id = session.id;
            let run = async {
                session.execute(&format!("{TAG} {statement}")).await?;
                access.guard(&mut session).await
            };
            let outcome = self.step(id, async { Ok(run.await) }).await?;
            outcome.map_err(|error| errors::running(&error, &what, "session_sql"))?;
        }
        Ok(session)
    }

    /// One that has read before, or else a new one.
    pub async fn reading_session(&self) -> Result<Session> {
        match self.idle.take() {
            Some(session) => Ok(session),
            None => self.session(Access::Read, &[]).await,
        }
    }

    /// Waits for work on a session, and ends it at the server if the wait is given up.
    pub async fn step<T>(&self, session: u32, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.control.wait(&self.name, work).await {
            Ok(outcome) => outcome,
            Err(given_up) => {
                self.kill(session).await;
                Err(given_up)
            }
        }
    }

    /// Ends a session's query. Closing the socket is not enough while the query sends nothing.
    pub async fn kill(&self, session: u32) {
        let attempt = async {
            let mut killer = self.connect(Access::Read).await.ok()?;
            // After a restart or a failover, the id may be a stranger's.
            let ours = format!(
                "SELECT id FROM information_schema.PROCESSLIST \
                 WHERE id = {session} AND id <> CONNECTION_ID() AND LOCATE('{TAG}', info) > 0"
            );
            killer.query_one(&ours).await.ok()?;
            killer.execute(&format!("KILL {session}")).await.ok()
        };
        // The job has already failed, for a reason that matters more than this one would.
        let _ = timeout(KILL_TIMEOUT, attempt).await;
    }
}
