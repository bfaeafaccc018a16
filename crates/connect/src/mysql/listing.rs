//! The server's tables, with their comments.

use headrace_api::{Result, stream::SourceTable};

use super::{errors, server::Server, sql::literal};
use crate::Listing;

pub async fn list(server: &Server, everywhere: bool) -> Result<Listing> {
    let own = &server.at.database;
    let within = match everywhere {
        true => "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')".into(),
        false => format!("= {}", literal(own)),
    };
    let sql = format!(
        "SELECT table_schema, table_name, table_rows, table_comment FROM information_schema.TABLES \
         WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema {within}"
    );
    let mut session = server.reading_session().await?;
    let id = session.id;
    let rows = server.step(id, async { Ok(session.query(&sql).await) }).await?;
    let rows = rows.map_err(|error| errors::reading(&error, &format!("`{own}`"), "source"))?;
    server.idle.keep(session);
    let tables = rows.iter().map(|row| {
        let name = SourceTable { database: row.text(0).into(), table: row.text(1).into() };
        (name, row.number(2), row.text(3).into())
    });
    Ok(Listing::new(own.clone(), tables))
}
