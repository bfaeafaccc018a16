//! What the parts of one grid share: its data, its scroll position and its selection.

use std::ops::Range;

use headrace_api::{
    query::{ResultColumn, ValueKind},
    words::grouped,
};
use leptos::{ev::KeyboardEvent, html::Div, prelude::*};

use super::{
    Row,
    layout::{self, HEADER_HEIGHT, MIN_COLUMN_WIDTH, ROW_HEIGHT},
    selection::{Cell, Selection},
};
use crate::ui::{copy_text, toast, unique_id};

#[derive(Clone, Copy, Default)]
struct Viewport {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub element: NodeRef<Div>,
    /// The width of the row numbers.
    pub gutter: f64,
    pub rows_in_view: Memo<Range<usize>>,
    pub columns_in_view: Memo<Range<usize>>,
    pub selection: RwSignal<Selection>,
    /// The cell whose whole value is shown.
    pub opened: RwSignal<Option<Cell>>,
    id: StoredValue<String>,
    columns: StoredValue<Vec<ResultColumn>>,
    rows: ReadSignal<Vec<Row>>,
    widths: RwSignal<Vec<f64>>,
    edges: Memo<Vec<f64>>,
    viewport: RwSignal<Viewport>,
}

impl Grid {
    pub fn new(columns: Vec<ResultColumn>, rows: ReadSignal<Vec<Row>>, total_rows: u64) -> Self {
        let widths = RwSignal::new(layout::fitted_widths(&columns, &rows.read_untracked()));
        let edges = Memo::new(move |_| layout::edges(&widths.read()));
        let viewport = RwSignal::new(Viewport::default());
        Self {
            element: NodeRef::new(),
            gutter: layout::text_width(grouped(total_rows).len().max(2)),
            rows_in_view: Memo::new(move |_| {
                let Viewport { top, height, .. } = viewport.get();
                layout::rows_in_view(rows.read().len(), top, height)
            }),
            columns_in_view: Memo::new(move |_| {
                let Viewport { left, width, .. } = viewport.get();
                layout::columns_in_view(&edges.read(), left, width)
            }),
            selection: RwSignal::default(),
            opened: RwSignal::new(None),
            id: StoredValue::new(unique_id()),
            columns: StoredValue::new(columns),
            rows,
            widths,
            edges,
            viewport,
        }
    }

    pub fn row_count(self) -> usize {
        self.rows.read().len()
    }

    pub fn column(self, index: usize) -> ResultColumn {
        self.columns.read_value()[index].clone()
    }

    pub fn with_value<T>(self, cell: Cell, read: impl FnOnce(Option<&str>) -> T) -> T {
        let rows = self.rows.read_untracked();
        read(rows.get(cell.row).and_then(|row| row.get(cell.column)?.as_deref()))
    }

    pub fn cell_id(self, Cell { row, column }: Cell) -> String {
        format!("{}-{row}-{column}", self.id.read_value().as_str())
    }

    pub fn width(self) -> f64 {
        self.gutter + self.edges.read().last().unwrap_or(&0.0)
    }

    pub fn column_left(self, index: usize) -> f64 {
        self.gutter + self.edges.read()[index]
    }

    pub fn column_width(self, index: usize) -> f64 {
        self.widths.read()[index]
    }

    pub fn resize_column(self, index: usize, width: f64) {
        self.widths.write()[index] = width.max(MIN_COLUMN_WIDTH);
    }

    /// Widens columns so that no number from this row on is cut off, and gives the count of rows.
    pub fn fit_numbers(self, first_row: usize) -> usize {
        let (rows, mut widths) = (self.rows.read(), self.widths.write());
        for (index, column) in self.columns.read_value().iter().enumerate() {
            if column.kind == ValueKind::Number {
                widths[index] = widths[index].max(layout::number_width(&rows[first_row..], index));
            }
        }
        rows.len()
    }

    /// Takes the window's size for the grid's, which panels can change with no event to tell.
    pub fn measure(self) {
        let Some((element, page)) = self.element.get_untracked().zip(document().document_element())
        else {
            return;
        };
        self.viewport.set(Viewport {
            left: element.scroll_left().into(),
            top: element.scroll_top().into(),
            width: page.client_width().into(),
            height: page.client_height().into(),
        });
    }

    pub fn select(self, cell: Cell, extend: bool) {
        self.selection.update(|selection| *selection = selection.moved_to(cell, extend));
    }

    pub fn press(self, event: &KeyboardEvent) {
        let (Some(element), Some(row)) = (self.element.get(), self.row_count().checked_sub(1))
        else {
            return;
        };
        let last = Cell { row, column: self.widths.read().len() - 1 };
        let with_mod = event.ctrl_key() || event.meta_key();
        let selection = self.selection.get();
        match (event.key().as_str(), with_mod) {
            ("Enter", false) => self.opened.set(Some(selection.focus)),
            ("a", true) => self.selection.set(Selection { anchor: last, focus: Cell::default() }),
            ("c", true) => {
                copy_text(&selection.text(&self.rows.read()));
                toast("Copied.");
            }
            (key, _) => {
                let page = (f64::from(element.client_height()) - HEADER_HEIGHT) / ROW_HEIGHT;
                let next = selection.focus.after_key(key, with_mod, page as usize, last);
                let Some(next) = next.filter(|_| !event.alt_key()) else { return };
                self.select(next, event.shift_key());
                self.reveal(next, &element);
            }
        }
        event.prevent_default();
    }

    fn reveal(self, Cell { row, column }: Cell, element: &web_sys::Element) {
        let edges = self.edges.read();
        let left = layout::offset_showing(
            edges[column]..edges[column + 1],
            element.scroll_left().into(),
            f64::from(element.client_width()) - self.gutter,
        );
        let top = layout::offset_showing(
            row as f64 * ROW_HEIGHT..(row + 1) as f64 * ROW_HEIGHT,
            element.scroll_top().into(),
            f64::from(element.client_height()) - HEADER_HEIGHT,
        );
        element.scroll_to_with_x_and_y(left, top);
    }
}
