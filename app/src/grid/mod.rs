//! A grid of a query's values that fetches and draws only the rows and columns in view.

mod cells;
mod clipboard;
mod layout;
mod pages;
mod scroll;
mod selection;
mod state;
mod value;

use cells::{BodyRow, HeaderCell};
use headrace_api::{
    Uuid,
    query::{ResultColumn, StatementResult},
};
use leptos::prelude::*;
pub use pages::Pages;
use state::Grid;
use value::ValuePanel;

use crate::{
    graph::on_resize,
    ui::{ProblemBox, Skeleton},
};

/// A row's values as text. `None` is NULL.
pub type Row = Vec<Option<String>>;

/// The rows that one of a query's statements gave. Only for the browser.
#[component]
pub fn QueryGrid(
    query: Uuid,
    result: StatementResult,
    /// The accessible name.
    #[prop(into)]
    label: String,
    /// Takes the row that is clicked, or that has the focus at Enter.
    #[prop(optional_no_strip)]
    on_open: Option<Callback<Row>>,
) -> impl IntoView {
    let pages = Pages::new(query, &result);
    pages.want(Some(0..1));
    // The first rows set the columns' widths.
    let has_begun = Memo::new(move |begun| begun == Some(&true) || pages.has(0..1));
    let table = move || {
        let (label, columns) = (label.clone(), result.columns.clone());
        has_begun
            .get()
            .then(|| untrack(|| view! { <Table label columns pages on_open /> }.into_any()))
    };
    let is_waiting = move || !has_begun.get() && pages.problem().read().is_none();
    view! {
        <div class="grid-frame">
            {table} {move || is_waiting().then(|| view! { <Skeleton /> })}
            <ProblemBox problem=pages.problem() on_retry=move || pages.retry() />
        </div>
    }
    .into_any()
}

#[component]
fn Table(
    label: String,
    columns: Vec<ResultColumn>,
    pages: Pages,
    on_open: Option<Callback<Row>>,
) -> impl IntoView {
    let column_count = columns.len();
    let grid = Grid::new(columns, pages, on_open);
    Effect::new(move || _ = grid.element.get().map(|it| on_resize(&it, move || grid.measure())));
    let width = move || pixels(grid.width());
    let active = move || {
        let cell = grid.selection.get().focus;
        grid.is_drawn(cell).then(|| grid.cell_id(cell))
    };
    view! {
        <div class="grid-panes">
            <div
                node_ref=grid.element
                class="grid"
                role="grid"
                tabindex="0"
                aria-label=label
                aria-readonly="true"
                aria-multiselectable="true"
                aria-rowcount=pages.rows + 1
                aria-colcount=column_count
                aria-activedescendant=active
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
                    style:height=pixels(scroll::body_height(grid.rows_height()))
                >
                    <For each=move || grid.rows_in_view.get() key=|row| *row let:row>
                        <BodyRow grid row />
                    </For>
                </div>
            </div>
            <Show when=move || grid.shows_value.get()>
                <ValuePanel grid />
            </Show>
        </div>
        <ProblemBox problem=grid.refusal />
    }
}

fn pixels(length: f64) -> String {
    format!("{length}px")
}
