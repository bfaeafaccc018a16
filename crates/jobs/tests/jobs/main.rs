//! Whole jobs, run as a runner runs them.

mod sql;
mod sync;
mod warehouse;
