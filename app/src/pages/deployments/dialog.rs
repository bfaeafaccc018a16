//! Reviewing a change to production, and making it or asking for it.

use headrace_api::{
    Problem, ProblemKind,
    access::Permission,
    deploy::{
        CommitWorkflow, DeployPlan, DeployWorkflow, Deployment, GetRelease, PlanDeployment,
        TakeOffline, VersionSummary,
    },
    mask::ListMaskedExports,
    workflow::GetWorkflow,
};
use leptos::prelude::*;

use super::{
    pending_notice,
    plan::{PlanView, failed_checks},
    words,
};
use crate::{
    client::{use_action, use_load},
    pages::access::ExportReview,
    ui::{
        Button, Dialog, DialogActions, Field, Form, Live, Loaded, ProblemBox, TextInput, Variant,
        toast, use_workspace,
    },
};

/// What is to be in production.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Draft,
    Version(u32),
    Offline,
}

#[component]
pub fn DeployDialog(
    workflow: String,
    goal: Goal,
    /// Also called once it has done its work.
    #[prop(into)]
    on_close: Callback<()>,
) -> impl IntoView {
    let title = match goal {
        Goal::Draft => format!("Commit and deploy {workflow}"),
        Goal::Version(number) => format!("Deploy v{number} of {workflow}"),
        Goal::Offline => format!("Take {workflow} offline"),
    };
    let (workspace, workflow) = (use_workspace(), StoredValue::new(workflow));
    let (message, outdated) = (RwSignal::new(String::new()), RwSignal::new(None));
    let draft = use_load(move || GetWorkflow {
        workspace: workspace.name(),
        workflow: workflow.get_value(),
    });
    let on_outdated = Callback::new(move |problem| {
        outdated.set(Some(problem));
        draft.refetch();
    });
    // The plan is asked for after the revision is known, so it is never older than that revision.
    view! {
        <Dialog title wide=true on_close>
            <ProblemBox problem=outdated />
            <Loaded of=draft let:draft>
                <Review workflow goal revision=draft.revision message on_outdated on_close />
            </Loaded>
        </Dialog>
    }
    .into_any()
}

#[component]
fn Review(
    workflow: StoredValue<String>,
    goal: Goal,
    /// Of the draft.
    revision: u64,
    message: RwSignal<String>,
    on_outdated: Callback<Problem>,
    on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let names = move || (workspace.name(), workflow.get_value());
    let version = if let Goal::Version(number) = goal { Some(number) } else { None };
    let plan = use_load(move || {
        let (workspace, workflow) = names();
        PlanDeployment { workspace, workflow, version, offline: goal == Goal::Offline }
    });
    let release = use_load(move || {
        let (workspace, workflow) = names();
        GetRelease { workspace, workflow }
    });
    let is_committed = Signal::derive(move || {
        release.with(|it| it.committed.is_some() && !it.uncommitted) == Some(true)
    });
    let finish = move |deployment: Deployment| {
        toast(words::outcome(&deployment));
        on_close.run(());
    };
    let (deploy, take_offline) = (use_action(finish), use_action(finish));
    let send_version = move |version| {
        let (workspace, workflow) = names();
        let basis = plan.with(|plan| plan.basis.clone());
        deploy.send(DeployWorkflow { workspace, workflow, version, message: message.get(), basis });
    };
    let commit_first = use_action(move |version: VersionSummary| send_version(version.number));
    let commit_only = use_action(move |version: VersionSummary| {
        toast(format!("Committed v{} of `{}`.", version.number, workflow.get_value()));
        on_close.run(());
    });
    let commit = move || {
        let (workspace, workflow) = names();
        CommitWorkflow { workspace, workflow, revision: Some(revision), message: message.get() }
    };
    let commit_problem = move || commit_first.problem().get().or(commit_only.problem().get());
    let deploy_problem = move || deploy.problem().get().or(take_offline.problem().get());
    Effect::new(move || match commit_problem() {
        Some(problem) if problem.kind == ProblemKind::Conflict => on_outdated.run(problem),
        _ if deploy_problem().is_some() => {
            plan.refetch();
            release.refetch();
        }
        _ => {}
    });
    let problem = Signal::derive(move || commit_problem().or_else(deploy_problem));
    let busy = Signal::derive(move || {
        commit_first.pending().get() || deploy.pending().get() || take_offline.pending().get()
    });
    let typed = RwSignal::new(String::new());

    let form = move |current: Signal<DeployPlan>| {
        let asks = move || current.read().needs_approval;
        let disabled = Signal::derive(move || {
            let plan = current.read();
            // Whoever approves a request can commit its tables.
            let tolerated = if plan.needs_approval { plan.tables_to_commit.len() } else { 0 };
            failed_checks(&plan) > tolerated
                || match goal {
                    Goal::Draft => plan.from.is_some() && plan.changes.is_empty(),
                    Goal::Version(number) => plan.from == Some(number),
                    Goal::Offline => typed.read().trim() != workflow.read_value().as_str(),
                }
        });
        let submit = move |_| match goal {
            Goal::Draft => commit_first.send(commit()),
            Goal::Version(number) => send_version(number),
            Goal::Offline => {
                let (workspace, workflow) = names();
                take_offline.send(TakeOffline { workspace, workflow, message: message.get() });
            }
        };
        let label = move || match (goal, asks()) {
            (Goal::Offline, true) => "Request to take offline",
            (Goal::Offline, false) => "Take offline",
            (_, true) => "Request deployment",
            (Goal::Version(number), _) if Some(number) < current.read().from => {
                "Roll production back"
            }
            _ => "Deploy to production",
        };
        let help = Signal::derive(move || {
            asks().then(|| "Production stays as it is until someone else approves.".to_owned())
        });
        let name_field = (goal == Goal::Offline).then_some(move || {
            view! {
                <Field
                    label=format!("Type {} to confirm", workflow.get_value())
                    help="It is no longer scheduled. Its versions, past runs and tables stay."
                >
                    <TextInput value=typed mono=true />
                </Field>
            }
        });
        let commit_button = (goal == Goal::Draft).then_some(move || {
            view! {
                <Button
                    needs=Permission::Develop
                    busy=commit_only.pending()
                    disabled=is_committed
                    on:click=move |_| commit_only.send(commit())
                >
                    "Commit"
                </Button>
            }
        });
        let variant = if goal == Goal::Offline { Variant::Danger } else { Variant::Primary };
        let on_recheck = Callback::new(move |()| plan.refetch());
        let exports = (goal != Goal::Offline).then(|| {
            let (workspace, workflow) = names();
            let request =
                ListMaskedExports { workspace, workflow: Some(workflow), version, stream: None };
            view! { <ExportReview request on_change=on_recheck /> }
        });
        // No button submits the form: Enter in the message must not change production.
        view! {
            {exports}
            {move || view! { <PlanView plan=current.get() on_recheck /> }}
            <div class="deploy-form">
                <Form on_submit=|| () problem>
                    <Field label="Message" name="message" help>
                        <TextInput value=message placeholder="What changes, and why" />
                    </Field>
                    {name_field}
                    <DialogActions>
                        {commit_button}
                        <Button
                            variant
                            needs=Permission::RequestDeploy
                            busy
                            disabled
                            on:click=submit
                        >
                            {label}
                        </Button>
                    </DialogActions>
                </Form>
            </div>
        }
    };
    let replaced = move || {
        let pending = release.with(|release| release.pending)??;
        Some(pending_notice(
            pending,
            "A request already awaits approval. Asking for anything else withdraws it.",
        ))
    };
    (replaced, view! { <Live of=plan children=form /> }).into_any()
}
