//! The dialog that configures a whole-database node. Each change goes straight into the draft.

use headrace_api::database_sync::DatabaseSync;
use leptos::prelude::*;

use super::{
    draft::{SaveProblem, SaveStatus},
    edit::Edit,
    properties::{NodeForm, Scope},
    workbench::Bench,
};
use crate::{
    editor::{CodeEditor, CodeText, Language},
    pages::sync::{DatabaseForm, DatabaseStep},
    ui::{
        Badge, Bound, Button, Dialog, Fields, Glyph, ProblemBox, Segmented, StepButton, Variant,
        provide_group,
    },
};

#[component]
pub fn DatabaseEditor(bench: Bench, node: String) -> impl IntoView {
    let (title, node) = (format!("Configure {node}"), NodeForm::new(bench, node));
    let stored =
        Memo::new(move |_| node.node.read().task.database_sync().cloned().unwrap_or_default());
    let sync = Bound::new(
        move || stored.get(),
        move |sync: DatabaseSync| {
            if bench.editable && sync != stored.get_untracked() {
                bench.edit(Edit::ConfigureDatabase {
                    node: node.name.get_value(),
                    sync: sync.into(),
                });
            }
        },
    );
    let close = Callback::new(move |()| bench.url.replace([("configure", None), ("view", None)]));
    // The form would ask the source, which takes the right to change the node.
    let content = match bench.editable {
        true => editor(node, sync, close),
        false => view! {
            <div class="wizard-step">{script(sync, true, RwSignal::new(true))}</div>
            <footer>
                <Badge>"Read-only"</Badge>
                <Button variant=Variant::Primary on:click=move |_| close.run(())>
                    "Done"
                </Button>
            </footer>
        }
        .into_any(),
    };
    view! {
        <Dialog title on_close=close>
            <div class="wizard">{content}</div>
        </Dialog>
    }
    .into_any()
}

fn editor(node: NodeForm, sync: Bound<DatabaseSync>, close: Callback<()>) -> AnyView {
    let (bench, scope) = (node.bench, Scope::of_node(node));
    let (in_url, view) =
        (bench.url.value::<String>("configure"), bench.url.value::<String>("view"));
    let step = Memo::new(move |last: Option<&DatabaseStep>| {
        let named = in_url.get().and_then(|word| DatabaseStep::named(&word));
        named.or(last.copied()).unwrap_or(DatabaseStep::Source)
    });
    let is_json = Memo::new(move |_| view.get().as_deref() == Some("json"));
    let params = Memo::new(move |_| scope.values());
    let in_review =
        move || step.get() == DatabaseStep::Review && !is_json.get() && scope.is_ready();
    provide_group(node.group());
    let form = DatabaseForm::new(sync, params.into(), Signal::derive(in_review));
    let faulty = Memo::new(move |_| form.checked.read().as_ref().err().map(DatabaseStep::of));
    // Before Next is pressed, an empty field is no fault.
    let (insisted, is_applied) = (RwSignal::new(false), RwSignal::new(true));
    let problem = Signal::derive(move || {
        let is_due = insisted.get() && faulty.get() == Some(step.get());
        form.checked.get().err().filter(|_| is_due || step.get() == DatabaseStep::Review)
    });
    let go = move |goal: DatabaseStep| {
        insisted.set(false);
        bench.url.replace([("configure", Some(goal.label().to_lowercase()))]);
    };
    let neighbour = move |by: isize| {
        let at = (step.get() as usize).checked_add_signed(by)?;
        DatabaseStep::ALL.get(at).copied().filter(|_| !is_json.get())
    };
    let advance = move |_| match neighbour(1) {
        Some(_) if faulty.get() == Some(step.get()) => insisted.set(true),
        Some(next) => go(next),
        None => close.run(()),
    };
    let item = move |(own, number): (DatabaseStep, u8)| {
        let mark = Memo::new(move |_| {
            let mark = if faulty.get() == Some(own) { Glyph::Warning } else { Glyph::Check };
            (own < step.get()).then_some(mark)
        });
        let is_current = Signal::derive(move || step.get() == own);
        view! { <StepButton label=own.label() number mark is_current on_choose=move || go(own) /> }
    };
    let body = move || match (!is_json.get()).then(|| step.get()) {
        None => untrack(|| script(sync, false, is_applied)),
        Some(step) => view! {
            <div class="sync-step" class:stream-form=step == DatabaseStep::Source>
                <Fields problem keep_focus=true>
                    {untrack(|| form.view(step, problem, false))}
                </Fields>
            </div>
        }
        .into_any(),
    };
    let switch = move |to_json: bool| bench.url.replace([("view", to_json.then(|| "json".into()))]);
    let is_held_up = Signal::derive(move || is_json.get() && !is_applied.get());
    view! {
        <header>
            <ol class="wizard-steps" aria-label="Steps" hidden=is_json>
                {DatabaseStep::ALL.into_iter().zip(1..).map(item).collect_view()}
            </ol>
            <p class="muted" hidden=move || !is_json.get()>
                "As a workflow file has it."
            </p>
            <Segmented
                label="View"
                value=Bound::new(move || is_json.get(), switch)
                options=vec![(false, "Form".to_owned()), (true, "JSON".to_owned())]
                disabled=is_held_up
            />
        </header>
        <div class="wizard-step">{body}</div>
        <SaveProblem draft=bench.draft />
        <footer>
            <SaveStatus draft=bench.draft />
            <Button
                attr:hidden=is_json
                disabled=Signal::derive(move || neighbour(-1).is_none())
                on:click=move |_| neighbour(-1).into_iter().for_each(go)
            >
                "Back"
            </Button>
            <Button variant=Variant::Primary disabled=is_held_up on:click=advance>
                {move || if neighbour(1).is_some() { "Next" } else { "Done" }}
            </Button>
        </footer>
    }
    .into_any()
}

/// Text that reads as a sync goes into the draft. Any other stays in view, with the reason.
fn script(sync: Bound<DatabaseSync>, read_only: bool, is_applied: RwSignal<bool>) -> AnyView {
    let code = CodeText::new(sync.get_untracked().to_json());
    let read = Memo::new(move |_| DatabaseSync::from_json(&code.text.read()));
    Effect::new(move || {
        is_applied.set(read.read().is_ok());
        read.get().into_iter().for_each(|typed| untrack(|| sync.set(typed)));
    });
    let problem = Signal::derive(move || read.get().and_then(DatabaseSync::checked).err());
    view! {
        <div class="script">
            <CodeEditor code language=Language::Json label="JSON" read_only />
            <div class="script-outcome">
                <ProblemBox problem />
            </div>
        </div>
    }
    .into_any()
}
