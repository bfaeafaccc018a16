//! A stream's publication, which decides whose changes the server sends.

use std::time::{Duration, Instant};

use headrace_api::{Problem, Result, words::duration};
use tokio_postgres::{Error, error::SqlState, types::Type};

use super::{
    catalog::Facts,
    side::{POLL_EVERY, Side},
};

const OPTIONS: &str =
    "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";
/// The other tables' changes wait meanwhile.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const WRITE_LOCKS: &str = "SELECT DISTINCT virtualtransaction, pid FROM pg_locks \
    WHERE locktype = 'relation' AND granted AND ($1 IS NULL OR relation = ANY ($1)) \
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
      AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')";

/// An open transaction that may have changed rows.
#[derive(PartialEq)]
pub struct Writer {
    transaction: String,
    /// A prepared transaction has none.
    process: Option<i32>,
}

impl Side {
    pub async fn create_publication(&self) -> Result<()> {
        self.run(&format!("CREATE PUBLICATION {} WITH {OPTIONS}", self.name)).await
    }

    pub async fn has_publication(&self) -> Result<bool> {
        let sql = format!("SELECT FROM pg_publication WHERE pubname = '{}'", self.name);
        Ok(!self.rows(&sql, &[]).await?.is_empty())
    }

    pub async fn published(&self) -> Result<Vec<u32>> {
        Ok(self
            .rows(&format!("SELECT prrelid {}", self.entries()), &[])
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect())
    }

    /// Sees to it that the server sends each transaction that commits from now on whole.
    ///
    /// It leaves out what was written before the table was added, and may go on doing so until the
    /// publication is next altered. So those writers are waited for, which holds none of them up.
    pub async fn publish(&self, facts: &Facts) -> Result<()> {
        let alter = format!("ALTER PUBLICATION {}", self.name);
        if !facts.is_published {
            let (table, limit) = (&facts.sql, self.longest_wait());
            let mut sql = format!("{alter} ADD TABLE ONLY {table}");
            if facts.listing.is_some() {
                sql = format!("{alter} DROP TABLE ONLY {table}; {sql}");
            }
            match self.run_within(limit, &sql).await? {
                Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                    return Err(self.busy(facts, "a lock on it, as VACUUM or CREATE INDEX takes"));
                }
                outcome => outcome.map_err(|error| self.failed(&error))?,
            }
        }
        self.outlast(facts, &self.writers(Some(facts)).await?).await?;
        self.run(&format!("{alter} SET {OPTIONS}")).await
    }

    /// False if the table is locked, and this has to be tried again.
    pub async fn unpublish(&self, oid: u32) -> Result<bool> {
        let sql = format!("SELECT prrelid::regclass::text {} AND prrelid = {oid}", self.entries());
        let Some(row) = self.rows(&sql, &[]).await?.pop() else { return Ok(true) };
        let sql =
            format!("ALTER PUBLICATION {} DROP TABLE ONLY {}", self.name, row.get::<_, &str>(0));
        match self.run_within(POLL_EVERY, &sql).await? {
            Err(error) if error.code().is_none() => Err(self.failed(&error)),
            outcome => Ok(outcome.is_ok()),
        }
    }

    /// Those of one table, or of any.
    pub async fn writers(&self, of: Option<&Facts>) -> Result<Vec<Writer>> {
        let oids = of.map(|facts| Vec::from_iter(facts.members.iter().map(|member| member.oid)));
        let rows = self.rows(WRITE_LOCKS, &[(&oids, Type::OID_ARRAY)]).await?;
        Ok(rows.iter().map(|row| Writer { transaction: row.get(0), process: row.get(1) }).collect())
    }

    /// Waits until none of these is among a table's writers.
    pub async fn outlast(&self, facts: &Facts, writers: &[Writer]) -> Result<()> {
        let started = Instant::now();
        let is_awaited =
            |open: &Writer| writers.iter().any(|it| it.transaction == open.transaction);
        while !writers.is_empty()
            && let Some(open) = self.writers(Some(facts)).await?.into_iter().find(is_awaited)
        {
            if started.elapsed() > self.longest_wait() {
                let whose = open.process.map_or("a prepared transaction".into(), |process| {
                    format!("the open transaction of process {process}")
                });
                return Err(self.busy(facts, &format!("{whose}, which has written to it")));
            }
            tokio::time::sleep((started.elapsed() / 8).clamp(POLL_EVERY, LONGEST_PAUSE)).await;
        }
        Ok(())
    }

    async fn run_within(&self, lock_wait: Duration, sql: &str) -> Result<Result<(), Error>> {
        let sql = format!("SET LOCAL lock_timeout = {}; {sql}", lock_wait.as_millis().max(1));
        self.attempt(self.session.client.batch_execute(&sql)).await
    }

    fn longest_wait(&self) -> Duration {
        LONGEST_WAIT.min(self.server.control.patience / 2)
    }

    fn busy(&self, facts: &Facts, obstacle: &str) -> Problem {
        let waited = duration(self.longest_wait().as_millis() as u64);
        Problem::conflict(format!(
            "The capture of `{}` waited {waited} for {obstacle}.",
            facts.name
        ))
        .fix("Resync the table once that has ended.")
    }

    fn entries(&self) -> String {
        let name = &self.name;
        format!(
            "FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '{name}'"
        )
    }
}
