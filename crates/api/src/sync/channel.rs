//! How hard a sync works, and how many bad rows it puts up with.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, Result, words::keywords};

pub const MAX_CONCURRENCY: u32 = 32;
pub const DEFAULT_RETRIES: u32 = 3;
pub const MAX_RETRIES: u32 = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Channel {
    /// The most readers at once. Unless set, one for each core.
    pub concurrency: Option<u32>,
    /// For all readers together.
    pub bytes_per_second: Option<u64>,
    /// For all readers together.
    pub rows_per_second: Option<u64>,
    pub dirty_limit: DirtyLimit,
    /// How often the job starts over after a passing network fault. Unless set, 3 times.
    pub retries: Option<u32>,
    #[serde(skip_serializing_if = "ExecuteMode::is_single")]
    pub execute_mode: ExecuteMode,
}

keywords! {
    #[derive(Default)]
    ExecuteMode as "a way to run a sync" {
        /// On one worker.
        #[default]
        Single = "single",
        /// On all the workers of its group that are free, where that is safe.
        Distribute = "distribute",
    }
}

impl ExecuteMode {
    fn is_single(&self) -> bool {
        *self == Self::Single
    }
}

/// A job with more dirty rows than this fails, and writes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DirtyLimit {
    Rows(u64),
    /// Of all rows read, from 0 to 1.
    Share(f64),
}

impl Default for DirtyLimit {
    fn default() -> Self {
        Self::Rows(0)
    }
}

impl Channel {
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |message: String, field| Err(Problem::invalid(message).field(field));
        if self.concurrency.is_some_and(|readers| !(1..=MAX_CONCURRENCY).contains(&readers)) {
            return refuse(format!("Concurrency is 1 to {MAX_CONCURRENCY}."), "concurrency");
        }
        if self.retries.is_some_and(|retries| retries > MAX_RETRIES) {
            return refuse(format!("A job is retried at most {MAX_RETRIES} times."), "retries");
        }
        let rates = [
            (self.bytes_per_second, "bytes_per_second"),
            (self.rows_per_second, "rows_per_second"),
        ];
        if let Some((_, field)) = rates.into_iter().find(|(rate, _)| *rate == Some(0)) {
            return refuse("A rate limit is above 0. Leave it out to have none.".into(), field);
        }
        match self.dirty_limit {
            DirtyLimit::Share(share) if !(0.0..=1.0).contains(&share) => {
                refuse("The share of dirty rows is from 0 to 100%.".into(), "dirty_limit")
            }
            _ => Ok(()),
        }
    }
}
