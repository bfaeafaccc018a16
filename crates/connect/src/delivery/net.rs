//! What some changes come to in the end, so that they take one delete and one insert.

use std::collections::HashMap;

use arrow::array::{Array, BinaryArray, StringArray};
use aws_lc_rs::digest::{SHA256, digest};

use crate::changes::RowKind;

const DIGEST_BYTES: usize = 16;

/// A row that stands for its key or, without a key, for all that equal it, and how many go.
type Gone = (usize, u64);

/// By the rows' places. What is deleted goes first.
#[derive(Debug, Default, PartialEq)]
pub struct Net {
    pub deleted: Vec<Gone>,
    pub inserted: Vec<usize>,
}

fn is_new(kind: RowKind) -> bool {
    matches!(kind, RowKind::Insert | RowKind::After)
}

/// Bytes that differ between any two rows that do.
fn identity(columns: &[&StringArray], row: usize, bytes: &mut Vec<u8>) {
    for column in columns {
        let text = column.is_valid(row).then(|| column.value(row));
        bytes.extend(text.map_or(u32::MAX, |text| text.len() as u32).to_be_bytes());
        bytes.extend(text.unwrap_or_default().as_bytes());
    }
}

/// The last change of each key counts.
pub fn by_key(key: &[&StringArray], kinds: &[RowKind]) -> Net {
    let mut last = HashMap::with_capacity(kinds.len());
    for row in 0..kinds.len() {
        let mut bytes = Vec::new();
        identity(key, row, &mut bytes);
        last.insert(bytes, row);
    }
    let mut rows = Vec::from_iter(last.into_values());
    rows.sort_unstable();
    let deleted = rows.iter().map(|&row| (row, 1)).collect();
    rows.retain(|&row| is_new(kinds[row]));
    Net { deleted, inserted: rows }
}

/// An old row takes away one equal row.
pub fn as_multiset(digests: &BinaryArray, kinds: &[RowKind]) -> Net {
    let mut sets: HashMap<&[u8], (Gone, Vec<usize>)> = HashMap::new();
    for (row, &kind) in kinds.iter().enumerate() {
        let ((_, gone), added) = sets.entry(digests.value(row)).or_insert(((row, 0), Vec::new()));
        if is_new(kind) {
            added.push(row);
        } else if added.pop().is_none() {
            *gone += 1;
        }
    }
    let mut net = Net::default();
    for (gone, added) in sets.into_values() {
        net.deleted.extend((gone.1 > 0).then_some(gone));
        net.inserted.extend(added);
    }
    net.inserted.sort_unstable();
    net
}

/// Targets store these, so neither this nor the spelling of a value may ever change.
pub fn digests(columns: &[StringArray], rows: usize) -> BinaryArray {
    let (columns, mut bytes) = (Vec::from_iter(columns), Vec::new());
    BinaryArray::from_iter_values((0..rows).map(|row| {
        bytes.clear();
        identity(&columns, row, &mut bytes);
        let mut short = [0; DIGEST_BYTES];
        short.copy_from_slice(&digest(&SHA256, &bytes).as_ref()[..DIGEST_BYTES]);
        short
    }))
}
