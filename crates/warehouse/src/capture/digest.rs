//! Stands for a row's values by 128 bits, and sorts rows into buckets by those.

use std::{hash::Hash, sync::Arc, sync::LazyLock};

use ahash::RandomState;
use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array},
    buffer::ScalarBuffer,
    compute::cast,
    datatypes::*,
    row::{RowConverter, SortField},
};
use headrace_api::{Result, problem::OrInternal};

use super::Workbench;
use crate::piles::{Piles, Sorted};

/// A lone integer is its own digest, with 0 as the second half. Anything else is hashed twice.
pub(crate) type Digest = (u64, u64);

/// Random, so that no values can be chosen to collide. Digests never leave the process.
static SEEDS: LazyLock<[RandomState; 2]> =
    LazyLock::new(|| [RandomState::new(), RandomState::new()]);

/// Two rows of the same types have the same digest if their values are the same.
pub(crate) fn digests(columns: &[ArrayRef]) -> Result<Vec<Digest>> {
    if let [only] = columns
        && let Some(values) = integers(only)?
    {
        let mut digests = Vec::from_iter(values.iter().map(|&value| (value as u64, 0)));
        if let Some(nulls) = only.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| digests[row] = (0, 1));
        }
        return Ok(digests);
    }
    let mut digests = vec![(0, 0); columns.first().map_or(0, |values| values.len())];
    for values in columns {
        mix_column(&mut digests, values)?;
    }
    Ok(digests)
}

/// The values of a column of an integer type. Those of its NULLs mean nothing.
pub(super) fn integers(values: &ArrayRef) -> Result<Option<ScalarBuffer<i64>>> {
    let wide = values.data_type().is_integer().then(|| cast(values, &DataType::Int64));
    Ok(wide.transpose().or_internal()?.map(|it| it.as_primitive::<Int64Type>().values().clone()))
}

fn mix_column(digests: &mut [Digest], values: &ArrayRef) -> Result<()> {
    // NaN has many spellings in bits.
    let real = |value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
    match values.data_type() {
        DataType::Utf8 => mix(digests, values.as_string::<i32>()),
        DataType::Binary => mix(digests, values.as_binary::<i32>()),
        DataType::Boolean => mix(digests, values.as_boolean()),
        DataType::Decimal128(..) => mix(digests, values.as_primitive::<Decimal128Type>()),
        DataType::Float32 | DataType::Float64 => {
            let values = cast(values, &DataType::Float64).or_internal()?;
            mix(digests, values.as_primitive::<Float64Type>().iter().map(|it| it.map(real)));
        }
        nested if nested.is_nested() => {
            let converter =
                RowConverter::new(vec![SortField::new(nested.clone())]).or_internal()?;
            let rows = converter.convert_columns(std::slice::from_ref(values)).or_internal()?;
            mix(digests, &rows);
        }
        _ => {
            let values = cast(values, &DataType::Int64).or_internal()?;
            mix(digests, values.as_primitive::<Int64Type>());
        }
    }
    Ok(())
}

fn mix(digests: &mut [Digest], values: impl IntoIterator<Item: Hash>) {
    let [one, other] = &*SEEDS;
    for (digest, value) in digests.iter_mut().zip(values) {
        *digest = (one.hash_one((digest.0, &value)), other.hash_one((digest.1, &value)));
    }
}

/// Keeps rows in their order, and those of one digest together.
pub(crate) struct Buckets {
    piles: Piles<usize>,
    count: usize,
}

impl Buckets {
    /// Makes so many that working on one takes half the memory, if all rows would take `bytes`.
    pub fn new(bench: &Workbench, bytes: usize) -> Self {
        let piles = Piles::new(bench.storage.scratch(bench.job), bench.memory / 8);
        Self { piles, count: (2 * bytes).div_ceil(bench.memory).max(1) }
    }

    pub fn add(&mut self, digests: &[Digest], batch: RecordBatch) -> Result<()> {
        let mut rows = vec![Vec::new(); self.count];
        for (row, digest) in (0..).zip(digests) {
            let bucket = (u128::from(SEEDS[0].hash_one(digest)) * self.count as u128) >> 64;
            rows[bucket as usize].push(row);
        }
        self.piles.add(batch, rows.into_iter().enumerate())
    }

    /// Adds rows of numbers, of which the first two are the digest. See [`numbers`].
    pub fn add_numbers<const N: usize>(&mut self, rows: Vec<[u64; N]>) -> Result<()> {
        let column = |index: usize| -> (String, ArrayRef) {
            let values = UInt64Array::from_iter_values(rows.iter().map(|row| row[index]));
            (index.to_string(), Arc::new(values))
        };
        let batch = RecordBatch::try_from_iter((0..N).map(column)).or_internal()?;
        self.add(&Vec::from_iter(rows.iter().map(|row| (row[0], row[1]))), batch)
    }

    pub fn finish(self) -> Result<Sorted<usize>> {
        self.piles.finish()
    }
}

/// Goes through a bucket's rows of numbers.
pub(crate) fn numbers<const N: usize>(
    bench: &Workbench,
    buckets: &mut Sorted<usize>,
    bucket: usize,
    mut each: impl FnMut([u64; N]),
) -> Result<()> {
    for piece in buckets.pieces(&bucket) {
        bench.go_on()?;
        let piece = piece?;
        let columns: [&[u64]; N] =
            std::array::from_fn(|it| &piece.column(it).as_primitive::<UInt64Type>().values()[..]);
        (0..piece.num_rows()).for_each(|row| each(columns.map(|column| column[row])));
    }
    Ok(())
}
