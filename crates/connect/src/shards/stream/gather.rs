//! The rows of a group's shards, which come shard by shard, in the order of their transactions.

use std::collections::HashMap;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, StringArray},
    buffer::BooleanBuffer,
    compute::interleave,
};
use headrace_api::{Problem, Result, Uuid, problem::OrInternal};

use super::{group::Group, logs::Run};
use crate::{
    Cells,
    changes::{Change, Rows},
};

/// One shard's rows in the group's columns.
struct Piece {
    rows: Rows,
    /// The same for pieces whose arrays have the same types. They differ during an ALTER.
    types: usize,
}

/// `runs` are of `changes`, in order, and the group has had its columns throughout.
pub fn in_order(group: &Group, changes: &[(Uuid, Change)], runs: &[Run]) -> Result<Vec<Rows>> {
    let (mut pieces, mut known_types) = (HashMap::new(), Vec::new());
    for run in runs {
        if pieces.contains_key(&run.change) {
            continue;
        }
        let (id, change) = &changes[run.change];
        let (Some(member), Change::Rows(rows)) = (group.members.get(id), change) else {
            return Err(Problem::internal("rows of no shard"));
        };
        let rows = group.layout(member).rows(rows)?;
        let own = Vec::from_iter(rows.columns.iter().map(|it| it.values.data_type().clone()));
        let types = known_types.iter().position(|known| *known == own).unwrap_or(known_types.len());
        known_types.extend((types == known_types.len()).then_some(own));
        pieces.insert(run.change, Piece { rows, types });
    }
    let alike = runs.chunk_by(|a, b| pieces[&a.change].types == pieces[&b.change].types);
    alike.map(|runs| interleaved(&pieces, runs)).collect()
}

fn interleaved(pieces: &HashMap<usize, Piece>, runs: &[Run]) -> Result<Rows> {
    let (mut used, mut indexes, mut places) = (Vec::<&Rows>::new(), HashMap::new(), Vec::new());
    for run in runs {
        let index = *indexes.entry(run.change).or_insert_with(|| {
            used.push(&pieces[&run.change].rows);
            used.len() - 1
        });
        places.extend(run.rows.clone().map(|row| (index, row)));
    }
    let (mut columns, mut absent) = (Vec::new(), Vec::new());
    for column in 0..used[0].columns.len() {
        let values = Vec::from_iter(used.iter().map(|rows| rows.columns[column].values.as_ref()));
        let outliers = |rows: &Rows| rows.columns[column].outliers.clone();
        let outliers = interleaved_if_any(&used, &places, outliers, StringArray::new_null)?;
        columns.push(Cells {
            values: interleave(&values, &places).or_internal()?,
            outliers: outliers.map(|outliers| outliers.as_string().clone()),
        });
        let none = |rows| BooleanArray::from(BooleanBuffer::new_unset(rows));
        let lacking = interleaved_if_any(&used, &places, |rows| rows.absent[column].clone(), none)?;
        absent.push(lacking.map(|lacking| lacking.as_boolean().clone()));
    }
    Ok(Rows {
        kinds: places.iter().map(|&(piece, row)| used[piece].kinds[row]).collect(),
        transactions: runs.iter().map(|run| (run.transaction, run.rows.len())).collect(),
        columns,
        absent,
    })
}

/// For an array that a piece may be without. `blank` then stands in, for so many rows.
fn interleaved_if_any<A: Array>(
    pieces: &[&Rows],
    places: &[(usize, usize)],
    array: impl Fn(&Rows) -> Option<A>,
    blank: impl Fn(usize) -> A,
) -> Result<Option<ArrayRef>> {
    if pieces.iter().all(|rows| array(rows).is_none()) {
        return Ok(None);
    }
    let all = pieces.iter().map(|rows| array(rows).unwrap_or_else(|| blank(rows.kinds.len())));
    let all = Vec::from_iter(all);
    let all = Vec::from_iter(all.iter().map(|array| array as &dyn Array));
    interleave(&all, places).or_internal().map(Some)
}
