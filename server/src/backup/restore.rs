//! `headrace restore`: a new installation from a backup. The metadata comes last, whole or not at all.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use headrace_api::{Problem, Result, job::Storage};
use headrace_control::{
    backup::{Arrival, Location, Metadata, Origin},
    random_token,
};
use tokio::task::block_in_place;

use super::{
    Place,
    entry::Entry,
    folder::{self, NewFolder, unusable},
    landing::Landing,
    manifest::{self, Backup, MANIFEST, has_changed},
    transfer,
};
use crate::data_dir::{DataDir, INSTALLATION, KEY, KEY_VARIABLE, METADATA};

#[derive(Args)]
pub struct Options {
    /// The folder of a backup, or the file that an upgrade has kept of metadata in PostgreSQL
    backup: PathBuf,
    /// Only read all of the backup, and tell whether it is whole
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn run(options: Options) -> Result<()> {
    if options.backup.is_file() && !options.check {
        return before_upgrade(&options.backup, &options.place.data).await;
    }
    let backup = block_in_place(|| Backup::open(&options.backup))?;
    backup.tell_of_lost();
    if options.check {
        block_in_place(|| backup.verify())?;
        eprintln!("The backup is whole. It has {}.", backup.summary());
        return Ok(());
    }
    restore(&backup, &options.place).await?;
    eprintln!("Restored {}.", backup.summary());
    eprintln!(
        "Stop the original if it still runs, and then start `headrace serve` with the same options. \
         A stream whose source has moved past the backup stops, and needs `headrace stream resync`."
    );
    Ok(())
}

async fn restore(backup: &Backup, place: &Place) -> Result<()> {
    let mut saved = Metadata::open(&Location::Copy(backup.folder.join(manifest::METADATA))).await?;
    saved.migrations().await?;
    let installation = random_token().expose().to_owned();
    let key = backup.folder.join(KEY);
    let key = fs::read_to_string(&key).map_err(|cause| unusable(&key, &cause))?;
    if place.data.path().canonicalize().is_ok_and(|data| data.starts_with(&backup.folder)) {
        return Err(Problem::invalid("The new data directory is inside the backup.")
            .fix("Name another with --data."));
    }

    let folder = NewFolder::create(place.data.path())?;
    let draft = folder.path.join(METADATA).with_extension("new");
    let mut target = match place.data.postgres() {
        Some(database) => Metadata::open(&database).await?,
        None => Metadata::create(&draft).await?,
    };
    target.require_empty().await?;
    let (own, entries) = (Storage { root: folder.path.clone() }, backup.files.keys().cloned());
    let landing = Landing::new(own, place.bucket.open().await?, entries.collect()).await?;
    // With it, no server starts here until the metadata has come too.
    folder.put(INSTALLATION, &installation)?;
    folder.put(KEY, &key)?;
    if place.data.secret_key()?.expose().trim() != key.trim() {
        let message = format!("{KEY_VARIABLE} is not the key to the backup's secrets.");
        return Err(Problem::conflict(message)
            .fix(format!("Unset it, or set it to what {KEY} holds in the backup.")));
    }

    let from = backup.depot();
    let copy = |entry: &Entry| {
        let copied = transfer::copy(&from, &landing.depot, entry, None)?;
        if copied.as_ref() == backup.files.get(entry) { Ok(()) } else { Err(has_changed(entry)) }
    };
    landing.fill(&installation, copy).await?;
    let origin = Origin::Backup { taken_at: backup.taken_at, installation };
    let arrival = Arrival { origin, warehouse: landing.address() };
    let load = async {
        saved.copy_to(&mut target, Some(&arrival)).await?;
        match place.data.postgres() {
            Some(_) => Ok(()),
            None => target
                .close()
                .await
                .and_then(|()| folder::rename(&draft, &folder.path.join(METADATA))),
        }
    };
    landing.undo_unless(load.await).await?;
    folder.keep();
    Ok(())
}

/// Loads it as it is, for the earlier version to start on.
async fn before_upgrade(file: &Path, data: &DataDir) -> Result<()> {
    // By itself, a backup's metadata would pass for the original's.
    if file.with_file_name(MANIFEST).exists() {
        return Err(Problem::invalid(format!("{} is only a part of a backup.", file.display()))
            .fix("Name the folder that it is in."));
    }
    let Some(database) = data.postgres() else {
        return Err(Problem::invalid(format!("{} is not the folder of a backup.", file.display())).fix(
            "To go back on an upgrade, name an empty database with --database-url. With SQLite, \
             put the file in the place of headrace.db.",
        ));
    };
    let file = file.canonicalize().map_err(|cause| unusable(file, &cause))?;
    let mut saved = Metadata::open(&Location::Copy(file.clone())).await?;
    if saved.migrations().await.is_ok_and(|applied| applied.is_empty()) {
        return Err(Problem::invalid(format!("{} holds no metadata.", file.display())));
    }
    saved.copy_to(&mut Metadata::open(&database).await?, None).await?;
    eprintln!("The database has the metadata as it was before the upgrade.");
    Ok(())
}
