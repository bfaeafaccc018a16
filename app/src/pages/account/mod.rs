//! What users do for themselves.

mod new_password;
mod tokens;

use headrace_api::{
    account::{ChangePassword, CreateToken, ListTokens, RevokeToken},
    sign_on::TOKEN_DAYS,
    user::User,
};
use leptos::prelude::*;
pub use new_password::NewPassword;
pub use tokens::Tokens;

use crate::{
    client::{use_action, use_load},
    shell::use_session,
    ui::{Button, Card, Field, Form, FormActions, PageHeader, TextInput, toast},
};

#[component]
pub fn AccountPage() -> impl IntoView {
    let User { name, sign_on, .. } = use_session().user.get_untracked();
    let about_tokens = match sign_on {
        true => format!(
            "Give one to “headrace login --token-stdin” or a script. It works for {TOKEN_DAYS} days after each of your sign-ins."
        ),
        false => "A token lets the command line or a script act with your rights.".into(),
    };
    view! {
        <div class="page narrow">
            <PageHeader title="Account" description=format!("You are signed in as {name}.") />
            <Show when=move || !sign_on>
                <Card
                    title="Password"
                    description="Changing it signs you out in every other browser."
                >
                    <div class="card-body short-form">
                        <PasswordForm />
                    </div>
                </Card>
            </Show>
            <Card title="API tokens" description=about_tokens>
                <div class="card-body">
                    <Tokens
                        list=use_load(|| ListTokens {})
                        create=Some(Callback::new(|name| CreateToken { name }))
                        revoke=Callback::new(|token| RevokeToken { token })
                    />
                </div>
            </Card>
        </div>
    }
    .into_any()
}

#[component]
fn PasswordForm() -> impl IntoView {
    let (current, new) = (RwSignal::new(String::new()), NewPassword::new());
    let change = use_action::<ChangePassword>(move |_| {
        current.set(String::new());
        new.clear();
        toast("Changed your password.");
    });
    let submit = move || {
        let current_password = current.get().into();
        change
            .try_send(new.checked().map(|password| ChangePassword { current_password, password }));
    };
    view! {
        <Form on_submit=submit problem=change.problem()>
            <Field label="Current password" name="current_password">
                <TextInput value=current kind="password" autocomplete="current-password" />
            </Field>
            {new.fields()}
            <FormActions>
                <Button submit=true busy=change.pending()>
                    "Change password"
                </Button>
            </FormActions>
        </Form>
    }
}
