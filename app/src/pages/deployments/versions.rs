//! A workflow's versions, and what can be done with each.

use headrace_api::{
    Timestamp,
    access::Permission,
    deploy::{
        GetRelease, GetWorkflowVersion, ListWorkflowVersions, PAGE_SIZE, Release, Version,
        VersionSummary,
    },
    workflow::Definition,
};
use leptos::prelude::*;

use super::{
    compare::{CompareDialog, Side},
    dialog::{DeployDialog, Goal},
    pending_notice,
};
use crate::{
    client::{use_action, use_load, use_watch},
    ui::{
        Badge, Button, Glyph, Loaded, Menu, MenuItem, ProblemBox, RelativeTime, Tone, Variant,
        toast, use_workspace,
    },
};

/// What a version's buttons ask for.
#[derive(Clone, Copy, PartialEq)]
enum Prompt {
    Compare(Side, Side),
    Deploy(Goal),
}

/// A workflow's versions, or those that changed one node.
#[component]
pub fn VersionsPanel(
    workflow: String,
    #[prop(optional)] node: Option<String>,
    /// Puts a version's definition into the draft, as an edit that can be undone.
    #[prop(optional_no_strip)]
    on_restore: Option<Callback<Definition>>,
) -> impl IntoView {
    let (workspace, workflow) = (use_workspace(), StoredValue::new(workflow));
    let names = move || (workspace.name(), workflow.get_value());
    let (before, prompt) = (RwSignal::new(None), RwSignal::new(None));
    let release = use_watch(
        move || {
            let (workspace, workflow) = names();
            Some(GetRelease { workspace, workflow })
        },
        |_| false,
    );
    let versions = use_load(move || {
        let (workspace, workflow) = names();
        ListWorkflowVersions { workspace, workflow, before: before.get() }
    });
    let ends =
        Memo::new(move |_| release.with(|it| (it.committed, it.deployed)).unwrap_or_default());
    Effect::watch(move || ends.get(), move |_, _, _| versions.refetch(), false);

    let restore = use_action(move |Version { summary, definition }| {
        on_restore.inspect(|restore| restore.run(definition));
        toast(format!("The draft is now as v{} was.", summary.number));
    });
    let restore_version = on_restore.map(|_| {
        Callback::new(move |number| {
            let (workspace, workflow) = names();
            restore.send(GetWorkflowVersion { workspace, workflow, number: Some(number) });
        })
    });
    let list = move |mut page: Vec<VersionSummary>| {
        let oldest = page.get(PAGE_SIZE - 1).map(|it| it.number).filter(|&number| number > 1);
        page.retain(|it| node.as_ref().is_none_or(|node| it.changed_nodes.contains(node)));
        let none = match node {
            Some(_) => "No version here changed this node.",
            None => "There is no version yet. Committing the draft makes one.",
        };
        let none = page.is_empty().then(|| view! { <p class="muted">{none}</p> });
        let live = Signal::derive(move || ends.get().1);
        let item = |version| version_item(version, live, prompt, restore_version);
        let turn = |to: Option<u32>, label: &'static str| {
            view! {
                <Button small=true on:click=move |_| before.set(to)>
                    {label}
                </Button>
            }
        };
        view! {
            <ol aria-label="Versions">{page.into_iter().map(item).collect_view()}</ol>
            {none}
            <div class="row">
                {before.get().map(|_| turn(None, "Newest versions"))}
                {oldest.map(|_| turn(oldest, "Older versions"))}
            </div>
        }
    };
    let on_close = move || prompt.set(None);
    let dialog = move |prompt| {
        let (workflow, latest) = (workflow.get_value(), ends.get_untracked().0.unwrap_or_default());
        match prompt {
            Prompt::Compare(from, to) => {
                view! { <CompareDialog workflow latest from to on_close /> }.into_any()
            }
            Prompt::Deploy(goal) => view! { <DeployDialog workflow goal on_close /> }.into_any(),
        }
    };
    view! {
        <div class="versions">
            <Loaded of=release children=move |release| standing(release, prompt) />
            <ProblemBox problem=restore.problem() />
            <Loaded of=versions children=list />
            {move || prompt.get().map(dialog)}
        </div>
    }
    .into_any()
}

fn standing(release: Release, prompt: RwSignal<Option<Prompt>>) -> AnyView {
    let text = match release.deployed {
        None => "It is not in production.".into(),
        Some(live) if release.undeployed => format!("v{live} is in production. The draft differs."),
        Some(live) => format!("v{live} is in production, and the draft is the same."),
    };
    let take_offline = release.deployed.map(|_| {
        view! {
            <Button
                small=true
                needs=Permission::RequestDeploy
                on:click=move |_| prompt.set(Some(Prompt::Deploy(Goal::Offline)))
            >
                "Take offline…"
            </Button>
        }
    });
    view! {
        <div class="versions-standing">
            <p>{text}</p>
            {take_offline}
        </div>
        {release.pending.map(|id| pending_notice(id, "A deployment awaits approval."))}
    }
    .into_any()
}

fn version_item(
    version: VersionSummary,
    live: Signal<Option<u32>>,
    prompt: RwSignal<Option<Prompt>>,
    restore: Option<Callback<u32>>,
) -> AnyView {
    let VersionSummary { number, message, committed_by, committed_at, deployed, .. } = version;
    let (this, previous) = (Side::Version(number), Side::from((number > 1).then(|| number - 1)));
    let compare = move |from, to| prompt.set(Some(Prompt::Compare(from, to)));
    let restore = restore.map(|restore| {
        view! {
            <MenuItem
                icon=Glyph::Undo
                needs=Permission::Develop
                on:click=move |_| restore.run(number)
            >
                "Restore into the draft"
            </MenuItem>
        }
    });
    let deploy = move || if Some(number) < live.get() { "Roll back to it…" } else { "Deploy…" };
    view! {
        <li>
            {version_line(number, message, deployed, committed_at, committed_by)}
            <Button
                small=true
                variant=Variant::Ghost
                attr:aria-label=format!("Changes of v{number}")
                on:click=move |_| compare(previous, this)
            >
                "Changes"
            </Button> <Menu label=format!("Actions for v{number}")>
                <MenuItem icon=Glyph::Eye on:click=move |_| compare(Side::Nothing, this)>
                    "View"
                </MenuItem>
                <MenuItem icon=Glyph::Code on:click=move |_| compare(this, Side::Draft)>
                    "Compare with the draft"
                </MenuItem>
                {restore}
                <hr />
                <MenuItem
                    icon=Glyph::Upload
                    needs=Permission::RequestDeploy
                    disabled=deployed
                    on:click=move |_| prompt.set(Some(Prompt::Deploy(Goal::Version(number))))
                >
                    {deploy}
                </MenuItem>
            </Menu>
        </li>
    }
    .into_any()
}

/// The start of a version's item in a list.
pub fn version_line(
    number: u32,
    message: String,
    is_live: bool,
    at: Timestamp,
    by: String,
) -> AnyView {
    view! {
        <strong class="number">{format!("v{number}")}</strong>
        <div>
            <p>
                {if message.is_empty() { "No message".into() } else { message }} " "
                {is_live.then(|| view! { <Badge tone=Tone::Ok>"Live"</Badge> })}
            </p>
            <p class="caption">
                <RelativeTime at />
                {format!(" by {by}")}
            </p>
        </div>
    }
    .into_any()
}
