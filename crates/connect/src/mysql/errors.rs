//! The server's errors as problems, told apart by their codes.

use std::io::ErrorKind;

use headrace_api::{Problem, ProblemKind, source::DatabaseConnection, words::size};

use super::wire::{Error, MAX_ROW, ServerError};
use crate::database::reach;

pub const PRODUCT: &str = "MySQL";

const TOO_MANY_CONNECTIONS: u16 = 1040;
pub const DATABASE_DENIED: u16 = 1044;
pub const ACCESS_DENIED: u16 = 1045;
const UNKNOWN_DATABASE: u16 = 1049;
const TABLE_EXISTS: u16 = 1050;
const SHUTTING_DOWN: u16 = 1053;
pub const UNKNOWN_COLUMN: u16 = 1054;
pub const SYNTAX: u16 = 1064;
const HOST_BLOCKED: u16 = 1129;
const HOST_DENIED: u16 = 1130;
pub const TABLE_DENIED: u16 = 1142;
pub const COLUMN_DENIED: u16 = 1143;
const UNKNOWN_TABLE: u16 = 1146;
const UNKNOWN_VARIABLE: u16 = 1193;
const TOO_MANY_USER_CONNECTIONS: u16 = 1203;
pub const LOCK_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
const USER_LIMIT_REACHED: u16 = 1226;
pub const RIGHT_NEEDED: u16 = 1227;
const READ_ONLY_SERVER: u16 = 1290;
const UNKNOWN_ZONE: u16 = 1298;
const QUERY_KILLED: u16 = 1317;
const NO_DEFAULT: u16 = 1364;
const DEFINITION_CHANGED: u16 = 1412;
const PASSWORD_NEEDED: u16 = 1698;
const READ_ONLY_SESSION: u16 = 1792;
const MUST_CHANGE_PASSWORD: u16 = 1820;
const PASSWORD_EXPIRED: u16 = 1862;
const MARIADB_CONNECTION_KILLED: u16 = 1927;
const MARIADB_TIME_LIMIT: u16 = 1969;
const TIME_LIMIT: u16 = 3024;
const ACCOUNT_LOCKED: u16 = 3118;
const TLS_NEEDED: u16 = 3159;
const MARIADB_ACCOUNT_LOCKED: u16 = 4151;

fn kind(code: u16) -> ProblemKind {
    match code {
        TOO_MANY_CONNECTIONS
        | TOO_MANY_USER_CONNECTIONS
        | USER_LIMIT_REACHED
        | SHUTTING_DOWN
        | MARIADB_CONNECTION_KILLED
        | DEFINITION_CHANGED
        | DEADLOCK
        | LOCK_TIMEOUT => ProblemKind::Interrupted,
        _ => ProblemKind::Unavailable,
    }
}

pub fn is_passing(code: u16) -> bool {
    kind(code) == ProblemKind::Interrupted
}

/// Why a session could not be opened. The other side may be anything, so its words are left out.
pub fn connecting(error: Error, at: &DatabaseConnection) -> Problem {
    let DatabaseConnection { host, port, user, .. } = at;
    match error {
        Error::Server(error) => refused(error.code, at),
        Error::Tls(problem) => *problem,
        Error::Io(error) => {
            let cause = match error.kind() {
                ErrorKind::ConnectionRefused => "Nothing accepts connections",
                ErrorKind::HostUnreachable
                | ErrorKind::NetworkUnreachable
                | ErrorKind::TimedOut => {
                    return reach::no_answer(PRODUCT, at);
                }
                _ => "The connection broke before the sign-in",
            };
            Problem::interrupted(format!("{cause} at {host}:{port}."))
                .fix("Check the host and the port, and that the server is running.")
                .field("port")
        }
        Error::UnknownSignIn => Problem::unavailable(format!(
            "The user `{user}` is unknown, or signs in by a method that isn't supported."
        ))
        .fix("Check the name. The account needs caching_sha2_password or mysql_native_password.")
        .field("user"),
        Error::Garbled | Error::TooLarge => Problem::unavailable(format!(
            "What listens at {host}:{port} did not answer as MySQL does."
        ))
        .fix("Check the port. MySQL's usual one is 3306.")
        .field("port"),
    }
}

fn refused(code: u16, DatabaseConnection { user, database, .. }: &DatabaseConnection) -> Problem {
    let (field, cause, fix) = match code {
        ACCESS_DENIED | PASSWORD_NEEDED => (
            "password",
            format!("Access is denied: the server refused the user `{user}` with this password."),
            "Check both, and whether the account needs TLS or is limited to other hosts.",
        ),
        MUST_CHANGE_PASSWORD | PASSWORD_EXPIRED => (
            "password",
            format!("The password of `{user}` has expired."),
            "Set a new one on the server, and enter it here.",
        ),
        ACCOUNT_LOCKED | MARIADB_ACCOUNT_LOCKED => {
            ("user", format!("The account `{user}` is locked."), "Unlock it on the server.")
        }
        UNKNOWN_DATABASE => {
            ("database", format!("There is no database `{database}`."), "Check its spelling.")
        }
        DATABASE_DENIED => (
            "database",
            format!("The database `{database}` doesn't exist, or `{user}` may not use it."),
            "Check its spelling, and grant the account SELECT on it.",
        ),
        TLS_NEEDED => {
            ("tls", "The server accepts only TLS.".into(), "Set the TLS mode to `required`.")
        }
        HOST_DENIED | HOST_BLOCKED => (
            "host",
            "The server doesn't accept connections from this machine.".into(),
            "Create an account for this machine's address, or clear the server's host cache.",
        ),
        SHUTTING_DOWN => ("host", "The server is shutting down.".into(), "Try again later."),
        TOO_MANY_CONNECTIONS | TOO_MANY_USER_CONNECTIONS | USER_LIMIT_REACHED => (
            "user",
            format!("The server allows `{user}` no more connections."),
            "Try again later, or raise the limit.",
        ),
        code => (
            "user",
            format!("The server refused the session with MySQL error {code}."),
            "Look for the cause in the server's error log.",
        ),
    };
    Problem::new(kind(code), cause).fix(fix).field(field)
}

/// Why a query failed. The object is a name in backticks, or words such as `the query`.
pub fn reading(error: &Error, object: &str, field: &str) -> Problem {
    match error {
        Error::Server(error) => {
            let what = format!("{} can't be read", capitalised(object));
            failed(error, &what, "Check the job's SQL, then try again.").field(field)
        }
        Error::TooLarge => Problem::new(
            ProblemKind::TooLarge,
            format!("A row of {object} is larger than {}.", size(MAX_ROW as u64)),
        )
        .fix("Leave its largest column out, or the row with a filter.")
        .field(field),
        _ => broke(&format!("{object} was read")),
    }
}

pub fn writing(error: &Error, table: &str) -> Problem {
    let Error::Server(error) = error else {
        return broke(&format!("`{table}` was written"));
    };
    let fix = match error.code {
        NO_DEFAULT => "Map that column, or give it a default.",
        _ => "Check the table, then try again.",
    };
    failed(error, &format!("`{table}` can't be written"), fix).field("table")
}

/// Why one of the job's own statements failed.
pub fn running(error: &Error, what: &str, field: &str) -> Problem {
    let Error::Server(error) = error else {
        return broke(&format!("{} ran", what.to_lowercase()));
    };
    failed(error, &format!("{what} failed"), "Correct it. Each entry is one statement.")
        .field(field)
}

fn failed(ServerError { code, message, .. }: &ServerError, what: &str, fix: &str) -> Problem {
    // Only some errors are known to quote nothing but names and the job's own SQL.
    let words = message.trim_end_matches('.');
    let (cause, fix) = match *code {
        DATABASE_DENIED | TABLE_DENIED | COLUMN_DENIED | RIGHT_NEEDED => {
            (words, "Grant the account that right.")
        }
        SYNTAX | UNKNOWN_COLUMN | UNKNOWN_TABLE | UNKNOWN_VARIABLE | UNKNOWN_ZONE
        | TABLE_EXISTS | NO_DEFAULT => (words, fix),
        READ_ONLY_SESSION => ("a reader may change nothing", "Use SQL that only reads."),
        READ_ONLY_SERVER => ("an option of the server forbids it", "Check that it is no replica."),
        QUERY_KILLED | MARIADB_CONNECTION_KILLED => {
            ("it was ended at the server", "Find out why, then try again.")
        }
        SHUTTING_DOWN => ("the server is shutting down", "Try again later."),
        DEADLOCK | LOCK_TIMEOUT => ("another session holds a lock on it", "Try again later."),
        TIME_LIMIT | MARIADB_TIME_LIMIT => {
            ("it ran into the server's time limit", "Raise the limit in a session statement.")
        }
        _ => ("the server reported an error", fix),
    };
    let problem =
        Problem::new(kind(*code), format!("{what}: {cause} (MySQL error {code}).")).fix(fix);
    if cause == words { problem } else { problem.row_data(message) }
}

fn broke(when: &str) -> Problem {
    Problem::interrupted(format!("The connection broke while {when}."))
        .fix("Check the network and the server, then try again.")
        .field("source")
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
