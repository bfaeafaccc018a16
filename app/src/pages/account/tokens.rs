//! API tokens: one's own or, for an admin, another user's.

use headrace_api::{
    Endpoint, Uuid,
    account::{ApiToken, NewApiToken},
};
use leptos::prelude::*;

use crate::{
    client::{Loader, use_action},
    ui::{
        Button, ConfirmDialog, CopyButton, Field, Form, Glyph, Icon, Loaded, RelativeTime,
        TextInput, Variant, toast,
    },
};

#[component]
pub fn Tokens<C: Endpoint<Response = NewApiToken>, R: Endpoint>(
    list: Loader<Vec<ApiToken>>,
    /// The request for a token of this name, if the user may create any.
    create: Option<Callback<String, C>>,
    revoke: Callback<Uuid, R>,
) -> impl IntoView {
    let fresh = RwSignal::new(None::<NewApiToken>);
    let revoking = RwSignal::new(None::<ApiToken>);
    let confirm = move |ApiToken { id, name, .. }| {
        let action = use_action::<R>(move |_| {
            fresh.write().take_if(|fresh| fresh.token.id == id);
            revoking.set(None);
            list.refetch();
            toast("Revoked the token.");
        });
        view! {
            <ConfirmDialog
                title=format!("Revoke {name}?")
                action="Revoke token"
                busy=action.pending()
                problem=action.problem()
                on_confirm=move || action.send(revoke.run(id))
                on_close=move || revoking.set(None)
            >
                "Whatever uses this token is refused from now on."
            </ConfirmDialog>
        }
    };
    view! {
        <div class="stack">
            {create.map(|request| view! { <TokenForm request list fresh /> })}
            {move || fresh.get().map(|fresh| view! { <FreshToken fresh /> })}
            <Loaded of=list let:tokens>
                <TokenTable tokens revoking />
            </Loaded>
        </div>
        {move || revoking.get().map(confirm)}
    }
    .into_any()
}

#[component]
fn TokenForm<C: Endpoint<Response = NewApiToken>>(
    request: Callback<String, C>,
    list: Loader<Vec<ApiToken>>,
    fresh: RwSignal<Option<NewApiToken>>,
) -> impl IntoView {
    let name = RwSignal::new(String::new());
    let create = use_action::<C>(move |token| {
        fresh.set(Some(token));
        name.set(String::new());
        list.refetch();
    });
    let submit = move || create.send(request.run(name.get().trim().into()));
    view! {
        <Form on_submit=submit problem=create.problem()>
            <div class="token-form">
                <Field label="Token name" name="name">
                    <TextInput value=name placeholder="What will use it?" />
                </Field>
                <Button submit=true icon=Glyph::Plus busy=create.pending()>
                    "Create token"
                </Button>
            </div>
        </Form>
    }
}

#[component]
fn FreshToken(fresh: NewApiToken) -> impl IntoView {
    let secret = fresh.secret.expose().to_owned();
    view! {
        <div class="notice fresh-token" data-tone="ok" role="status">
            <Icon glyph=Glyph::Key />
            <div>
                <p>
                    "Copy " <strong>{fresh.token.name}</strong> " now. It is shown only this once."
                </p>
                <div class="row">
                    <code>{secret.clone()}</code>
                    <CopyButton text=secret label="Copy token" />
                </div>
            </div>
        </div>
    }
}

#[component]
fn TokenTable(tokens: Vec<ApiToken>, revoking: RwSignal<Option<ApiToken>>) -> impl IntoView {
    if tokens.is_empty() {
        return view! { <p class="muted">"No tokens yet."</p> }.into_any();
    }
    let row = move |token: ApiToken| {
        let ApiToken { name, created_at, last_used_at, .. } = token.clone();
        let last_used = match last_used_at {
            Some(at) => view! { <RelativeTime at /> }.into_any(),
            None => "Never".into_any(),
        };
        view! {
            <tr>
                <td class="name">{name}</td>
                <td class="muted wide-only">
                    <RelativeTime at=created_at />
                </td>
                <td class="muted">{last_used}</td>
                <td class="actions">
                    <Button
                        variant=Variant::Ghost
                        small=true
                        on:click=move |_| revoking.set(Some(token.clone()))
                    >
                        "Revoke"
                    </Button>
                </td>
            </tr>
        }
    };
    view! {
        <div class="card">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Name"</th>
                        <th class="wide-only">"Created"</th>
                        <th>"Last used"</th>
                        <th>
                            <span class="visually-hidden">"Actions"</span>
                        </th>
                    </tr>
                </thead>
                <tbody>{tokens.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
