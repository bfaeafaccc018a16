//! Regular expressions.

use datafusion::logical_expr::Expr;
use headrace_api::{
    Problem, Result,
    table::ColumnType::{self, BigInt},
};
use regex::{Captures, Regex};

use super::{Call, Function, function};
use crate::{
    sql::typing::{Output, Row},
    text::shortened,
};

const TEXT: ColumnType = ColumnType::String;

pub(super) const FUNCTIONS: &[Function] = &[
    function("rlike", 2..=2, |call| {
        search(call, &[TEXT], |row, regex| Ok(regex.is_match(row.text(0))))
    }),
    function("regexp_extract", 2..=3, |call| search(call, &[TEXT, TEXT, BigInt], extract)),
    function("regexp_replace", 3..=4, |call| search(call, &[TEXT, TEXT, TEXT, BigInt], replace)),
];

/// A function whose second argument is a pattern. A constant one is compiled once, now.
fn search<T: Output + 'static>(
    mut call: Call,
    kinds: &[ColumnType],
    apply: fn(&Row, &Regex) -> Result<T>,
) -> Result<Expr> {
    let args = call.rest_as(kinds)?;
    let constant = args[1].as_literal().and_then(|pattern| pattern.try_as_str()?);
    let mut latest = constant.map(compile).transpose()?;
    Ok(call.binder.per_row(call.name, args, move |row| {
        let regex = match &mut latest {
            Some(regex) if regex.as_str() == row.text(1) => regex,
            other => other.insert(compile(row.text(1))?),
        };
        apply(row, regex).map(Some)
    }))
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        // The lines before the last one quote the pattern, which may come from a row.
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::invalid(format!(
            "A regular expression can't be used: {}.",
            cause.trim_end_matches('.')
        ))
        .fix(r"Mind that a string needs each backslash doubled, as in '\\d'.")
        .row_data(shortened(pattern))
    })
}

fn extract(row: &Row, regex: &Regex) -> Result<String> {
    let group =
        usize::try_from(row.integer_or(2, 1)).ok().filter(|group| *group < regex.captures_len());
    let group = group.ok_or_else(|| {
        Problem::invalid("The pattern of `regexp_extract` lacks the group asked for.")
            .fix("Put brackets around the part to extract, or ask for group 0.")
    })?;
    Ok(regex
        .captures(row.text(0))
        .and_then(|found| found.get(group))
        .map_or("", |part| part.as_str())
        .into())
}

fn replace(row: &Row, regex: &Regex) -> Result<String> {
    let only = row.integer_or(3, 0);
    if only < 0 {
        return Err(Problem::invalid("`regexp_replace` can't replace a negative occurrence."));
    }
    let mut occurrence = 0;
    let replaced = regex.replace_all(row.text(0), |found: &Captures| {
        occurrence += 1;
        if only == 0 || only == occurrence {
            expand(row.text(2), found)
        } else {
            found[0].to_owned()
        }
    });
    Ok(replaced.into_owned())
}

/// Fills in `\1`. A `$` is only a dollar sign.
fn expand(template: &str, found: &Captures) -> String {
    let mut text = String::new();
    let mut chars = template.chars();
    while let Some(next) = chars.next() {
        let escaped = if next == '\\' { chars.next() } else { None };
        match escaped.and_then(|c| c.to_digit(10)) {
            Some(group) => text += found.get(group as usize).map_or("", |part| part.as_str()),
            None => text.push(escaped.unwrap_or(next)),
        }
    }
    text
}
