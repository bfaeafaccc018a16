//! CSV, text and lines.

use headrace_api::{Result, table::Column};

use super::Files;
use crate::{Parallelism, Sample, Scan};

/// Blocks until the first rows have arrived.
pub fn preview(_: Files, _propose: bool) -> Result<Sample> {
    todo!()
}

/// Blocks until the first rows have arrived.
pub fn scan(_: Files, _: Parallelism, _expected: &[Column]) -> Result<Scan> {
    todo!()
}
