//! Rows as the literals of an INSERT.
//!
//! `LOAD DATA LOCAL` would parse faster, but it is off on most servers, and turns errors into
//! changed values.

use std::fmt::{self, Write};

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::cast,
    datatypes::{
        DataType, Date32Type, Decimal128Type, DecimalType, Float64Type, Int64Type, TimeUnit,
        TimestampMicrosecondType,
    },
    temporal_conversions::{date32_to_datetime, timestamp_us_to_datetime},
};
use chrono::{Datelike, NaiveDateTime};
use headrace_api::{Problem, Result, problem::OrInternal};

use super::{
    columns::{Written, WrittenColumn},
    insert::{Inserter, Pending},
    link::Link,
    rule::{Misfit, OUT_OF_RANGE, Rule, is_odd_date},
};
use crate::{Cells, Refusal, Staged, mysql::sql::push_bytes};

/// Larger statements are no faster, and cost more when one row fails.
pub const STATEMENT_BYTES: usize = 1 << 20;

/// Inserts all the rows, and tells how many there were. If `numbered`, each ends in its number.
pub async fn insert_all(
    link: &mut Link,
    mut inserter: Inserter,
    written: &Written,
    rows: &mut dyn Staged,
    numbered: bool,
) -> Result<u64> {
    let settings = link.be_strict(written.has_instants()).await?;
    written.check_count(rows.columns())?;
    rows.convert_to(written.types())?;
    let room = settings.max_packet.saturating_sub(inserter.overhead());
    let encoding = Encoding { written, offset: settings.zone.offset, numbered, room };
    let mut count = 0;
    while let Some(batch) = rows.next_with_outliers(is_odd_date).await? {
        let literals = encoding.encode(&batch, count, rows)?;
        inserter.insert(link, &literals, rows).await?;
        count += batch[0].values.len() as u64;
    }
    link.execute(&settings.restore()).await?;
    Ok(count)
}

struct Encoding<'a> {
    written: &'a Written,
    /// Of the session's zone, in seconds.
    offset: i64,
    numbered: bool,
    /// The most bytes of rows in one statement.
    room: usize,
}

/// The rows of a batch that fit, as far as we can tell.
struct Literals {
    /// Each row as `(…),`.
    text: String,
    /// Where each row starts, and where the last ends.
    bounds: Vec<usize>,
    numbers: Vec<u64>,
    statement_bytes: usize,
}

/// Writes a column's value in a row, which is not NULL.
pub type Encoder<'a> = Box<dyn Fn(usize, &mut String) -> Result<(), Misfit> + 'a>;

impl Encoding<'_> {
    /// Refuses the rows that don't fit. `first` is the number of the batch's first row.
    fn encode(&self, batch: &[Cells], first: u64, rows: &mut dyn Staged) -> Result<Literals> {
        let columns = batch.iter().zip(&self.written.columns);
        let encoders = columns.map(|(cells, column)| {
            Ok((cells, column, encoder(&cells.values, &column.rule, self.offset)?))
        });
        let encoders: Vec<_> = encoders.collect::<Result<_>>()?;
        let (mut text, mut bounds, mut numbers) = (String::new(), vec![0], Vec::new());
        for (row, number) in (0..batch[0].values.len()).zip(first..) {
            let start = text.len();
            let mut cells = encoders.iter().enumerate();
            let misfit = cells.find_map(|(index, (Cells { values, outliers }, column, encode))| {
                text.push(if index == 0 { '(' } else { ',' });
                let outcome = match outliers.as_ref().filter(|outliers| outliers.is_valid(row)) {
                    Some(outliers) => push_text(&mut text, outliers.value(row), &column.rule),
                    None if values.is_valid(row) => encode(row, &mut text),
                    None => {
                        text += if column.default_for_null { "DEFAULT" } else { "NULL" };
                        Ok(())
                    }
                };
                Some((Some(index), reason(column, outcome.err()?)))
            });
            if self.numbered {
                put(&mut text, format_args!(",{number}"));
            }
            text += "),";
            let too_large = || (None, "It is larger than the server's max_allowed_packet.".into());
            match misfit.or_else(|| (text.len() - start > self.room).then(too_large)) {
                Some((column, reason)) => {
                    text.truncate(start);
                    rows.refuse(Refusal { row: number, column, reason })?;
                }
                None => {
                    bounds.push(text.len());
                    numbers.push(number);
                }
            }
        }
        Ok(Literals { text, bounds, numbers, statement_bytes: STATEMENT_BYTES.min(self.room) })
    }
}

/// `offset` is that of the session's zone, in seconds.
pub fn encoder<'a>(array: &ArrayRef, rule: &'a Rule, offset: i64) -> Result<Encoder<'a>> {
    let widened = |data_type| cast(array, &data_type).or_internal();
    Ok(match array.data_type() {
        integer if integer.is_signed_integer() => {
            let values = widened(DataType::Int64)?.as_primitive::<Int64Type>().clone();
            Box::new(move |row, sql| {
                let number = values.value(row);
                rule.check_integer(number.into()).map(|()| put(sql, format_args!("{number}")))
            })
        }
        // As a DOUBLE, a FLOAT has digits that the server reads without rounding twice.
        DataType::Float32 | DataType::Float64 => {
            let values = widened(DataType::Float64)?.as_primitive::<Float64Type>().clone();
            Box::new(move |row, sql| {
                let number = values.value(row);
                rule.check_float(number).map(|()| put(sql, format_args!("{number:e}")))
            })
        }
        &DataType::Decimal128(precision, scale) => {
            let values = array.as_primitive::<Decimal128Type>().clone();
            Box::new(move |row, sql| {
                let number = values.value(row);
                rule.check_integer(number)?;
                *sql += &Decimal128Type::format_decimal(number, precision, scale);
                Ok(())
            })
        }
        DataType::Date32 => {
            let values = array.as_primitive::<Date32Type>().clone();
            Box::new(move |row, sql| {
                let time = in_range(date32_to_datetime(values.value(row)));
                time.map(|time| put(sql, format_args!("'{}'", time.date())))
            })
        }
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            let values = array.as_primitive::<TimestampMicrosecondType>().clone();
            let shift = if zone.is_some() { offset * 1_000_000 } else { 0 };
            Box::new(move |row, sql| {
                let micros = values.value(row).saturating_add(shift);
                let time = in_range(timestamp_us_to_datetime(micros))?;
                rule.check_micros(micros).map(|()| put(sql, format_args!("'{time}'")))
            })
        }
        DataType::Utf8 => {
            let values = array.as_string::<i32>().clone();
            Box::new(move |row, sql| push_text(sql, values.value(row), rule))
        }
        DataType::Binary => {
            let values = array.as_binary::<i32>().clone();
            Box::new(move |row, sql| {
                let bytes = values.value(row);
                rule.check_bytes(bytes).map(|()| push_bytes(sql, bytes))
            })
        }
        other => {
            return Err(Problem::internal(format!("{other} can't be written to MySQL")));
        }
    })
}

impl Pending for Literals {
    fn count(&self) -> usize {
        self.numbers.len()
    }

    fn number(&self, index: usize) -> u64 {
        self.numbers[index]
    }

    fn write(&self, start: usize, most: usize, sql: &mut String) -> usize {
        let (from, ends) = (self.bounds[start], &self.bounds[start + 1..]);
        let count = ends.partition_point(|end| end - from <= self.statement_bytes).clamp(1, most);
        *sql += "VALUES ";
        *sql += &self.text[from..ends[count - 1] - 1];
        count
    }
}

fn reason(column: &WrittenColumn, misfit: Misfit) -> String {
    let declared = &column.declared;
    let is_long = matches!(column.rule, Rule::Labels { .. });
    let kind = if is_long { declared.data_type() } else { &declared.full_type };
    format!("The value {misfit}: the column is {}.", kind.to_uppercase())
}

fn in_range(time: Option<NaiveDateTime>) -> Result<NaiveDateTime, Misfit> {
    time.filter(|time| (1..=9999).contains(&time.year())).ok_or(OUT_OF_RANGE)
}

fn put(sql: &mut String, value: fmt::Arguments) {
    // Writing to a string can't fail.
    let _ = sql.write_fmt(value);
}

/// The session's mode is our own here, so a backslash escapes.
fn push_text(sql: &mut String, text: &str, rule: &Rule) -> Result<(), Misfit> {
    rule.check_text(text)?;
    sql.push('\'');
    let mut from = 0;
    for at in memchr::memchr2_iter(b'\'', b'\\', text.as_bytes()) {
        // Each is doubled.
        *sql += &text[from..=at];
        from = at;
    }
    *sql += &text[from..];
    sql.push('\'');
    Ok(())
}
