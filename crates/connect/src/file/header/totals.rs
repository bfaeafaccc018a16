//! Telling a row of totals from a row about something that is called "Total".

use super::{
    Row,
    find::{holds_values, is_value},
    is_blank,
};

const LABELS: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "合计",
    "总计",
    "小计",
    "合計",
    "總計",
];

/// What the first rows hold in each field.
#[derive(Debug, Clone)]
pub(super) struct Totals(Vec<Seen>);

#[derive(Debug, Clone)]
struct Seen {
    holds_values: bool,
    is_always_filled: bool,
    sum: f64,
}

impl Totals {
    /// `None` if there are too few rows to sum up, or if such labels are usual among them.
    pub fn learn(data: &[&Row], fields: usize) -> Option<Self> {
        let (labelled, rows): (Vec<&Row>, Vec<&Row>) =
            data.iter().partition(|row| label_at(row).is_some());
        let seen = |field: usize| {
            let texts = || rows.iter().filter_map(|row| row.get(field));
            Seen {
                holds_values: holds_values(&rows, field),
                is_always_filled: !texts().any(|text| is_blank(text)),
                sum: texts().filter_map(|text| number(text)).sum(),
            }
        };
        (fields > 1 && rows.len() > 1 && labelled.len() < 3)
            .then(|| Self((0..fields).map(seen).collect()))
    }

    pub fn are_in(&self, row: &[String]) -> bool {
        let Some(at) = label_at(row) else { return false };
        let others = || row.iter().zip(&self.0).skip(at + 1);
        // The first rows may be only a part of what was summed up.
        let reaches_sum = |(text, seen): (&String, &Seen)| {
            seen.holds_values
                && seen.sum != 0.0
                && number(text).is_some_and(|total| total / seen.sum > 1.0 - 1e-9)
        };
        others().all(|(text, _)| is_blank(text) || is_value(text))
            && others().any(|(text, _)| is_value(text))
            && (self.0.get(at).is_some_and(|seen| seen.holds_values)
                || row
                    .iter()
                    .zip(&self.0)
                    .any(|(text, seen)| seen.is_always_filled && is_blank(text))
                || others().any(reaches_sum))
    }
}

#[inline]
pub(super) fn is_label(text: &str) -> bool {
    let text = text.strip_suffix(':').unwrap_or(text);
    !text.starts_with(|first: char| first.is_ascii_digit())
        && LABELS.iter().any(|label| label.eq_ignore_ascii_case(text))
}

fn label_at(row: &[String]) -> Option<usize> {
    row.iter().position(|text| !is_blank(text)).filter(|at| is_label(row[*at].trim()))
}

/// Near enough to compare sums: the last comma or point is taken for the decimal mark.
fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    text.parse().ok().or_else(|| {
        let (whole, decimals) = text.rsplit_once([',', '.'])?;
        format!("{}.{decimals}", whole.replace([',', '.', ' ', '\u{a0}'], "")).parse().ok()
    })
}
