//! Table files, the Delta log and the SQL dialect.

mod cell;
pub mod convert;
pub mod delta;
mod disk;
pub mod sql;
pub mod text;
pub mod types;
mod writer;

pub use writer::PartitionWriter;
