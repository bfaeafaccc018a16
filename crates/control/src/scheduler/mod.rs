//! Instances: making them, and moving them on.
//!
//! The decisions are `headrace_schedule::decide`'s. Each event loads the [`Slice`] that it touches,
//! and saves what was decided in the event's own transaction.

mod actions;
mod attempts;
mod clock;
mod creation;
mod days;
mod failures;
pub mod pauses;
mod planning;
mod record;
mod rerun;
mod saving;
mod sequel;
mod slice;
mod specs;
mod tallies;
mod views;

pub use actions::act;
pub(crate) use actions::{offers, stop_instances};
pub(crate) use attempts::{attempts_ended, attempts_started, work_of_attempt};
pub use clock::{is_alive, keep_time};
pub(crate) use creation::{Start, start, start_lone};
pub use failures::rerun_failures;
pub(crate) use planning::{due_at_once, replan};
pub(crate) use sequel::{Sequel, go_on};
use slice::Slice;
pub(crate) use views::Dependencies;
