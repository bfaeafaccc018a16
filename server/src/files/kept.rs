//! Results, dirty rows and uploads, as the control plane reaches them.

use std::{
    fs::{self, File},
    io,
    sync::Arc,
    time::Duration,
};

use headrace_api::{
    Result,
    job::{JobFile, Seekable},
};
use headrace_control::files::{Area, KeptFiles};
use headrace_warehouse::depot::{
    object_store::{GetOptions, GetRange, ObjectStore, ObjectStoreExt, path::Path},
    wait,
};

use super::{
    Files,
    blocks::{Blocks, FIRST_BLOCK_BYTES},
    folder_of, key_of, prefix_of, unless_missing,
};

/// An upload that has stood still this long is no longer arriving.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

impl KeptFiles for Files {
    fn open(&self, file: &JobFile) -> Result<Option<Box<dyn Seekable>>> {
        let opened = match self.depot.store() {
            Some(store) => open_object(store.clone(), key_of(file)),
            None => File::open(file.path(&self.depot)).map(|it| Box::new(it) as Box<dyn Seekable>),
        };
        unless_missing(opened).map_err(|cause| self.failed("read a file", cause))
    }

    fn size(&self, file: &JobFile) -> Result<Option<u64>> {
        let size = match self.depot.store().cloned() {
            Some(store) => {
                let key = key_of(file);
                wait(async move { Ok(store.head(&key).await?.size) })
            }
            None => fs::metadata(file.path(&self.depot)).map(|facts| facts.len()),
        };
        unless_missing(size).map_err(|cause| self.failed("read a file", cause))
    }

    fn secure(&self, file: &JobFile) -> Result<()> {
        if self.depot.store().is_some() {
            return Ok(());
        }
        let synced = File::open(file.path(&self.depot)).and_then(|opened| opened.sync_all());
        (synced.and_then(|()| self.shelf_of(file).sync()))
            .map_err(|cause| self.failed("store a file", cause))
    }

    fn list(&self, area: Area) -> Result<Vec<String>> {
        let names = match self.depot.store().cloned() {
            Some(store) => wait(async move {
                let found = store.list_with_delimiter(Some(&prefix_of(area).into())).await?;
                let keys = found.objects.into_iter().map(|it| it.location);
                let keys = keys.chain(found.common_prefixes);
                Ok(keys.filter_map(|key| key.filename().map(String::from)).collect())
            }),
            None => entries(&self.depot.root.join(folder_of(area))).map(|entries| {
                entries.iter().filter_map(|it| it.file_name().into_string().ok()).collect()
            }),
        };
        names.map_err(|cause| self.failed("list its files", cause))
    }

    fn remove(&self, area: Area, name: &str) -> Result<()> {
        let removed = match area {
            Area::Results => self.shelf(area).below(name).remove_all(),
            Area::DirtyRows | Area::Uploads => self.shelf(area).remove(&[name.into()]),
        };
        removed.map_err(|cause| self.failed("remove a file", cause))
    }

    fn remove_unfinished(&self) -> Result<()> {
        let remove_if_old = |entry: &fs::DirEntry| {
            let idle = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
            if idle > ABANDONED_AFTER { fs::remove_file(entry.path()) } else { Ok(()) }
        };
        let removed = entries(&self.unfinished_uploads()).and_then(|entries| {
            entries.iter().try_for_each(|entry| unless_missing(remove_if_old(entry)).map(drop))
        });
        removed.map_err(|cause| self.failed("remove a file", cause))
    }
}

fn entries(folder: &std::path::Path) -> io::Result<Vec<fs::DirEntry>> {
    unless_missing(fs::read_dir(folder))?.into_iter().flatten().collect()
}

/// A small file takes one request, which also tells its size. It must not be empty.
fn open_object(store: Arc<dyn ObjectStore>, key: Path) -> io::Result<Box<dyn Seekable>> {
    let fetch = move |range| {
        let (store, key) = (store.clone(), key.clone());
        wait(async move {
            let options =
                GetOptions { range: Some(GetRange::Bounded(range)), ..Default::default() };
            let found = store.get_opts(&key, options).await?;
            Ok((found.meta.size, found.bytes().await?))
        })
    };
    let (size, start) = fetch(0..FIRST_BLOCK_BYTES)?;
    Ok(Box::new(Blocks::new(size, start, move |range| fetch(range).map(|(_, bytes)| bytes))))
}
