//! Giving every reader the same moment, with nothing missing from it.

use std::time::Duration;

use futures::future::join_all;
use headrace_api::{Problem, Result, sync::DatabaseReader};
use postgres_protocol::escape::escape_literal;
use tokio::time::timeout;
use tokio_postgres::Error;

use super::{
    explain::Plan,
    select::Select,
    server::{Server, Session},
};
use crate::{database::reading::OneReader, team::undivided};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
/// Makes a policy that would hide rows an error. The user's statements may turn that off.
const ALL_ROWS: &str = "SET LOCAL row_security = off";
/// Starting workers or compiling the query for each range would cost more than it gains.
const IN_RANGES: &str = "SELECT set_config(name, value, true) \
    FROM (VALUES ('max_parallel_workers_per_gather', '0'), ('jit', 'off')) wanted (name, value) \
    WHERE current_setting(name, true) IS NOT NULL";
const ATTEMPTS: usize = 3;
/// A reader that queues behind a `TRUNCATE`, which waits for the first reader, would wait forever.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
const UNSHARED: &str = "the server can't share a snapshot among connections.";

/// Starts a read-only transaction in which the reader's tables are locked and whole.
pub async fn pin(
    session: &Session,
    reader: &DatabaseReader,
    again: bool,
) -> Result<(Select, Plan)> {
    for attempt in 1.. {
        let select = check(session, reader, again || attempt > 1).await?;
        let plan = Plan::of(session, &select.sql()).await.map_err(|error| select.failed(&error))?;
        let changed = changed(session, "c.oid IS NULL").await;
        if !changed.map_err(|error| select.failed(&error))? {
            return Ok((select, plan));
        }
        if attempt == ATTEMPTS {
            break;
        }
    }
    Err(rewritten(&reader.table))
}

/// Starts a read-only transaction, and checks the reader in it. `again` ends the one before.
pub async fn check(session: &Session, reader: &DatabaseReader, again: bool) -> Result<Select> {
    let end = if again { "ROLLBACK; " } else { "" };
    let object = if reader.has_query() { "query" } else { &reader.table };
    session.begin(&format!("{end}{BEGIN}; {ALL_ROWS}"), &reader.session_sql, object).await?;
    Select::check(session, reader).await
}

/// Fails if a table that only a function read, and so was locked late, had been rewritten by then.
pub async fn confirm_whole(session: &Session, select: &Select) -> Result<()> {
    match changed(session, "false").await.map_err(|error| select.failed(&error))? {
        true => Err(rewritten(&select.object)),
        false => Ok(()),
    }
}

/// A table that was truncated, rewritten or made anew after a snapshot looks empty in it. The
/// snapshot's catalog then names another file than the server's current one.
async fn changed(session: &Session, or: &str) -> Result<bool, Error> {
    let sql = format!(
        "SELECT EXISTS (SELECT FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation \
         WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND ({or} \
           OR c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))))"
    );
    session.client.query_typed_one(&sql, &[]).await?.try_get(0)
}

fn rewritten(object: &str) -> Problem {
    Problem::interrupted(format!("A table was truncated or rewritten as `{object}` was read."))
        .fix("Try again.")
        .field("source")
}

/// Names a session's snapshot, for as long as its transaction lasts.
pub async fn export(session: &Session) -> Result<String, OneReader> {
    let exported = session.client.query_typed_one("SELECT pg_export_snapshot()", &[]).await;
    Ok(exported.map_err(|_| UNSHARED)?.try_get(0)?)
}

fn opening_in(snapshot: &str) -> String {
    let id = escape_literal(snapshot);
    format!("{BEGIN}; SET TRANSACTION SNAPSHOT {id}; {ALL_ROWS}; {IN_RANGES}")
}

/// As `pin`, in the snapshot of another process, whose locks keep the tables whole meanwhile.
pub async fn import(
    server: &Server,
    session: &Session,
    reader: &DatabaseReader,
    snapshot: &str,
) -> Result<Select> {
    let refuse = |reason: &str| undivided(&reader.table, reason.into());
    let begun = session.begin(&opening_in(snapshot), &reader.session_sql, &reader.table).await;
    begun.map_err(|_| refuse(UNSHARED))?;
    let lock = async {
        let select = Select::check(session, reader).await?;
        Plan::of(session, &select.sql()).await.map_err(|error| select.failed(&error))?;
        Ok(select)
    };
    if let Ok(locked) = timeout(LOCK_PATIENCE, lock).await {
        return locked;
    }
    server.cancel(session.canceller()).await;
    Err(refuse("more readers would have to wait for a lock."))
}

/// Up to `wanted` more sessions, and at least one if any is wanted, in the first one's snapshot.
pub async fn share(
    server: &Server,
    first: &Session,
    reader: &DatabaseReader,
    select: &Select,
    wanted: usize,
) -> Result<Vec<Session>, OneReader> {
    let opening = opening_in(&export(first).await?);
    let query = select.sql();
    let join = async || -> Result<Session, OneReader> {
        let session = server.connect_beside(first).await;
        let session = session.map_err(|_| "the server allows no more connections.")?;
        let lock = async {
            let begun = session.begin(&opening, &reader.session_sql, &select.object).await;
            begun.map_err(|_| UNSHARED)?;
            Ok::<_, OneReader>(Plan::of(&session, &query).await?)
        };
        if let Ok(locked) = timeout(LOCK_PATIENCE, lock).await {
            return locked.map(|_| session);
        }
        server.cancel(session.canceller()).await;
        Err("more of them would have to wait for a lock or a connection.".into())
    };
    let (mut sessions, mut obstacle) = (Vec::new(), None);
    for joined in join_all((0..wanted).map(|_| join())).await {
        match joined {
            Ok(session) => sessions.push(session),
            Err(reason) => obstacle = Some(reason),
        }
    }
    if let Some(reason) = obstacle.filter(|_| sessions.is_empty()) {
        return Err(reason);
    }
    first.client.batch_execute(IN_RANGES).await?;
    Ok(sessions)
}
