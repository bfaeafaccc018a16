//! What each statement of a script gave.

use std::collections::BTreeMap;

use headrace_api::{
    ProblemKind, Uuid,
    query::{Query, StatementResult},
    run::State,
    words::{count, duration},
};
use leptos::prelude::*;

use super::{export::ExportMenu, tabs::ResultView};
use crate::{
    chart::{QueryChart, number_columns},
    client::Loader,
    grid::QueryGrid,
    pages::access::RequestOffer,
    ui::{Bound, Button, ProblemBox, Prose, Segmented, StateIcon},
};

/// The rows of later statements are fetched only when asked for.
const OPEN_RESULTS: usize = 30;

/// How each statement's rows are shown.
type Views = Bound<BTreeMap<u32, ResultView>>;

/// `file_name` is that of an export, without its extension.
#[component]
pub fn Results(query: Loader<Query>, views: Views, file_name: Signal<String>) -> impl IntoView {
    let finished = move || {
        let keys =
            |query: &Query| (0..query.results.len()).map(|index| (query.id, index)).collect();
        query.with::<Vec<_>>(keys).unwrap_or_default()
    };
    let statement = move |(id, index): (Uuid, usize)| {
        let result = untrack(|| query.with(|query| query.results.get(index).cloned()))??;
        Some(view! { <Statement query=id index result views file_name /> })
    };
    // A failure stands first, where no long result can push it out of view.
    let failure = Memo::new(move |_| {
        query.with(|query| query.problem.clone())?.filter(|it| it.kind != ProblemKind::Cancelled)
    });
    let state = Memo::new(move |_| query.with(|query| query.state));
    view! {
        <ProblemBox problem=failure />
        <RequestOffer problem=failure />
        <For each=finished key=|key| *key children=statement />
        {move || state.get().map(last_word)}
        <ProblemBox
            problem=Signal::derive(move || query.problem())
            on_retry=move || query.refetch()
        />
    }
    .into_any()
}

/// What follows the results: the statement under way, or that the script was stopped.
fn last_word(state: State) -> AnyView {
    let text = match state {
        State::Waiting => "Waiting for a free runner…",
        State::Running => "Running…",
        State::Stopped => "Stopped. Statements that had finished keep their effect.",
        _ => return ().into_any(),
    };
    view! {
        <p class="query-progress">
            <StateIcon state />
            {text}
        </p>
    }
    .into_any()
}

#[component]
fn Statement(
    query: Uuid,
    index: usize,
    result: StatementResult,
    views: Views,
    file_name: Signal<String>,
) -> impl IntoView {
    let (line, sql) = (result.line, result.sql.clone());
    let place = result.engine_note.clone().map(|text| {
        view! {
            <footer>
                <p class="result-message">
                    <Prose text />
                </p>
            </footer>
        }
    });
    let body = if result.columns.is_empty() {
        view! {
            <footer>
                <StateIcon state=State::Succeeded />
                <p class="result-message">
                    <Prose text=result.message.unwrap_or("Done.".into()) />
                </p>
                <span>{duration(result.elapsed_ms)}</span>
            </footer>
        }
        .into_any()
    } else {
        let open = RwSignal::new(index < OPEN_RESULTS);
        let label = format!("Show {}", count(result.rows, "row"));
        let folded = move || {
            let label = label.clone();
            view! {
                <footer>
                    <Button small=true on:click=move |_| open.set(true)>
                        {label}
                    </Button>
                </footer>
            }
        };
        view! {
            <Show when=move || open.get() fallback=folded>
                <Rows query result=result.clone() views file_name />
            </Show>
        }
        .into_any()
    };
    view! {
        <section class="result" aria-label=format!("Result {}", index + 1)>
            <header>
                <code class="truncate">{sql}</code>
                <span>{format!("Line {line}")}</span>
            </header>
            {body}
            {place}
        </section>
    }
}

#[component]
fn Rows(
    query: Uuid,
    result: StatementResult,
    views: Views,
    file_name: Signal<String>,
) -> impl IntoView {
    let StatementResult { statement, rows, elapsed_ms, .. } = result;
    let view = Memo::new(move |_| views.get().remove(&statement).unwrap_or_default());
    let change = move |change: &dyn Fn(&mut ResultView)| {
        let mut all = views.get_untracked();
        change(all.entry(statement).or_default());
        views.set(all);
    };
    let can_chart = rows > 0 && !number_columns(&result.columns).is_empty();
    let is_chart = Memo::new(move |_| can_chart && view.read().is_chart);
    let body = move || {
        let result = result.clone();
        if !is_chart.get() {
            let label = format!("Rows of result {}", statement + 1);
            return view! { <QueryGrid query result label /> }.into_any();
        }
        let chosen = Bound::new(
            move || view.get().chart,
            move |spec| change(&|it| it.chart.clone_from(&spec)),
        );
        view! { <QueryChart query result chosen /> }.into_any()
    };
    let switch = can_chart.then(|| {
        let value = Bound::new(move || is_chart.get(), move |on| change(&|it| it.is_chart = on));
        let options = vec![(false, "Table".to_owned()), (true, "Chart".to_owned())];
        view! { <Segmented label="Show as" value options /> }
    });
    let refusal = RwSignal::new(None);
    view! {
        {body}
        <ProblemBox problem=refusal />
        <footer>
            <strong>{count(rows, "row")}</strong>
            <span>{duration(elapsed_ms)}</span>
            <p class="spacer"></p>
            {switch}
            <ExportMenu query statement file_name refusal />
        </footer>
    }
    .into_any()
}
