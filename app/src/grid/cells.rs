//! The grid's headers, rows and cells.

use headrace_api::{
    query::{ResultColumn, ValueKind},
    words::grouped,
};
use leptos::{
    ev::{MouseEvent, PointerEvent},
    prelude::*,
};

use super::{pixels, selection::Cell, state::Grid};

/// How much of a long value is put in its cell.
const CELL_CHARS: usize = 500;

#[component]
pub fn HeaderCell(grid: Grid, index: usize) -> impl IntoView {
    let ResultColumn { name, type_name, kind, masked } = grid.column(index);
    // While the edge is dragged, the pointer's position less the column's width.
    let origin = StoredValue::new(None);
    let grab = move |event: PointerEvent| {
        _ = event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id());
        origin.set_value(Some(f64::from(event.client_x()) - grid.column_width(index)));
    };
    let drag = move |event: PointerEvent| {
        if let Some(origin) = origin.get_value() {
            grid.resize_column(index, f64::from(event.client_x()) - origin);
        }
    };
    let title = name.clone();
    view! {
        <div
            role="columnheader"
            aria-colindex=index + 1
            class:number=kind == ValueKind::Number
            style:left=move || pixels(grid.column_left(index))
            style:width=move || pixels(grid.column_width(index))
        >
            <strong class="truncate" title=title>
                {name}
            </strong>
            <small class="truncate">{masked.then(|| view! { <b>"Masked "</b> })} {type_name}</small>
            <span
                class="grid-resize"
                on:pointerdown=grab
                on:pointermove=drag
                on:lostpointercapture=move |_| _ = origin.try_set_value(None)
            ></span>
        </div>
    }
}

#[component]
pub fn BodyRow(grid: Grid, row: usize) -> impl IntoView {
    let has_arrived = Memo::new(move |_| grid.has_row(row));
    let columns = move || if has_arrived.get() { grid.columns_in_view.get() } else { 0..0 };
    view! {
        <div
            class="grid-row"
            role="row"
            aria-rowindex=row + 2
            aria-busy=move || (!has_arrived.get()).then_some("true")
            style:top=move || pixels(grid.row_top(row))
        >
            <div class="grid-gutter" aria-hidden="true">
                {grouped(row as u64 + 1)}
            </div>
            <For each=columns key=|column| *column let:column>
                <BodyCell grid cell=Cell { row, column } />
            </For>
        </div>
    }
}

#[component]
fn BodyCell(grid: Grid, cell: Cell) -> impl IntoView {
    let ResultColumn { kind, masked, .. } = grid.column(cell.column);
    let (absent, text) = grid.with_value(cell, |value| match value {
        // A mask's NULL may stand for any value.
        None if masked => (Some("masked"), "masked".into()),
        None => (Some("null"), "NULL".into()),
        Some("") => (Some("empty"), "empty".into()),
        Some(text) => (None, one_line(text)),
    });
    let drag_over = move |event: MouseEvent| {
        if event.buttons() == 1 {
            grid.select(cell, true);
        }
    };
    view! {
        <div
            id=grid.cell_id(cell)
            role="gridcell"
            aria-colindex=cell.column + 1
            aria-selected=move || grid.selection.get().contains(cell).to_string()
            data-absent=absent
            class:number=kind == ValueKind::Number
            class:masked=masked
            class:focus=move || grid.selection.get().focus == cell
            style:left=move || pixels(grid.column_left(cell.column))
            style:width=move || pixels(grid.column_width(cell.column))
            on:mousedown=move |event| grid.select(cell, event.shift_key())
            on:mouseenter=drag_over
            on:click=move |event| _ = (!event.shift_key()).then(|| grid.open(cell.row))
            on:dblclick=move |_| grid.shows_value.set(true)
        >
            <span>{text}</span>
        </div>
    }
}

/// The start of a value, with a sign for each character that would break the line or not show.
fn one_line(text: &str) -> String {
    let sign = |(at, character): (usize, char)| match character {
        _ if at == CELL_CHARS => '…',
        '\n' => '↵',
        '\t' => '→',
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(character),
        _ => character,
    };
    text.chars().take(CELL_CHARS + 1).enumerate().map(sign).collect()
}
