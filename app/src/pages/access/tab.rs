//! A table's Access tab.

use headrace_api::{
    access::Permission::Manage,
    grant::{RestrictTable, TableAccess},
};
use leptos::prelude::*;

use super::{
    Ending, Policies, RequestButton, grants::GrantsCard, masks::MaskCards, reach::sight_in_words,
    requests::RequestList,
};
use crate::{
    client::use_action,
    shell::use_session,
    ui::{Button, Card, ConfirmDialog, Glyph, Live, Notice, Prose, Tone, Variant, use_workspace},
};

pub fn access_tab() -> AnyView {
    let policies = expect_context::<Policies>();
    let Policies { pair, access, all_masks, masks, reload: on_change, .. } = policies;
    let pair = pair.get_untracked();
    let note = |text| view! { <Notice tone=Tone::Neutral glyph=Glyph::Info text /> }.into_any();
    let grants = match pair.prod {
        Some(_) => view! { <Live of=access children=move |it| grants(policies, it) /> }.into_any(),
        None => note("Grants are for production, which doesn't have this table yet."),
    };
    let is_view = pair.prod.iter().chain(&pair.dev).all(|it| it.definition.view.is_some());
    let cards = move |_| view! { <MaskCards masks table=pair.name.clone() on_change /> };
    let masks = match is_view {
        true => note("A view shows the masks of the tables that it reads."),
        false => view! { <Live of=all_masks children=cards /> }.into_any(),
    };
    (grants, masks).into_any()
}

fn grants(policies: Policies, access: Signal<TableAccess>) -> AnyView {
    let (on_change, table) = (policies.reload, policies.pair.read_untracked().name.clone());
    let requests = Memo::new(move |_| access.read().requests.clone());
    let grants = Memo::new(move |_| access.read().grants.clone());
    let is_waiting = move || !requests.read().is_empty();
    let actions = move || {
        view! {
            <Asking policies />
            <Restricting policies />
        }
    };
    view! {
        <Card title="What you see in production" actions>
            <div class="card-body entry-text">
                {move || sight_in_words(access.read().reach.clone())}
            </div>
        </Card>
        <Show when=is_waiting>
            <Card title="Awaiting approval">
                <RequestList requests none="" on_change />
            </Card>
        </Show>
        <GrantsCard grants=grants.into() table on_change />
    }
    .into_any()
}

/// Offers a request to one who sees less than the whole table, or says that theirs is waiting.
#[component]
pub(super) fn Asking(policies: Policies) -> impl IntoView {
    let (me, Policies { pair, access, reload: on_change, .. }) = (use_session().user, policies);
    let standing = Memo::new(move |_| {
        access.with(|TableAccess { reach, requests, .. }| {
            let is_whole = reach.hidden.is_empty() && reach.masked.is_empty();
            let sees_all = reach.readable && is_whole && reach.row_filter.is_none();
            (requests.iter().any(|it| it.user == me.read().name), sees_all, reach.readable)
        })
    });
    move || match standing.get() {
        Some((true, ..)) => {
            view! { <p class="muted">"Your request waits for an admin."</p> }.into_any()
        }
        Some((_, false, readable)) => {
            let variant = if readable { Variant::Secondary } else { Variant::Primary };
            let table = pair.read_untracked().name.clone();
            view! { <RequestButton table variant on_change /> }.into_any()
        }
        _ => ().into_any(),
    }
}

#[component]
fn Restricting(policies: Policies) -> impl IntoView {
    let is_restricted = move || policies.access.with(|it| it.reach.restricted) == Some(true);
    let wanted = RwSignal::new(None);
    let ending = Ending::of(wanted, policies.reload);
    let dialog = move |restricted| {
        let table = policies.pair.read_untracked().name.clone();
        view! { <RestrictDialog table restricted ending /> }
    };
    view! {
        <Button icon=Glyph::Lock needs=Manage on:click=move |_| wanted.set(Some(!is_restricted()))>
            {move || if is_restricted() { "Stop restricting" } else { "Restrict" }}
        </Button>
        {move || wanted.get().map(dialog)}
    }
    .into_any()
}

#[component]
fn RestrictDialog(table: String, restricted: bool, ending: Ending) -> impl IntoView {
    let (title, action, text, done) = match restricted {
        true => (
            format!("Restrict {table}?"),
            "Restrict table",
            "Even analysts then need a grant to read it in production. Admins and this \
             workspace's deployed nodes read it as before.",
            format!("`{table}` is restricted."),
        ),
        false => (
            format!("Stop restricting {table}?"),
            "Stop restricting",
            "Everyone whose role reads production then reads all its rows and columns, under its \
             masks, whatever their grants say.",
            format!("`{table}` is no longer restricted."),
        ),
    };
    let request = RestrictTable { workspace: use_workspace().name(), table, restricted };
    let restrict = use_action::<RestrictTable>(move |_| ending.done.run(done.clone()));
    view! {
        <ConfirmDialog
            title
            action
            variant=if restricted { Variant::Primary } else { Variant::Danger }
            busy=restrict.pending()
            problem=restrict.problem()
            on_confirm=move || restrict.send(request.clone())
            on_close=ending.close
        >
            <Prose text />
        </ConfirmDialog>
    }
    .into_any()
}
