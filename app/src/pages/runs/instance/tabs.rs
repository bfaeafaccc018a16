//! An instance's log, code, attempts and neighbours.

use headrace_api::instance::{Attempt, InstanceDetail, InstanceRef, PAGE_SIZE};
use leptos::prelude::*;

use super::{full_name, time_of_day};
use crate::{
    pages::runs::{
        Elapsed,
        log::{InstanceLog, Subject},
    },
    ui::{Bound, CopyButton, RelativeTime, StateBadge, StateIcon, Tabs, use_url_state},
};

const TABS: [(&str, &str); 4] =
    [("log", "Log"), ("code", "Code"), ("attempts", "Attempts"), ("dependencies", "Dependencies")];

#[component]
pub fn Details(detail: Memo<InstanceDetail>, on_walk: Callback<InstanceRef>) -> impl IntoView {
    let url = use_url_state();
    let wanted = url.value::<String>("tab");
    let shown = Memo::new(move |_| {
        let found = TABS.iter().find(|(name, _)| wanted.read().as_deref() == Some(name));
        found.unwrap_or(&TABS[0]).0.to_owned()
    });
    let value = Bound::new(move || shown.get(), move |name| url.replace([("tab", Some(name))]));
    let options = TABS.map(|(name, label)| (name.to_owned(), label.to_owned())).to_vec();
    let body = move || match shown.get().as_str() {
        "code" => view! { <Code detail /> }.into_any(),
        "attempts" => view! { <Attempts detail /> }.into_any(),
        "dependencies" => view! {
            <div class="instance-tab">
                <Neighbours title="Parents" detail of=|it| &it.parents on_walk />
                <Neighbours title="Children" detail of=|it| &it.children on_walk />
            </div>
        }
        .into_any(),
        _ => view! { <Log detail /> }.into_any(),
    };
    view! {
        <Tabs label="Details" value options />
        {body}
    }
}

#[component]
fn Log(detail: Memo<InstanceDetail>) -> impl IntoView {
    let url = use_url_state();
    let chosen = url.value::<u32>("attempt");
    let attempt = Bound::new(
        move || chosen.get(),
        move |number: Option<u32>| url.replace([("attempt", number.map(|it| it.to_string()))]),
    );
    let subject = Memo::new(move |_| {
        let InstanceDetail { reference, instance, .. } = detail.get();
        Some(Subject { run: reference.run, workflow: Some(reference.name.workflow), instance })
    });
    view! {
        <section class="log" aria-label="Log">
            <InstanceLog subject attempt />
        </section>
    }
}

#[component]
fn Code(detail: Memo<InstanceDetail>) -> impl IntoView {
    let (code, params) = (
        Memo::new(move |_| detail.read().code.clone()),
        Memo::new(move |_| detail.read().params.clone()),
    );
    let param = |(name, value): (String, String)| {
        view! {
            <dt>{name}</dt>
            <dd>{value}</dd>
        }
    };
    let text = move || code.get().unwrap_or_default();
    let title = move || match detail.read().instance.kind.is_script() {
        true => "Code",
        false => "Code, with the parameters filled in",
    };
    view! {
        <div class="instance-tab">
            <h3>"Parameters"</h3>
            <dl class="instance-params mono">
                {move || params.get().into_iter().map(param).collect_view()}
            </dl>
            <Show when=move || code.read().is_some()>
                <div class="row">
                    <h3 class="spacer">{title}</h3>
                    <CopyButton text=Signal::derive(text) label="Copy the code" />
                </div>
                <pre class="instance-code" tabindex="0">
                    {text}
                </pre>
            </Show>
        </div>
    }
}

#[component]
fn Attempts(detail: Memo<InstanceDetail>) -> impl IntoView {
    let url = use_url_state();
    let attempts = Memo::new(move |_| detail.read().attempts.clone());
    let summary = |attempt: Attempt| {
        let cause = match (attempt.rerun_by, attempt.number) {
            (Some(user), _) => format!("Rerun by {user}"),
            (None, 1) => "First attempt".into(),
            (None, _) => "Automatic retry".into(),
        };
        let version = attempt.version.map_or("the draft".into(), |it| format!("version {it}"));
        view! {
            <span class="spacer">
                <strong>{format!("Attempt {}", attempt.number)}</strong>
                <span class="caption">
                    {format!("{cause}, on {version} · ")}
                    <RelativeTime at=attempt.started_at.unwrap_or(attempt.queued_at) />
                </span>
            </span>
            <span class="muted number">
                <Elapsed start=attempt.started_at end=attempt.finished_at />
            </span>
            <StateBadge state=attempt.state />
        }
    };
    let item = move |Attempt { number, .. }| {
        let now = Memo::new(move |_| attempts.get().into_iter().find(|it| it.number == number));
        let show_log = move |_| url.push([("tab", None), ("attempt", Some(number.to_string()))]);
        view! {
            <li>
                <button type="button" title="Show its log" on:click=show_log>
                    {move || now.get().map(summary)}
                </button>
            </li>
        }
    };
    view! {
        <div class="instance-tab">
            <p class="muted" hidden=move || !attempts.read().is_empty()>
                "It has had no attempt."
            </p>
            <ul class="instance-list" aria-label="Attempts">
                <For
                    each=move || attempts.get().into_iter().rev()
                    key=|it| it.number
                    children=item
                />
            </ul>
        </div>
    }
}

#[component]
fn Neighbours(
    title: &'static str,
    detail: Memo<InstanceDetail>,
    of: fn(&InstanceDetail) -> &Vec<InstanceRef>,
    on_walk: Callback<InstanceRef>,
) -> impl IntoView {
    let all = Memo::new(move |_| of(&detail.read()).clone());
    let item = move |first: InstanceRef| {
        let (id, state) = (first.id, first.state);
        let state = move || all.read().iter().find(|it| it.id == id).map_or(state, |it| it.state);
        let (node, full) = (first.name.node.clone(), full_name(&first));
        let workflow = first.name.workflow.clone();
        let name = move || match detail.read().reference.name.workflow == workflow {
            true => node.clone(),
            false => full.clone(),
        };
        let when = format!("{} {}", first.bizdate, time_of_day(first.scheduled_at));
        view! {
            <li>
                <button type="button" on:click=move |_| on_walk.run(first.clone())>
                    <StateIcon state=Signal::derive(state) />
                    <strong class="spacer">{name}</strong>
                    <span class="caption number">{when}</span>
                </button>
            </li>
        }
    };
    let note = move || match all.read().len() {
        0 => Some("None".to_owned()),
        PAGE_SIZE => Some(format!("The first {PAGE_SIZE}, of which those not done come first.")),
        _ => None,
    };
    view! {
        <h3>{title}</h3>
        {move || note().map(|note| view! { <p class="muted">{note}</p> })}
        <ul class="instance-list" aria-label=title>
            <For each=move || all.get() key=|it| it.id children=item />
        </ul>
    }
}
