//! The fields of one connection, and its test.

use headrace_api::{
    Env, Problem,
    access::Permission::Manage,
    source::{Connection, SourceKind, TestConnection, TlsMode},
};
use leptos::prelude::*;

use super::{checks::Checks, draft::Draft};
use crate::{
    client::use_action,
    ui::{
        Bound, Button, Field, Fields, Glyph, Icon, Select, TextArea, TextInput, Variant,
        use_workspace,
    },
};

macro_rules! bound {
    ($draft:ident . $field:ident) => {
        Bound::part($draft, |draft| &draft.$field, |draft| &mut draft.$field)
    };
}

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
) -> impl IntoView {
    let (workspace, Editing { draft, problem }) = (use_workspace(), editing);
    let checks = RwSignal::new(Vec::new());
    let tested = StoredValue::new(None);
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
        });
    };
    let kind = Memo::new(move |_| draft.read().kind);
    let fields = move || match kind.get() {
        SourceKind::Mysql => view! { <MysqlFields draft /> }.into_any(),
        SourceKind::HttpFile => view! { <HttpFields draft /> }.into_any(),
    };
    view! {
        <Fields problem>
            {fields} <div>
                <Button icon=Glyph::Plug needs=Manage busy=test.pending() on:click=start_test>
                    "Test connection"
                </Button>
            </div> <Checks checks />
        </Fields>
    }
    .into_any()
}

#[component]
fn MysqlFields(draft: RwSignal<Draft>) -> impl IntoView {
    let modes = [
        (TlsMode::Preferred, "Preferred: encrypt if the server can"),
        (TlsMode::Required, "Required: always encrypt"),
        (TlsMode::VerifyCa, "Verify the certificate"),
        (TlsMode::VerifyIdentity, "Verify the certificate and the host name"),
        (TlsMode::Disabled, "Disabled"),
    ];
    let modes = modes.map(|(mode, label)| (mode, label.to_owned())).to_vec();
    view! {
        <div class="host-and-port">
            <Field label="Host" name="host">
                <TextInput value=bound!(draft.host) placeholder="db.example.com" />
            </Field>
            <Field label="Port" name="port">
                <TextInput value=bound!(draft.port) attr:inputmode="numeric" />
            </Field>
        </div>
        <Field label="Database" name="database">
            <TextInput value=bound!(draft.database) />
        </Field>
        <Login draft />
        <details class="advanced">
            <summary>"Encryption"</summary>
            <div class="stack">
                <Field label="TLS mode" name="tls">
                    <Select value=bound!(draft.tls) options=modes />
                </Field>
                <Field
                    label="CA certificate"
                    name="ca_certificate"
                    help="In PEM, for a server whose certificate no public authority has signed."
                >
                    <TextArea value=bound!(draft.ca_certificate) mono=true />
                </Field>
            </div>
        </details>
    }
}

#[component]
fn HttpFields(draft: RwSignal<Draft>) -> impl IntoView {
    view! {
        <Field label="Base URL" name="base_url" help="A sync node adds its file's path to this.">
            <TextInput
                value=bound!(draft.base_url)
                placeholder="https://files.example.com/exports"
            />
        </Field>
        <details class="advanced" open=draft.read_untracked().secrets_for.is_some()>
            <summary>"Authentication"</summary>
            <div class="stack">
                <Login draft />
                <Field
                    label="Query string"
                    name="query"
                    help="Added to each request, as in a signed URL."
                >
                    <TextInput
                        value=bound!(draft.query)
                        kind="password"
                        autocomplete="new-password"
                        placeholder=saved_hint(draft)
                    />
                </Field>
                <Field label="Headers" name="headers" help="One `Name: value` on each line.">
                    <TextArea
                        value=bound!(draft.headers)
                        rows=2
                        mono=true
                        placeholder=saved_hint(draft)
                    />
                </Field>
            </div>
        </details>
    }
}

fn saved_hint(draft: RwSignal<Draft>) -> Signal<Option<String>> {
    Signal::derive(move || {
        let draft = draft.read();
        (draft.credentials().is_none() && !draft.has_moved()).then(|| "Unchanged".into())
    })
}

#[component]
fn Login(draft: RwSignal<Draft>) -> impl IntoView {
    let note = move || match (draft.read().has_moved(), draft.read().kind) {
        (true, _) => "The connection has changed, so enter its secrets again.",
        (false, SourceKind::Mysql) => "The saved password is never shown. Type one to replace it.",
        (false, SourceKind::HttpFile) => {
            "Saved secrets are never shown. Typing one replaces them all."
        }
    };
    let tone = move || if draft.read().has_moved() { "warn" } else { "neutral" };
    view! {
        <div class="field-row">
            <Field label="User" name="user">
                <TextInput value=bound!(draft.user) />
            </Field>
            <Field label="Password" name="password">
                <TextInput
                    value=bound!(draft.password)
                    kind="password"
                    autocomplete="new-password"
                    placeholder=saved_hint(draft)
                />
            </Field>
        </div>
        <Show when=move || draft.read().secrets_for.is_some()>
            <div class="notice" data-tone=tone>
                <Icon glyph=Glyph::Lock />
                <p class="spacer">{note}</p>
                <Button
                    variant=Variant::Ghost
                    small=true
                    on:click=move |_| draft.write().secrets_for = None
                >
                    "Forget saved"
                </Button>
            </div>
        </Show>
    }
}
