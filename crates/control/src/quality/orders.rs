//! What a runner is to measure: the partitions of a write, with the files that they would have.

use std::collections::{BTreeMap, HashSet};

use headrace_api::{
    Result, Uuid,
    history::Operation,
    job::{CheckOrder, CheckedPart, DataFile, Replace, TableState, TableWrite},
    quality::Rule,
    table::PartitionValues,
};

use super::earlier;
use crate::{
    Control,
    access::Permit,
    catalog::{
        Entry, files,
        partitions::{self, Partitions},
    },
    grants, masks,
    store::Db,
};

pub(super) type Contents = BTreeMap<PartitionValues, Vec<DataFile>>;

/// Whether it is meant to empty the table, or only moves its rows to other files.
pub(super) fn is_exempt(write: &TableWrite) -> bool {
    matches!(write.operation, Operation::Truncate | Operation::Alter | Operation::Compact)
}

pub(super) fn changes_no_row(write: &TableWrite) -> bool {
    let keeps_files = matches!(write.replace, Replace::Nothing | Replace::Files);
    keeps_files && write.files.is_empty() && write.removed.is_empty()
}

/// A load that brings nothing may break a row count. A search for changes that finds none doesn't.
pub(super) fn is_checked(write: &TableWrite) -> bool {
    let is_load =
        matches!(write.operation, Operation::Append | Operation::Create) && write.cursor.is_none();
    !is_exempt(write) && (is_load || !changes_no_row(write))
}

/// The partitions' files as they are now. One that has none is there too.
pub(super) async fn present(db: &mut Db, table: &Entry, wanted: &Partitions) -> Result<Contents> {
    let mut contents =
        Contents::from_iter(wanted.iter().map(|values| (values.clone(), Vec::new())));
    for placed in files::within(db, table.id, table.latest_version(), wanted).await? {
        contents.entry(placed.file.partition.clone()).or_default().push(placed.file);
    }
    Ok(contents)
}

/// The partitions that the writes touch, as they would leave them.
pub(super) async fn after(db: &mut Db, table: &Entry, writes: &[&TableWrite]) -> Result<Contents> {
    let mut touched = Partitions::from_iter((!table.is_partitioned()).then(Vec::new));
    for write in writes {
        touched.extend(written(write).cloned());
        if write.replace == Replace::Table {
            touched.extend(partitions::all(db, table.id).await?);
        }
    }
    let removed: HashSet<_> = writes.iter().flat_map(|write| &write.removed).collect();
    if table.is_partitioned() && !removed.is_empty() {
        let names = Vec::from_iter(removed.iter().copied());
        touched.extend(files::partitions_of(db, table.id, &names).await?);
    }
    let mut contents = present(db, table, &touched).await?;
    for write in writes {
        let own: HashSet<_> = written(write).collect();
        for (values, files) in &mut contents {
            match write.replace {
                Replace::Nothing => {}
                Replace::Files => files.retain(|file| !removed.contains(&file.name)),
                Replace::Partitions if !values.is_empty() && !own.contains(values) => {}
                Replace::Partitions | Replace::Table => files.clear(),
            }
        }
        for file in &write.files {
            contents.entry(file.partition.clone()).or_default().push(file.clone());
        }
    }
    Ok(contents)
}

fn written(write: &TableWrite) -> impl Iterator<Item = &PartitionValues> {
    write.partitions.iter().chain(write.files.iter().map(|file| &file.partition))
}

pub(super) async fn order(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    table: &Entry,
    rules: Vec<Rule>,
    contents: Contents,
) -> Result<CheckOrder> {
    let earlier = earlier::days(db, &permit.workspace, table, &rules, &contents).await?;
    let part = |((partition, files), earlier)| CheckedPart { partition, files, earlier };
    let mut sight = grants::sight(db, permit, table).await?;
    if !sight.masks.is_empty() {
        sight.key = Some(masks::key(control, db, table).await?);
    }
    let (version, now) = (table.latest_version(), table.clone().describe());
    Ok(CheckOrder {
        check: Uuid::now_v7(),
        state: TableState { table: table.reference(&permit.workspace), version, now, sight },
        rules,
        parts: contents.into_iter().zip(earlier).map(part).collect(),
    })
}
