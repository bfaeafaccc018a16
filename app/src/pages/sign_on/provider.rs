//! The provider's settings.

use headrace_api::sign_on::{DeleteSignOn, Provider, SetSignOn, SignOn};
use leptos::prelude::*;

use crate::{
    client::use_action,
    ui::{
        Badge, Bound, Button, Card, Checkbox, ConfirmDialog, CopyButton, Field, Form, FormActions,
        TextInput, Tone, Variant, toast,
    },
};

#[component]
pub fn ProviderCard(sign_on: Signal<SignOn>, on_change: Callback<()>) -> impl IntoView {
    let status = move || {
        move || {
            let is_on = sign_on.read().provider.is_some();
            let (tone, text) = if is_on { (Tone::Ok, "On") } else { (Tone::Neutral, "Off") };
            view! { <Badge tone>{text}</Badge> }
        }
    };
    let redirect_uri = sign_on.get_untracked().redirect_uri;
    view! {
        <Card
            title="Identity provider"
            description="Register Headrace there as a web application with the authorization code flow."
            actions=status
        >
            <div class="card-body short-form sign-on-provider">
                <Field
                    label="Redirect URI"
                    help="Give it to the provider. It follows the server's `--public-url`."
                >
                    <div class="row">
                        <TextInput
                            value=RwSignal::new(redirect_uri.clone())
                            mono=true
                            attr:readonly=true
                        />
                        <CopyButton text=redirect_uri />
                    </div>
                </Field>
                <ProviderForm sign_on on_change />
            </div>
        </Card>
    }
    .into_any()
}

#[component]
fn TextField(
    label: &'static str,
    name: &'static str,
    help: &'static str,
    value: Bound<String>,
) -> impl IntoView {
    view! {
        <Field label name help>
            <TextInput value />
        </Field>
    }
    .into_any()
}

#[component]
fn ProviderForm(sign_on: Signal<SignOn>, on_change: Callback<()>) -> impl IntoView {
    let draft: Bound<Provider> =
        RwSignal::new(sign_on.get_untracked().provider.unwrap_or_default()).into();
    let (secret, is_public, turning_off) =
        (RwSignal::new(String::new()), RwSignal::new(false), RwSignal::new(false));
    let save = use_action::<SetSignOn>(move |saved| {
        draft.set(saved.provider.unwrap_or_default());
        secret.set(String::new());
        is_public.set(false);
        on_change.run(());
        toast("Single sign-on is on.");
    });
    let submit = move || {
        let entered = Some(secret.get()).filter(|secret| !secret.is_empty());
        let client_secret = if is_public.get() { Some(String::new()) } else { entered };
        save.send(SetSignOn {
            provider: draft.get(),
            client_secret: client_secret.map(Into::into),
        });
    };
    let has_secret = move || sign_on.read().has_secret;
    let secret_help = Signal::derive(move || match has_secret() {
        true => "One is saved. Leave this empty to keep it.".to_owned(),
        false => "Leave it empty for a public client.".to_owned(),
    });
    let is_on = move || sign_on.read().provider.is_some();
    let on_close = Callback::new(move |()| turning_off.set(false));
    view! {
        <Form on_submit=submit problem=save.problem()>
            <TextField
                label="Issuer"
                name="issuer"
                help="Such as `https://id.example.com/realms/staff`. Another issuer's users are other users."
                value=draft.field(|it| &mut it.issuer)
            />
            <Field label="Client ID" name="client_id">
                <TextInput value=draft.field(|it| &mut it.client_id) />
            </Field>
            <Field label="Client secret" name="client_secret" help=secret_help>
                <TextInput
                    value=secret
                    kind="password"
                    autocomplete="new-password"
                    disabled=is_public
                />
            </Field>
            <Show when=has_secret>
                <Checkbox checked=is_public label="Forget the saved secret" />
            </Show>
            <Claims draft />
            <FormActions>
                <Button variant=Variant::Primary submit=true busy=save.pending()>
                    {move || if is_on() { "Save" } else { "Turn on" }}
                </Button>
                <Show when=is_on>
                    <Button on:click=move |_| turning_off.set(true)>"Turn off"</Button>
                </Show>
            </FormActions>
        </Form>
        <Show when=move || turning_off.get()>
            <TurnOffDialog on_change on_close />
        </Show>
    }
    .into_any()
}

#[component]
fn Claims(draft: Bound<Provider>) -> impl IntoView {
    view! {
        <TextField
            label="Provider's name"
            name="label"
            help="The button says “Sign in with”, and then this."
            value=draft.field(|it| &mut it.label)
        />
        <TextField
            label="Scopes"
            name="scopes"
            help="Some providers tell groups only with the scope `groups`."
            value=draft.field(|it| &mut it.scopes)
        />
        <TextField
            label="Name claim"
            name="name_claim"
            help="A new user is named after it."
            value=draft.field(|it| &mut it.name_claim)
        />
        <TextField
            label="Groups claim"
            name="groups_claim"
            help="Dots lead into objects, as in `realm_access.roles`."
            value=draft.field(|it| &mut it.groups_claim)
        />
        <Checkbox
            checked=draft.field(|it| &mut it.admit_all)
            label="Admit people without a role"
            help="Then anyone whom the provider knows can sign in, and create a workspace."
        />
    }
    .into_any()
}

#[component]
fn TurnOffDialog(on_change: Callback<()>, on_close: Callback<()>) -> impl IntoView {
    let turn_off = use_action::<DeleteSignOn>(move |_| {
        toast("Single sign-on is off.");
        on_change.run(());
        on_close.run(());
    });
    view! {
        <ConfirmDialog
            title="Turn single sign-on off?"
            action="Turn off"
            busy=turn_off.pending()
            problem=turn_off.problem()
            on_confirm=move || turn_off.send(DeleteSignOn {})
            on_close
        >
            "Its users are signed out, their tokens stop working, and they lose the roles that their groups gave. The client secret is forgotten."
        </ConfirmDialog>
    }
    .into_any()
}
