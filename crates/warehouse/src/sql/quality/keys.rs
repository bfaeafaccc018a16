//! Values as 128-bit keys, which are equal if the values are.
//!
//! Numbers, times and short text are their own keys. Longer text and several columns are hashed
//! under seeds that are new for each check, so that no data can be made to collide.

use std::{collections::HashMap, hash::Hash};

use ahash::RandomState;
use arrow::{
    array::{Array, ArrayRef, AsArray},
    buffer::NullBuffer,
    compute::cast,
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type},
};
use headrace_api::{Result, problem::OrInternal};

/// Keys that differ only in their last six bits share a word, so a run of ids takes little room.
#[derive(Default)]
pub(super) struct KeySet(HashMap<(u64, u64), u64, RandomState>);

impl KeySet {
    fn place(key: u128) -> ((u64, u64), u64) {
        (((key >> 64) as u64, key as u64 >> 6), 1 << (key as u64 & 63))
    }

    pub fn add(&mut self, keys: impl IntoIterator<Item = u128>) {
        for (word, bit) in keys.into_iter().map(Self::place) {
            *self.0.entry(word).or_default() |= bit;
        }
    }

    pub fn contains(&self, key: u128) -> bool {
        let (word, bit) = Self::place(key);
        self.0.get(&word).is_some_and(|bits| bits & bit != 0)
    }

    pub fn words(&self) -> usize {
        self.0.len()
    }
}

impl FromIterator<u128> for KeySet {
    fn from_iter<I: IntoIterator<Item = u128>>(keys: I) -> Self {
        let mut set = Self::default();
        set.add(keys);
        set
    }
}

const TOP_BIT: u128 = 1 << 127;

#[derive(Clone, Default)]
pub(super) struct Keys([RandomState; 2]);

/// A key for each row. It means nothing where one of the columns is NULL.
pub(super) struct RowKeys {
    pub keys: Vec<u128>,
    pub nulls: Option<NullBuffer>,
}

impl RowKeys {
    pub fn valid(&self) -> impl Iterator<Item = u128> {
        let is_valid = |row| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        self.keys.iter().enumerate().filter(move |&(row, _)| is_valid(row)).map(|(_, &key)| key)
    }
}

impl Keys {
    pub fn of<'a>(&self, columns: impl IntoIterator<Item = &'a ArrayRef>) -> Result<RowKeys> {
        let mut all = RowKeys { keys: Vec::new(), nulls: None };
        for (index, column) in columns.into_iter().enumerate() {
            let own = self.of_column(column)?;
            all.nulls = NullBuffer::union(all.nulls.as_ref(), column.logical_nulls().as_ref());
            match index {
                0 => all.keys = own,
                _ => all.keys.iter_mut().zip(own).for_each(|(a, b)| *a = self.hashed((*a, b))),
            }
        }
        Ok(all)
    }

    fn of_column(&self, column: &ArrayRef) -> Result<Vec<u128>> {
        // Rising numbers give rising keys, which then need no sorting.
        let whole = |number: i128| number as u128 ^ TOP_BIT;
        let real = |number: f64| if number.is_nan() { f64::NAN } else { number + 0.0 };
        let recast = |kind| cast(column, &kind).or_internal();
        Ok(match column.data_type() {
            DataType::Utf8 | DataType::Utf8View | DataType::LargeUtf8 => {
                let text = recast(DataType::Utf8)?;
                let text = text.as_string::<i32>();
                (0..text.len()).map(|row| self.of_bytes(text.value(row).as_bytes())).collect()
            }
            DataType::Binary | DataType::BinaryView | DataType::LargeBinary => {
                let bytes = recast(DataType::Binary)?;
                let bytes = bytes.as_binary::<i32>();
                (0..bytes.len()).map(|row| self.of_bytes(bytes.value(row))).collect()
            }
            DataType::Decimal128(..) => column
                .as_primitive::<Decimal128Type>()
                .values()
                .iter()
                .map(|&it| whole(it))
                .collect(),
            DataType::Float32 | DataType::Float64 => {
                let numbers = recast(DataType::Float64)?;
                let numbers = numbers.as_primitive::<Float64Type>().values().iter();
                numbers.map(|&it| real(it).to_bits().into()).collect()
            }
            _ => {
                let numbers = recast(DataType::Int64)?;
                numbers
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .map(|&it| whole(it.into()))
                    .collect()
            }
        })
    }

    fn of_bytes(&self, bytes: &[u8]) -> u128 {
        if bytes.len() > 15 {
            return self.hashed(bytes);
        }
        let packed = bytes.iter().fold(0, |key: u128, &byte| (key << 8) | u128::from(byte));
        packed | ((bytes.len() as u128) << 120)
    }

    fn hashed(&self, value: impl Hash + Copy) -> u128 {
        let [high, low] = &self.0;
        (u128::from(high.hash_one(value)) << 64) | u128::from(low.hash_one(value)) | TOP_BIT
    }
}

/// One of several even shares of all keys, for keys that don't fit in memory together.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub index: u64,
    pub of: u64,
}

impl Share {
    pub const ALL: Self = Self { index: 0, of: 1 };

    pub fn has(self, key: u128) -> bool {
        let mixed = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.of == 1 || mixed % self.of == self.index
    }
}

/// Keys that came more than once.
#[derive(Default)]
pub(super) struct Repeats {
    /// How many rows came after the first of their key.
    pub surplus: u64,
    pub examples: Vec<u128>,
}

impl Repeats {
    const EXAMPLES: usize = 10;

    /// Leaves each of the sorted keys once.
    pub fn take_from(&mut self, sorted: &mut Vec<u128>) {
        let before = sorted.len();
        sorted.dedup_by(|key, earlier| {
            let wanted = key == earlier && self.examples.len() < Self::EXAMPLES;
            if wanted && !self.examples.contains(key) {
                self.examples.push(*key);
            }
            key == earlier
        });
        self.surplus += (before - sorted.len()) as u64;
    }

    pub fn add(&mut self, other: Self) {
        self.surplus += other.surplus;
        self.examples.extend(other.examples);
        self.examples.truncate(Self::EXAMPLES);
    }

    /// Those between sorted runs that have none of their own. Only runs that overlap are merged.
    pub fn between(mut runs: Vec<Vec<u128>>) -> Self {
        runs.retain(|run| !run.is_empty());
        runs.sort_by_key(|run| run[0]);
        let (mut repeats, mut runs) = (Self::default(), runs.into_iter().peekable());
        while let Some(mut merged) = runs.next() {
            let (alone, mut end) = (merged.len(), merged[merged.len() - 1]);
            while let Some(run) = runs.next_if(|run| run[0] <= end) {
                end = end.max(run[run.len() - 1]);
                merged.extend(run);
            }
            if merged.len() > alone {
                // The stable sort merges the runs that it finds.
                merged.sort();
                repeats.take_from(&mut merged);
            }
        }
        repeats
    }
}
