//! The connection test.

use headrace_api::{
    Problem, Result,
    source::{Check, DatabaseConnection},
    words::count,
};

use super::{
    errors,
    server::{Access, Server},
    table,
    wire::Session,
};
use crate::source::{failed, passed};

const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";
const OPEN: &str = "Open the database";

pub async fn run(server: &Server) -> Vec<Check> {
    let DatabaseConnection { host, port, user, database, .. } = &server.at;
    let reached = passed(REACH, format!("{host}:{port}"));
    // One handshake takes all three steps, and the field at fault tells how far it came.
    let mut session = match server.connect(Access::Read).await {
        Ok(session) => session,
        Err(problem) => {
            return match problem.field.as_deref() {
                Some("database") => vec![reached, passed(SIGN_IN, user), failed(OPEN, problem)],
                Some("host" | "port") => vec![failed(REACH, problem)],
                _ => vec![reached, failed(SIGN_IN, problem)],
            };
        }
    };
    let reached = passed(REACH, format!("{host}:{port}, version {}", session.version));
    match server.step(session.id, look_around(&mut session, database)).await {
        Ok((encrypted, tables)) => vec![
            reached,
            passed(SIGN_IN, format!("{user}, {} TLS", if encrypted { "with" } else { "without" })),
            passed(OPEN, format!("{database}, {}", count(tables as u64, "table"))),
        ],
        Err(problem) => {
            let problem = Problem { row_data: None, ..problem }.field("database");
            vec![reached, passed(SIGN_IN, user), failed(OPEN, problem)]
        }
    }
}

/// Whether the session is encrypted, and how many tables it sees.
async fn look_around(session: &mut Session, database: &str) -> Result<(bool, usize)> {
    let cipher = session.query_one("SHOW SESSION STATUS LIKE 'Ssl_cipher'").await;
    let cipher =
        cipher.map_err(|error| errors::reading(&error, &format!("`{database}`"), "table"))?;
    Ok((!cipher.text(1).is_empty(), table::names(session, database).await?.len()))
}
