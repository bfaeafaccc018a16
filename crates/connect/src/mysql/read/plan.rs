//! Deciding how many readers a table gets.

use headrace_api::{Result, sync::DatabaseReader};

use super::{
    ranges::{self, Estimate},
    select::Select,
    snapshot::{self, Sharing},
};
use crate::{
    Extent, Parallelism,
    database::reading::{NO_SPLIT_KEY, OneReader, several_readers},
    mysql::{
        server::Server,
        table::TableColumn,
        wire::{Error, Session},
    },
};

/// More ranges than readers, so that one that finishes early takes on another.
const RANGES_PER_READER: usize = 4;

pub struct Plan {
    /// Beside the one that planned.
    pub sessions: Vec<Session>,
    pub queries: Vec<String>,
    pub note: String,
    pub extent: Extent,
}

impl From<Error> for OneReader {
    fn from(error: Error) -> Self {
        Self::after_failure(error.code().map(|code| format!("MySQL error {code}")))
    }
}

pub async fn make(
    server: &Server,
    session: &mut Session,
    reader: &DatabaseReader,
    select: &Select,
    most: Parallelism,
    sharing: Sharing,
) -> Result<Plan> {
    let table = &select.table;
    let key = split_key(reader, select)?;
    let (name, mut extent) = (&table.name.table, Extent::Unknown);
    let shared = async {
        let (key, readers, ranges) =
            divide(session, select, key, most, RANGES_PER_READER, &mut extent).await?;
        let more = readers.min(ranges.len()) - 1;
        let sessions = snapshot::open(server, reader, session, table, more, sharing).await?;
        let note = format!(
            "Reading `{name}` with {} readers{}, over {} ranges of `{}`.",
            more + 1,
            if sharing == Sharing::Snapshot { " in one snapshot" } else { "" },
            ranges.len(),
            key.name,
        );
        Ok((sessions, ranges.iter().map(|range| select.sql(Some(range))).collect(), note))
    };
    // One statement sees one moment by itself.
    let (sessions, queries, note) = shared.await.unwrap_or_else(|OneReader(reason)| {
        let note = format!("Reading `{name}` with one reader, because {reason}");
        (Vec::new(), vec![select.sql(None)], note)
    });
    Ok(Plan { sessions, queries, note, extent })
}

pub fn split_key<'a>(
    reader: &DatabaseReader,
    Select { table, .. }: &'a Select,
) -> Result<Option<&'a TableColumn>> {
    Ok(match reader.split_key.trim() {
        "" => table.columns.iter().find(|column| column.key_position == Some(1)),
        name => Some(table.column(name).ok_or_else(|| table.no_column(name).field("split_key"))?),
    })
}

/// The key, how many readers are worth it, and their ranges. `extent` is set even without them.
pub async fn divide<'a>(
    session: &mut Session,
    select: &Select,
    key: Option<&'a TableColumn>,
    most: Parallelism,
    ranges_per_reader: usize,
    extent: &mut Extent,
) -> Result<(&'a TableColumn, usize, Vec<String>), OneReader> {
    let Some(engine) = &select.table.engine else {
        return Err("it is a view.".into());
    };
    let Estimate { rows, by_index } = ranges::estimate(session, select, None).await?;
    // How many rows pass a filter that no index serves is anyone's guess.
    if by_index || select.filter.is_none() {
        *extent = Extent::Rows(rows);
    }
    let (key, readers) = choose(session, select, engine, key, rows, most).await?;
    let ranges = ranges::cover(session, select, key, rows, readers * ranges_per_reader).await?;
    Ok((key, readers, ranges))
}

/// The key to split by and how many readers to use, if several are both sound and worth it.
async fn choose<'a>(
    session: &mut Session,
    select: &Select,
    engine: &str,
    key: Option<&'a TableColumn>,
    rows: u64,
    most: Parallelism,
) -> Result<(&'a TableColumn, usize), OneReader> {
    let obstacle = (engine != "InnoDB").then(|| format!("the {engine} engine has no snapshots."));
    let readers = several_readers(most, rows, obstacle)?;
    let key = key.ok_or(NO_SPLIT_KEY)?;
    for expression in &select.expressions {
        // An aggregate or a window would start again in each range. Neither is valid in WHERE.
        let sql = select.sql_for("1", Some(&format!("({expression}\n) IS NULL")));
        if session.prepare(&sql).await.is_err() {
            return Err(OneReader::for_expression(expression));
        }
    }
    Ok((key, readers))
}
