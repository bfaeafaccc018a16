//! 64 bits that stand for a row or a name. They are stored, so how they are made never changes.

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::cast,
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type},
};
use chrono_tz::Tz;
use headrace_api::{Result, problem::OrInternal};
use headrace_connect::Cells;
use headrace_warehouse::text;
use sha1::{Digest, Sha1};

use crate::sync::rows::outlier;

pub fn of_bytes(bytes: &[u8]) -> u64 {
    finish(Sha1::new_with_prefix(bytes))
}

pub fn finish(hasher: Sha1) -> u64 {
    hasher.finalize().iter().take(8).fold(0, |digest, &byte| digest << 8 | u64::from(byte))
}

/// Some columns of a batch. A value keeps its digest when its column is widened.
pub struct RowDigests<'a> {
    columns: Vec<(&'a Cells, ArrayRef)>,
    bytes: Vec<u8>,
}

impl<'a> RowDigests<'a> {
    pub fn new(all: &'a [Cells], picks: &[usize]) -> Result<Self> {
        let widest = |&index: &usize| {
            let values = &all[index].values;
            let wide = match values.data_type() {
                kind if kind.is_integer() || kind.is_temporal() => cast(values, &DataType::Int64),
                DataType::Float32 => cast(values, &DataType::Float64),
                _ => Ok(values.clone()),
            };
            Ok((&all[index], wide.or_internal()?))
        };
        Ok(Self { columns: picks.iter().map(widest).collect::<Result<_>>()?, bytes: Vec::new() })
    }

    pub fn of(&mut self, row: usize) -> u64 {
        self.bytes.clear();
        for (cells, values) in &self.columns {
            let start = self.bytes.len();
            match outlier(cells, row) {
                Some(text) => self.bytes.extend(text.as_bytes()),
                None if values.is_null(row) => {
                    self.bytes.extend(u32::MAX.to_le_bytes());
                    continue;
                }
                None => spell(values, row, &mut self.bytes),
            }
            let length = (self.bytes.len() - start) as u32;
            self.bytes.extend(length.to_le_bytes());
        }
        of_bytes(&self.bytes)
    }
}

fn spell(values: &ArrayRef, row: usize, out: &mut Vec<u8>) {
    match values.data_type() {
        DataType::Utf8 => out.extend(values.as_string::<i32>().value(row).as_bytes()),
        DataType::Binary => out.extend(values.as_binary::<i32>().value(row)),
        DataType::Int64 => {
            out.extend(i128::from(values.as_primitive::<Int64Type>().value(row)).to_le_bytes());
        }
        DataType::Decimal128(..) => {
            out.extend(values.as_primitive::<Decimal128Type>().value(row).to_le_bytes());
        }
        DataType::Float64 => {
            out.extend(values.as_primitive::<Float64Type>().value(row).to_le_bytes())
        }
        _ => out.extend(text::cell(values, row, Tz::UTC).unwrap_or_default().as_bytes()),
    }
}
