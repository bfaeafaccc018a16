//! Rules that a column profile speaks for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Measure, Rule, Strength, Test, form};
use crate::{
    explore::{ColumnProfile, TableProfile},
    names::MAX_NAME_CHARS,
    table::{ColumnType, TableDefinition},
    words::count,
};

const MAX_ACCEPTED: u64 = 12;
/// Values are taken for a closed list if each has this many rows on average.
const ROWS_FOR_EACH: u64 = 5;
/// How far below the truth an estimate of distinct values may be.
const ESTIMATE_ERROR: f64 = 0.03;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RuleSuggestion)]
pub struct Suggestion {
    pub rule: Rule,
    pub reason: String,
}

/// Leaves out what the `known` rules cover. A rule that rests on a guess is weak.
pub fn suggest(table: &TableDefinition, profile: &TableProfile, known: &[Rule]) -> Vec<Suggestion> {
    if profile.rows == 0 {
        return Vec::new();
    }
    let not_empty = Test::RowCount { min: Some(1), max: None };
    let steady = Test::Change {
        measure: Measure::Rows,
        column: None,
        days: 1,
        average: false,
        max_drop: Some(50.0),
        max_rise: None,
    };
    let mut found = vec![
        offer(
            "not_empty",
            Strength::Strong,
            not_empty,
            format!("It has {}.", count(profile.rows, "row")),
        ),
        offer(
            "steady_rows",
            Strength::Weak,
            steady,
            "A load that halves is often incomplete.".into(),
        ),
    ];
    for column in &profile.columns {
        if let Some(stored) = table.columns.iter().find(|it| it.name == column.name) {
            found.extend(for_column(column, stored.not_null, profile.rows).into_iter().flatten());
        }
    }
    let covers = |rule: &Rule, other: &Rule| {
        let is_like =
            rule.test.kind() == other.test.kind() && rule.test.columns() == other.test.columns();
        is_like || rule.name == other.name
    };
    found.retain(|it| !known.iter().any(|rule| covers(rule, &it.rule)));
    found
}

fn offer(name: &str, strength: Strength, test: Test, reason: String) -> Suggestion {
    let excess = name.chars().count().saturating_sub(MAX_NAME_CHARS);
    Suggestion {
        rule: Rule::new(String::from_iter(name.chars().skip(excess)), strength, test),
        reason,
    }
}

fn for_column(profile: &ColumnProfile, not_null: bool, rows: u64) -> [Option<Suggestion>; 4] {
    let ColumnProfile { name, column_type, nulls, distinct, min, histogram, .. } = profile;
    let (column, filled) = (|| name.clone(), rows.saturating_sub(*nulls));
    let named = |ending: &str| format!("{name}_{ending}");
    let is_text = form::is_text(column_type);
    let is_whole = column_type.integer_range().is_some();
    let is_fraction =
        matches!(column_type, ColumnType::Float | ColumnType::Double | ColumnType::Decimal { .. });

    let complete = (*nulls == 0 && !not_null).then(|| {
        let test = Test::NotNull { column: column() };
        offer(&named("not_null"), Strength::Strong, test, "No row has NULL.".into())
    });
    let (strength, reason, needed) = match profile.distinct_is_estimate {
        true => (Strength::Weak, "By estimate, no value repeats.", 1.0 - ESTIMATE_ERROR),
        false => (Strength::Strong, "No value repeats.", 1.0),
    };
    let is_key = (is_text || is_whole)
        && *nulls == 0
        && rows > 1
        && distinct.is_some_and(|distinct| distinct as f64 >= rows as f64 * needed);
    let unique = is_key.then(|| {
        offer(&named("unique"), strength, Test::Unique { columns: vec![column()] }, reason.into())
    });
    // The bars are the values only if they hold every row, and none was cut short.
    let is_list = is_text
        && distinct.is_some_and(|it| it <= MAX_ACCEPTED && it * ROWS_FOR_EACH <= filled)
        && histogram.iter().map(|bar| bar.rows).sum::<u64>() == filled
        && histogram.iter().all(|bar| bar.to.is_none() && !bar.from.ends_with('…'));
    let accepted = (is_list && filled > 0).then(|| {
        let mut values = Vec::from_iter(histogram.iter().map(|bar| bar.from.clone()));
        values.sort();
        let reason = format!("It has only {}.", count(values.len() as u64, "value"));
        let test = Test::AcceptedValues { column: column(), values };
        offer(&named("accepted"), Strength::Weak, test, reason)
    });
    let is_unsigned = min.as_ref().is_some_and(|least| !least.starts_with('-'));
    let range = ((is_whole || is_fraction) && is_unsigned && !is_key).then(|| {
        let test = Test::Range { column: column(), min: Some("0".into()), max: None };
        offer(&named("not_negative"), Strength::Weak, test, "No value is below 0.".into())
    });
    [complete, unique, accepted, range]
}
