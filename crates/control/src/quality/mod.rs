//! Quality rules: keeping and deploying them, and the gate that a write passes before its commit.
//!
//! A job asks the [`gate`] what to measure, and reports what it found. The commit then needs that
//! check. If a strong rule has failed, the commit is stored as a held batch instead.

mod authors;
pub mod batches;
mod discretion;
mod earlier;
pub mod gate;
mod holding;
pub mod manual;
mod orders;
pub mod publishing;
mod reach;
pub mod reading;
mod record;
pub mod rules;
mod stored;
pub mod versions;
mod viewer;

pub(crate) use gate::{admit, give_up};
pub(crate) use holding::{HOLDING, expire, is_holding, supersede_attempts};
pub(crate) use reach::reads_other_tables;
pub(crate) use stored::{follow_columns, follow_name, in_force, referring};
