//! The little of MySQL's client protocol that a sync needs.
//!
//! Drivers allocate for each row and cell, which is most of a read's cost, so rows are decoded
//! where they arrive. Local files and several statements in one query are never offered.

mod packets;
mod session;
mod sign_in;
#[cfg(test)]
mod tests;

use std::io;

use headrace_api::Problem;
pub use mysql_common::packets::Column;
pub use packets::MAX_ROW;
pub use session::{Outcome, Row, Session};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    Io(io::Error),
    Server(ServerError),
    /// The other side sent what the protocol doesn't allow there.
    Garbled,
    /// A row is larger than `MAX_ROW`.
    TooLarge,
    Tls(Box<Problem>),
    UnknownSignIn,
}

#[derive(Debug)]
pub struct ServerError {
    pub code: u16,
    /// The SQLSTATE, or empty.
    pub state: String,
    /// It may quote rows' values.
    pub message: String,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Server(error) = self { Some(error.code) } else { None }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
