//! The steps of a connection test.

use headrace_api::{
    Problem, Result,
    source::{Check, DatabaseConnection},
    words::count,
};

use crate::source::{failed, passed};

const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";
const OPEN: &str = "Open the database";

/// One handshake takes all three steps, and the field at fault tells how far it came.
pub fn refused(at: &DatabaseConnection, problem: Problem) -> Vec<Check> {
    let reached = passed(REACH, format!("{}:{}", at.host, at.port));
    match problem.field.as_deref() {
        Some("database") => vec![reached, passed(SIGN_IN, &at.user), failed(OPEN, problem)],
        Some("host" | "port") => vec![failed(REACH, problem)],
        _ => vec![reached, failed(SIGN_IN, problem)],
    }
}

pub fn signed_in(
    DatabaseConnection { host, port, user, database, .. }: &DatabaseConnection,
    version: &str,
    is_encrypted: bool,
    tables: Result<Vec<String>>,
) -> Vec<Check> {
    let opened = match tables {
        Ok(tables) => passed(OPEN, format!("{database}, {}", count(tables.len() as u64, "table"))),
        Err(problem) => failed(OPEN, Problem { row_data: None, ..problem }.field("database")),
    };
    vec![
        passed(REACH, format!("{host}:{port}, version {version:.32}")),
        passed(SIGN_IN, format!("{user}, {} TLS", if is_encrypted { "with" } else { "without" })),
        opened,
    ]
}
