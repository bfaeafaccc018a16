//! Whether shards have one shape: columns of the same names and types, in any order, and one key.

use std::{cmp::Reverse, collections::HashMap};

use headrace_api::{
    Problem, Result,
    shards::{ORIGIN_COLUMNS, Shard},
    source::SourceColumn,
    words::joined,
};

use super::NAMED;

/// Where a shard has the column that another has at `index`.
pub fn place_in(own: &[SourceColumn], index: usize, column: &SourceColumn) -> Option<usize> {
    if own.get(index).is_some_and(|it| it.name == column.name) {
        return Some(index);
    }
    let exact = own.iter().position(|it| it.name == column.name);
    exact.or_else(|| own.iter().position(|it| it.name.eq_ignore_ascii_case(&column.name)))
}

/// Such as "it lacks `note`".
pub fn difference(own: &[SourceColumn], usual: &[SourceColumn]) -> Option<String> {
    let (mut found, mut is_paired, mut has_other_key) = (Vec::new(), vec![false; own.len()], false);
    for (index, column) in usual.iter().enumerate() {
        let Some(place) = place_in(own, index, column).filter(|&place| !is_paired[place]) else {
            found.push(format!("lacks `{}`", column.name));
            continue;
        };
        is_paired[place] = true;
        has_other_key |= own[place].primary_key != column.primary_key;
        let (is, others) = (&own[place].column_type, &column.column_type);
        if is != others {
            found.push(format!("has `{}` as {is} rather than {others}", column.name));
        }
    }
    let unpaired = own.iter().zip(is_paired).filter(|(_, is_paired)| !is_paired);
    found.extend(unpaired.map(|(column, _)| format!("also has `{}`", column.name)));
    found.extend(has_other_key.then(|| "has another primary key".into()));
    found.truncate(NAMED);
    (!found.is_empty()).then(|| format!("it {}", joined(found, "and")))
}

/// The first of those that have the most common shape.
pub fn usual<'a, 'b>(
    shapes: impl IntoIterator<Item = (&'a Shard, &'b [SourceColumn])>,
) -> Option<(&'a Shard, &'b [SourceColumn])> {
    let mut counts = HashMap::new();
    for (index, (shard, columns)) in shapes.into_iter().enumerate() {
        let outline = |it: &SourceColumn| {
            (it.name.to_ascii_lowercase(), it.column_type.to_string(), it.primary_key)
        };
        let mut outline = Vec::from_iter(columns.iter().map(outline));
        outline.sort();
        counts.entry(outline).or_insert((0, Reverse(index), (shard, columns))).0 += 1;
    }
    counts.into_values().max_by_key(|(count, first, _)| (*count, *first)).map(|(.., found)| found)
}

/// The columns that all the shards have. Otherwise it names those that differ from most.
pub fn common<'a>(shapes: &[(&Shard, &'a [SourceColumn])]) -> Result<&'a [SourceColumn]> {
    let Some((model, columns)) = usual(shapes.iter().copied()) else { return Ok(&[]) };
    let differing =
        shapes.iter().filter_map(|(shard, own)| Some((*shard, difference(own, columns)?)));
    let differing = Vec::from_iter(differing);
    if differing.is_empty() { Ok(columns) } else { Err(misfits(model, &differing)) }
}

pub fn misfits(model: &Shard, differing: &[(&Shard, String)]) -> Problem {
    let sentence = |(shard, how): &(&Shard, String)| {
        format!("The shard `{shard}` has another shape than `{model}`: {how}.")
    };
    let mut sentences = Vec::from_iter(differing.iter().take(NAMED).map(sentence));
    if differing.len() > NAMED {
        sentences.push(format!("{} shards differ in all.", differing.len()));
    }
    Problem::conflict(sentences.join(" "))
        .fix("Give the shards one shape, or choose a range or a pattern that leaves these out.")
        .field("shards")
}

/// Refuses a column that could be taken for one of the origin's.
pub fn check_names(shard: &Shard, columns: &[SourceColumn]) -> Result<()> {
    let is_taken = |name: &str| ORIGIN_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(name));
    let Some(SourceColumn { name, .. }) = columns.iter().find(|it| is_taken(&it.name)) else {
        return Ok(());
    };
    Err(Problem::conflict(format!(
        "The shard `{shard}` has a column `{name}`, which is the name of an origin column."
    ))
    .fix("Rename it at the source. A batch sync can also list it under another name, with AS.")
    .field("shards"))
}
