//! Documents into Arrow columns, straight from their bytes.

use std::collections::BTreeSet;

use headrace_api::Result;
use mongodb::bson::{RawBsonRef, RawDocument};

use super::{
    column::Column,
    errors::malformed,
    json,
    layout::{EXTRA, Layout, Names},
};
use crate::Cells;

/// How many names of fields without a column are kept for a message.
const MOST_STRAYS: usize = 10;
/// What a NULL takes up in the widest column.
const CELL_BYTES: usize = 16;

pub struct Decoder {
    /// The columns' names, and then the excluded ones.
    names: Names,
    columns: Vec<Column>,
    extra: Option<usize>,
    rest: Vec<u8>,
    text: Vec<u8>,
    pub rows: usize,
    pub bytes: usize,
    /// Some fields that have had values, and have no column.
    pub strays: BTreeSet<String>,
    /// The fields that have had a value of another type than their column's.
    pub misfits: BTreeSet<String>,
}

/// What a field's name leads to.
pub enum Place {
    Column(usize),
    Excluded,
    Extra,
    Unknown,
}

impl Decoder {
    pub fn new(layout: &Layout) -> Self {
        let mut names = Names::default();
        let all = layout.fields.iter().map(|field| &field.name).chain(&layout.exclude);
        all.for_each(|name| _ = names.push(name));
        Self {
            names,
            columns: layout.fields.iter().map(|field| Column::new(field.kind)).collect(),
            extra: layout.fields.iter().position(|field| field.name == EXTRA),
            rest: Vec::new(),
            text: Vec::new(),
            rows: 0,
            bytes: 0,
            strays: BTreeSet::new(),
            misfits: BTreeSet::new(),
        }
    }

    /// `guess` is the column that it is likely to be.
    #[inline]
    pub fn place(&self, name: &str, guess: usize) -> Place {
        match self.names.find(name, guess) {
            index @ Some(_) if index == self.extra => Place::Extra,
            Some(index) if index < self.columns.len() => Place::Column(index),
            Some(_) => Place::Excluded,
            None => Place::Unknown,
        }
    }

    /// A value of another type than its column's is an outlier there, and is in `_extra` as it was.
    pub fn push(&mut self, document: &RawDocument) -> Result<()> {
        self.rest.clear();
        let mut guess = 0;
        for element in document.iter_elements() {
            let element = element.map_err(malformed)?;
            let (name, place) = (element.key().as_str(), self.place(element.key().as_str(), guess));
            if matches!(place, Place::Excluded) {
                continue;
            }
            let value = element.value().map_err(malformed)?;
            match place {
                _ if matches!(value, RawBsonRef::Null) => {
                    guess += 1;
                    continue;
                }
                // BSON allows a name twice.
                Place::Column(index) if self.columns[index].rows == self.rows => {
                    guess = index + 1;
                    if self.columns[index].push(value, &mut self.text)? {
                        continue;
                    }
                    remember(&mut self.misfits, name);
                }
                Place::Unknown => remember(&mut self.strays, name),
                _ => {}
            }
            if self.extra.is_some() {
                json::write_member(&mut self.rest, name, value)?;
            }
        }
        if let Some(index) = self.extra.filter(|_| !self.rest.is_empty()) {
            self.rest.push(b'}');
            self.columns[index].push_json(&self.rest);
        }
        self.rows += 1;
        self.columns.iter_mut().filter(|it| it.rows < self.rows).for_each(Column::push_null);
        self.bytes += document.as_bytes().len();
        Ok(())
    }

    /// About how much memory its rows take.
    pub fn size(&self) -> usize {
        self.bytes.max(self.rows * self.columns.len() * CELL_BYTES)
    }

    pub fn finish(&mut self) -> Result<Vec<Cells>> {
        (self.rows, self.bytes) = (0, 0);
        self.columns.iter_mut().map(Column::finish).collect()
    }
}

fn remember(names: &mut BTreeSet<String>, name: &str) {
    if names.len() < MOST_STRAYS && !names.contains(name) {
        names.insert(name.into());
    }
}
