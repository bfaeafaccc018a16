//! Where each column's values come from and go to.
//!
//! Writes record their links as they commit. Views and nodes are also planned, which shows those
//! that have not run yet, and what a change would break.

mod captured;
mod earlier;
mod gone;
pub mod graph;
mod impact;
mod links;
mod model;
mod network;
mod recorded;
mod subjects;
mod surviving;
mod traces;
mod world;

pub(crate) use earlier::{link_all_earlier, link_earlier};
pub(crate) use gone::{bypass_purged, follow_namesakes};
pub(crate) use impact::{of_commit, of_deployment};
pub(crate) use links::{follow_new_ids, follow_undo, foresee, record};
pub(crate) use traces::Traces;
