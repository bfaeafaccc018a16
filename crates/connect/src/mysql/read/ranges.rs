//! Cutting a table into ranges of its split key.
//!
//! The first and the last range are open-ended, so any rising boundaries cover every row once.
//! Estimates and later writes can only make the shares uneven.

use std::collections::{BTreeSet, BinaryHeap};

use super::select::Select;
use crate::database::reading::OneReader;
use crate::mysql::{
    sql::{TAG, quote},
    table::TableColumn,
    wire::{Error, Session},
};

/// Bounds the planning of even the most uneven keys.
const MAX_BOUNDARIES: usize = 256;

/// Conditions that each row meets exactly one of: about `wanted`, and at least two.
pub async fn cover(
    session: &mut Session,
    select: &Select,
    key: &TableColumn,
    rows: u64,
    wanted: usize,
) -> Result<Vec<String>, OneReader> {
    let name = &key.name;
    let refuse = |cause: &str| Err(OneReader::for_key(name, cause));
    if !key.leads_index {
        return refuse("is not the first column of an index, so each range would read every row.");
    }
    let (column, share) = (quote(name), (rows / wanted as u64).max(1));
    let boundaries = match key.data_type() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => {
            halve(session, select, &column, share).await
        }
        "char" | "varchar" | "binary" | "varbinary" => walk(session, select, &column, share).await,
        _ => return refuse("is neither an integer nor a string."),
    }?;
    let (Some(first), Some(last)) = (boundaries.first(), boundaries.last()) else {
        return refuse("has too few values.");
    };
    let between = |pair: &[String]| format!("{column} > {} AND {column} <= {}", pair[0], pair[1]);
    let mut ranges = Vec::from_iter(key.nullable.then(|| format!("{column} IS NULL")));
    ranges.push(format!("{column} <= {first}"));
    ranges.extend(boundaries.windows(2).map(between));
    ranges.push(format!("{column} > {last}"));
    Ok(ranges)
}

/// The optimizer's guess at how many rows a query has to look at.
pub struct Estimate {
    pub rows: u64,
    /// Whether an index narrows them down.
    pub by_index: bool,
}

pub async fn estimate(
    session: &mut Session,
    select: &Select,
    range: Option<&str>,
) -> Result<Estimate, Error> {
    let explain = format!("EXPLAIN FORMAT=TRADITIONAL {}", select.sql(range));
    let (columns, steps) = session.query_named(&explain).await?;
    let place = |name| columns.iter().position(|column| column.name_str() == name);
    let (rows, access) = place("rows").zip(place("type")).ok_or(Error::Garbled)?;
    Ok(Estimate {
        rows: steps.iter().filter_map(|step| step.number(rows)).max().unwrap_or(0),
        by_index: steps.iter().all(|step| !matches!(step.text(access), "ALL" | "index")),
    })
}

/// Boundaries for an integer key, from index lookups alone: keeps halving the fullest span. Each
/// half shrinks to the keys that it holds, so a gap or a far-off key costs one step.
async fn halve(
    session: &mut Session,
    select: &Select,
    key: &str,
    share: u64,
) -> Result<Vec<String>, Error> {
    let table = select.table.name.sql();
    let ends = format!("SELECT {TAG} MIN({key}), MAX({key}) FROM {table}");
    let mut spans = BinaryHeap::new();
    spans.extend(pair(session, ends).await?.map(|(low, high)| (u64::MAX, low, high)));
    let mut boundaries = BTreeSet::new();
    for _ in 0..MAX_BOUNDARIES {
        let Some((_, low, high)) = spans.pop() else {
            break;
        };
        let middle = low + (high - low) / 2;
        let neighbours = format!(
            "SELECT {TAG} (SELECT MAX({key}) FROM {table} WHERE {key} <= {middle}), \
                          (SELECT MIN({key}) FROM {table} WHERE {key} > {middle})"
        );
        let Some((below, above)) = pair(session, neighbours).await? else {
            continue;
        };
        boundaries.insert(middle);
        for (low, high) in [(low, below), (above, high)] {
            let span = format!("{key} BETWEEN {low} AND {high}");
            let rows = estimate(session, select, Some(&span)).await?.rows;
            if low < high && rows > share {
                spans.push((rows, low, high));
            }
        }
    }
    Ok(boundaries.iter().map(i128::to_string).collect())
}

async fn pair(session: &mut Session, sql: String) -> Result<Option<(i128, i128)>, Error> {
    let row = session.query_one(&sql).await?;
    Ok(row.number(0).zip(row.number(1)))
}

/// Boundaries for a string key, by stepping along its index. Only the server knows the key's
/// collation, so it finds each one, and gets it back as the same bytes in the same character set.
async fn walk(
    session: &mut Session,
    select: &Select,
    key: &str,
    share: u64,
) -> Result<Vec<String>, Error> {
    let list = format!("CHARSET({key}), HEX({key})");
    let mut boundaries = Vec::new();
    let mut rest = format!("{key} IS NOT NULL");
    while boundaries.len() < MAX_BOUNDARIES {
        let rows = select.sql_for(&list, Some(&rest));
        let next = format!("{rows} ORDER BY {key} LIMIT 1 OFFSET {}", share - 1);
        let Some(found) = session.query(&next).await?.pop() else {
            break;
        };
        let boundary = format!("_{} X'{}'", found.text(0), found.text(1));
        rest = format!("{key} > {boundary}");
        boundaries.push(boundary);
    }
    Ok(boundaries)
}
