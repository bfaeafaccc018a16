//! Going on, going back, and setting the sync up.

use headrace_api::{
    Env,
    params::Params,
    run::{Run, RunWorkflow},
    words::count,
    workflow::{CreateWorkflow, Workflow},
};
use leptos::prelude::*;

use super::{
    Means,
    form::{Form, NODE},
};
use crate::{
    client::use_action,
    pages::sync::DatabaseStep,
    ui::{Button, ProblemBox, Variant, toast, use_go},
};

pub fn view(form: Form) -> AnyView {
    let (Form { workspace, answers, step, database, .. }, go) = (form, use_go());
    let means = Memo::new(move |_| answers.get().means());
    let run = use_action::<RunWorkflow>(move |run: Run| {
        go.run(workspace.href_to("runs", run.summary.id))
    });
    // Once it is there, a run that could not start is all that is left to try again.
    let (created, wants_run) = (StoredValue::new(None::<String>), StoredValue::new(false));
    let proceed = move |workflow: String| {
        if wants_run.get_value() {
            let (workspace, params, only) = (workspace.name(), Params::new(), Vec::new());
            return run.send(RunWorkflow {
                workspace,
                env: Env::Dev,
                workflow,
                params,
                only,
                to: None,
                from: None,
            });
        }
        let wizard = if means.get() == Means::SyncNode { "&configure=source" } else { "" };
        go.run(format!("{}?node={NODE}{wizard}", workspace.href_to("studio", workflow)));
    };
    let create = use_action::<CreateWorkflow>(move |Workflow { name, .. }| {
        form.saved.forget();
        toast(format!("Created the workflow `{name}`."));
        created.set_value(Some(name.clone()));
        proceed(name);
    });
    let finish = move |and_run: bool| {
        wants_run.set_value(and_run);
        match created.get_value() {
            Some(workflow) => proceed(workflow),
            None => form.request().into_iter().for_each(|request| create.send(request)),
        }
    };
    let neighbour = move |by: isize| {
        let steps = form.steps.get();
        let at = steps.iter().position(|it| *it == step.get())?;
        steps.get(at.checked_add_signed(by)?).copied()
    };
    let advance = move |_| match (neighbour(1), means.get()) {
        (Some(next), _) => form.go(next),
        (None, Means::Stream) => {
            go.run(workspace.href(&format!("new-stream?{}", answers.get().query())))
        }
        (None, means) => finish(means == Means::DatabaseNode),
    };
    let label = move || match (neighbour(1), means.get()) {
        (Some(_), _) | (None, Means::Stream) => "Next",
        (None, Means::SyncNode) => "Continue in Studio",
        (None, Means::DatabaseNode) => "Create and run",
    };
    let in_review = Memo::new(move |_| step.get() == Some(DatabaseStep::Review));
    let is_blocked = Signal::derive(move || in_review.get() && !database.is_accepted());
    let busy = Signal::derive(move || create.pending().get() || run.pending().get());
    let total = move || {
        let total = database.picker.total();
        (total > 0 && step.get() > Some(DatabaseStep::Source)).then(|| count(total, "table"))
    };
    let cancel = move |_| {
        form.saved.forget();
        go.run(workspace.href("streams"));
    };
    view! {
        <ProblemBox problem=Signal::derive(move || {
            create.problem().get().or(run.problem().get())
        }) />
        <footer>
            <Button variant=Variant::Ghost on:click=cancel>
                "Cancel"
            </Button>
            <span class="spacer muted number">{total}</span>
            <Button
                disabled=Signal::derive(move || neighbour(-1).is_none())
                on:click=move |_| neighbour(-1).into_iter().for_each(|back| form.go(back))
            >
                "Back"
            </Button>
            <Show when=move || in_review.get()>
                <Button disabled=is_blocked on:click=move |_| finish(false)>
                    "Create"
                </Button>
            </Show>
            <Button variant=Variant::Primary busy disabled=is_blocked on:click=advance>
                {label}
            </Button>
        </footer>
    }
    .into_any()
}
