//! Table files, the Delta log and the SQL dialect.

pub mod capture;
mod cell;
mod compact;
pub mod convert;
pub mod delta;
pub mod depot;
mod disk;
mod encode;
pub mod export;
pub mod mask;
pub mod merge;
mod nested;
mod piles;
mod reader;
pub mod results;
mod rewrite;
pub mod spelling;
pub mod sql;
mod table_writer;
pub mod text;
pub mod types;
mod writer;

pub use compact::compact;
pub use reader::DataFileReader;
pub use rewrite::Rewrite;
pub use table_writer::TableWriter;
pub use writer::PartitionWriter;
