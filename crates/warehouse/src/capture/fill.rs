//! The value that an added column has in the rows from before, as text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Float32Array, Float64Array, StringArray};
use chrono_tz::Tz;
use headrace_api::table::{Column, ColumnType};

use crate::{
    convert, text,
    types::{arrow_type, column_type},
};

/// The array's first value as a `ShapeColumn::fill`. It has the column's type.
pub fn fill_text(value: &ArrayRef) -> Option<String> {
    match column_type(value.data_type()).filter(ColumnType::is_nested) {
        Some(kind) => text::as_json(value, &kind, Tz::UTC).iter().next()?.map(String::from),
        None => text::cell(value, 0, Tz::UTC),
    }
}

/// The reverse of [`fill_text`].
pub(super) fn fill_value(text: &str, kind: &ColumnType) -> Option<ArrayRef> {
    let as_text: ArrayRef = Arc::new(StringArray::from(vec![text]));
    Some(match kind {
        _ if arrow_type(kind) == *as_text.data_type() => as_text,
        ColumnType::Float => Arc::new(Float32Array::from(vec![text.parse::<f32>().ok()?])),
        ColumnType::Double => Arc::new(Float64Array::from(vec![text.parse::<f64>().ok()?])),
        ColumnType::Binary => {
            let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            let bytes: Vec<_> = (0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?;
            Arc::new(BinaryArray::from_iter_values([bytes]))
        }
        _ => convert::convert(&as_text, &Column::new("fill", kind.clone()), Tz::UTC).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use arrow::{array::*, datatypes::Int32Type};

    use super::*;

    #[test]
    fn a_fill_reads_back_exactly() {
        let wide = Decimal128Array::from(vec![1 - 10_i128.pow(38)]).with_precision_and_scale(38, 9);
        let values: [ArrayRef; 14] = [
            Arc::new(StringArray::from(vec![""])),
            Arc::new(StringArray::from(vec![" {\"a\": 1.10} "])),
            Arc::new(BinaryArray::from_iter_values([[0xff, 0, 0x0a]])),
            Arc::new(BinaryArray::from_iter_values([b""])),
            Arc::new(BooleanArray::from(vec![false])),
            Arc::new(Int64Array::from(vec![i64::MIN])),
            Arc::new(Float32Array::from(vec![0.1])),
            Arc::new(Float64Array::from(vec![f64::NEG_INFINITY])),
            Arc::new(Float64Array::from(vec![f64::NAN])),
            Arc::new(wide.unwrap()),
            Arc::new(Date32Array::from(vec![-719_162])),
            Arc::new(TimestampMicrosecondArray::from(vec![253_402_300_799_999_999])),
            Arc::new(TimestampMicrosecondArray::from(vec![-1]).with_timezone("UTC")),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])])),
        ];
        for value in values {
            let (text, kind) = (fill_text(&value).unwrap(), column_type(value.data_type()));
            assert_eq!(fill_value(&text, &kind.unwrap()), Some(value.clone()), "{text}");
            assert_eq!(fill_text(&new_null_array(value.data_type(), 1)), None);
        }
    }
}
