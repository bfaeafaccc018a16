//! `headrace move`: a stopped installation's metadata to PostgreSQL, and its files to a bucket.

use std::collections::BTreeSet;

use clap::Args;
use headrace_api::{Problem, Result, job::Storage};
use headrace_control::{
    backup::{Arrival, Location, Metadata, Origin},
    warehouse::{LOCAL, address},
};
use headrace_warehouse::depot::Depot;
use tokio::task::block_in_place;

use super::{
    Place, entry::Entry, folder, inventory::inventory, landing::Landing, take::has_lost, transfer,
};
use crate::{
    bucket::{self, Opened},
    data_dir::METADATA,
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
}

pub async fn run(options: Options) -> Result<()> {
    let Place { data, bucket, .. } = &options.place;
    // Taking the lock would create a directory that was misspelled.
    data.path().metadata().map_err(|cause| folder::unusable(data.path(), &cause))?;
    let (storage, _lock) = data.lock()?;
    let file = storage.root.join(METADATA);
    let (mut source, target) = match data.postgres().filter(|_| file.exists()) {
        Some(database) => {
            let mut target = Metadata::open(&database).await?;
            target.require_empty().await?;
            (Metadata::open(&Location::Sqlite(file.clone())).await?, Some(target))
        }
        None => (data.open_metadata().await?, None),
    };
    source.migrations().await?;
    let opened = bucket.open().await?;
    let (recorded, warehouse) =
        (source.warehouse().await?, address(opened.as_ref().map(|it| &it.bucket)));
    let landing = match opened {
        _ if recorded == warehouse && target.is_none() => {
            return Err(Problem::invalid("The installation is there already.")
                .fix("Name its new place with --database-url, --warehouse or both."));
        }
        _ if recorded == warehouse => None,
        Some(opened) if recorded == LOCAL => {
            // Only then does the lock show that its server has stopped.
            data.require_own(&source.installation().await?)?;
            if target.is_none() {
                data.back_up_before_upgrade().await?;
            }
            Some(upload(&mut source, storage, opened).await?)
        }
        _ => return Err(bucket::elsewhere(&recorded, &warehouse)),
    };

    let arrival = Arrival { origin: Origin::Move, warehouse };
    if let Some(mut target) = target {
        let copied = source.copy_to(&mut target, Some(&arrival)).await;
        match &landing {
            Some(landing) => landing.undo_unless(copied).await?,
            None => copied?,
        }
        source.close().await?;
        folder::rename(&file, &file.with_extension("db.moved"))?;
        eprintln!("The metadata is in PostgreSQL now. {METADATA}.moved is no longer needed.");
    } else {
        source.settle(&arrival).await?;
        source.close().await?;
    }
    if landing.is_some() {
        eprintln!(
            "The tables are in {} now. The data directory's warehouse, files and dirty are no \
             longer needed.",
            arrival.warehouse
        );
    }
    eprintln!("From now on, start `headrace serve` with the same options.");
    Ok(())
}

async fn upload(metadata: &mut Metadata, own: Storage, bucket: Opened) -> Result<Landing> {
    let (from, contents) = (Depot::local(own.clone()), metadata.contents().await?);
    let files = block_in_place(|| inventory(&from, contents))?;
    let landing = Landing::new(own, Some(bucket), files.keys().cloned().collect()).await?;
    let copy = |entry: &Entry| match transfer::copy(&from, &landing.depot, entry, files[entry])? {
        Some(_) => Ok(()),
        None => Err(has_lost(&BTreeSet::from([entry.clone()])).fix(
            "Put it back, or take a backup with --skip-lost and restore that in the new place.",
        )),
    };
    landing.fill(&metadata.installation().await?, copy).await?;
    Ok(landing)
}
