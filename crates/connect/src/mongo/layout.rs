//! The columns that a collection's documents are read into.

use std::collections::HashMap;

use headrace_api::source::SourceColumn;
use serde::{Deserialize, Serialize};

use super::kind::Kind;

pub const KEY: &str = "_id";
/// The column for all that no other holds, as one JSON object. A field of this name goes in it too.
pub const EXTRA: &str = "_extra";
/// Beyond this many, the names of fields are data, and belong in `_extra`.
pub const MOST_FIELDS: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
}

impl Field {
    pub fn extra() -> Self {
        Self { name: EXTRA.into(), kind: Kind::Json }
    }

    pub fn column(&self, has_key: bool) -> SourceColumn {
        let Self { name, kind } = self;
        let comment = if name == EXTRA { "The fields that no other column holds" } else { "" };
        SourceColumn {
            primary_key: has_key && name == KEY,
            comment: comment.into(),
            ..SourceColumn::new(name, kind.source_type(), kind.column_type())
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// The fields that are in no column, not even in `_extra`.
    pub exclude: Vec<String>,
}

impl Layout {
    pub fn columns(&self, has_key: bool) -> Vec<SourceColumn> {
        self.fields.iter().map(|field| field.column(has_key)).collect()
    }

    /// Whether a new field would get a column.
    pub fn has_room(&self) -> bool {
        self.fields.iter().filter(|field| field.name != EXTRA).count() < MOST_FIELDS
    }
}

/// Finds names by their order, which most documents of a collection share, or else by a hash.
#[derive(Default)]
pub struct Names {
    list: Vec<String>,
    indexes: HashMap<String, usize>,
}

impl Names {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn push(&mut self, name: &str) -> usize {
        self.indexes.insert(name.into(), self.list.len());
        self.list.push(name.into());
        self.list.len() - 1
    }

    #[inline]
    pub fn find(&self, name: &str, guess: usize) -> Option<usize> {
        match self.list.get(guess) {
            Some(guessed) if guessed == name => Some(guess),
            _ => self.indexes.get(name).copied(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(String::as_str)
    }
}
