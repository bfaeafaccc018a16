//! Reading a table or a query.

mod decode;
mod exact;
mod output;
mod plan;
mod ranges;
mod rows;
mod select;
mod snapshot;
pub mod team;
pub mod values;

use std::sync::Arc;

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    source::{PREVIEW_ROWS, SourceColumn},
    sync::DatabaseReader,
};

pub use self::{
    decode::bit_type,
    snapshot::{LOCK_SETTINGS, Sharing},
};
use self::{
    output::Output,
    rows::{MysqlSplit, Rows},
    select::Select,
};
use super::{
    errors,
    server::{Access, Server},
    settings::Settings,
    table::{Name, Table},
    wire::Session,
};
use crate::{Batch, Cells, Parallelism, Sample, Scan, Split, database::idle::leaves_no_trace};

/// A reader, checked against the server.
struct Checked {
    output: Output,
    /// The query for all its rows.
    sql: String,
    /// Absent for a reader's own query.
    select: Option<Select>,
}

pub async fn scan(
    server: &Arc<Server>,
    reader: &DatabaseReader,
    most: Parallelism,
) -> Result<Scan> {
    let session = session_for(server, reader).await?;
    let reuses = leaves_no_trace(reader, most);
    plan_on(server, session, reader, most, Sharing::Snapshot, reuses).await
}

pub async fn describe(server: &Server, reader: &DatabaseReader) -> Result<Vec<SourceColumn>> {
    let mut session = session_for(server, reader).await?;
    let id = session.id;
    let checked = server.step(id, check(server, &mut session, reader)).await?;
    if leaves_no_trace(reader, Parallelism::up_to(1)) {
        server.idle.keep(session);
    }
    Ok(checked.output.columns)
}

async fn session_for(server: &Server, reader: &DatabaseReader) -> Result<Session> {
    match reader.session_sql.is_empty() {
        true => server.reading_session().await,
        false => server.session(Access::Read, &reader.session_sql).await,
    }
}

/// Plans in a session that is set up as the reader says. If it is in a transaction, that ends
/// after the planning unless a snapshot is to be shared.
pub async fn scan_on(
    server: &Arc<Server>,
    session: Session,
    reader: &DatabaseReader,
    most: Parallelism,
    sharing: Sharing,
) -> Result<Scan> {
    plan_on(server, session, reader, most, sharing, false).await
}

async fn plan_on(
    server: &Arc<Server>,
    mut session: Session,
    reader: &DatabaseReader,
    most: Parallelism,
    sharing: Sharing,
    reuses: bool,
) -> Result<Scan> {
    let id = session.id;
    let work = async {
        let Checked { output, sql, select } = check(server, &mut session, reader).await?;
        let mut scan = Scan { columns: output.columns.clone(), ..Scan::default() };
        let (mut queries, mut sessions) = (vec![sql], Vec::new());
        if let Some(select) = select {
            scan.available = select.available(&mut session, &output).await;
            let plan = plan::make(server, &mut session, reader, &select, most, sharing).await?;
            queries = plan.queries.iter().map(|sql| output.around(sql)).collect();
            (scan.notes, scan.extent) = (vec![LogEntry::info(plan.note)], plan.extent);
            sessions = plan.sessions;
        } else {
            scan.notes = vec![LogEntry::info("Reading the query's rows with one reader.")];
        }
        if sharing == Sharing::None {
            session.execute("COMMIT").await.map_err(|error| output.unreadable(&error))?;
        }
        sessions.push(session);
        let rows = Arc::new(Rows::new(server.clone(), output, queries));
        let split = |session| {
            Box::new(MysqlSplit { rows: rows.clone(), session, reuses }) as Box<dyn Split>
        };
        Ok(Scan { splits: sessions.into_iter().map(split).collect(), ..scan })
    };
    server.step(id, work).await
}

pub async fn preview(server: &Arc<Server>, reader: &DatabaseReader) -> Result<Sample> {
    let mut session = server.session(Access::Read, &reader.session_sql).await?;
    let id = session.id;
    let work = async {
        let checked = check(server, &mut session, reader).await?;
        let limited = session.execute(&format!("SET sql_select_limit = {PREVIEW_ROWS}")).await;
        limited.map_err(|error| checked.output.unreadable(&error))?;
        Ok(checked)
    };
    let Checked { output, sql, .. } = server.step(id, work).await?;
    let mut sample = Sample { columns: output.columns.clone(), ..Sample::default() };
    // A query's own LIMIT overrules the session's, so the rest may have to be turned away.
    let mut seen = 0;
    let keep = |batch: Batch| {
        let room = PREVIEW_ROWS - seen;
        seen += batch.rows;
        sample.batches.extend((room > 0).then(|| first_rows(batch, room)));
        if seen > PREVIEW_ROWS { Err(Problem::cancelled()) } else { Ok(()) }
    };
    match Rows::new(server.clone(), output, vec![sql]).read(session, keep).await {
        Err(problem) if seen <= PREVIEW_ROWS => Err(problem),
        _ => Ok(sample),
    }
}

fn first_rows(batch: Batch, most: usize) -> Batch {
    let rows = batch.rows.min(most);
    let cut = |Cells { values, outliers }: &Cells| Cells {
        values: values.slice(0, rows),
        outliers: outliers.as_ref().map(|outliers| outliers.slice(0, rows)),
    };
    Batch { columns: batch.columns.iter().map(cut).collect(), rows, ..batch }
}

async fn check(server: &Server, session: &mut Session, reader: &DatabaseReader) -> Result<Checked> {
    let database = &server.at.database;
    let settings = Settings::of(session).await;
    let settings = settings.map_err(|e| errors::reading(&e, &format!("`{database}`"), "source"))?;
    if reader.has_query() {
        let (sql, output) = Output::of_query(session, &reader.query, &settings).await?;
        return Ok(Checked { sql: output.around(&sql), output, select: None });
    }
    let name = Name::resolve(session, database, &reader.table).await?;
    let table = Table::find(session, name).await?;
    let (select, output) = Select::check(session, table, reader, &settings).await?;
    Ok(Checked { sql: output.around(&select.sql(None)), output, select: Some(select) })
}
