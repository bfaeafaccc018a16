//! SQL scripts and table rewrites.

mod aggregates;
mod cluster;
mod joins;
mod limits;
mod logic;
mod rewrite;
mod statements;
mod storage;

use crate::warehouse::{self, Warehouse};
