//! A connection's SSH tunnel as it is being typed, and its fields.

use headrace_api::{
    Problem, Result,
    source::{Tunnel, TunnelLogin},
};
use leptos::prelude::*;

use super::{
    draft::Draft,
    fields::{bound, saved_hint},
};
use crate::ui::{Bound, Checkbox, Field, TextArea, TextInput};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct TunnelDraft {
    pub is_on: bool,
    host: String,
    port: String,
    user: String,
    host_key: String,
    private_key: String,
    passphrase: String,
    password: String,
}

impl TunnelDraft {
    pub fn of(saved: Option<&Tunnel>) -> Self {
        let Tunnel { host, port, user, host_key } = saved.cloned().unwrap_or_default();
        let (is_on, port) = (saved.is_some(), port.to_string());
        Self { is_on, host, port, user, host_key, ..Self::default() }
    }

    pub fn tunnel(&self) -> Result<Option<Box<Tunnel>>> {
        let Self { is_on: true, host, port, user, host_key, .. } = self.clone() else {
            return Ok(None);
        };
        let not_a_port = |_| Problem::invalid("A port is 1 to 65535.").field("tunnel.port");
        let port = port.trim().parse().map_err(not_a_port)?;
        Ok(Some(Box::new(Tunnel { host, port, user, host_key })))
    }

    pub fn login(&self) -> TunnelLogin {
        let Self { is_on: true, password, private_key, passphrase, .. } = self.clone() else {
            return TunnelLogin::default();
        };
        TunnelLogin {
            password: password.into(),
            private_key: private_key.into(),
            passphrase: passphrase.into(),
        }
    }
}

#[component]
pub(super) fn TunnelFields(draft: RwSignal<Draft>) -> impl IntoView {
    view! {
        <Checkbox
            checked=bound!(draft.tunnel.is_on)
            label="Connect through an SSH tunnel"
            help="The host above is then as the SSH server sees it."
        />
        <Show when=move || draft.read().tunnel.is_on>
            <div class="host-and-port">
                <Field label="SSH host" name="tunnel.host">
                    <TextInput value=bound!(draft.tunnel.host) placeholder="bastion.example.com" />
                </Field>
                <Field label="SSH port" name="tunnel.port">
                    <TextInput value=bound!(draft.tunnel.port) attr:inputmode="numeric" />
                </Field>
            </div>
            <Field
                label="Host key"
                name="tunnel.host_key"
                help="Test the connection to see the server's fingerprint. Check it, then enter it here."
            >
                <TextInput value=bound!(draft.tunnel.host_key) placeholder="SHA256:…" />
            </Field>
            <Field label="SSH user" name="tunnel.user">
                <TextInput value=bound!(draft.tunnel.user) />
            </Field>
            <Field label="Private key" name="tunnel.private_key" help="Or a password, or both.">
                <TextArea
                    value=bound!(draft.tunnel.private_key)
                    rows=2
                    mono=true
                    placeholder=saved_hint(draft)
                />
            </Field>
            <div class="field-row">
                <Field label="Key passphrase" name="tunnel.passphrase">
                    <TextInput
                        value=bound!(draft.tunnel.passphrase)
                        kind="password"
                        autocomplete="new-password"
                        placeholder=saved_hint(draft)
                    />
                </Field>
                <Field label="SSH password" name="tunnel.password">
                    <TextInput
                        value=bound!(draft.tunnel.password)
                        kind="password"
                        autocomplete="new-password"
                        placeholder=saved_hint(draft)
                    />
                </Field>
            </div>
        </Show>
    }
    .into_any()
}
