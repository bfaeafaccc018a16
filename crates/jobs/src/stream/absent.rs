//! Finds the values that the source has left out of its changes.

use std::{collections::HashMap, ops::Range};

use arrow::{
    array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array},
    compute::{interleave, take},
    row::{RowConverter, SortField},
};
use headrace_api::{Result, capture::Shape, problem::OrInternal};
use headrace_connect::changes::RowKind;
use headrace_warehouse::capture::Found;

use super::changes::{Changes, Mark, is_new};

/// A place is one of these arrays, and a row of it.
const OWN: usize = 0;
const STORED: usize = 1;
const NOWHERE: (usize, usize) = (2, 0);

/// A value that is neither in the changes nor stored.
#[derive(Debug, Clone, Copy)]
pub struct Lost {
    pub mark: Mark,
    pub column: usize,
}

/// Where a row's absent values are.
#[derive(Clone, Copy)]
enum Donor {
    Row(usize),
    /// The index among the keys that are looked up.
    Stored(usize),
    None,
}

/// Where each value of some changes is. One value may serve many rows, so they are put together a
/// part at a time.
pub struct Completion<'a> {
    changes: &'a Changes,
    columns: Vec<Completed>,
    /// In the first row that can't be completed.
    pub lost: Option<Lost>,
}

struct Completed {
    index: usize,
    arrays: [ArrayRef; 3],
    places: Vec<(usize, usize)>,
}

impl<'a> Completion<'a> {
    /// `lookup` gives some columns of the rows that these keys had before the changes. Unless
    /// `needs_old_rows`, an old row that is not there keeps NULLs.
    pub fn of(
        changes: &'a Changes,
        shape: &Shape,
        needs_old_rows: bool,
        lookup: impl FnOnce(&[ArrayRef], &[usize]) -> Result<Found>,
    ) -> Result<Self> {
        let keyed = shape.columns.iter().zip(&changes.columns).filter(|(it, _)| it.is_key);
        let keys: Vec<_> = keyed.map(|(_, values)| values.clone()).collect();
        let is_lacking = |&it: &usize| changes.absent[it].as_ref().is_some_and(|it| it.has_true());
        let lacking: Vec<_> = (0..changes.columns.len()).filter(is_lacking).collect();
        let (donors, sought) = donors(changes, &keys)?;
        let sought_keys = keys.iter().map(|values| take(values, &sought, None).or_internal());
        let sought_keys = sought_keys.collect::<Result<Vec<_>>>()?;
        let found = if sought.is_empty() { None } else { Some(lookup(&sought_keys, &lacking)?) };

        let (mut columns, mut first_lost) = (Vec::new(), None::<(usize, usize)>);
        for (nth, &index) in lacking.iter().enumerate() {
            let mut places: Vec<_> = (0..changes.len()).map(|row| (OWN, row)).collect();
            for row in changes.absent_in(index).values().set_indices() {
                places[row] = match (donors[row], &found) {
                    (Donor::Row(earlier), _) => places[earlier],
                    (Donor::Stored(key), Some(found)) if found.is_found.value(key) => (STORED, key),
                    _ => NOWHERE,
                };
                let is_needed = needs_old_rows || is_new(changes.marks[row].kind);
                if places[row] == NOWHERE && is_needed && first_lost.is_none_or(|it| row < it.0) {
                    first_lost = Some((row, index));
                }
            }
            let own = changes.columns[index].clone();
            let null = new_null_array(own.data_type(), 1);
            let stored = found.as_ref().map_or(&null, |found| &found.columns[nth]).clone();
            columns.push(Completed { index, arrays: [own, stored, null], places });
        }
        let lost = first_lost.map(|(row, column)| Lost { mark: changes.marks[row], column });
        Ok(Self { changes, columns, lost })
    }

    /// The memory that the looked-up values take.
    pub fn stored_bytes(&self) -> usize {
        self.columns.iter().map(|it| it.arrays[STORED].get_array_memory_size()).sum()
    }

    /// About the most bytes that completing adds to one row.
    pub fn widest_row(&self) -> usize {
        let widest = |it: &Completed| it.arrays.iter().map(widest_value).max().unwrap_or(0);
        self.columns.iter().map(widest).sum()
    }

    pub fn rows(&self, range: Range<usize>) -> Result<Changes> {
        let Changes { marks, mut columns, .. } = self.changes.slice(range.clone());
        for Completed { index, arrays, places } in &self.columns {
            let arrays = arrays.each_ref().map(|values| values.as_ref());
            columns[*index] = interleave(&arrays, &places[range.clone()]).or_internal()?;
        }
        Ok(Changes::whole(marks, columns))
    }
}

/// Each row's donor, and the rows whose keys are to be looked up.
fn donors(changes: &Changes, keys: &[ArrayRef]) -> Result<(Vec<Donor>, UInt32Array)> {
    let fields = keys.iter().map(|values| SortField::new(values.data_type().clone()));
    let converter = RowConverter::new(fields.collect()).or_internal()?;
    let keys = converter.convert_columns(keys).or_internal()?;
    let lacks = |row| changes.absent.iter().flatten().any(|rows| rows.value(row));
    let (mut latest, mut sought) = (HashMap::with_capacity(changes.len() / 2), Vec::new());
    let donor = |(row, (mark, key)): (usize, (&Mark, _))| {
        let now = if is_new(mark.kind) { Donor::Row(row) } else { Donor::None };
        match (mark.kind, latest.insert(key, now)) {
            (RowKind::Insert, _) => Donor::None,
            (RowKind::After, _) => Donor::Row(row - 1),
            (_, Some(earlier)) => earlier,
            (_, None) if lacks(row) => {
                sought.push(row as u32);
                Donor::Stored(sought.len() - 1)
            }
            (_, None) => Donor::None,
        }
    };
    let donors = changes.marks.iter().zip(keys.iter()).enumerate().map(donor).collect();
    Ok((donors, sought.into()))
}

fn widest_value(values: &ArrayRef) -> usize {
    let texts = values.as_string_opt::<i32>().map(|it| it.offsets());
    match texts.or(values.as_binary_opt::<i32>().map(|it| it.offsets())) {
        Some(offsets) => offsets.lengths().max().unwrap_or(0) + size_of::<i32>(),
        None => values.get_array_memory_size() / values.len().max(1),
    }
}
