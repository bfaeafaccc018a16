//! The wizard that configures a batch sync node. Each change goes straight into the draft.

mod channel;
mod check;
mod controls;
mod create_table;
mod destination;
mod drift;
mod findings;
mod form;
mod format;
mod json;
mod mapping;
mod pairs;
mod place;
mod preview;
mod source;
mod step;
mod steps;
mod summary;
mod target;
pub mod words;

use headrace_api::params::Params;
use leptos::prelude::*;

use self::{
    channel::ChannelSettings,
    check::CheckStep,
    create_table::CreateTableDialog,
    destination::DestinationStep,
    form::JobForm,
    json::{JsonView, Script},
    mapping::MappingStep,
    source::SourceStep,
};
pub use self::{
    controls::as_names,
    format::describe as describe_format,
    step::Step,
    summary::{JobSummary, summary_lines},
};
use super::{
    draft::{SaveProblem, SaveStatus},
    properties::{NodeForm, Scope},
    workbench::Bench,
};
use crate::ui::{
    Badge, Bound, Button, Dialog, Glyph, Segmented, StepButton, Tone, Variant, provide_group,
};

#[component]
pub fn Wizard(bench: Bench, node: String, step: Memo<Option<Step>>) -> impl IntoView {
    let scope = Scope::of_node(NodeForm::new(bench, node.clone()));
    let params = Memo::new(move |_| scope.values());
    // A preview that began without the values would report them missing.
    let has_values = Memo::new(move |had| had == Some(&true) || scope.is_ready());
    view! {
        <Show when=move || has_values.get()>
            <WizardDialog bench node=node.clone() step params />
        </Show>
    }
}

#[component]
fn WizardDialog(
    bench: Bench,
    node: String,
    step: Memo<Option<Step>>,
    params: Memo<Params>,
) -> impl IntoView {
    let title = format!("Configure {node}");
    provide_group(NodeForm::new(bench, node.clone()).group());
    let form = JobForm::new(bench, node, params);
    let script = Script::new(form);
    let step = Memo::new(move |last| step.get().or(last.copied()).unwrap_or(Step::Source));
    let view = bench.url.value::<String>("view");
    // The form would not show what the JSON says.
    let is_json =
        Memo::new(move |_| view.get().as_deref() == Some("json") || script.is_unapplied());
    let is_unapplied = Memo::new(move |_| script.is_unapplied());
    Effect::new(move || {
        if is_unapplied.get() && view.read_untracked().is_none() {
            bench.url.replace([("view", Some("json".into()))]);
        }
    });
    let switch = move |to_json: bool| {
        if to_json || script.apply() {
            bench.url.replace([("view", to_json.then(|| "json".into()))]);
        }
    };
    let close = move || {
        script.apply();
        bench.url.replace([("configure", None), ("view", None)]);
    };
    let next = move || step.get().next().filter(|_| !is_json.get());
    let advance = move |_| {
        let is_sound = if is_json.get() { script.apply() } else { form.confirm(step.get()) };
        if is_sound {
            next().map_or_else(close, |next| form.go(next));
        }
    };
    let body = move || {
        let step = (!is_json.get()).then(|| step.get());
        untrack(|| match step {
            None => view! { <JsonView script /> }.into_any(),
            Some(Step::Source) => view! { <SourceStep form /> }.into_any(),
            Some(Step::Destination) => view! { <DestinationStep form /> }.into_any(),
            Some(Step::Mapping) => view! { <MappingStep form /> }.into_any(),
            Some(Step::Settings) => view! {
                <div class="wizard-split">
                    <ChannelSettings
                        channel=form.bind(|job| Some(&mut job.channel))
                        problem=form.problem_signal(Step::Settings)
                    />
                </div>
            }
            .into_any(),
            Some(Step::Check) => view! { <CheckStep form /> }.into_any(),
        })
    };
    let is_held_up = Memo::new(move |_| script.is_held_up());
    let status = move || match (bench.editable, is_held_up.get()) {
        (false, _) => view! { <Badge>"Read-only"</Badge> }.into_any(),
        (true, true) => view! { <Badge tone=Tone::Warn>"Not applied"</Badge> }.into_any(),
        (true, false) => view! { <SaveStatus draft=bench.draft /> }.into_any(),
    };
    let views = vec![(false, "Form".to_owned()), (true, "JSON".to_owned())];
    view! {
        <Dialog title on_close=close>
            <div class="wizard">
                <header>
                    <Show
                        when=move || !is_json.get()
                        fallback=|| {
                            view! {
                                <p class="muted">
                                    "Edit the job, or paste one from DataWorks or DataX."
                                </p>
                            }
                        }
                    >
                        <Stepper form current=step />
                    </Show>
                    <Segmented
                        label="View"
                        value=Bound::new(move || is_json.get(), switch)
                        options=views
                    />
                </header>
                <fieldset
                    class="wizard-step"
                    disabled=!bench.editable
                    aria-label=move || if is_json.get() { "Script" } else { step.get().label() }
                >
                    {body}
                </fieldset>
                <SaveProblem draft=bench.draft />
                <footer>
                    {status}
                    <Button
                        attr:hidden=is_json
                        disabled=Signal::derive(move || step.get().previous().is_none())
                        on:click=move |_| {
                            step.get().previous().into_iter().for_each(|back| form.go(back))
                        }
                    >
                        "Back"
                    </Button> <Button variant=Variant::Primary on:click=advance>
                        {move || if next().is_some() { "Next" } else { "Done" }}
                    </Button>
                </footer>
            </div>
        </Dialog>
        <Show when=move || form.creating.get()>
            <CreateTableDialog form />
        </Show>
    }
}

#[component]
fn Stepper(form: JobForm, current: Memo<Step>) -> impl IntoView {
    let item = move |(step, number): (Step, u8)| {
        let mark = Memo::new(move |_| {
            let needs_review = step == Step::Mapping && (form.needs_review() || form.has_drifted());
            if form.problem_shown(step).is_some() || needs_review {
                Some(Glyph::Warning)
            } else {
                (step < current.get() && form.problem(step).is_none()).then_some(Glyph::Check)
            }
        });
        let is_current = Signal::derive(move || current.get() == step);
        view! { <StepButton label=step.label() number mark is_current on_choose=move || form.go(step) /> }
    };
    view! {
        <ol class="wizard-steps" aria-label="Steps">
            {Step::ALL.into_iter().zip(1..).map(item).collect_view()}
        </ol>
    }
}
