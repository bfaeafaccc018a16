//! Giving several sessions the same view of a table.
//!
//! MySQL can't share a snapshot. But snapshots that start while nobody can write to the table show
//! it alike, so one more session holds a read lock for those few milliseconds.

use futures::future::try_join_all;
use mysql_async::{Conn, Error, prelude::Queryable};

use super::{
    errors,
    plan::OneReader,
    server::{Server, TAG},
    table::Table,
};

/// Writers queue behind a lock that is waited for, so the wait is short. With autocommit off,
/// InnoDB takes its own table lock too. If we hang, the server ends the session and its lock.
const LOCK_SETTINGS: &str = "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, \
                             innodb_table_locks = 1, autocommit = 0, wait_timeout = 5";

/// Opens `more` sessions, and starts the same snapshot in them and in `first`.
pub async fn open(
    server: &Server,
    first: &mut Conn,
    table: &Table,
    more: usize,
) -> Result<Vec<Conn>, OneReader> {
    let sessions =
        futures::try_join!(server.connect(), try_join_all((0..more).map(|_| server.connect())));
    let (mut locker, mut others) = sessions
        .map_err(|problem| format!("more connections can't be opened. {}", problem.message))?;
    match start(&mut locker, others.iter_mut().chain([first]).collect(), table).await {
        Ok(()) => Ok(others),
        Err(error) => Err(match errors::code(&error) {
            Some(errors::DATABASE_DENIED | errors::TABLE_DENIED) => OneReader::from(
                "several need a brief lock to share one snapshot. Grant the account LOCK TABLES \
                 to read in parallel.",
            ),
            Some(errors::LOCK_TIMEOUT) => OneReader::from(
                "several need a brief lock to share one snapshot, and a long transaction is \
                 writing to the table.",
            ),
            _ => OneReader::because_of(error),
        }),
    }
}

async fn start(locker: &mut Conn, readers: Vec<&mut Conn>, table: &Table) -> Result<(), Error> {
    locker.query_drop(LOCK_SETTINGS).await?;
    // NOW() in a filter has to mean the same in every range.
    let now: Option<f64> = locker.query_first("SELECT @@timestamp").await?;
    let begin = format!(
        "SET timestamp = {:.6}; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        now.unwrap_or_default()
    );
    locker.query_drop(format!("LOCK {TAG} TABLES {} READ", table.sql)).await?;
    let begun = readers.into_iter().map(|reader| reader.query_drop(begin.as_str()));
    let begun = futures::future::join_all(begun).await;
    // This succeeds only if the session, and so its lock, has lasted until now.
    locker.query_drop("UNLOCK TABLES").await?;
    begun.into_iter().collect()
}
