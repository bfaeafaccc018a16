//! What a job does when the source's columns are no longer those that it was made for.

mod query;

use std::collections::HashSet;

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::SourceColumn,
    sync::{Drift, Field, Reader, Retyped, Step, SyncJob},
};

use super::pairing::{FIELD, Targets, position_of};

/// The job's field that a problem about a change names.
pub const KNOWN: &str = "source_columns";
const UPDATE: &str = "Check the change, then choose Update mapping in Studio, or run with \
                      `--accept-source-changes`.";
const UNLIST: &str = "Check the change, then choose Update mapping in Studio, or take the column \
                      out of the job's lists.";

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
    let known = &job.source_columns;
    let mut selection = Selection { picks: (0..read.len()).collect(), warnings: Vec::new() };
    match &job.reader {
        Reader::Mysql(it) | Reader::Postgres(it) if it.has_query() && !known.is_empty() => {
            let [known, read] = query::comparable(&it.query, known, read).map_err(changed)?;
            selection.follow(job, targets, &known, &read, &read)?;
        }
        _ if available.is_empty() => {}
        _ if !known.is_empty() => {
            let known = in_use(job, targets);
            selection.follow(job, targets, &known, read, &as_known(job, available))?;
        }
        reader if reader.column_count() == 0 => {
            if let Some(picks) = by_target_names(job, targets, read)? {
                selection.picks = picks;
                selection.report(job, read, read.to_vec(), false);
            }
        }
        _ => {}
    }
    Ok(selection)
}

/// The remembered columns, without those that a job which reads all has never had a place for.
fn in_use(job: &SyncJob, targets: &Targets) -> Vec<SourceColumn> {
    let known = &job.source_columns;
    let has_spare = job.reader.column_count() == 0 && known.len() > targets.of_reader(job).len();
    match targets.by_name(job, known).filter(|_| has_spare) {
        Some(picks) => picks.into_iter().map(|index| known[index].clone()).collect(),
        None => known.clone(),
    }
}

impl Selection {
    fn follow(
        &mut self,
        job: &SyncJob,
        targets: &Targets,
        known: &[SourceColumn],
        read: &[SourceColumn],
        available: &[SourceColumn],
    ) -> Result<()> {
        let drift = Drift::between(known, available);
        check(job, &drift, available)?;
        // A file's reader has by now put fields with the target's names in the target's order.
        let is_in_order =
            matches!(job.reader, Reader::File(_)) && targets.by_name(job, known).is_some();
        if job.reader.column_count() == 0 && !is_in_order {
            self.picks = known.iter().filter_map(|it| position_of(&it.name, read)).collect();
            let have_both_grown = job.writer.columns.is_empty()
                && !drift.added.is_empty()
                && targets.of_reader(job).len() > self.picks.len();
            if have_both_grown {
                self.take_added(job, targets, read, &drift.added)?;
            }
        }
        if !drift.widened.is_empty() {
            let (object, changes) = (job.reader.object(), changes(&drift.widened));
            let message = format!("In `{object}`, {changes}. The target {}.", Drift::WIDENED);
            self.warnings.push(LogEntry::warn(message));
        }
        self.report(job, read, drift.added, true);
        Ok(())
    }

    /// Pairs the columns up by name, if every one that was written still is.
    fn take_added(
        &mut self,
        job: &SyncJob,
        targets: &Targets,
        read: &[SourceColumn],
        added: &[SourceColumn],
    ) -> Result<()> {
        let is_sound = |picks: &Vec<usize>| {
            let taken: HashSet<_> = picks.iter().collect();
            // A step that counts columns must not find another one in its place.
            let unmoved = picks.iter().take_while(|pick| self.picks.contains(pick)).count();
            let mut indexes = job.steps.iter().filter_map(Step::column_index);
            taken.len() == picks.len()
                && self.picks.iter().all(|pick| taken.contains(pick))
                && indexes.all(|index| (index as usize) < unmoved)
        };
        self.picks = targets.by_name(job, read).filter(is_sound).ok_or_else(|| {
            let (from, to, added) = (job.reader.object(), &targets.object, names(added));
            changed(Problem::conflict(format!(
                "`{from}` {}, {added}, and the job no longer pairs up with the columns of `{to}`.",
                Drift::ADDED
            )))
        })?;
        Ok(())
    }

    /// Names the `added` columns that are left out, and those that are not if they `are_news`.
    fn report(
        &mut self,
        job: &SyncJob,
        read: &[SourceColumn],
        added: Vec<SourceColumn>,
        are_news: bool,
    ) {
        let is_taken = |new: &SourceColumn| self.picks.iter().any(|&it| read[it].name == new.name);
        let (taken, left): (Vec<_>, Vec<_>) = added.into_iter().partition(is_taken);
        let mut warn = |does: &str, columns: &[SourceColumn]| {
            let (object, has, names) = (job.reader.object(), Drift::ADDED, names(columns));
            let message = format!("`{object}` {has}, which the job {does}: {names}.");
            self.warnings.extend((!columns.is_empty()).then(|| LogEntry::warn(message)));
        };
        warn("doesn't write", &left);
        if are_news && job.reader.column_count() == 0 {
            warn("writes to those of the same names", &taken);
        }
    }
}

fn changed(problem: Problem) -> Problem {
    problem.fix(UPDATE).field(KNOWN)
}

/// A reader for all the columns, if `failure` may come from a listed one that the source has dropped.
pub fn reader_of_all(job: &SyncJob, failure: &Problem) -> Option<Reader> {
    let is_of_columns = failure.field.as_deref().is_some_and(|it| it.starts_with("columns"));
    if !is_of_columns || job.source_columns.is_empty() || job.reader.column_count() == 0 {
        return None;
    }
    let mut reader = job.reader.clone();
    match &mut reader {
        Reader::Mysql(it) | Reader::Postgres(it) => {
            (it.columns, it.filter, it.split_key) = Default::default();
        }
        Reader::Warehouse(it) => it.columns.clear(),
        Reader::File(it) => it.columns.clear(),
        Reader::Connector(it) => it.columns.clear(),
        Reader::Stream(_) => return None,
    }
    Some(reader)
}

/// Fails if a column that the job reads is not among those `available`.
pub fn check_none_dropped(job: &SyncJob, available: &[SourceColumn]) -> Result<()> {
    if available.is_empty() {
        return Ok(());
    }
    check_dropped(job, &Drift::between(&job.source_columns, &as_known(job, available)))
}

fn check_dropped(job: &SyncJob, drift: &Drift) -> Result<()> {
    let dropped: Vec<_> = drift.dropped.iter().filter(|it| is_read(job, it)).cloned().collect();
    if dropped.is_empty() {
        return Ok(());
    }
    let (object, dropped) = (job.reader.object(), names(&dropped));
    let message = format!("`{object}` no longer has {dropped}, which the job reads.");
    let problem = changed(Problem::conflict(message));
    Err(if job.reader.column_count() == 0 { problem } else { problem.fix(UNLIST) })
}

/// A header is the same column whatever its case and spaces, and its text has no type to change.
/// A connector's types follow the values that it has seen, and each is converted exactly anyway.
fn as_known(job: &SyncJob, available: &[SourceColumn]) -> Vec<SourceColumn> {
    let known = |column: &SourceColumn| {
        let is_file = matches!(job.reader, Reader::File(_));
        let is_inferred = matches!(job.reader, Reader::Connector(_));
        match position_of(&column.name, &job.source_columns).filter(|_| is_file || is_inferred) {
            Some(index) if is_inferred || column.column_type.is_text() => {
                job.source_columns[index].clone()
            }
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
    let refuse = |message| Err(changed(Problem::conflict(message)));
    check_dropped(job, drift)?;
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
        Reader::Connector(reader) => &reader.columns,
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
