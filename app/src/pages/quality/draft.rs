//! A rule as it is typed. Every kind's fields are kept, so changing the kind loses nothing.

use std::str::FromStr;

use headrace_api::{
    Problem, Result,
    quality::{Measure, Rule, RuleKind, Strength, Test},
};

#[derive(Clone, PartialEq)]
pub struct Draft {
    pub name: String,
    pub kind: RuleKind,
    pub strength: Strength,
    pub tolerance: String,
    pub column: String,
    pub columns: Vec<String>,
    pub min: String,
    pub max: String,
    /// One on each line.
    pub values: String,
    pub accepts_empty: bool,
    pub pattern: String,
    pub table: String,
    pub table_columns: Vec<String>,
    pub measure: Measure,
    pub days: String,
    pub average: bool,
    pub max_drop: String,
    pub max_rise: String,
    pub query: String,
}

impl Draft {
    pub fn blank() -> Self {
        Self {
            name: String::new(),
            kind: RuleKind::NotNull,
            strength: Strength::Strong,
            tolerance: String::new(),
            column: String::new(),
            columns: Vec::new(),
            min: String::new(),
            max: String::new(),
            values: String::new(),
            accepts_empty: false,
            pattern: String::new(),
            table: String::new(),
            table_columns: Vec::new(),
            measure: Measure::Rows,
            days: "1".into(),
            average: false,
            max_drop: String::new(),
            max_rise: String::new(),
            query: String::new(),
        }
    }

    pub fn of(Rule { name, strength, test, tolerance }: Rule) -> Self {
        let columns = test.columns().to_vec();
        let (kind, column) = (test.kind(), columns.first().cloned().unwrap_or_default());
        let tolerance = typed(tolerance);
        let draft = Self { name, kind, strength, tolerance, column, columns, ..Self::blank() };
        match test {
            Test::NotNull { .. } | Test::Unique { .. } => draft,
            Test::RowCount { min, max } => Self { min: typed(min), max: typed(max), ..draft },
            Test::Range { min, max, .. } => Self { min: typed(min), max: typed(max), ..draft },
            Test::AcceptedValues { mut values, .. } => {
                let accepts_empty = values.iter().any(String::is_empty);
                values.retain(|value| !value.is_empty());
                Self { values: values.join("\n"), accepts_empty, ..draft }
            }
            Test::Pattern { pattern, .. } => Self { pattern, ..draft },
            Test::Reference { table, table_columns, .. } => Self { table, table_columns, ..draft },
            Test::Change { measure, days, average, max_drop, max_rise, .. } => {
                let (max_drop, max_rise) = (typed(max_drop), typed(max_rise));
                Self { measure, days: days.to_string(), average, max_drop, max_rise, ..draft }
            }
            Test::Sql { query, min, max } => {
                Self { query, min: typed(min), max: typed(max), ..draft }
            }
        }
    }

    /// For a rule that is given no name, such as `id_not_null`.
    pub fn usual_name(&self) -> String {
        let columns = match self.kind {
            RuleKind::RowCount | RuleKind::Sql => String::new(),
            RuleKind::Change if self.measure == Measure::Rows => "rows".into(),
            RuleKind::Unique | RuleKind::Reference => self.columns.join("_"),
            _ => self.column.clone(),
        };
        let kind = self.kind.as_str().replace('-', "_");
        if columns.is_empty() { kind } else { format!("{columns}_{kind}") }
    }

    /// The server checks what the values mean.
    pub fn rule(&self) -> Result<Rule> {
        let name = given(&self.name).unwrap_or_else(|| self.usual_name());
        let tolerance = match self.kind.counts_offenders() {
            true => fraction(&self.tolerance, "tolerance")?,
            false => None,
        };
        Ok(Rule { name, strength: self.strength, test: self.test()?, tolerance })
    }

    fn test(&self) -> Result<Test> {
        let Self { min, max, .. } = self;
        let column = || {
            given(&self.column).ok_or_else(|| Problem::invalid("Choose a column.").field("column"))
        };
        Ok(match self.kind {
            RuleKind::RowCount => {
                Test::RowCount { min: whole(min, "min")?, max: whole(max, "max")? }
            }
            RuleKind::NotNull => Test::NotNull { column: column()? },
            RuleKind::Unique => Test::Unique { columns: self.columns.clone() },
            RuleKind::Range => Test::Range { column: column()?, min: given(min), max: given(max) },
            RuleKind::AcceptedValues => {
                let lines = self.values.lines().filter(|line| !line.is_empty());
                let values = lines.chain(self.accepts_empty.then_some("")).map(String::from);
                Test::AcceptedValues { column: column()?, values: values.collect() }
            }
            RuleKind::Pattern => Test::Pattern { column: column()?, pattern: self.pattern.clone() },
            RuleKind::Reference => Test::Reference {
                columns: self.columns.clone(),
                table: self.table.clone(),
                table_columns: self.table_columns.clone(),
            },
            RuleKind::Change => Test::Change {
                measure: self.measure,
                column: (self.measure != Measure::Rows).then(column).transpose()?,
                days: whole(&self.days, "days")?.unwrap_or(1),
                average: self.average,
                max_drop: fraction(&self.max_drop, "max_drop")?,
                max_rise: fraction(&self.max_rise, "max_rise")?,
            },
            RuleKind::Sql => Test::Sql {
                query: self.query.clone(),
                min: fraction(min, "min")?,
                max: fraction(max, "max")?,
            },
        })
    }
}

fn typed(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn whole<T: FromStr>(text: &str, field: &str) -> Result<Option<T>> {
    let refusal = |_| Problem::invalid("Give a whole number, such as 100.").field(field);
    given(text).map(|text| text.parse().map_err(refusal)).transpose()
}

/// JSON would carry NaN and the infinities as no bound at all.
fn fraction(text: &str, field: &str) -> Result<Option<f64>> {
    let read = |text: String| text.parse().ok().filter(|number: &f64| number.is_finite());
    let refusal = || Problem::invalid("Give a number, such as 2.5.").field(field);
    given(text).map(|text| read(text).ok_or_else(refusal)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_rule_comes_out_of_the_form_as_it_went_in() {
        let rules = r#"[
            {"name": "a", "kind": "row-count", "min": 1},
            {"name": "a", "kind": "not-null", "column": "x", "tolerance": 0.5},
            {"name": "a", "kind": "unique", "columns": ["y", "x"], "strength": "weak"},
            {"name": "a", "kind": "range", "column": "x", "max": "2027-01-01"},
            {"name": "a", "kind": "accepted-values", "column": "x", "values": [" b", "c", ""]},
            {"name": "a", "kind": "pattern", "column": "x", "pattern": "a+ "},
            {"name": "a", "kind": "reference", "columns": ["x"], "table": "t", "table_columns": ["y"]},
            {"name": "a", "kind": "change", "measure": "sum", "column": "x", "days": 7, "max_drop": 5},
            {"name": "a", "kind": "sql", "query": "SELECT 1", "max": -0.25}
        ]"#;
        for rule in serde_json::from_str::<Vec<Rule>>(rules).unwrap() {
            assert_eq!(Draft::of(rule.clone()).rule().unwrap(), rule);
        }
    }
}
