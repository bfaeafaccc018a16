//! How a part's readers hand their dirty rows and their notes to the lead.

use std::{thread, time::Duration};

use headrace_api::{Problem, Result, job::LogEntry};
use tokio_util::sync::CancellationToken;

use super::{messages::News, post::Outbox};
use crate::sync::dirty::Dirt;

const TICK: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Relay {
    pub(super) outbox: Outbox,
    pub(super) stop: CancellationToken,
}

impl Relay {
    /// Blocks while the lead is behind.
    pub fn dirty(&self, dirt: Dirt) -> Result<()> {
        // A source may call this inside its own `block_on`, where the runtime can't be entered.
        while self.outbox.is_full() {
            if self.stop.is_cancelled() {
                return Err(Problem::cancelled());
            }
            thread::sleep(TICK);
        }
        self.outbox.send(&News::Dirty(Box::new(dirt)))
    }

    pub fn note(&self, note: LogEntry) {
        self.outbox.send(&News::Note(note)).ok();
    }
}
