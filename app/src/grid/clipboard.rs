//! Cells as text that a spreadsheet takes for what they are.

use std::{borrow::Cow, ops::Range};

use headrace_api::{
    query::{ResultColumn, ValueKind},
    spreadsheet::{guarded, holds_number},
};

use super::Row;

/// Lines of tab-separated fields, in which NULL is nothing and the empty string is `""`.
pub fn range_text(
    columns: &[ResultColumn],
    chosen: Range<usize>,
    rows: &[&Row],
    with_names: bool,
) -> String {
    let names = with_names.then(|| {
        let names = columns[chosen.clone()].iter().map(|column| quoted(guarded(&column.name)));
        names.collect::<Vec<_>>().join("\t")
    });
    let line = |row: &&Row| {
        let field = |at: usize| Some(quoted(kept(&columns[at], row.get(at)?.as_ref()?)));
        chosen.clone().map(|at| field(at).unwrap_or_default()).collect::<Vec<_>>().join("\t")
    };
    names.into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>().join("\n")
}

/// One value is mostly pasted into SQL, so it stays as it is unless it would run as a formula.
pub fn cell_text<'a>(column: &ResultColumn, value: &'a str) -> Cow<'a, str> {
    let runs = |line: &str| line.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    if column.kind != ValueKind::Number && value.split(['\t', '\r', '\n']).any(runs) {
        return quoted(guarded(value));
    }
    value.into()
}

fn kept<'a>(column: &ResultColumn, value: &'a str) -> Cow<'a, str> {
    let is_text = match column.kind {
        ValueKind::Number => {
            !["FLOAT", "DOUBLE"].contains(&&*column.type_name) && !holds_number(value)
        }
        ValueKind::Boolean => false,
        ValueKind::Text | ValueKind::Nested => !column.is_time(),
    };
    if is_text { guarded(value) } else { value.into() }
}

fn quoted(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.is_empty() || text.contains(['\t', '\n', '\r', '"']) {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(name: &str, type_name: &str, kind: ValueKind) -> ResultColumn {
        ResultColumn { name: name.into(), type_name: type_name.into(), kind, masked: false }
    }

    #[test]
    fn a_copied_range_keeps_its_shape_and_its_text() {
        let columns =
            [column("=a", "STRING", ValueKind::Text), column("n", "BIGINT", ValueKind::Number)];
        let rows = [
            [Some("a\tb"), None],
            [Some("say \"hi\"\n"), Some("-7")],
            [Some("=1+1"), Some("9007199254740993")],
            [Some(""), Some("0")],
        ]
        .map(|row| row.map(|value| value.map(String::from)).to_vec());
        assert_eq!(
            range_text(&columns, 0..2, &rows.each_ref(), true),
            "'=a\tn\n\"a\tb\"\t\n\"say \"\"hi\"\"\n\"\t-7\n'=1+1\t'9007199254740993\n\"\"\t0"
        );
        let alone = ["007", "=1+1", "a\t=1"].map(|value| cell_text(&columns[0], value));
        assert_eq!(alone, ["007", "'=1+1", "\"a\t=1\""]);
    }
}
