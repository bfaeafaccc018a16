//! Which files belong to metadata of one moment.

use std::collections::{BTreeMap, HashSet};

use headrace_api::{Problem, Result};
use headrace_control::backup::Contents;
use headrace_warehouse::depot::Depot;

use super::{
    entry::{Entry, Folder},
    transfer::side_by_side,
};

/// With each file's size, where the metadata has it.
pub type Inventory = BTreeMap<Entry, Option<u64>>;

/// It blocks.
pub fn inventory(depot: &Depot, contents: Contents) -> Result<Inventory> {
    let Contents { tables, saved_files, dirty_jobs } = contents;
    // A server leaves an entry as it finds it, so a later one would stand for a commit that the
    // copy is yet to make differently. Readers find the last checkpoint without the pointer to it.
    let logs = side_by_side(&tables, |(&table, contents)| {
        listed(depot, Folder::Log(table), |version| {
            version.parse().is_ok_and(|version: u64| version < contents.logged_versions)
        })
    })?;
    let dirty_jobs: HashSet<_> = dirty_jobs.iter().map(ToString::to_string).collect();
    let dirty = listed(depot, Folder::DirtyRows, |job| dirty_jobs.contains(job))?;
    let mut all: Inventory = logs.into_iter().flatten().chain(dirty).map(|it| (it, None)).collect();
    all.extend(saved_files.iter().map(|(id, bytes)| (Folder::SavedFiles.entry(id), Some(*bytes))));
    for (table, contents) in tables {
        let files = contents.files.into_iter();
        all.extend(files.map(|(name, bytes)| (Folder::Table(table).entry(name), bytes)));
    }
    Ok(all)
}

/// `is_wanted` gets each name up to its first dot.
fn listed(depot: &Depot, folder: Folder, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Entry>> {
    let files = folder.shelf(depot).list("").map_err(|cause| {
        Problem::unavailable(format!("{} can't be listed: {cause}.", folder.entry("")))
    })?;
    let names = files.into_iter().map(|file| file.name);
    let wanted = names.filter(|name| is_wanted(name.split('.').next().unwrap_or_default()));
    Ok(wanted.map(|name| folder.entry(name)).collect())
}
