//! Writing to an allowed folder: under a hidden name, then synced, then renamed.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use headrace_api::{Problem, Result, problem::OrInternal};
use tempfile::TempPath;
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use super::Folders;
use crate::store::destination::{Draft, Shelf, taken};

impl Folders {
    /// The real folder, and the name in it. A link of that name is replaced, not followed.
    fn locate<'a>(&self, path: &'a str) -> Result<(PathBuf, &'a str)> {
        let (folder, name) = path.rsplit_once('/').ok_or_else(|| self.refusal(path.as_ref()))?;
        let real = self.resolve(format!("{folder}/").as_ref());
        Ok((real.map_err(|_| self.refusal(path.as_ref()))?, name))
    }
}

#[async_trait]
impl Shelf for Folders {
    fn check(&self, path: &str) -> Result<()> {
        let (folder, name) = self.locate(path)?;
        let found = folder.join(name).symlink_metadata();
        if matches!(name, "." | "..") || found.is_ok_and(|facts| !facts.is_file()) {
            return Err(Problem::invalid(format!("`{path}` is a folder, a link or a device."))
                .fix("Give the path of a regular file.")
                .field("target.path"));
        }
        Ok(())
    }

    async fn names_starting(&self, path: &str) -> Result<Vec<String>> {
        let (folder, start) = self.locate(path)?;
        let start = start.to_owned();
        let list = move || {
            let mut names = Vec::new();
            for entry in fs::read_dir(folder)? {
                let name = entry?.file_name().into_string().ok();
                names.extend(name.filter(|name| name.starts_with(&start)));
            }
            io::Result::Ok(names)
        };
        match spawn_blocking(list).await.or_internal()? {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            names => names.map_err(|error| unwritable(path, &error)),
        }
    }

    async fn draft(&self, path: &str, only_new: bool) -> Result<Box<dyn Draft>> {
        let (folder, name) = self.locate(path)?;
        let mut hidden = tempfile::Builder::new();
        hidden.prefix(".headrace-").permissions(Permissions::from_mode(0o666));
        let made = make_folder(&folder).and_then(|()| hidden.tempfile_in(&folder));
        let (file, hidden) = made.map_err(|error| unwritable(path, &error))?.into_parts();
        let (real, path) = (folder.join(name), path.into());
        Ok(Box::new(Hidden { file: file.into(), hidden: Some(hidden), real, path, only_new }))
    }

    async fn remove(&self, path: &str) -> Result<()> {
        let (folder, name) = self.locate(path)?;
        let file = folder.join(name);
        let remove = move || fs::remove_file(file).and_then(|()| sync_folder(&folder));
        match spawn_blocking(remove).await.or_internal()? {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unwritable(path, &error)),
            _ => Ok(()),
        }
    }
}

struct Hidden {
    file: tokio::fs::File,
    /// Removes the file when dropped.
    hidden: Option<TempPath>,
    real: PathBuf,
    /// As the job has it.
    path: String,
    only_new: bool,
}

#[async_trait]
impl Draft for Hidden {
    async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.file.write_all(&bytes).await.map_err(|error| unwritable(&self.path, &error))
    }

    async fn prepare(&mut self) -> Result<()> {
        self.file.flush().await.map_err(|error| unwritable(&self.path, &error))?;
        self.file.sync_all().await.map_err(|error| unwritable(&self.path, &error))
    }

    async fn publish(&mut self) -> Result<()> {
        let hidden = self.hidden.take().ok_or("a file is published twice").or_internal()?;
        let (real, only_new) = (self.real.clone(), self.only_new);
        let rename = move || {
            if only_new { hidden.persist_noclobber(&real) } else { hidden.persist(&real) }?;
            real.parent().map_or(Ok(()), sync_folder)
        };
        spawn_blocking(rename).await.or_internal()?.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => taken(&self.path),
            _ => unwritable(&self.path, &error),
        })
    }

    async fn discard(self: Box<Self>) {}
}

/// Each new folder is synced into its parent, or a crash could take the file with it.
fn make_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|above| !above.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

fn unwritable(path: &str, error: &io::Error) -> Problem {
    Problem::unavailable(format!("`{path}` can't be written: {}.", error.kind()))
        .fix("Check the free space, and the rights of the account that runs Headrace.")
        .field("target.path")
}
