//! Telling a store that is out of reach from a fault of ours.

use headrace_api::{Problem, server::STORE_UNREACHABLE};
use sqlx::Error;

/// PostgreSQL's codes for a broken connection, a shutdown, an ended session and too many sessions.
const PASSING: [&str; 4] = ["08", "57P", "25P03", "53300"];

pub(super) fn problem(error: Error) -> Problem {
    let may_pass = match &error {
        Error::Io(_) | Error::Tls(_) | Error::PoolTimedOut => true,
        Error::Database(refusal) => {
            refusal.code().is_some_and(|code| PASSING.iter().any(|it| code.starts_with(it)))
        }
        _ => false,
    };
    if !may_pass {
        return Problem::internal(error);
    }
    // The cause may name the database's address, which is not for every caller.
    tracing::warn!("The metadata store can't be reached: {error}");
    Problem::interrupted(STORE_UNREACHABLE)
        .fix("Try again shortly. If you were changing something, first look whether it was done.")
}
