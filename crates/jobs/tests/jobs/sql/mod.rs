//! SQL scripts and table rewrites.
//!
//! A file in `cases` is run from top to bottom. Each case is a script, followed by what its last
//! statement gives: `> row` for each row, `: name TYPE | …` for its columns, `! text` for part of
//! its error, or nothing if it only has to succeed. `(none)` stands for no rows, `#` starts a
//! remark, and a blank line ends the case.

mod limits;
mod rewrite;
mod storage;

use crate::warehouse::{self, Warehouse};

fn check(cases: &str) {
    let warehouse = Warehouse::new();
    let failures: Vec<String> =
        cases.split("\n\n").filter_map(|case| failure(&warehouse, case)).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

fn failure(warehouse: &Warehouse, case: &str) -> Option<String> {
    let marked = |mark| case.lines().filter_map(move |line| line.strip_prefix(mark));
    let is_sql = |line: &&str| !["# ", "> ", ": ", "! "].iter().any(|mark| line.starts_with(mark));
    let script = case.lines().filter(is_sql).collect::<Vec<_>>().join("\n");
    let (holds, got) = match warehouse.sql(&script) {
        Ok(answer) => {
            let columns =
                answer.result.columns.iter().map(|c| format!("{} {}", c.name, c.type_name));
            let columns = columns.collect::<Vec<_>>().join(" | ");
            let rows = Some(answer.lines())
                .filter(|rows| !rows.is_empty())
                .unwrap_or(vec!["(none)".into()]);
            let holds = marked("! ").count() == 0
                && marked(": ").all(|expected| expected == columns)
                && (marked("> ").count() == 0 || marked("> ").eq(&rows));
            (holds, format!("{columns}\n{}", rows.join("\n")))
        }
        Err(problem) => {
            let got = format!("{problem} [{}]", problem.row_data.as_deref().unwrap_or_default());
            (marked("! ").count() > 0 && marked("! ").all(|part| got.contains(part)), got)
        }
    };
    (!holds).then(|| format!("{case}\n--- but got\n{got}"))
}

macro_rules! case_files {
    ($($name:ident),+) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("cases/", stringify!($name), ".txt")));
        }
    )+};
}

case_files!(syntax, arithmetic, comparison, functions, queries, writes, refusals);
