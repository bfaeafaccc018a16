//! Migrating the metadata, and keeping two versions of Headrace from using it together.

use headrace_api::{Problem, Result};
use sqlx::migrate::{MigrateError, Migrator};

use super::{Db, Store, failure::problem};

pub(crate) static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations");

fn latest_migration() -> i64 {
    MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or_default()
}

/// Builds between two releases have one number, but may differ in their metadata.
pub(crate) fn version() -> String {
    format!("{}+{}", env!("CARGO_PKG_VERSION"), latest_migration())
}

pub(crate) fn too_new() -> Problem {
    Problem::conflict("A newer version of Headrace has written this metadata.")
        .fix("Run that version, or a later one.")
}

impl Store {
    /// Changes nothing under a server of another version.
    pub(super) async fn migrate(&self) -> Result<()> {
        if self.is_postgres() {
            let mut db = self.pool.acquire().await.map_err(problem)?;
            let has_servers = sql!("SELECT COUNT(to_regclass('servers'))");
            if has_servers.count(&mut db).await? > 0 {
                self.refuse_other_versions(&mut db).await?;
            }
        }
        MIGRATIONS.run(&self.pool).await.map_err(|cause| match cause {
            MigrateError::VersionMissing(_) => too_new(),
            cause => Problem::internal(cause),
        })
    }

    pub(crate) async fn refuse_other_versions(&self, db: &mut Db) -> Result<()> {
        let ours = version();
        let others = self.connected_servers(db).await?;
        if let Some(other) = others.iter().find(|other| other.version != ours) {
            return Err(Problem::conflict(format!(
                "The server on {} ({}) runs version {} of Headrace, and this is {ours}.",
                other.host, other.address, other.version
            ))
            .fix(
                "Run the same version. To upgrade, stop every server before you start a new one.",
            ));
        }
        let newer =
            sql!("SELECT COUNT(*) FROM _sqlx_migrations WHERE version > $1", latest_migration());
        if newer.count(db).await? > 0 { Err(too_new()) } else { Ok(()) }
    }
}
