//! Captured tables: their states, their histories and their differences.

mod model;
mod queries;
mod sizes;
mod table;
