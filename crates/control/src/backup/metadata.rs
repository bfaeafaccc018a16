//! A connection to metadata of any version. Unlike a store, it migrates nothing by itself.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use headrace_api::{Problem, Result, problem::OrInternal};
use sqlx::Connection;

use crate::{
    Vault,
    audit::Event,
    servers::key_check,
    store::{Db, MIGRATIONS, cannot_open, postgres_url, sqlite_url, too_new},
    warehouse::LOCAL,
};

/// Stands in the audit trail for whoever has run a command on the installation itself.
pub(super) const OFFLINE: &str = "(offline)";

#[derive(Clone)]
pub enum Location {
    /// An absolute path.
    Sqlite(PathBuf),
    /// An SQLite file that nothing changes, which may lie on a read-only disk.
    Copy(PathBuf),
    Postgres(String),
}

pub struct Metadata {
    pub(super) db: Db,
    pub(super) is_postgres: bool,
}

impl Metadata {
    /// An SQLite file has to exist.
    pub async fn open(location: &Location) -> Result<Self> {
        let url = match location {
            Location::Sqlite(file) => sqlite_url(file, "mode=rw"),
            Location::Copy(file) => sqlite_url(file, "mode=ro&immutable=true"),
            Location::Postgres(url) => postgres_url(url)?.into(),
        };
        sqlx::any::install_default_drivers();
        let db = Db::connect(&url).await.map_err(cannot_open)?;
        let mut metadata = Self { db, is_postgres: matches!(location, Location::Postgres(_)) };
        let settings =
            metadata.either("PRAGMA busy_timeout = 30000", "SET client_min_messages = warning");
        metadata.execute(settings).await?;
        Ok(metadata)
    }

    /// Makes an empty SQLite file for its owner alone, in place of any that has this name.
    pub async fn create(file: &Path) -> Result<Self> {
        create_private(file)?;
        Self::open(&Location::Sqlite(file.into())).await
    }

    pub async fn close(self) -> Result<()> {
        self.db.close().await.or_internal()
    }

    pub(super) fn either(&self, sqlite: &'static str, postgres: &'static str) -> &'static str {
        if self.is_postgres { postgres } else { sqlite }
    }

    pub(super) async fn execute(&mut self, script: &'static str) -> Result<()> {
        sqlx::raw_sql(script).execute(&mut self.db).await.or_internal().map(drop)
    }

    /// Refuses a database that has any table, ours or not.
    pub async fn require_empty(&mut self) -> Result<()> {
        let Some(table) = tables(&mut self.db, self.is_postgres).await?.pop() else {
            return Ok(());
        };
        Err(Problem::conflict(format!("The database is not empty: it has the table `{table}`."))
            .fix("Create a new database, and name that."))
    }

    /// The numbers of the migrations that it has had, in order. A new database has had none.
    pub async fn migrations(&mut self) -> Result<Vec<i64>> {
        migrations(&mut self.db, self.is_postgres).await
    }

    /// The id that ties it to its data directory and its warehouse.
    pub async fn installation(&mut self) -> Result<String> {
        let id = sql!("SELECT id FROM installation").value(&mut self.db).await?;
        id.ok_or_else(|| Problem::conflict("No server has ever started on this metadata."))
    }

    /// Its warehouse's [`address`](crate::warehouse::address).
    pub async fn warehouse(&mut self) -> Result<String> {
        Ok(self.recorded("warehouse").await?.unwrap_or_else(|| LOCAL.into()))
    }

    /// Refuses another key than the one that a server last started with.
    pub async fn require_key(&mut self, vault: &Vault) -> Result<()> {
        let ours = key_check(vault)?;
        if self.recorded("key_check").await?.is_none_or(|known| known == ours.expose()) {
            return Ok(());
        }
        Err(Problem::conflict("This is another secret key than the installation's.")
            .fix("Give this command the server's --data and HEADRACE_SECRET_KEY."))
    }

    /// Tells the audit trail that every row and secret has been copied to a folder.
    pub async fn note_backup(&mut self, folder: &Path) -> Result<()> {
        let folder = folder.to_string_lossy();
        Event::by(OFFLINE, "installation.backup", &folder).record(&mut self.db).await
    }

    /// An earlier version's metadata lacks the column.
    async fn recorded(&mut self, column: &str) -> Result<Option<String>> {
        let found = sql!("SELECT * FROM installation");
        Ok(found.first(&mut self.db, |row| Ok(row.get(column).ok())).await?.flatten())
    }
}

pub(super) const LEDGER: &str = "_sqlx_migrations";

pub(super) async fn tables(db: &mut Db, is_postgres: bool) -> Result<Vec<String>> {
    let names = match is_postgres {
        true => sql!("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"),
        false => {
            sql!("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
        }
    };
    names.column(db).await
}

/// Refuses metadata that has had one which this version lacks.
pub(super) async fn migrations(db: &mut Db, is_postgres: bool) -> Result<Vec<i64>> {
    if !tables(db, is_postgres).await?.iter().any(|table| table == LEDGER) {
        return Ok(Vec::new());
    }
    let applied: Vec<i64> =
        sql!("SELECT version FROM {LEDGER} ORDER BY version").column(db).await?;
    match applied.iter().all(|&number| MIGRATIONS.version_exists(number)) {
        true => Ok(applied),
        false => Err(too_new()),
    }
}

pub(super) fn create_private(file: &Path) -> Result<()> {
    let create = || -> io::Result<File> {
        // SQLite would apply an interrupted attempt's journal to the new file.
        fs::remove_file(format!("{}-journal", file.display())).ok();
        File::options().write(true).create(true).truncate(true).mode(0o600).open(file)
    };
    create().map(drop).map_err(|cause| cannot_write(file, cause))
}

pub(super) fn cannot_write(file: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::unavailable(format!("{} can't be written: {cause}.", file.display()))
        .fix("Check the folder's permissions, and the free space on its disk.")
}
