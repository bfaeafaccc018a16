//! Listing and removing a shelf's files.

use std::{
    fs,
    future::ready,
    io::{self, ErrorKind::NotFound},
    sync::Arc,
    time::SystemTime,
};

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{ObjectMeta, ObjectStore, path::Path};

use super::{Place, Shelf, key};
use crate::depot::{io, wait};

#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub name: String,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl Shelf {
    /// The files whose names begin with `start`, in no order.
    pub fn list(&self, start: &str) -> io::Result<Vec<Listed>> {
        match &self.0 {
            Place::Disk { folder, .. } => list_folder(folder, start),
            Place::Store { remote, prefix } => {
                wait(list_keys(remote.store.clone(), prefix.clone(), start.into()))
            }
        }
    }

    /// Files that are gone already are passed over.
    pub fn remove(&self, names: &[String]) -> io::Result<()> {
        match &self.0 {
            Place::Disk { folder, .. } => names
                .iter()
                .try_for_each(|name| unless_missing(fs::remove_file(folder.join(name))).map(drop)),
            Place::Store { remote, prefix } => {
                wait(delete(remote.store.clone(), keys(prefix, names)))
            }
        }
    }

    /// Removes a job's own unpublished files, without waiting for a store. One that stays behind
    /// is in no table, and upkeep removes it.
    pub fn discard(&self, names: impl IntoIterator<Item = String>) {
        let names = Vec::from_iter(names);
        match &self.0 {
            _ if names.is_empty() => {}
            Place::Disk { .. } => drop(self.remove(&names)),
            Place::Store { remote, prefix } => {
                io().spawn(delete(remote.store.clone(), keys(prefix, &names)));
            }
        }
    }

    /// Removes it with all that it holds, at any depth.
    pub fn remove_all(&self) -> io::Result<()> {
        match &self.0 {
            Place::Disk { folder, .. } => unless_missing(fs::remove_dir_all(folder)).map(drop),
            Place::Store { remote, prefix } => {
                let (store, prefix) = (remote.store.clone(), prefix.clone());
                wait(async move {
                    let keys = store.list(Some(&prefix)).map_ok(|object| object.location).boxed();
                    delete(store, keys).await
                })
            }
        }
    }
}

type Keys = BoxStream<'static, object_store::Result<Path>>;

fn keys(prefix: &Path, names: &[String]) -> Keys {
    stream::iter(Vec::from_iter(names.iter().map(|name| Ok(key(prefix, name))))).boxed()
}

async fn delete(store: Arc<dyn ObjectStore>, keys: Keys) -> io::Result<()> {
    let mut outcomes = store.delete_stream(keys);
    while let Some(outcome) = outcomes.next().await {
        unless_missing(outcome.map_err(io::Error::from))?;
    }
    Ok(())
}

fn list_folder(folder: &std::path::Path, start: &str) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(start)
            && let Some(details) = unless_missing(entry.metadata())?
            && !details.is_dir()
        {
            files.push(Listed { name, bytes: details.len(), modified: details.modified()? });
        }
    }
    Ok(files)
}

async fn list_keys(
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    start: String,
) -> io::Result<Vec<Listed>> {
    let objects: Vec<ObjectMeta> = if start.is_empty() {
        store.list_with_delimiter(Some(&prefix)).await?.objects
    } else {
        // Keys come in order, so the work does not grow with the table's other files.
        let first = key(&prefix, &start);
        let later = store.list_with_offset(Some(&prefix), &first);
        let wanted = |it: &ObjectMeta| ready(Ok(it.location.as_ref().starts_with(first.as_ref())));
        later.try_take_while(wanted).try_collect().await?
    };
    let listed = |object: ObjectMeta| {
        let name = object.location.filename()?.into();
        Some(Listed { name, bytes: object.size, modified: object.last_modified.into() })
    };
    Ok(objects.into_iter().filter_map(listed).collect())
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == NotFound => Ok(None),
        result => result.map(Some),
    }
}
