//! Where the grid's rows and columns are, in pixels.

use std::ops::Range;

use headrace_api::query::ResultColumn;

use super::Row;

/// These two are also in `style/grid.css`.
pub const ROW_HEIGHT: f64 = 28.0;
pub const HEADER_HEIGHT: f64 = 44.0;

pub const MIN_COLUMN_WIDTH: f64 = 64.0;
/// Of a character in the cells' fixed-width font, which some systems round up to whole pixels.
const CHAR_WIDTH: f64 = 8.0;
const CELL_PADDING: f64 = 26.0;
/// Enough for a DECIMAL(38) with its sign and point, so that no number is ever cut off.
const MAX_FITTED_CHARS: usize = 48;
pub const SAMPLED_ROWS: usize = 100;
/// Rows drawn beyond each edge, so that scrolling shows no gap.
const SPARE_ROWS: usize = 8;

/// The width of each column that shows its name and the first rows' values.
pub fn fitted_widths(columns: &[ResultColumn], rows: &[&Row]) -> Vec<f64> {
    let width = |(index, column): (usize, &ResultColumn)| {
        let values = rows.iter().filter_map(|row| row.get(index)?.as_deref());
        let texts = values.chain([column.name.as_str(), &column.type_name]);
        let least = if column.masked { "Masked ".len() + column.type_name.len() } else { 10 };
        text_width(texts.map(display_chars).max().unwrap_or(0).max(least))
    };
    columns.iter().enumerate().map(width).collect()
}

/// The width that the longest of a column's numbers needs.
pub fn number_width(rows: &[&Row], column: usize) -> f64 {
    let lengths = rows.iter().filter_map(|row| Some(row.get(column)?.as_ref()?.len()));
    text_width(lengths.max().unwrap_or(0))
}

/// The width of a cell that holds this many characters.
pub fn text_width(chars: usize) -> f64 {
    (chars.min(MAX_FITTED_CHARS) as f64 * CHAR_WIDTH + CELL_PADDING).ceil()
}

/// East Asian characters and emoji take the room of two.
fn display_chars(text: &str) -> usize {
    text.chars().take(MAX_FITTED_CHARS).map(|c| if c >= '\u{2E80}' { 2 } else { 1 }).sum()
}

/// The left edge of each column, then the right edge of the last.
pub fn edges(widths: &[f64]) -> Vec<f64> {
    let rights = widths.iter().scan(0.0, |edge, width| {
        *edge += width;
        Some(*edge)
    });
    std::iter::once(0.0).chain(rights).collect()
}

pub fn columns_in_view(edges: &[f64], left: f64, width: f64) -> Range<usize> {
    let columns = edges.len().saturating_sub(1);
    let first = edges.partition_point(|&edge| edge <= left).saturating_sub(1);
    first.min(columns)..edges.partition_point(|&edge| edge < left + width).min(columns)
}

pub fn rows_in_view(rows: usize, top: f64, height: f64) -> Range<usize> {
    let first = ((top / ROW_HEIGHT) as usize).saturating_sub(SPARE_ROWS);
    let end = ((top + height) / ROW_HEIGHT) as usize + SPARE_ROWS;
    first.min(rows)..end.min(rows)
}

/// The scroll offset nearest to `offset` at which `span` is within a view of this length.
pub fn offset_showing(span: Range<f64>, offset: f64, length: f64) -> f64 {
    offset.max(span.end - length).min(span.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_that_is_partly_in_view_is_drawn() {
        let edges = edges(&[100.0, 50.0, 200.0, 100.0]);
        assert_eq!(columns_in_view(&edges, 0.0, 100.0), 0..1);
        assert_eq!(columns_in_view(&edges, 99.0, 52.0), 0..3);
        assert_eq!(columns_in_view(&edges, 150.0, 9000.0), 2..4);
    }

    #[test]
    fn scrolling_moves_no_further_than_it_must() {
        assert_eq!(offset_showing(120.0..150.0, 100.0, 200.0), 100.0);
        assert_eq!(offset_showing(400.0..430.0, 100.0, 200.0), 230.0);
        assert_eq!(offset_showing(20.0..50.0, 100.0, 200.0), 20.0);
        assert_eq!(offset_showing(400.0..900.0, 100.0, 200.0), 400.0);
    }
}
