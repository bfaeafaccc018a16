//! Records into columns.

use std::{borrow::Cow, mem::take, ops::Range};

use headrace_api::{job::LogEntry, source::SourceColumn, table::ColumnType};

use super::{Survey, column::ColumnBuilder, keys::Keys, object};
use crate::{BATCH_ROWS, Cells, batch::BATCH_BYTES};

const MOST_KEYS_NAMED: usize = 10;

pub struct Records {
    keys: Keys,
    fields: Vec<Field>,
    /// Where the record at hand has the value of each slot.
    places: Vec<Option<Range<usize>>>,
    rows: usize,
    bytes: usize,
}

struct Field {
    name: String,
    slot: usize,
    /// For a name such as `address.city`: the slot of its first step, and the rest.
    nested: Option<(usize, String)>,
    is_json: bool,
    was_met: bool,
    builder: ColumnBuilder,
}

impl Records {
    /// Each column takes the key of its name, or the value at a path such as `address.city`. One
    /// that `survey` has not met takes a key whatever its case and separators.
    pub fn new(columns: &[SourceColumn], survey: &Survey) -> Self {
        let mut keys = Keys::default();
        let mut slot = |name: &str| keys.add(name, survey.has(name));
        let field = |column: &SourceColumn| Field {
            name: column.name.clone(),
            slot: slot(&column.name),
            nested: (column.name.split_once('.').filter(|_| !survey.has(&column.name)))
                .map(|(first, rest)| (slot(first), rest.into())),
            is_json: column.column_type == ColumnType::Json,
            was_met: false,
            builder: ColumnBuilder::new(&column.column_type),
        };
        let fields = columns.iter().map(field).collect();
        Self { places: vec![None; keys.names.len()], keys, fields, rows: 0, bytes: 0 }
    }

    /// Adds a row, with NULL for each key that it lacks. The error is a reject's reason, and then
    /// nothing was added.
    pub fn push(&mut self, json: &str) -> Result<(), String> {
        let Self { keys, fields, places, .. } = self;
        places.fill(None);
        let (mut position, mut twice) = (0, None);
        object::each_member(json, |key, value| {
            if let Some(slot) = keys.slot(position, &key)
                && places[slot].replace(object::place(value.get(), json)).is_some()
            {
                twice = Some(slot);
            }
            position += 1;
        })?;
        if let Some(slot) = twice {
            return Err(format!("It has the key `{}` twice.", keys.names[slot]));
        }
        // Only an escape can still be at fault, and no column may take its value before all can.
        let mut escapes = memchr::memchr_iter(b'\\', json.as_bytes());
        if escapes.any(|at| matches!(json.as_bytes()[at + 1..], [b'u', b'd' | b'D', ..])) {
            for field in fields.iter() {
                field.find(json, places).map_or(Ok(None), |value| field.text(value))?;
            }
        }
        for field in fields {
            let value = field.find(json, places);
            field.was_met |= value.is_some();
            let text = value.map_or(Ok(None), |value| field.text(value))?;
            field.builder.push(text.as_deref());
        }
        self.rows += 1;
        self.bytes += json.len();
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes + self.rows * self.fields.len() >= BATCH_BYTES
    }

    /// The columns of the rows since the last call, and how many bytes their JSON had.
    pub fn take(&mut self) -> (Vec<Cells>, usize) {
        self.rows = 0;
        let columns = self.fields.iter_mut().map(|field| field.builder.finish());
        (columns.collect(), take(&mut self.bytes))
    }

    /// Some of the keys that have come up and that no column takes.
    pub fn left_out(&self) -> impl Iterator<Item = &String> {
        self.keys.left_out.iter()
    }

    /// For the log, once some records have been read.
    pub fn notes(&self) -> Vec<LogEntry> {
        let absent = self.fields.iter().filter(|field| !field.was_met).map(|field| &field.name);
        let notes = [
            note_on_keys("The job leaves out these keys", self.left_out()),
            note_on_keys("No record has these keys, so their columns are NULL", absent),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl Field {
    #[inline]
    fn find<'a>(&self, json: &'a str, places: &[Option<Range<usize>>]) -> Option<&'a str> {
        let value = |slot: usize| places[slot].clone().map(|place| &json[place]);
        value(self.slot).or_else(|| {
            let (slot, path) = self.nested.as_ref()?;
            object::at(value(*slot)?, path)
        })
    }

    #[inline]
    fn text<'a>(&self, value: &'a str) -> Result<Option<Cow<'a, str>>, String> {
        if self.is_json && value != "null" {
            Ok(Some(value.into()))
        } else {
            object::text(value, false)
        }
    }
}

/// A warning that names the first few keys, if there are any.
pub fn note_on_keys<'a>(what: &str, keys: impl Iterator<Item = &'a String>) -> Option<LogEntry> {
    let names = keys.take(MOST_KEYS_NAMED + 1).enumerate().map(|(index, name)| match index {
        MOST_KEYS_NAMED => "…".into(),
        _ => format!("`{name:.100}`"),
    });
    let names = names.collect::<Vec<String>>().join(", ");
    (!names.is_empty()).then(|| LogEntry::warn(format!("{what}: {names}.")))
}
