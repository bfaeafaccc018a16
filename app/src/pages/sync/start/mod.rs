//! The wizard that asks when, what and which rows, and leads to the sync that the answers call for.

mod answers;
mod footer;
mod form;
mod outcome;
mod questions;

pub use answers::{Answer, Rows, What};
use answers::{AnswerCard, When};
use form::{Form, Step, nightly};
use headrace_api::{
    Env,
    access::Permission,
    schedule::{Schedule, TimeOfDay},
};
use leptos::prelude::*;
pub use outcome::Answers;
use outcome::Means;

use super::{DatabaseStep, frame::wizard_page};
use crate::ui::{
    Bound, Field, Fields, Glyph, LinkButton, Select, StepButton, TextInput, Variant, use_workspace,
};

pub fn new_sync_button() -> AnyView {
    let workspace = use_workspace();
    view! {
        <LinkButton
            href=workspace.href_in(Env::Dev, "new-sync")
            variant=Variant::Primary
            icon=Glyph::Plus
            needs=Permission::Develop
        >
            {if workspace.env() == Env::Dev { "New sync" } else { "New sync in development" }}
        </LinkButton>
    }
    .into_any()
}

#[component]
pub fn NewSyncPage() -> impl IntoView {
    let href = use_workspace().href_in(Env::Dev, "new-sync");
    wizard_page("New sync".into(), "sync", href, || wizard(Form::new()))
}

fn label(step: Step, means: Means) -> &'static str {
    match step {
        None => "Kind of sync",
        Some(_) if means == Means::SyncNode => "Workflow",
        Some(step) => step.label(),
    }
}

fn wizard(form: Form) -> AnyView {
    let Form { step, answers, database, .. } = form;
    let (means, problem) = (Memo::new(move |_| answers.get().means()), form.problem());
    let item = move |(own, number): (Step, u8)| {
        let mark = Memo::new(move |_| match form.fault.read().as_ref().map(DatabaseStep::of) {
            _ if own >= step.get() => None,
            Some(faulty) if Some(faulty) == own => Some(Glyph::Warning),
            _ => Some(Glyph::Check),
        });
        let (label, is_current) =
            (label(own, means.get()), Signal::derive(move || step.get() == own));
        view! { <StepButton label number mark is_current on_choose=move || form.go(own) /> }
    };
    let onward = move || {
        let place = match means.get() {
            Means::Stream => "Then the stream's source and tables",
            Means::SyncNode => "Then the table and its mapping, in Studio",
            Means::DatabaseNode => return None,
        };
        Some(view! { <li class="sync-onward">{place}</li> })
    };
    let body = move || {
        let step = step.get();
        untrack(|| {
            let of_database =
                |step| database.view(step, problem, answers.get().what == What::Shards);
            match step {
                None => questions::view(form.url, answers),
                Some(DatabaseStep::Source) => view! {
                    <div class="stack stream-form">
                        {(means.get() == Means::DatabaseNode)
                            .then(|| of_database(DatabaseStep::Source))} {workflow_fields(form)}
                    </div>
                }
                .into_any(),
                Some(step) => of_database(step),
            }
        })
    };
    view! {
        <ol class="wizard-steps" aria-label="Steps">
            {move || form.steps.get().into_iter().zip(1..).map(item).collect_view()}
            {onward}
        </ol>
        <div role="group" aria-label=move || label(step.get(), means.get())>
            <Fields problem keep_focus=true>
                {body}
            </Fields>
        </div>
        {footer::view(form)}
    }
    .into_any()
}

fn workflow_fields(Form { draft, suggested, answers, .. }: Form) -> AnyView {
    let (from, to) = (TimeOfDay::FIRST, TimeOfDay::LAST);
    let schedules = [
        (Some(nightly()), "Every night at 00:30"),
        (Some(Schedule::Hour { every: 1, from, to }), "Every hour"),
        (Some(Schedule::Minute { every: 15, from, to }), "Every 15 minutes"),
        (None, "Only when asked"),
    ];
    let options = schedules.map(|(schedule, label)| (schedule, label.to_owned())).to_vec();
    let schedule = (answers.get_untracked().when == When::Batch).then(|| {
        view! {
            <Field
                label="How often"
                help="It keeps to this once it is deployed. Studio has any other schedule."
            >
                <Select
                    value=Bound::part(draft, |it| &it.schedule, |it| &mut it.schedule)
                    options
                />
            </Field>
        }
    });
    view! {
        <Field
            label="Workflow name"
            name="name"
            help="The sync becomes the first node of this new workflow."
        >
            <TextInput
                value=Bound::part(draft, |it| &it.name, |it| &mut it.name)
                placeholder=Signal::derive(move || Some(suggested.get()))
            />
        </Field>
        {schedule}
    }
    .into_any()
}
