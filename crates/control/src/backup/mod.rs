//! The metadata's part in a backup, a restore, a move to PostgreSQL and an upgrade.
//!
//! A copy of the metadata is an SQLite file, whichever store it comes from.

mod arrival;
mod contents;
mod copy;
mod metadata;
mod upgrade;

pub use arrival::{Arrival, Origin};
pub use contents::{Contents, TableContents};
pub use metadata::{Location, Metadata};
pub use upgrade::{Found, before_upgrade};
