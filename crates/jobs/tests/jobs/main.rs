//! Whole jobs, run as a runner runs them.

mod capture;
mod sql;
mod sync;
mod warehouse;
