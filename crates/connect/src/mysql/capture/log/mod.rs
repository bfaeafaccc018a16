//! The binary log as a series of events, each checked and unpacked.

mod dump;
mod event;
mod packed;
mod query;

pub use dump::{Dump, passing_id, standing_id};
pub use event::{Begin, Event, Meaning, RowsEvent};
use headrace_api::Problem;
pub use query::Query;

pub fn damaged(cause: &str) -> Problem {
    Problem::unavailable(format!("The source's binary log can't be read: {cause}."))
        .fix("Resume the stream to try again. If it stops at the same place, resync it.")
}

pub fn malformed() -> Problem {
    damaged("an event is malformed")
}
