//! Sharing a table among readers.

use std::time::Duration;

use crate::Parallelism;

/// A slow query's rows are handed on this often, so that progress shows.
pub const FLUSH_EVERY: Duration = Duration::from_millis(500);
pub const NO_SPLIT_KEY: &str = "it has no primary key. Set an indexed column as the split key.";

/// Why one reader reads the whole table, as the end of a sentence.
pub struct OneReader(pub String);

impl OneReader {
    /// A statement failed, with the server's `code` or with the connection. If the first session
    /// itself is lost, the read that follows fails and says so.
    pub fn after_failure(code: Option<String>) -> Self {
        Self(match code {
            Some(code) => format!("preparing more of them failed with {code}."),
            None => "a connection broke while more of them were prepared.".into(),
        })
    }

    pub fn for_expression(expression: &str) -> Self {
        Self(format!("`{expression}` is not a plain expression of one row."))
    }

    pub fn for_key(name: &str, cause: &str) -> Self {
        Self(format!("the split key `{name}` {cause}"))
    }
}

impl From<&str> for OneReader {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}

/// How many readers to use, if several are allowed, meet no `obstacle`, and are worth it.
pub fn several_readers(
    most: Parallelism,
    rows: u64,
    obstacle: Option<String>,
) -> Result<usize, OneReader> {
    match (obstacle, most.readers_for(rows)) {
        _ if most.readers < 2 => Err("the concurrency is 1.".into()),
        (Some(obstacle), _) => Err(OneReader(obstacle)),
        (None, ..2) => Err("there are few rows.".into()),
        (None, readers) => Ok(readers),
    }
}
