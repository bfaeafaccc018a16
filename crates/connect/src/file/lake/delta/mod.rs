//! Delta tables: the log says which files make up a version, and what their columns are.

mod actions;
mod deletions;
mod partitions;
mod replay;
mod schema;
mod segment;

use std::sync::Arc;

use headrace_api::{Problem, Result, job::LogEntry};
use percent_encoding::percent_decode_str;

pub(super) use self::deletions::Deletions;
use self::{partitions::Partitions, replay::Snapshot, segment::Segment};
use super::{Lake, Part};
use crate::file::{Files, Object};

pub const LOG_FOLDER: &str = "_delta_log";

/// Gives the files of these exact paths and sizes.
pub type Locate<'a> = &'a dyn Fn(Vec<(String, u64)>) -> Result<Vec<Arc<dyn Object>>>;

struct Table<'a> {
    /// Empty, or ends in `/`.
    folder: String,
    locate: Locate<'a>,
}

/// The start of the paths of a table's files.
pub fn folder_of(path: &str) -> String {
    let folder = path.trim_end_matches('/');
    if folder.is_empty() { String::new() } else { format!("{folder}/") }
}

/// `log` holds the files of the table's log folder.
pub fn open(log: Files, locate: Locate) -> Result<Lake> {
    let (name, format) = (log.reader.paths.concat(), &log.reader.format);
    let table = Table { folder: folder_of(&name), locate };
    let segment = Segment::choose(&name, &log.objects, format.version)?;
    let title = format!("version {} of the Delta table `{name}`", segment.version);
    let Snapshot { protocol, metadata, added } = replay::replay(&log, &segment, &table)?;
    let (protocol, metadata) = protocol.zip(metadata).ok_or_else(|| damaged(&name))?;
    protocol.check(&name)?;
    let columns = schema::columns(&name, &protocol, &metadata)?;

    let partitions = Partitions::parse(&format.partitions, &metadata.partition_columns, &columns)?;
    let (mut parts, mut paths) = (Vec::new(), Vec::new());
    for (path, add) in added {
        let values = add.partition_values.into_iter().flatten();
        // The protocol has empty text stand for NULL, whatever the type.
        let values: Vec<_> =
            values.map(|(name, text)| (name, text.filter(|it| !it.is_empty()))).collect();
        if partitions.contain(&values) {
            // Some checkpoints have a blank vector in place of none.
            let vector = add.deletion_vector.filter(|it| !it.storage_type.is_empty());
            let deletions = vector.map(|it| Deletions::new(it, &table)).transpose()?;
            parts.push(Part { values, deletions });
            paths.push((table.path_of(&path)?, add.size));
        }
    }
    let mut notes = Vec::new();
    if parts.is_empty() && !partitions.are_all() {
        let message = format!("No partition of `{name}` matches `{}`.", format.partitions);
        if !log.reader.allow_no_match {
            return Err(Problem::invalid(message)
                .fix("Check the values. If there may be none, allow a path to match no file.")
                .field("format.partitions"));
        }
        notes.push(LogEntry::warn(message));
    }
    let files = Files { objects: locate(paths)?, ..log };
    Ok(Lake { files, parts, width: columns.len(), columns, is_declared: true, title, notes })
}

impl Table<'_> {
    /// The log can't lead a job to files outside the table's folder.
    fn path_of(&self, relative: &str) -> Result<String> {
        let is_absolute = relative.starts_with('/')
            || relative.split_once('/').is_some_and(|(first, _)| is_scheme(first));
        if is_absolute || relative.split('/').any(|step| step == "..") {
            return Err(Problem::invalid(format!(
                "The Delta table `{}` has files outside its folder, as a shallow clone does.",
                self.folder.trim_end_matches('/')
            ))
            .fix("Read the original table, or a deep clone.")
            .field("paths"));
        }
        Ok(format!("{}{relative}", self.folder))
    }
}

fn is_scheme(step: &str) -> bool {
    step.strip_suffix(':').is_some_and(|name| name.bytes().all(|it| it.is_ascii_alphanumeric()))
}

/// The log has paths as URIs.
fn decoded(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// A parser's own words may quote values.
fn damaged(name: &str) -> Problem {
    Problem::invalid(format!("The Delta log is cut short or damaged in `{name}`."))
        .fix("Check that the table was copied whole, or read an earlier version.")
        .field("paths")
}
