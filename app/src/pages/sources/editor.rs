//! The fields of one connection, and its test.

use headrace_api::{
    Env, Problem,
    access::Permission::Manage,
    connector::ReadSourceUrl,
    source::{Connection, SourceKind, TestConnection},
};
use leptos::{ev::KeyboardEvent, prelude::*};

use super::{
    checks::Checks,
    draft::Draft,
    fields::{ConnectorFields, DatabaseFields, HttpFields, S3Fields},
    kind::Kind,
    tunnel::TunnelFields,
};
use crate::{
    client::use_action,
    ui::{Button, Field, Fields, Glyph, GroupField, TextInput, use_connectors, use_workspace},
};

/// A draft, and what is wrong with it.
#[derive(Clone, Copy)]
pub(super) struct Editing {
    pub draft: RwSignal<Draft>,
    pub problem: RwSignal<Option<Problem>>,
}

impl Editing {
    pub fn new(draft: Draft) -> Self {
        Self { draft: RwSignal::new(draft), problem: RwSignal::new(None) }
    }

    /// The connection, or else nothing, with the problem put in view.
    pub fn connection(self) -> Option<Connection> {
        let connection = self.draft.read().connection();
        self.problem.set(connection.as_ref().err().cloned());
        connection.ok()
    }
}

#[component]
pub(super) fn ConnectionEditor(
    editing: Editing,
    env: Env,
    /// The data source, once it exists.
    #[prop(optional)]
    source: Option<String>,
    /// Called with a pasted URL's kind. Without it, a URL of another kind is refused.
    #[prop(optional)]
    on_kind: Option<Callback<Kind>>,
) -> impl IntoView {
    let (workspace, Editing { draft, problem }) = (use_workspace(), editing);
    let checks = RwSignal::new(Vec::new());
    let (tested, group) = (StoredValue::new(None), RwSignal::new(None));
    let test = use_action::<TestConnection>(move |found| {
        // The results say nothing about what has been typed since.
        if tested.get_value() == Some(draft.get()) {
            problem.set(found.iter().find_map(|check| check.problem.clone()));
            checks.set(found);
        }
    });
    Effect::watch(
        move || test.problem().get(),
        move |found, _, _| problem.set(found.clone()),
        false,
    );
    let forget_results = move || {
        checks.set(Vec::new());
        problem.set(None);
    };
    Effect::watch(move || draft.track(), move |_, _, _| forget_results(), false);
    let start_test = move |_| {
        if test.pending().get() {
            return;
        }
        forget_results();
        let Some(connection) = editing.connection() else { return };
        let (credentials, source) = (draft.read().credentials(), source.clone());
        tested.set_value(Some(draft.get()));
        test.send(TestConnection {
            workspace: workspace.name(),
            env,
            connection,
            credentials,
            source,
            group: group.get(),
        });
    };
    let kind = Memo::new(move |_| draft.read().kind.clone());
    let fields = move || match kind.get() {
        Kind::Connector(connector) => {
            view! { <ConnectorFields draft connector=*connector /> }.into_any()
        }
        Kind::BuiltIn(SourceKind::S3) => view! { <S3Fields draft /> }.into_any(),
        Kind::BuiltIn(SourceKind::HttpFile) => view! { <HttpFields draft /> }.into_any(),
        Kind::BuiltIn(_) => view! { <DatabaseFields draft /> }.into_any(),
    };
    view! {
        <Fields problem>
            <FromUrl editing on_kind />
            {fields}
            <Show when=move || kind.read().tunnels()>
                <TunnelFields draft />
            </Show>
            <GroupField value=group.into() label="Test from" />
            <div>
                <Button icon=Glyph::Plug needs=Manage busy=test.pending() on:click=start_test>
                    "Test connection"
                </Button>
            </div>
            <Checks checks />
        </Fields>
    }
    .into_any()
}

/// Fills the fields from a URL. It is then cleared, since it may hold a password.
#[component]
fn FromUrl(editing: Editing, on_kind: Option<Callback<Kind>>) -> impl IntoView {
    let Editing { draft, problem } = editing;
    let url = RwSignal::new(String::new());
    let (workspace, connectors) = (use_workspace(), use_connectors());
    let read = use_action::<ReadSourceUrl>(move |split| {
        let pasted = Draft::pasted(split, &connectors.get_untracked().unwrap_or_default());
        let kind = draft.read_untracked().kind.clone();
        match on_kind {
            Some(switch) => switch.run(pasted.kind.clone()),
            None if pasted.kind == kind => {}
            None => {
                let (theirs, ours) = (pasted.kind.label(), kind.label());
                let message = format!("The URL is for {theirs}, but this data source is {ours}.");
                return problem.set(Some(Problem::invalid(message).field("url")));
            }
        }
        draft.update(|draft| {
            let (secrets_for, tunnel) = (draft.secrets_for.take(), draft.tunnel.clone());
            *draft = Draft { secrets_for, tunnel, ..pasted };
        });
        url.set(String::new());
    });
    Effect::new(move || {
        if let Some(refusal) = read.problem().get() {
            problem.set(Some(refusal.field("url")));
        }
    });
    let fill = move || {
        if let Some(url) = url.try_get_untracked() {
            read.send(ReadSourceUrl { workspace: workspace.name(), url: url.into() });
        }
    };
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Enter" {
            event.prevent_default();
            fill();
        }
    };
    view! {
        <div class="from-url">
            <Field label="Paste a URL" name="url" hide_label=true>
                <div class="row">
                    <TextInput
                        value=url
                        placeholder=Signal::derive(move || {
                            format!("Paste a URL: {}", draft.read().kind.example_url())
                        })
                        on:paste=move |_| request_animation_frame(fill)
                        on:keydown=on_key
                        on:input=move |_| problem.set(None)
                    />
                    <Button
                        disabled=Signal::derive(move || url.read().is_empty())
                        on:click=move |_| fill()
                    >
                        "Fill in"
                    </Button>
                </div>
            </Field>
        </div>
    }
}
