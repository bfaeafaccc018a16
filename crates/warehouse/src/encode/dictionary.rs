//! The distinct values of a column chunk, for as long as they are few.

use std::collections::HashMap;

/// So many distinct values are always tried. Beyond that, at most one in four may be new.
const FEW: usize = 1024;
const MOST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Dictionary {
    /// Short values go by a number that holds them, which is quicker to hash and to compare.
    short: HashMap<u128, u32, ahash::RandomState>,
    long: HashMap<Box<[u8]>, u32, ahash::RandomState>,
    /// The entries in `PLAIN` encoding, as the dictionary's page has them.
    pub page: Vec<u8>,
    pub entries: usize,
    values_seen: usize,
    has_given_up: bool,
}

impl Dictionary {
    /// Sets `indexes` to each value's entry, or tells that the values are too many. Then the
    /// dictionary stays as earlier pages need it, and takes no more.
    pub fn look_up<'a>(
        &mut self,
        values: impl Iterator<Item = &'a [u8]>,
        plain: impl Fn(&[u8], &mut Vec<u8>),
        indexes: &mut Vec<u32>,
    ) -> bool {
        if self.has_given_up {
            return false;
        }
        let (entries, bytes) = (self.entries, self.page.len());
        indexes.clear();
        for value in values {
            let key = short_key(value);
            let known = key.map_or_else(|| self.long.get(value), |key| self.short.get(&key));
            if let Some(index) = known {
                indexes.push(*index);
                continue;
            }
            if self.entries > FEW + (self.values_seen + indexes.len()) / 4
                || self.page.len() + value.len() > MOST_BYTES
            {
                let mut page = std::mem::take(&mut self.page);
                page.truncate(bytes);
                *self = Self { page, entries, has_given_up: true, ..Self::default() };
                return false;
            }
            let index = self.entries as u32;
            match key {
                Some(key) => self.short.insert(key, index),
                None => self.long.insert(value.into(), index),
            };
            plain(value, &mut self.page);
            self.entries += 1;
            indexes.push(index);
        }
        self.values_seen += indexes.len();
        true
    }

    /// About what it holds in memory.
    pub fn bytes(&self) -> usize {
        2 * self.page.len() + 32 * self.entries
    }
}

/// The length and all the bytes of a value of up to 15, from two reads that may overlap.
#[inline(always)]
fn short_key(value: &[u8]) -> Option<u128> {
    let (low, high) = match value.len() {
        16.. => return None,
        // The last eight start with a byte that the first eight have too.
        8.. => (
            u64::from_le_bytes(*value.first_chunk()?),
            u64::from_le_bytes(*value.last_chunk()?) >> 8,
        ),
        4.. => (
            u32::from_le_bytes(*value.first_chunk()?).into(),
            u32::from_le_bytes(*value.last_chunk()?).into(),
        ),
        _ => (value.iter().fold(0, |key, byte| key << 8 | u64::from(*byte)), 0),
    };
    Some(u128::from(low) | u128::from(high) << 64 | (value.len() as u128) << 120)
}
