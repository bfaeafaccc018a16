//! MaxCompute's SQL dialect.

#[expect(dead_code)]
mod syntax;

pub use syntax::parse_create_table;
