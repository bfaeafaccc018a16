//! One table's changes on their way into columns.

use arrow::array::{BooleanArray, BooleanBufferBuilder};

use super::{
    catalog::Column,
    messages::{Operation, Tuples, Value},
    table::Table,
    text::TextColumn,
};
use crate::{
    changes::{RowKind, Rows, Transaction},
    database::portion::RowMarks,
};

pub enum Unfit {
    Malformed,
    /// The log doesn't tell which row was changed.
    Unidentified,
}

/// A change as the log has it.
pub struct RowChange<'a> {
    pub operation: Operation,
    pub tuples: &'a Tuples,
    pub bytes: &'a [u8],
    /// Whether an old row has more than the key.
    pub has_whole_old: bool,
}

pub struct RowBuilder {
    marks: RowMarks,
    slots: Vec<Slot>,
    /// How many fields a tuple has.
    width: usize,
}

struct Slot {
    field: usize,
    /// It is part of the key, or the table has none.
    identifies: bool,
    is_key: bool,
    column: TextColumn,
    absent: Vec<usize>,
}

impl RowBuilder {
    /// `fields` has the number of each field's column. `None` if a column is not among them.
    pub fn new(table: &Table, fields: &[Option<i16>]) -> Option<Self> {
        let slot = |column: &Column| {
            let is_key = table.key.contains(&column.number);
            Some(Slot {
                field: fields.iter().position(|&field| field == Some(column.number))?,
                identifies: is_key || table.key.is_empty(),
                is_key,
                column: TextColumn::new(&column.kind.value_type()),
                absent: Vec::new(),
            })
        };
        let slots = table.captured().map(slot).collect::<Option<_>>()?;
        Some(Self { marks: RowMarks::default(), slots, width: fields.len() })
    }

    /// Gives about how many bytes it took. An unidentified change adds nothing.
    pub fn push(&mut self, change: &RowChange, transaction: Transaction) -> Result<usize, Unfit> {
        let Tuples { old, new } = change.tuples;
        let kinds: &[RowKind] = match change.operation {
            Operation::Insert => &[RowKind::Insert],
            Operation::Update => &[RowKind::Before, RowKind::After],
            Operation::Delete => &[RowKind::Delete],
        };
        let has_new = change.operation != Operation::Delete;
        if new.len() != self.width * usize::from(has_new)
            || (old.len() != self.width && !(has_new && old.is_empty()))
        {
            return Err(Unfit::Malformed);
        }
        let before = |slot: &Slot| match old.get(slot.field) {
            Some(&value) if slot.is_key || change.has_whole_old => value,
            None if slot.is_key => new[slot.field],
            _ => Value::Absent,
        };
        let is_unknown = |slot: &Slot| match (change.operation, before(slot)) {
            (Operation::Insert, _) => new[slot.field] == Value::Absent,
            (_, Value::Absent) => slot.identifies,
            (_, Value::Null) => slot.is_key,
            (_, Value::Text(..)) => false,
        };
        if self.slots.iter().any(is_unknown) {
            return Err(Unfit::Unidentified);
        }
        let mut size = 0;
        for &kind in kinds {
            let is_new = matches!(kind, RowKind::Insert | RowKind::After);
            for slot in &mut self.slots {
                let value = match is_new && new[slot.field] != Value::Absent {
                    true => new[slot.field],
                    false => before(slot),
                };
                match value {
                    Value::Text(start, end) => {
                        let text = &change.bytes[start as usize..end as usize];
                        slot.column.push(text).ok_or(Unfit::Malformed)?;
                        size += text.len();
                    }
                    Value::Null => slot.column.push_null(),
                    Value::Absent => {
                        slot.absent.push(self.marks.len());
                        slot.column.push_null();
                    }
                }
            }
            self.marks.push(kind, transaction);
        }
        Ok(size + kinds.len() * self.slots.len() * size_of::<u64>())
    }

    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    /// `None` if some text is not UTF-8.
    pub fn finish(mut self) -> Option<Rows> {
        let mask = |slot: &Slot| {
            (!slot.absent.is_empty()).then(|| {
                let mut mask = BooleanBufferBuilder::new(self.marks.len());
                mask.append_n(self.marks.len(), false);
                slot.absent.iter().for_each(|&row| mask.set_bit(row, true));
                BooleanArray::new(mask.finish(), None)
            })
        };
        let mut absent: Vec<_> = self.slots.iter().map(mask).collect();
        if absent.iter().all(Option::is_none) {
            absent.clear();
        }
        let columns = self.slots.into_iter().map(|slot| slot.column.finish());
        Some(Rows { absent, ..self.marks.finish(columns.collect::<Option<_>>()?) })
    }
}
