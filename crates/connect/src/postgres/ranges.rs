//! Cutting a table into ranges.
//!
//! The first and the last range are open-ended, so any rising boundaries cover every row once.
//! Estimates can only make the shares uneven.

use tokio_postgres::types::Type;

use super::{explain::Plan, names::quote, select::Listing, server::Session, table::TableColumn};
use crate::database::reading::OneReader;

/// Queries that give each row exactly once, and at least two.
pub struct Ranges {
    /// What they divide, for the log.
    pub of: String,
    pub queries: Vec<String>,
}

/// Ranges of the pages in which the rows lie, so keys don't matter. In a table with partitions or
/// children, each range takes the same pages of all of them. `None` if pages can't be read apart.
pub async fn by_page(
    session: &Session,
    listing: &Listing,
    wanted: usize,
) -> Result<Option<Ranges>, OneReader> {
    let relation = &listing.table.relation;
    if session.major_version() < 14 || relation.is_view {
        return Ok(None);
    }
    let sql = "WITH RECURSIVE family (id) AS (SELECT $1 \
                 UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id) \
               SELECT array_agg(id)::text, bool_or(relkind = 'p') OR count(*) > 1, \
                 max(pg_relation_size(id)) / current_setting('block_size')::int \
               FROM family JOIN pg_class ON oid = id";
    let row = session.client.query_typed_one(sql, &[(&relation.oid, Type::OID)]).await?;
    let (family, has_members, pages): (&str, bool, i64) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let parts = pages.min(wanted as i64);
    if parts < 2 {
        return Err("there are few rows.".into());
    }
    let boundaries: Vec<_> = (1..parts).map(|n| format!("'({},0)'", pages * n / parts)).collect();
    // A partition or a child can be attached during the read, and later ranges would see it.
    let query = |range: &String| match has_members {
        true => listing.sql(&format!("{range} AND tableoid = ANY ('{family}'::oid[])")),
        false => listing.sql_only(range),
    };
    let queries = around("ctid", &boundaries).iter().map(query).collect();
    Ok(Some(Ranges { of: "its pages".into(), queries }))
}

/// Ranges with equal numbers of rows, found by stepping along the key's index. Only the server
/// knows the key's order, so it finds each boundary, and gets it back as its own literal.
pub async fn by_key(
    session: &Session,
    listing: &Listing,
    key: &TableColumn,
    plan: &Plan,
    wanted: usize,
) -> Result<Ranges, OneReader> {
    let (name, column) = (&key.name, quote(&key.name));
    let refuse = |cause: &str| Err(OneReader::for_key(name, cause));
    if key.value_type.as_text(name).is_some() && key.value_type.base != Type::NUMERIC {
        return refuse("is not a number, text, a date or a UUID.");
    }
    let after = |rest: &str, rows: u64| {
        let keys = listing.sql_for(&column, rest);
        format!("SELECT quote_literal(k) FROM ({keys} ORDER BY 1 LIMIT 1 OFFSET {rows}) next (k)")
    };
    let mut rest = format!("{column} IS NOT NULL");
    if Plan::of(session, &after(&rest, 0)).await?.cost() * 4.0 > plan.cost() {
        return refuse("has no index, so each range would read every row.");
    }
    let (share, mut boundaries) = ((plan.rows() / wanted as u64).max(1), Vec::new());
    while boundaries.len() + 1 < wanted
        && let Some(row) = session.client.query_typed_opt(&after(&rest, share), &[]).await?
    {
        let boundary: String = row.try_get(0)?;
        rest = format!("{column} > {boundary}");
        boundaries.push(boundary);
    }
    if boundaries.is_empty() {
        return refuse("has too few values.");
    }
    let mut conditions = around(&column, &boundaries);
    conditions.extend((!key.facts.not_null).then(|| format!("{column} IS NULL")));
    let queries = conditions.iter().map(|range| listing.sql(range)).collect();
    Ok(Ranges { of: format!("`{name}`"), queries })
}

fn around(key: &str, boundaries: &[String]) -> Vec<String> {
    let below = boundaries.first().map(|first| format!("{key} < {first}"));
    let between = |pair: &[String]| format!("{key} >= {} AND {key} < {}", pair[0], pair[1]);
    let above = boundaries.last().map(|last| format!("{key} >= {last}"));
    below.into_iter().chain(boundaries.windows(2).map(between)).chain(above).collect()
}
