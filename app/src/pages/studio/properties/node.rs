//! A node's name, its parents and what it does.

use headrace_api::{
    access::Permission,
    sync::SyncJob,
    workflow::{Node, NodeKind},
};
use leptos::prelude::*;
use web_sys::HtmlSelectElement;

use crate::{
    graph::{Edge, kind_glyph, kind_label},
    pages::studio::{
        edit::Edit,
        wizard::{JobSummary, Step},
        workbench::Bench,
    },
    ui::{Bound, Button, Field, Form, Glyph, Icon, IconButton, Select, TextInput},
};

#[component]
pub fn NodeProperties(bench: Bench, name: String) -> impl IntoView {
    let name = StoredValue::new(name);
    let node = Memo::new(move |_| bench.draft.node(&name.read_value()));
    let kind = node.get_untracked().map_or(NodeKind::ZeroLoad, |node| node.task.kind());
    let job = Memo::new(move |_| node.read().as_ref()?.task.sync_job().cloned());
    let configure = (kind == NodeKind::Sync).then(|| {
        let open = move |_| bench.configure(name.get_value(), Step::Source);
        view! {
            <Button small=true icon=Glyph::Settings on:click=open>
                "Configure"
            </Button>
        }
    });
    let task = move || {
        match job.get() {
        None => view! { <p class="muted">"It succeeds at once, and gives the workflow one place to start."</p> }.into_any(),
        Some(job) if job == SyncJob::default() => {
            view! { <p class="muted">"Configure it to choose what it reads and where it writes."</p> }.into_any()
        }
        Some(job) => view! { <JobSummary job /> }.into_any(),
    }
    };
    view! {
        <header>
            <Icon glyph=kind_glyph(kind) />
            <h2>{kind_label(kind)}</h2>
            {configure}
        </header>
        <section>
            <NameField bench name />
            <Parents bench name node />
        </section>
        <section>{task}</section>
    }
}

/// Renames on Enter or on leaving the field, since half a name may be another node's.
#[component]
fn NameField(bench: Bench, name: StoredValue<String>) -> impl IntoView {
    let (typed, problem) = (RwSignal::new(name.get_value()), RwSignal::new(None));
    let rename = move || {
        let (Some(old), Some(new)) = (name.try_get_value(), typed.try_get_untracked()) else {
            return;
        };
        if untrack(|| bench.draft.node(&old)).is_some() {
            problem.set(bench.rename_node(old, new.trim().into()).err());
        }
    };
    view! {
        <Form on_submit=rename problem>
            <Field label="Name" name="name">
                <TextInput value=typed disabled=!bench.editable on:change=move |_| rename() />
            </Field>
        </Form>
    }
}

#[component]
fn Parents(bench: Bench, name: StoredValue<String>, node: Memo<Option<Node>>) -> impl IntoView {
    let parents = Memo::new(move |_| node.get().map(|node| node.after).unwrap_or_default());
    let edge = move |from| Edge { from, to: name.get_value() };
    let others = Memo::new(move |_| {
        let content = bench.draft.content.read();
        let names = content.nodes.iter().map(|node| &node.name);
        let others =
            names.filter(|other| **other != *name.read_value() && !parents.read().contains(other));
        others.map(|other| (other.clone(), other.clone())).collect::<Vec<_>>()
    });
    let add = Bound::new(String::new, move |parent| bench.edit(Edit::Connect(edge(parent))));
    // The choice becomes a chip or is refused, and either way the list goes back to its prompt.
    let reset = |event| event_target::<HtmlSelectElement>(&event).set_selected_index(0);
    let disabled = Signal::derive(move || !bench.editable || others.read().is_empty());
    let chip = move |parent: String| {
        let (label, text) = (format!("Stop running after {parent}"), parent.clone());
        let remove = move |_| bench.edit(Edit::Disconnect(edge(parent.clone())));
        view! {
            <li>
                <span class="truncate">{text}</span>
                <IconButton
                    icon=Glyph::X
                    label
                    small=true
                    needs=Permission::Develop
                    on:click=remove
                />
            </li>
        }
    };
    view! {
        <Field label="Runs after">
            <ul class="parents">
                <For each=move || parents.get() key=String::clone children=chip />
            </ul>
            <div on:change=reset>
                <Select value=add options=others placeholder="Add a parent…" disabled />
            </div>
        </Field>
    }
}
