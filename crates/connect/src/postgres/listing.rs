//! The database's tables, with their comments.

use headrace_api::{Result, stream::SourceTable};

use super::{errors, server::Server};
use crate::Listing;

/// A table that the role may not read is listed, so that it fails aloud. A partitioned table stands
/// for its partitions.
const TABLES: &str = "SELECT n.nspname::text, c.relname::text, \
    CASE WHEN c.reltuples >= 0 THEN c.reltuples::int8 END, COALESCE(d.description, '') \
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
    LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, c.tableoid, 0) \
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition \
    AND n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')";
const OWN: &str = "SELECT COALESCE(current_schema()::text, 'public')";

pub async fn list(server: &Server) -> Result<Listing> {
    let session = server.reading_session().await?;
    let client = &session.client;
    let ask = async {
        let answers =
            futures::try_join!(client.query_typed(TABLES, &[]), client.query_typed_one(OWN, &[]));
        answers.map_err(|error| errors::on_table(&error, &server.at.database))
    };
    let (rows, own) = server.step(session.canceller(), ask).await?;
    server.idle.keep(session);
    let tables = rows.iter().map(|row| {
        let name = SourceTable { database: row.get(0), table: row.get(1) };
        (name, row.get::<_, Option<i64>>(2).map(i64::unsigned_abs), row.get(3))
    });
    Ok(Listing::new(own.get(0), tables))
}
