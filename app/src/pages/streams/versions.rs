//! A stream's versions, and how they differ.

use headrace_api::{
    Uuid,
    access::Permission,
    deploy::PAGE_SIZE,
    stream::{ListStreamVersions, StreamSummary, StreamVersion},
};
use leptos::prelude::*;

use super::definition::changes;
use crate::{
    client::{use_load, use_load_if},
    pages::deployments::{ChangeList, pending_notice, version_line},
    ui::{Button, Dialog, Loaded, ProblemBox, Skeleton, Variant, use_workspace},
};

#[component]
pub fn Versions(summary: Signal<StreamSummary>, on_deploy: Callback<u32>) -> impl IntoView {
    let (workspace, stream) = (use_workspace(), StoredValue::new(summary.get_untracked().name));
    let (before, compared) = (RwSignal::new(None), RwSignal::new(None::<u32>));
    let versions = use_load(move || ListStreamVersions {
        workspace: workspace.name(),
        stream: stream.get_value(),
        before: before.get(),
    });
    let release: Memo<(Option<u32>, bool, Option<Uuid>)> =
        Memo::new(move |_| summary.with(|it| (it.deployed, it.undeployed, it.pending)));
    Effect::watch(move || release.get(), move |_, _, _| versions.refetch(), false);
    let standing = move || {
        let (live, differs, pending) = release.get();
        let text = match live {
            None => "It is not in production. Deploying makes a version of the draft.".into(),
            Some(live) if differs => format!("v{live} is in production. The draft differs."),
            Some(live) => format!("v{live} is in production, and the draft is the same."),
        };
        (
            view! { <p>{text}</p> },
            pending.map(|id| pending_notice(id, "A deployment awaits approval.")),
        )
    };
    let item = move |version: StreamVersion| {
        let StreamVersion { number, message, committed_by, committed_at, deployed, .. } = version;
        let verb = move || if Some(number) < release.get().0 { "Roll back" } else { "Deploy" };
        view! {
            <li>
                {version_line(number, message, deployed, committed_at, committed_by)}
                <Button
                    small=true
                    variant=Variant::Ghost
                    attr:aria-label=format!("Changes of v{number}")
                    on:click=move |_| compared.set(Some(number))
                >
                    "Changes"
                </Button>
                <Button
                    small=true
                    needs=Permission::RequestDeploy
                    disabled=deployed
                    attr:aria-label=move || format!("{} v{number}", verb())
                    on:click=move |_| on_deploy.run(number)
                >
                    {move || format!("{}…", verb())}
                </Button>
            </li>
        }
        .into_any()
    };
    let list = move |page: Vec<StreamVersion>| {
        let oldest = page.get(PAGE_SIZE - 1).map(|it| it.number).filter(|&number| number > 1);
        let turn = |to: Option<u32>, label: &'static str| {
            view! {
                <Button small=true on:click=move |_| before.set(to)>
                    {label}
                </Button>
            }
        };
        view! {
            <ol aria-label="Versions">{page.into_iter().map(item).collect_view()}</ol>
            <div class="row">
                {before.get().map(|_| turn(None, "Newest versions"))}
                {oldest.map(|_| turn(oldest, "Older versions"))}
            </div>
        }
    };
    let dialog = move |number: u32| {
        let (stream, from) = (stream.get_value(), (number > 1).then(|| number - 1));
        view! {
            <Dialog
                title=format!("Changes of v{number}")
                wide=true
                on_close=move || compared.set(None)
            >
                <VersionChanges stream from to=Some(number) />
            </Dialog>
        }
    };
    view! {
        <div class="card card-body versions">
            {standing} <Loaded of=versions children=list /> {move || compared.get().map(dialog)}
        </div>
    }
    .into_any()
}

/// Against no version, the other shows whole.
#[component]
pub fn VersionChanges(stream: String, from: Option<u32>, to: Option<u32>) -> impl IntoView {
    let workspace = use_workspace();
    let [before, after] = [from, to].map(|number| {
        let (workspace, stream) = (workspace.name(), stream.clone());
        let request =
            number.map(|it| ListStreamVersions { workspace, stream, before: Some(it + 1) });
        use_load_if(move || request.clone())
    });
    move || match before.problem().or(after.problem()) {
        None if before.pending() || after.pending() => view! { <Skeleton /> }.into_any(),
        None => {
            let [old, new] =
                [before, after].map(|side| Some(side.get()?.into_iter().next()?.definition));
            let changes = changes(old.as_ref(), new.as_ref());
            untrack(|| view! { <ChangeList changes /> }.into_any())
        }
        problem => view! { <ProblemBox problem /> }.into_any(),
    }
}
