//! An admin's answer to a request.

use headrace_api::grant::{ApproveGrantRequest, GrantRequest, RejectGrantRequest};
use leptos::prelude::*;

use super::{
    Ending,
    entries::signed,
    terms::{TermsDraft, TermsFields},
};
use crate::{
    client::use_action,
    ui::{Button, Dialog, DialogActions, Field, Form, TextInput, Variant, use_workspace},
};

#[component]
pub(super) fn DecisionDialog(request: GrantRequest, ending: Ending) -> impl IntoView {
    let workspace = use_workspace();
    let GrantRequest { id, table, user, terms, reason, requested_at, .. } = request;
    let title = format!("Request of {user} for {table}");
    let (draft, note) = (TermsDraft::new(terms), RwSignal::new(String::new()));
    let approval = use_action::<ApproveGrantRequest>(move |it: GrantRequest| {
        ending.done.run(format!("Granted `{}` to `{}`.", it.table, it.user));
    });
    let rejection = use_action::<RejectGrantRequest>(move |it: GrantRequest| {
        ending.done.run(format!("Rejected the request of `{}`.", it.user));
    });
    let approve = move |_| {
        rejection.clear();
        approval.try_send(draft.terms().map(|terms| ApproveGrantRequest {
            workspace: workspace.name(),
            request: id,
            terms: Some(terms),
            note: note.get(),
        }));
    };
    let reject = move |_| {
        approval.clear();
        let (workspace, note) = (workspace.name(), note.get());
        rejection.send(RejectGrantRequest { workspace, request: id, note });
    };
    let problem = Signal::derive(move || approval.problem().get().or(rejection.problem().get()));
    // No button submits the form: Enter in the note must not decide.
    view! {
        <Dialog title on_close=ending.close>
            <Form on_submit=|| () problem>
                <div>
                    <p class="prose">{reason}</p>
                    {signed(format!("Asked by {user}"), requested_at, "")}
                </div>
                <TermsFields draft table />
                <Field label="Note" name="note">
                    <TextInput value=note placeholder="Optional" />
                </Field>
                <DialogActions>
                    <Button busy=rejection.pending() on:click=reject>
                        "Reject"
                    </Button>
                    <Button variant=Variant::Primary busy=approval.pending() on:click=approve>
                        "Approve"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}
