//! Asking for a grant.

use headrace_api::{
    Problem,
    grant::{GrantRequest, RequestGrant, Terms},
};
use leptos::prelude::*;

use super::{
    Ending,
    terms::{Expiry, TableField, TermsDraft, TermsFields, required},
};
use crate::{
    client::use_action,
    ui::{
        Button, Dialog, DialogActions, Field, Form, Glyph, Prose, TextArea, Variant, use_workspace,
    },
};

const USUAL_DAYS: u8 = 30;

#[component]
pub fn RequestButton(
    /// Without it, the dialog asks for the table.
    #[prop(optional)]
    table: Option<String>,
    #[prop(optional)] variant: Variant,
    #[prop(default = Callback::new(|()| ()))] on_change: Callback<()>,
) -> impl IntoView {
    let asking = RwSignal::new(None);
    let ending = Ending::of(asking, on_change);
    view! {
        <Button variant icon=Glyph::Key on:click=move |_| asking.set(Some(table.clone()))>
            "Request access"
        </Button>
        {move || asking.get().map(|table| view! { <RequestDialog table ending /> })}
    }
    .into_any()
}

/// Follows a refusal that a grant would lift.
#[component]
pub fn RequestOffer(#[prop(into)] problem: Signal<Option<Problem>>) -> impl IntoView {
    let href = use_workspace().href("access");
    let wanted = Memo::new(move |_| Some(problem.get()?.requestable()?.to_owned()));
    let asked_for = RwSignal::new(None);
    let on_change = Callback::new(move |()| asked_for.set(wanted.get()));
    let offer = move |table: String| {
        if asked_for.read().as_ref() == Some(&table) {
            return view! {
                <p class="request-offer muted">
                    "Your request waits for an admin." <a href=href.clone()>"See your requests"</a>
                </p>
            }
            .into_any();
        }
        let text = format!("An admin can grant you `{table}`.");
        view! {
            <div class="request-offer">
                <RequestButton table on_change />
                <p class="muted">
                    <Prose text />
                </p>
            </div>
        }
        .into_any()
    };
    (move || wanted.get().map(&offer)).into_any()
}

#[component]
fn RequestDialog(table: Option<String>, ending: Ending) -> impl IntoView {
    let workspace = use_workspace();
    let title =
        table.as_ref().map_or("Request access".into(), |it| format!("Request access to {it}"));
    let is_open_choice = table.is_none();
    let (table, reason) = (RwSignal::new(table.unwrap_or_default()), RwSignal::new(String::new()));
    let draft = TermsDraft::new(Terms::default());
    draft.expiry.set(Expiry::Days(USUAL_DAYS));
    let ask = use_action::<RequestGrant>(move |request: GrantRequest| {
        ending.done.run(format!("Asked the admins for `{}`.", request.table));
    });
    let request = move || {
        Ok(RequestGrant {
            workspace: workspace.name(),
            table: required(table, "table", "Choose a table.")?,
            reason: required(reason, "reason", "Tell the admins what you need it for.")?,
            terms: draft.terms()?,
        })
    };
    view! {
        <Dialog title on_close=ending.close>
            <Form on_submit=move || ask.try_send(request()) problem=ask.problem()>
                {is_open_choice.then(|| view! { <TableField value=table /> })}
                <Field label="Reason" name="reason" help="The admins see it when they decide.">
                    <TextArea value=reason rows=2 />
                </Field>
                <TermsFields draft table />
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=ask.pending()>
                        "Send request"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}
