//! What a built-in rule does with a batch of its columns.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Scalar, StringArray},
    buffer::{BooleanBuffer, NullBuffer},
    compute::{cast, kernels::cmp, sum},
    datatypes::{DataType, Float64Type},
};
use chrono_tz::Tz;
use headrace_api::{
    Problem, Result,
    problem::OrInternal,
    quality::{MAX_OFFENDERS, Test, named_column},
    table::{Column, TableDefinition},
};
use regex::Regex;

use super::keys::{KeySet, Keys, Repeats, Share};
use crate::{convert::convert, text::shortened};

pub(super) enum Probe {
    NotNull,
    /// Each bound is an array of one value.
    Range {
        min: Option<ArrayRef>,
        max: Option<ArrayRef>,
    },
    /// A row offends unless its key is one of these.
    Among(KeySet),
    /// A row offends if its key is one of these.
    Outside(KeySet),
    Pattern(Regex),
    Unique,
    Total,
}

/// What a probe has seen of one row group.
#[derive(Default)]
pub(super) struct Tally {
    rows: usize,
    pattern: Option<Regex>,
    pub offending: u64,
    /// The places of the first offending rows.
    pub first: Vec<usize>,
    /// Sorted and distinct, once it is closed.
    pub keys: Vec<u128>,
    pub repeats: Repeats,
    pub sum: f64,
    pub filled: u64,
}

impl Tally {
    pub fn close(&mut self) {
        self.pattern = None;
        self.keys.sort_unstable();
        self.repeats.take_from(&mut self.keys);
        self.keys.shrink_to_fit();
    }
}

impl Probe {
    /// None for a rule that reads no column, and for those that need the engine first.
    pub fn of(test: &Test, table: &TableDefinition, keys: &Keys, zone: Tz) -> Result<Option<Self>> {
        let column = |name| named_column(table, name);
        Ok(Some(match test {
            Test::NotNull { .. } => Self::NotNull,
            Test::Unique { .. } => Self::Unique,
            Test::Change { column: Some(_), .. } => Self::Total,
            Test::Pattern { pattern, .. } => Self::Pattern(whole_match(pattern)?),
            Test::AcceptedValues { column: name, values } => {
                let values = typed(values, column(name)?, zone).map_err(|it| it.field("values"))?;
                Self::Among(keys.of([&values])?.valid().collect())
            }
            Test::Range { column: name, min, max } => {
                let column = column(name)?;
                let bound = |text: &Option<String>, field: &str| {
                    let value = text.is_some().then(|| typed(text.as_slice(), column, zone));
                    value.transpose().map_err(|problem| problem.field(field))
                };
                let (min, max) = (bound(min, "min")?, bound(max, "max")?);
                if let Some(min) = &min
                    && out_of_range(min, None, max.as_ref())?.value(0)
                {
                    return Err(Problem::invalid("The minimum is above the maximum.").field("min"));
                }
                Self::Range { min, max }
            }
            _ => return Ok(None),
        }))
    }

    pub fn look(
        &self,
        columns: &[&ArrayRef],
        keys: &Keys,
        share: Share,
        tally: &mut Tally,
    ) -> Result<()> {
        let (values, row_keys) = (columns[0], || keys.of(columns.iter().copied()));
        let rows = values.len();
        let offenders = match self {
            Self::NotNull => values.logical_nulls().map(|nulls| !nulls.inner()),
            Self::Range { min, max } => {
                Some(unless_null(out_of_range(values, min.as_ref(), max.as_ref())?, values.nulls()))
            }
            Self::Among(set) | Self::Outside(set) => {
                let (found, offends) = (row_keys()?, matches!(self, Self::Outside(_)));
                let marks = BooleanBuffer::collect_bool(rows, |row| {
                    set.contains(found.keys[row]) == offends
                });
                Some(unless_null(marks, found.nulls.as_ref()))
            }
            Self::Pattern(pattern) => {
                // A clone has a cache of its own, which is quicker than one that threads share.
                let (pattern, text) = (
                    tally.pattern.get_or_insert_with(|| pattern.clone()),
                    values.as_string::<i32>(),
                );
                let marks =
                    BooleanBuffer::collect_bool(rows, |row| !pattern.is_match(text.value(row)));
                Some(unless_null(marks, values.nulls()))
            }
            Self::Unique => {
                let found = row_keys()?;
                match (&found.nulls, share.of) {
                    (None, 1) => tally.keys.extend_from_slice(&found.keys),
                    _ => tally.keys.extend(found.valid().filter(|&key| share.has(key))),
                }
                None
            }
            Self::Total => {
                let numbers = cast(values, &DataType::Float64).or_internal()?;
                tally.sum += sum(numbers.as_primitive::<Float64Type>()).unwrap_or_default();
                tally.filled += (rows - numbers.null_count()) as u64;
                None
            }
        };
        if let Some(offenders) = offenders {
            let (start, room) = (tally.rows, MAX_OFFENDERS - tally.first.len());
            tally.offending += offenders.count_set_bits() as u64;
            tally.first.extend(offenders.set_indices().take(room).map(|row| start + row));
        }
        tally.rows += rows;
        Ok(())
    }
}

fn unless_null(marks: BooleanBuffer, nulls: Option<&NullBuffer>) -> BooleanBuffer {
    match nulls {
        Some(nulls) => &marks & nulls.inner(),
        None => marks,
    }
}

fn out_of_range(
    values: &ArrayRef,
    min: Option<&ArrayRef>,
    max: Option<&ArrayRef>,
) -> Result<BooleanBuffer> {
    // Arrow orders floats totally, with -0 below 0 and NaN within an open range.
    if values.data_type().is_floating() {
        let reals = |array: &ArrayRef| {
            let reals = cast(array, &DataType::Float64).or_internal()?;
            Ok::<_, Problem>(reals.as_primitive::<Float64Type>().values().clone())
        };
        let bound =
            |array: Option<&ArrayRef>, open| array.map_or(Ok(open), |it| reals(it).map(|it| it[0]));
        let range = bound(min, f64::NEG_INFINITY)?..=bound(max, f64::INFINITY)?;
        let values = reals(values)?;
        return Ok(BooleanBuffer::collect_bool(values.len(), |row| !range.contains(&values[row])));
    }
    let below = min.map(|min| cmp::lt(values, &Scalar::new(min)));
    let above = max.map(|max| cmp::gt(values, &Scalar::new(max)));
    let none = BooleanBuffer::new_unset(values.len());
    below
        .into_iter()
        .chain(above)
        .try_fold(none, |all, some| Ok(&all | some.or_internal()?.values()))
}

/// A rule's own values, as the column would store them.
fn typed(texts: &[String], column: &Column, zone: Tz) -> Result<ArrayRef> {
    let refusal = |row: usize, cause: &str| {
        Problem::invalid(format!("The rule's value `{}` {cause}.", shortened(&texts[row]))).fix(
            format!("Write it as a value of `{}`, which is a {}.", column.name, column.column_type),
        )
    };
    let given: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
    let values =
        convert(&given, column, zone).map_err(|misfit| refusal(misfit.row, &misfit.cause))?;
    match (0..values.len()).find(|&row| values.is_null(row)) {
        Some(row) => Err(refusal(row, "is empty")),
        None => Ok(values),
    }
}

fn whole_match(pattern: &str) -> Result<Regex> {
    // Alone first, so that it can't close the group that is put around it.
    let compiled = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
    compiled.map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::invalid(format!(
            "The pattern is not a regular expression: {}.",
            cause.trim_end_matches('.')
        ))
        .fix("Correct it. For look-around and backreferences, use RLIKE in a custom SQL rule.")
        .field("pattern")
    })
}
