//! A table's columns as of a place in the log, which itself gives no names, signs or labels.

mod fill;
mod kind;
mod succession;
mod tracked;

pub use fill::wall_clock;
use headrace_api::{source::SourceColumn, table::ColumnType};
pub use kind::Kind;
use serde::{Deserialize, Serialize};
pub use tracked::{Effect, Ghost, Since, Tracked};

use super::charset::{self, BINARY};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub fields: Vec<Field>,
    /// That of a new column which names none.
    pub charset: String,
    /// For a long unique key, MariaDB logs a hidden column.
    pub has_unique: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// Empty if its kind has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub charset: String,
    pub preset: Preset,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
    /// The followed table's column whose values it has or will get.
    pub origin: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_nullable: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_key: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_counter: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_generated: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_redefined: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_excluded: bool,
}

/// A column's default. A TIMESTAMP's is in UTC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Preset {
    Absent,
    Null,
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    Computed,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

/// Columns' names ignore case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Definition {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| same_name(&field.name, name))
    }

    pub fn add_key(&mut self, names: &[String]) -> Option<()> {
        for name in names {
            let index = self.position(name)?;
            self.fields[index].is_key = true;
        }
        self.fields.iter_mut().for_each(|field| field.is_nullable &= !field.is_key);
        Some(())
    }

    pub fn has_key(&self) -> bool {
        self.fields.iter().any(|field| field.is_key)
    }

    pub fn captured(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.is_excluded)
    }

    pub fn columns(&self) -> Vec<SourceColumn> {
        self.captured().map(Field::column).collect()
    }
}

impl Field {
    pub fn new(name: &str, kind: Kind, charset: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            charset: charset.into(),
            preset: Preset::Absent,
            comment: String::new(),
            origin: Some(name.into()),
            is_nullable: true,
            is_key: false,
            is_counter: false,
            is_generated: false,
            is_redefined: false,
            is_excluded: false,
        }
    }

    pub fn is_binary(&self) -> bool {
        self.charset == BINARY
    }

    pub fn column_type(&self) -> ColumnType {
        self.kind.column_type(self.is_binary())
    }

    pub fn column(&self) -> SourceColumn {
        SourceColumn {
            primary_key: self.is_key,
            capacity: self.kind.capacity(),
            comment: self.comment.clone(),
            ..SourceColumn::new(&self.name, self.kind.sql(self.is_binary()), self.column_type())
        }
    }

    /// What about it can't be read from the log, as in "has the type inet6".
    pub fn obstacle(&self) -> Option<String> {
        match &self.kind {
            Kind::Other(name) => Some(format!("has the type {name}")),
            kind if kind.has_charset() && charset::width(&self.charset).is_none() => {
                Some(format!("has the character set {}", self.charset))
            }
            _ => None,
        }
    }

    /// As `CONVERT TO CHARACTER SET` does, which keeps room for as many characters.
    pub fn convert(&mut self, to: &str) {
        if !self.kind.has_charset() || self.is_binary() {
            return;
        }
        let width = |name| u64::from(charset::width(name).unwrap_or(1));
        if let (Kind::Lob(_), Some(bytes)) = (&self.kind, self.kind.capacity()) {
            self.kind = Kind::lob(bytes / width(&self.charset) * width(to));
        }
        self.charset = to.into();
    }
}
