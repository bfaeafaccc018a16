//! A grid of values that draws only the rows and columns in view.

mod cells;
mod layout;
mod selection;
mod state;

use cells::{BodyRow, HeaderCell};
use headrace_api::{
    query::ResultColumn,
    words::{count, grouped},
};
use layout::ROW_HEIGHT;
use leptos::{ev, prelude::*};
use selection::{Cell, tab_separated};
use state::Grid;

use crate::ui::{CopyButton, Dialog};

/// A row's values as text. `None` is NULL.
pub type Row = Vec<Option<String>>;

/// More rows are asked for when fewer than this many are left below those in view.
const ROWS_AHEAD: usize = 200;

/// Only for the browser. The rows that are there at first set the width of text columns.
#[component]
pub fn ResultGrid(
    /// The accessible name.
    label: String,
    columns: Vec<ResultColumn>,
    /// The first rows. They may grow, but not change.
    rows: ReadSignal<Vec<Row>>,
    total_rows: u64,
    #[prop(into)] on_near_end: Callback<()>,
) -> impl IntoView {
    let column_count = columns.len();
    let grid = Grid::new(columns, rows, total_rows);
    let resizes = window_event_listener(ev::resize, move |_| grid.measure());
    on_cleanup(move || resizes.remove());
    Effect::new(move || _ = grid.element.get().map(|_| grid.measure()));
    Effect::new(move || {
        if grid.rows_in_view.get().end + ROWS_AHEAD > grid.row_count() {
            untrack(|| on_near_end.run(()));
        }
    });
    Effect::new(move |fitted: Option<usize>| grid.fit_numbers(fitted.unwrap_or(0)));
    let width = move || pixels(grid.width());
    view! {
        <div
            node_ref=grid.element
            class="grid"
            role="grid"
            tabindex="0"
            aria-label=label
            aria-readonly="true"
            aria-multiselectable="true"
            aria-rowcount=total_rows + 1
            aria-colcount=column_count
            aria-activedescendant=move || grid.cell_id(grid.selection.get().focus)
            style=("--gutter", pixels(grid.gutter))
            on:scroll=move |_| grid.measure()
            on:keydown=move |event| grid.press(&event)
        >
            <div class="grid-head" role="row" aria-rowindex="1" style:width=width>
                <div class="grid-gutter" aria-hidden="true"></div>
                <For each=move || grid.columns_in_view.get() key=|index| *index let:index>
                    <HeaderCell grid index />
                </For>
            </div>
            <div
                class="grid-body"
                role="rowgroup"
                style:width=width
                style:height=move || pixels(grid.row_count() as f64 * ROW_HEIGHT)
            >
                <For each=move || grid.rows_in_view.get() key=|row| *row let:row>
                    <BodyRow grid row />
                </For>
            </div>
        </div>
        {move || grid.opened.get().map(|cell| view! { <ValueDialog grid cell /> })}
    }
}

/// Rows under their columns' names, as a spreadsheet reads them from the clipboard.
pub fn spreadsheet_text(columns: &[ResultColumn], rows: &[Row]) -> String {
    let names: Row = columns.iter().map(|column| Some(column.name.clone())).collect();
    tab_separated([&names].into_iter().chain(rows).map(Vec::as_slice))
}

fn pixels(length: f64) -> String {
    format!("{length}px")
}

#[component]
fn ValueDialog(grid: Grid, cell: Cell) -> impl IntoView {
    let ResultColumn { name, type_name, .. } = grid.column(cell.column);
    let value = grid.with_value(cell, |value| value.map(str::to_owned));
    let length = value
        .as_ref()
        .map_or("NULL".into(), |text| count(text.chars().count() as u64, "character"));
    let text = value.unwrap_or_default();
    let shown = (!text.is_empty()).then(|| text.clone());
    view! {
        <Dialog
            title=format!("{name}, row {}", grouped(cell.row as u64 + 1))
            wide=true
            on_close=move || grid.opened.set(None)
        >
            <div class="row">
                <span class="muted spacer">{format!("{type_name} · {length}")}</span>
                <CopyButton text label="Copy value" />
            </div>
            {shown
                .map(|text| {
                    view! {
                        <pre class="grid-value" tabindex="0">
                            {text}
                        </pre>
                    }
                })}
        </Dialog>
    }
}
