//! Each time that a table's rules were checked.

use headrace_api::{
    access::Activity,
    quality::{CHECKS_KEPT_DAYS, Check, CheckState, CheckTable, ListChecks, PAGE_SIZE},
    words::count,
};
use leptos::prelude::*;

use super::{
    Subject,
    results::{self, extent, writer_link},
};
use crate::{
    client::{Loader, use_action, use_load_if},
    ui::{Badge, Button, Card, Dialog, Empty, Glyph, Loaded, ProblemBox, RelativeTime, Tone},
};

/// Of the newest checks, this many show until more are asked for.
const FEW: usize = 8;

pub(super) fn view(subject: Subject, newest: Loader<Vec<Check>>) -> AnyView {
    let (workspace, env) = (subject.workspace, subject.workspace.env());
    let (before, is_whole, open) = (RwSignal::new(None), RwSignal::new(false), RwSignal::new(None));
    let older = use_load_if(move || {
        let (workspace, table) = (workspace.name(), subject.name());
        Some(ListChecks { workspace, env, table, before: Some(before.get()?) })
    });
    let page = move || if before.read().is_some() { older } else { newest };
    let list = move |all: Vec<Check>| {
        if all.is_empty() {
            let title = format!("No check in the last {CHECKS_KEPT_DAYS} days");
            return view! { <Empty icon=Glyph::History title /> }.into_any();
        }
        let has_more = all.len() > FEW;
        let items = move || {
            let shown = all.iter().take(if is_whole.get() { PAGE_SIZE } else { FEW });
            shown.map(|check| item(check, open)).collect_view()
        };
        view! {
            <ul class="quality-list">
                {items} <Show when=move || has_more && !is_whole.get()>
                    <li>
                        <Button small=true on:click=move |_| is_whole.set(true)>
                            "Show more checks"
                        </Button>
                    </li>
                </Show>
            </ul>
        }
        .into_any()
    };
    let check = use_action(move |found: Check| {
        newest.refetch();
        open.set(Some(found));
    });
    let check_now = move |_| {
        let (workspace, table) = (workspace.name(), subject.name());
        check.send(CheckTable { workspace, env, table, partition: None });
    };
    let oldest = move || {
        let last = page().with(|all| all.get(PAGE_SIZE - 1).map(|it| it.id));
        last.flatten().filter(|_| is_whole.get())
    };
    let has_no_rules = move || subject.rules.with(|it| it.in_env(env).is_empty()) != Some(false);
    let actions = move || {
        view! {
            {page_buttons(before, Signal::derive(oldest))}
            <Button
                small=true
                icon=Glyph::Play
                needs=workspace.permission(Activity::ReadData)
                busy=check.pending()
                disabled=Signal::derive(has_no_rules)
                on:click=check_now
            >
                "Check now"
            </Button>
        }
    };
    let dialog = move |check: Check| {
        let title = format!("Check of {}", check.table);
        view! {
            <Dialog title wide=true on_close=move || open.set(None)>
                {results::view(check)}
            </Dialog>
        }
        .into_any()
    };
    view! {
        <Card title="Checks" actions>
            <ProblemBox problem=check.problem() />
            {move || view! { <Loaded of=page() children=list /> }}
        </Card>
        {move || open.get().map(|check| untrack(|| dialog(check)))}
    }
    .into_any()
}

/// For a list that is read newest first. `oldest` is the last of a full page.
pub fn page_buttons<T: Copy + Send + Sync + 'static>(
    before: RwSignal<Option<T>>,
    oldest: Signal<Option<T>>,
) -> AnyView {
    view! {
        <Show when=move || before.read().is_some()>
            <Button small=true on:click=move |_| before.set(None)>
                "Newest"
            </Button>
        </Show>
        <Show when=move || oldest.read().is_some()>
            <Button small=true on:click=move |_| before.set(oldest.get())>
                "Older"
            </Button>
        </Show>
    }
    .into_any()
}

fn item(check: &Check, open: RwSignal<Option<Check>>) -> AnyView {
    let failures = check.results.iter().filter(|result| result.verdict.is_failure());
    let names = Vec::from_iter(failures.map(|result| result.rule.name.as_str())).join(", ");
    let (tone, outcome) = match (check.state, names.is_empty()) {
        (CheckState::Held, _) => (Tone::Fail, "Held"),
        (_, true) => (Tone::Ok, "Passed"),
        (CheckState::Published, _) => (Tone::Warn, "Warned"),
        (CheckState::Manual, _) => (Tone::Fail, "Failed"),
    };
    let gist = match names.is_empty() {
        true => format!("{} met", count(check.results.len() as u64, "rule")),
        false => format!("Failed {names}"),
    };
    let by = match (&check.writer, check.state) {
        (Some(writer), _) => writer_link(writer),
        (None, CheckState::Manual) => "On request".into_any(),
        (None, _) => "A query".into_any(),
    };
    let (at, extent, check) = (check.at, format!(" · {} · ", extent(check)), check.clone());
    view! {
        <li>
            <div class="rule-text">
                <div class="row wrap">
                    <strong>{gist}</strong>
                    <Badge tone>{outcome}</Badge>
                </div>
                <p>{by} {extent} <RelativeTime at /></p>
            </div>
            <Button small=true on:click=move |_| open.set(Some(check.clone()))>
                "Results"
            </Button>
        </li>
    }
    .into_any()
}
