//! Writing one file, which appears whole or not at all.

use std::time::SystemTime;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use headrace_api::{
    Problem, Result,
    job::LogEntry,
    problem::OrInternal,
    sync::{FileMode, FileTarget},
    table::Column,
    words::{count, size},
};
use tokio::task::spawn_blocking;

use super::pattern::has_wildcards;
use crate::{Destination, Staged, file::write};

/// A store that takes files. Its problems' fields are paths inside the writer.
#[async_trait]
pub trait Shelf: Send + Sync {
    /// Fails if no file may be written there.
    fn check(&self, path: &str) -> Result<()>;

    /// The names of the files in this path's folder that start as its own name does.
    async fn names_starting(&self, path: &str) -> Result<Vec<String>>;

    /// With `only_new`, publishing fails if the path is taken by then.
    async fn draft(&self, path: &str, only_new: bool) -> Result<Box<dyn Draft>>;

    async fn remove(&self, path: &str) -> Result<()>;
}

/// A file that nobody sees yet.
#[async_trait]
pub trait Draft: Send {
    async fn write(&mut self, bytes: Vec<u8>) -> Result<()>;

    /// Does all that can fail without leaving a trace.
    async fn prepare(&mut self) -> Result<()>;

    async fn publish(&mut self) -> Result<()>;

    async fn discard(self: Box<Self>);
}

pub fn taken(path: &str) -> Problem {
    Problem::conflict(format!("The file `{path}` exists already."))
        .fix("Choose another path, or set the write mode to overwrite or append.")
        .field("target.path")
}

pub struct FileDestination {
    pub shelf: Box<dyn Shelf>,
    pub target: FileTarget,
}

impl FileDestination {
    /// The files that earlier jobs wrote for this path, unless they are to stay.
    async fn earlier_files(&self) -> Result<Vec<String>> {
        let FileTarget { path, mode, .. } = &self.target;
        let name = Name::of(path);
        if name.stem.is_empty() || has_wildcards(path) {
            return Err(Problem::invalid(format!("The path `{path}` is not one file's."))
                .fix("End it with a file's name, and leave out `*` and `?`.")
                .field("target.path"));
        }
        self.shelf.check(path)?;
        if *mode == FileMode::Append {
            return Ok(Vec::new());
        }
        let beside = self.shelf.names_starting(&format!("{}{}", name.folder, name.stem)).await?;
        let ours = beside.into_iter().filter(|other| name.covers(other));
        let ours: Vec<_> = ours.map(|other| format!("{}{other}", name.folder)).collect();
        match ours.first() {
            Some(earlier) if *mode == FileMode::Refuse => Err(taken(earlier)),
            _ => Ok(ours),
        }
    }

    /// Gives the file's size, and the files that it takes the place of.
    async fn fill(
        &self,
        draft: &mut dyn Draft,
        rows: &mut dyn Staged,
    ) -> Result<(u64, Vec<String>)> {
        let (mut encoder, columns) = write::encoder(&self.target.format, rows.columns())?;
        rows.convert_to(columns)?;
        let (mut first_row, mut length) = (0, 0);
        while let Some(batch) = rows.next().await? {
            let next_row = first_row + batch.num_rows() as u64;
            let encode = move || (encoder.encode(&batch, first_row), encoder);
            let (encoded, returned) = spawn_blocking(encode).await.or_internal()?;
            let (bytes, refusals) = encoded?;
            (encoder, first_row, length) = (returned, next_row, length + bytes.len() as u64);
            refusals.into_iter().try_for_each(|refusal| rows.refuse(refusal))?;
            draft.write(bytes).await?;
        }
        let end = spawn_blocking(move || encoder.finish()).await.or_internal()??;
        length += end.len() as u64;
        draft.write(end).await?;
        draft.prepare().await?;
        let earlier = self.earlier_files().await?;
        rows.confirm().await?;
        draft.publish().await?;
        Ok((length, earlier))
    }
}

#[async_trait]
impl Destination for FileDestination {
    async fn columns(&self) -> Result<Option<Vec<Column>>> {
        write::encoder(&self.target.format, &[])?;
        self.earlier_files().await.map(|_| None)
    }

    async fn load(&self, rows: &mut dyn Staged) -> Result<Vec<LogEntry>> {
        self.earlier_files().await?;
        let path = match self.target.mode {
            FileMode::Append => Name::of(&self.target.path).unique(),
            FileMode::Overwrite | FileMode::Refuse => self.target.path.clone(),
        };
        let mut draft = self.shelf.draft(&path, self.target.mode == FileMode::Refuse).await?;
        let (length, mut earlier) = match self.fill(&mut *draft, rows).await {
            Ok(written) => written,
            Err(problem) => {
                draft.discard().await;
                return Err(problem);
            }
        };
        let mut notes = vec![LogEntry::info(format!("Wrote `{path}` ({}).", size(length)))];
        earlier.retain(|other| *other != path);
        for other in &earlier {
            self.shelf.remove(other).await.map_err(|problem| Problem {
                message: format!(
                    "`{path}` is written, but older files remain. {}",
                    problem.message
                ),
                ..problem
            })?;
        }
        if !earlier.is_empty() {
            let files = count(earlier.len() as u64, "file");
            notes.push(LogEntry::info(format!("Removed {files} that earlier jobs had appended.")));
        }
        Ok(notes)
    }
}

/// A path in its parts: `out/`, `orders` and `.csv.gz`.
struct Name<'a> {
    folder: &'a str,
    stem: &'a str,
    extension: &'a str,
}

impl<'a> Name<'a> {
    /// In an ending, `9` stands for a digit and `f` for a hexadecimal one.
    const ENDING: &'static str = "__99999999T999999Z_ffffffffffff";

    fn of(path: &'a str) -> Self {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let unpacked = [".gz", ".bz2", ".zst"].iter().find_map(|end| name.strip_suffix(end));
        let unpacked = unpacked.unwrap_or(name);
        let dot = unpacked.rfind('.').filter(|&dot| dot > 0).unwrap_or(unpacked.len());
        Self { folder, stem: &name[..dot], extension: &name[dot..] }
    }

    fn unique(&self) -> String {
        let Self { folder, stem, extension } = self;
        let now = DateTime::<Utc>::from(SystemTime::now()).format("%Y%m%dT%H%M%SZ");
        format!("{folder}{stem}__{now}_{:012x}{extension}", rand::random::<u64>() >> 16)
    }

    /// Whether a file in the folder is this one, or one that `unique` made of it.
    fn covers(&self, other: &str) -> bool {
        let fits = |(found, wanted): (u8, u8)| match wanted {
            b'9' => found.is_ascii_digit(),
            b'f' => found.is_ascii_hexdigit(),
            _ => found == wanted,
        };
        let ending =
            other.strip_prefix(self.stem).and_then(|rest| rest.strip_suffix(self.extension));
        ending.is_some_and(|ending| {
            ending.is_empty()
                || ending.len() == Self::ENDING.len()
                    && ending.bytes().zip(Self::ENDING.bytes()).all(fits)
        })
    }
}
