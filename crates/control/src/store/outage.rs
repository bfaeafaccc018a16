//! Giving up on a database that has gone without a word, as in a failover or a broken network.
//!
//! The driver would wait for its answers for ever, and a statement may rightly take long, so there
//! is no time limit. Instead one connection is watched, and its loss stands for all of its time.

use std::{
    io,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use headrace_api::Result;
use sqlx::{Connection, any::AnyPoolOptions};
use tokio::time::timeout;

use super::failure::problem;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// It is the process's, since a statement doesn't know its store.
static LAST_LOSS: Mutex<Option<Instant>> = Mutex::new(None);

pub(super) fn note_loss() {
    *LAST_LOSS.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
}

/// Fails for what is old enough to have been there at the last loss.
fn require_younger(age: Duration) -> sqlx::Result<()> {
    match *LAST_LOSS.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(loss) if loss.elapsed() < age => {
            Err(io::Error::new(io::ErrorKind::TimedOut, "the database has stopped answering")
                .into())
        }
        _ => Ok(()),
    }
}

/// Waits for the database's answer, unless the database is lost meanwhile.
pub(super) async fn answer<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let (began, mut call) = (Instant::now(), Box::pin(call));
    loop {
        match timeout(BETWEEN_LOOKS, &mut call).await {
            Ok(answer) => return answer.map_err(problem),
            Err(_) => require_younger(began.elapsed()).map_err(problem)?,
        }
    }
}

/// Has a pool drop its connections from before a loss without waiting for a word from them.
pub(super) fn dropping_lost(pool: AnyPoolOptions) -> AnyPoolOptions {
    pool.test_before_acquire(false)
        .before_acquire(|db, known| {
            Box::pin(async move {
                require_younger(known.age)?;
                db.ping().await.map(|()| true)
            })
        })
        .after_release(|_, known| {
            Box::pin(async move { require_younger(known.age).map(|()| true) })
        })
}
