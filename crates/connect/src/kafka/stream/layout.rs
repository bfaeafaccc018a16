//! A followed topic's columns. They are only ever added or widened, as messages need it.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{
    capture::widens,
    source::SourceColumn,
    table::ColumnType::{self, BigInt, Binary, Double},
};
use serde::{Deserialize, Serialize};

use crate::{
    kafka::formats::{Field, Reason, Row, Value},
    records::double,
};

/// Leaves room for the log's own columns, and for those that widening leaves behind.
const MOST_COLUMNS: usize = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub columns: Vec<SourceColumn>,
    pub exclude: Vec<String>,
    /// The BIGINT columns that may hold a number that a DOUBLE can't.
    large: BTreeSet<String>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
}

/// What a record's rows need of a layout.
#[derive(Default)]
pub struct Placement {
    /// For each row, the field that each column takes.
    pub rows: Vec<Vec<Option<usize>>>,
    /// The layout that holds them, unless the present one does.
    pub grown: Option<Layout>,
}

impl Layout {
    /// Goes on from columns that the warehouse has rows in.
    pub fn new(stored: Vec<SourceColumn>, exclude: Vec<String>) -> Self {
        let columns = Vec::from_iter(stored.into_iter().filter(|it| !exclude.contains(&it.name)));
        let large = columns.iter().filter(|it| it.column_type == BigInt).map(|it| it.name.clone());
        Self { large: large.collect(), columns, exclude, positions: HashMap::new() }.indexed()
    }

    /// For one that was stored.
    pub fn indexed(self) -> Self {
        let positions = self.columns.iter().map(|it| it.name.clone()).zip(0..).collect();
        Self { positions, ..self }
    }

    pub fn key(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().filter(|it| it.primary_key).map(|it| it.name.as_str())
    }

    pub fn place(&self, rows: &[Row]) -> Result<Placement, Reason> {
        let mut placement = Placement::default();
        for row in rows {
            let (mut places, mut next) = (vec![None; self.columns.len()], 0);
            for (index, field) in row.fields.iter().enumerate() {
                let layout = placement.grown.as_ref().unwrap_or(self);
                let known = layout.position(&field.name, next);
                let is_key = known.is_some_and(|at| layout.columns[at].primary_key);
                if row.is_key_only && !is_key {
                    continue;
                }
                let position = match layout.must_grow(known, field) {
                    true => Some(
                        placement.grown.get_or_insert_with(|| self.clone()).grow(known, field)?,
                    ),
                    false => known,
                };
                let Some(position) = position else { continue };
                places.resize(places.len().max(position + 1), None);
                if places[position].replace(index).is_some() {
                    return Err(format!("It has the field `{:.100}` twice.", field.name));
                }
                next = position + 1;
            }
            let has_value = |place: &Option<usize>| {
                place.is_some_and(|at| {
                    matches!(row.fields[at].value, Value::Text(_) | Value::Bytes(_))
                })
            };
            let mut columns = self.columns.iter().zip(&places);
            if let Some((key, _)) = columns.find(|(it, place)| it.primary_key && !has_value(place))
            {
                return Err(format!("It has no value for the key column `{}`.", key.name));
            }
            placement.rows.push(places);
        }
        Ok(placement)
    }

    /// Most fields come in the order of their columns.
    fn position(&self, name: &str, likely: usize) -> Option<usize> {
        let is_there = self.columns.get(likely).is_some_and(|column| column.name == name);
        if is_there { Some(likely) } else { self.positions.get(name).copied() }
    }

    fn must_grow(&self, position: Option<usize>, field: &Field) -> bool {
        let Some(own) = &field.column_type else { return false };
        let Some(column) = position.map(|at| &self.columns[at]) else {
            return !self.exclude.iter().any(|name| *name == field.name);
        };
        self.common_type(column, own, field).as_ref() != Some(&column.column_type)
            || is_large(field) && column.column_type == BigInt && !self.large.contains(&column.name)
    }

    fn grow(&mut self, position: Option<usize>, field: &Field) -> Result<usize, Reason> {
        let (name, own) = (field.name.to_string(), field.column_type.clone().unwrap_or_default());
        let position = position.unwrap_or(self.columns.len());
        match self.columns.get(position) {
            Some(column) => {
                let common = self.common_type(column, &own, field);
                let common =
                    common.ok_or_else(|| format!("Its `{name:.100}` mixes bytes and text."))?;
                let column = &mut self.columns[position];
                (column.source_type, column.column_type) = (source_type(&common), common);
            }
            None if position >= MOST_COLUMNS => {
                return Err(format!("It would take its table beyond {MOST_COLUMNS} columns."));
            }
            None => {
                self.columns.push(SourceColumn::new(&name, source_type(&own), own));
                self.positions.insert(name.clone(), position);
            }
        }
        if is_large(field) {
            self.large.insert(name);
        }
        Ok(position)
    }

    /// The narrowest that holds the column's values and this field's.
    fn common_type(
        &self,
        column: &SourceColumn,
        own: &ColumnType,
        field: &Field,
    ) -> Option<ColumnType> {
        let had = &column.column_type;
        Some(match (had, own) {
            _ if widens(own, had) => had.clone(),
            _ if widens(had, own) => own.clone(),
            (Double, BigInt) if !is_large(field) => Double,
            (BigInt, Double) if !self.large.contains(&column.name) => Double,
            (Binary, _) | (_, Binary) => return None,
            _ => ColumnType::String,
        })
    }
}

fn is_large(field: &Field) -> bool {
    let is_too_long = |text: &str| text.len() > f64::DIGITS as usize && double(text).is_none();
    field.column_type == Some(BigInt) && matches!(&field.value, Value::Text(it) if is_too_long(it))
}

fn source_type(column_type: &ColumnType) -> String {
    column_type.to_string().to_lowercase()
}
