//! What an admin does to a user. `on_done` takes the sentence that confirms it.

use headrace_api::{
    names::check_user,
    user::{
        CreateUser, CreateUserToken, ListUserTokens, ResetPassword, RevokeUserToken, UpdateUser,
        User, UserKind,
    },
};
use leptos::prelude::*;

use super::Flag;
use crate::{
    client::{use_action, use_load},
    pages::account::{NewPassword, Tokens},
    shell::use_session,
    ui::{
        Button, Checkbox, ConfirmDialog, Dialog, DialogActions, Field, Form, Segmented, TextInput,
        Variant,
    },
};

const ADMIN_RIGHTS: &str = "An admin manages users, and is an admin of every workspace.";

#[component]
pub(super) fn NewUserDialog(on_done: Callback<String>, on_close: Callback<()>) -> impl IntoView {
    let (name, password) = (RwSignal::new(String::new()), NewPassword::new());
    let (kind, admin) = (RwSignal::new(UserKind::Person), RwSignal::new(false));
    let person = move || kind.get() == UserKind::Person;
    let create =
        use_action::<CreateUser>(move |user| on_done.run(format!("Created `{}`.", user.name)));
    let request = move || {
        let name = name.get().trim().to_owned();
        check_user(&name)?;
        let password = person().then(|| password.checked()).transpose()?;
        Ok(CreateUser { name, kind: kind.get(), password, admin: admin.get() })
    };
    let kinds =
        vec![(UserKind::Person, "Person".into()), (UserKind::Service, "Service account".into())];
    let help = move || {
        (!person())
            .then(|| "A service account has no password. It acts through API tokens.".to_owned())
    };
    view! {
        <Dialog title="New user" on_close>
            <Form on_submit=move || create.try_send(request()) problem=create.problem()>
                <Segmented<UserKind> label="Kind" value=kind options=kinds />
                <Field label="User name" name="name" help=Signal::derive(help)>
                    <TextInput value=name />
                </Field>
                <Show when=person>{password.fields()}</Show>
                <Checkbox checked=admin label="Admin" help=ADMIN_RIGHTS />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=create.pending()>
                        "Create user"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
pub(super) fn ResetPasswordDialog(
    user: User,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let title = format!("Reset the password of {}", user.name);
    let done = format!("Reset the password of `{}`.", user.name);
    let password = NewPassword::new();
    let reset = use_action::<ResetPassword>(move |_| on_done.run(done.clone()));
    let submit = move || {
        let user = user.name.clone();
        reset.try_send(password.checked().map(|password| ResetPassword { user, password }));
    };
    view! {
        <Dialog title on_close>
            <Form on_submit=submit problem=reset.problem()>
                <p class="prose">"This also ends their sessions and revokes their API tokens."</p>
                {password.fields()}
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=reset.pending()>
                        "Reset password"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
pub(super) fn TokensDialog(user: User, on_close: Callback<()>) -> impl IntoView {
    let title = format!("API tokens of {}", user.name);
    let owner = StoredValue::new(user.name);
    let list = use_load(move || ListUserTokens { user: owner.get_value() });
    // People create their own.
    let create = (user.kind == UserKind::Service)
        .then(|| Callback::new(move |name| CreateUserToken { user: owner.get_value(), name }));
    let revoke = Callback::new(move |token| RevokeUserToken { user: owner.get_value(), token });
    view! {
        <Dialog title on_close wide=true>
            <Tokens list create revoke />
        </Dialog>
    }
}

#[component]
pub(super) fn FlagDialog(
    flag: Flag,
    user: User,
    on_done: Callback<String>,
    on_close: Callback<()>,
) -> impl IntoView {
    let name = &user.name;
    let (title, consequence, variant) = match flag {
        Flag::Admin if user.admin => (
            format!("Remove {name} from the admins?"),
            "They keep the roles that they have in each workspace.",
            Variant::Danger,
        ),
        Flag::Admin => (format!("Make {name} an admin?"), ADMIN_RIGHTS, Variant::Primary),
        Flag::Disabled if user.disabled => (
            format!("Enable {name}?"),
            "They get their roles back. Their old sessions and tokens stay ended.",
            Variant::Primary,
        ),
        Flag::Disabled => (
            format!("Disable {name}?"),
            "Their sessions, API tokens and running queries end at once. Their work stays.",
            Variant::Danger,
        ),
    };
    let request = UpdateUser {
        user: name.clone(),
        admin: matches!(flag, Flag::Admin).then_some(!user.admin),
        disabled: matches!(flag, Flag::Disabled).then_some(!user.disabled),
    };
    let me = use_session().user;
    let update = use_action::<UpdateUser>(move |user| {
        if user.name == me.get().name {
            // What every page offers depends on these flags.
            _ = window().location().assign("/");
        } else {
            on_done.run(format!("Updated `{}`.", user.name));
        }
    });
    view! {
        <ConfirmDialog
            title
            action=flag.toggle_label(&user)
            variant
            busy=update.pending()
            problem=update.problem()
            on_confirm=move || update.send(request.clone())
            on_close
        >
            {consequence}
        </ConfirmDialog>
    }
}
