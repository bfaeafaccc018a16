//! One deployment: what it changes, and deciding on it.

use headrace_api::{
    Env, Problem, Timestamp, Uuid,
    access::Permission,
    deploy::{
        DecideDeployment, DeployedKind, Deployment, DeploymentState, GetDeployment, PlanDeployment,
        WithdrawDeployment,
    },
    endpoint::path_segment,
    mask::ListMaskedExports,
    quality::PlanRulesDeployment,
    stream::PlanStreamDeployment,
};
use leptos::prelude::*;

use super::{
    compare::{Comparison, Side},
    plan::{PlanView, failed_checks},
    state_badge, words,
};
use crate::{
    client::{Operation, use_action, use_load, use_watch},
    pages::access::ExportReview,
    pages::{
        quality::{self, RuleChanges},
        streams::{VersionChanges, failures, plan_view},
    },
    shell::use_session,
    ui::{
        Button, Card, Field, Fields, FormActions, Glyph, LinkButton, Loaded, PageHeader,
        ProblemBox, RelativeTime, TextInput, Variant, toast, use_param, use_workspace,
    },
};

#[component]
pub fn DeploymentPage() -> impl IntoView {
    let (workspace, id) = (use_workspace(), use_param("deployment"));
    let parsed = Memo::new(move |_| id.read().parse::<Uuid>().ok());
    let deployment = use_watch(
        move || Some(GetDeployment { workspace: workspace.name(), deployment: parsed.get()? }),
        |deployment| deployment.state != DeploymentState::Pending,
    );
    let malformed =
        move || parsed.get().is_none().then(|| Problem::not_found("deployment", id.get()));
    // Made here, because the watch may take the decision's form away before its reply comes.
    let decided = move |now: Deployment| {
        toast(words::outcome(&now));
        deployment.set(now);
    };
    let (decide, withdraw) = (use_action(decided), use_action(decided));
    let body = move |deployment: Deployment| {
        let content = if deployment.state == DeploymentState::Pending {
            view! { <Request deployment=deployment.clone() decide withdraw /> }.into_any()
        } else {
            let Deployment { kind, workflow, replaces: from, version: to, .. } = deployment.clone();
            let changes = match kind {
                DeployedKind::Workflow => {
                    let (from, to) = (Side::from(from), Side::from(to));
                    view! { <Comparison workflow from to /> }.into_any()
                }
                DeployedKind::Rules => view! { <RuleChanges table=workflow from to /> }.into_any(),
                DeployedKind::Stream => {
                    view! { <VersionChanges stream=workflow from to /> }.into_any()
                }
            };
            view! {
                <Card title="Changes">
                    <div class="card-body">{changes}</div>
                </Card>
            }
            .into_any()
        };
        (heading(deployment), content)
    };
    view! {
        <div class="page deployments">
            <ProblemBox problem=Signal::derive(malformed) />
            <Loaded of=deployment children=body />
        </div>
    }
    .into_any()
}

fn heading(deployment: Deployment) -> AnyView {
    let (workspace, description) = (use_workspace(), words::action(&deployment));
    let Deployment { workflow, state, requested_by, decided_by, .. } = deployment;
    let name = path_segment(&workflow).to_string();
    let env = if state == DeploymentState::Done && deployment.version.is_some() {
        Env::Prod
    } else {
        Env::Dev
    };
    let (versions, page, icon, open) = match deployment.kind {
        DeployedKind::Workflow => {
            (format!("deployments?workflow={name}"), "studio", Glyph::Workflow, "Open in Studio")
        }
        DeployedKind::Stream => {
            (format!("streams/{name}?tab=versions"), "streams", Glyph::Stream, "Open the stream")
        }
        DeployedKind::Rules => {
            (format!("catalog/{name}?tab=quality"), "catalog", Glyph::Table, "Open the table")
        }
    };
    let (versions, href) =
        (workspace.href(&versions), workspace.href_in(env, &format!("{page}/{name}")));
    let is_direct = state == DeploymentState::Done
        && decided_by.as_ref().is_none_or(|decider| *decider == requested_by);
    let decision = match state {
        DeploymentState::Done => "approved it",
        DeploymentState::Rejected => "rejected it",
        _ => "withdrew it",
    };
    let decision = decided_by
        .zip(deployment.decided_at)
        .filter(|_| !is_direct)
        .map(|(who, at)| event(who, decision, at, deployment.comment));
    let verb = if is_direct { "did it" } else { "asked for it" };
    let request = event(requested_by, verb, deployment.requested_at, deployment.message);
    view! {
        <PageHeader title=workflow description>
            <span role="status" aria-label="Deployment state">
                {state_badge(state)}
            </span>
            <LinkButton href=versions>"Versions"</LinkButton>
            <LinkButton href icon>
                {open}
            </LinkButton>
        </PageHeader>
        <ol class="card deployment-events" aria-label="Events">
            {request}
            {decision}
        </ol>
    }
    .into_any()
}

fn event(who: String, verb: &'static str, at: Timestamp, text: String) -> AnyView {
    view! {
        <li>
            <p class="muted">
                <strong>{who}</strong>
                {format!(" {verb} ")}
                <RelativeTime at />
            </p>
            <p class="prose">{text}</p>
        </li>
    }
    .into_any()
}

/// A deployment's plan, whatever it deploys.
struct Review {
    /// How many checks fail. Absent until the plan is in view.
    failures: Signal<Option<usize>>,
    recheck: Callback<()>,
    plan: AnyView,
}

impl Review {
    fn of(deployment: &Deployment) -> Self {
        let (workspace, name) = (use_workspace().name(), deployment.workflow.clone());
        let version = deployment.version;
        if deployment.kind == DeployedKind::Rules {
            let request = PlanRulesDeployment { workspace, table: name, version };
            let plan = use_load(move || request.clone());
            return Self {
                failures: Signal::derive(move || plan.with(|it| it.obstacles.len())),
                recheck: Callback::new(move |()| plan.refetch()),
                plan: quality::plan_view(plan),
            };
        }
        if deployment.kind == DeployedKind::Stream {
            let request = PlanStreamDeployment { workspace, stream: name, version };
            let plan = use_load(move || request.clone());
            return Self {
                failures: Signal::derive(move || plan.with(|it| failures(&it.checks))),
                recheck: Callback::new(move |()| plan.refetch()),
                plan: plan_view(plan),
            };
        }
        let request =
            PlanDeployment { workspace, workflow: name, version, offline: version.is_none() };
        let plan = use_load(move || request.clone());
        let on_recheck = Callback::new(move |()| plan.refetch());
        let view = view! {
            <Loaded of=plan let:plan>
                <PlanView plan on_recheck />
            </Loaded>
        };
        let failures = Signal::derive(move || plan.with(failed_checks));
        Self { failures, recheck: on_recheck, plan: view.into_any() }
    }
}

fn masked_exports(deployment: &Deployment, on_change: Callback<()>) -> Option<AnyView> {
    let name = |kind| (deployment.kind == kind).then(|| deployment.workflow.clone());
    let (workflow, stream) = (name(DeployedKind::Workflow), name(DeployedKind::Stream));
    workflow.as_ref().or(stream.as_ref())?;
    let (workspace, version) = (use_workspace().name(), Some(deployment.version?));
    let request = ListMaskedExports { workspace, workflow, version, stream };
    Some(view! { <ExportReview request on_change /> }.into_any())
}

/// A pending deployment, checked against production as it is now.
#[component]
fn Request(
    deployment: Deployment,
    decide: Operation<DecideDeployment>,
    withdraw: Operation<WithdrawDeployment>,
) -> impl IntoView {
    let Review { failures, recheck, plan } = Review::of(&deployment);
    let exports = masked_exports(&deployment, recheck);
    let (Deployment { id, version, requested_by, .. }, workspace) = (deployment, use_workspace());
    Effect::new(move || {
        if decide.problem().read().is_some() {
            recheck.run(());
        }
    });
    let is_own = use_session().user.read_untracked().name == requested_by;
    let obstacle = Memo::new(move |_| match workspace.check(Permission::Deploy) {
        Err(refusal) => Some(refusal.message),
        Ok(()) if is_own && workspace.get().require_approval => Some(
            "You asked for this, and the workspace requires a second person's approval. Send \
             this page's link to another admin, deployer or operator."
                .into(),
        ),
        Ok(()) if failures.get() > Some(0) => {
            Some("It can be approved once the failed checks above pass.".into())
        }
        Ok(()) => None,
    });
    let unreviewed = move || failures.get().is_none();
    let (comment, approving) = (RwSignal::new(String::new()), RwSignal::new(false));
    let send = move |approve| {
        approving.set(approve);
        let (workspace, comment) = (workspace.name(), comment.get());
        decide.send(DecideDeployment { workspace, deployment: id, approve, comment });
    };
    let busy =
        move |approve| Signal::derive(move || decide.pending().get() && approving.get() == approve);
    let decline = if is_own {
        let request = move || WithdrawDeployment { workspace: workspace.name(), deployment: id };
        view! {
            <Button
                needs=Permission::RequestDeploy
                busy=withdraw.pending()
                on:click=move |_| withdraw.send(request())
            >
                "Withdraw"
            </Button>
        }
        .into_any()
    } else {
        view! {
            <Button needs=Permission::Deploy busy=busy(false) on:click=move |_| send(false)>
                "Reject"
            </Button>
        }
        .into_any()
    };
    let approval = match version {
        Some(_) => "Approve and deploy to production",
        None => "Approve and take offline",
    };
    let may_comment = workspace.may(Permission::Deploy) && !is_own;
    let problem = Signal::derive(move || decide.problem().get().or(withdraw.problem().get()));
    view! {
        <div class="card card-body stack">{exports} {plan}</div>
        <Card title="Decision" description=obstacle>
            <div class="card-body">
                <Fields problem>
                    <Show when=move || may_comment>
                        <Field label="Comment" name="comment">
                            <TextInput value=comment placeholder="Optional" />
                        </Field>
                    </Show>
                    <FormActions>
                        <Button
                            variant=if version.is_some() {
                                Variant::Primary
                            } else {
                                Variant::Danger
                            }
                            needs=Permission::Deploy
                            busy=busy(true)
                            disabled=Signal::derive(move || {
                                obstacle.read().is_some() || unreviewed()
                            })
                            on:click=move |_| send(true)
                        >
                            {approval}
                        </Button>
                        {decline}
                    </FormActions>
                </Fields>
            </div>
        </Card>
    }
    .into_any()
}
