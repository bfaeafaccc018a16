//! Naming one partition of a table.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Column, TableDefinition};
use crate::{Problem, Result};

pub const MAX_PARTITION_VALUE_CHARS: usize = 255;
pub const MAX_PARTITIONS: u64 = 60_000;

/// A value for each partition column, in the table's order. Empty for an unpartitioned table.
pub type PartitionValues = Vec<String>;

/// One `column=value` of a partition, as a user gives it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PartitionPart {
    pub column: String,
    pub value: String,
}

impl Column {
    /// Checks a value for this partition column, and gives its one stored spelling.
    pub fn partition_value(&self, value: &str) -> Result<String> {
        let Self { name, column_type, .. } = self;
        let refuse = |cause: &str| {
            Problem::invalid(format!("The value of the partition column `{name}` {cause}."))
                .row_data(value.chars().take(MAX_PARTITION_VALUE_CHARS).collect::<String>())
        };
        // Delta Lake readers take an empty partition value for NULL.
        if value.is_empty() {
            return Err(refuse("is empty").fix("Give every partition column a value."));
        }
        if let Some((least, greatest)) = column_type.integer_range() {
            let number = value.parse::<i64>().ok().filter(|n| (least..=greatest).contains(n));
            return number
                .map(|number| number.to_string())
                .ok_or_else(|| refuse(&format!("is not a {column_type}")));
        }
        let longest = column_type.max_chars().unwrap_or(usize::MAX).min(MAX_PARTITION_VALUE_CHARS);
        if value.chars().count() > longest {
            return Err(refuse(&format!("is longer than {longest} characters")));
        }
        if value.chars().any(char::is_control) {
            return Err(refuse("holds a control character"));
        }
        Ok(value.to_owned())
    }
}

impl TableDefinition {
    /// Checks that `parts` name exactly one partition, down to the last level.
    pub fn resolve_partition(&self, parts: &[PartitionPart]) -> Result<PartitionValues> {
        let table = &self.name;
        let levels = || self.partition_columns.iter().map(|column| column.name.as_str());
        let is_level =
            |part: &&PartitionPart| levels().any(|name| name == part.column.to_lowercase());
        if let Some(PartitionPart { column, .. }) = parts.iter().find(|part| !is_level(part)) {
            let message = format!("`{column}` is not a partition column of `{table}`.");
            return Err(Problem::invalid(message)
                .fix("Leave it out of the partition.")
                .suggest(column, levels()));
        }
        let value_of = |level: &Column| {
            let name = &level.name;
            let mut given = parts.iter().filter(|part| part.column.to_lowercase() == *name);
            match (given.next(), given.next()) {
                (Some(part), None) => level.partition_value(&part.value),
                _ => Err(Problem::invalid(format!("`{table}` is partitioned by `{name}`."))
                    .fix(format!("Give `{name}` one value, such as {name}=${{bizdate}}."))),
            }
        };
        self.partition_columns.iter().map(value_of).collect()
    }

    /// A partition as people write it: `dt=20270101/site=eu`.
    pub fn partition_label(&self, values: &[String]) -> String {
        let parts = self.partition_columns.iter().zip(values);
        parts
            .map(|(column, value)| format!("{}={value}", column.name))
            .collect::<Vec<_>>()
            .join("/")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::ColumnType;

    fn resolve(parts: &[(&str, &str)]) -> Result<PartitionValues> {
        let table = TableDefinition {
            partition_columns: vec![
                Column::new("dt", ColumnType::String),
                Column::new("hh", ColumnType::TinyInt),
            ],
            ..TableDefinition::default()
        };
        let part = |&(column, value): &(&str, &str)| PartitionPart {
            column: column.into(),
            value: value.into(),
        };
        table.resolve_partition(&parts.iter().map(part).collect::<Vec<_>>())
    }

    #[test]
    fn a_partition_has_one_spelling() {
        assert_eq!(resolve(&[("HH", "07"), ("dt", "a/b")]).unwrap(), ["a/b", "7"]);
    }

    #[test]
    fn a_partition_is_named_whole_or_refused() {
        for parts in [
            &[("dt", "a")][..],
            &[("dt", ""), ("hh", "1")],
            &[("dt", "a"), ("hh", "128")],
            &[("dt", "a"), ("dt", "b"), ("hh", "1")],
            &[("dt", "a"), ("hh", "1"), ("site", "eu")],
        ] {
            assert!(resolve(parts).is_err(), "{parts:?}");
        }
    }
}
