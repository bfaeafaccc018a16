//! Putting a stream into production, or asking for that.

use headrace_api::{
    Uuid,
    access::Permission,
    deploy::Deployment,
    endpoint::path_segment,
    mask::ListMaskedExports,
    stream::{DeployStream, PlanStreamDeployment, StreamDeployPlan, StreamSummary},
};
use leptos::prelude::*;

use super::{checks::Checks, failures, looks};
use crate::{
    client::{Loader, use_action, use_load},
    pages::{
        access::ExportReview,
        deployments::{pending_notice, words},
    },
    ui::{
        Badge, Button, Card, Dialog, DialogActions, Field, Form, Live, Prose, TextInput, Tone,
        Variant, toast, use_workspace,
    },
};

/// What a deployment would change, and its precheck in production.
pub fn plan_view(loader: Loader<StreamDeployPlan>) -> AnyView {
    let content = move |plan: Signal<StreamDeployPlan>| {
        let against = move || match plan.read().from {
            Some(from) => format!("Changes against v{from} in production"),
            None => "All of it is new to production".into(),
        };
        let changes = move || {
            let mut changes = plan.read().changes.clone();
            changes.extend(changes.is_empty().then(|| "There is no difference.".into()));
            let item = |text: String| {
                view! {
                    <li>
                        <Prose text />
                    </li>
                }
            };
            changes.into_iter().map(item).collect_view()
        };
        view! {
            <section class="deploy-section">
                <h3>{against}</h3>
                <ul class="stream-changes" aria-label="Changes" tabindex="0">
                    {changes}
                </ul>
            </section>
            <Checks
                checks=Signal::derive(move || plan.read().checks.clone())
                busy=Signal::derive(move || loader.pending())
                on_recheck=move || loader.refetch()
            />
        }
    };
    view! { <Live of=loader children=content /> }.into_any()
}

#[component]
pub fn DeployDialog(
    stream: String,
    /// Absent for the draft.
    version: Option<u32>,
    /// A request that awaits approval.
    pending: Option<Uuid>,
    /// Also called once it has done its work.
    on_close: Callback<()>,
) -> impl IntoView {
    let title = match version {
        None => format!("Deploy {stream}"),
        Some(number) => format!("Deploy v{number} of {stream}"),
    };
    let (workspace, stream) = (use_workspace(), StoredValue::new(stream));
    let plan = use_load(move || PlanStreamDeployment {
        workspace: workspace.name(),
        stream: stream.get_value(),
        version,
    });
    let deploy = use_action::<DeployStream>(move |deployment: Deployment| {
        toast(words::outcome(&deployment));
        on_close.run(());
    });
    Effect::new(move || _ = deploy.problem().read().is_some().then(|| plan.refetch()));
    let message = RwSignal::new(String::new());
    let send = move |_| {
        deploy.send(DeployStream {
            workspace: workspace.name(),
            stream: stream.get_value(),
            version,
            revision: plan.with(|plan| plan.revision).filter(|_| version.is_none()),
            message: message.get(),
        });
    };
    let is_ready = move |plan: &StreamDeployPlan| {
        let is_live = plan.from.is_some()
            && if version.is_some() { plan.from == version } else { plan.changes.is_empty() };
        failures(&plan.checks) == 0 && !is_live
    };
    let asks = move || plan.with(|plan| plan.needs_approval) == Some(true);
    let label = move || match asks() {
        true => "Request deployment",
        _ if version.is_some() && version < plan.with(|it| it.from).flatten() => {
            "Roll production back"
        }
        _ => "Deploy to production",
    };
    let help = Signal::derive(move || {
        asks().then(|| "Production stays as it is until someone else approves.".to_owned())
    });
    let replaced = "A request already awaits approval. Asking for anything else withdraws it.";
    let (name, of) = (workspace.name(), Some(stream.get_value()));
    let request = ListMaskedExports { workspace: name, workflow: None, version, stream: of };
    // No button submits the form: Enter in the message must not change production.
    view! {
        <Dialog title wide=true on_close>
            {pending.map(|id| pending_notice(id, replaced))}
            <ExportReview request on_change=Callback::new(move |()| plan.refetch()) />
            {plan_view(plan)}
            <div class="deploy-form">
                <Form on_submit=|| () problem=deploy.problem()>
                    <Field label="Message" name="message" help>
                        <TextInput value=message placeholder="What changes, and why" />
                    </Field>
                    <DialogActions>
                        <Button
                            variant=Variant::Primary
                            needs=Permission::RequestDeploy
                            busy=deploy.pending()
                            disabled=Signal::derive(move || plan.with(is_ready) != Some(true))
                            on:click=send
                        >
                            {label}
                        </Button>
                    </DialogActions>
                </Form>
            </div>
        </Dialog>
    }
    .into_any()
}

/// Where each stream stands, as production lists them.
pub fn releases(streams: Vec<StreamSummary>) -> Option<AnyView> {
    let workspace = use_workspace();
    let row = |stream: &StreamSummary| {
        let (tone, standing) = match stream {
            StreamSummary { pending: Some(_), .. } => (Tone::Warn, "Awaits approval"),
            StreamSummary { deployed: None, .. } => (Tone::Neutral, "Not in production"),
            StreamSummary { undeployed: true, .. } => (Tone::Accent, "The draft differs"),
            _ => (Tone::Ok, "Up to date"),
        };
        let href = workspace.href(&format!("streams/{}?tab=versions", path_segment(&stream.name)));
        let state = stream.status.as_ref().map(|status| status.state);
        view! {
            <tr>
                <td>
                    <a class="row-link" href=href>
                        {stream.name.clone()}
                    </a>
                </td>
                <td>{stream.deployed.map_or(looks::DASH.into(), |live| format!("v{live}"))}</td>
                <td class="wide-only">{looks::badge(looks::state_looks(state))}</td>
                <td>
                    <Badge tone>{standing}</Badge>
                </td>
            </tr>
        }
    };
    let rows: Vec<_> = streams.iter().map(row).collect();
    (!rows.is_empty()).then(|| {
        view! {
            <Card title="Streams">
                <table class="list">
                    <thead>
                        <tr>
                            <th>"Stream"</th>
                            <th>"Live"</th>
                            <th class="wide-only">"State"</th>
                            <th>"Standing"</th>
                        </tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </Card>
        }
        .into_any()
    })
}
