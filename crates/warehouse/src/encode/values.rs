//! An array's values without its NULLs, in the forms that Parquet stores.

use arrow::{
    array::{Array, AsArray, BooleanBufferBuilder},
    datatypes::*,
};
use parquet::errors::{ParquetError, Result};

/// Sets `out` to the values of a column that is stored as `INT32` or `INT64`.
pub fn integers(array: &dyn Array, out: &mut Vec<i64>) -> Result<()> {
    fn gather<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, out: &mut Vec<i64>) {
        // A decimal that is stored this way has at most 18 digits.
        let (values, narrowed) =
            (array.as_primitive::<T>().values(), |it: T::Native| it.into() as i64);
        match array.nulls() {
            None => out.extend(values.iter().copied().map(narrowed)),
            Some(nulls) => out.extend(nulls.valid_indices().map(|row| narrowed(values[row]))),
        }
    }
    out.clear();
    match array.data_type() {
        DataType::Int8 => gather::<Int8Type>(array, out),
        DataType::Int16 => gather::<Int16Type>(array, out),
        DataType::Int32 => gather::<Int32Type>(array, out),
        DataType::Int64 => gather::<Int64Type>(array, out),
        DataType::Date32 => gather::<Date32Type>(array, out),
        DataType::Decimal128(..=18, _) => gather::<Decimal128Type>(array, out),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            gather::<TimestampMicrosecondType>(array, out);
        }
        other => return Err(unsupported(other)),
    }
    Ok(())
}

/// Each value of a column of text or bytes.
pub fn byte_strings(array: &dyn Array) -> Result<impl Iterator<Item = &[u8]> + Clone> {
    let (bytes, offsets) = match array.data_type() {
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            (texts.value_data(), texts.value_offsets())
        }
        DataType::Binary => {
            let bytes = array.as_binary::<i32>();
            (bytes.value_data(), bytes.value_offsets())
        }
        other => return Err(unsupported(other)),
    };
    let all = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
    Ok(without_nulls(array, all))
}

/// Each value of a column of one width, in little-endian order like the processors that we run on.
pub fn fixed_width<T: ArrowPrimitiveType>(
    array: &dyn Array,
) -> impl Iterator<Item = &[u8]> + Clone {
    const { assert!(cfg!(target_endian = "little")) };
    let bytes = array.as_primitive::<T>().values().inner().as_slice();
    without_nulls(array, bytes.chunks_exact(size_of::<T::Native>()))
}

/// Appends long decimals in `PLAIN` encoding, each in this many bytes.
pub fn long_decimals(array: &dyn Array, bytes: usize, out: &mut Vec<u8>) {
    for value in array.as_primitive::<Decimal128Type>().iter().flatten() {
        out.extend_from_slice(&value.to_be_bytes()[size_of::<i128>() - bytes..]);
    }
}

/// Appends truth values in `PLAIN` encoding.
pub fn booleans(array: &dyn Array, out: &mut Vec<u8>) {
    let mut bits = BooleanBufferBuilder::new(array.len());
    array.as_boolean().iter().flatten().for_each(|value| bits.append(value));
    out.extend_from_slice(bits.as_slice());
}

fn without_nulls<T>(
    array: &dyn Array,
    all: impl Iterator<Item = T> + Clone,
) -> impl Iterator<Item = T> + Clone {
    let nulls = array.nulls();
    let kept = move |(row, value)| nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(value);
    all.enumerate().filter_map(kept)
}

pub fn unsupported(what: impl std::fmt::Display) -> ParquetError {
    ParquetError::General(format!("no column is stored as {what}"))
}
