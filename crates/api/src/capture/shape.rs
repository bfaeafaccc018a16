//! The columns that a captured table has had. Files are never rewritten for a change of them: a
//! renamed column keeps its stored name, and a retyped one gets another.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Facet, HistoryColumns, LogPartition, log_columns};
use crate::{
    Timestamp, Uuid,
    source::SourceColumn,
    table::{Column, ColumnType, TableDefinition},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ShapeColumn {
    /// Stays through renames and widenings.
    pub number: u32,
    pub name: String,
    pub source_name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    /// Its name in the files that are written under this shape.
    pub stored: String,
    pub is_key: bool,
    /// In the shape that adds it: the value of the rows that were there before, unless NULL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Shape {
    /// A record id of its own. The log's rows above it have this shape, up to the next.
    pub record: i64,
    /// States after this time have it.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub columns: Vec<ShapeColumn>,
}

/// Where a new shape's column comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum Descent {
    /// The last shape's column of this index, whose type [`widens`] to its own.
    Kept(usize),
    Added {
        fill: Option<String>,
    },
}

/// Oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Shapes(pub Vec<Shape>);

impl Shape {
    pub fn column(&self, number: u32) -> Option<&ShapeColumn> {
        self.columns.iter().find(|column| column.number == number)
    }

    pub fn key(&self) -> impl Iterator<Item = &ShapeColumn> {
        self.columns.iter().filter(|column| column.is_key)
    }

    /// The same for two shapes whose rows are told apart in the same way.
    pub fn key_numbers(&self) -> BTreeSet<u32> {
        self.key().map(|column| column.number).collect()
    }

    /// The columns of a snapshot's or a checkpoint's file.
    pub fn stored_columns(&self) -> Vec<Column> {
        self.columns.iter().map(|it| Column::new(&it.stored, it.column_type.clone())).collect()
    }
}

impl Shapes {
    /// That of the shape which the table has once it has got to a record id.
    pub fn index_at(&self, record: i64) -> usize {
        self.0.partition_point(|shape| shape.record <= record).saturating_sub(1)
    }

    /// The shape that follows the last, with a descent for each column.
    pub fn next(
        &self,
        record: i64,
        at: Timestamp,
        columns: &[SourceColumn],
        descents: Vec<Descent>,
    ) -> Shape {
        let earlier = || self.0.iter().flat_map(|shape| &shape.columns);
        let mut numbers = earlier().map(|it| it.number + 1).max().unwrap_or(1)..;
        let mut taken: HashSet<String> = earlier().map(|it| it.stored.clone()).collect();
        let last = self.0.last().map_or(&[][..], |shape| &shape.columns);
        let column = |((source, named), descent): ((&SourceColumn, Column), Descent)| {
            let (before, fill) = match descent {
                Descent::Kept(index) => (last.get(index), None),
                Descent::Added { fill } => (None, fill),
            };
            let stored = match before.filter(|it| it.column_type == named.column_type) {
                Some(before) => before.stored.clone(),
                None => free_name(&named.name, &mut taken),
            };
            ShapeColumn {
                number: before.map(|it| it.number).or_else(|| numbers.next()).unwrap_or_default(),
                name: named.name,
                source_name: source.name.clone(),
                column_type: named.column_type,
                stored,
                is_key: source.primary_key,
                fill,
                comment: named.comment,
            }
        };
        let columns = columns.iter().zip(named(columns)).zip(descents).map(column).collect();
        Shape { record, at, columns }
    }

    /// Pairs columns with the last shape's by their names, where nothing tells more.
    pub fn descents_by_name(&self, columns: &[SourceColumn]) -> Vec<Descent> {
        let last = self.0.last().map_or(&[][..], |shape| &shape.columns);
        let descent = |column: &SourceColumn| {
            let continues = |before: &ShapeColumn| {
                before.source_name == column.name
                    && widens(&before.column_type, &column.column_type)
            };
            last.iter().position(continues).map_or(Descent::Added { fill: None }, Descent::Kept)
        };
        columns.iter().map(descent).collect()
    }

    /// The columns of a facet, without the log's and the history's own. All but the state keep
    /// dropped columns, at the end and under a name that is free.
    pub fn shown(&self, facet: Facet) -> Vec<ShapeColumn> {
        let shapes = self.0.iter().rev().take(if facet == Facet::State { 1 } else { usize::MAX });
        let (mut numbers, mut names) = (HashSet::new(), HashSet::new());
        let latest = shapes.flat_map(|it| &it.columns).filter(|it| numbers.insert(it.number));
        latest
            .map(|it| ShapeColumn { name: free_name(&it.name, &mut names), ..it.clone() })
            .collect()
    }

    /// A facet's table as SQL sees it. A column has the same id in all four.
    pub fn definition(
        &self,
        capture: Uuid,
        target: &str,
        facet: Facet,
        partition_by: LogPartition,
    ) -> TableDefinition {
        let column = |it: ShapeColumn| Column {
            id: Some(column_id(capture, it.number)),
            comment: it.comment,
            ..Column::new(it.name, it.column_type)
        };
        let columns = self.shown(facet).into_iter().map(column).collect();
        let mut definition = around(columns, target, facet, partition_by);
        let own = definition.all_columns_mut().filter(|column| column.id.is_none());
        own.zip((0..=u32::MAX).rev()).for_each(|(it, n)| it.id = Some(column_id(capture, n)));
        definition
    }

    /// The base or the log as its files and its Delta log have it. Columns are only ever added.
    pub fn stored_definition(
        &self,
        target: &str,
        facet: Facet,
        partition_by: LogPartition,
    ) -> TableDefinition {
        let mut seen = HashSet::new();
        let stored = self.0.iter().flat_map(Shape::stored_columns);
        let columns = stored.filter(|column| seen.insert(column.name.clone())).collect();
        around(columns, target, facet, partition_by)
    }
}

fn around(
    mut columns: Vec<Column>,
    target: &str,
    facet: Facet,
    partition_by: LogPartition,
) -> TableDefinition {
    let mut partition_columns = Vec::new();
    match facet {
        Facet::State | Facet::Base => {}
        Facet::Log => {
            columns.splice(..0, log_columns());
            partition_columns = partition_by.columns();
        }
        Facet::History => columns.extend(HistoryColumns::beside(&columns).columns()),
    }
    let name = facet.name(target);
    TableDefinition { name, columns, partition_columns, ..TableDefinition::default() }
}

fn column_id(capture: Uuid, number: u32) -> Uuid {
    Uuid::from_u128(capture.as_u128() ^ u128::from(number))
}

/// Valid names that differ from each other and from the log's own.
fn named(columns: &[SourceColumn]) -> Vec<Column> {
    let own = log_columns().into_iter().chain(LogPartition::Minute.columns());
    let mut all: Vec<_> = own.map(|it| SourceColumn::new(it.name, "", it.column_type)).collect();
    let reserved = all.len();
    all.extend_from_slice(columns);
    TableDefinition::from_source("", &all).columns.split_off(reserved)
}

fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}__{number}"));
    let mut candidates = [name.to_owned()].into_iter().chain(numbered);
    candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or_default()
}

/// Whether each value of the first type is the same value in the second.
pub fn widens(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType::{BigInt, Date, DateTime, Decimal, Double, Float, Int, SmallInt, TinyInt};
    // The digits before and after the point.
    let digits = |it: &ColumnType| match *it {
        TinyInt => Some((3, 0)),
        SmallInt => Some((5, 0)),
        Int => Some((10, 0)),
        BigInt => Some((19, 0)),
        Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    };
    match (from, to) {
        _ if from == to => true,
        (Float | TinyInt | SmallInt | Int, Double) | (Date, DateTime) => true,
        (Decimal { .. }, _) if !matches!(to, Decimal { .. }) => false,
        (_, ColumnType::String) => from.is_text() || from.integer_range().is_some(),
        _ => digits(from).zip(digits(to)).is_some_and(|(a, b)| a.0 <= b.0 && a.1 <= b.1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::ColumnType::{BigInt, Decimal, Double, Int, String as Text};

    fn names(definition: TableDefinition) -> Vec<String> {
        definition.columns.into_iter().map(|column| column.name).collect()
    }

    #[test]
    fn stored_columns_outlive_renames_retypes_and_drops() {
        let mut shapes = Shapes::default();
        let mut change = |columns: &[(&str, ColumnType, Option<usize>)]| {
            let source =
                columns.iter().map(|(name, kind, _)| SourceColumn::new(*name, "", kind.clone()));
            let descents =
                columns.iter().map(|it| it.2.map_or(Descent::Added { fill: None }, Descent::Kept));
            let next =
                shapes.next(0, Timestamp::default(), &Vec::from_iter(source), descents.collect());
            shapes.0.push(next);
        };
        change(&[("ID", Int, None), ("a", Text, None), ("operation", Text, None)]);
        change(&[("ID", BigInt, Some(0)), ("b", Text, Some(1))]);
        change(&[("ID", BigInt, Some(0)), ("b", Text, Some(1)), ("a", Int, None)]);
        let shown = |facet| names(shapes.definition(Uuid::nil(), "t", facet, LogPartition::Day));
        assert_eq!(shown(Facet::State), ["id", "b", "a"]);
        assert_eq!(shown(Facet::Base), ["id", "b", "a", "operation"]);
        assert_eq!(
            shown(Facet::History)[4..],
            ["_operation", "valid_from", "valid_to", "record_id"]
        );
        assert_eq!(
            names(shapes.stored_definition("t", Facet::Base, LogPartition::Day)),
            ["id", "a", "operation", "id__2", "a__2"]
        );
    }

    #[test]
    fn only_a_type_that_keeps_every_value_is_wider() {
        let decimal = |precision, scale| Decimal { precision, scale };
        for (from, to, expected) in [
            (Int, BigInt, true),
            (BigInt, Int, false),
            (BigInt, decimal(20, 0), true),
            (BigInt, Double, false),
            (decimal(10, 2), decimal(12, 4), true),
            (decimal(10, 2), decimal(10, 4), false),
            (decimal(3, 0), BigInt, false),
            (Int, Text, true),
            (Double, Text, false),
        ] {
            assert_eq!(widens(&from, &to), expected, "{from} to {to}");
        }
    }
}
