//! A backup's list of its files. It is written last, so a backup that has one is complete.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use headrace_api::{
    Problem, Result, Timestamp,
    job::Storage,
    problem::OrInternal,
    words::{count, size},
};
use headrace_control::read_or_create;
use headrace_warehouse::depot::Depot;
use serde::{Deserialize, Serialize};

use super::{
    entry::Entry,
    folder::unusable,
    transfer::{Fingerprint, side_by_side},
};
use crate::data_dir::KEY;

pub const METADATA: &str = "metadata.db";
pub const MANIFEST: &str = "manifest.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Of the program that took it.
    version: String,
    taken_at: Timestamp,
    metadata: Fingerprint,
    key: Fingerprint,
    /// By their paths in the backup.
    files: BTreeMap<String, Fingerprint>,
    #[serde(default)]
    lost: Vec<String>,
}

/// A complete backup.
pub struct Backup {
    pub folder: PathBuf,
    /// The moment of its metadata.
    pub taken_at: Timestamp,
    pub files: BTreeMap<Entry, Fingerprint>,
    /// The paths that its metadata names, and that the installation itself had lost.
    pub lost: Vec<String>,
}

impl Backup {
    /// Call it once all else is on disk.
    pub fn seal(&self) -> Result<()> {
        let unusable = |cause| unusable(&self.folder, &cause);
        let manifest = Manifest {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            taken_at: self.taken_at,
            metadata: Fingerprint::of_file(&self.folder.join(METADATA)).map_err(unusable)?,
            key: Fingerprint::of_file(&self.folder.join(KEY)).map_err(unusable)?,
            files: self.files.iter().map(|(entry, it)| (entry.to_string(), it.clone())).collect(),
            lost: self.lost.clone(),
        };
        let text = serde_json::to_string(&manifest).or_internal()?;
        read_or_create(&self.folder.join(MANIFEST), &text).map(drop).map_err(unusable)
    }

    /// Checks its metadata and its key, and that each other file is there in its size.
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().map_err(|cause| unusable(folder, &cause))?;
        let text = fs::read(folder.join(MANIFEST)).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Problem::invalid(format!(
                "{} is not a complete backup: it has no {MANIFEST}.",
                folder.display()
            ))
            .fix("Name the folder of a backup that ended without an error."),
            _ => unusable(&folder, &cause),
        })?;
        let Manifest { format, version, taken_at, metadata, key, files, lost } =
            serde_json::from_slice(&text)
                .map_err(|cause| damaged(format!("{MANIFEST} can't be read: {cause}")))?;
        if format > FORMAT {
            return Err(Problem::conflict(format!("Headrace {version} has taken this backup."))
                .fix("Restore it with that version, or a later one."));
        }
        require_same(&folder, METADATA, &metadata)?;
        require_same(&folder, KEY, &key)?;
        let check = |(path, fingerprint): (String, Fingerprint)| {
            let entry = path.parse().map_err(|problem: Problem| damaged(problem.message))?;
            match fs::metadata(folder.join(&path)) {
                Ok(details) if details.len() == fingerprint.bytes => Ok((entry, fingerprint)),
                Ok(_) => Err(has_changed(&path)),
                Err(cause) => Err(damaged(format!("{path} can't be read: {cause}"))),
            }
        };
        let files = files.into_iter().map(check).collect::<Result<_>>()?;
        Ok(Self { folder, taken_at, files, lost })
    }

    /// Reads all of every file.
    pub fn verify(&self) -> Result<()> {
        let verify = |(entry, fingerprint): (&Entry, &Fingerprint)| {
            require_same(&self.folder, &entry.to_string(), fingerprint)
        };
        side_by_side(&self.files, verify).map(drop)
    }

    /// Its files lie as they would in a data directory.
    pub fn depot(&self) -> Depot {
        Depot::local(Storage { root: self.folder.clone() })
    }

    pub fn tell_of_lost(&self) {
        for path in &self.lost {
            eprintln!("Not in the backup, since the installation had lost it: {path}");
        }
    }

    /// Such as "the metadata as of 2027-01-04 16:00:00 UTC, and 2 files of 3 MB".
    pub fn summary(&self) -> String {
        let (at, files) = (self.taken_at.format("%F %T UTC"), self.files.len() as u64);
        let bytes = size(self.files.values().map(|file| file.bytes).sum());
        format!("the metadata as of {at}, and {} of {bytes}", count(files, "file"))
    }
}

fn require_same(folder: &Path, path: &str, expected: &Fingerprint) -> Result<()> {
    match Fingerprint::of_file(&folder.join(path)) {
        Ok(found) if found == *expected => Ok(()),
        Ok(_) => Err(has_changed(path)),
        Err(cause) => Err(damaged(format!("{path} can't be read: {cause}"))),
    }
}

pub fn has_changed(path: impl std::fmt::Display) -> Problem {
    damaged(format!("{path} is not as it was written"))
}

fn damaged(cause: String) -> Problem {
    Problem::invalid(format!("The backup is damaged: {cause}."))
        .fix("Copy it here again, or use another backup.")
}
