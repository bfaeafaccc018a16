//! Whether a rule makes sense for a table, as far as that needs no engine.

use super::{Measure, Rule, Test};
use crate::{
    Problem, Result,
    names::MAX_NAME_CHARS,
    table::{Column, ColumnType, TableDefinition},
    words::grouped,
};

const MAX_KEY_COLUMNS: usize = 32;
const MAX_VALUES: usize = 10_000;
/// For a pattern, a query, a bound or a value.
const MAX_TEXT_BYTES: usize = 16_000;
const MAX_DAYS: u32 = 60;

fn require(holds: bool, field: &str, message: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Problem::invalid(message).field(field)) }
}

fn is_number(kind: &ColumnType) -> bool {
    use ColumnType::{Decimal, Double, Float};
    kind.integer_range().is_some() || matches!(kind, Float | Double | Decimal { .. })
}

pub(super) fn is_text(kind: &ColumnType) -> bool {
    matches!(kind, ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_))
}

fn is_nested(kind: &ColumnType) -> bool {
    matches!(kind, ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Struct(_))
}

/// Refuses a reference between columns whose equal values are not stored alike.
pub fn check_comparable(own: &Column, other: &Column) -> Result<()> {
    let alike = match (&own.column_type, &other.column_type) {
        (ColumnType::Decimal { scale, .. }, ColumnType::Decimal { scale: other, .. }) => {
            scale == other
        }
        (a, b) => {
            let are_whole = a.integer_range().is_some() && b.integer_range().is_some();
            a == b || are_whole || (is_text(a) && is_text(b))
        }
    };
    let (Column { name, column_type: kind, .. }, other_kind) = (own, &other.column_type);
    let message = format!("`{name}` is a {kind}, and `{}` is a {other_kind}.", other.name);
    require(alike, "table_columns", message)
        .map_err(|problem| problem.fix("Compare them in a custom SQL rule, with a CAST."))
}

/// The column that a rule names.
pub fn named_column<'a>(table: &'a TableDefinition, name: &str) -> Result<&'a Column> {
    table.all_columns().find(|column| column.name == name).ok_or_else(|| {
        Problem::invalid(format!("`{}` has no column `{name}`.", table.name))
            .fix("Change the rule, or add the column.")
            .suggest(name, table.all_columns().map(|column| column.name.as_str()))
    })
}

impl Rule {
    /// With its names as the catalog keeps them.
    pub fn folded(mut self) -> Self {
        let fold = |name: &mut String| *name = name.trim().to_lowercase();
        fold(&mut self.name);
        self.test.columns_mut().iter_mut().for_each(fold);
        if let Test::Reference { table, table_columns, .. } = &mut self.test {
            table_columns.iter_mut().chain([table]).for_each(fold);
        }
        self
    }

    pub fn check_form(&self, table: &TableDefinition) -> Result<()> {
        let fits = (1..=MAX_NAME_CHARS).contains(&self.name.chars().count())
            && self.name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let message = format!("A rule's name has 1 to {MAX_NAME_CHARS} letters, digits, _ and -.");
        require(fits, "name", message)?;
        if let Some(share) = self.tolerance {
            let kind = self.test.kind();
            let message = format!("A rule of the kind `{kind}` has no tolerance.");
            require(kind.counts_offenders(), "tolerance", message)?;
            let message = "A tolerance is a percentage from 0 up to 100.";
            require((0.0..100.0).contains(&share), "tolerance", message)?;
        }
        self.check_columns(table)?;
        self.test.check_settings()
    }

    fn check_columns(&self, table: &TableDefinition) -> Result<()> {
        let names = self.test.columns();
        let is_key = matches!(self.test, Test::Unique { .. } | Test::Reference { .. });
        let field = if is_key { "columns" } else { "column" };
        let message = format!("A key has 1 to {MAX_KEY_COLUMNS} columns.");
        require(!is_key || (1..=MAX_KEY_COLUMNS).contains(&names.len()), field, message)?;
        for name in names {
            let kind = &named_column(table, name).map_err(|it| it.field(field))?.column_type;
            let is_time =
                matches!(kind, ColumnType::Date | ColumnType::DateTime | ColumnType::Timestamp);
            let (fits, needed) = match self.test {
                Test::NotNull { .. } => (true, ""),
                Test::Pattern { .. } => (is_text(kind), "text"),
                Test::Change { .. } => (is_number(kind), "numbers"),
                Test::Range { .. } => {
                    (is_number(kind) || is_time || is_text(kind), "numbers, times or text")
                }
                _ => (!is_nested(kind), "plain values"),
            };
            let message = format!("`{name}` is a {kind}, and this rule is for {needed}.");
            require(fits, field, message).map_err(|it| it.fix("Use a custom SQL rule."))?;
        }
        Ok(())
    }
}

impl Test {
    fn check_settings(&self) -> Result<()> {
        let short = |field, text: &String| {
            let message = format!("This has at most {} bytes.", grouped(MAX_TEXT_BYTES as u64));
            require(text.len() <= MAX_TEXT_BYTES, field, message)
        };
        let bounded = |any| require(any, "min", "The rule needs a minimum, a maximum or both.");
        let ordered = |holds| require(holds, "min", "The minimum is above the maximum.");
        match self {
            Self::NotNull { .. } | Self::Unique { .. } => Ok(()),
            Self::RowCount { min, max } => {
                bounded(min.is_some() || max.is_some())?;
                ordered(min.zip(*max).is_none_or(|(min, max)| min <= max))
            }
            Self::Range { min, max, .. } => {
                bounded(min.is_some() || max.is_some())?;
                min.iter().chain(max).try_for_each(|bound| short("min", bound))
            }
            Self::AcceptedValues { values, .. } => {
                let message = format!("The rule lists 1 to {} values.", grouped(MAX_VALUES as u64));
                require((1..=MAX_VALUES).contains(&values.len()), "values", message)?;
                values.iter().try_for_each(|value| short("values", value))
            }
            Self::Pattern { pattern, .. } => {
                require(!pattern.is_empty(), "pattern", "The rule needs a pattern.")?;
                short("pattern", pattern)
            }
            Self::Reference { columns, table, table_columns } => {
                crate::names::check_table(table).map_err(|problem| {
                    problem.fix("Name a table of this workspace, without a schema.").field("table")
                })?;
                let message = "Each column needs one of the other table's.";
                require(columns.len() == table_columns.len(), "table_columns", message)
            }
            Self::Change { measure, column, days, max_drop, max_rise, .. } => {
                let message = "A sum or a mean needs a column, and the number of rows has none.";
                require((*measure == Measure::Rows) == column.is_none(), "column", message)?;
                let message = format!("The rule looks 1 to {MAX_DAYS} days back.");
                require((1..=MAX_DAYS).contains(days), "days", message)?;
                let limits = Vec::from_iter(max_drop.iter().chain(max_rise));
                let fit =
                    !limits.is_empty() && limits.iter().all(|it| it.is_finite() && **it >= 0.0);
                let message =
                    "The rule needs a greatest drop or rise, as a percentage of 0 or more.";
                require(fit, "max_drop", message)
            }
            Self::Sql { query, min, max } => {
                short("query", query)?;
                let are_numbers = min.iter().chain(max).all(|bound| bound.is_finite());
                require(are_numbers, "min", "A bound is a finite number.")?;
                ordered(min.zip(*max).is_none_or(|(min, max)| min <= max))
            }
        }
    }
}
