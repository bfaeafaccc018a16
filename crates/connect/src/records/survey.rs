//! What the first records say about the columns.

use std::collections::HashMap;

use headrace_api::{
    Problem, Result,
    source::SourceColumn,
    table::{Column, ColumnType, MAX_COLUMNS},
};

use super::{
    column::{double, type_of},
    object,
};
use crate::file::name_key;

#[derive(Default)]
pub struct Survey {
    /// In the order in which they first came up.
    keys: Vec<(String, Seen)>,
    positions: HashMap<String, usize>,
}

#[derive(Default, Clone)]
struct Seen {
    /// Holds every value so far. `None` while all were null.
    column_type: Option<ColumnType>,
    outgrows_double: bool,
}

impl Seen {
    fn add(&mut self, json: &str) {
        use ColumnType::{BigInt, Double, Json, String};
        let Some(own) = type_of(json) else { return };
        self.outgrows_double |= own == BigInt && double(json).is_none();
        self.column_type = Some(match (self.column_type.take().unwrap_or(own.clone()), own) {
            (Double, BigInt) | (BigInt, Double) if !self.outgrows_double => Double,
            (Json, _) | (_, Json) => Json,
            (known, own) if known == own => known,
            _ => String,
        });
    }
}

impl Survey {
    /// Passes over what is no JSON object.
    pub fn add(&mut self, json: &str) {
        let _ = object::each_member(json, |key, value| {
            if !self.has(&key) && self.keys.len() <= MAX_COLUMNS {
                self.positions.insert(key.to_string(), self.keys.len());
                self.keys.push((key.to_string(), Seen::default()));
            }
            if let Some(&position) = self.positions.get(&*key) {
                self.keys[position].1.add(value.get());
            }
        });
    }

    pub fn has(&self, key: &str) -> bool {
        self.positions.contains_key(key)
    }

    /// The columns to read from `object`: those `listed`, or else those that the job is `expected`
    /// to fill, or else all. A problem's field is `columns`.
    ///
    /// A column that is bound for another type stays text, which converts without loss.
    pub fn columns(
        &self,
        object: &str,
        listed: &[String],
        expected: &[Column],
    ) -> Result<Vec<SourceColumn>> {
        let names: Vec<&String> = match (listed, expected) {
            ([], []) => self.keys.iter().map(|(key, _)| key).collect(),
            ([], _) => expected.iter().map(|column| &column.name).collect(),
            _ => listed.iter().collect(),
        };
        if names.len() > MAX_COLUMNS {
            let message = format!("The records of `{object}` have more than {MAX_COLUMNS} keys.");
            return Err(Problem::invalid(message).fix("List the ones to read.").field("columns"));
        }
        let mut alike: HashMap<String, Vec<&str>> = HashMap::new();
        self.keys.iter().for_each(|(key, _)| alike.entry(name_key(key)).or_default().push(key));
        let column = |(position, name): (usize, &String)| {
            let name = match alike.get(&name_key(name)).map(Vec::as_slice) {
                _ if self.has(name) || self.has_start_of(name) => name.as_str(),
                None => name.as_str(),
                Some([only]) => *only,
                Some(_) => {
                    return Err(Problem::invalid(format!(
                        "`{object}` has several keys like `{name}`."
                    ))
                    .fix("List the one to read, in its exact spelling.")
                    .field("columns"));
                }
            };
            let seen = self.positions.get(name).and_then(|at| self.keys[*at].1.column_type.clone());
            let column_type = match (seen, expected.get(position).map(|to| &to.column_type)) {
                (_, Some(ColumnType::Json)) => ColumnType::Json,
                (Some(seen), wanted) if wanted.is_none_or(|wanted| *wanted == seen) => seen,
                _ => ColumnType::String,
            };
            Ok(SourceColumn::new(name, json_name(&column_type), column_type))
        };
        let columns: Vec<_> = names.into_iter().enumerate().map(column).collect::<Result<_>>()?;
        self.check_not_renamed(object, &columns, !listed.is_empty())?;
        Ok(columns)
    }

    fn has_start_of(&self, path: &str) -> bool {
        path.split_once('.').is_some_and(|(first, _)| self.has(first))
    }

    /// A column without a key, beside a key without a column, would load as NULL by mistake.
    fn check_not_renamed(
        &self,
        object: &str,
        columns: &[SourceColumn],
        are_listed: bool,
    ) -> Result<()> {
        let names = || columns.iter().map(|column| column.name.as_str());
        let unseen: Vec<_> = names().filter(|it| !self.has(it) && !self.has_start_of(it)).collect();
        let keys = self.keys.iter().map(|(key, _)| key.as_str());
        let unread: Vec<_> = keys.filter(|key| !names().any(|name| name == *key)).collect();
        let is_deliberate = are_listed && unseen.len() < columns.len();
        match unseen.first().filter(|_| !unread.is_empty() && !is_deliberate) {
            None => Ok(()),
            Some(name) => Err(Problem::invalid(format!(
                "The first records of `{object}` have no key `{name}`."
            ))
            .fix("List the columns to read, as the records name them.")
            .suggest(name, unread.iter().copied())
            .field("columns")),
        }
    }
}

fn json_name(column_type: &ColumnType) -> &'static str {
    match column_type {
        ColumnType::Boolean => "boolean",
        ColumnType::BigInt => "integer",
        ColumnType::Double => "number",
        ColumnType::Date => "date",
        ColumnType::DateTime | ColumnType::Timestamp => "date-time",
        ColumnType::Json => "json",
        _ => "string",
    }
}
