//! JSON objects as rows, for sources that have no schema.
//!
//! A [`Survey`] of the first records tells their keys and types, and [`Records`] decodes them all.
//! No value is ever rounded or cut: one that is not of its column's type travels as text, among the
//! batch's outliers.

mod column;
mod decode;
mod keys;
pub mod object;
mod survey;

pub use column::{double, type_of};
pub use decode::{Records, note_on_keys};
pub use survey::Survey;
