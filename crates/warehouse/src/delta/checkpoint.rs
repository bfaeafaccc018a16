//! Checkpoints, from which a reader starts, and removing the entries that they have replaced.

use std::sync::Arc;

use arrow::{
    datatypes::{DataType, Field, Schema},
    json::ReaderBuilder,
};
use headrace_api::{Result, Uuid, job::TableCommit, problem::OrInternal};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use serde::{Deserialize, Serialize};

use super::{actions, log_of, write_failed};
use crate::depot::{Depot, Shelf};

const SUFFIX: &str = ".checkpoint.parquet";
const POINTER: &str = "_last_checkpoint";
const BATCH_ROWS: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Pointer {
    version: u64,
    size: usize,
}

/// Sums up the log to a version whose entry is written. `state` adds all of that version's files.
pub fn write_checkpoint(storage: &Depot, state: &TableCommit) -> Result<()> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file =
        ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).or_internal()?;
    let mut decoder = ReaderBuilder::new(schema).build_decoder().or_internal()?;
    let mut actions = actions::of_state(state)?.map(serde_json::to_value).peekable();
    let mut size = 0;
    while actions.peek().is_some() {
        let rows: Vec<_> =
            actions.by_ref().take(BATCH_ROWS).collect::<Result<_, _>>().or_internal()?;
        size += rows.len();
        decoder.serialize(&rows).or_internal()?;
        if let Some(batch) = decoder.flush().or_internal()? {
            file.write(&batch).or_internal()?;
        }
    }
    let content = file.into_inner().or_internal()?;
    let (log, version) = (log_of(storage, state.table), state.version);
    let pointer = serde_json::to_vec(&Pointer { version, size }).or_internal()?;
    let write = || {
        log.put(&format!("{version:020}{SUFFIX}"), content.into())?;
        // A server that was held up may come after another.
        if last_checkpoint(&log) > Some(version) {
            Ok(())
        } else {
            log.put(POINTER, pointer.into())
        }
    };
    write().map_err(|error| write_failed(&log, state, error))
}

fn last_checkpoint(log: &Shelf) -> Option<u64> {
    serde_json::from_slice::<Pointer>(&log.get(POINTER).ok()?).ok().map(|it| it.version)
}

/// The actions' columns, as the Delta Lake protocol lists them.
fn schema() -> Schema {
    let of = |data_type: DataType| move |name: &str| Field::new(name, data_type.clone(), true);
    let (text, long) = (of(DataType::Utf8), of(DataType::Int64));
    let (int, flag) = (of(DataType::Int32), of(DataType::Boolean));
    let list = |name: &str| Field::new_list(name, text("element"), true);
    let map = |name: &str| {
        Field::new_map(
            name,
            "key_value",
            text("key").with_nullable(false),
            text("value"),
            false,
            true,
        )
    };
    let group = |name: &str, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let protocol = vec![
        int("minReaderVersion"),
        int("minWriterVersion"),
        list("readerFeatures"),
        list("writerFeatures"),
    ];
    let metadata = vec![
        text("id"),
        text("name"),
        text("description"),
        group("format", vec![text("provider"), map("options")]),
        text("schemaString"),
        list("partitionColumns"),
        long("createdTime"),
        map("configuration"),
    ];
    let add = vec![
        text("path"),
        map("partitionValues"),
        long("size"),
        long("modificationTime"),
        flag("dataChange"),
        text("stats"),
    ];
    Schema::new(vec![
        group("protocol", protocol),
        group("metaData", metadata),
        group("add", add),
        group("remove", vec![text("path"), long("deletionTimestamp"), flag("dataChange")]),
        group("txn", vec![text("appId"), long("version"), long("lastUpdated")]),
    ])
}

/// Removes the entries and checkpoints that no version from `oldest` on needs.
pub fn trim_log(storage: &Depot, table: Uuid, oldest: u64) -> Result<()> {
    let log = log_of(storage, table);
    let mut files = Vec::new();
    for file in log.list("").or_internal()? {
        let version = file.name.split('.').next().and_then(|digits| digits.parse::<u64>().ok());
        files.extend(version.filter(|version| *version <= oldest).map(|it| (it, file.name)));
    }
    // Oldest first, so that what is left has no gap that a reader would meet.
    files.sort();
    let base = files.iter().rfind(|(_, name)| name.ends_with(SUFFIX)).map_or(0, |(it, _)| *it);
    let replaced = files.into_iter().take_while(|(version, _)| *version < base);
    log.remove(&Vec::from_iter(replaced.map(|(_, name)| name))).or_internal()
}
