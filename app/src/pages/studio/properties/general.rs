//! A node's name, its owner and what it does.

use headrace_api::{
    sync::SyncJob,
    workflow::{NodeKind, Task},
    workspace::ListMembers,
};
use leptos::prelude::*;

use super::{engine::EngineField, node::NodeForm};
use crate::{
    client::use_load,
    pages::{
        studio::wizard::{JobSummary, summary_lines},
        sync::database_facts,
    },
    ui::{Field, Form, GroupField, Select, TextArea, TextInput},
};

/// How much of a script the panel shows.
const FIRST_LINES: usize = 6;

#[component]
pub fn General(form: NodeForm) -> impl IntoView {
    let task = Memo::new(move |_| form.node.read().task.clone());
    let is_sql = form.node.read_untracked().task.kind() == NodeKind::Sql;
    let runs = task.read_untracked().kind() != NodeKind::ZeroLoad;
    let note = |text: &'static str| view! { <p class="muted">{text}</p> }.into_any();
    let outline = move || match task.get() {
        Task::ZeroLoad => note("It succeeds at once, and gives the workflow one place to start."),
        Task::Sync { job } if *job == SyncJob::default() => {
            note("Configure it to choose what it reads and where it writes.")
        }
        Task::Sync { job } => view! { <JobSummary job=*job /> }.into_any(),
        Task::DatabaseSync { sync } if sync.source.is_empty() => {
            note("Configure it to choose the database and its tables.")
        }
        Task::DatabaseSync { sync } => summary_lines(database_facts(&sync)),
        Task::Sql { code } if code.trim().is_empty() => note("It has no SQL yet."),
        Task::Shell { code } | Task::Python { code } if code.trim().is_empty() => {
            note("It has no code yet.")
        }
        Task::Sql { code } | Task::Shell { code } | Task::Python { code } => {
            let mut lines = code.trim().lines();
            let mut start: Vec<_> = lines.by_ref().take(FIRST_LINES).collect();
            start.extend(lines.next().map(|_| "…"));
            view! { <pre class="code-outline">{start.join("\n")}</pre> }.into_any()
        }
    };
    view! {
        <div class="field-pair">
            <NameField form />
            <Owner form />
        </div>
        {runs.then(|| view! { <GroupField value=form.group() /> })}
        {is_sql.then(|| view! { <EngineField form /> })}
        <Field label="Description">
            <TextArea
                value=form.bind(|it| &mut it.description)
                rows=2
                placeholder="What it is for"
            />
        </Field>
        {outline}
    }
    .into_any()
}

/// Renames on Enter or on leaving the field, since half a name may be another node's.
#[component]
fn NameField(form: NodeForm) -> impl IntoView {
    let NodeForm { bench, name, .. } = form;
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
                <TextInput value=typed on:change=move |_| rename() />
            </Field>
        </Form>
    }
}

#[component]
fn Owner(form: NodeForm) -> impl IntoView {
    let members = use_load(move || ListMembers { workspace: form.bench.workspace.name() });
    let owner = form.bind(|it| &mut it.owner);
    let options = Memo::new(move |_| {
        let active = members.get().into_iter().flatten().filter(|member| !member.disabled);
        let mut names: Vec<_> = active.map(|member| member.user).collect();
        // One who has left stays the owner until another is chosen.
        names.extend(owner.get().filter(|owner| !names.contains(owner)));
        let named = names.into_iter().map(|name| (Some(name.clone()), name));
        [(None, "Nobody".to_owned())].into_iter().chain(named).collect::<Vec<_>>()
    });
    view! {
        <Field label="Owner" problem=Signal::derive(move || members.problem())>
            <Select value=owner options />
        </Field>
    }
}
