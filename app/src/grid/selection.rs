//! The selected cells, and their text for the clipboard.

use std::{borrow::Cow, ops::RangeInclusive};

use super::Row;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    pub row: usize,
    pub column: usize,
}

impl Cell {
    /// Where a key leads in a grid whose last cell is `last`, with `page` rows in view.
    pub fn after_key(self, key: &str, with_mod: bool, page: usize, last: Self) -> Option<Self> {
        let Self { row, column } = self;
        let step = if with_mod { usize::MAX } else { 1 };
        let (row, column) = match key {
            "ArrowUp" => (row.saturating_sub(step), column),
            "ArrowDown" => (row.saturating_add(step), column),
            "ArrowLeft" => (row, column.saturating_sub(step)),
            "ArrowRight" => (row, column.saturating_add(step)),
            "PageUp" => (row.saturating_sub(page), column),
            "PageDown" => (row + page, column),
            "Home" => (if with_mod { 0 } else { row }, 0),
            "End" => (if with_mod { last.row } else { row }, last.column),
            _ => return None,
        };
        Some(Self { row: row.min(last.row), column: column.min(last.column) })
    }
}

/// The rectangle between the cell where selecting began and the one that has the focus.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Selection {
    pub anchor: Cell,
    pub focus: Cell,
}

impl Selection {
    pub fn moved_to(self, focus: Cell, extend: bool) -> Self {
        Self { anchor: if extend { self.anchor } else { focus }, focus }
    }

    fn rows(self) -> RangeInclusive<usize> {
        self.anchor.row.min(self.focus.row)..=self.anchor.row.max(self.focus.row)
    }

    fn columns(self) -> RangeInclusive<usize> {
        self.anchor.column.min(self.focus.column)..=self.anchor.column.max(self.focus.column)
    }

    pub fn contains(self, cell: Cell) -> bool {
        self.rows().contains(&cell.row) && self.columns().contains(&cell.column)
    }

    /// One cell as it is, and several as a spreadsheet reads them.
    pub fn text(self, rows: &[Row]) -> String {
        let rows = rows.get(self.rows()).unwrap_or_default();
        let mut lines = rows.iter().map(|row| row.get(self.columns()).unwrap_or_default());
        if self.anchor == self.focus {
            return lines.next().and_then(|line| line.first()?.clone()).unwrap_or_default();
        }
        tab_separated(lines)
    }
}

/// Lines of tab-separated fields, in which NULL is nothing and the empty string is `""`.
pub fn tab_separated<'a>(lines: impl Iterator<Item = &'a [Option<String>]>) -> String {
    let line =
        |values: &'a [Option<String>]| values.iter().map(field).collect::<Vec<_>>().join("\t");
    lines.map(line).collect::<Vec<_>>().join("\n")
}

fn field(value: &Option<String>) -> Cow<'_, str> {
    match value {
        None => "".into(),
        Some(text) if text.is_empty() || text.contains(['\t', '\n', '\r', '"']) => {
            format!("\"{}\"", text.replace('"', "\"\"")).into()
        }
        Some(text) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(row: usize, column: usize) -> Cell {
        Cell { row, column }
    }

    #[test]
    fn a_copied_range_keeps_its_shape_whatever_the_values_hold() {
        let rows = [[Some("a\tb"), None], [Some("say \"hi\"\n"), Some("")]]
            .map(|row| row.map(|value| value.map(String::from)).to_vec());
        let all = Selection { anchor: cell(1, 1), focus: cell(0, 0) };
        assert_eq!(all.text(&rows), "\"a\tb\"\t\n\"say \"\"hi\"\"\n\"\t\"\"");
        assert_eq!(Selection::default().text(&rows), "a\tb");
    }

    #[test]
    fn keys_stop_at_the_edges() {
        let after = |key, with_mod| cell(2, 1).after_key(key, with_mod, 10, cell(5, 3));
        assert_eq!(after("ArrowUp", false), Some(cell(1, 1)));
        assert_eq!(after("ArrowRight", true), Some(cell(2, 3)));
        assert_eq!(after("PageDown", false), Some(cell(5, 1)));
        assert_eq!(after("Home", true), Some(cell(0, 0)));
        assert_eq!(after("Tab", false), None);
    }
}
