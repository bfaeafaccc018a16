//! What is wrong, late or left half done.

use headrace_api::{
    Env,
    access::Activity,
    instance::{Action, Failures, InstanceRef},
    operations::{Attention, Concern, Operations},
    run::State,
    words::{count, grouped},
};
use leptos::prelude::*;

use super::Contents;
use crate::{
    pages::{
        runs::{ActionDialog, RerunFailedDialog, action_label, full_name, instance_href},
        streams::Complaint,
    },
    ui::{Badge, Button, Card, Glyph, Icon, Prose, RelativeTime, Tone, use_workspace},
};

/// Something to see to that is no instance: a name, what about it, and where to go.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Chore {
    pub name: String,
    pub what: String,
    pub href: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    One(Action),
    RerunAll,
}

#[component]
pub(super) fn NeedsAttention(
    operations: Signal<Operations>,
    contents: Memo<Option<Contents>>,
) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let decisions = super::decisions::use_chores();
    let chores: Memo<Vec<Chore>> = Memo::new(move |_| {
        let pending = operations.read().pending_deployments;
        let deployments = (pending > 0).then(|| Chore {
            name: count(pending, "deployment"),
            what: format!("{} for approval", if pending == 1 { "waits" } else { "wait" }),
            href: workspace.href("deployments"),
        });
        let stalled = operations.read().stalled_backfills;
        let backfills = (stalled > 0).then(|| Chore {
            name: count(stalled, "backfill"),
            what: "can't go on until a failed date is mended".into(),
            href: workspace.href("backfills"),
        });
        let contents = contents.read();
        let sources = contents.iter().flat_map(|contents| &contents.sources);
        let sources = sources.filter(|source| source.in_env(env).is_none()).map(|source| Chore {
            name: source.name.clone(),
            what: format!("has no connection for {}", env.label()),
            href: workspace.href_to("sources", &source.name),
        });
        let tables = contents.iter().flat_map(|contents| &contents.tables);
        let tables = tables.filter(|table| env == Env::Prod && table.differs).map(|table| Chore {
            name: table.name.clone(),
            what: "has a definition in development that production lacks".into(),
            href: workspace.href_to("catalog", &table.name),
        });
        deployments
            .into_iter()
            .chain(decisions.get())
            .chain(backfills)
            .chain(sources)
            .chain(tables)
            .collect()
    });
    let all = Memo::new(move |_| operations.read().attention.clone());
    let streams = Memo::new(move |_| {
        operations.read().troubled_streams.iter().filter_map(Complaint::of).collect::<Vec<_>>()
    });
    let is_calm =
        move || all.read().is_empty() && streams.read().is_empty() && chores.read().is_empty();
    let calm = move || {
        view! {
            <p class="all-clear">
                <Icon glyph=Glyph::Succeeded />
                {format!("Nothing needs attention in {}.", env.label())}
            </p>
        }
    };
    let cut = Signal::derive(move || {
        let (total, listed) = (operations.read().attention_count, all.read().len() as u64);
        (total > listed).then(|| format!("The {listed} most pressing of {}", grouped(total)))
    });
    // Kept here, since acting removes the row that asked.
    let asking = RwSignal::new(None);
    let on_close = move || asking.set(None);
    let dialog = move |(instance, remedy): (InstanceRef, Remedy)| match remedy {
        Remedy::One(action) => view! { <ActionDialog instance action on_close /> }.into_any(),
        Remedy::RerunAll => {
            let (subject, of) = (instance.name.node.clone(), Failures::Node(instance.name));
            view! { <RerunFailedDialog of subject on_close /> }.into_any()
        }
    };
    view! {
        <Show when=move || !is_calm() fallback=calm>
            <Card title="Needs attention" description=cut>
                <ul class="attention">
                    <For
                        each=move || streams.get()
                        key=|it| (it.stream.clone(), it.label)
                        children=move |first| stream(first, streams)
                    />
                    <For each=move || all.get() key=|it| (it.concern, it.instance.id) let:first>
                        <Item all first asking />
                    </For>
                    <For each=move || chores.get() key=Chore::clone children=chore />
                </ul>
            </Card>
        </Show>
        {move || asking.get().map(dialog)}
    }
    .into_any()
}

/// What most often settles a concern. Lateness has its cause elsewhere.
fn remedy(it: &Attention, env: Env) -> Option<Remedy> {
    Some(match (it.concern, it.instance.state) {
        (Concern::Late, _) => return None,
        (Concern::Slow, _) => Remedy::One(Action::Stop),
        (Concern::Holding, State::Frozen) => Remedy::One(Action::Unfreeze),
        // A draft has no dates to fill.
        (Concern::Failed, _) if it.more > 0 && env == Env::Prod => Remedy::RerunAll,
        (Concern::Failed | Concern::Holding, _) => Remedy::One(Action::Rerun),
    })
}

#[component]
fn Item(
    all: Memo<Vec<Attention>>,
    first: Attention,
    asking: RwSignal<Option<(InstanceRef, Remedy)>>,
) -> impl IntoView {
    let workspace = use_workspace();
    let Attention { concern, instance, .. } = first.clone();
    let is_same = move |it: &&Attention| it.concern == concern && it.instance.id == instance.id;
    let now = Memo::new(move |_| all.read().iter().find(is_same).unwrap_or(&first).clone());
    let (label, glyph, tone) = match concern {
        Concern::Failed => ("Failed", Glyph::Failed, Tone::Fail),
        Concern::Late => ("Late", Glyph::Warning, Tone::Warn),
        Concern::Slow => ("Slow", Glyph::Clock, Tone::Warn),
        Concern::Holding => ("Holding", Glyph::Blocked, Tone::Warn),
    };
    let more = move || {
        let more = now.read().more;
        (more > 0).then(|| format!(" · and {}", count(more, "other instance")))
    };
    let action = Memo::new(move |_| remedy(&now.read(), workspace.env()));
    let needs = workspace.permission(Activity::Operate);
    let button = move |remedy| {
        let label = match remedy {
            Remedy::One(action) => action_label(action),
            Remedy::RerunAll => "Rerun all",
        };
        view! {
            <Button
                small=true
                needs
                on:click=move |_| asking.set(Some((now.get().instance, remedy)))
            >
                {label}
            </Button>
        }
    };
    view! {
        <li>
            <span class="attention-kind">
                <Badge tone>
                    <Icon glyph />
                    {label}
                </Badge>
            </span>
            <div class="attention-text">
                <div>
                    <a class="row-link" href=instance_href(workspace, &instance)>
                        {full_name(&instance)}
                    </a>
                    <span class="caption">
                        {format!("{} · ", instance.bizdate)}
                        <RelativeTime at=Signal::derive(move || now.read().since) /> {more}
                    </span>
                </div>
                <p>{move || view! { <Prose text=now.get().detail /> }}</p>
            </div>
            {move || action.get().map(button)}
            <Icon glyph=Glyph::ChevronRight />
        </li>
    }
}

fn chore(Chore { name, what, href }: Chore) -> AnyView {
    view! {
        <li>
            <span class="attention-kind">
                <Badge>
                    <Icon glyph=Glyph::Info />
                    "To do"
                </Badge>
            </span>
            <p class="attention-text">
                <a class="row-link" href=href>
                    {name}
                </a>
                {format!(" {what}")}
            </p>
            <Icon glyph=Glyph::ChevronRight />
        </li>
    }
    .into_any()
}

fn stream(first: Complaint, all: Memo<Vec<Complaint>>) -> AnyView {
    let Complaint { stream, label, glyph, tone, .. } = first.clone();
    let text = Memo::new(move |_| {
        all.read().iter().find(|it| it.stream == first.stream).unwrap_or(&first).text.clone()
    });
    view! {
        <li>
            <span class="attention-kind">
                <Badge tone>
                    <Icon glyph />
                    {label}
                </Badge>
            </span>
            <div class="attention-text">
                <div>
                    <a class="row-link" href=use_workspace().href_to("streams", &stream)>
                        {stream.clone()}
                    </a>
                    <span class="caption">"Stream"</span>
                </div>
                <p>{move || view! { <Prose text=text.get() /> }}</p>
            </div>
            <Icon glyph=Glyph::ChevronRight />
        </li>
    }
    .into_any()
}
