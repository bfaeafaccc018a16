//! Keeping the metadata as it was before an upgrade migrates it.

use std::{
    fs::{self, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use headrace_api::{Result, problem::OrInternal};
use sqlx::migrate::Migrate;

use super::{Location, Metadata, metadata::cannot_write};
use crate::store::MIGRATIONS;

pub enum Found {
    Nothing,
    Current,
    /// With the file of its copy.
    Earlier(PathBuf),
}

/// Looks at metadata that is about to be opened, and copies an earlier version's into a folder.
pub async fn before_upgrade(location: &Location, folder: &Path) -> Result<Found> {
    if matches!(location, Location::Sqlite(file) if !file.exists()) {
        return Ok(Found::Nothing);
    }
    let mut metadata = Metadata::open(location).await?;
    // No other server migrates until this connection closes.
    metadata.db.lock().await.or_internal()?;
    let applied = metadata.migrations().await?;
    let found = match applied.last() {
        None => Found::Nothing,
        Some(_) if applied.len() == MIGRATIONS.iter().count() => Found::Current,
        Some(last) => {
            let file = folder.join(format!("before-upgrade-from-{last:04}.db"));
            let draft = file.with_extension("new");
            let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.map_err(|cause| cannot_write(folder, cause))?;
            metadata.save_as(&draft).await.inspect_err(|_| drop(fs::remove_file(&draft)))?;
            let named = fs::rename(&draft, &file).and_then(|()| File::open(folder)?.sync_all());
            named.map_err(|cause| cannot_write(&file, cause))?;
            Found::Earlier(file)
        }
    };
    metadata.close().await.map(|()| found)
}
