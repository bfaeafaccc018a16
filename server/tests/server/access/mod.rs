//! Who may do and see what.

mod endpoints;
mod row_values;
mod sql;
mod workspaces;
