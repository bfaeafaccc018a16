//! Printing what a precheck has found.

use headrace_api::{
    Problem, Result,
    stream::{StreamCheck, Verdict},
    words::count,
};

use crate::cli::{
    output::{note, result},
    rows::{Cell, Format},
};

/// All of them, as a command's result.
pub fn print(format: Format, checks: &[StreamCheck]) -> Result<()> {
    if format == Format::Table {
        return checks.iter().try_for_each(|check| result(&lines(check)));
    }
    format.rows(checks, |check| {
        [
            Cell::text("verdict", check.verdict),
            Cell::text("check", &check.name),
            Cell::optional("table", check.table.as_ref()),
            Cell::text("detail", &check.detail),
            Cell::optional("fix", check.fix.as_ref()),
            Cell::optional("statement", check.statement.as_ref()),
        ]
    })
}

/// The warnings and the failures, as messages.
pub fn note_findings(checks: &[StreamCheck]) {
    checks.iter().filter(|check| check.verdict != Verdict::Passed).map(lines).for_each(note);
}

pub fn require_none_failed(checks: &[StreamCheck]) -> Result<()> {
    match checks.iter().filter(|check| check.verdict == Verdict::Failed).count() {
        0 => Ok(()),
        failed => Err(Problem::invalid(format!(
            "The precheck has {}. Nothing was changed.",
            count(failed as u64, "failure")
        ))),
    }
}

fn lines(StreamCheck { name, table, verdict, detail, fix, statement }: &StreamCheck) -> String {
    let table = table.as_ref().map(|table| format!(" of {table}")).unwrap_or_default();
    let first = format!("{:8} {name}{table}: {detail}", verdict.as_str());
    let rest = fix.iter().chain(statement).flat_map(|text| text.lines());
    rest.fold(first, |text, line| format!("{text}\n{:8} {line}", ""))
}
