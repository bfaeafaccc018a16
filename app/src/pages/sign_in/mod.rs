//! Signing in, and choosing the first admin's password.

use headrace_api::account::{GetInstallation, SetUp, SignIn};
use leptos::prelude::*;
use leptos_router::{NavigateOptions, hooks::use_navigate};

use super::account::NewPassword;
use crate::{
    client::{use_action, use_load},
    shell::Doorway,
    ui::{
        Button, Field, Form, FormActions, Glyph, Icon, LinkButton, Loaded, TextInput, Variant,
        use_url_state,
    },
};

/// `next` if it stays on this site. Browsers read `//` and `/\` as the start of a host, and skip
/// tabs and line breaks.
fn local_path(next: &str) -> &str {
    let leaves = next.starts_with("//") || next.contains(|c: char| c == '\\' || c.is_control());
    if next.starts_with('/') && !leaves { next } else { "/" }
}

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
    view! {
        <Doorway title="Sign in" description="Sync, workflows and SQL, in one place.">
            <Show when=move || installation.with(|found| found.needs_setup).unwrap_or_default()>
                <p class="notice" data-tone="warn">
                    <Icon glyph=Glyph::Info />
                    "Headrace has no admin yet. Open the set-up link that it printed when it started."
                </p>
            </Show>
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        assert_eq!(local_path("/w/shop/dev/runs?state=failed"), "/w/shop/dev/runs?state=failed");
        for next in
            ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com"]
        {
            assert_eq!(local_path(next), "/", "{next:?}");
        }
    }
}
