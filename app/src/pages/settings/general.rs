//! Describing a workspace, and deleting it.

use headrace_api::{
    Env, Problem,
    access::Permission::Manage,
    workspace::{DeleteWorkspace, ListWorkspaceDependents, UpdateWorkspace, Workspace},
};
use leptos::prelude::*;

use super::engine::EngineCard;
use crate::{
    client::{use_action, use_load},
    pages::workspaces::TimezoneField,
    shell::use_session,
    ui::{
        Button, Card, Checkbox, ConfirmDialog, Field, Form, FormActions, TextArea, TextInput,
        Variant, toast, use_go, use_workspace,
    },
};

#[component]
pub fn GeneralPage() -> impl IntoView {
    let deleting = RwSignal::new(false);
    view! {
        <Card title="Workspace">
            <div class="card-body short-form">
                <GeneralForm />
            </div>
        </Card>
        <EngineCard />
        <section class="card">
            <header>
                <div>
                    <h2>"Delete this workspace"</h2>
                    <p>
                        "Its tables, data sources, workflows and runs go with it, in both environments."
                    </p>
                </div>
                <Button variant=Variant::Danger needs=Manage on:click=move |_| deleting.set(true)>
                    "Delete workspace"
                </Button>
            </header>
        </section>
        <Show when=move || deleting.get()>
            <DeleteDialog on_close=move || deleting.set(false) />
        </Show>
    }
    .into_any()
}

#[component]
fn GeneralForm() -> impl IntoView {
    let (workspace, workspaces) = (use_workspace(), use_session().workspaces);
    let Workspace { name, description, timezone, require_approval, keep_runs_days, .. } =
        workspace.get();
    let (description, timezone) = (RwSignal::new(description), RwSignal::new(timezone));
    let (approval, days) =
        (RwSignal::new(require_approval), RwSignal::new(keep_runs_days.to_string()));
    let update = use_action::<UpdateWorkspace>(move |_| {
        workspaces.refetch();
        toast("Saved the settings.");
    });
    let submit = move || {
        let days =
            days.read().trim().parse().map_err(|_| {
                Problem::invalid("Enter a whole number of days.").field("keep_runs_days")
            });
        update.try_send(days.map(|days| UpdateWorkspace {
            workspace: workspace.name(),
            description: Some(description.get()),
            require_approval: Some(approval.get()),
            keep_runs_days: Some(days),
            timezone: Some(timezone.get().trim().into()),
        }));
    };
    let disabled = !workspace.may(Manage);
    let [dev, prod] = [Env::Dev, Env::Prod].map(|env| env.schema(&name));
    view! {
        <Form on_submit=submit problem=update.problem()>
            <Field
                label="Name"
                help=format!("It can't change: SQL refers to `{dev}` and `{prod}`.")
            >
                <TextInput value=RwSignal::new(name) disabled=true />
            </Field>
            <Field label="Description" name="description">
                <TextArea value=description rows=2 disabled />
            </Field>
            <TimezoneField value=timezone disabled />
            <Field
                label="Keep runs and logs for (days)"
                name="keep_runs_days"
                help="Counted from a run's end. A shorter time deletes the older ones for good."
            >
                <TextInput value=days disabled attr:inputmode="numeric" />
            </Field>
            <Checkbox
                checked=approval
                label="Require a second person's approval for deployments"
                help="A deployment waits until someone other than its requester approves it."
                disabled
            />
            <FormActions>
                <Button variant=Variant::Primary submit=true needs=Manage busy=update.pending()>
                    "Save"
                </Button>
            </FormActions>
        </Form>
    }
}

#[component]
fn DeleteDialog(#[prop(into)] on_close: Callback<()>) -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let contents = use_load(move || ListWorkspaceDependents { workspace: workspace.name() });
    let delete = use_action::<DeleteWorkspace>(move |_| {
        toast(format!("Deleted the workspace `{}`.", workspace.name()));
        go.run("/".into());
    });
    let request = move || DeleteWorkspace { workspace: workspace.name(), confirm: true };
    view! {
        <ConfirmDialog
            title=format!("Delete {}?", workspace.name())
            action="Delete workspace"
            dependents=contents
            type_name=workspace.name()
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || delete.send(request())
            on_close
        >
            "All that it holds is deleted for good, production's data included."
        </ConfirmDialog>
    }
}
