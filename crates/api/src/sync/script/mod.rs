//! DataWorks script-mode JSON.

use super::SyncJob;
use crate::{Problem, Result};

/// Reads a script-mode job. What can't be honoured is refused by name.
pub fn parse(_script: &str) -> Result<SyncJob> {
    Err(Problem::internal("the script parser is not written"))
}
