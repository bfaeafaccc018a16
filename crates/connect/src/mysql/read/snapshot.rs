//! Giving several sessions the same view of a table.
//!
//! MySQL can't share a snapshot. But snapshots that start while nobody can write to the table show
//! it alike, so one more session holds a read lock for those few milliseconds.

use futures::future::{join_all, try_join_all};
use headrace_api::sync::DatabaseReader;

use crate::database::reading::OneReader;
use crate::mysql::{
    errors,
    server::{Access, Server},
    sql::TAG,
    table::Table,
    wire::{self, Error, Session},
};

/// Writers queue behind a lock that is waited for, so the wait is short. With autocommit off,
/// InnoDB takes its own table lock too. If we hang, the server ends the session and its lock.
pub const LOCK_SETTINGS: &str = "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, \
                             innodb_table_locks = 1, autocommit = 0, wait_timeout = 5";

/// Whether the readers of a table have to see it as of one moment.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Snapshot,
    /// Each range is read as of its own start, and no lock is needed.
    None,
}

/// Opens `more` sessions, and if they are to share a snapshot starts it in them and in `first`.
pub async fn open(
    server: &Server,
    reader: &DatabaseReader,
    first: &mut Session,
    table: &Table,
    more: usize,
    sharing: Sharing,
) -> Result<Vec<Session>, OneReader> {
    let others = (0..more).map(|_| server.session(Access::Read, &reader.session_sql));
    let (mut locker, mut others) =
        match futures::try_join!(server.connect(Access::Read), try_join_all(others)) {
            Ok(sessions) => sessions,
            Err(problem) => {
                let cause = problem.message;
                return Err(OneReader(format!("more connections can't be opened. {cause}")));
            }
        };
    if sharing == Sharing::None {
        return Ok(others);
    }
    start(&mut locker, first, &mut others, table).await.map_err(obstacle)?;
    Ok(others)
}

/// What a failure to start one snapshot means.
pub fn obstacle(error: Error) -> OneReader {
    match error.code() {
        Some(errors::DATABASE_DENIED | errors::TABLE_DENIED) => {
            "several need a brief lock to share one snapshot. Grant the account LOCK TABLES to \
             read in parallel."
                .into()
        }
        Some(errors::LOCK_TIMEOUT) => {
            "several need a brief lock to share one snapshot, and a long transaction is writing \
             to the table."
                .into()
        }
        _ => error.into(),
    }
}

async fn start(
    locker: &mut Session,
    first: &mut Session,
    others: &mut [Session],
    table: &Table,
) -> wire::Result<()> {
    let now = now(first).await?;
    let mut readers: Vec<_> = others.iter_mut().chain([first]).collect();
    set_now(&mut readers, now).await?;
    lock(locker, table).await?;
    let begun = begin(&mut readers).await;
    unlock(locker).await?;
    begun
}

pub async fn now(session: &mut Session) -> wire::Result<f64> {
    session.query_one("SELECT @@timestamp").await?.number(0).ok_or(Error::Garbled)
}

/// NOW() in a filter has to mean the same in every range.
pub async fn set_now(readers: &mut [&mut Session], now: f64) -> wire::Result<()> {
    in_each(readers, &format!("SET timestamp = {now:.6}")).await
}

pub async fn lock(locker: &mut Session, table: &Table) -> wire::Result<()> {
    locker.execute(LOCK_SETTINGS).await?;
    locker.execute(&format!("LOCK {TAG} TABLES {} READ", table.name.sql())).await.map(drop)
}

pub async fn begin(readers: &mut [&mut Session]) -> wire::Result<()> {
    in_each(readers, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await
}

/// This succeeds only if the session, and so its lock, has lasted until now.
pub async fn unlock(locker: &mut Session) -> wire::Result<()> {
    locker.execute("UNLOCK TABLES").await.map(drop)
}

/// Waits for all of them even if one fails, so that each can be used again.
async fn in_each(sessions: &mut [&mut Session], sql: &str) -> wire::Result<()> {
    let runs: Vec<_> = sessions.iter_mut().map(|session| session.execute(sql)).collect();
    join_all(runs).await.into_iter().try_for_each(|outcome| outcome.map(drop))
}
