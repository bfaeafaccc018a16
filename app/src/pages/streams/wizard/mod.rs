//! The wizard that defines a stream in development, or changes its draft.

mod deliveries;
mod draft;
mod form;
mod mapping;
mod settings;
mod source;

use draft::{Draft, Step};
use form::Form;
use headrace_api::{
    Env, ProblemKind,
    stream::{CreateStream, GetStream, Precheck, PrecheckStream, Stream, UpdateStream},
    words::count,
};
use leptos::prelude::*;

use super::{checks::Checks, definition::settings_view, edit_href, failures};
use crate::{
    client::{Loader, refuse_page, use_action, use_load, use_load_if},
    pages::sync::{Answers, What, wizard_page},
    ui::{
        Button, Card, Fields, Glyph, Live, Loaded, ProblemBox, StepButton, Variant, toast, use_go,
        use_param, use_url_state, use_workspace,
    },
};

#[component]
pub fn NewStreamPage() -> impl IntoView {
    let href = use_workspace().href_in(Env::Dev, "new-stream");
    let answers = Answers::in_url(use_url_state()).get_untracked();
    wizard_page("New stream".into(), "stream", href, move || {
        wizard(Draft::of(String::new(), None, answers.stream()), answers)
    })
}

#[component]
pub fn EditStreamPage() -> impl IntoView {
    let (workspace, name) = (use_workspace(), use_param("stream"));
    let title = Signal::derive(move || format!("Edit {}", name.get()));
    wizard_page(title, "stream", edit_href(workspace, &name.get_untracked(), "tables"), move || {
        let stream = use_load(move || GetStream {
            workspace: workspace.name(),
            env: Env::Dev,
            stream: name.get(),
        });
        if let Some(problem) = stream.problem() {
            refuse_page(problem.kind);
        }
        let edit = |it: Stream| {
            wizard(Draft::of(it.summary.name, Some(it.revision), it.definition), Answers::default())
        };
        view! { <Loaded of=stream children=edit /> }.into_any()
    })
}

/// `answers` are those that led to a new stream.
fn wizard(start: Draft, answers: Answers) -> AnyView {
    let form = Form::new(start, answers);
    let (problem, has_shards) = (form.problem(), form.picker.can_shard(form.sources));
    let Form { workspace, step, .. } = form;
    let precheck = use_load_if(move || {
        let definition = (step.get() == Step::Precheck).then(|| form.checked.get().ok())??;
        Some(PrecheckStream {
            workspace: workspace.name(),
            env: Env::Dev,
            definition,
            stream: form.existing(),
        })
    });
    let item = move |(own, number): (Step, u8)| {
        let mark = Memo::new(move |_| match form.checked.read().as_ref().err().map(Step::of) {
            Some(faulty) if faulty == own && own < step.get() => Some(Glyph::Warning),
            _ => (own < step.get()).then_some(Glyph::Check),
        });
        let is_current = Signal::derive(move || step.get() == own);
        view! { <StepButton label=own.label() number mark is_current on_choose=move || form.go(own) /> }
    };
    let body = move || {
        let step = step.get();
        untrack(|| match step {
            Step::Source => source::view(form),
            Step::Tables => {
                form.picker.view(problem, has_shards.into(), answers.what == What::Shards)
            }
            Step::Mapping => mapping::view(form),
            Step::Deliveries => deliveries::view(form),
            Step::Settings => settings::view(form),
            Step::Precheck => review(form, precheck),
        })
    };
    view! {
        <ol class="wizard-steps" aria-label="Steps">
            {Step::ALL.into_iter().zip(1..).map(item).collect_view()}
        </ol>
        <div role="group" aria-label=move || step.get().label()>
            <Fields problem keep_focus=true>
                {body}
            </Fields>
        </div>
        {footer(form, precheck)}
    }
    .into_any()
}

fn review(form: Form, loader: Loader<Precheck>) -> AnyView {
    let checks = move |precheck: Signal<Precheck>| {
        view! {
            <Checks
                checks=Signal::derive(move || precheck.read().checks.clone())
                busy=Signal::derive(move || loader.pending())
                on_recheck=move || loader.refetch()
            />
        }
    };
    let extent = Signal::derive(move || {
        loader.with(|found| {
            let rows = found.tables.iter().filter_map(|it| it.rows).sum();
            format!(
                "{} with about {}",
                count(found.tables.len() as u64, "table"),
                count(rows, "row")
            )
        })
    });
    view! {
        <div class="stream-review">
            <div>
                <Live of=loader children=checks />
            </div>
            <Card title=Signal::derive(move || form.draft.read().name.clone()) description=extent>
                <div class="card-body">
                    {move || form.checked.read().as_ref().ok().map(settings_view)}
                </div>
            </Card>
        </div>
    }
    .into_any()
}

fn footer(form: Form, precheck: Loader<Precheck>) -> AnyView {
    let (Form { workspace, step, is_new, .. }, go) = (form, use_go());
    let leave = move |stream: Option<String>| {
        form.forget();
        go.run(stream.map_or(workspace.href("streams"), |name| workspace.href_to("streams", name)));
    };
    let done = move |Stream { summary, .. }| {
        toast(format!("{} `{}`.", if is_new { "Started" } else { "Saved" }, summary.name));
        leave(Some(summary.name));
    };
    let (create, update) = (use_action::<CreateStream>(done), use_action::<UpdateStream>(done));
    let problem = Memo::new(move |_| create.problem().get().or(update.problem().get()));
    Effect::new(move || {
        if problem.get().is_some_and(|it| it.kind != ProblemKind::Forbidden) {
            precheck.refetch();
        }
    });
    let neighbour =
        move |by: isize| Step::ALL.get((step.get() as usize).checked_add_signed(by)?).copied();
    let advance = move |_| match (neighbour(1), form.checked.get()) {
        (Some(next), _) => form.go(next),
        (None, Ok(definition)) => {
            let (workspace, env, Draft { name, revision, .. }) =
                (workspace.name(), Env::Dev, form.draft.get());
            match is_new {
                true => create.send(CreateStream {
                    workspace,
                    env,
                    name: name.trim().into(),
                    definition,
                }),
                false => {
                    update.send(UpdateStream { workspace, env, stream: name, definition, revision })
                }
            }
        }
        (None, Err(_)) => {}
    };
    let label = move || match (neighbour(1), is_new) {
        (Some(_), _) => "Next",
        (None, true) => "Start in development",
        (None, false) => "Save in development",
    };
    let is_blocked = Signal::derive(move || {
        neighbour(1).is_none() && precheck.with(|it| failures(&it.checks)) != Some(0)
    });
    view! {
        <ProblemBox problem=Signal::derive(move || {
            problem.get().filter(|_| neighbour(1).is_none())
        }) />
        <footer>
            <Button variant=Variant::Ghost on:click=move |_| leave(form.existing())>
                "Cancel"
            </Button>
            <span class="spacer muted number">
                {move || {
                    Some(form.selections.read().len() as u64)
                        .filter(|it| *it > 0)
                        .map(|it| count(it, "table"))
                }}
            </span>
            <Button
                disabled=Signal::derive(move || neighbour(-1).is_none())
                on:click=move |_| neighbour(-1).into_iter().for_each(|back| form.go(back))
            >
                "Back"
            </Button>
            <Button
                variant=Variant::Primary
                busy=Signal::derive(move || create.pending().get() || update.pending().get())
                disabled=is_blocked
                on:click=advance
            >
                {label}
            </Button>
        </footer>
    }
    .into_any()
}
