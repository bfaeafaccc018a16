//! The driver's errors as problems. The server's words may quote values, so they go as row data.

use headrace_api::{Problem, ProblemKind};
use mongodb::error::{Error, ErrorKind};

pub const PRODUCT: &str = "MongoDB";
const SNAPSHOT_FIELD: &str = "settings.snapshot";

const UNAUTHORIZED: i32 = 13;
const SNAPSHOT_TOO_OLD: i32 = 239;
const SNAPSHOT_UNAVAILABLE: i32 = 246;
const CAPPED_POSITION_LOST: i32 = 136;
const HISTORY_LOST: i32 = 286;
/// The network, an election, a shutdown, or a cursor that has been ended.
const PASSING: [i32; 20] = [
    6, 7, 43, 63, 89, 91, 133, 134, 150, 175, 189, 234, 237, 262, 9001, 10107, 11600, 11602, 13435,
    13436,
];

fn code(error: &Error) -> Option<i32> {
    if let ErrorKind::Command(command) = &*error.kind { Some(command.code) } else { None }
}

/// Whether the server no longer has the moment that was asked for.
pub fn is_too_old(error: &Error) -> bool {
    matches!(code(error), Some(SNAPSHOT_TOO_OLD | SNAPSHOT_UNAVAILABLE))
}

/// Whether `reading` has made this of a moment that is too long ago.
pub fn has_lost_moment(problem: &Problem) -> bool {
    problem.field.as_deref() == Some(SNAPSHOT_FIELD)
}

/// Why a session could not be opened. The field is one of the connection's.
pub fn connecting(error: &Error, user: &str) -> Problem {
    match &*error.kind {
        ErrorKind::Authentication { .. } => {
            Problem::unavailable(format!("The server refused the user `{user}` or the password."))
                .fix("Check both, and the authentication database (`authSource` in a URL).")
                .field("password")
        }
        ErrorKind::DnsResolve { .. } => {
            Problem::interrupted("DNS lists no servers for the host name.")
                .fix("Check its spelling, or name the servers themselves.")
                .field("host")
        }
        ErrorKind::InvalidTlsConfig { .. } | ErrorKind::InvalidArgument { .. } => {
            Problem::invalid("The connection's settings don't go together.")
                .fix("Check the hosts, the user and the CA certificate.")
                .field("host")
        }
        ErrorKind::IncompatibleServer { .. } => Problem::unavailable("The server is too old.")
            .fix("Use MongoDB 5.0 or later.")
            .field("host"),
        _ => no_primary(),
    }
}

pub fn no_primary() -> Problem {
    Problem::interrupted("The port is open, but no MongoDB primary answered.")
        .fix(
            "Check the port, the TLS setting and the replica set's name. If its members go by \
             names that don't work from here, connect directly (`directConnection=true`).",
        )
        .field("host")
}

/// `object` is what was being read, such as "`orders`".
pub fn reading(error: &Error, object: &str) -> Problem {
    let ErrorKind::Command(command) = &*error.kind else {
        return Problem::interrupted(format!("The connection broke while {object} was read."))
            .fix("Check the network and the server, then try again.")
            .field("source");
    };
    let name: String =
        command.code_name.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let ended = format!("MongoDB ended the read of {object} with error {} {name}.", command.code);
    let problem = match command.code {
        UNAUTHORIZED => Problem::unavailable(format!("The user may not read {object}."))
            .fix("Sign in as a user with the `read` role on the database.")
            .field("source"),
        SNAPSHOT_TOO_OLD => Problem::unavailable(format!(
            "Reading {object} took longer than the server keeps a past moment."
        ))
        .fix("Raise its `minSnapshotHistoryWindowInSeconds`, or turn the reader's `snapshot` off.")
        .field(SNAPSHOT_FIELD),
        HISTORY_LOST | CAPPED_POSITION_LOST => Problem::unavailable(format!(
            "The server has discarded part of {object} before it was read."
        ))
        .fix("For a stream, enlarge the oplog, then resync the stream.")
        .field("source"),
        code if code == SNAPSHOT_UNAVAILABLE || PASSING.contains(&code) => {
            Problem::interrupted(ended).fix("Check the server, then try again.").field("source")
        }
        _ => Problem::unavailable(ended)
            .fix("Check the filter, if there is one, and the server's log.")
            .field("table"),
    };
    problem.row_data(command.message.chars().take(500).collect::<String>())
}

pub fn no_collection(name: &str, known: &[String]) -> Problem {
    Problem::new(ProblemKind::NotFound, format!("The database has no collection `{name}`."))
        .fix("Choose one of its collections. Their names are case-sensitive.")
        .suggest(name, known.iter().map(String::as_str))
        .field("table")
}

/// For whatever can't be taken apart, whose own error may quote it.
pub fn malformed<E>(_: E) -> Problem {
    Problem::unavailable("A document is not valid BSON, or has text that is not UTF-8.")
        .fix("Find it with the server's `validate` command, and repair it.")
        .field("table")
}
