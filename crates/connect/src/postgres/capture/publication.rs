//! A stream's publication, which decides whose changes the server sends.

use std::time::{Duration, Instant};

use headrace_api::{Problem, ProblemKind, Result};
use tokio_postgres::{Error, error::SqlState, types::Type};

use super::{
    catalog::Facts,
    side::{POLL_EVERY, Side},
};

const OPTIONS: &str =
    "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";
/// The other tables' changes wait meanwhile, so only a first attempt is this patient. Autovacuum
/// gives way to a lock that has been asked for during `deadlock_timeout`, which is usually a second.
const LOCK_WAIT: Duration = Duration::from_millis(1200);
const WRITER_WAIT: Duration = Duration::from_millis(100);
const WRITE_LOCKS: &str = "SELECT DISTINCT virtualtransaction, pid FROM pg_locks \
    WHERE locktype = 'relation' AND granted AND ($1 IS NULL OR relation = ANY ($1)) \
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
      AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')";

/// An open transaction that may have changed rows.
pub struct Writer {
    transaction: String,
    /// A prepared transaction has none.
    process: Option<i32>,
}

/// How far the publishing of a table has come.
pub struct Admission {
    pub oid: u32,
    pub attempts: u32,
    /// Those that were open when the table was added.
    writers: Option<Vec<Writer>>,
}

impl Admission {
    pub fn of(oid: u32) -> Self {
        Self { oid, attempts: 0, writers: None }
    }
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
        let rows = self.rows(&format!("SELECT prrelid {}", self.entries()), &[]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Sees to it that the server sends each transaction that commits from now on whole.
    ///
    /// It leaves out what was written before the table was added, and may go on doing so until the
    /// publication is next altered. So those writers are waited for, which holds none of them up.
    /// After a `Throttled` problem, the same admission goes on where it was.
    pub async fn publish(&self, facts: &Facts, admission: &mut Admission) -> Result<()> {
        let alter = format!("ALTER PUBLICATION {}", self.name);
        let patience = |wait| if admission.attempts == 0 { wait } else { Duration::ZERO };
        let (lock_wait, writer_wait) = (patience(LOCK_WAIT), patience(WRITER_WAIT));
        if !facts.is_published {
            admission.writers = None;
            let table = &facts.sql;
            let mut sql = format!("{alter} ADD TABLE ONLY {table}");
            if facts.listing.is_some() {
                sql = format!("{alter} DROP TABLE ONLY {table}; {sql}");
            }
            match self.run_within(lock_wait, &sql).await? {
                Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                    return Err(busy(facts, "a lock on it, as VACUUM or CREATE INDEX takes"));
                }
                outcome => outcome.map_err(|error| self.failed(&error))?,
            }
        }
        let writers = match admission.writers.take() {
            Some(writers) => writers,
            None => self.writers(Some(facts)).await?,
        };
        self.outlast(facts, admission.writers.insert(writers), writer_wait).await?;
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

    /// Gives a `Throttled` problem if one of these is still among a table's writers after a wait.
    pub async fn outlast(&self, facts: &Facts, writers: &[Writer], wait: Duration) -> Result<()> {
        let started = Instant::now();
        let is_awaited =
            |open: &Writer| writers.iter().any(|it| it.transaction == open.transaction);
        while !writers.is_empty()
            && let Some(open) = self.writers(Some(facts)).await?.into_iter().find(is_awaited)
        {
            if started.elapsed() >= wait {
                let whose = open.process.map_or("a prepared transaction".into(), |process| {
                    format!("the open transaction of process {process}")
                });
                return Err(busy(facts, &format!("{whose}, which has written to it")));
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
        Ok(())
    }

    async fn run_within(&self, lock_wait: Duration, sql: &str) -> Result<Result<(), Error>> {
        let sql = format!("SET LOCAL lock_timeout = {}; {sql}", lock_wait.as_millis().max(1));
        self.attempt(self.session.client.batch_execute(&sql)).await
    }

    fn entries(&self) -> String {
        let name = &self.name;
        format!(
            "FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = \
             '{name}'"
        )
    }
}

fn busy(facts: &Facts, obstacle: &str) -> Problem {
    let message = format!("The capture of `{}` waits for {obstacle}.", facts.name);
    Problem::new(ProblemKind::Throttled, message).fix("It begins once that has ended.")
}
