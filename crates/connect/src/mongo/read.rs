//! A batch read of one collection.

use std::sync::Arc;

use headrace_api::{
    Result,
    job::LogEntry,
    params::expand_text,
    source::{PREVIEW_ROWS, SourceColumn},
    sync::Reader,
    table::{Column, ColumnType},
};
use mongodb::bson::{Document, doc};

use super::{
    catalog::Collection,
    choose::{self, Chosen},
    cursor::{Cursor, documents},
    decode::Decoder,
    errors::malformed,
    fetch::{self, Given},
    filter,
    layout::{EXTRA, Layout},
    server::Server,
    split::{self, Purpose, Query},
};
use crate::{Extent, Parallelism, Sample, Scan};

/// MongoDB 5.0's.
const WIRE_WITH_SNAPSHOTS: i32 = 13;
/// Up to this many readers' worth of documents, their keys are remembered: 2,000,000, in 32 MiB.
/// More are read in the order of their keys, which takes the server about twice as long.
const MOST_SHARES_UNORDERED: u64 = 200;

struct Plan {
    from: Collection,
    chosen: Chosen,
    find: Document,
    is_filtered: bool,
    wants_snapshot: bool,
}

async fn plan(server: &Arc<Server>, reader: &Reader, expected: &[Column]) -> Result<Plan> {
    let (reader, reading) = server.link.reading(reader)?;
    let filter = filter::parse(&reading.filter, Some(&reader.params));
    let filter = filter.map_err(|problem| problem.field("settings.filter"))?;
    let from = Collection::find(server, &expand_text(&reader.table, &reader.params)?).await?;
    let chosen = choose::fields(server, &from, &reader.columns, expected).await?;
    let is_filtered = !filter.is_empty();
    let mut find = doc! { "find": &from.name, "filter": filter };
    let leaves_much = chosen.read.len() * 2 < chosen.available.len();
    if leaves_much && chosen.read.iter().all(|field| is_plain(&field.name)) {
        let listed = chosen.read.iter().map(|field| (field.name.clone(), 1.into()));
        find.insert("projection", listed.collect::<Document>());
    }
    Ok(Plan { from, chosen, find, is_filtered, wants_snapshot: reading.snapshot })
}

/// In a query, these characters would make a path or an operator of a name.
fn is_plain(name: &str) -> bool {
    name != EXTRA && !name.is_empty() && !name.contains(['.', '$'])
}

/// Of its whole numbers or else, for a column of text, of the strings that start with a digit.
pub async fn greatest(
    server: &Arc<Server>,
    reader: &Reader,
    column: &SourceColumn,
) -> Result<Option<String>> {
    let (reader, reading) = server.link.reading(reader)?;
    let name = column.name.as_str();
    let values = match column.column_type {
        _ if !is_plain(name) => return Ok(None),
        ColumnType::String => doc! { "$gte": "0", "$lt": ":" },
        _ => doc! { "$type": ["int", "long"] },
    };
    let filter = filter::parse(&reading.filter, Some(&reader.params))?;
    let from = Collection::find(server, &expand_text(&reader.table, &reader.params)?).await?;
    let find = doc! {
        "find": &from.name,
        "filter": { "$and": [filter, { name: values }] },
        "projection": { name: 1 },
        "sort": { name: -1 },
        "limit": 1,
    };
    let reply = server.run(find, &from.object()).await?;
    let found = reply.get_document("cursor").and_then(|it| it.get_array("firstBatch"));
    let first = found.map_err(malformed)?.first().and_then(|it| it.as_document()?.get(name));
    Ok(first.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into)))
}

pub async fn preview(server: &Arc<Server>, reader: &Reader) -> Result<Sample> {
    let Plan { from, chosen, mut find, .. } = plan(server, reader, &[]).await?;
    let layout = Layout { fields: chosen.read, ..Layout::default() };
    find.insert("limit", PREVIEW_ROWS as i32);
    let mut cursor = Cursor::open(server, find, &from.object()).await?;
    let mut sample = Sample { columns: layout.columns(from.is_plain), ..Sample::default() };
    let (mut decoder, mut next_row) = (Decoder::new(&layout), 1);
    while let Some(batch) = cursor.next().await? {
        documents(&batch)?.try_for_each(|document| decoder.push(document?))?;
        if decoder.rows > 0 {
            let first = next_row;
            next_row += decoder.rows as u64;
            sample.batches.push(split::batch(&mut decoder, first)?);
        }
    }
    Ok(sample)
}

pub async fn scan(
    server: &Arc<Server>,
    reader: &Reader,
    most: Parallelism,
    expected: &[Column],
) -> Result<Scan> {
    let Plan { from, chosen, mut find, is_filtered, wants_snapshot } =
        plan(server, reader, expected).await?;
    let (hello, rows) = (server.hello().await?, from.rows(server).await?);
    let obstacle = match hello.last_write {
        _ if !wants_snapshot => "`snapshot` is off",
        None => "the server is not in a replica set",
        Some(_) if hello.wire_version < WIRE_WITH_SNAPSHOTS => "the server is older than 5.0",
        Some(_) if from.is_capped => "it is capped",
        // It has no keys by which a read could go on once the moment is lost.
        Some(_) if !from.is_plain && !from.is_view => "it is a time series",
        Some(after) => {
            find.insert("readConcern", doc! { "level": "snapshot", "afterClusterTime": after });
            ""
        }
    };
    let object = from.object();
    let note = if obstacle.is_empty() {
        format!("Reading {object} as of one moment.")
    } else {
        if from.is_plain {
            fetch::walk_keys(&mut find);
        }
        format!("Reading each document of {object} as it is by then, since {obstacle}.")
    };
    let layout = Layout { fields: chosen.read, ..Layout::default() };
    let columns = layout.columns(from.is_plain);
    let given = match rows {
        _ if !from.is_plain || !obstacle.is_empty() => Given::Unknown,
        Some(rows) if rows <= most.rows_per_reader.saturating_mul(MOST_SHARES_UNORDERED) => {
            Given::Keys(Vec::new())
        }
        _ => Given::UpTo(None),
    };
    let (server, purpose) = (server.clone(), Purpose::Sync);
    let query = Query { server, find, object, layout, purpose, given };
    Ok(Scan {
        columns,
        splits: query.splits(most.readers_for(rows.unwrap_or(0))),
        notes: vec![LogEntry::info(note)],
        available: chosen.available.iter().map(|field| field.column(from.is_plain)).collect(),
        extent: rows.filter(|_| !is_filtered).map_or(Extent::Unknown, Extent::Rows),
        head: None,
    })
}
