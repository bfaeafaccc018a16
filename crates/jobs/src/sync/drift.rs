//! What a job does when the source's columns are no longer those that it was made for.

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::SourceColumn,
    sync::{Drift, Field, Reader, Retyped, SyncJob},
};

use super::pairing::{FIELD, Targets, position_of};

const UPDATE: &str = "Check the change, then choose Update mapping in Studio, or run with \
                      `--accept-source-changes`.";

/// Which of the columns that arrive the job takes, in which order, and what the log should say.
pub struct Selection {
    pub picks: Vec<usize>,
    pub warnings: Vec<LogEntry>,
}

/// `read` are the columns that arrive, and `available` all that the source has, if they have names.
pub fn select(
    job: &SyncJob,
    targets: &Targets,
    read: &[SourceColumn],
    available: &[SourceColumn],
) -> Result<Selection> {
    let mut selection = Selection { picks: (0..read.len()).collect(), warnings: Vec::new() };
    let (object, known) = (job.reader.object(), &job.source_columns);
    let reads_all = job.reader.column_count() == 0;
    let mut added = Vec::new();
    if available.is_empty() {
        return Ok(selection);
    } else if !known.is_empty() {
        let available = as_known(job, available);
        let drift = Drift::between(known, &available);
        check(job, &drift, &available)?;
        // A file's reader has by now put fields with the target's names in the target's order.
        let is_file = matches!(job.reader, Reader::File(_));
        if reads_all && !(is_file && targets.by_name(job, known).is_some()) {
            selection.picks = known.iter().filter_map(|it| position_of(&it.name, read)).collect();
        }
        if !drift.widened.is_empty() {
            selection.warnings.push(LogEntry::warn(format!(
                "In `{object}`, {}. The target may not hold every value.",
                changes(&drift.widened)
            )));
        }
        added = drift.added;
    } else if reads_all && let Some(picks) = by_target_names(job, targets, read)? {
        added = read.to_vec();
        selection.picks = picks;
    }
    added.retain(|new| !selection.picks.iter().any(|&index| read[index].name == new.name));
    if !added.is_empty() {
        selection.warnings.push(LogEntry::warn(format!(
            "`{object}` has new columns, which the job doesn't write: {}.",
            names(&added)
        )));
    }
    Ok(selection)
}

/// A header is the same column whatever its case and spaces, and its text has no type to change.
fn as_known(job: &SyncJob, available: &[SourceColumn]) -> Vec<SourceColumn> {
    let known = |column: &SourceColumn| {
        let is_file = matches!(job.reader, Reader::File(_));
        match position_of(&column.name, &job.source_columns).filter(|_| is_file) {
            Some(index) if column.column_type.is_text() => job.source_columns[index].clone(),
            Some(index) => {
                SourceColumn { name: job.source_columns[index].name.clone(), ..column.clone() }
            }
            None => column.clone(),
        }
    };
    available.iter().map(known).collect()
}

fn check(job: &SyncJob, drift: &Drift, available: &[SourceColumn]) -> Result<()> {
    let object = job.reader.object();
    let refuse = |message| Err(Problem::conflict(message).fix(UPDATE).field("source_columns"));
    let dropped: Vec<_> = drift.dropped.iter().filter(|it| is_read(job, it)).cloned().collect();
    if !dropped.is_empty() {
        return refuse(format!(
            "`{object}` no longer has {}, which the job reads.",
            names(&dropped)
        ));
    }
    let narrowed = drift.narrowed.iter().filter(|it| is_read(job, &it.before));
    let narrowed: Vec<_> = narrowed.cloned().collect();
    if !narrowed.is_empty() {
        return refuse(format!("In `{object}`, {}, which holds less.", changes(&narrowed)));
    }
    let Reader::File(file) = &job.reader else { return Ok(()) };
    for column in &file.columns {
        if let Field::Index(index) = column.field
            && let Some(SourceColumn { name, .. }) = job.source_columns.get(index as usize)
            && available.get(index as usize).is_none_or(|now| now.name != *name)
        {
            return refuse(format!(
                "In `{object}`, `{name}` is no longer the field of index {index}."
            ));
        }
    }
    Ok(())
}

fn is_read(job: &SyncJob, column: &SourceColumn) -> bool {
    let listed = match &job.reader {
        _ if job.reader.column_count() == 0 => return true,
        Reader::Mysql(reader) | Reader::Postgres(reader) => &reader.columns,
        Reader::Warehouse(reader) => &reader.columns,
        Reader::Stream(_) => return false,
        Reader::File(file) => {
            return file.columns.iter().any(|listed| match &listed.field {
                Field::Index(index) => job.source_columns.get(*index as usize) == Some(column),
                Field::Name(name) => position_of(name, std::slice::from_ref(column)).is_some(),
                Field::Constant(_) => false,
            });
        }
    };
    listed.iter().any(|sql| mentions(&sql.to_lowercase(), &column.name.to_lowercase()))
}

/// Whether a name or an expression holds `name` as a whole word that is not a string of its own.
fn mentions(sql: &str, name: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_' || c == '\'';
    let stands_alone = |(at, _): (usize, &str)| {
        !sql[..at].ends_with(joins) && !sql[at + name.len()..].starts_with(joins)
    };
    sql.match_indices(name).any(stands_alone)
}

/// Where the source has more or fewer columns than the job writes, those with the target's names.
fn by_target_names(
    job: &SyncJob,
    targets: &Targets,
    read: &[SourceColumn],
) -> Result<Option<Vec<usize>>> {
    let slots = targets.of_reader(job);
    if slots.len() == read.len() || slots.contains(&None) {
        return Ok(None);
    }
    let (found, missing): (Vec<_>, Vec<_>) =
        slots.iter().flatten().partition(|column| position_of(&column.name, read).is_some());
    // Where no name is shared, only the numbers of columns can be compared.
    let Some(missing) = missing.first().filter(|_| !found.is_empty()) else {
        return Ok(targets.by_name(job, read));
    };
    let (from, name, to) = (job.reader.object(), &missing.name, &targets.object);
    Err(Problem::invalid(format!(
        "`{from}` has no column `{name}`, which the job writes to `{to}`."
    ))
    .fix("List the columns to read and to write, or add it to the source.")
    .field(FIELD))
}

fn names(columns: &[SourceColumn]) -> String {
    columns.iter().map(|column| format!("`{}`", column.name)).collect::<Vec<_>>().join(", ")
}

fn changes(retyped: &[Retyped]) -> String {
    let change = |Retyped { before, now }: &Retyped| {
        format!("`{}` has changed from {} to {}", now.name, before.source_type, now.source_type)
    };
    retyped.iter().map(change).collect::<Vec<_>>().join(", and ")
}
