//! MaxCompute's SQL dialect, on sqlparser and DataFusion.
//!
//! A script goes through `syntax`, `plan` and `run`. What makes its answers MaxCompute's is in
//! `typing` and `functions`.

mod catalog;
pub mod cluster;
mod diff;
mod errors;
mod functions;
mod inline;
mod lineage;
mod modes;
mod optimize;
mod plan;
mod profile;
mod quality;
mod row_filter;
mod row_wise;
mod run;
mod scan;
mod syntax;
mod typing;
mod usage;

pub use catalog::Catalog;
pub use functions::built_in_functions;
pub use lineage::Definitions;
pub use quality::check_rule;
pub use row_filter::check_row_filter;
pub use row_wise::{Compiler, Expression, Input, Meaning, find_column};
pub use run::Session;
pub use syntax::parse_create_table;
pub use usage::usage;
