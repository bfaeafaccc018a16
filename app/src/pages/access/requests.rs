//! Requests for grants: those that wait, and those that have been answered.

use headrace_api::{
    Env,
    access::Permission::Manage,
    grant::{GrantRequest, ListGrantRequests, RequestState, WithdrawGrantRequest},
};
use leptos::prelude::*;

use super::{
    Ending, Entry, RequestButton,
    decision::DecisionDialog,
    entries,
    entries::{signed, table_link},
    terms::in_words,
};
use crate::{
    client::{Operation, use_action, use_watch},
    shell::use_session,
    ui::{Badge, Button, Card, Glyph, Live, ProblemBox, Tone, Variant, toast, use_workspace},
};

#[component]
pub fn RequestsPage() -> impl IntoView {
    let workspace = use_workspace();
    let request = move || ListGrantRequests { workspace: workspace.name(), pending: false };
    let requests = use_watch(move || Some(request()), |_| false);
    let on_change = Callback::new(move |()| requests.refetch());
    let description = match workspace.may(Manage) {
        true => "You can narrow a request before you approve it.",
        false => "An admin of the workspace decides on yours.",
    };
    let cards = move |all: Signal<Vec<GrantRequest>>| {
        let those = move |pending: bool| {
            let is_wanted = move |it: &GrantRequest| (it.state == RequestState::Pending) == pending;
            Memo::new(move |_| all.get().into_iter().filter(is_wanted).collect::<Vec<_>>())
        };
        let (pending, answered) = (those(true), those(false));
        let actions =
            move || (!workspace.may(Manage)).then(|| view! { <RequestButton on_change /> });
        view! {
            <Card title="Awaiting approval" description actions>
                <RequestList requests=pending none="No request is waiting." on_change />
            </Card>
            <Card title="Answered">
                <RequestList requests=answered none="None has been answered yet." on_change />
            </Card>
        }
    };
    view! { <Live of=requests children=cards /> }.into_any()
}

#[component]
pub(super) fn RequestList(
    requests: Memo<Vec<GrantRequest>>,
    none: &'static str,
    on_change: Callback<()>,
) -> impl IntoView {
    let deciding = RwSignal::new(None);
    let ending = Ending::of(deciding, on_change);
    let withdraw = use_action::<WithdrawGrantRequest>(move |_| {
        toast("Withdrew your request.");
        on_change.run(());
    });
    view! {
        {move || entries(requests.get(), none, move |it| entry(it, deciding, withdraw))}
        <ProblemBox problem=withdraw.problem() />
        {move || deciding.get().map(|request| view! { <DecisionDialog request ending /> })}
    }
    .into_any()
}

fn entry(
    request: GrantRequest,
    deciding: RwSignal<Option<GrantRequest>>,
    withdraw: Operation<WithdrawGrantRequest>,
) -> AnyView {
    let workspace = use_workspace();
    let GrantRequest { id, table, user, terms, reason, state, requested_at, note, .. } =
        request.clone();
    let (tone, outcome) = match state {
        RequestState::Pending => (Tone::Warn, "Pending"),
        RequestState::Approved => (Tone::Ok, "Approved"),
        RequestState::Rejected => (Tone::Fail, "Rejected"),
        RequestState::Withdrawn => (Tone::Neutral, "Withdrawn"),
    };
    let decision = request.decided_by.as_ref().zip(request.decided_at);
    let decision = decision.map(|(who, at)| signed(format!("{outcome} by {who}"), at, &note));
    let is_own = use_session().user.read_untracked().name == user;
    let actions = move || {
        let request = request.clone();
        let own = move || WithdrawGrantRequest { workspace: workspace.name(), request: id };
        let withdrawal = is_own.then(|| {
            view! {
                <Button small=true on:click=move |_| withdraw.send(own())>
                    "Withdraw"
                </Button>
            }
        });
        (state == RequestState::Pending).then(|| {
            view! {
                {withdrawal}
                <Button
                    variant=Variant::Primary
                    small=true
                    needs=Manage
                    on:click=move |_| deciding.set(Some(request.clone()))
                >
                    "Review"
                </Button>
            }
        })
    };
    view! {
        <Entry label=format!("Request of {user} for {table}") glyph=Glyph::User actions>
            <div class="row wrap">
                <strong>{user}</strong>
                {table_link(Env::Prod, &table)}
                <Badge tone>{outcome}</Badge>
            </div>
            {in_words(terms)}
            {signed("Asked".into(), requested_at, &reason)}
            {decision}
        </Entry>
    }
    .into_any()
}
