//! `headrace backup`: the metadata as of one moment, and then the files that it names.
//!
//! Files never change, and one is removed only after the metadata has let go of it. So if one has
//! gone, later metadata no longer names it, and needs little that has not been copied already.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use chrono::Utc;
use clap::Args;
use headrace_api::{Problem, Result, job::Storage, words::count};
use headrace_control::{
    Vault,
    backup::{Location, Metadata},
    warehouse::address,
};
use headrace_warehouse::depot::Depot;
use tokio::task::block_in_place;

use super::{
    Place,
    entry::Entry,
    folder::NewFolder,
    inventory::{Inventory, inventory},
    manifest::{Backup, METADATA},
    transfer::{self, side_by_side},
};
use crate::{
    bucket,
    data_dir::{INSTALLATION, KEY},
};

/// The second nearly always succeeds, since new files stay for a day at least.
const ROUNDS: usize = 20;

#[derive(Args)]
pub struct Options {
    /// A new or empty folder for the backup
    folder: PathBuf,
    /// Go ahead without the files that the installation itself has lost
    #[arg(long)]
    skip_lost: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn run(options: Options) -> Result<()> {
    let Place { data, bucket, .. } = &options.place;
    let mut live = data.open_metadata().await?;
    let opened = bucket.connect()?;
    let (recorded, named) =
        (live.warehouse().await?, address(opened.as_ref().map(|it| &it.bucket)));
    if recorded != named {
        return Err(bucket::elsewhere(&recorded, &named));
    }
    if opened.is_none() {
        data.require_own(&live.installation().await?)?;
    }
    let depot = Depot::new(Storage { root: data.root()? }, opened.map(|opened| opened.store));
    let key = data.secret_key()?;
    live.require_key(&Vault::with_key(&key)?).await?;

    let folder = NewFolder::create(&options.folder)?;
    folder.put(KEY, key.expose())?;
    // No metadata has this id, so a server that is started on the backup by mistake refuses.
    folder.put(INSTALLATION, "a backup")?;
    let mut backup = Backup {
        folder: folder.path.clone(),
        taken_at: Utc::now(),
        files: BTreeMap::new(),
        lost: Vec::new(),
    };
    let lost = fill(&mut backup, &mut live, &depot).await?;
    if !lost.is_empty() && !options.skip_lost {
        return Err(has_lost(&lost).fix(
            "Put them back from an earlier backup, or add --skip-lost to copy all the rest.",
        ));
    }
    backup.lost = lost.iter().map(Entry::to_string).collect();
    block_in_place(|| transfer::sync(&backup.depot(), backup.files.keys()))?;
    backup.seal()?;
    folder.keep();
    // A backup may well be wanted because the metadata's disk is full, or be read from a standby.
    if let Err(problem) = live.note_backup(&backup.folder).await {
        eprintln!("The audit trail could not be told of this backup. {problem}");
    }
    live.close().await.ok();
    backup.tell_of_lost();
    eprintln!("{} has {}.", backup.folder.display(), backup.summary());
    eprintln!("It holds the key to all secrets, in {KEY}. Keep it as safe as the server.");
    Ok(())
}

/// Gives the files that were missing before and after a moment at which the metadata named them.
async fn fill(backup: &mut Backup, live: &mut Metadata, depot: &Depot) -> Result<BTreeSet<Entry>> {
    let (file, mut missed_before) = (backup.folder.join(METADATA), BTreeSet::new());
    for _ in 0..ROUNDS {
        backup.taken_at = Utc::now();
        live.save_as(&file).await?;
        let mut copy = Metadata::open(&Location::Copy(file.clone())).await?;
        let contents = copy.contents().await?;
        copy.close().await?;
        let missed = block_in_place(|| catch_up(backup, depot, &inventory(depot, contents)?))?;
        if missed.is_subset(&missed_before) {
            return Ok(missed);
        }
        missed_before = missed;
    }
    Err(Problem::unavailable("Files were removed faster than they could be copied.")
        .fix("Try again when the installation is less busy."))
}

/// Has the backup hold exactly the wanted files, and gives those that could not be found.
fn catch_up(backup: &mut Backup, from: &Depot, wanted: &Inventory) -> Result<BTreeSet<Entry>> {
    let to = backup.depot();
    transfer::remove(&to, backup.files.keys().filter(|entry| !wanted.contains_key(entry)))?;
    backup.files.retain(|entry, _| wanted.contains_key(entry));
    let lacking = wanted.iter().filter(|(entry, _)| !backup.files.contains_key(entry));
    let copies = side_by_side(lacking, |(entry, bytes)| {
        Ok((entry.clone(), transfer::copy(from, &to, entry, *bytes)?))
    })?;
    let mut missed = BTreeSet::new();
    for (entry, copy) in copies {
        if let Some(fingerprint) = copy {
            backup.files.insert(entry, fingerprint);
        } else {
            missed.insert(entry);
        }
    }
    Ok(missed)
}

pub(super) fn has_lost(lost: &BTreeSet<Entry>) -> Problem {
    let some = Vec::from_iter(lost.iter().take(5).map(Entry::to_string)).join(", ");
    Problem::conflict(format!(
        "The installation lacks {} that its metadata names, or has them in another size: {some}.",
        count(lost.len() as u64, "file")
    ))
}
