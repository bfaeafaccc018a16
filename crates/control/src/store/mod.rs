//! The metadata store: SQLite or PostgreSQL behind one set of SQL.

#[macro_use]
mod statement;
mod value;

use std::{
    ops::{Deref, DerefMut},
    path::Path,
    time::Duration,
};

use headrace_api::{Problem, Result, Timestamp, endpoint::path_segment, problem::OrInternal};
use sqlx::{Any, AnyPool, Transaction, any::AnyPoolOptions, migrate::MigrateError};
pub(crate) use statement::{Inserts, Row, Statement};
use tokio::sync::{Mutex, MutexGuard, watch};
pub(crate) use value::{Json, Micros};

/// An open transaction, for reading or for writing.
pub(crate) type Db = sqlx::AnyConnection;

struct Dialect {
    on_connect: &'static str,
    begin_read: &'static str,
    /// Takes the store's one write lock, so that what a transaction reads holds until it commits.
    begin_write: &'static str,
    /// The same, for a transaction whose commit does not wait for the disk.
    begin_unsynced: &'static str,
}

const SQLITE: Dialect = Dialect {
    on_connect: "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
    begin_read: "BEGIN",
    begin_write: "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
    begin_unsynced: "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
};

const POSTGRES: Dialect = Dialect {
    on_connect: "SET client_min_messages = warning; SET jit = off",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1751474532)",
    begin_unsynced: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off;
        SELECT pg_advisory_xact_lock(1751474532)",
};

pub struct Store {
    pool: AnyPool,
    dialect: &'static Dialect,
    /// Queues this process's writers fairly, where SQLite would have them sleep and retry.
    writer: Mutex<()>,
    commits: watch::Sender<()>,
}

impl Store {
    /// Opens a SQLite file, creating and migrating it as needed.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        let path = path_segment(&file.to_string_lossy()).replace("%2F", "/");
        Self::open(&format!("sqlite://{path}?mode=rwc"), &SQLITE).await
    }

    /// Opens a PostgreSQL database, migrating it as needed.
    pub async fn postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Problem::invalid("The database URL is not one of PostgreSQL.")
                .fix("Write it as postgres://user:password@host/database."));
        }
        Self::open(url, &POSTGRES).await
    }

    async fn open(url: &str, dialect: &'static Dialect) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new()
            .max_connections(16)
            .acquire_timeout(Duration::from_secs(30))
            .after_connect(|db, _| {
                Box::pin(async { sqlx::Executor::execute(db, dialect.on_connect).await.map(drop) })
            })
            .connect(url)
            .await
            .map_err(|cause| {
                Problem::unavailable(format!("The metadata store can't be opened: {cause}."))
                    .fix("Check the data directory's permissions, or the database URL.")
            })?;
        sqlx::migrate!("../../migrations").run(&pool).await.map_err(|cause| match cause {
            MigrateError::VersionMissing(_) => {
                Problem::conflict("A newer version of Headrace has written this metadata.")
                    .fix("Run that version, or a later one.")
            }
            cause => Problem::internal(cause),
        })?;
        Ok(Self { pool, dialect, writer: Mutex::new(()), commits: watch::Sender::new(()) })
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
        self.pool.begin_with(self.dialect.begin_read).await.or_internal()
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
        let transaction = self.pool.begin_with(statement).await.or_internal()?;
        Ok(Write { transaction, commits: &self.commits, _turn: turn })
    }

    /// Signals each commit from now on.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

pub(crate) struct Write<'a> {
    transaction: Transaction<'static, Any>,
    commits: &'a watch::Sender<()>,
    _turn: MutexGuard<'a, ()>,
}

impl Write<'_> {
    /// Returns once the changes are on disk, unless the write is unsynced.
    pub(crate) async fn commit(self) -> Result<()> {
        self.transaction.commit().await.or_internal()?;
        self.commits.send_replace(());
        Ok(())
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
