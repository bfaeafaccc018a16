//! The driver's errors as problems, told apart by their SQLSTATE codes.

use std::{
    error::Error as _,
    io::{self, ErrorKind},
};

use headrace_api::{Problem, source::DatabaseConnection};
use tokio_postgres::{
    Error,
    error::{DbError, SqlState},
};

use crate::database::reach;

pub const PRODUCT: &str = "PostgreSQL";

pub fn not_postgres(DatabaseConnection { host, port, .. }: &DatabaseConnection) -> Problem {
    let cause = format!("What listens at {host}:{port} did not answer as PostgreSQL does.");
    Problem::unavailable(cause).fix("Check the port. PostgreSQL's usual one is 5432.").field("port")
}

pub fn hung_up(DatabaseConnection { host, port, .. }: &DatabaseConnection) -> Problem {
    Problem::interrupted(format!("What listens at {host}:{port} closed the connection."))
        .fix("Check the network, and the port. PostgreSQL's usual one is 5432.")
        .field("port")
}

pub fn unreachable(error: &io::Error, at: &DatabaseConnection) -> Problem {
    let DatabaseConnection { host, port, .. } = at;
    match error.kind() {
        ErrorKind::ConnectionRefused => {
            Problem::interrupted(format!("Nothing accepts connections at {host}:{port}."))
                .fix("Check the host and the port, and that the server is running.")
                .field("port")
        }
        ErrorKind::InvalidData | ErrorKind::InvalidInput => not_postgres(at),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            hung_up(at)
        }
        _ => reach::no_answer(PRODUCT, at),
    }
}

/// Why a session could not be opened. The other side may be anything, so its words are left out.
pub fn refused(error: &Error, at: &DatabaseConnection) -> Problem {
    match (error.code(), error.source().map(|cause| cause.downcast_ref())) {
        (Some(code), _) => refused_with(code, at),
        (None, Some(Some(cause))) => unreachable(cause, at),
        (None, Some(None)) => no_password_method(at),
        (None, None) if error.is_closed() => hung_up(at),
        (None, None) => not_postgres(at),
    }
}

pub fn no_password_method(DatabaseConnection { user, .. }: &DatabaseConnection) -> Problem {
    Problem::unavailable(format!("`{user}` can't sign in with a password."))
        .fix("Give the role the method scram-sha-256 or md5 in the server's pg_hba.conf.")
        .field("user")
}

pub fn refused_with(code: &SqlState, at: &DatabaseConnection) -> Problem {
    let DatabaseConnection { user, database, .. } = at;
    let (field, cause, fix) = match *code {
        SqlState::INVALID_PASSWORD => (
            "password",
            format!("Access is denied: the server refused the user `{user}` with this password."),
            "Check both, and whether the password has expired.",
        ),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => (
            "user",
            format!("The server doesn't let `{user}` sign in from this machine."),
            "Check that the role has LOGIN, and whether pg_hba.conf admits it, or only with TLS.",
        ),
        SqlState::INVALID_CATALOG_NAME => {
            ("database", format!("There is no database `{database}`."), "Check its spelling.")
        }
        SqlState::INSUFFICIENT_PRIVILEGE => (
            "database",
            format!("`{user}` may not use the database `{database}`."),
            "Grant the role CONNECT on it.",
        ),
        SqlState::TOO_MANY_CONNECTIONS => (
            "user",
            format!("The server allows `{user}` no more connections."),
            "Try again later, or raise the limit.",
        ),
        SqlState::CANNOT_CONNECT_NOW => {
            ("host", "The server is starting or stopping.".into(), "Try again later.")
        }
        _ => (
            "user",
            format!("The server refused the session with SQLSTATE {}.", sqlstate(code)),
            "Look for the cause in the server's log.",
        ),
    };
    of_kind(code, cause).fix(fix).field(field)
}

/// Why work on a table failed. The server's words may quote rows' values.
pub fn on_table(error: &Error, object: &str) -> Problem {
    let Some(error) = error.as_db_error() else { return broken(error, object) };
    let (cause, fix) = explain(error);
    let code = error.code();
    of_kind(code, format!("`{object}` can't be used: {cause} (SQLSTATE {}).", sqlstate(code)))
        .fix(fix)
        .field(if is_passing(code) { "source" } else { "table" })
        .row_data(words(error))
}

/// Why one of a list of the user's statements failed.
pub fn in_statement(error: &Error, index: usize, field: &str) -> Problem {
    let Some(error) = error.as_db_error() else { return broken(error, field) };
    let (cause, fix) = match *error.code() {
        SqlState::FEATURE_NOT_SUPPORTED | SqlState::ACTIVE_SQL_TRANSACTION => (
            "it can't run inside the job's transaction",
            "Remove what ends a transaction or needs none, such as COMMIT or VACUUM.",
        ),
        _ => explain(error),
    };
    let (code, number) = (error.code(), index + 1);
    let state = sqlstate(code);
    of_kind(code, format!("Statement {number} of `{field}` failed: {cause} (SQLSTATE {state})."))
        .fix(fix)
        .field(field)
        .row_data(words(error))
}

/// The server's complaint about SQL that it has only parsed, which so quotes no row.
pub fn complaint(error: &Error) -> Option<&str> {
    let error = error.as_db_error()?;
    let is_about_sql = ["42", "22", "0A", "3F"].contains(&class(error.code()));
    (is_about_sql && *error.code() != SqlState::INSUFFICIENT_PRIVILEGE).then(|| error.message())
}

pub fn class(code: &SqlState) -> &str {
    sqlstate(code).get(..2).unwrap_or_default()
}

pub fn sqlstate(code: &SqlState) -> &str {
    code.code().get(..5).unwrap_or_default()
}

fn broken(error: &Error, object: &str) -> Problem {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if cause.is_some_and(|cause| cause.kind() == ErrorKind::InvalidInput) {
        return Problem::invalid(format!("The SQL for `{object}` can't be sent."))
            .fix("Remove any NUL character from it.");
    }
    if cause.is_none() && !error.is_closed() {
        return garbled(object);
    }
    Problem::interrupted(format!("The connection broke during work on `{object}`."))
        .fix("Check the network and the server, then try again.")
        .field("source")
}

pub fn garbled(object: &str) -> Problem {
    Problem::unavailable(format!("The server's reply about `{object}` can't be understood."))
        .fix("Check that the server is PostgreSQL 10 or later.")
        .field("source")
}

fn explain(error: &DbError) -> (&'static str, &'static str) {
    match *error.code() {
        // The code is that of any missing right, and the words are in the server's language.
        SqlState::INSUFFICIENT_PRIVILEGE if error.routine() == Some("check_enable_rls") => (
            "row-level security may hide some of its rows from the role",
            "Use a role with BYPASSRLS. To read just the rows that this role sees, add \
             `SET row_security = on` to the session SQL.",
        ),
        SqlState::INSUFFICIENT_PRIVILEGE => (
            "the role lacks a right",
            "Grant it USAGE on the schema, and SELECT to read or INSERT and UPDATE to write.",
        ),
        SqlState::READ_ONLY_SQL_TRANSACTION => (
            "the session is read-only",
            "A reader's SQL changes nothing, and a writer needs the primary server.",
        ),
        SqlState::QUERY_CANCELED => (
            "the query was ended at the server, or ran into its time limit",
            "To lift the limit, add `SET statement_timeout = 0` to the session SQL.",
        ),
        SqlState::CHARACTER_NOT_IN_REPERTOIRE | SqlState::UNTRANSLATABLE_CHARACTER => (
            "some text is not valid in the database's encoding or in Unicode",
            "Repair it, or read its bytes with convert_to(column, 'SQL_ASCII').",
        ),
        SqlState::DIVISION_BY_ZERO => ("the SQL divides by zero", "Divide by NULLIF(divisor, 0)."),
        ref code if class(code) == "22" => {
            ("a value is not valid for its type or its function", "Correct it, or the SQL.")
        }
        ref code if is_passing(code) => {
            ("the server gave up on the session or its transaction", "Try again.")
        }
        ref code if class(code) == "42" => {
            ("the SQL is not valid there", "Check its syntax and the names in it.")
        }
        ref code if class(code) == "23" => {
            ("a constraint is violated", "Correct the rows, or change the constraint.")
        }
        _ => ("the server reported an error", "Correct what it reports, then try again."),
    }
}

/// Whether the same work may succeed a little later.
pub fn is_passing(code: &SqlState) -> bool {
    let passing = [
        SqlState::ADMIN_SHUTDOWN,
        SqlState::CRASH_SHUTDOWN,
        SqlState::CANNOT_CONNECT_NOW,
        SqlState::TOO_MANY_CONNECTIONS,
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::LOCK_NOT_AVAILABLE,
    ];
    passing.contains(code) || (class(code) == "08" && *code != SqlState::PROTOCOL_VIOLATION)
}

fn of_kind(code: &SqlState, message: String) -> Problem {
    if is_passing(code) { Problem::interrupted(message) } else { Problem::unavailable(message) }
}

fn words(error: &DbError) -> String {
    [error.message()].into_iter().chain(error.detail()).collect::<Vec<_>>().join("\n")
}
