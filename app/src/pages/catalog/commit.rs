//! Committing a table, after showing what that would do.

use headrace_api::{
    Env, Problem, ProblemKind,
    access::Permission,
    table::{
        CommitTable, PlanPromotion, PlanTable, PromoteTable, TableDefinition, TablePair, TablePlan,
    },
};
use leptos::prelude::*;

use super::{editing::Editing, plan::PlanView};
use crate::{
    client::{Loader, use_action, use_load},
    ui::{
        Button, Checkbox, Dialog, DialogActions, Field, Form, Glyph, Icon, Loaded, TextInput,
        Variant, toast, use_workspace,
    },
};

/// The button that commits what is in the editor.
#[component]
pub fn CommitToDevelopment(
    editing: Editing,
    #[prop(optional, into)] disabled: Signal<bool>,
    #[prop(into)] on_committed: Callback<TablePair>,
) -> impl IntoView {
    let workspace = use_workspace();
    let reviewed = RwSignal::new(None);
    let dialog = move |definition: TableDefinition| {
        let on_close = move || reviewed.set(None);
        let definition = StoredValue::new(definition);
        let plan = use_load(move || PlanTable {
            workspace: workspace.name(),
            definition: definition.get_value(),
        });
        Effect::new(move || {
            if let Some(problem) = plan.problem().filter(|problem| problem.field.is_some()) {
                on_close();
                editing.problem.set(Some(problem));
            }
        });
        let commit = use_action::<CommitTable>(move |pair| {
            toast(format!("Committed `{}` to development.", pair.name));
            on_close();
            on_committed.run(pair);
        });
        let on_commit = Callback::new(move |plan: TablePlan| {
            let (fingerprint, confirm) = (Some(plan.fingerprint), plan.loses_data);
            let (workspace, definition) = (workspace.name(), definition.get_value());
            commit.send(CommitTable { workspace, definition, fingerprint, confirm });
        });
        let warning = Signal::derive(move || {
            let before = plan.with(|plan| plan.before.clone())??;
            match editing.base.get() {
                None => Some("A table of this name already exists. This commit changes it."),
                Some(base) => (base != before).then_some("The table has changed since you began editing. Check that this undoes nothing."),
            }
        });
        let name = definition.read_value().name.clone();
        view! {
            <CommitDialog
                name
                env=Env::Dev
                plan
                warning
                busy=commit.pending()
                problem=commit.problem()
                on_commit
                on_close
            />
        }
    };
    view! {
        <Button
            variant=Variant::Primary
            needs=Permission::Develop
            disabled
            on:click=move |_| reviewed.set(editing.checked())
        >
            "Commit to development"
        </Button>
        {move || reviewed.get().map(|definition| untrack(|| dialog(definition)))}
    }
}

/// The button that commits development's definition to production.
#[component]
pub fn CommitToProduction(
    pair: Signal<TablePair>,
    /// Whether the editor holds edits, which stay behind.
    is_edited: Signal<bool>,
    #[prop(into)] on_committed: Callback<TablePair>,
) -> impl IntoView {
    let workspace = use_workspace();
    let open = RwSignal::new(false);
    let table = move || pair.read_untracked().name.clone();
    let dialog = move || {
        let on_close = move || open.set(false);
        let plan = use_load(move || PlanPromotion { workspace: workspace.name(), table: table() });
        let commit = use_action::<PromoteTable>(move |pair| {
            toast(format!("Committed `{}` to production.", pair.name));
            on_close();
            on_committed.run(pair);
        });
        let on_commit = Callback::new(move |plan: TablePlan| {
            let (fingerprint, confirm) = (Some(plan.fingerprint), plan.loses_data);
            commit.send(PromoteTable {
                workspace: workspace.name(),
                table: table(),
                fingerprint,
                confirm,
            });
        });
        let warning = Signal::derive(move || {
            is_edited
                .get()
                .then_some("Your uncommitted edits are left out. Commit them to development first.")
        });
        view! {
            <CommitDialog
                name=table()
                env=Env::Prod
                plan
                warning
                busy=commit.pending()
                problem=commit.problem()
                on_commit
                on_close
            />
        }
    };
    view! {
        <Button
            icon=Glyph::Upload
            needs=Permission::CommitProdTables
            disabled=Signal::derive(move || !pair.read().differs)
            on:click=move |_| open.set(true)
        >
            "Commit to production"
        </Button>
        {move || open.get().then(|| untrack(dialog))}
    }
}

#[component]
pub fn CommitDialog(
    name: String,
    env: Env,
    plan: Loader<TablePlan>,
    warning: Signal<Option<&'static str>>,
    busy: Signal<bool>,
    problem: Signal<Option<Problem>>,
    /// Called with the plan that the user has seen and, if it loses data, agreed to.
    on_commit: Callback<TablePlan>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    Effect::new(move || {
        let outdated = [ProblemKind::Conflict, ProblemKind::NeedsConfirmation];
        if problem.get().is_some_and(|problem| outdated.contains(&problem.kind)) {
            plan.refetch();
        }
    });
    let notice = |text| {
        view! {
            <div class="notice" data-tone="warn">
                <Icon glyph=Glyph::Warning />
                <p>{text}</p>
            </div>
        }
    };
    view! {
        <Dialog title=format!("Commit {name} to {}", env.label()) wide=true on_close>
            {move || warning.get().map(notice)}
            <Loaded of=plan let:plan>
                <Review plan busy problem on_commit />
            </Loaded>
        </Dialog>
    }
}

/// Drawn anew for each plan, so that consent to one never counts for the next.
#[component]
fn Review(
    plan: TablePlan,
    busy: Signal<bool>,
    problem: Signal<Option<Problem>>,
    on_commit: Callback<TablePlan>,
) -> impl IntoView {
    let (env, loses_data, name) = (plan.env, plan.loses_data, plan.after.name.clone());
    let is_same = plan.before.is_some() && plan.changes.is_empty();
    let (accepted, typed) = (RwSignal::new(false), RwSignal::new(String::new()));
    let consent = loses_data.then(|| match env {
        Env::Dev => {
            view! { <Checkbox checked=accepted label="I accept losing this data" /> }.into_any()
        }
        Env::Prod => view! {
            <Field label=format!("Type {name} to confirm")>
                <TextInput value=typed mono=true />
            </Field>
        }
        .into_any(),
    });
    let blocked = Signal::derive(move || {
        is_same || (loses_data && !accepted.get() && typed.read().trim() != name)
    });
    let shown = plan.clone();
    let submit = move || {
        if !blocked.get() {
            on_commit.run(plan.clone());
        }
    };
    let variant = if loses_data { Variant::Danger } else { Variant::Primary };
    view! {
        <Form on_submit=submit problem>
            <PlanView plan=shown />
            {consent}
            <DialogActions>
                <Button variant submit=true busy disabled=blocked>
                    {format!("Commit to {}", env.label())}
                </Button>
            </DialogActions>
        </Form>
    }
}
