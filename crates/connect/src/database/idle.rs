//! Sessions that have read one table, kept for the next.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use headrace_api::sync::DatabaseReader;

use crate::Parallelism;

/// Servers and proxies close idle connections, but hardly as soon as this.
const FRESH_FOR: Duration = Duration::from_secs(5);

/// A session is opened only while none is here, so no more are open than were in use at once.
pub struct Idle<S>(Mutex<Vec<(S, Instant)>>);

impl<S> Default for Idle<S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S> Idle<S> {
    pub fn take(&self) -> Option<S> {
        let mut sessions = self.sessions();
        sessions.retain(|(_, since)| since.elapsed() < FRESH_FOR);
        sessions.pop().map(|(session, _)| session)
    }

    /// It has to be outside any transaction, and set up as a new one is.
    pub fn keep(&self, session: S) {
        self.sessions().push((session, Instant::now()));
    }

    fn sessions(&self) -> MutexGuard<'_, Vec<(S, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether such a scan leaves its session as it found it. Several readers change theirs to share
/// a snapshot.
pub fn leaves_no_trace(reader: &DatabaseReader, most: Parallelism) -> bool {
    most.readers == 1 && reader.session_sql.is_empty() && !reader.has_query()
}
