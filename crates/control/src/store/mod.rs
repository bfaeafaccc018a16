//! The metadata store: SQLite or PostgreSQL behind one set of SQL.

#[macro_use]
mod statement;
mod failure;
mod outage;
mod peers;
mod value;
mod version;

use std::{
    ops::{Deref, DerefMut},
    path::Path,
    time::Duration,
};

use headrace_api::{Problem, Result, Timestamp, Uuid, endpoint::path_segment};
use outage::answer;
pub(crate) use peers::fenced;
use sqlx::{Any, AnyPool, AssertSqlSafe, Executor, Transaction, any::AnyPoolOptions};
pub(crate) use statement::{Inserts, Row, Statement};
use tokio::sync::{Mutex, MutexGuard, watch};
pub(crate) use value::{Json, Micros};
pub(crate) use version::{MIGRATIONS, too_new, version};

/// An open transaction, for reading or for writing.
pub(crate) type Db = sqlx::AnyConnection;

struct Dialect {
    is_postgres: bool,
    on_connect: &'static str,
    begin_read: &'static str,
    /// Takes the store's one write lock, so that what a transaction reads holds until it commits.
    begin_write: &'static str,
    /// The same, for a transaction whose commit does not wait for the disk.
    begin_unsynced: &'static str,
}

impl Dialect {
    async fn set_up(&self, db: &mut Db, process: Uuid) -> sqlx::Result<()> {
        let mut statements = self.on_connect.to_owned();
        if self.is_postgres {
            statements += &format!("; SET application_name = '{}'", peers::session_name(process));
        }
        db.execute(AssertSqlSafe(statements)).await.map(drop)
    }
}

const SQLITE: Dialect = Dialect {
    is_postgres: false,
    on_connect: "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
    begin_read: "BEGIN",
    begin_write: "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
    begin_unsynced: "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
};

/// The other servers soon cut off one that freezes with the lock. The time limit is for when there
/// is none, and the keepalives for a machine that has vanished. PostgreSQL sends the notification
/// with the commit, and only then.
const POSTGRES: Dialect = Dialect {
    is_postgres: true,
    on_connect: "SET client_min_messages = warning; SET jit = off; SET tcp_keepalives_idle = 15;
        SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SELECT pg_notify('headrace_commits', current_setting('application_name')),
          pg_advisory_xact_lock(1751474532)",
    begin_unsynced: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off;
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SELECT pg_notify('headrace_commits', current_setting('application_name')),
          pg_advisory_xact_lock(1751474532)",
};

pub struct Store {
    pool: AnyPool,
    dialect: &'static Dialect,
    server: Uuid,
    /// Queues this process's writers fairly, where SQLite would have them sleep and retry.
    writer: Mutex<()>,
    commits: watch::Sender<()>,
}

impl Store {
    /// Opens a SQLite file, creating and migrating it as needed.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        Self::open(&sqlite_url(file, "mode=rwc"), &SQLITE).await
    }

    /// Opens a PostgreSQL database, migrating it as needed.
    pub async fn postgres(url: &str) -> Result<Self> {
        Self::open(postgres_url(url)?, &POSTGRES).await
    }

    async fn open(url: &str, dialect: &'static Dialect) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let server = Uuid::now_v7();
        let pool = AnyPoolOptions::new();
        let pool = if dialect.is_postgres { outage::dropping_lost(pool) } else { pool };
        let pool = pool
            .max_connections(16)
            .acquire_timeout(Duration::from_secs(30))
            .after_connect(move |db, _| Box::pin(dialect.set_up(db, server)))
            .connect(url)
            .await
            .map_err(cannot_open)?;
        let (writer, commits) = (Mutex::new(()), watch::Sender::new(()));
        let store = Self { pool, dialect, server, writer, commits };
        store.migrate().await.map(|()| store)
    }

    /// This process's id among the installation's servers.
    pub fn server(&self) -> Uuid {
        self.server
    }

    pub fn is_postgres(&self) -> bool {
        self.dialect.is_postgres
    }

    /// Whether the store answers within two seconds.
    pub async fn is_reachable(&self) -> bool {
        matches!(tokio::time::timeout(Duration::from_secs(2), self.read()).await, Ok(Ok(_)))
    }

    /// The id of the installation that this store belongs to. A new store takes `candidate`.
    pub async fn installation(&self, candidate: &str) -> Result<String> {
        let mut db = self.write().await?;
        if let Some(id) = sql!("SELECT id FROM installation").value(&mut db).await? {
            return Ok(id);
        }
        sql!("INSERT INTO installation (id) VALUES ($1)", candidate).run(&mut db).await?;
        db.commit().await.map(|()| candidate.into())
    }

    /// A view of the store at one moment.
    pub(crate) async fn read(&self) -> Result<Transaction<'static, Any>> {
        answer(self.pool.begin_with(self.dialect.begin_read)).await
    }

    /// For a single statement, which needs no transaction to see one moment.
    pub(crate) async fn glance(&self) -> Result<sqlx::pool::PoolConnection<Any>> {
        answer(self.pool.acquire()).await
    }

    /// Starts the one write transaction. Dropping it undoes its changes.
    pub(crate) async fn write(&self) -> Result<Write<'_>> {
        self.begin(self.dialect.begin_write).await
    }

    /// A quicker [`write`](Self::write), for changes that a power cut may undo. It undoes them
    /// whole, and never once a later synced write has committed.
    pub(crate) async fn write_unsynced(&self) -> Result<Write<'_>> {
        self.begin(self.dialect.begin_unsynced).await
    }

    async fn begin(&self, statement: &'static str) -> Result<Write<'_>> {
        let turn = self.writer.lock().await;
        let mut transaction = answer(self.pool.begin_with(statement)).await?;
        self.check_fence(&mut transaction).await?;
        Ok(Write { transaction, commits: &self.commits, _turn: turn })
    }

    /// Signals each commit from now on, also those of other servers.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

pub(crate) fn sqlite_url(file: &Path, options: &str) -> String {
    let path = path_segment(&file.to_string_lossy()).replace("%2F", "/");
    format!("sqlite://{path}?{options}")
}

pub(crate) fn postgres_url(url: &str) -> Result<&str> {
    if url.starts_with("postgres://") || url.starts_with("postgresql://") {
        return Ok(url);
    }
    Err(Problem::invalid("The database URL is not one of PostgreSQL.")
        .fix("Write it as postgres://user:password@host/database."))
}

pub(crate) fn cannot_open(cause: sqlx::Error) -> Problem {
    Problem::unavailable(format!("The metadata store can't be opened: {cause}."))
        .fix("Check the data directory's permissions, or the database URL.")
}

pub(crate) struct Write<'a> {
    transaction: Transaction<'static, Any>,
    commits: &'a watch::Sender<()>,
    _turn: MutexGuard<'a, ()>,
}

impl Write<'_> {
    /// Returns once the changes are on disk, unless the write is unsynced.
    pub(crate) async fn commit(self) -> Result<()> {
        let committed = answer(self.transaction.commit()).await;
        // One whose answer is lost may have been made.
        self.commits.send_replace(());
        committed
    }
}

impl Deref for Write<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.transaction
    }
}

impl DerefMut for Write<'_> {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.transaction
    }
}

/// Makes an unsynced write on PostgreSQL a synced one. Unlike SQLite, it can crash and undo a
/// commit while this process goes on relying on it.
pub(crate) async fn outlast_own_crash(db: &mut Db) -> Result<()> {
    if db.backend_name() == <sqlx::Postgres as sqlx::Database>::NAME {
        sql!("SET LOCAL synchronous_commit TO DEFAULT").run(db).await?;
    }
    Ok(())
}

/// The present, as exactly as the store keeps it.
pub(crate) fn now() -> Timestamp {
    let now = chrono::Utc::now();
    #[cfg(debug_assertions)]
    let now = now + test_offset().unwrap_or_default();
    chrono::SubsecRound::trunc_subsecs(now, 3)
}

/// Tests set a debug build's clock through a file that holds its lead in milliseconds.
#[cfg(debug_assertions)]
fn test_offset() -> Option<chrono::TimeDelta> {
    let millis = std::fs::read_to_string(std::env::var_os("HEADRACE_TEST_CLOCK")?).ok()?;
    chrono::TimeDelta::try_milliseconds(millis.trim().parse().ok()?)
}
