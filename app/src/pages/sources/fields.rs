//! The fields of each kind of connection.

use headrace_api::{
    connector::Connector,
    source::{SourceKind, TlsMode},
};
use leptos::prelude::*;

use super::draft::{Draft, Provider};
use crate::ui::{
    Bound, Button, Field, Glyph, Icon, Segmented, Select, SettingsForm, TextArea, TextInput,
    Variant,
};

macro_rules! bound {
    ($draft:ident $(. $field:ident)+) => {
        Bound::part($draft, |draft| &draft$(.$field)+, |draft| &mut draft$(.$field)+)
    };
}

pub(super) use bound;

#[component]
pub(super) fn DatabaseFields(draft: RwSignal<Draft>) -> impl IntoView {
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
pub(super) fn HttpFields(draft: RwSignal<Draft>) -> impl IntoView {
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

#[component]
pub(super) fn S3Fields(draft: RwSignal<Draft>) -> impl IntoView {
    let providers = [
        (Provider::Amazon, "Amazon S3"),
        (Provider::Alibaba, "Alibaba OSS"),
        (Provider::Other, "MinIO or other"),
    ];
    let options = providers.map(|(provider, label)| (provider, label.to_owned())).to_vec();
    let examples = Memo::new(move |_| match draft.read().provider {
        Provider::Amazon => (None, "us-east-1"),
        Provider::Alibaba => (Some("https://oss-cn-hangzhou.aliyuncs.com"), "cn-hangzhou"),
        Provider::Other => (Some("https://minio.example.com:9000"), "us-east-1"),
    });
    let endpoint = move |example| {
        view! {
            <Field label="Endpoint" name="endpoint">
                <TextInput value=bound!(draft.s3.endpoint) placeholder=example />
            </Field>
        }
    };
    view! {
        <Segmented<Provider> label="Provider" value=bound!(draft.provider) options />
        {move || examples.get().0.map(endpoint)}
        <div class="field-row">
            <Field label="Bucket" name="bucket">
                <TextInput value=bound!(draft.s3.bucket) />
            </Field>
            <Field label="Region" name="region">
                <TextInput
                    value=bound!(draft.s3.region)
                    placeholder=Signal::derive(move || examples.get().1.to_owned())
                />
            </Field>
        </div>
        <Field
            label="Folder"
            name="prefix"
            help="Optional. Jobs' paths start in this folder, and can't leave it."
        >
            <TextInput value=bound!(draft.s3.prefix) />
        </Field>
        <Login draft />
    }
}

#[component]
pub(super) fn ConnectorFields(draft: RwSignal<Draft>, connector: Connector) -> impl IntoView {
    view! {
        <SettingsForm
            fields=connector.connection
            values=bound!(draft.values)
            secret_hint=saved_hint(draft)
        />
        <SavedSecrets draft />
    }
}

pub(super) fn saved_hint(draft: RwSignal<Draft>) -> Signal<Option<String>> {
    Signal::derive(move || {
        let draft = draft.read();
        (draft.credentials().is_none() && !draft.has_moved()).then(|| "Unchanged".into())
    })
}

#[component]
fn Login(draft: RwSignal<Draft>) -> impl IntoView {
    let kind = draft.read_untracked().kind.source_kind();
    let (user_label, user_field, secret_label, help) = match kind {
        SourceKind::S3 => (
            "Access key ID",
            "access_key_id",
            "Secret access key",
            Some("Leave both empty for a public bucket.".to_owned()),
        ),
        _ => ("User", "user", "Password", None),
    };
    view! {
        <div class="field-row">
            <Field label=user_label name=user_field help>
                <TextInput value=bound!(draft.user) />
            </Field>
            <Field label=secret_label name="password">
                <TextInput
                    value=bound!(draft.password)
                    kind="password"
                    autocomplete="new-password"
                    placeholder=saved_hint(draft)
                />
            </Field>
        </div>
        <SavedSecrets draft />
    }
}

#[component]
fn SavedSecrets(draft: RwSignal<Draft>) -> impl IntoView {
    let kind = draft.read_untracked().kind.source_kind();
    let has_several = move || {
        matches!(kind, SourceKind::HttpFile | SourceKind::Connector) || draft.read().tunnel.is_on
    };
    let note = move || match (draft.read().has_moved(), kind) {
        (true, _) => "The connection has changed, so enter its secrets again.",
        _ if has_several() => "Saved secrets are never shown. Typing one replaces them all.",
        (_, SourceKind::S3) => "The saved key is never shown. Type one to replace it.",
        _ => "The saved password is never shown. Type one to replace it.",
    };
    let tone = move || if draft.read().has_moved() { "warn" } else { "neutral" };
    view! {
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
