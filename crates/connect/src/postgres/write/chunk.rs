//! A batch of rows, spelled as PostgreSQL reads them.

use std::fmt::{Debug, Write};

use arrow::{
    array::{Array, AsArray, StringArray, StringBuilder},
    datatypes::*,
};
use bytes::Bytes;
use tokio_postgres::types::Type;

use super::{binary, shape::Shape};
use crate::{Cells, postgres::values};

#[derive(Clone, Copy)]
pub enum CopyFormat {
    Text,
    Binary,
}

pub struct Chunk {
    /// The number of its first row, among all of the load's.
    pub first: u64,
    pub columns: Vec<StringArray>,
    /// All its rows for `COPY`, if that is used.
    copied: Option<(CopyFormat, Bytes)>,
}

impl Chunk {
    pub fn new(batch: &[Cells], shape: &Shape, first: u64) -> Self {
        let columns = batch.iter().zip(&shape.columns).map(|(cells, written)| {
            let base = &written.column.value_type.base;
            spell(cells, base, if *base == Type::MONEY { shape.money.point } else { '.' })
        });
        let mut chunk = Self { first, columns: columns.collect(), copied: None };
        chunk.copied = shape.is_copied.then(|| match binary::copy_data(batch, shape) {
            Some(data) => (CopyFormat::Binary, data),
            None => (CopyFormat::Text, chunk.lines(0..chunk.rows())),
        });
        chunk
    }

    pub fn of_texts(columns: Vec<StringArray>) -> Self {
        Self { first: 0, columns, copied: None }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Array::len)
    }

    pub fn value(&self, column: usize, row: usize) -> Option<&str> {
        let column = &self.columns[column];
        column.is_valid(row).then(|| column.value(row))
    }

    pub fn for_copy(&self, rows: &[usize]) -> (CopyFormat, Bytes) {
        let whole = self.copied.clone().filter(|_| rows.len() == self.rows());
        whole.unwrap_or_else(|| (CopyFormat::Text, self.lines(rows.iter().copied())))
    }

    fn lines(&self, rows: impl Iterator<Item = usize>) -> Bytes {
        let is_plain =
            |text: &[u8]| text.iter().fold(true, |all, &b| all & (b >= b' ') & (b != b'\\'));
        let plain: Vec<_> = self.columns.iter().map(|texts| is_plain(texts.value_data())).collect();
        let mut lines = Vec::new();
        for row in rows {
            for (column, &plain) in plain.iter().enumerate() {
                match self.value(column, row) {
                    None => lines.extend_from_slice(b"\\N"),
                    Some(text) if plain => lines.extend_from_slice(text.as_bytes()),
                    Some(text) => escape(text, &mut lines),
                }
                lines.push(if column + 1 == self.columns.len() { b'\n' } else { b'\t' });
            }
        }
        lines.into()
    }
}

fn escape(text: &str, lines: &mut Vec<u8>) {
    for byte in text.bytes() {
        match byte {
            b'\\' => lines.extend_from_slice(br"\\"),
            b'\t' => lines.extend_from_slice(br"\t"),
            b'\n' => lines.extend_from_slice(br"\n"),
            b'\r' => lines.extend_from_slice(br"\r"),
            _ => lines.push(byte),
        }
    }
}

/// Writing to a string can't fail, so its results are dropped.
pub fn spell(cells: &Cells, base: &Type, point: char) -> StringArray {
    let array = &cells.values;
    match array.data_type() {
        DataType::Int16 => number::<Int16Type>(cells),
        DataType::Int32 => number::<Int32Type>(cells),
        DataType::Int64 => number::<Int64Type>(cells),
        DataType::Float32 => number::<Float32Type>(cells),
        DataType::Float64 => number::<Float64Type>(cells),
        &DataType::Decimal128(_, scale) => primitive::<Decimal128Type>(cells, |text, digits| {
            let (sign, scale) = (if digits < 0 { "-" } else { "" }, scale as usize);
            let _ = write!(text, "{sign}{:01$}", digits.unsigned_abs(), scale + 1);
            if scale > 0 {
                text.insert(text.len() - scale, point);
            }
        }),
        DataType::Date32 => {
            primitive::<Date32Type>(cells, |text, days| values::spell_date(text, days.into()))
        }
        DataType::Timestamp(_, zone) => {
            let zone = if zone.is_some() { "+00" } else { "" };
            let spell = |text: &mut String, micros| values::spell_timestamp(text, micros, zone);
            primitive::<TimestampMicrosecondType>(cells, spell)
        }
        DataType::Boolean => each(cells, array.as_boolean(), |text, truth| {
            text.push(if truth { 't' } else { 'f' });
        }),
        DataType::Binary => each(cells, array.as_binary::<i32>(), |text, bytes| {
            text.push_str("\\x");
            text.extend(bytes.iter().flat_map(|byte| values::hex(*byte)).map(char::from));
        }),
        // Empty text is NULL, as in any other column of numbers.
        _ if *base == Type::NUMERIC => {
            array.as_string::<i32>().iter().map(|text| text.filter(|t| !t.is_empty())).collect()
        }
        _ => array.as_string().clone(),
    }
}

/// `Debug` gives a float's shortest exact digits, with an exponent where that is shorter.
fn number<T: ArrowPrimitiveType<Native: Debug>>(cells: &Cells) -> StringArray {
    primitive::<T>(cells, |text, number| {
        let _ = write!(text, "{number:?}");
    })
}

fn primitive<T: ArrowPrimitiveType>(
    cells: &Cells,
    spell: impl Fn(&mut String, T::Native),
) -> StringArray {
    each(cells, cells.values.as_primitive::<T>(), spell)
}

fn each<T>(
    cells: &Cells,
    values: impl IntoIterator<Item = Option<T>>,
    spell: impl Fn(&mut String, T),
) -> StringArray {
    let rows = cells.values.len();
    let (mut texts, mut text) = (StringBuilder::with_capacity(rows, rows * 16), String::new());
    for (row, value) in values.into_iter().enumerate() {
        if let Some(value) = value {
            text.clear();
            spell(&mut text, value);
            texts.append_value(&text);
        } else {
            let outliers = cells.outliers.as_ref().filter(|outliers| outliers.is_valid(row));
            texts.append_option(outliers.map(|outliers| outliers.value(row)));
        }
    }
    texts.finish()
}
