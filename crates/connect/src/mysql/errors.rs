//! The driver's errors as problems, told apart by their codes.

use std::io::ErrorKind;

use headrace_api::{Problem, source::DatabaseConnection};
use mysql_async::{DriverError, Error, IoError, TlsError};
use rustls::CertificateError;

const TOO_MANY_CONNECTIONS: u16 = 1040;
pub const DATABASE_DENIED: u16 = 1044;
const ACCESS_DENIED: u16 = 1045;
const UNKNOWN_DATABASE: u16 = 1049;
pub const UNKNOWN_COLUMN: u16 = 1054;
const HOST_BLOCKED: u16 = 1129;
const HOST_DENIED: u16 = 1130;
pub const TABLE_DENIED: u16 = 1142;
pub const COLUMN_DENIED: u16 = 1143;
const TOO_MANY_USER_CONNECTIONS: u16 = 1203;
pub const LOCK_TIMEOUT: u16 = 1205;
const USER_LIMIT_REACHED: u16 = 1226;
const QUERY_KILLED: u16 = 1317;
const PASSWORD_NEEDED: u16 = 1698;
const MUST_CHANGE_PASSWORD: u16 = 1820;
const PASSWORD_EXPIRED: u16 = 1862;
const MARIADB_TIME_LIMIT: u16 = 1969;
const TIME_LIMIT: u16 = 3024;
const ACCOUNT_LOCKED: u16 = 3118;
const TLS_NEEDED: u16 = 3159;
const MARIADB_ACCOUNT_LOCKED: u16 = 4151;

pub fn code(error: &Error) -> Option<u16> {
    match error {
        Error::Server(error) => Some(error.code),
        _ => None,
    }
}

pub fn unknown_host(host: &str) -> Problem {
    Problem::unavailable(format!("The host name `{host}` is not known."))
        .fix("Check its spelling, or enter its IP address.")
        .field("host")
}

pub fn no_answer(DatabaseConnection { host, port, .. }: &DatabaseConnection) -> Problem {
    Problem::unavailable(format!("No MySQL server answered at {host}:{port} in time."))
        .fix("Check the host and the port, and that a firewall lets this machine through.")
        .field("host")
}

/// Why a session could not be opened. The other side may be anything, so its words are left out.
pub fn connecting(error: &Error, at: &DatabaseConnection) -> Problem {
    let DatabaseConnection { host, port, user, .. } = at;
    let (field, cause, fix) = match error {
        Error::Server(error) => return refused(error.code, at),
        Error::Io(IoError::Tls(TlsError::Pem(_) | TlsError::VerifierBuilderError(_)))
        | Error::Io(IoError::Tls(TlsError::Tls(rustls::Error::InvalidCertificate(_)))) => (
            "ca_certificate",
            "The CA certificate can't be read.".into(),
            "Paste it whole, from -----BEGIN CERTIFICATE----- to its END line.",
        ),
        Error::Io(IoError::Tls(_)) => return handshake_failed(None, host),
        Error::Io(IoError::Io(error)) => {
            if let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
                return handshake_failed(Some(tls), host);
            }
            match error.kind() {
                ErrorKind::ConnectionRefused => (
                    "port",
                    format!("Nothing accepts connections at {host}:{port}."),
                    "Check the host and the port, and that the server is running.",
                ),
                ErrorKind::HostUnreachable
                | ErrorKind::NetworkUnreachable
                | ErrorKind::TimedOut => {
                    return no_answer(at);
                }
                _ => return not_mysql(at),
            }
        }
        Error::Driver(DriverError::NoClientSslFlagFromServer) => (
            "tls",
            "The server doesn't offer TLS.".into(),
            "Turn TLS on at the server, or set the TLS mode to `preferred` or `disabled`.",
        ),
        // MySQL also answers so for some accounts that don't exist.
        Error::Driver(
            DriverError::UnknownAuthPlugin { .. }
            | DriverError::CleartextPluginDisabled
            | DriverError::MysqlOldPasswordDisabled,
        ) => (
            "user",
            format!("The user `{user}` is unknown, or signs in by a method that isn't supported."),
            "Check the name. The account needs caching_sha2_password or mysql_native_password.",
        ),
        _ => return not_mysql(at),
    };
    Problem::unavailable(cause).fix(fix).field(field)
}

fn not_mysql(DatabaseConnection { host, port, .. }: &DatabaseConnection) -> Problem {
    Problem::unavailable(format!("What listens at {host}:{port} did not answer as MySQL does."))
        .fix("Check the port. MySQL's usual one is 3306.")
        .field("port")
}

fn handshake_failed(error: Option<&rustls::Error>, host: &str) -> Problem {
    let (cause, fix) = match error {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => (
            format!("The server's TLS certificate doesn't name `{host}`."),
            "Use a host name that it lists, or set the TLS mode to `required`.",
        ),
        Some(rustls::Error::InvalidCertificate(_)) => (
            "The server's TLS certificate has expired, or no trusted authority signed it.".into(),
            "Enter the CA certificate that signed it, or set the TLS mode to `required`.",
        ),
        _ => (
            "The TLS handshake failed.".into(),
            "Let the server use TLS 1.2 or later, or set the TLS mode to `disabled`.",
        ),
    };
    Problem::unavailable(cause).fix(fix).field("tls")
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
    Problem::unavailable(cause).fix(fix).field(field)
}

/// Why a query on a table or database failed. The server's words may quote rows' values.
pub fn reading(error: &Error, object: &str) -> Problem {
    let Error::Server(error) = error else {
        return Problem::unavailable(format!("The connection broke while `{object}` was read."))
            .fix("Check the network and the server, then try again.")
            .field("source");
    };
    let (cause, fix) = match error.code {
        TABLE_DENIED | COLUMN_DENIED => ("the account may not read it", "Grant it SELECT."),
        QUERY_KILLED => ("the query was ended at the server", "Find out why, then try again."),
        TIME_LIMIT | MARIADB_TIME_LIMIT => (
            "the query ran into the server's time limit",
            "Raise the limit, or read less with a filter.",
        ),
        _ => ("the server reported an error", "Check the columns and the filter, then try again."),
    };
    Problem::unavailable(format!("`{object}` can't be read: {cause} (MySQL error {}).", error.code))
        .fix(fix)
        .field("table")
        .row_data(&error.message)
}
