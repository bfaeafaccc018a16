//! Deciding how many readers a table gets.

use std::sync::Arc;

use headrace_api::{Result, job::LogEntry, sync::DatabaseReader};

use super::{
    errors,
    explain::Plan,
    ranges::{self, Ranges},
    read::{PostgresSplit, Rows},
    select::{Base, Listing, Select},
    server::{Server, Session},
    snapshot,
    table::TableColumn,
};
use crate::{
    Extent, Parallelism, Scan, Split,
    database::reading::{NO_SPLIT_KEY, OneReader, several_readers},
};

/// More ranges than readers, so that one that finishes early takes on another.
const RANGES_PER_READER: usize = 8;

impl From<tokio_postgres::Error> for OneReader {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::after_failure(error.code().map(|code| format!("SQLSTATE {}", errors::sqlstate(code))))
    }
}

/// Sessions in one snapshot, and the queries that they will share.
pub struct Planned {
    /// At least one.
    pub sessions: Vec<Session>,
    pub select: Select,
    /// Whether a session goes on to the next scan.
    pub reuses: bool,
    pub queries: Vec<String>,
    /// An estimate.
    pub rows: u64,
    /// Ends the sentence "Reading it with".
    pub how: String,
}

pub async fn plan(
    server: &Server,
    session: Session,
    reader: &DatabaseReader,
    most: Parallelism,
) -> Result<Planned> {
    let (mut select, mut plan) = snapshot::pin(&session, reader, false).await?;
    let shared = match &select.from {
        Base::Query(_) => Err("a query can't be divided.".into()),
        Base::Table(listing) => {
            let key = split_key(reader, listing)?;
            let share = async {
                let Ranges { of, queries } = divide(&session, listing, key, &plan, most).await?;
                let others = most.readers_for(plan.rows()).min(queries.len()) - 1;
                let sessions = snapshot::share(server, &session, reader, &select, others).await?;
                Ok((sessions, queries, of))
            };
            share.await
        }
    };
    let (mut sessions, queries, how) = match shared {
        Ok((sessions, queries, of)) => {
            let (readers, ranges) = (sessions.len() + 1, queries.len());
            let how = format!("{readers} readers in one snapshot, over {ranges} ranges of {of}.");
            (sessions, queries, how)
        }
        Err(OneReader(reason)) => {
            // A failed statement has ended the transaction.
            if session.client.batch_execute("SELECT").await.is_err() {
                (select, plan) = snapshot::pin(&session, reader, true).await?;
            }
            (Vec::new(), vec![select.sql()], format!("one reader, because {reason}"))
        }
    };
    sessions.push(session);
    Ok(Planned { sessions, select, reuses: false, queries, rows: plan.rows(), how })
}

impl Planned {
    pub fn into_scan(self, server: &Arc<Server>) -> Scan {
        let Self { sessions, select, reuses, queries, rows: estimate, how } = self;
        let available = match &select.from {
            Base::Table(listing) => {
                listing.table.columns.iter().map(TableColumn::describe).collect()
            }
            Base::Query(_) => Vec::new(),
        };
        let notes = vec![LogEntry::info(format!("Reading `{}` with {how}", select.object))];
        let columns = select.columns.clone();
        let rows = Arc::new(Rows::new(server.clone(), select, queries));
        let split = |session| {
            Box::new(PostgresSplit { rows: rows.clone(), session, reuses }) as Box<dyn Split>
        };
        let splits = sessions.into_iter().map(split).collect();
        Scan { columns, splits, notes, available, extent: Extent::Rows(estimate), head: None }
    }
}

pub fn split_key<'a>(
    reader: &DatabaseReader,
    listing: &'a Listing,
) -> Result<Option<&'a TableColumn>> {
    Ok(match reader.split_key.trim() {
        "" => listing.table.primary_key().first().copied(),
        name => Some(listing.table.require(name, "split_key")?),
    })
}

pub async fn divide(
    session: &Session,
    listing: &Listing,
    key: Option<&TableColumn>,
    plan: &Plan,
    most: Parallelism,
) -> Result<Ranges, OneReader> {
    let step = plan.indivisible_step();
    let obstacle = step.map(|step| format!("the server's plan for it has a step `{step}`."));
    let readers = several_readers(most, plan.rows(), obstacle)?;
    for expression in &listing.expressions {
        // One like `a FROM b UNION ALL SELECT c` would be repeated in each range.
        let bracketed = listing.sql_for(&format!("({}\n)", without_alias(expression)), "true");
        if session.client.prepare(&bracketed).await.is_err() {
            return Err(OneReader::for_expression(expression));
        }
    }
    let wanted = readers * RANGES_PER_READER;
    if let Some(ranges) = ranges::by_page(session, listing, wanted).await? {
        return Ok(ranges);
    }
    let key = key.ok_or(NO_SPLIT_KEY)?;
    ranges::by_key(session, listing, key, plan, wanted).await
}

fn without_alias(item: &str) -> &str {
    let is_name =
        |text: &str| text.trim().chars().all(|c| c.is_alphanumeric() || "_\"".contains(c));
    let start = item.to_ascii_lowercase().rfind(" as ");
    start.filter(|start| is_name(&item[start + 4..])).map_or(item, |start| &item[..start])
}
