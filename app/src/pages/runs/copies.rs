//! How each table of a whole-database node fares.

use headrace_api::{
    Env, Uuid,
    access::Activity,
    database_sync::{ListTableCopies, TableCopy},
    instance::{ActOnInstance, Action},
    run::{Instance, State},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{Elapsed, footer::FilterFooter, progress::keep_up};
use crate::{
    client::{use_action, use_load},
    ui::{
        Button, ConfirmDialog, Glyph, Live, Paging, ProblemBox, ProgressBar, StateIcon, Tone,
        Variant, use_now, use_workspace,
    },
};

/// In the order of the bar, and the other way round in the list.
const STATES: [State; 5] =
    [State::Succeeded, State::Waiting, State::Running, State::Stopped, State::Failed];

#[component]
pub fn TableCopies(run: Uuid, node: Memo<Instance>) -> impl IntoView {
    let (workspace, now) = (use_workspace(), use_now());
    let copies = use_load(move || ListTableCopies {
        workspace: workspace.name(),
        env: workspace.env(),
        run,
        node: node.read().id.to_string(),
    });
    // A table without rows lands without moving the instance's figures.
    keep_up(copies, move || {
        if node.read().state == State::Running {
            now.track();
        }
    });
    let content = move |all: Signal<Vec<TableCopy>>| (summary(node, all), list(node, all));
    view! { <Live of=copies children=content /> }.into_any()
}

fn summary(node: Memo<Instance>, all: Signal<Vec<TableCopy>>) -> AnyView {
    let number =
        move |state: State| all.read().iter().filter(|it| it.state == state).count() as u64;
    let total = move || all.read().len() as u64;
    let headline = move || match total() {
        0 if node.read().state.is_final() => "No table was copied".into(),
        0 => "The tables are listed once it runs".into(),
        total => {
            format!("{} of {} landed", grouped(number(State::Succeeded)), count(total, "table"))
        }
    };
    let others = move || {
        let part = |&state: &State| {
            Some(number(state)).filter(|it| *it > 0).map(|it| format!("{} {state}", grouped(it)))
        };
        let landed = |it: &&TableCopy| it.state == State::Succeeded;
        let rows = all.read().iter().filter(landed).map(|it| it.progress.rows_written).sum();
        let rows = count(rows, "row");
        Vec::from_iter(STATES[1..].iter().rev().filter_map(part).chain([rows])).join(" · ")
    };
    let segment = move |state: State| {
        view! {
            <span
                data-tone=Tone::from(state).as_str()
                hidden=move || number(state) == 0
                style=move || format!("flex-grow:{}", number(state))
            ></span>
        }
    };
    let left = Memo::new(move |_| {
        let has_ended = matches!(node.read().state, State::Failed | State::Stopped);
        if has_ended { total() - number(State::Succeeded) } else { 0 }
    });
    let (button, problem) = rerun(node, left);
    view! {
        <div class="copies-summary">
            <div role="status" aria-label="Tables landed">
                <h2>{headline}</h2>
                <p class="muted number">{others}</p>
            </div>
            {button}
            <div class="copies-bar" aria-hidden="true">
                {Vec::from(STATES.map(segment))}
            </div>
            {problem}
        </div>
    }
    .into_any()
}

/// The button, while `left` tables have not landed, and why it was refused.
fn rerun(node: Memo<Instance>, left: Memo<u64>) -> (AnyView, AnyView) {
    let (workspace, asking) = (use_workspace(), RwSignal::new(false));
    let act = use_action::<ActOnInstance>(|_| ());
    let send = move || {
        asking.set(false);
        let (workspace, env, instance) = (workspace.name(), workspace.env(), node.read().id);
        act.send(ActOnInstance { workspace, env, instance, action: Action::Rerun, preview: false });
    };
    let press = move |_| if workspace.env() == Env::Prod { asking.set(true) } else { send() };
    let button = view! {
        <Show when=move || left.get() != 0>
            <Button
                variant=Variant::Primary
                icon=Glyph::Refresh
                needs=workspace.permission(Activity::Operate)
                busy=act.pending()
                on:click=press
            >
                "Rerun failed tables"
            </Button>
        </Show>
        <Show when=move || asking.get()>
            <ConfirmDialog
                title="Rerun failed tables?"
                action="Rerun in production"
                variant=Variant::Primary
                on_confirm=send
                on_close=move || asking.set(false)
            >
                {move || {
                    format!(
                        "It copies {}, and leaves alone those that have landed.",
                        count(left.get(), "table"),
                    )
                }}
            </ConfirmDialog>
        </Show>
    };
    (button.into_any(), view! { <ProblemBox problem=act.problem() /> }.into_any())
}

fn list(node: Memo<Instance>, all: Signal<Vec<TableCopy>>) -> AnyView {
    let (search, state) = (RwSignal::new(String::new()), RwSignal::new(None::<State>));
    let found = Memo::new(move |_| {
        let (words, state) = (search.read().trim().to_lowercase(), state.get());
        let fits = |it: &&TableCopy| {
            state.is_none_or(|state| state == it.state)
                && (it.target.contains(&words) || it.from.to_lowercase().contains(&words))
        };
        let mut found: Vec<_> = all.read().iter().filter(fits).cloned().collect();
        // What needs mending must not hide on a later page.
        found.sort_by_key(|it| it.state != State::Failed);
        found
    });
    let paging = Paging::new(move || found.read().len());
    let shown = Memo::new(move |_| found.read()[paging.shown()].to_vec());
    view! {
        <div class="run-nodes copies">
            <table class="list" aria-label="Tables">
                <thead>
                    <tr>
                        <th>"Table"</th>
                        <th class="number">"Rows"</th>
                        <th class="number">"Duration"</th>
                    </tr>
                </thead>
                <For
                    each=move || shown.get()
                    key=|it| (it.target.clone(), it.from.clone())
                    children=move |first| row(first, shown, node)
                />
            </table>
            <p class="log-note" hidden=move || !found.read().is_empty() || all.read().is_empty()>
                "No tables match."
            </p>
        </div>
        <FilterFooter label="Filter tables" search state states=&STATES paging />
    }
    .into_any()
}

fn row(first: TableCopy, shown: Memo<Vec<TableCopy>>, node: Memo<Instance>) -> AnyView {
    let (name, from) = (first.target.clone(), first.from.clone());
    let href = use_workspace().href(&format!("catalog/{name}?tab=preview"));
    let now = Memo::new(move |_| {
        let is_same = |it: &&TableCopy| it.target == first.target && it.from == first.from;
        shown.read().iter().find(is_same).unwrap_or(&first).clone()
    });
    let state = Memo::new(move |_| now.read().state);
    let origin = move || match now.read().attempt {
        attempt if attempt > 0 && node.read().attempts > 1 => format!("{from} · attempt {attempt}"),
        _ => from.clone(),
    };
    let rows = move || match state.get() {
        State::Succeeded => grouped(now.read().progress.rows_written),
        State::Running => grouped(now.read().progress.rows_read),
        _ => "–".into(),
    };
    let share = Signal::derive(move || now.read().progress.share_done());
    let times = Memo::new(move |_| now.with(|it| (it.started_at, it.finished_at)));
    let problem = Memo::new(move |_| now.read().problem.clone());
    view! {
        <tbody aria-label=name.clone()>
            <tr>
                <td>
                    <div class="row">
                        <StateIcon state />
                        <a
                            class="name truncate"
                            href=move || (state.get() == State::Succeeded).then(|| href.clone())
                        >
                            {name.clone()}
                        </a>
                        <span class="caption truncate spacer">{origin}</span>
                        <Show when=move || state.get() == State::Running>
                            <ProgressBar label="Progress" share />
                        </Show>
                    </div>
                </td>
                <td class="number">{rows}</td>
                <td class="number muted">
                    {move || view! { <Elapsed start=times.get().0 end=times.get().1 /> }}
                </td>
            </tr>
            <Show when=move || problem.read().is_some()>
                <tr class="copy-problem">
                    <td colspan="3">
                        <ProblemBox problem />
                    </td>
                </tr>
            </Show>
        </tbody>
    }
    .into_any()
}
