//! Looks up rows by their keys, reading as little as it can.

use std::collections::HashMap;

use ahash::RandomState;
use arrow::{
    array::{Array, ArrayRef, new_null_array},
    buffer::BooleanBuffer,
    compute::interleave,
};
use headrace_api::{Problem, Result, problem::OrInternal};

use super::{
    Part, Workbench,
    digest::{Digest, digests, integers},
    mapping::Mapping,
};

/// A row for each key that was asked for, in their order.
#[derive(Debug, Clone)]
pub struct Found {
    pub is_found: BooleanBuffer,
    /// NULL where the key has no row.
    pub columns: Vec<ArrayRef>,
}

/// Stands for a row of NULLs among the places in `batches`.
const NOWHERE: (usize, usize) = (0, 0);

/// The last row of `parts` that has a key decides it. If that is a removal, the key has no row.
pub(super) fn find(
    bench: &Workbench,
    parts: &[Part],
    key: &Mapping,
    keys: &[ArrayRef],
    columns: &Mapping,
) -> Result<Found> {
    let types = key.schema.fields().iter().map(|field| field.data_type());
    if keys.is_empty() || !types.eq(keys.iter().map(|values| values.data_type())) {
        return Err(Problem::internal("rows were looked up by something other than their key"));
    }
    let asked = digests(keys)?;
    // Each key that is still sought, with its first column if that is a whole number.
    let leading = integers(&keys[0])?.unwrap_or_else(|| vec![0; asked.len()].into());
    let mut open: HashMap<Digest, i64, RandomState> =
        asked.iter().copied().zip(leading.to_vec()).collect();
    let (mut places, mut sought) = (HashMap::with_hasher(RandomState::new()), Vec::new());
    let nulls = columns.schema.fields().iter().map(|it| new_null_array(it.data_type(), 1));
    let mut batches = vec![Vec::from_iter(nulls)];
    for part in parts.iter().rev() {
        if open.is_empty() {
            break;
        }
        for stretch in part.stretches()?.into_iter().rev() {
            bench.go_on()?;
            if sought.is_empty() || sought.len() > 2 * open.len() {
                sought = open.values().copied().collect();
                sought.sort_unstable();
            }
            if let Some((least, greatest)) = stretch.leading_range(key)
                && sought
                    .get(sought.partition_point(|&it| it < least))
                    .is_none_or(|&it| it > greatest)
            {
                continue;
            }
            let (mut last, mut row) = (HashMap::with_hasher(RandomState::new()), 0);
            for rows in stretch.read(key)? {
                let rows = rows?;
                for (index, digest) in digests(rows.batch.columns())?.into_iter().enumerate() {
                    if open.contains_key(&digest) {
                        last.insert(digest, rows.is_new(index).then_some(row + index));
                    }
                }
                row += rows.batch.num_rows();
            }
            last.keys().for_each(|digest| _ = open.remove(digest));
            let mut hits = Vec::from_iter(last.into_iter().filter_map(|it| Some((it.1?, it.0))));
            hits.sort_unstable();
            if hits.is_empty() {
                continue;
            }
            let (chosen, mut hits) = (stretch.only(hits.iter().map(|hit| hit.0)), hits.iter());
            for rows in chosen.read(columns)? {
                let batch = rows?.batch;
                let found = (0..batch.num_rows()).zip(&mut hits);
                places.extend(found.map(|(row, hit)| (hit.1, (batches.len(), row))));
                batches.push(batch.columns().to_vec());
            }
        }
    }
    let places = Vec::from_iter(asked.iter().map(|it| places.get(it).copied().unwrap_or(NOWHERE)));
    let column = |index: usize| {
        let values: Vec<&dyn Array> = batches.iter().map(|batch| batch[index].as_ref()).collect();
        interleave(&values, &places).or_internal()
    };
    Ok(Found {
        is_found: places.iter().map(|&place| place != NOWHERE).collect(),
        columns: (0..batches[0].len()).map(column).collect::<Result<_>>()?,
    })
}
