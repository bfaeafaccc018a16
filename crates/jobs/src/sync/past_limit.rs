//! What a job says when too many of its rows are dirty.

use headrace_api::{
    Problem,
    words::{count, grouped},
};

pub fn past_share(most: f64, dirty: u64, read: u64, first: Problem) -> Problem {
    let percent = (most * 1e8).round() / 1e6;
    let (dirty, read) = (grouped(dirty), count(read, "row"));
    past_limit(&format!("Dirty: {dirty} of {read}, and the limit is {percent}%. The first:"), first)
}

pub fn past_count(most: u64, last: Problem) -> Problem {
    if most > 0 {
        return past_limit(&format!("More than {} dirty. The last:", rows_are(most)), last);
    }
    let allow = "To set such rows aside instead, raise the dirty-row limit (in JSON `errorLimit`).";
    let fix = last.fix.as_ref().map_or(allow.into(), |fix| format!("{fix} {allow}"));
    last.fix(fix)
}

fn rows_are(rows: u64) -> String {
    format!("{} {}", count(rows, "row"), if rows == 1 { "is" } else { "are" })
}

fn past_limit(head: &str, example: Problem) -> Problem {
    Problem { message: format!("{head} {}", example.message), ..example }
        .fix("Look at the run's dirty rows and correct their cause, or raise the dirty-row limit.")
        .field("channel.dirty_limit")
}
