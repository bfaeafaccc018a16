//! Rows as a table, CSV or JSON, a page at a time.

use std::collections::HashSet;

use clap::ValueEnum;
use console::measure_text_width;
use headrace_api::{Result, Timestamp, query::ValueKind};

use super::output::{self, harmless};

/// One long value doesn't pad its whole column beyond this. It is still printed whole.
const MAX_PADDED_WIDTH: usize = 120;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// `None` is NULL.
pub type Row = Vec<Option<String>>;

pub struct Printer {
    format: Format,
    names: Vec<String>,
    kinds: Vec<ValueKind>,
    /// What a table shows for a missing value.
    null: &'static str,
    /// A table's columns widen when a later page needs it.
    widths: Vec<usize>,
    started: bool,
}

impl Printer {
    pub fn new(format: Format, columns: impl IntoIterator<Item = (String, ValueKind)>) -> Self {
        let (mut names, kinds): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        if format == Format::Json {
            names = distinct(&names).iter().map(|name| json_string(name)).collect();
        }
        Self { format, widths: vec![0; names.len()], names, kinds, null: "NULL", started: false }
    }

    /// The text of the next rows.
    pub fn page(&mut self, rows: &[Row]) -> String {
        if rows.is_empty() { String::new() } else { self.lines(rows) }
    }

    /// The text that follows the last page.
    pub fn finish(mut self) -> String {
        match (self.format, self.started) {
            (Format::Json, true) => "\n]\n".into(),
            (Format::Json, false) => "[]\n".into(),
            _ => self.lines(&[]),
        }
    }

    fn lines(&mut self, rows: &[Row]) -> String {
        let is_first = !std::mem::replace(&mut self.started, true);
        let header: Option<Row> = is_first.then(|| self.names.iter().cloned().map(Some).collect());
        let mut text = String::new();
        match self.format {
            Format::Table => return self.table(header, rows),
            Format::Csv => header.iter().chain(rows).for_each(|row| push_csv_line(&mut text, row)),
            Format::Json => {
                for (index, row) in rows.iter().enumerate() {
                    text += if is_first && index == 0 { "[\n" } else { ",\n" };
                    self.push_json_object(&mut text, row);
                }
            }
        }
        text
    }

    fn table(&mut self, header: Option<Row>, rows: &[Row]) -> String {
        let show = |value: &Option<String>| harmless(value.as_deref().unwrap_or(self.null));
        let mut lines: Vec<Vec<String>> =
            header.iter().chain(rows).map(|row| row.iter().map(show).collect()).collect();
        for (index, cell) in lines.iter().flat_map(|line| line.iter().enumerate()) {
            let needed = measure_text_width(cell).min(MAX_PADDED_WIDTH);
            self.widths[index] = self.widths[index].max(needed);
        }
        if header.is_some() {
            lines.insert(1, self.widths.iter().map(|&width| "─".repeat(width)).collect());
        }
        let mut text = String::new();
        for line in &lines {
            for (index, cell) in line.iter().enumerate() {
                let padding =
                    " ".repeat(self.widths[index].saturating_sub(measure_text_width(cell)));
                let is_last = index + 1 == line.len();
                text.extend(match (self.kinds[index], is_last) {
                    (ValueKind::Number, true) => [&padding, cell, "\n"],
                    (ValueKind::Number, false) => [&padding, cell, "  "],
                    (_, true) => [cell, "", "\n"],
                    (_, false) => [cell, &padding, "  "],
                });
            }
        }
        text
    }

    fn push_json_object(&self, text: &mut String, row: &Row) {
        for (index, value) in row.iter().enumerate() {
            text.extend([if index == 0 { "{" } else { "," }, &self.names[index], ":"]);
            match (self.kinds[index], value) {
                (_, None) => *text += "null",
                (ValueKind::Boolean, Some(flag)) => *text += flag,
                // JSON has no NaN or Infinity, so those are strings.
                (ValueKind::Number, Some(number)) if number.ends_with(char::is_numeric) => {
                    *text += number
                }
                (_, Some(other)) => *text += &json_string(other),
            }
        }
        text.push('}');
    }
}

/// Quotes the empty string, which keeps it apart from NULL.
fn push_csv_line(text: &mut String, row: &Row) {
    let is_special = |byte| matches!(byte, b',' | b'"' | b'\r' | b'\n');
    for (index, value) in row.iter().enumerate() {
        text.extend((index > 0).then_some(','));
        match value {
            Some(field) if field.is_empty() || field.bytes().any(is_special) => {
                text.extend(["\"", &field.replace('"', "\"\""), "\""]);
            }
            plain => text.extend(plain.as_deref()),
        }
    }
    text.push('\n');
}

fn json_string(text: &str) -> String {
    serde_json::to_string(text).expect("text is JSON")
}

/// Numbers a repeated name, since JSON readers keep one value for each key.
fn distinct(names: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut numbered = |name: &str| {
        let mut candidates = (2..).map(|number| format!("{name}_{number}"));
        candidates.find(|candidate| taken.insert(candidate.clone())).expect("numbers don't run out")
    };
    names.iter().map(|name| if seen.insert(name) { name.clone() } else { numbered(name) }).collect()
}

/// One named value of something that a command lists.
pub struct Cell(&'static str, ValueKind, Option<String>);

impl Cell {
    pub fn text(name: &'static str, value: impl ToString) -> Self {
        Self::optional(name, Some(value))
    }

    pub fn optional(name: &'static str, value: Option<impl ToString>) -> Self {
        Self(name, ValueKind::Text, value.map(|value| value.to_string()))
    }

    pub fn list(name: &'static str, values: &[impl ToString]) -> Self {
        Self::text(name, values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }

    pub fn time(name: &'static str, at: impl Into<Option<Timestamp>>) -> Self {
        Self::optional(name, at.into().map(output::time))
    }

    pub fn number(name: &'static str, value: impl Into<Option<u64>>) -> Self {
        Self(name, ValueKind::Number, value.into().map(|number| number.to_string()))
    }

    pub fn flag(name: &'static str, value: bool) -> Self {
        Self(name, ValueKind::Boolean, Some(value.to_string()))
    }
}

impl Format {
    /// Prints a row for each item. With no items, only JSON prints anything.
    pub fn list<T, const N: usize>(
        self,
        items: &[T],
        cells: impl Fn(&T) -> [Cell; N],
    ) -> Result<()> {
        let Some(first) = items.first() else {
            output::note("There are none.");
            return if self == Self::Json { output::result("[]") } else { Ok(()) };
        };
        let columns = cells(first).map(|Cell(name, kind, _)| (name.to_owned(), kind));
        let row = |item| cells(item).map(|Cell(.., value)| value).into();
        let mut printer = Printer { null: "-", ..Printer::new(self, columns) };
        let page = printer.page(&items.iter().map(row).collect::<Vec<Row>>());
        output::write(&(page + &printer.finish())).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use ValueKind::{Boolean, Number, Text};

    use super::*;

    /// Prints each row as a page of its own.
    fn printed<const N: usize>(
        format: Format,
        columns: [(&str, ValueKind); N],
        rows: &[[Option<&str>; N]],
    ) -> String {
        let mut printer = Printer::new(format, columns.map(|(name, kind)| (name.into(), kind)));
        let pages = rows.iter().map(|row| printer.page(&[row.map(|v| v.map(Into::into)).into()]));
        pages.collect::<String>() + &printer.finish()
    }

    #[test]
    fn json_keeps_every_digit_and_every_column() {
        let columns = [("n", Number), ("n", Boolean), ("n_2", Text)];
        let rows = [
            [Some("9007199254740993.10"), Some("true"), Some("1")],
            [Some("-Infinity"), None, Some("\"\n")],
        ];
        let expected = r#"[
{"n":9007199254740993.10,"n_3":true,"n_2":"1"},
{"n":"-Infinity","n_3":null,"n_2":"\"\n"}
]
"#;
        assert_eq!(printed(Format::Json, columns, &rows), expected);
        assert_eq!(printed(Format::Json, columns, &[]), "[]\n");
    }

    #[test]
    fn csv_keeps_null_apart_from_the_empty_string() {
        let columns = [("a", Text), ("b,c", Text)];
        let rows = [[None, Some("")], [Some("say \"hi\""), Some("x\ny")]];
        let expected = "a,\"b,c\"\n,\"\"\n\"say \"\"hi\"\"\",\"x\ny\"\n";
        assert_eq!(printed(Format::Csv, columns, &rows), expected);
        assert_eq!(printed(Format::Csv, columns, &[]), "a,\"b,c\"\n");
    }

    #[test]
    fn a_table_lines_up_and_cannot_drive_the_terminal() {
        let columns = [("city", Text), ("people", Number), ("note", Text)];
        let rows = [[Some("東京"), Some("14"), None], [Some("a"), None, Some("\u{1b}[2J\r\n")]];
        let expected = r"city  people  note
────  ──────  ────
東京      14  NULL
a       NULL  \u{1b}[2J\r\n
";
        assert_eq!(printed(Format::Table, columns, &rows), expected);
    }
}
