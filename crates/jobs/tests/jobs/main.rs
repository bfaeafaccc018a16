//! Whole jobs, run as a runner runs them.

mod capture;
mod lineage;
mod sql;
mod sync;
mod warehouse;
