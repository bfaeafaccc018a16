//! Reporting the disk's failures.

use std::error::Error;

use headrace_api::Problem;

pub(crate) fn write_failed(what: &str, error: impl Error) -> Problem {
    Problem::internal(format!("can't write {what}: {error}."))
        .fix("Check the free space and the permissions of the data directory.")
}
