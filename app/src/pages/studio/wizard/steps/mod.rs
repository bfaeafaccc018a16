//! The steps that each row goes through, with a preview of what they make of the first rows.

mod card;
pub(super) mod edits;
mod fields;
mod outcome;
mod words;

use headrace_api::{
    Problem,
    mask::MaskMethod,
    params::Params,
    sync::{MAX_STEPS, Step, SyncJob},
};
use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;

use self::{
    card::StepCard,
    edits::{Edit, computed_count},
    outcome::{Outcome, OutcomePane},
};
use crate::ui::{Button, Fields};

/// The job whose steps are being edited.
#[derive(Clone, Copy)]
struct Editor {
    job: Signal<SyncJob>,
    on_change: Callback<SyncJob>,
    targets: Signal<Vec<String>>,
    /// The names of the columns read. Empty until there has been a preview.
    read: Memo<Vec<String>>,
    list: NodeRef<html::Ol>,
}

impl Editor {
    fn change(self, change: impl FnOnce(&mut SyncJob)) {
        let mut job = self.job.get_untracked();
        change(&mut job);
        self.on_change.run(job);
    }

    fn edit(self, edit: Edit) {
        self.change(|job| {
            let counts = [job.reader.column_count(), self.read.read_untracked().len()];
            let read = counts.into_iter().find(|count| *count > 0);
            edit.apply(job, read, &self.targets.read_untracked());
        });
    }

    /// Once the list is drawn anew, puts the focus on a control of a step.
    fn focus(self, at: usize, control: &'static str) {
        request_animation_frame(move || {
            let selector = format!(":scope > :nth-child({}) :is({control}):enabled", at + 1);
            let list = self.list.try_get_untracked().flatten();
            if let Some(Ok(Some(found))) = list.map(|list| list.query_selector(&selector)) {
                _ = found.unchecked_into::<web_sys::HtmlElement>().focus();
            }
        });
    }

    /// The names of the columns that a step can work on. Empty while they are not known.
    fn columns_before(self, at: usize) -> Vec<String> {
        let mut names = self.read.get();
        if !names.is_empty() {
            names.extend(self.job.read().steps.iter().take(at).filter_map(|step| match step {
                Step::Compute { name, .. } => Some(name.clone()),
                _ => None,
            }));
        }
        names
    }
}

/// The list beside its preview where there is room for both, and else above it.
#[component]
pub fn Steps(
    #[prop(into)] job: Signal<SyncJob>,
    /// Gets the job with its steps changed, and the writer's columns paired with them.
    #[prop(into)]
    on_change: Callback<SyncJob>,
    #[prop(into)] params: Signal<Params>,
    /// The target's columns in its own order, as far as they are known. A newly named computed
    /// column goes to its namesake among them.
    #[prop(optional, into)]
    targets: Signal<Vec<String>>,
    /// Shows beside the field that it names, such as `steps.0.condition`.
    #[prop(optional, into)]
    problem: Signal<Option<Problem>>,
    /// Without it, no rows are read.
    editable: bool,
) -> impl IntoView {
    let outcome = Outcome::new(job, params, editable);
    let read = Memo::new(move |_| {
        let Some((steps, preview)) = &*outcome.latest.read() else { return Vec::new() };
        let read = preview.columns.len().saturating_sub(computed_count(steps));
        preview.columns[..read].iter().map(|column| column.name.clone()).collect()
    });
    let editor = Editor { job, on_change, targets, read, list: NodeRef::new() };
    let problem = Memo::new(move |_| {
        problem.get().filter(is_of_a_step).or_else(|| outcome.problem.get().filter(is_of_a_step))
    });
    let kinds = Memo::new(move |_| job.read().steps.iter().map(words::kind).collect::<Vec<_>>());
    let adder = move |step: Step| {
        let (label, icon) = words::kind(&step);
        let add = move |_| {
            editor.focus(kinds.read().len(), "input, textarea, select");
            editor.edit(Edit::Add(step.clone()));
        };
        let disabled = Signal::derive(move || kinds.read().len() >= MAX_STEPS);
        view! {
            <Button icon small=true disabled on:click=add>
                {label}
            </Button>
        }
    };
    let blank = String::new;
    let blanks = [
        Step::Filter { condition: blank() },
        Step::Replace { column: blank(), find: blank(), with: blank(), regex: false },
        Step::Compute { name: blank(), expression: blank() },
        Step::Mask { column: blank(), method: MaskMethod::Hash },
    ];
    view! {
        <div class="row-steps">
            <Fields problem keep_focus=true>
                <Show when=move || kinds.read().is_empty()>
                    <p class="muted">
                        "Rows are written as they are read. Add a step to leave some out, to replace text, to compute a column or to mask one."
                    </p>
                </Show>
                <ol
                    node_ref=editor.list
                    aria-label="Row steps"
                    hidden=move || kinds.read().is_empty()
                >
                    <For
                        each=move || kinds.get().into_iter().enumerate()
                        key=|(at, kind)| (*at, kind.0)
                        let:entry
                    >
                        <StepCard editor at=entry.0 />
                    </For>
                </ol>
                <div class="row wrap" role="group" aria-label="Add a step">
                    <span class="muted">"Add"</span>
                    {blanks.map(adder)}
                </div>
            </Fields>
            <OutcomePane outcome editable />
        </div>
    }
    .into_any()
}

pub(super) fn is_of_a_step(problem: &Problem) -> bool {
    problem.field.as_deref().is_some_and(|field| field.split('.').next() == Some("steps"))
}
