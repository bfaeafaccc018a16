//! Reviewing a change to production's rules, and making it or asking for it.

use headrace_api::{
    Problem,
    access::Permission,
    deploy::Deployment,
    quality::{
        CommitRules, CompareRules, DeployRules, PlanRulesDeployment, Rule, RuleChange, RulesPlan,
        RulesVersion,
    },
};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::{Loader, use_action, use_load},
    pages::deployments::words,
    ui::{
        Badge, Button, Dialog, DialogActions, Field, Form, Loaded, ProblemBox, TextInput, Tone,
        Variant, toast, use_workspace,
    },
};

/// Deploys the draft, unless a version is given.
pub(super) fn dialog(subject: Subject, version: Option<u32>, on_close: Callback<()>) -> AnyView {
    let (workspace, name) = (subject.workspace, subject.name());
    let title = match version {
        Some(number) => format!("Deploy v{number} of the rules of {name}"),
        None => format!("Commit and deploy the rules of {name}"),
    };
    let plan = use_load(move || PlanRulesDeployment {
        workspace: workspace.name(),
        table: subject.name(),
        version,
    });
    let message = RwSignal::new(String::new());
    let deploy = use_action(move |deployment: Deployment| {
        toast(words::outcome(&deployment));
        subject.rules.refetch();
        on_close.run(());
    });
    let send = move |version| {
        let (workspace, table) = (workspace.name(), subject.name());
        deploy.send(DeployRules { workspace, table, version, message: message.get() });
    };
    let commit = use_action(move |committed: RulesVersion| send(committed.number));
    let submit = move |_| match version {
        Some(number) => send(number),
        None => commit.send(CommitRules {
            workspace: workspace.name(),
            table: subject.name(),
            revision: subject.rules.with(|rules| rules.revision),
            message: message.get(),
        }),
    };
    let problem = Signal::derive(move || commit.problem().get().or(deploy.problem().get()));
    Effect::new(move || {
        if problem.read().is_some() {
            subject.rules.refetch();
            plan.refetch();
        }
    });
    let busy = Signal::derive(move || commit.pending().get() || deploy.pending().get());
    let disabled = Signal::derive(move || plan.with(|it| it.obstacles.is_empty()) != Some(true));
    let label = move || match plan.with(|it| (it.needs_approval, it.from)) {
        Some((true, _)) => "Request deployment",
        Some((_, from)) if version.is_some() && version < from => "Roll production back",
        _ => "Deploy to production",
    };
    // No button submits the form: Enter in the message must not change production.
    view! {
        <Dialog title wide=true on_close>
            {plan_view(plan)}
            <Form on_submit=|| () problem>
                <Field label="Message" name="message">
                    <TextInput value=message placeholder="What changes, and why" />
                </Field>
                <DialogActions>
                    <Button
                        variant=Variant::Primary
                        needs=Permission::RequestDeploy
                        busy
                        disabled
                        on:click=submit
                    >
                        {label}
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

pub fn plan_view(plan: Loader<RulesPlan>) -> AnyView {
    let content = |RulesPlan { from, changes, obstacles, .. }: RulesPlan| {
        let against = from.map_or("All of it is new to production".into(), |from| {
            format!("Changes against v{from} in production")
        });
        let obstacle = |problem: Problem| view! { <ProblemBox problem=Some(problem) /> };
        view! {
            {obstacles.into_iter().map(obstacle).collect_view()}
            <section class="deploy-section">
                <h3>{against}</h3>
                {change_list(changes)}
            </section>
        }
    };
    view! { <Loaded of=plan children=content /> }.into_any()
}

/// How two versions differ. One that is absent stands for no rules.
#[component]
pub fn RuleChanges(table: String, from: Option<u32>, to: Option<u32>) -> impl IntoView {
    let request = CompareRules { workspace: use_workspace().name(), table, from, to };
    let changes = use_load(move || request.clone());
    view! { <Loaded of=changes children=change_list /> }.into_any()
}

fn change_list(changes: Vec<RuleChange>) -> AnyView {
    if changes.is_empty() {
        return view! { <p class="muted">"There is no difference."</p> }.into_any();
    }
    let item = |RuleChange { name, before, after }| {
        let (tone, verb) = match (&before, &after) {
            (None, _) => (Tone::Ok, "Added"),
            (_, None) => (Tone::Fail, "Removed"),
            _ => (Tone::Accent, "Changed"),
        };
        let words = |rule: Rule| format!("{} ({})", rule.description(), rule.strength);
        view! {
            <li>
                <div class="rule-text">
                    <strong>{name}</strong>
                    {before.map(|rule| view! { <del>{words(rule)}</del> })}
                    {after.map(|rule| view! { <ins>{words(rule)}</ins> })}
                </div>
                <Badge tone>{verb}</Badge>
            </li>
        }
    };
    view! {
        <ul class="quality-list boxed" aria-label="Changes">
            {changes.into_iter().map(item).collect_view()}
        </ul>
    }
    .into_any()
}
