//! Rows in `COPY`'s binary format, which spares the server a third of its work.

use arrow::{
    array::{Array, AsArray},
    datatypes::*,
};
use bytes::Bytes;
use tokio_postgres::types::Type;

use super::shape::Shape;
use crate::{
    Cells,
    postgres::decode::{HEADER, TRAILER},
};

/// From 1970 to 2000, from which PostgreSQL counts.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// Appends a row's value, unless it is out of the format's range.
type Field<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Option<()> + 'a>;

/// `None` if some value has to be sent as text.
pub fn copy_data(batch: &[Cells], shape: &Shape) -> Option<Bytes> {
    let types = shape.columns.iter().map(|written| &written.column.value_type.base);
    let fields = batch
        .iter()
        .zip(types)
        .map(|(cells, base)| Some((cells.values.nulls(), field(cells, base)?)));
    let fields: Vec<_> = fields.collect::<Option<_>>()?;
    let mut out = HEADER.to_vec();
    for row in 0..batch.first()?.values.len() {
        out.extend((fields.len() as u16).to_be_bytes());
        for (nulls, field) in &fields {
            out.extend((-1_i32).to_be_bytes());
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                let start = out.len();
                field(row, &mut out)?;
                let length = i32::try_from(out.len() - start).ok()?;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    }
    out.extend(TRAILER);
    Some(out.into())
}

fn field<'a>(cells: &'a Cells, base: &Type) -> Option<Field<'a>> {
    fn each<'a, B: AsRef<[u8]>>(bytes: impl Fn(usize) -> Option<B> + 'a) -> Field<'a> {
        Box::new(move |row, out| bytes(row).map(|bytes| out.extend_from_slice(bytes.as_ref())))
    }
    fn fixed<'a, T: ArrowPrimitiveType, const N: usize>(
        array: &'a dyn Array,
        bytes: impl Fn(T::Native) -> Option<[u8; N]> + 'a,
    ) -> Field<'a> {
        let values = array.as_primitive::<T>().values();
        each(move |row| bytes(values[row]))
    }
    let array = cells.outliers.is_none().then_some(&*cells.values)?;
    // The least value of each kind of time means minus infinity.
    let day = |days: i32| days.checked_sub(EPOCH_DAYS).filter(|days| *days > i32::MIN);
    let time = |micros: i64| micros.checked_sub(EPOCH_MICROS).filter(|micros| *micros > i64::MIN);
    Some(match (base, array.data_type()) {
        (&Type::INT2, DataType::Int16) => fixed::<Int16Type, _>(array, |it| Some(it.to_be_bytes())),
        (&Type::INT4, DataType::Int32) => fixed::<Int32Type, _>(array, |it| Some(it.to_be_bytes())),
        (&Type::INT8, DataType::Int64) => fixed::<Int64Type, _>(array, |it| Some(it.to_be_bytes())),
        (&Type::FLOAT4, DataType::Float32) => {
            fixed::<Float32Type, _>(array, |it| Some(it.to_be_bytes()))
        }
        (&Type::FLOAT8, DataType::Float64) => {
            fixed::<Float64Type, _>(array, |it| Some(it.to_be_bytes()))
        }
        (&Type::DATE, DataType::Date32) => {
            fixed::<Date32Type, _>(array, move |it| day(it).map(i32::to_be_bytes))
        }
        (&Type::TIMESTAMP, DataType::Timestamp(TimeUnit::Microsecond, None))
        | (&Type::TIMESTAMPTZ, DataType::Timestamp(TimeUnit::Microsecond, Some(_))) => {
            fixed::<TimestampMicrosecondType, _>(array, move |it| time(it).map(i64::to_be_bytes))
        }
        (&Type::NUMERIC, &DataType::Decimal128(_, scale @ 0..)) => {
            let values = array.as_primitive::<Decimal128Type>().values();
            Box::new(move |row, out| numeric(values[row], scale as u8, out))
        }
        (&Type::BOOL, DataType::Boolean) => {
            each(|row| Some([u8::from(array.as_boolean().value(row))]))
        }
        (&Type::BYTEA, DataType::Binary) => each(|row| Some(array.as_binary::<i32>().value(row))),
        (&(Type::TEXT | Type::VARCHAR | Type::BPCHAR), DataType::Utf8) => {
            let texts = array.as_string::<i32>();
            each(|row| Some(texts.value(row)))
        }
        _ => return None,
    })
}

/// Four counts, and then digits to the base 10,000 that line up with the point.
fn numeric(unscaled: i128, scale: u8, out: &mut Vec<u8>) -> Option<()> {
    let decimal_digits = scale.div_ceil(4);
    let padding = 10_u128.pow(u32::from(decimal_digits * 4 - scale));
    let (mut rest, mut digits, mut count) =
        (unscaled.unsigned_abs().checked_mul(padding)?, [0; 10], 0);
    while rest > 0 {
        (digits[count], rest, count) = ((rest % 10_000) as i16, rest / 10_000, count + 1);
    }
    let weight = count as i16 - i16::from(decimal_digits) - 1;
    let head = [count as i16, weight, if unscaled < 0 { 0x4000 } else { 0 }, scale.into()];
    out.extend(head.iter().chain(digits[..count].iter().rev()).flat_map(|it| it.to_be_bytes()));
    Some(())
}
