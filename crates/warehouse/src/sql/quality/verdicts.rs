//! From measures to a rule's verdict, and the sentence that tells of it.

use headrace_api::{
    job::RuleFinding,
    quality::{Rule, Test, Verdict},
    words::{count, grouped},
};

pub(super) fn finding(verdict: Verdict, value: Option<f64>, summary: String) -> RuleFinding {
    let (measures, tables_read, columns, offenders) = Default::default();
    let value = value.filter(|value| value.is_finite());
    RuleFinding { verdict, value, summary, measures, tables_read, columns, offenders }
}

pub(super) fn failed_if(fails: bool) -> Verdict {
    if fails { Verdict::Failed } else { Verdict::Passed }
}

fn failing_parts(failing: usize, all: usize) -> String {
    match (failing, all) {
        (0, _) | (_, 1) => String::new(),
        _ => format!(
            " It fails in {} of {}.",
            grouped(failing as u64),
            count(all as u64, "partition")
        ),
    }
}

/// A write that names no partition and has no rows counts as one empty partition.
pub(super) fn row_count(min: Option<u64>, max: Option<u64>, rows: &[u64]) -> RuleFinding {
    let rows = if rows.is_empty() { &[0] } else { rows };
    let allowed = min.unwrap_or(0)..=max.unwrap_or(u64::MAX);
    let failing = Vec::from_iter(rows.iter().filter(|rows| !allowed.contains(rows)));
    let all: u64 = rows.iter().sum();
    let summary = match failing.first() {
        Some(&&first) if rows.len() > 1 => format!("A partition has {}.", count(first, "row")),
        _ => format!("It has {}.", count(all, "row")),
    };
    let summary = summary + &failing_parts(failing.len(), rows.len());
    finding(failed_if(!failing.is_empty()), Some(all as f64), summary)
}

/// Both lists have a number for each partition.
pub(super) fn offenders(rule: &Rule, offending: &[u64], rows: &[u64]) -> RuleFinding {
    let tolerated = |rows: u64| rows as f64 * rule.tolerance.unwrap_or(0.0);
    let pairs = offending.iter().zip(rows);
    let failing = pairs.filter(|&(&bad, &rows)| bad as f64 * 100.0 > tolerated(rows)).count();
    let (bad, all) = (offending.iter().sum::<u64>(), count(rows.iter().sum(), "row"));
    let fault = match &rule.test {
        Test::NotNull { .. } => "NULL",
        Test::Unique { .. } => "the key of an earlier row",
        Test::Range { .. } => "a value out of range",
        Test::Pattern { .. } => "a value that doesn't match",
        Test::Reference { .. } => "a key that the other table lacks",
        _ => "a value that is not accepted",
    };
    let summary = match bad {
        0 => format!("None of {all} has {fault}."),
        1 => format!("1 of {all} has {fault}."),
        _ => format!("{} of {all} have {fault}.", grouped(bad)),
    };
    finding(failed_if(failing > 0), Some(bad as f64), summary + &failing_parts(failing, rows.len()))
}

/// Each pair is a partition's measure, now and before.
pub(super) fn change(
    pairs: &[(Option<f64>, Option<f64>)],
    max_drop: Option<f64>,
    max_rise: Option<f64>,
) -> RuleFinding {
    let compared = Vec::from_iter(pairs.iter().filter_map(|&(now, before)| now.zip(before)));
    let is_within = |limit: Option<f64>, moved: f64, before: f64| {
        limit.is_none_or(|percent| moved * 100.0 <= percent * before.abs())
    };
    let passes = |&(now, before): &(f64, f64)| {
        is_within(max_drop, before - now, before) && is_within(max_rise, now - before, before)
    };
    let failing = Vec::from_iter(compared.iter().filter(|pair| !passes(pair)));
    let found = match failing.first().copied().or(compared.last()) {
        None => {
            let now = pairs.last().and_then(|(now, _)| *now);
            finding(Verdict::Skipped, now, "There is no earlier day to compare with.".into())
        }
        Some(&(now, before)) => {
            let percent = (now - before) / before.abs() * 100.0;
            let moved =
                if percent.is_finite() { format!(" ({percent:+.1}%)") } else { String::new() };
            let parts = failing_parts(failing.len(), pairs.len());
            let summary =
                format!("It is {}, and was {}{moved}.{parts}", number(now), number(before));
            finding(failed_if(!failing.is_empty()), Some(now), summary)
        }
    };
    let measures = pairs.iter().map(|(now, _)| now.filter(|now| now.is_finite())).collect();
    RuleFinding { measures, ..found }
}

/// Without the noise in the last digits of a sum.
pub(super) fn number(value: f64) -> String {
    if value.fract() == 0.0 && (0.0..1e15).contains(&value) {
        return grouped(value as u64);
    }
    format!("{value:.11e}").parse().unwrap_or(value).to_string()
}
