//! The earlier days that a `change` rule compares with.
//!
//! A partition that a date names is compared with those of earlier dates, so a backfill is judged
//! as its own day would have been. Any other is compared with what was last published in it.

use chrono::{Datelike, Days, NaiveDate};
use headrace_api::{
    Result,
    job::{DataFile, EarlierDay, RuleFinding},
    quality::{Measure, Rule, Test},
    table::PartitionValues,
};
use serde::{Deserialize, Serialize};

use super::{
    orders::{Contents, present},
    stored::OF_TABLE,
};
use crate::{
    access::Scope,
    catalog::{Entry, partitions::Partitions},
    store::{Db, Json, now},
};

/// A measure to remember, once its rows are published.
#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    partition: PartitionValues,
    measure: String,
    day: i32,
    value: f64,
}

/// A `change` rule.
struct Comparison {
    measure: Measure,
    /// Such as `sum amount`.
    key: String,
    nearest: u32,
    farthest: u32,
}

impl Comparison {
    fn of(rule: &Rule) -> Option<Self> {
        let Test::Change { measure, ref column, days, average, .. } = rule.test else {
            return None;
        };
        let key = format!("{measure} {}", column.as_deref().unwrap_or_default());
        Some(Self { measure, key, nearest: if average { 1 } else { days }, farthest: days })
    }

    fn partitions(&self, values: &[String]) -> impl Iterator<Item = PartitionValues> {
        (self.nearest..=self.farthest).filter_map(move |days| days_before(values, days))
    }
}

/// The partition whose first date, such as `20270101`, `2027-01-01` or `2027010113`, is earlier.
fn days_before(values: &[String], days: u32) -> Option<PartitionValues> {
    let moved = |value: &str, (length, format): (usize, &str)| {
        let (start, rest) = value.split_at_checked(length)?;
        let date = NaiveDate::parse_from_str(start, format).ok()?;
        let is_plain =
            (1970..2200).contains(&date.year()) && date.format(format).to_string() == start;
        let earlier = date.checked_sub_days(Days::new(days.into())).filter(|_| is_plain)?;
        Some(format!("{}{rest}", earlier.format(format)))
    };
    values.iter().enumerate().find_map(|(level, value)| {
        let mut formats = [(10, "%Y-%m-%d"), (8, "%Y%m%d")].into_iter();
        let mut earlier = values.to_vec();
        earlier[level] = formats.find_map(|format| moved(value, format))?;
        Some(earlier)
    })
}

fn is_dated(values: &[String]) -> bool {
    days_before(values, 0).is_some()
}

fn today(scope: &Scope) -> i32 {
    now().with_timezone(&scope.timezone).num_days_from_ce()
}

/// For each of the partitions, in order.
pub(super) async fn days(
    db: &mut Db,
    scope: &Scope,
    table: &Entry,
    rules: &[Rule],
    contents: &Contents,
) -> Result<Vec<Vec<EarlierDay>>> {
    let compared =
        rules.iter().enumerate().filter_map(|(at, rule)| Some((at, Comparison::of(rule)?)));
    let compared = Vec::from_iter(compared);
    let mut wanted = Partitions::new();
    for (_, comparison) in &compared {
        wanted.extend(contents.keys().flat_map(|values| comparison.partitions(values)));
    }
    let stored = present(db, table, &wanted).await?;
    let mut all = Vec::new();
    for values in contents.keys() {
        let mut days = Vec::new();
        for (rule, comparison) in &compared {
            let known = |value| EarlierDay { rule: *rule, value: Some(value), files: Vec::new() };
            if !is_dated(values) {
                days.extend(
                    remembered(db, scope, table, values, comparison).await?.into_iter().map(known),
                );
            }
            for earlier in comparison.partitions(values) {
                let files: &[DataFile] = contents.get(&earlier).unwrap_or(&stored[&earlier]);
                days.extend((!files.is_empty()).then(|| match comparison.measure {
                    Measure::Rows => known(files.iter().map(|file| file.rows).sum::<u64>() as f64),
                    _ => EarlierDay { rule: *rule, value: None, files: files.to_vec() },
                }));
            }
        }
        all.push(days);
    }
    Ok(all)
}

/// A table that is not written every day is compared with the last day on which it was.
async fn remembered(
    db: &mut Db,
    scope: &Scope,
    table: &Entry,
    values: &[String],
    comparison: &Comparison,
) -> Result<Vec<f64>> {
    let today = i64::from(today(scope));
    let found = sql!(
        "SELECT day, value FROM quality_measures
         WHERE {OF_TABLE} AND partition_values = $4 AND measure = $5 AND day <= $6
         ORDER BY day DESC LIMIT $7",
        scope.id,
        table.env,
        table.definition.name,
        Json(values),
        comparison.key,
        today - i64::from(comparison.nearest),
        comparison.farthest - comparison.nearest + 1,
    );
    let found: Vec<(i64, f64)> =
        found.all(db, |row| Ok((row.get("day")?, row.json("value")?))).await?;
    let recent = found.iter().filter(|(day, _)| *day >= today - i64::from(comparison.farthest));
    Ok(found.iter().take(recent.count().max(1)).map(|(_, value)| *value).collect())
}

pub(super) fn readings(
    scope: &Scope,
    rules: &[Rule],
    parts: &[PartitionValues],
    findings: &[RuleFinding],
) -> Vec<Reading> {
    let mut readings = Vec::new();
    for (rule, finding) in rules.iter().zip(findings) {
        let Some(Comparison { key, .. }) = Comparison::of(rule) else { continue };
        let undated = parts.iter().zip(&finding.measures).filter(|(values, _)| !is_dated(values));
        readings.extend(undated.filter_map(|(values, value)| {
            let (partition, measure) = (values.clone(), key.clone());
            Some(Reading { partition, measure, day: today(scope), value: (*value)? })
        }));
    }
    readings
}

pub(super) async fn remember(db: &mut Db, table: &Entry, readings: &[Reading]) -> Result<()> {
    for Reading { partition, measure, day, value } in readings {
        sql!(
            "INSERT INTO quality_measures (workspace_id, env, table_name, partition_values, measure, day, value)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (workspace_id, env, table_name, partition_values, measure, day)
             DO UPDATE SET value = $7",
            table.workspace,
            table.env,
            table.definition.name,
            Json(partition),
            measure,
            day,
            Json(value),
        )
        .run(db)
        .await?;
    }
    Ok(())
}
