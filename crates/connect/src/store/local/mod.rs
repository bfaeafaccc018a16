//! Files on this machine: the uploads, and the server's folders.

mod fence;
mod object;
mod walk;
mod write;

use std::{fs, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use headrace_api::{Problem, Result, job::StoredFile, problem::OrInternal, sync::FileReader};
use tokio::task::spawn_blocking;

pub use self::fence::{Folders, confine_folders};
use self::object::LocalFile;
use super::source::{Found, Store, gone};
use crate::file::Object;

/// The files that a path names on this machine, in order, by the rules for the server's folders.
/// The list is empty if nothing matches.
pub fn local_files(pattern: &str) -> Result<Vec<PathBuf>> {
    Ok(walk::find(pattern, None)?.into_iter().map(|found| found.named).collect())
}

pub struct Uploads(pub Vec<StoredFile>);

#[async_trait]
impl Store for Uploads {
    fn name(&self) -> &str {
        headrace_api::sync::Store::Uploads.label()
    }

    async fn find(&self, _: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        let open = |StoredFile { name, path, .. }| {
            let facts = fs::metadata(&path).map_err(|error| {
                Problem::unavailable(format!("The upload `{name}` can't be read: {error}."))
                    .fix("Upload it again.")
                    .field("paths")
            })?;
            Ok(Arc::new(LocalFile::upload(&name, path, &facts)) as Arc<dyn Object>)
        };
        let files = self.0.clone();
        spawn_blocking(move || files.into_iter().map(open).collect()).await.or_internal()?
    }
}

#[async_trait]
impl Store for Folders {
    fn name(&self) -> &str {
        headrace_api::sync::Store::Folder.label()
    }

    async fn find(&self, reader: &FileReader) -> Result<Vec<Arc<dyn Object>>> {
        let (folders, paths, mut found) = (self.clone(), reader.paths.clone(), Found::new(reader));
        let search = move || {
            for path in paths {
                let matches = walk::find(&path, Some(&folders))?.into_iter().map(|found| {
                    let (name, address) = (found.named.display(), format!("{:?}", found.real));
                    (address, LocalFile::new(&name.to_string(), found.real, &found.facts))
                });
                found.add(&path, matches)?;
            }
            Ok(found.objects)
        };
        spawn_blocking(search).await.or_internal()?
    }

    fn named(&self, files: Vec<(String, u64)>) -> Result<Vec<Arc<dyn Object>>> {
        let file = |(path, _): (String, u64)| {
            let real = self.resolve(path.as_ref())?;
            match fs::metadata(&real) {
                Ok(facts) if facts.is_file() => {
                    Ok(Arc::new(LocalFile::new(&path, real, &facts)) as Arc<dyn Object>)
                }
                _ => Err(gone(&path)),
            }
        };
        files.into_iter().map(file).collect()
    }
}
