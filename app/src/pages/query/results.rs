//! What each statement of a script gave.

use headrace_api::{
    ProblemKind, Uuid,
    query::{GetResultPage, Query, StatementResult},
    run::State,
    words::{count, duration, grouped},
};
use leptos::prelude::*;

use super::pages::Pages;
use crate::{
    client::Loader,
    grid::{ResultGrid, spreadsheet_text},
    ui::{Button, CopyButton, Glyph, Icon, ProblemBox, Prose, Skeleton, StateIcon, use_workspace},
};

/// The rows of later statements are fetched only when asked for.
const OPEN_RESULTS: usize = 30;

#[component]
pub fn Results(query: Loader<Query>) -> impl IntoView {
    let finished = move || {
        let keys =
            |query: &Query| (0..query.results.len()).map(|index| (query.id, index)).collect();
        query.with::<Vec<_>>(keys).unwrap_or_default()
    };
    let statement = move |(id, index): (Uuid, usize)| {
        let result = untrack(|| query.with(|query| query.results.get(index).cloned()))??;
        Some(view! { <Statement query=id index result /> })
    };
    // A failure stands first, where no long result can push it out of view.
    let failure = Memo::new(move |_| {
        query.with(|query| query.problem.clone())?.filter(|it| it.kind != ProblemKind::Cancelled)
    });
    let state = Memo::new(move |_| query.with(|query| query.state));
    view! {
        <ProblemBox problem=failure />
        <For each=finished key=|key| *key children=statement />
        {move || state.get().map(last_word)}
        <ProblemBox
            problem=Signal::derive(move || query.problem())
            on_retry=move || query.refetch()
        />
    }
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
fn Statement(query: Uuid, index: usize, result: StatementResult) -> impl IntoView {
    let (line, sql) = (result.line, result.sql.clone());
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
                <Rows query index result=result.clone() />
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
        </section>
    }
}

#[component]
fn Rows(query: Uuid, index: usize, result: StatementResult) -> impl IntoView {
    let workspace = use_workspace();
    let (name, env, statement) = (workspace.name(), workspace.env(), index as u32);
    let pages =
        Pages::new(GetResultPage { workspace: name, env, query, statement, page: 0 }, result.pages);
    pages.fetch_next();
    let (columns, total_rows) = (StoredValue::new(result.columns), result.rows);
    let loaded = Memo::new(move |_| pages.rows().read().len() as u64);
    let has_more = move || pages.has_begun() && loaded.get() < total_rows;
    let waiting = move || pages.problem().read().is_none().then(|| view! { <Skeleton /> });
    let text =
        Signal::derive(move || spreadsheet_text(&columns.read_value(), &pages.rows().read()));
    view! {
        <Show when=move || pages.has_begun() fallback=waiting>
            <ResultGrid
                label=format!("Rows of result {}", index + 1)
                columns=columns.get_value()
                rows=pages.rows()
                total_rows
                on_near_end=move || pages.fetch_next()
            />
        </Show>
        <ProblemBox problem=pages.problem() on_retry=move || pages.fetch_next() />
        <footer>
            <strong>{count(total_rows, "row")}</strong>
            <span>{duration(result.elapsed_ms)}</span>
            <p class="result-extent">
                {move || has_more().then(|| extent(loaded.get(), pages.is_full()))}
            </p>
            {move || {
                let label = if has_more() { "Copy the loaded rows" } else { "Copy all rows" };
                view! { <CopyButton text label /> }
            }}
        </footer>
    }
}

fn extent(loaded: u64, is_full: bool) -> AnyView {
    let loaded = grouped(loaded);
    if !is_full {
        return format!("{loaded} loaded, more as you scroll").into_any();
    }
    let text = format!("The grid stops at row {loaded}. `headrace sql` prints them all.");
    view! {
        <Icon glyph=Glyph::Warning />
        <span>
            <Prose text />
        </span>
    }
    .into_any()
}
