//! The wizard that configures a batch sync node. Each change goes straight into the draft.

mod check;
mod destination;
mod findings;
mod form;
mod mapping;
mod pairs;
mod preview;
mod settings;
mod source;
mod step;
mod summary;

use leptos::prelude::*;

use self::{
    check::CheckStep, destination::DestinationStep, form::JobForm, mapping::MappingStep,
    settings::SettingsStep, source::SourceStep,
};
pub use self::{step::Step, summary::JobSummary};
use super::{
    draft::{SaveProblem, SaveStatus},
    workbench::Bench,
};
use crate::ui::{Badge, Button, Dialog, Glyph, Icon, Variant};

#[component]
pub fn Wizard(bench: Bench, node: String, step: Memo<Option<Step>>) -> impl IntoView {
    let title = format!("Configure {node}");
    let form = JobForm::new(bench, node);
    let step = Memo::new(move |last| step.get().or(last.copied()).unwrap_or(Step::Source));
    let close = move || bench.url.replace([("configure", None)]);
    let advance = move |_| {
        if form.confirm(step.get()) {
            step.get().next().map_or_else(close, |next| form.go(next));
        }
    };
    let body = move || {
        let step = step.get();
        untrack(|| match step {
            Step::Source => view! { <SourceStep form /> }.into_any(),
            Step::Destination => view! { <DestinationStep form /> }.into_any(),
            Step::Mapping => view! { <MappingStep form /> }.into_any(),
            Step::Settings => view! { <SettingsStep form /> }.into_any(),
            Step::Check => view! { <CheckStep form /> }.into_any(),
        })
    };
    let status = if bench.editable {
        view! { <SaveStatus draft=bench.draft /> }.into_any()
    } else {
        view! { <Badge>"Read-only"</Badge> }.into_any()
    };
    view! {
        <Dialog title on_close=close>
            <div class="wizard">
                <Steps form current=step />
                <fieldset
                    class="wizard-step"
                    disabled=!bench.editable
                    aria-label=move || step.get().label()
                >
                    {body}
                </fieldset>
                <SaveProblem draft=bench.draft />
                <footer>
                    {status}
                    <Button
                        disabled=Signal::derive(move || step.get().previous().is_none())
                        on:click=move |_| {
                            step.get().previous().into_iter().for_each(|back| form.go(back))
                        }
                    >
                        "Back"
                    </Button> <Button variant=Variant::Primary on:click=advance>
                        {move || if step.get().next().is_some() { "Next" } else { "Done" }}
                    </Button>
                </footer>
            </div>
        </Dialog>
    }
}

#[component]
fn Steps(form: JobForm, current: Memo<Step>) -> impl IntoView {
    let item = move |(step, number): (Step, u8)| {
        let mark = Memo::new(move |_| {
            let needs_review = step == Step::Mapping && form.needs_review();
            if form.problem_shown(step).is_some() || needs_review {
                Some(Glyph::Warning)
            } else {
                (step < current.get() && form.problem(step).is_none()).then_some(Glyph::Check)
            }
        });
        let mark_view = move || match mark.get() {
            Some(glyph) => view! { <Icon glyph /> }.into_any(),
            None => number.into_any(),
        };
        view! {
            <li>
                <button
                    type="button"
                    class:done=move || mark.get() == Some(Glyph::Check)
                    class:faulty=move || mark.get() == Some(Glyph::Warning)
                    aria-current=move || (current.get() == step).then_some("step")
                    on:click=move |_| form.go(step)
                >
                    <span class="wizard-mark" aria-hidden="true">
                        {mark_view}
                    </span>
                    <span class="wizard-label">{step.label()}</span>
                </button>
            </li>
        }
    };
    view! {
        <ol class="wizard-steps" aria-label="Steps">
            {Step::ALL.into_iter().zip(1..).map(item).collect_view()}
        </ol>
    }
}
