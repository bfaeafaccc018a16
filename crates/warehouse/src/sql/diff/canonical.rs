//! Brings the two sides' values into one form, in which equal values have equal bytes.

use std::{fmt::Display, ops::Range, sync::Arc};

use ahash::RandomState;
use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray, StringArray},
    datatypes::{DataType, Float32Type, Float64Type},
    row::{RowConverter, SortField},
};
use chrono::{NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;
use datafusion::{
    common::ScalarValue,
    logical_expr::{Expr, cast, lit},
};
use headrace_api::{problem::OrInternal, table::ColumnType};

use crate::{
    cell::{Cell, Cells},
    sql::typing::Binder,
    text::Shown,
    types::{arrow_type, column_type},
};

/// A column of a plan, with its type there.
pub(super) type Value = (Expr, DataType);

/// A column of one flat type stays as it is. Any other is compared as text that loses nothing.
pub(super) fn comparable(binder: &Binder, dev: &Value, prod: &Value) -> [Expr; 2] {
    let kinds = [dev, prod].map(|(_, data_type)| column_type(data_type));
    let shared = kinds[0].clone().filter(|kind| kinds[1].as_ref() == Some(kind));
    let is_loose = shared.is_none() && !kinds.contains(&Some(ColumnType::String));
    let spelling = Spelling { zone: binder.zone, is_loose };
    [dev, prod].map(|(value, data_type)| match &shared {
        Some(kind @ (ColumnType::Float | ColumnType::Double)) => {
            let body = |values: &[ArrayRef]| Ok(plain_floats(&values[0]));
            binder.sure_kernel("plain_floats", vec![value.clone()], kind.clone(), body)
        }
        Some(kind) if !kind.is_nested() && *data_type == arrow_type(kind) => value.clone(),
        Some(kind) if !kind.is_nested() => cast(value.clone(), arrow_type(kind)),
        _ if data_type.is_null() => lit(ScalarValue::Utf8(None)),
        _ => {
            let (name, args) = (format!("spelled_{is_loose}"), vec![value.clone()]);
            binder.sure_kernel(name, args, ColumnType::String, move |values| {
                Ok(Arc::new(StringArray::from(spelling.texts(&values[0], false))))
            })
        }
    })
}

/// 128 bits of each row, the same in every call.
pub(super) fn digest(binder: &Binder, columns: Vec<Expr>) -> Expr {
    let hashers = [RandomState::with_seeds(1, 2, 3, 4), RandomState::with_seeds(5, 6, 7, 8)];
    binder.sure_kernel("row_digest", columns, ColumnType::Binary, move |columns| {
        let fields = columns.iter().map(|it| SortField::new(it.data_type().clone())).collect();
        let rows = RowConverter::new(fields).and_then(|it| it.convert_columns(columns));
        let rows = rows.or_internal()?;
        let digests = rows.iter().map(|row| {
            let [high, low] = hashers.each_ref().map(|it| u128::from(it.hash_one(row.data())));
            (high << 64 | low).to_be_bytes()
        });
        Ok(Arc::new(BinaryArray::from_iter_values(digests)))
    })
}

/// With one NaN and one zero.
fn plain_floats(values: &ArrayRef) -> ArrayRef {
    match values.as_primitive_opt::<Float32Type>() {
        Some(floats) => Arc::new(
            floats.unary::<_, Float32Type>(|it| if it.is_nan() { f32::NAN } else { it + 0.0 }),
        ),
        None => Arc::new(
            values
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
        ),
    }
}

#[derive(Clone, Copy)]
struct Spelling {
    zone: Tz,
    /// Whether 1.50 is spelled as 1.5 is, and a midnight as its date.
    is_loose: bool,
}

impl Spelling {
    /// A MAP's entries and a STRUCT's fields are in the order of their names.
    fn texts(self, array: &dyn Array, is_inner: bool) -> Vec<Option<String>> {
        let inner = |array: &dyn Array| -> Vec<String> {
            self.texts(array, true).into_iter().map(|it| it.unwrap_or("null".into())).collect()
        };
        let each = |spell: &dyn Fn(usize) -> String| {
            (0..array.len()).map(|row| array.is_valid(row).then(|| spell(row))).collect()
        };
        match array.data_type() {
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let spans = Spans(lists.value_offsets());
                let elements = inner(&spans.covered(lists.values()));
                each(&|row| format!("[{}]", elements[spans.of(row)].join(",")))
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let spans = Spans(maps.value_offsets());
                let [keys, values] =
                    [maps.keys(), maps.values()].map(|it| inner(&spans.covered(it)));
                each(&|row| object(spans.of(row).map(|at| (&keys[at], &values[at]))))
            }
            DataType::Struct(fields) => {
                let parts = fields.iter().zip(array.as_struct().columns());
                let parts: Vec<_> =
                    parts.map(|(it, part)| (quoted(it.name()), inner(part))).collect();
                each(&|row| object(parts.iter().map(|(name, values)| (name, &values[row]))))
            }
            _ => {
                let cells = Cells::new(array);
                (0..array.len()).map(|row| Some(self.flat(cells.get(row)?, is_inner))).collect()
            }
        }
    }

    fn flat(self, cell: Cell, is_inner: bool) -> String {
        let shown = |cell: &Cell| Shown(cell, self.zone).to_string();
        let text = match cell {
            Cell::Float(value) if self.is_loose && value.is_finite() => digits(value + 0.0),
            Cell::Double(value) if self.is_loose && value.is_finite() => digits(value + 0.0),
            Cell::Float(value) => shown(&Cell::Float(value + 0.0)),
            Cell::Double(value) => shown(&Cell::Double(value + 0.0)),
            Cell::Exact { scale: 1.., .. } if self.is_loose => {
                shown(&cell).trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            // Without its offset, an hour of some days has two meanings.
            Cell::Instant(utc) if is_inner && self.is_in_repeated_hour(utc) => {
                format!("{}{}", shown(&cell), self.zone.offset_from_utc_datetime(&utc).fix())
            }
            // It is compared with a STRING, which a change of its type would make of these bytes.
            Cell::Bytes(bytes) if !is_inner && !self.is_loose => {
                str::from_utf8(bytes).map_or_else(|_| shown(&cell), String::from)
            }
            Cell::WallClock(_) | Cell::Instant(_) if self.is_loose => {
                shown(&cell).trim_end_matches(" 00:00:00").to_owned()
            }
            _ => shown(&cell),
        };
        let is_bare = matches!(
            cell,
            Cell::Boolean(_) | Cell::Exact { .. } | Cell::Float(_) | Cell::Double(_)
        );
        if is_inner && !is_bare { quoted(&text) } else { text }
    }

    /// Whether the clocks showed this time once before.
    fn is_in_repeated_hour(self, utc: NaiveDateTime) -> bool {
        let time = self.zone.from_utc_datetime(&utc);
        self.zone.from_local_datetime(&time.naive_local()).earliest() != Some(time)
    }
}

/// A whole number keeps all its digits: its shortest spelling may be another integer's.
fn digits(value: impl Into<f64> + Display + Copy) -> String {
    let wide: f64 = value.into();
    if wide.fract() == 0.0 { format!("{wide:.0}") } else { value.to_string() }
}

/// The offsets of an array that may be a slice of a larger one.
struct Spans<'a>(&'a [i32]);

impl Spans<'_> {
    fn covered(&self, values: &ArrayRef) -> ArrayRef {
        values.slice(self.0[0] as usize, (self.0[self.0.len() - 1] - self.0[0]) as usize)
    }

    /// Within what is covered.
    fn of(&self, row: usize) -> Range<usize> {
        (self.0[row] - self.0[0]) as usize..(self.0[row + 1] - self.0[0]) as usize
    }
}

fn object<'a>(entries: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let mut entries: Vec<_> = entries.map(|(key, value)| format!("{key}:{value}")).collect();
    entries.sort_unstable();
    format!("{{{}}}", entries.join(","))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
