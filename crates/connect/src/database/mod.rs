//! What the connectors of database servers have in common.

pub mod check;
pub mod clock;
pub mod columns;
pub mod idle;
pub mod names;
pub mod portion;
pub mod reach;
pub mod reading;
pub mod roll_call;
pub mod server;
pub mod socket;
