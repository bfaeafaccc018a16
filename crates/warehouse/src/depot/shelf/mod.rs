//! One folder of files, on a disk or in a store.

mod contents;

use std::{
    collections::BTreeSet,
    error::Error,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use bytes::Bytes;
use datafusion::execution::object_store::ObjectStoreUrl;
use headrace_api::{Problem, Uuid, job::Storage};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, path::Path};

pub use self::contents::Listed;
use super::{NewFile, Remote, Stored, Syncs, store_failed, store_url, wait};
use crate::disk;

/// Its calls block, unless they say otherwise. It need not exist until a file is put on it.
#[derive(Debug, Clone)]
pub struct Shelf(Place);

#[derive(Debug, Clone)]
enum Place {
    /// `root` is the data directory, up to which folders are synced.
    Disk {
        root: PathBuf,
        folder: PathBuf,
    },
    Store {
        remote: Remote,
        prefix: Path,
    },
}

impl Shelf {
    /// `folder` is inside the data directory.
    pub fn local(own: &Storage, folder: PathBuf) -> Self {
        Self(Place::Disk { root: own.root.clone(), folder })
    }

    pub fn remote(store: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self::in_store(Remote::new(store), prefix.into())
    }

    pub(super) fn in_store(remote: Remote, prefix: Path) -> Self {
        Self(Place::Store { remote, prefix })
    }

    /// A folder inside this one.
    #[must_use]
    pub fn below(&self, name: &str) -> Self {
        Self(match self.0.clone() {
            Place::Disk { root, folder } => Place::Disk { root, folder: folder.join(name) },
            Place::Store { remote, prefix } => Place::Store { remote, prefix: prefix.join(name) },
        })
    }

    /// `name` must be one that has never been used.
    pub fn create(&self, name: &str) -> io::Result<NewFile> {
        match &self.0 {
            Place::Disk { folder, .. } => {
                fs::create_dir_all(folder)?;
                File::create_new(folder.join(name)).map(NewFile::from)
            }
            Place::Store { remote, prefix } => {
                Ok(NewFile::in_store(remote.store.clone(), key(prefix, name)))
            }
        }
    }

    /// Opens a file that never changes, and has `bytes`.
    pub fn open(&self, name: &str, bytes: u64) -> io::Result<Stored> {
        match &self.0 {
            Place::Disk { folder, .. } => File::open(folder.join(name)).map(Stored::from),
            Place::Store { remote, prefix } => {
                Ok(Stored::in_store(remote.clone(), key(prefix, name), bytes))
            }
        }
    }

    /// All of a file.
    pub fn get(&self, name: &str) -> io::Result<Bytes> {
        match &self.0 {
            Place::Disk { folder, .. } => fs::read(folder.join(name)).map(Bytes::from),
            Place::Store { remote, prefix } => {
                let (store, key) = (remote.store.clone(), key(prefix, name));
                wait(async move { Ok(store.get(&key).await?.bytes().await?) })
            }
        }
    }

    /// Passes all of a file on, a piece at a time.
    pub fn copy_to(&self, name: &str, sink: &mut impl Write) -> io::Result<()> {
        const PIECE_BYTES: usize = 8 << 20;
        let (store, key) = match &self.0 {
            Place::Disk { folder, .. } => {
                let file = File::open(folder.join(name))?;
                return io::copy(&mut io::BufReader::with_capacity(1 << 20, file), sink).map(drop);
            }
            Place::Store { remote, prefix } => (&remote.store, key(prefix, name)),
        };
        let (asked, of) = (store.clone(), key.clone());
        let bytes = wait(async move { Ok(asked.head(&of).await?.size) })?;
        (0..bytes).step_by(PIECE_BYTES).try_for_each(|start| {
            let (store, key, end) = (store.clone(), key.clone(), start + PIECE_BYTES as u64);
            let piece = async move { Ok(store.get_range(&key, start..end.min(bytes)).await?) };
            sink.write_all(&wait(piece)?)
        })
    }

    /// Writes or replaces a file, whole or not at all, and returns once it is safe.
    pub fn put(&self, name: &str, content: Bytes) -> io::Result<()> {
        match &self.0 {
            Place::Disk { folder, .. } => {
                let draft = format!(".{}.tmp", Uuid::now_v7());
                let (mut file, draft) = (self.create(&draft)?, folder.join(draft));
                (file.write_all(&content).and_then(|()| file.finish()))
                    .and_then(|()| fs::rename(&draft, folder.join(name)))
                    .inspect_err(|_| drop(fs::remove_file(&draft)))?;
                self.sync()
            }
            Place::Store { remote, prefix } => {
                let (store, key) = (remote.store.clone(), key(prefix, name));
                wait(async move { Ok(store.put(&key, content.into()).await.map(drop)?) })
            }
        }
    }

    /// The same, but a file that is there already stays as it is.
    pub fn put_once(&self, name: &str, content: Bytes) -> io::Result<()> {
        match &self.0 {
            Place::Disk { folder, .. } if folder.join(name).try_exists()? => self.sync(),
            Place::Disk { .. } => self.put(name, content),
            Place::Store { remote, prefix } => {
                let (store, key) = (remote.store.clone(), key(prefix, name));
                wait(async move {
                    match store.put_opts(&key, content.into(), PutMode::Create.into()).await {
                        // That is also the answer while another's write is under way, and may fail.
                        Err(object_store::Error::AlreadyExists { .. }) => {
                            Ok(store.head(&key).await.map(drop)?)
                        }
                        put => Ok(put.map(drop)?),
                    }
                })
            }
        }
    }

    /// Makes its new names survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        Self::sync_all([self])
    }

    /// The same for several, side by side. A folder that is above many is synced once.
    pub(crate) fn sync_all<'a>(shelves: impl IntoIterator<Item = &'a Self>) -> io::Result<()> {
        let mut folders = BTreeSet::new();
        for shelf in shelves {
            if let Place::Disk { root, folder } = &shelf.0 {
                folders.extend(folder.ancestors().filter(|folder| folder.starts_with(root)));
            }
        }
        let mut syncs = Syncs::default();
        folders.into_iter().try_for_each(|folder| syncs.start(&File::open(folder)?.into()))?;
        syncs.finish()
    }

    /// The engine's name of the store that has its files.
    pub(crate) fn store_url(&self) -> ObjectStoreUrl {
        match self.0 {
            Place::Disk { .. } => ObjectStoreUrl::local_filesystem(),
            Place::Store { .. } => store_url(),
        }
    }

    /// Where in that store a file is.
    pub(crate) fn location(&self, name: &str) -> Result<Path, object_store::path::Error> {
        match &self.0 {
            Place::Disk { folder, .. } => Path::from_absolute_path(folder.join(name)),
            Place::Store { prefix, .. } => Ok(key(prefix, name)),
        }
    }

    /// A store's failures count as passing, so syncs and streams try again.
    pub fn write_failed(&self, what: &str, error: impl Error) -> Problem {
        match self.0 {
            Place::Disk { .. } => disk::write_failed(what, error),
            Place::Store { .. } => store_failed(&format!("write {what}"), error),
        }
    }

    pub fn read_failed(&self, what: &str, error: impl Error) -> Problem {
        match self.0 {
            Place::Disk { .. } => Problem::internal(format!("can't read {what}: {error}.")),
            Place::Store { .. } => store_failed(&format!("read {what}"), error),
        }
    }
}

fn key(prefix: &Path, name: &str) -> Path {
    prefix.clone().join(name)
}
