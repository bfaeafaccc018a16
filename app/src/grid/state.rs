//! What the parts of one grid share: its data, its scroll position and its selection.

use std::ops::Range;

use headrace_api::{
    Problem, ProblemKind,
    query::{ResultColumn, ValueKind},
    words::{count, grouped},
};
use leptos::{ev::KeyboardEvent, html::Div, prelude::*};
use web_sys::Element;

use super::{
    Pages, Row,
    clipboard::{cell_text, range_text},
    layout::{self, HEADER_HEIGHT, MIN_COLUMN_WIDTH, ROW_HEIGHT, SAMPLED_ROWS},
    scroll::{Scroll, Track},
    selection::{Cell, Selection},
};
use crate::ui::{copy_text, toast, unique_id};

/// Rows this near to those in view are fetched ahead.
const ROWS_AHEAD: usize = 200;
/// Columns are drawn this far beyond the right edge.
const SPARE_WIDTH: f64 = 400.0;
const MAX_COPIED_PAGES: usize = 50;

#[derive(Clone, Copy, Default)]
struct Viewport {
    left: f64,
    scroll: Scroll,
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
    pub shows_value: RwSignal<bool>,
    /// Why the selection was not copied.
    pub refusal: RwSignal<Option<Problem>>,
    /// What goes to the clipboard once its rows have arrived.
    copying: RwSignal<Option<Selection>>,
    id: StoredValue<String>,
    columns: StoredValue<Vec<ResultColumn>>,
    pages: Pages,
    on_open: Option<Callback<Row>>,
    widths: RwSignal<Vec<f64>>,
    edges: Memo<Vec<f64>>,
    viewport: RwSignal<Viewport>,
    /// How much of the rows above the view the element leaves out.
    shift: Memo<f64>,
}

impl Grid {
    pub fn new(columns: Vec<ResultColumn>, pages: Pages, on_open: Option<Callback<Row>>) -> Self {
        let widths = pages
            .with(0..SAMPLED_ROWS.min(pages.rows), |rows| layout::fitted_widths(&columns, rows));
        let (widths, viewport) = (RwSignal::new(widths), RwSignal::new(Viewport::default()));
        let edges = Memo::new(move |_| layout::edges(&widths.read()));
        let grid = Self {
            element: NodeRef::new(),
            gutter: layout::text_width(grouped(pages.rows as u64).len().max(2)),
            rows_in_view: Memo::new(move |_| {
                let Viewport { scroll, height, .. } = viewport.get();
                layout::rows_in_view(pages.rows, scroll.top, height)
            }),
            columns_in_view: Memo::new(move |_| {
                let Viewport { left, width, .. } = viewport.get();
                layout::columns_in_view(&edges.read(), left, width + SPARE_WIDTH)
            }),
            selection: RwSignal::default(),
            shows_value: RwSignal::new(false),
            refusal: RwSignal::new(None),
            copying: RwSignal::new(None),
            id: StoredValue::new(unique_id()),
            columns: StoredValue::new(columns),
            pages,
            on_open,
            widths,
            edges,
            viewport,
            shift: Memo::new(move |_| viewport.with(|it| it.scroll.top - it.scroll.offset)),
        };
        Effect::new(move || grid.want_rows());
        Effect::new(move || grid.fit_numbers());
        Effect::new(move || grid.finish_copying());
        grid
    }

    fn want_rows(self) {
        let Range { start, end } = self.rows_in_view.get();
        let (near, focus) =
            (start.saturating_sub(ROWS_AHEAD)..end + ROWS_AHEAD, self.selection.get().focus.row);
        let copied = self.copying.get().map_or(0..0, Selection::rows);
        self.pages.want([start..end, focus..focus + 1, copied, near]);
    }

    /// Widens columns so that no number in view is cut off.
    fn fit_numbers(self) {
        let in_view = self.rows_in_view.get();
        if !self.pages.has(in_view.clone()) {
            return;
        }
        self.pages.with(in_view, |rows| {
            for index in self.columns_in_view.get() {
                let width = layout::number_width(rows, index);
                let is_number = self.columns.read_value()[index].kind == ValueKind::Number;
                if is_number && width > self.widths.read_untracked()[index] {
                    self.resize_column(index, width);
                }
            }
        });
    }

    pub fn column(self, index: usize) -> ResultColumn {
        self.columns.read_value()[index].clone()
    }

    pub fn has_row(self, row: usize) -> bool {
        row < self.pages.rows && self.pages.has(row..row + 1)
    }

    pub fn is_drawn(self, Cell { row, column }: Cell) -> bool {
        self.rows_in_view.read().contains(&row)
            && self.columns_in_view.read().contains(&column)
            && self.has_row(row)
    }

    pub fn with_value<T>(self, cell: Cell, read: impl FnOnce(Option<&str>) -> T) -> T {
        self.pages.with(cell.row..cell.row + 1, |rows| {
            read(rows.first().and_then(|row| row.get(cell.column)?.as_deref()))
        })
    }

    pub fn cell_id(self, Cell { row, column }: Cell) -> String {
        format!("{}-{row}-{column}", self.id.read_value().as_str())
    }

    pub fn width(self) -> f64 {
        self.gutter + self.edges.read().last().unwrap_or(&0.0)
    }

    pub fn rows_height(self) -> f64 {
        self.pages.rows as f64 * ROW_HEIGHT
    }

    pub fn row_top(self, row: usize) -> f64 {
        row as f64 * ROW_HEIGHT - self.shift.get()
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

    fn track(self, element: &Element) -> Track {
        Track::new(self.rows_height(), room_for_rows(element))
    }

    pub fn measure(self) {
        let Some(element) = self.element.try_get_untracked().flatten() else { return };
        let from = self.viewport.get_untracked().scroll;
        self.show(&element, self.track(&element).moved(from, element.scroll_top().into()));
    }

    fn show(self, element: &Element, scroll: Scroll) {
        let left = element.scroll_left().into();
        if scroll.offset != f64::from(element.scroll_top()) {
            element.scroll_to_with_x_and_y(left, scroll.offset);
        }
        let (width, height) = (element.client_width().into(), element.client_height().into());
        self.viewport.set(Viewport { left, scroll, width, height });
    }

    pub fn select(self, cell: Cell, extend: bool) {
        self.selection.update(|selection| *selection = selection.moved_to(cell, extend));
        self.refusal.set(None);
    }

    pub fn open(self, row: usize) {
        let Some(on_open) = self.on_open else { return };
        if let Some(row) = self.pages.with(row..row + 1, |rows| rows.first().copied().cloned()) {
            on_open.run(row);
        }
    }

    pub fn press(self, event: &KeyboardEvent) {
        let (Some(element), Some(row)) = (self.element.get(), self.pages.rows.checked_sub(1))
        else {
            return;
        };
        let last = Cell { row, column: self.widths.read().len() - 1 };
        let with_mod = event.ctrl_key() || event.meta_key();
        let selection = self.selection.get();
        match (event.key().as_str(), with_mod) {
            ("Enter", false) if self.on_open.is_some() && !event.shift_key() => {
                self.open(selection.focus.row);
            }
            ("Enter", false) => self.shows_value.set(!self.shows_value.get()),
            ("Escape", false) if self.shows_value.get() => self.shows_value.set(false),
            ("a", true) => {
                let focus = Cell::default();
                self.selection.set(Selection { anchor: last, focus, with_names: true });
            }
            ("c", true) => self.copy(selection),
            (key, _) => {
                let page = room_for_rows(&element) / ROW_HEIGHT;
                let next = selection.focus.after_key(key, with_mod, page as usize, last);
                let Some(next) = next.filter(|_| !event.alt_key()) else { return };
                self.select(next, event.shift_key());
                self.reveal(next, &element);
            }
        }
        event.prevent_default();
    }

    fn copy(self, selection: Selection) {
        let most = MAX_COPIED_PAGES * self.pages.page_rows;
        if selection.rows().len() > most {
            let message = format!("At most {} can be copied at once.", count(most as u64, "row"));
            let problem = Problem::new(ProblemKind::TooLarge, message);
            return self.refusal.set(Some(problem.fix("Select fewer, or export the result.")));
        }
        self.copying.set(Some(selection));
        self.finish_copying();
    }

    fn finish_copying(self) {
        let Some(selection) = self.copying.get().filter(|it| self.pages.has(it.rows())) else {
            return;
        };
        self.copying.set(None);
        let (columns, Selection { anchor, focus, with_names }) =
            (self.columns.read_value(), selection);
        if anchor == focus && !with_names {
            let column = &columns[focus.column];
            self.with_value(focus, |value| {
                copy_text(&cell_text(column, value.unwrap_or_default()))
            });
            return toast("Copied.");
        }
        self.pages.with(selection.rows(), |rows| {
            copy_text(&range_text(&columns, selection.columns(), rows, with_names));
            toast(format!("Copied {}.", count(rows.len() as u64, "row")));
        });
    }

    fn reveal(self, Cell { row, column }: Cell, element: &Element) {
        let edges = self.edges.get();
        element.set_scroll_left(layout::offset_showing(
            edges[column]..edges[column + 1],
            element.scroll_left().into(),
            f64::from(element.client_width()) - self.gutter,
        ) as i32);
        let top = layout::offset_showing(
            row as f64 * ROW_HEIGHT..(row + 1) as f64 * ROW_HEIGHT,
            self.viewport.get().scroll.top,
            room_for_rows(element),
        );
        self.show(element, self.track(element).at(top));
    }
}

fn room_for_rows(element: &Element) -> f64 {
    f64::from(element.client_height()) - HEADER_HEIGHT
}
