//! The numbered versions of a table's rules.

use headrace_api::{
    access::Permission,
    quality::{ListRulesVersions, PAGE_SIZE, RulesVersion, TableRules},
    words::count,
};
use leptos::prelude::*;

use super::{RuleChanges, Subject, checks::page_buttons, deploy};
use crate::{
    client::use_load,
    ui::{Badge, Button, Card, Dialog, Loaded, RelativeTime, Tone, Variant},
};

#[derive(Clone, Copy)]
enum Open {
    Changes(u32),
    Deploy(u32),
}

pub(super) fn view(subject: Subject, rules: Signal<TableRules>) -> AnyView {
    let standing = Memo::new(move |_| rules.with(|it| (it.committed, it.deployed)));
    let before = RwSignal::new(None);
    let versions = use_load(move || ListRulesVersions {
        workspace: subject.workspace.name(),
        table: subject.name(),
        before: before.get(),
    });
    Effect::watch(move || standing.get(), move |_, _, _| versions.refetch(), false);
    let open = RwSignal::new(None);
    let on_close = Callback::new(move |()| open.set(None));
    let dialog = move |what| match what {
        Open::Deploy(number) => deploy::dialog(subject, Some(number), on_close),
        Open::Changes(number) => {
            let (from, to) = ((number > 1).then(|| number - 1), Some(number));
            view! {
                <Dialog title=format!("What v{number} changed") wide=true on_close>
                    <RuleChanges table=subject.name() from to />
                </Dialog>
            }
            .into_any()
        }
    };
    let list = move |all: Vec<RulesVersion>| {
        let items = all.into_iter().map(|version| item(version, open)).collect_view();
        view! { <ul class="quality-list">{items}</ul> }
    };
    let oldest = move || versions.with(|all| all.get(PAGE_SIZE - 1).map(|it| it.number)).flatten();
    let actions = move || page_buttons(before, Signal::derive(oldest));
    view! {
        <Show when=move || standing.get().0.is_some()>
            <Card title="Versions of the rules" actions>
                <Loaded of=versions children=list />
            </Card>
        </Show>
        {move || open.get().map(|what| untrack(|| dialog(what)))}
    }
    .into_any()
}

fn item(version: RulesVersion, open: RwSignal<Option<Open>>) -> AnyView {
    let RulesVersion { number, rules, message, committed_by, committed_at, deployed } = version;
    let deploy = match deployed {
        true => view! { <Badge tone=Tone::Ok>"In production"</Badge> }.into_any(),
        false => view! {
            <Button
                small=true
                needs=Permission::RequestDeploy
                on:click=move |_| open.set(Some(Open::Deploy(number)))
            >
                {format!("Deploy v{number}…")}
            </Button>
        }
        .into_any(),
    };
    view! {
        <li>
            <div class="rule-text">
                <strong>{format!("v{number} {message}")}</strong>
                <p>
                    {format!("{} · {committed_by} · ", count(rules.len() as u64, "rule"))}
                    <RelativeTime at=committed_at />
                </p>
            </div>
            <Button
                small=true
                variant=Variant::Ghost
                on:click=move |_| open.set(Some(Open::Changes(number)))
            >
                "Changes"
            </Button>
            {deploy}
        </li>
    }
    .into_any()
}
