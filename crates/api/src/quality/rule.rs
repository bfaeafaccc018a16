//! A rule, and how it reads.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::words::{count, grouped, joined, keywords};

pub const MAX_RULES: usize = 200;

keywords! {
    Strength as "a rule's strength" {
        /// A failure holds the batch, and fails its run.
        Strong = "strong",
        /// A failure raises an alert.
        Weak = "weak",
    }
}

keywords! {
    RuleKind as "a kind of rule" {
        RowCount = "row-count",
        NotNull = "not-null",
        Unique = "unique",
        Range = "range",
        AcceptedValues = "accepted-values",
        Pattern = "pattern",
        Reference = "reference",
        Change = "change",
        Sql = "sql",
    }
}

impl RuleKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::RowCount => "Row count",
            Self::NotNull => "Not null",
            Self::Unique => "Unique",
            Self::Range => "Range",
            Self::AcceptedValues => "Accepted values",
            Self::Pattern => "Pattern",
            Self::Reference => "Reference",
            Self::Change => "Change against earlier days",
            Self::Sql => "Custom SQL",
        }
    }

    /// Whether it counts offending rows, of which a rule may tolerate some.
    pub fn counts_offenders(self) -> bool {
        !matches!(self, Self::RowCount | Self::Change | Self::Sql)
    }
}

keywords! {
    #[derive(Default)]
    #[schema(as = ChangeMeasure)]
    Measure as "a measure" {
        #[default]
        Rows = "rows",
        Sum = "sum",
        Mean = "mean",
    }
}

/// What a rule asks of each partition that a write touches, as it would be afterwards. Only
/// `not-null` minds NULL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
#[schema(as = RuleTest)]
pub enum Test {
    RowCount {
        min: Option<u64>,
        max: Option<u64>,
    },
    NotNull {
        column: String,
    },
    Unique {
        columns: Vec<String>,
    },
    /// Both bounds are allowed, and are written as a result shows the column's values.
    Range {
        column: String,
        min: Option<String>,
        max: Option<String>,
    },
    AcceptedValues {
        column: String,
        values: Vec<String>,
    },
    /// A regular expression, which the whole value has to match.
    Pattern {
        column: String,
        pattern: String,
    },
    /// The columns' values are among those of `table_columns` in a table or view of the same environment.
    Reference {
        columns: Vec<String>,
        table: String,
        table_columns: Vec<String>,
    },
    /// The measure is within some percent of what it was `days` earlier.
    Change {
        #[serde(default)]
        measure: Measure,
        /// For a sum or a mean.
        column: Option<String>,
        #[serde(default = "one_day")]
        days: u32,
        /// Compares with the mean of all those days instead.
        #[serde(default)]
        average: bool,
        max_drop: Option<f64>,
        max_rise: Option<f64>,
    },
    /// A query in which the table's name stands for the written partitions. It returns the
    /// offending rows or, if there is a bound, one number.
    Sql {
        query: String,
        min: Option<f64>,
        max: Option<f64>,
    },
}

fn one_day() -> u32 {
    1
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = QualityRule)]
pub struct Rule {
    /// Its results and its trend go by this.
    pub name: String,
    #[serde(default = "strong")]
    pub strength: Strength,
    #[serde(flatten)]
    pub test: Test,
    /// The percentage of a partition's rows that may offend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
}

fn strong() -> Strength {
    Strength::Strong
}

impl Rule {
    pub fn new(name: impl Into<String>, strength: Strength, test: Test) -> Self {
        Self { name: name.into(), strength, test, tolerance: None }
    }

    /// What it asks for, such as "amount is at least 0, in all but 1% of the rows".
    pub fn description(&self) -> String {
        let lenience = self.tolerance.map(|share| format!(", in all but {share}% of the rows"));
        self.test.description() + &lenience.unwrap_or_default()
    }
}

impl Test {
    pub fn kind(&self) -> RuleKind {
        match self {
            Self::RowCount { .. } => RuleKind::RowCount,
            Self::NotNull { .. } => RuleKind::NotNull,
            Self::Unique { .. } => RuleKind::Unique,
            Self::Range { .. } => RuleKind::Range,
            Self::AcceptedValues { .. } => RuleKind::AcceptedValues,
            Self::Pattern { .. } => RuleKind::Pattern,
            Self::Reference { .. } => RuleKind::Reference,
            Self::Change { .. } => RuleKind::Change,
            Self::Sql { .. } => RuleKind::Sql,
        }
    }

    /// Those that it names of its own table.
    pub fn columns(&self) -> &[String] {
        match self {
            Self::RowCount { .. } | Self::Sql { .. } => &[],
            Self::Unique { columns } | Self::Reference { columns, .. } => columns,
            Self::Change { column, .. } => column.as_slice(),
            Self::NotNull { column }
            | Self::Range { column, .. }
            | Self::AcceptedValues { column, .. }
            | Self::Pattern { column, .. } => std::slice::from_ref(column),
        }
    }

    pub fn columns_mut(&mut self) -> &mut [String] {
        match self {
            Self::RowCount { .. } | Self::Sql { .. } => &mut [],
            Self::Unique { columns } | Self::Reference { columns, .. } => columns,
            Self::Change { column, .. } => column.as_mut_slice(),
            Self::NotNull { column }
            | Self::Range { column, .. }
            | Self::AcceptedValues { column, .. }
            | Self::Pattern { column, .. } => std::slice::from_mut(column),
        }
    }

    /// What a result's value is.
    pub fn unit(&self) -> &'static str {
        match self {
            Self::RowCount { .. } | Self::Change { measure: Measure::Rows, .. } => "rows",
            Self::Change { measure, .. } => measure.as_str(),
            Self::Sql { min, max, .. } if min.is_some() || max.is_some() => "value",
            _ => "offending rows",
        }
    }

    fn description(&self) -> String {
        let own = self.columns().join(", ");
        match self {
            Self::RowCount { min, max } => {
                format!("The number of rows is {}", bounds(min.map(grouped), max.map(grouped)))
            }
            Self::NotNull { .. } => format!("{own} is not NULL"),
            Self::Unique { .. } => format!("No two rows have the same {own}"),
            Self::Range { min, max, .. } => {
                format!("{own} is {}", bounds(min.as_ref(), max.as_ref()))
            }
            Self::AcceptedValues { values, .. } => format!("{own} is {}", joined(values, "or")),
            Self::Pattern { pattern, .. } => format!("{own} matches {pattern}"),
            Self::Reference { table, table_columns, .. } => {
                format!("{own} is found in {table} ({})", table_columns.join(", "))
            }
            Self::Change { measure, days, average, max_drop, max_rise, .. } => {
                let what = match measure {
                    Measure::Rows => "The number of rows".into(),
                    _ => format!("The {measure} of {own}"),
                };
                let limit = |verb, share: &Option<f64>| share.map(|it| format!("{verb} {it}%"));
                let limits =
                    [limit("drops by at most", max_drop), limit("rises by at most", max_rise)];
                let (limits, days) = (limits.into_iter().flatten(), count((*days).into(), "day"));
                let mean = if *average { "the mean of the " } else { "" };
                format!("{what} {} against {mean}{days} before", joined(limits, "and"))
            }
            Self::Sql { query, min: None, max: None } => format!("This returns no row: {query}"),
            Self::Sql { query, min, max } => format!("This is {}: {query}", bounds(*min, *max)),
        }
    }
}

fn bounds<T: std::fmt::Display>(min: Option<T>, max: Option<T>) -> String {
    match (min, max) {
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        (None, None) => "anything".into(),
    }
}

/// A rule that is added (no `before`), removed (no `after`) or changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleChange {
    pub name: String,
    pub before: Option<Rule>,
    pub after: Option<Rule>,
}

/// The order of rules doesn't count.
pub fn rule_changes(before: &[Rule], after: &[Rule]) -> Vec<RuleChange> {
    let find = |rules: &[Rule], name: &str| rules.iter().find(|rule| rule.name == name).cloned();
    let removed = before.iter().filter(|rule| find(after, &rule.name).is_none());
    let change = |Rule { name, .. }: &Rule| RuleChange {
        name: name.clone(),
        before: find(before, name),
        after: find(after, name),
    };
    after.iter().chain(removed).map(change).filter(|it| it.before != it.after).collect()
}
