//! Reading a followed table's rows, in a snapshot that tells which transactions they have.

use std::time::Duration;

use headrace_api::{
    Problem, Result, source::SourceColumn, stream::SourceTable, sync::DatabaseReader,
};

use super::{
    IN_UTC,
    catalog::{Column, Wanted},
    follower::Copied,
    obstacles,
    publication::Writer,
    side::Side,
    table::Table,
};
use crate::{
    Parallelism, Scan,
    postgres::{names::quote, plan},
    source::of_source,
};

const ATTEMPTS: usize = 3;

/// It is `Throttled` while one of `elders` is among the table's writers.
pub async fn prepare(
    side: &Side,
    table: &Table,
    elders: &[Writer],
    most: Parallelism,
) -> Result<(Scan, Copied)> {
    let (server, name) = (&side.server, &table.name);
    let is_excluded = |column: &Column| table.is_excluded(column);
    for _ in 0..ATTEMPTS {
        let (_, sighting) = side.observe_one(Wanted { oid: table.oid, name, stamp: "" }).await?;
        let facts = table.check(&sighting)?;
        obstacles::refuse(obstacles::to_reading(facts, is_excluded, &server.at.user))?;
        side.outlast(facts, elders, Duration::ZERO).await?;
        let (key, captured) = (facts.key(), facts.columns().filter(|it| !is_excluded(it)));
        let columns: Vec<SourceColumn> = captured.map(|column| column.describe(&key)).collect();
        let (zone, utc) = IN_UTC;
        let reader = DatabaseReader {
            table: format!("{}.{}", quote(&name.database), quote(&name.table)),
            columns: columns.iter().map(|column| quote(&column.name)).collect(),
            session_sql: vec![format!("SET LOCAL {zone} = {utc}; SET LOCAL statement_timeout = 0")],
            ..DatabaseReader::default()
        };
        let session = server.connect_beside(&side.session).await;
        let session = session.map_err(|problem| of_source(&server.name, problem))?;
        let planned =
            server.step(session.canceller(), plan::plan(server, session, &reader, most)).await;
        // Its columns stay as they are once it is locked, but may have changed until then.
        let wanted = Wanted { oid: table.oid, name, stamp: &sighting.stamp };
        if side.observe(&[wanted]).await?.changed.is_empty() {
            let mut planned = planned?;
            let moment = side.moment_of(&planned.sessions[0]).await?;
            planned.select.columns.clone_from(&columns);
            return Ok((planned.into_scan(server), Copied { moment, columns }));
        }
    }
    Err(changed_meanwhile(name))
}

pub fn changed_meanwhile(name: &SourceTable) -> Problem {
    Problem::interrupted(format!("`{name}` was altered as its capture began.")).fix("Try again.")
}
