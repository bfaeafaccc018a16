//! Bar, line and pie charts of a query's result, and lines of measures over time.

mod data;
mod drawing;
mod measure;
mod plot;
mod scale;
mod spec;
mod trend;

use data::{Data, MAX_SERIES};
use headrace_api::{
    Uuid,
    query::{ResultColumn, StatementResult},
    words::grouped,
};
use leptos::prelude::*;
pub use measure::{MeasureChart, Units};
use plot::Plot;
use spec::Kind;
pub use spec::{Spec, number_columns};
pub use trend::{Reading, TrendChart};

use crate::{
    grid::Pages,
    ui::{
        Bound, Checkbox, Empty, Field, Glyph, Icon, Menu, ProblemBox, Segmented, Select, Skeleton,
    },
};

/// A chart reads this many of a result's pages.
const MAX_PAGES: usize = 10;

/// Only for the browser. `chosen` is what the user has set, and holds while it fits the columns.
#[component]
pub fn QueryChart(
    query: Uuid,
    result: StatementResult,
    chosen: Bound<Option<Spec>>,
) -> impl IntoView {
    let pages = Pages::new(query, &result);
    let rows = pages.rows.min(MAX_PAGES * pages.page_rows);
    pages.want(Some(0..rows));
    let columns = StoredValue::new(result.columns);
    let has_rows = Memo::new(move |_| pages.has(0..rows));
    let chart = move || match has_rows.get() {
        true => untrack(|| view! { <Chart pages rows columns chosen /> }.into_any()),
        false => (move || pages.problem().read().is_none().then(Skeleton)).into_any(),
    };
    view! {
        <div class="chart">
            <ProblemBox problem=pages.problem() on_retry=move || pages.retry() />
            {chart}
        </div>
    }
    .into_any()
}

#[component]
fn Chart(
    pages: Pages,
    rows: usize,
    columns: StoredValue<Vec<ResultColumn>>,
    chosen: Bound<Option<Spec>>,
) -> impl IntoView {
    let suggested = pages.with(0..rows, |rows| Spec::suggested(&columns.read_value(), rows));
    let spec = Memo::new(move |_| {
        let fitting = chosen.get().filter(|spec| spec.fits(&columns.read_value()));
        fitting.unwrap_or_else(|| suggested.clone())
    });
    let figure = move || {
        let mut data =
            pages.with(0..rows, |rows| Data::new(&spec.read(), &columns.read_value(), rows));
        if rows < pages.rows {
            let [read, all] = [rows, pages.rows].map(|rows| grouped(rows as u64));
            let note =
                format!("Only the first {read} of {all} rows are charted. GROUP BY covers all.");
            data.notes.insert(0, note);
        }
        let notes = (!data.notes.is_empty()).then(|| data.notes.join(" ")).map(|notes| {
            view! {
                <p class="chart-notes">
                    <Icon glyph=Glyph::Warning />
                    {notes}
                </p>
            }
        });
        let plot = match data.is_empty() {
            true => view! { <Empty icon=Glyph::Runs title="No values to draw" /> }.into_any(),
            false => view! { <Plot data /> }.into_any(),
        };
        (plot, notes)
    };
    view! {
        <Controls columns spec set=Callback::new(move |spec| chosen.set(Some(spec))) />
        <For each=move || [spec.get()] key=Spec::clone children=move |_| untrack(figure) />
    }
}

#[component]
fn Controls(
    columns: StoredValue<Vec<ResultColumn>>,
    spec: Memo<Spec>,
    set: Callback<Spec>,
) -> impl IntoView {
    let change = move |edit: &dyn Fn(&mut Spec)| {
        let mut changed = spec.get_untracked();
        edit(&mut changed);
        set.run(changed);
    };
    let name = move |at: usize| columns.read_value()[at].name.clone();
    let choices = move |none: &str| {
        let named = (0..columns.read_value().len()).map(|at| (Some(at), name(at)));
        [(None, none.to_owned())].into_iter().chain(named).collect::<Vec<_>>()
    };
    let kind = Bound::new(move || spec.read().kind, move |kind| change(&|it| it.kind = kind));
    let x = Bound::new(move || spec.read().labels(), move |x| change(&|it| it.set_labels(x)));
    let split = Bound::new(move || spec.read().split, move |by| change(&|it| it.split = by));
    let kinds = [Kind::Bar, Kind::Line, Kind::Pie].map(|kind| (kind, format!("{kind:?}")));
    let value = move |at: usize| {
        let is_drawn = move || spec.read().drawn_values().contains(&at);
        let draw = move |on: bool| {
            change(&|spec| {
                spec.values.retain(|other| *other != at);
                let place = if spec.takes_one_value() { 0 } else { spec.values.len() };
                if on {
                    spec.values.insert(place, at);
                    spec.values.truncate(MAX_SERIES);
                }
            });
        };
        let is_full = move || !is_drawn() && spec.read().drawn_values().len() == MAX_SERIES;
        view! {
            <Checkbox
                checked=Bound::new(is_drawn, draw)
                label=name(at)
                disabled=Signal::derive(is_full)
            />
        }
    };
    let drawn = move || {
        let names: Vec<_> = spec.read().drawn_values().iter().map(|&at| name(at)).collect();
        if names.is_empty() { "None".into() } else { names.join(", ") }
    };
    let trigger = move || {
        view! {
            <span class="truncate">{drawn}</span>
            <Icon glyph=Glyph::ChevronDown />
        }
    };
    let is_pie = move || spec.read().kind == Kind::Pie;
    view! {
        <div class="chart-controls">
            <Segmented label="Kind of chart" value=kind options=kinds.to_vec() />
            <Field label=Signal::derive(move || {
                if is_pie() { "Slices" } else { "X axis" }.to_owned()
            })>
                <Select value=x options=choices("Row number") />
            </Field>
            <div class="chart-values">
                <span aria-hidden="true">"Values"</span>
                <Menu
                    label=Signal::derive(move || format!("Values: {}", drawn()))
                    class="button small"
                    trigger
                >
                    {number_columns(&columns.read_value()).into_iter().map(value).collect_view()}
                </Menu>
            </div>
            <Show when=move || !is_pie()>
                <Field label="Split by">
                    <Select value=split options=choices("Nothing") />
                </Field>
            </Show>
        </div>
    }
    .into_any()
}
