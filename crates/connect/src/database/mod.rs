//! What the connectors of database servers have in common.

pub mod check;
pub mod columns;
pub mod names;
pub mod reach;
pub mod reading;
pub mod socket;
