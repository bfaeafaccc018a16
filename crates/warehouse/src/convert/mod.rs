//! The one conversion of Arrow arrays to a column's type.

mod number;
mod time;

use std::{fmt::Write, sync::Arc};

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, PrimitiveBuilder, StringBuilder,
    },
    compute::{CastOptions, cast_with_options},
    datatypes::*,
};
use chrono_tz::Tz;
use headrace_api::{
    Problem,
    table::{Column, ColumnType},
};

use crate::{
    cell::{Cell, Cells},
    text::{self, Shown},
    types::arrow_type,
};

/// A value that its column can't hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Misfit {
    /// Its index in the array.
    pub row: usize,
    /// What follows "The value", such as "is out of range for INT". Never holds the value.
    pub cause: String,
}

impl Misfit {
    /// Reports this misfit of `array`, with the value as row data.
    pub fn problem(&self, array: &dyn Array, column: &Column, zone: Tz) -> Problem {
        Problem::invalid(format!("A value for the column `{}` {}.", column.name, self.cause))
            .row_data(text::excerpt(array, self.row, zone))
    }
}

/// Converts exactly, or names the first value that would be cut, rounded, wrapped or lost.
///
/// Empty text is NULL in a column of numbers, truth values or times. `zone` relates wall clocks to
/// instants; a wall clock that occurs twice there means the earlier instant.
pub fn convert(array: &ArrayRef, column: &Column, zone: Tz) -> Result<ArrayRef, Misfit> {
    Conversion { column, zone, exact: true }.apply(array)
}

/// Like [`convert`], but detail may go as in a `CAST`: an integer drops the decimals, a DECIMAL or
/// a float rounds, and a DATE drops the time of day.
pub fn cast(array: &ArrayRef, column: &Column, zone: Tz) -> Result<ArrayRef, Misfit> {
    Conversion { column, zone, exact: false }.apply(array)
}

/// Whether a DOUBLE keeps every digit of this number.
pub(crate) fn fits_double(number: &str) -> bool {
    number::double(&Cell::Text(number.into()), true).is_ok()
}

/// Rounds as the DECIMAL with the same digits would. One too large for that has no decimals.
pub(crate) fn round_double(value: f64, scale: u8) -> f64 {
    let digits = number::decimal(&Cell::Double(value), 38, scale, false);
    digits.and_then(|digits| number::double(&Cell::Exact { digits, scale }, false)).unwrap_or(value)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    Malformed,
    OutOfRange,
    TooPrecise,
    TooLong,
    NotUtf8,
    SkippedByClocks,
    Null,
}

struct Conversion<'a> {
    column: &'a Column,
    zone: Tz,
    exact: bool,
}

impl Conversion<'_> {
    fn apply(&self, array: &ArrayRef) -> Result<ArrayRef, Misfit> {
        if let Some(fitting) = self.in_bulk(array) {
            return Ok(fitting);
        }
        let Self { zone, exact, .. } = *self;
        match self.column.column_type {
            ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => self.text(array),
            ColumnType::Binary => self.binary(array),
            ColumnType::Boolean => self.boolean(array),
            ColumnType::TinyInt => self.build::<Int8Type>(array, |v| number::integer(v, exact)),
            ColumnType::SmallInt => self.build::<Int16Type>(array, |v| number::integer(v, exact)),
            ColumnType::Int => self.build::<Int32Type>(array, |v| number::integer(v, exact)),
            ColumnType::BigInt => self.build::<Int64Type>(array, |v| number::integer(v, exact)),
            ColumnType::Float => self.build::<Float32Type>(array, |v| number::float(v, exact)),
            ColumnType::Double => self.build::<Float64Type>(array, |v| number::double(v, exact)),
            ColumnType::Decimal { precision, scale } => {
                self.build::<Decimal128Type>(array, |v| number::decimal(v, precision, scale, exact))
            }
            ColumnType::Date => self.build::<Date32Type>(array, |v| time::date(v, zone, exact)),
            ColumnType::DateTime => {
                self.build::<TimestampMicrosecondType>(array, |v| time::datetime(v, zone, exact))
            }
            ColumnType::Timestamp => {
                self.build::<TimestampMicrosecondType>(array, |v| time::timestamp(v, zone, exact))
            }
        }
    }

    /// The converted array, where that can be had without looking at values one by one.
    fn in_bulk(&self, array: &ArrayRef) -> Option<ArrayRef> {
        let Column { column_type, not_null, .. } = *self.column;
        let (from, to) = (array.data_type(), &arrow_type(column_type));
        if not_null && array.logical_null_count() > 0 {
            return None;
        }
        if from != to {
            let same_values = (from.is_integer() && to.is_integer())
                || (from == &DataType::Utf8View && column_type == ColumnType::String);
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            return same_values.then(|| cast_with_options(array, to, &strict).ok())?;
        }
        let fits = match (column_type, column_type.max_chars()) {
            (ColumnType::Decimal { precision, .. }, _) => {
                array.as_primitive::<Decimal128Type>().validate_decimal_precision(precision).is_ok()
            }
            (_, Some(most)) => {
                array.as_string::<i32>().iter().flatten().all(|v| is_within(v, most))
            }
            _ => true,
        };
        fits.then(|| array.clone())
    }

    /// Hands each value, or `None` for NULL, to `append`.
    fn each(
        &self,
        array: &dyn Array,
        mut append: impl FnMut(Option<&Cell>) -> Result<(), Fault>,
    ) -> Result<(), Misfit> {
        let Column { column_type, not_null, .. } = *self.column;
        let holds_empty = column_type.is_text() || column_type == ColumnType::Binary;
        let cells = Cells::new(array);
        (0..array.len()).try_for_each(|row| {
            let cell = match cells.get(row) {
                Some(Cell::Bytes(bytes)) if column_type != ColumnType::Binary => {
                    let text =
                        str::from_utf8(bytes).map_err(|_| self.misfit(row, Fault::NotUtf8))?;
                    Some(Cell::Text(text.into()))
                }
                cell => cell,
            };
            let is_empty = |cell: &Cell| matches!(cell, Cell::Text(text) if text.is_empty());
            match cell.as_ref().filter(|cell| holds_empty || !is_empty(cell)) {
                None if not_null => Err(Fault::Null),
                cell => append(cell),
            }
            .map_err(|fault| self.misfit(row, fault))
        })
    }

    fn build<T: ArrowPrimitiveType>(
        &self,
        array: &dyn Array,
        value: impl Fn(&Cell) -> Result<T::Native, Fault>,
    ) -> Result<ArrayRef, Misfit> {
        let data_type = arrow_type(self.column.column_type);
        let mut values =
            PrimitiveBuilder::<T>::with_capacity(array.len()).with_data_type(data_type);
        self.each(array, |cell| cell.map(&value).transpose().map(|v| values.append_option(v)))?;
        Ok(Arc::new(values.finish()))
    }

    fn boolean(&self, array: &dyn Array) -> Result<ArrayRef, Misfit> {
        let mut values = BooleanBuilder::with_capacity(array.len());
        let value = |cell: &Cell| number::boolean(cell, self.exact);
        self.each(array, |cell| cell.map(value).transpose().map(|v| values.append_option(v)))?;
        Ok(Arc::new(values.finish()))
    }

    fn text(&self, array: &dyn Array) -> Result<ArrayRef, Misfit> {
        let most = self.column.column_type.max_chars().unwrap_or(usize::MAX);
        let mut values = StringBuilder::with_capacity(array.len(), array.len() * 16);
        let mut spelling = String::new();
        self.each(array, |cell| {
            let text = match cell {
                None => None,
                Some(Cell::Text(text)) => Some(&**text),
                Some(cell) => {
                    spelling.clear();
                    write!(spelling, "{}", Shown(cell, self.zone)).map_err(|_| Fault::Malformed)?;
                    Some(spelling.as_str())
                }
            };
            if text.is_some_and(|text| !is_within(text, most)) {
                return Err(Fault::TooLong);
            }
            values.append_option(text);
            Ok(())
        })?;
        Ok(Arc::new(values.finish()))
    }

    fn binary(&self, array: &dyn Array) -> Result<ArrayRef, Misfit> {
        let mut values = BinaryBuilder::new();
        self.each(array, |cell| {
            match cell {
                None => values.append_null(),
                Some(Cell::Bytes(bytes)) => values.append_value(bytes),
                Some(Cell::Text(text)) => values.append_value(text.as_bytes()),
                Some(_) => return Err(Fault::Malformed),
            }
            Ok(())
        })?;
        Ok(Arc::new(values.finish()))
    }

    #[cold]
    fn misfit(&self, row: usize, fault: Fault) -> Misfit {
        let target = self.column.column_type;
        let cause = match (fault, target) {
            (Fault::Malformed, _) => format!("is not a valid {target}"),
            (Fault::OutOfRange, _) => format!("is out of range for {target}"),
            (Fault::TooPrecise, ColumnType::Date) => "has a time of day, unlike a DATE".into(),
            (Fault::TooPrecise, ColumnType::Float | ColumnType::Double) => {
                format!("has more digits than {target} holds")
            }
            (Fault::TooPrecise, _) => format!("has more decimals than {target} holds"),
            (Fault::TooLong, _) => format!("is too long for {target}"),
            (Fault::NotUtf8, _) => "is not UTF-8 text".into(),
            (Fault::SkippedByClocks, _) => format!("is a time that clocks in {} skip", self.zone),
            (Fault::Null, _) => "is NULL or empty, and the column is NOT NULL".into(),
        };
        Misfit { row, cause }
    }
}

fn is_within(text: &str, most_chars: usize) -> bool {
    text.len() <= most_chars || text.chars().count() <= most_chars
}
