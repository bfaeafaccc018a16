//! Signing in, and choosing the first admin's password.

use headrace_api::{
    account::{GetInstallation, SetUp, SignIn},
    endpoint::path_segment,
    sign_on::{Refusal, SignOnButton, local_path},
};
use leptos::prelude::*;
use leptos_router::{NavigateOptions, hooks::use_navigate};

use super::account::NewPassword;
use crate::{
    client::{use_action, use_load},
    shell::Doorway,
    ui::{
        Button, Field, Form, FormActions, Glyph, Icon, LinkButton, Loaded, ProblemBox, TextInput,
        Variant, use_url_state,
    },
};

/// Goes on to a page, so that Back doesn't return to the form.
fn use_enter() -> impl Fn(&str) + Send + Sync {
    let navigate = use_navigate();
    move |path| navigate(path, NavigateOptions { replace: true, ..NavigateOptions::default() })
}

#[component]
pub fn SignInPage() -> impl IntoView {
    let (next, enter) = (use_url_state().value::<String>("next"), use_enter());
    let installation = use_load(|| GetInstallation {});
    let (user, password) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let sign_in = use_action::<SignIn>(move |_| {
        enter(local_path(&next.get().unwrap_or_default()));
    });
    let submit = move || {
        sign_in.send(SignIn { user: user.get().trim().into(), password: password.get().into() });
    };
    let refusal = use_url_state().value::<Refusal>("refused");
    let sign_on = move || {
        let SignOnButton { label, url } = installation.get()?.sign_on?;
        let href = format!("{url}?next={}", path_segment(&next.get().unwrap_or_default()));
        Some(view! { <SignOnChoice label href /> })
    };
    view! {
        <Doorway title="Sign in" description="Sync, workflows and SQL, in one place.">
            <Show when=move || installation.with(|found| found.needs_setup).unwrap_or_default()>
                <p class="notice" data-tone="warn">
                    <Icon glyph=Glyph::Info />
                    "Headrace has no admin yet. Open the set-up link that it printed when it started."
                </p>
            </Show>
            <ProblemBox problem=Signal::derive(move || refusal.get().map(Refusal::problem)) />
            {sign_on}
            <Form on_submit=submit problem=sign_in.problem()>
                <Field label="User name" name="user">
                    <TextInput value=user autocomplete="username" autofocus=true />
                </Field>
                <Field label="Password" name="password">
                    <TextInput value=password kind="password" autocomplete="current-password" />
                </Field>
                <FormActions>
                    <Button variant=Variant::Primary submit=true busy=sign_in.pending()>
                        "Sign in"
                    </Button>
                </FormActions>
            </Form>
            <p class="caption">"Forgot your password? An admin can reset it."</p>
        </Doorway>
    }
    .into_any()
}

#[component]
fn SignOnChoice(label: String, href: String) -> impl IntoView {
    view! {
        <div class="sign-on-choice">
            <a class="button" href=href rel="external">
                <Icon glyph=Glyph::Key />
                {format!("Sign in with {label}")}
            </a>
            <p class="caption">"or"</p>
        </div>
    }
    .into_any()
}

#[component]
pub fn SetUpPage() -> impl IntoView {
    let installation = use_load(|| GetInstallation {});
    view! {
        <Loaded of=installation let:installation>
            {if installation.needs_setup {
                view! { <SetUpForm /> }.into_any()
            } else {
                view! {
                    <Doorway title="Headrace is set up" description="This link works only once.">
                        <LinkButton href="/" variant=Variant::Primary>
                            "Continue"
                        </LinkButton>
                    </Doorway>
                }
                    .into_any()
            }}
        </Loaded>
    }
    .into_any()
}

#[component]
fn SetUpForm() -> impl IntoView {
    let (code, enter) = (use_url_state().value::<String>("code"), use_enter());
    let password = NewPassword::new();
    let set_up = use_action::<SetUp>(move |_| enter("/"));
    let submit = move || {
        let code = code.get().unwrap_or_default().into();
        set_up.try_send(password.checked().map(|password| SetUp { code, password }));
    };
    view! {
        <Doorway title="Welcome to Headrace" description="Choose a password for its first user.">
            <Form on_submit=submit problem=set_up.problem()>
                <Field label="User name">
                    <TextInput
                        value=RwSignal::new("admin".to_owned())
                        autocomplete="username"
                        disabled=true
                    />
                </Field>
                {password.fields()}
                <FormActions>
                    <Button variant=Variant::Primary submit=true busy=set_up.pending()>
                        "Create admin"
                    </Button>
                </FormActions>
            </Form>
        </Doorway>
    }
}
