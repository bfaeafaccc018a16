//! The warehouse table that holds a source's table, and how it follows the source.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DatabaseSync, Pick};
use crate::{
    Problem, Result,
    cursor::Scale,
    source::SourceColumn,
    table::{Column, ColumnType, MAX_COMMENT_CHARS, TableDefinition, column_word},
    words::joined,
};

/// A source's table as it is now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SourceShape {
    pub comment: String,
    pub columns: Vec<SourceColumn>,
}

/// How a source's table is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Layout {
    /// The source's names of the columns that are read.
    pub read: Vec<String>,
    /// A table that has one column for each of those, in their order.
    pub definition: TableDefinition,
    /// The positions of the key's columns.
    pub key: Vec<usize>,
    /// That of the column by which new rows are found, if only those are loaded.
    pub cursor: Option<usize>,
}

impl DatabaseSync {
    /// Refuses a table whose columns can't each have a name of their own. They are never numbered,
    /// since a number would pass to another column when the source's order changes.
    pub fn layout(&self, pick: &Pick, shape: &SourceShape) -> Result<Layout> {
        let (table, names) = (pick.label(), || shape.columns.iter().map(|it| it.name.as_str()));
        let known: HashSet<_> = names().collect();
        if let Some(name) = pick.exclude.iter().find(|name| !known.contains(name.as_str())) {
            return Err(Problem::invalid(format!(
                "`{table}` has no column `{name}` to leave out."
            ))
            .fix("Take it off the table's list of columns that are left out.")
            .suggest(name, names()));
        }
        let left_out: HashSet<_> = pick.exclude.iter().collect();
        let kept: Vec<_> = shape.columns.iter().filter(|it| !left_out.contains(&it.name)).collect();
        let (mut taken, mut columns) = (HashMap::new(), Vec::new());
        for SourceColumn { name, column_type, comment, .. } in &kept {
            let word = column_word(name);
            let refuse = |cause: String, fix: &str| {
                Err(Problem::invalid(format!("The column `{name}` of `{table}` {cause}.")).fix(fix))
            };
            let apart =
                "Leave it out, or copy this table with a batch sync, which names each column.";
            if word.is_empty() {
                return refuse("gives no name for a column".into(), apart);
            }
            if let Some(other) = taken.insert(word.clone(), name) {
                return refuse(format!("would share the name `{word}` with `{other}`"), apart);
            }
            if self.partition.iter().any(|part| part.column == word) {
                let fix = "Call the partition column something else, or leave this one out.";
                return refuse("has the name of the partition column".into(), fix);
            }
            columns
                .push(Column { comment: cut(comment), ..Column::new(word, column_type.clone()) });
        }
        let definition = TableDefinition {
            name: pick.target.clone(),
            comment: cut(&shape.comment),
            columns,
            partition_columns: self.partition_columns(),
            lifecycle_days: self.lifecycle_days,
            view: None,
        };
        let definition = definition.checked().map_err(|problem| Problem {
            message: format!("`{table}` can't be stored. {}", problem.message),
            field: None,
            ..problem
        })?;
        // Rows that differ only in a part of the key that is left out would be taken for one.
        let has_key =
            shape.columns.iter().all(|it| !it.primary_key || !left_out.contains(&it.name));
        let key = Vec::from_iter((0..kept.len()).filter(|&it| has_key && kept[it].primary_key));
        let position = |name: &String| {
            kept.iter().position(|it| it.name.eq_ignore_ascii_case(name) && can_be_cursor(it))
        };
        let rule = self.increment.as_ref().filter(|_| !key.is_empty());
        let cursor = rule.and_then(|rule| rule.columns.iter().find_map(position));
        Ok(Layout {
            read: kept.iter().map(|it| it.name.clone()).collect(),
            definition,
            key,
            cursor,
        })
    }
}

impl Layout {
    /// The table that is there, with what it lacks. It keeps every column, value and comment.
    pub fn grown_from(&self, existing: &TableDefinition) -> Result<TableDefinition> {
        let (wanted, name) = (&self.definition, &existing.name);
        let levels = |table: &TableDefinition| match &table.partition_columns[..] {
            [] => "no partitions".into(),
            levels => {
                format!("partitions by {}", joined(levels.iter().map(|it| it.sql_name()), "and"))
            }
        };
        let (has, needs) = (levels(existing), levels(wanted));
        if has != needs {
            return Err(Problem::conflict(format!(
                "`{name}` has {has}, and the sync writes {needs}."
            ))
            .fix("Change the sync's partition or its naming rule, or drop the table."));
        }
        let mut grown = existing.clone();
        let known: HashMap<_, _> = existing.columns.iter().map(|it| &it.name).zip(0..).collect();
        for column in &wanted.columns {
            let Some(&index) = known.get(&column.name) else {
                grown.columns.push(column.clone());
                continue;
            };
            let own = &mut grown.columns[index];
            own.column_type = holding(&own.column_type, &column.column_type).ok_or_else(|| {
                let (column, stored, now) = (&column.name, &own.column_type, &column.column_type);
                Problem::conflict(format!(
                    "`{name}.{column}` is {stored}, and the source's column is now {now}. Neither \
                     holds all the other's values."
                ))
                .fix(
                    "Change the column's type in the warehouse, or drop the table to load it anew.",
                )
            })?;
            if own.comment.is_empty() {
                own.comment.clone_from(&column.comment);
            }
        }
        if grown.comment.is_empty() {
            grown.comment.clone_from(&wanted.comment);
        }
        grown.checked()
    }
}

/// A type for the values that are stored and those that come.
fn holding(stored: &ColumnType, coming: &ColumnType) -> Option<ColumnType> {
    let digits = |kind: &ColumnType| match *kind {
        ColumnType::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => kind.integer_range().map(|(_, most)| (most.ilog10() as u8 + 1, 0)),
    };
    let decimal = digits(stored).zip(digits(coming)).and_then(|(one, other)| {
        let scale = one.1.max(other.1);
        let precision = one.0.max(other.0) + scale;
        (precision <= 38).then_some(ColumnType::Decimal { precision, scale })
    });
    let holds_both = |kind: &&ColumnType| stored.fits_in(kind) && coming.fits_in(kind);
    [stored, coming].into_iter().find(holds_both).cloned().or(decimal)
}

/// Nobody has looked at each table, so text is not taken to spell times in order.
fn can_be_cursor(column: &SourceColumn) -> bool {
    Scale::of(&column.column_type).is_some_and(|scale| scale != Scale::Text)
}

fn cut(comment: &str) -> String {
    comment.chars().take(MAX_COMMENT_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_grows_to_hold_both_types_or_is_refused() {
        use ColumnType::{BigInt, Binary, Double, Int, String};
        let decimal = |precision, scale| ColumnType::Decimal { precision, scale };
        for (stored, coming, expected) in [
            (Int, BigInt, Some(BigInt)),
            (BigInt, Int, Some(BigInt)),
            (Int, String, Some(String)),
            (decimal(10, 2), decimal(10, 4), Some(decimal(12, 4))),
            (BigInt, decimal(10, 2), Some(decimal(21, 2))),
            (BigInt, Double, None),
            (Binary, String, None),
        ] {
            assert_eq!(holding(&stored, &coming), expected, "{stored} and {coming}");
        }
    }
}
