//! Names that a job has and its table lacks.

use headrace_api::{Problem, ProblemKind};

pub fn no_column<'a>(table: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Problem {
    Problem::new(ProblemKind::NotFound, format!("The table `{table}` has no column `{name}`."))
        .fix("Choose one of its columns. If it was dropped or renamed, update the mapping.")
        .suggest(name, known)
}
