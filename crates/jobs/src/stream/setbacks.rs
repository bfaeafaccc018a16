//! How often one table's copy may start again.

use std::time::{Duration, Instant};

use headrace_api::{Problem, stream::SourceTable};

const MOST_CHANGES: u32 = 10;
const MOST_INTERRUPTIONS: u32 = 5;
/// It doubles with each further interruption.
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// Those since the table's last copy that came to an end.
#[derive(Default)]
pub struct Setbacks {
    changes: u32,
    interruptions: u32,
    paused_until: Option<Instant>,
    /// Why there should be no further attempt.
    pub verdict: Option<Problem>,
}

impl Setbacks {
    pub fn is_paused(&self) -> bool {
        self.paused_until.is_some_and(|end| Instant::now() < end)
    }

    pub fn changed(&mut self, table: &SourceTable) {
        self.changes += 1;
        if self.changes >= MOST_CHANGES {
            let message = format!(
                "The copy of `{table}` was given up after {MOST_CHANGES} attempts, since each time \
                 the table was truncated, altered or changed without its rows being logged."
            );
            let fix = "Resync it when that has ceased, or let it be copied faster.";
            self.verdict = Some(Problem::conflict(message).fix(fix));
        }
    }

    pub fn interrupted(&mut self, table: &SourceTable, cause: &Problem) {
        self.paused_until = Some(Instant::now() + FIRST_PAUSE * (1 << self.interruptions));
        self.interruptions += 1;
        if self.interruptions >= MOST_INTERRUPTIONS {
            let message = format!(
                "The copy of `{table}` was interrupted {MOST_INTERRUPTIONS} times. {}",
                cause.message
            );
            let fix = "Check whether something ends long queries at the source, then resync it.";
            self.verdict = Some(Problem::unavailable(message).fix(fix));
        }
    }
}
