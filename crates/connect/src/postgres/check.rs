//! The connection test.

use headrace_api::{
    Problem,
    source::{Check, DatabaseConnection},
    words::count,
};

use super::{names, server::Server};
use crate::source::{failed, passed};

const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";
const OPEN: &str = "Open the database";

pub async fn run(server: &Server) -> Vec<Check> {
    let DatabaseConnection { host, port, user, database, .. } = &server.at;
    let reached = passed(REACH, format!("{host}:{port}"));
    // One handshake takes all three steps, and the field at fault tells how far it came.
    let session = match server.connect().await {
        Ok(session) => session,
        Err(problem) => {
            return match problem.field.as_deref() {
                Some("database") => vec![reached, passed(SIGN_IN, user), failed(OPEN, problem)],
                Some("host" | "port") => vec![failed(REACH, problem)],
                _ => vec![reached, failed(SIGN_IN, problem)],
            };
        }
    };
    let with = if session.is_encrypted { "with" } else { "without" };
    let opened = match server.step(session.canceller(), names::tables(&session, database)).await {
        Ok(tables) => passed(OPEN, format!("{database}, {}", count(tables.len() as u64, "table"))),
        Err(problem) => failed(OPEN, Problem { row_data: None, ..problem }.field("database")),
    };
    vec![
        passed(REACH, format!("{host}:{port}, version {:.16}", session.version)),
        passed(SIGN_IN, format!("{user}, {with} TLS")),
        opened,
    ]
}
