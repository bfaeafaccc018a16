//! Real-time sync: streams, their jobs, and the tables that they capture.
//!
//! A stream is a name and a draft. In each environment that runs it, it has a subscription, which
//! holds its place in the source's log and has a capture for each table.

pub mod actions;
pub mod alerts;
mod captures;
mod checkpoints;
pub mod commit;
pub mod daily;
pub mod deleting;
pub mod deliveries;
pub mod deploy;
pub mod editing;
pub mod events;
pub(crate) mod folding;
pub mod orders;
pub mod precheck;
pub mod reading;
pub mod samples;
pub mod status;
mod steps;
pub(crate) mod stored;
pub(crate) mod subscribed;
pub(crate) mod supervision;
pub(crate) mod tables;
pub mod versions;
pub mod waiting;

pub(crate) use captures::Capture;
pub(crate) use stored::StoredStream;
pub(crate) use subscribed::Subscribed;
