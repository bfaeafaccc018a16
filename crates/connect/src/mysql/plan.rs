//! Deciding how many readers a table gets.

use std::sync::Arc;

use headrace_api::{Result, job::LogEntry, sync::DatabaseReader};
use mysql_async::{Conn, prelude::Queryable};

use super::{
    errors, ranges,
    read::{MysqlSplit, Rows},
    select::Select,
    server::Server,
    snapshot,
    table::{Table, TableColumn},
};
use crate::{Parallelism, Scan, Split};

/// More ranges than readers, so that one that finishes early takes on another.
const RANGES_PER_READER: usize = 4;

/// Why one reader reads the whole table, as the end of a sentence.
pub struct OneReader(pub String);

impl<T: Into<String>> From<T> for OneReader {
    fn from(reason: T) -> Self {
        Self(reason.into())
    }
}

impl OneReader {
    /// If the session itself is lost, the read that follows fails and says so.
    pub fn because_of(error: mysql_async::Error) -> Self {
        Self(match errors::code(&error) {
            Some(code) => format!("preparing more of them failed with MySQL error {code}."),
            None => "a connection broke while more of them were prepared.".into(),
        })
    }
}

struct Shared {
    key: String,
    /// Beside the one that planned.
    sessions: Vec<Conn>,
    ranges: Vec<String>,
}

pub async fn scan(
    server: &Arc<Server>,
    mut session: Conn,
    reader: &DatabaseReader,
    parallelism: Parallelism,
) -> Result<Scan> {
    let table = Table::find(&mut session, &server.at.database, &reader.table).await?;
    let select = Select::check(&mut session, &table, &reader.columns, &reader.filter).await?;
    let key = match reader.split_key.trim() {
        "" => table.columns.iter().find(|column| column.key_position == Some(1)),
        name => Some(table.column(name).ok_or_else(|| table.no_column(name).field("split_key"))?),
    };
    let name = &table.name;
    let (mut sessions, queries, note) =
        match share(server, &mut session, &table, &select, key, parallelism).await {
            Ok(Shared { key, sessions, ranges }) => {
                let note = format!(
                    "Reading `{name}` with {} readers in one snapshot, over {} ranges of `{key}`.",
                    sessions.len() + 1,
                    ranges.len(),
                );
                (sessions, ranges.iter().map(|range| select.sql(Some(range))).collect(), note)
            }
            // One statement sees one moment by itself.
            Err(OneReader(reason)) => {
                let note = format!("Reading `{name}` with one reader, because {reason}");
                (Vec::new(), vec![select.sql(None)], note)
            }
        };
    sessions.push(session);
    let rows = Arc::new(Rows::new(server.clone(), &select, queries));
    let split = |session| Box::new(MysqlSplit { rows: rows.clone(), session }) as Box<dyn Split>;
    let splits = sessions.into_iter().map(split).collect();
    Ok(Scan { columns: select.columns, splits, notes: vec![LogEntry::info(note)], ..Scan::default() })
}

async fn share(
    server: &Server,
    session: &mut Conn,
    table: &Table,
    select: &Select,
    key: Option<&TableColumn>,
    parallelism: Parallelism,
) -> Result<Shared, OneReader> {
    if parallelism.readers < 2 {
        return Err("the concurrency is 1.".into());
    }
    match table.engine.as_deref() {
        Some("InnoDB") => {}
        Some(engine) => return Err(format!("the {engine} engine has no snapshots.").into()),
        None => return Err("it is a view.".into()),
    }
    let rows = ranges::estimate(session, select, None).await.map_err(OneReader::because_of)?;
    let readers = parallelism.readers_for(rows);
    if readers < 2 {
        return Err("there are few rows.".into());
    }
    let key = key.ok_or("it has no primary key. Set an indexed column as the split key.")?;
    for expression in &select.expressions {
        // An aggregate or a window would start again in each range. Neither is valid in WHERE.
        let sql = select.sql_for("1", Some(&format!("({expression}\n) IS NULL")));
        if session.prep(sql).await.is_err() {
            return Err(format!("`{expression}` is not a plain expression of one row.").into());
        }
    }
    let ranges = ranges::cover(session, select, key, rows, readers * RANGES_PER_READER).await?;
    let sessions = snapshot::open(server, session, table, readers.min(ranges.len()) - 1).await?;
    Ok(Shared { key: key.name.clone(), sessions, ranges })
}
