//! What a delivered table looks like in a database.
//!
//! Its comment tells whose it is and which shape it has. That changes in one step with its columns,
//! which a row can't do on MySQL.

use headrace_api::{
    Uuid,
    capture::{Shape, ShapeColumn},
};

/// A table without a key has this column too, with a digest of the others, to find a row by.
pub const DIGEST: &str = "headrace_row";
const MARK: &str = "Kept by Headrace. Don't change this comment: ";

pub struct Layout<'a> {
    pub name: &'a str,
    /// Quoted, and with its schema.
    pub sql: String,
    pub shape: &'a Shape,
    pub mark: Mark,
}

impl Layout<'_> {
    /// The places of the key's columns.
    pub fn key(&self) -> Vec<usize> {
        let columns = self.shape.columns.iter().enumerate();
        columns.filter_map(|(place, column)| column.is_key.then_some(place)).collect()
    }

    pub fn has_key(&self) -> bool {
        self.shape.key().next().is_some()
    }

    /// All that are written, for SQL.
    pub fn list(&self, quote: fn(&str) -> String) -> String {
        let names = self.shape.columns.iter().map(|column| column.name.as_str());
        Vec::from_iter(names.chain((!self.has_key()).then_some(DIGEST)).map(quote)).join(", ")
    }

    pub fn key_list(&self, quote: fn(&str) -> String) -> String {
        Vec::from_iter(self.shape.key().map(|column| quote(&column.name))).join(", ")
    }

    /// The columns of an earlier shape that are gone.
    pub fn dropped<'s>(&'s self, old: &'s Shape) -> impl Iterator<Item = &'s ShapeColumn> {
        old.columns.iter().filter(|column| self.shape.column(column.number).is_none())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mark {
    pub capture: Uuid,
    /// An index into the capture's shapes.
    pub shape: usize,
}

impl Mark {
    pub fn read(comment: &str) -> Option<Self> {
        let (capture, shape) = comment.strip_prefix(MARK)?.split_once('/')?;
        Some(Self { capture: capture.parse().ok()?, shape: shape.parse().ok()? })
    }

    pub fn comment(self) -> String {
        format!("{MARK}{}/{}", self.capture, self.shape)
    }
}
