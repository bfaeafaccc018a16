//! Parquet files in folders such as `dt=2027-01-31`, where Hive and Spark keep a partition's values.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use headrace_api::{
    Result,
    source::SourceColumn,
    sync::Field,
    table::{Column, ColumnType},
};
use percent_encoding::percent_decode_str;

use super::{Lake, LakeColumn, Part, side_by_side};
use crate::file::{
    Files, Object,
    header::key,
    parquet::{stored_columns, widens},
};

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// Summaries of the other files, which Dask and older Spark leave beside them.
const SUMMARIES: [&str; 2] = ["_metadata", "_common_metadata"];
/// How many files tell the columns, unless there is cause to ask all.
const FILES_SAMPLED: usize = 16;

/// A job's use for the files' columns.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Preview,
    /// With the columns that it fills, if it knows them.
    Scan(&'a [Column]),
}

impl<'a> Purpose<'a> {
    fn expected(self) -> &'a [Column] {
        if let Self::Scan(expected) = self { expected } else { &[] }
    }
}

pub fn are_partitioned(files: &Files, purpose: Purpose) -> bool {
    !partition_columns(files, purpose).is_empty()
}

pub fn open(mut files: Files, purpose: Purpose) -> Result<Lake> {
    let is_summary = |name: &str| SUMMARIES.contains(&name.rsplit('/').next().unwrap_or_default());
    files.objects.retain(|object| !is_summary(&object.name()));
    let (partitions, asked) = (partition_columns(&files, purpose), asked_for(&files, purpose));
    let step = files.objects.len().div_ceil(FILES_SAMPLED).max(1);
    let sample: Vec<_> =
        files.objects.iter().step_by(step).chain(files.objects.last()).cloned().collect();
    let mut columns = gather(&files, if step == 1 { &files.objects } else { &sample })?;
    let known = columns.iter().map(|column| &column.name).chain(&partitions);
    let known: HashSet<_> = known.map(|name| key(name)).collect();
    let takes_all = asked.is_empty() && matches!(purpose, Purpose::Scan(_));
    if step > 1 && (takes_all || !asked.is_subset(&known)) {
        columns = gather(&files, &files.objects)?;
    }
    let stored: HashSet<_> = columns.iter().map(|column| key(&column.name)).collect();
    let added: Vec<_> = partitions.iter().filter(|name| !stored.contains(&key(name))).collect();
    // A job that pairs the files' own columns up by position has no place for more.
    let is_full = files.reader.columns.is_empty()
        && purpose.expected().len() == columns.len()
        && !added.iter().any(|name| asked.contains(&key(name)));
    let width = columns.len() + if is_full { 0 } else { added.len() };
    columns.extend(added.iter().map(|name| SourceColumn::new(*name, "folder", ColumnType::String)));
    let part = |object: &Arc<dyn Object>| {
        let name = object.name();
        Part { values: folders(&name).filter_map(partition).collect(), deletions: None }
    };
    Ok(Lake {
        parts: files.objects.iter().map(part).collect(),
        columns: columns.into_iter().map(LakeColumn::from).collect(),
        width,
        is_declared: false,
        title: format!("a Parquet table partitioned by `{}`", partitions.join("`, `")),
        notes: Vec::new(),
        files,
    })
}

/// The keys of the names that the job reads by.
fn asked_for(files: &Files, purpose: Purpose) -> HashSet<String> {
    let listed = files.reader.columns.iter().filter_map(|column| match &column.field {
        Field::Name(name) => Some(key(name)),
        _ => None,
    });
    match files.reader.columns.is_empty() {
        true => purpose.expected().iter().map(|column| key(&column.name)).collect(),
        false => listed.collect(),
    }
}

/// A folder that the path itself spells out counts only if the job asks for its column.
fn partition_columns(files: &Files, purpose: Purpose) -> Vec<String> {
    let spelled: HashSet<_> = files.reader.paths.iter().flat_map(|path| path.split('/')).collect();
    let (asked, mut seen, mut names) = (asked_for(files, purpose), HashSet::new(), Vec::new());
    for object in &files.objects {
        for folder in folders(&object.name()) {
            if let Some((name, _)) = partition(folder)
                && (!spelled.contains(folder) || asked.contains(&key(&name)))
                && seen.insert(key(&name))
            {
                names.push(name);
            }
        }
    }
    names
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit_once('/').map_or("", |(folders, _)| folders).split('/')
}

fn partition(folder: &str) -> Option<(String, Option<String>)> {
    let (name, value) = folder.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let decoded =
        |text: &str| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    Some((decoded(name), (value != NULL_VALUE).then(|| decoded(value))))
}

/// The columns of all these files, each in the widest type that it has in any.
fn gather(files: &Files, objects: &[Arc<dyn Object>]) -> Result<Vec<SourceColumn>> {
    let (mut all, mut by_key) = (Vec::<SourceColumn>::new(), HashMap::<String, Vec<usize>>::new());
    for some in objects.chunks(256) {
        files.check_stop()?;
        for own in side_by_side(some, |object| stored_columns(files, &**object))? {
            for column in &own {
                let alike = by_key.entry(key(&column.name)).or_default();
                let exact = alike.iter().find(|at| all[**at].name == column.name);
                let is_free = |at: &&usize| !own.iter().any(|other| other.name == all[**at].name);
                match exact.or_else(|| alike.iter().find(is_free)).copied() {
                    Some(at) => widen(&mut all[at], column),
                    None => {
                        alike.push(all.len());
                        all.push(column.clone());
                    }
                }
            }
        }
    }
    Ok(all)
}

/// Types that don't go together are refused when the column is read.
fn widen(known: &mut SourceColumn, own: &SourceColumn) {
    if known.source_type == "null" || widens(&known.column_type, &own.column_type) {
        *known = SourceColumn { name: known.name.clone(), ..own.clone() };
    }
}
