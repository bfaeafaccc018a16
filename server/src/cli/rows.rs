//! Rows as a table, CSV or JSON, a page at a time.

use clap::ValueEnum;
use console::measure_text_width;
use headrace_api::{
    Result, Timestamp,
    query::{ResultColumn, ValueKind},
};
use headrace_warehouse::export::{Dialect, Layout};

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
    /// Absent for a table.
    layout: Option<Layout>,
    columns: Vec<ResultColumn>,
    /// What a table shows for a missing value.
    null: &'static str,
    /// A table's columns widen when a later page needs it.
    widths: Vec<usize>,
    rows: u64,
}

impl Printer {
    pub fn new(format: Format, columns: impl IntoIterator<Item = (String, ValueKind)>) -> Self {
        let column =
            |(name, kind)| ResultColumn { name, type_name: String::new(), kind, masked: false };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        let layout = match format {
            Format::Table => None,
            Format::Csv => Some(Layout::new(Dialect::Csv, &columns)),
            Format::Json => Some(Layout::new(Dialect::Json, &columns)),
        };
        Self { layout, widths: vec![0; columns.len()], columns, null: "NULL", rows: 0 }
    }

    /// The text of the next rows.
    pub fn page(&mut self, rows: &[Row]) -> String {
        if rows.is_empty() { String::new() } else { self.lines(rows) }
    }

    /// The text that follows the last page.
    pub fn finish(mut self) -> String {
        self.lines(&[]) + self.layout.map_or("", |layout| layout.end(self.rows))
    }

    fn lines(&mut self, rows: &[Row]) -> String {
        let before = self.rows;
        self.rows += rows.len() as u64;
        let Some(layout) = &self.layout else {
            let names = self.columns.iter().map(|column| Some(column.name.clone()));
            return self.table((before == 0).then(|| names.collect()), rows);
        };
        let mut text = if before == 0 { layout.start() } else { String::new() };
        for (row, number) in rows.iter().zip(before..) {
            for (column, value) in row.iter().enumerate() {
                layout.push(&mut text, number, column, value.as_deref());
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
                text.extend(match (self.columns[index].kind, is_last) {
                    (ValueKind::Number, true) => [&padding, cell, "\n"],
                    (ValueKind::Number, false) => [&padding, cell, "  "],
                    (_, true) => [cell, "", "\n"],
                    (_, false) => [cell, &padding, "  "],
                });
            }
        }
        text
    }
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
    /// Prints a row for each item, or says that there are none.
    pub fn list<T, const N: usize>(
        self,
        items: &[T],
        cells: impl Fn(&T) -> [Cell; N],
    ) -> Result<()> {
        if items.is_empty() {
            output::note("There are none.");
        }
        self.rows(items, cells)
    }

    /// With no items, only JSON prints anything.
    pub fn rows<T, const N: usize>(
        self,
        items: &[T],
        cells: impl Fn(&T) -> [Cell; N],
    ) -> Result<()> {
        let Some(first) = items.first() else {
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
