//! The ordinary session beside a stream's replication connection.

use std::{sync::Arc, time::Duration};

use headrace_api::{Problem, Result, Uuid};
use tokio::sync::OnceCell;
use tokio_postgres::{
    Error, Row, Statement,
    types::{ToSql, Type},
};

use super::IN_UTC;
use crate::postgres::{
    errors,
    server::{SPELLING, Server, Session},
};

/// How often to look again for what another session is about to do.
pub const POLL_EVERY: Duration = Duration::from_millis(5);

/// They overrule whatever the role or the database has.
const SETTINGS: [(&str, &str); 10] = [
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "off"),
    ("idle_session_timeout", "0"),
    ("lock_timeout", "0"),
    ("statement_timeout", "0"),
    ("standard_conforming_strings", "on"),
    // A commit flushes the log, and waits for no standby.
    ("synchronous_commit", "local"),
    // The catalog is asked the same thing at each probe, and its statistics are often stale.
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
];

pub type Values<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub struct Side {
    pub server: Arc<Server>,
    pub session: Session,
    /// Of the subscription's slot and of its publication. It needs no quotes.
    pub name: String,
    pub observation: OnceCell<Statement>,
}

impl Side {
    pub async fn open(server: &Arc<Server>, subscription: Option<Uuid>) -> Result<Self> {
        let side = Self {
            server: server.clone(),
            session: server.session().await?,
            name: format!("headrace_{}", subscription.unwrap_or_default().simple()),
            observation: OnceCell::new(),
        };
        let (names, values): (Vec<_>, Vec<_>) =
            SPELLING.into_iter().chain(SETTINGS).chain([IN_UTC]).unzip();
        // An old server lacks some of them, and is told by the precheck that it is too old.
        let sql = "SELECT set_config(name, value, false) FROM unnest($1, $2) wanted (name, value) \
            WHERE current_setting(name, true) IS NOT NULL";
        side.rows(sql, &[(&names, Type::TEXT_ARRAY), (&values, Type::TEXT_ARRAY)]).await?;
        Ok(side)
    }

    /// Waits for work on the session, and leaves the server's refusal to the caller.
    pub async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<Result<T, Error>> {
        self.server.step(self.session.canceller(), async { Ok(work.await) }).await
    }

    pub async fn step<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T> {
        self.attempt(work).await?.map_err(|error| self.failed(&error))
    }

    /// Runs statements as one transaction.
    pub async fn run(&self, sql: &str) -> Result<()> {
        self.step(self.session.client.batch_execute(sql)).await
    }

    pub async fn rows(&self, sql: &str, values: Values<'_>) -> Result<Vec<Row>> {
        self.step(self.session.client.query_typed(sql, values)).await
    }

    pub async fn row(&self, sql: &str, values: Values<'_>) -> Result<Row> {
        self.step(self.session.client.query_typed_one(sql, values)).await
    }

    /// Waits until `is_done`, for as long as the source may be silent.
    pub async fn poll<F>(&self, is_done: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<bool>>,
    {
        let wait = async {
            while !is_done().await? {
                tokio::time::sleep(POLL_EVERY).await;
            }
            Ok(())
        };
        self.server.control.wait(&self.server.name, wait).await?
    }

    pub fn failed(&self, error: &Error) -> Problem {
        errors::on_table(error, &self.server.name).field("source")
    }

    pub fn garbled(&self) -> Problem {
        errors::garbled(&self.server.name)
    }
}
