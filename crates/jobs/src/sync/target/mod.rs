//! One attempt at a job, for each kind of target.

mod load;
mod merge;
mod spool;
mod stream;
mod system;
mod table;

pub use stream::to_stream;
pub use system::{connect, to_system};
pub use table::{Staged, Staging, to_table};
