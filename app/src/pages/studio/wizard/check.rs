//! The last step: whether the job is ready to run.

use headrace_api::{
    Problem,
    run::State,
    source::{Check, TestSource},
    sync::{Fate, SyncJob, SyncPreview},
    words::count,
};
use leptos::prelude::*;

use super::{
    JobSummary, Step,
    findings::{Finding, of_columns},
    form::JobForm,
};
use crate::{
    client::{Loader, use_load_if},
    ui::{Button, Glyph, Icon, IconButton, Prose, StateIcon},
};

#[derive(Clone, PartialEq)]
enum Verdict {
    Pending,
    Passed(String),
    Doubtful(String),
    Failed(Problem),
}

#[component]
pub fn CheckStep(form: JobForm) -> impl IntoView {
    let workspace = form.bench.workspace;
    let test = move |source: fn(&SyncJob) -> Option<&str>| {
        use_load_if(move || {
            let source = source(&form.job.get())
                .filter(|name| form.bench.editable && !name.is_empty())?
                .to_owned();
            Some(TestSource {
                workspace: workspace.name(),
                env: workspace.env(),
                source,
                group: form.group.get(),
            })
        })
    };
    let source_test = test(|job| Some(job.reader.source()?.0));
    let target_test = test(|job| Some(job.writer.target.source()?.0));
    let trial = use_load_if(move || {
        let job = Some(form.job.get()).filter(|job| form.bench.editable && job.check().is_ok())?;
        Some(form.trial_of(job))
    });
    let outside = move |name: &'static str, step, verdict: Signal<Option<Verdict>>| {
        move || verdict.get().map(|verdict| view! { <CheckRow form name verdict step /> })
    };
    let connection =
        move |name, step, test| outside(name, step, Signal::derive(move || judge_connection(test)));
    let row = move |name: &'static str, step, judge: fn(JobForm) -> Option<Verdict>| {
        let verdict =
            Memo::new(move |_| form.problem(step).map(Verdict::Failed).or_else(|| judge(form)));
        outside(name, step, verdict.into())
    };
    let again = move |_| {
        source_test.refetch();
        target_test.refetch();
        trial.refetch();
        form.target.remote.refetch();
        form.preview.loader.refetch();
    };
    view! {
        <div class="wizard-split">
            <section class="wizard-summary" aria-label="Summary">
                <h3>"Summary"</h3>
                {move || view! { <JobSummary job=form.job.get() /> }}
            </section>
            <section class="preview" aria-label="Checks">
                <header>
                    <h3>"Checks"</h3>
                    <IconButton icon=Glyph::Refresh label="Check again" small=true on:click=again />
                </header>
                <ul class="job-checks preview-body">
                    {connection("Connect to the source", Step::Source, source_test)}
                    {row("Read the first rows", Step::Source, judge_source)}
                    {connection("Connect to the target", Step::Destination, target_test)}
                    {row("Find the target", Step::Destination, judge_target)}
                    {row("Pair the columns", Step::Mapping, judge_mapping)}
                    {outside(
                        "Try the first rows",
                        Step::Mapping,
                        Signal::derive(move || judge_trial(trial)),
                    )} {row("Settings", Step::Settings, |_| None)}
                </ul>
            </section>
        </div>
    }
}

fn judge_source(form: JobForm) -> Option<Verdict> {
    if form.preview.pending.get() {
        return Some(Verdict::Pending);
    }
    form.preview.problem.get().map(Verdict::Failed).or_else(|| {
        form.preview.loader.with(|preview| match preview.rows.len() {
            0 => Verdict::Doubtful("The source has no rows now.".into()),
            _ => Verdict::Passed(count(preview.columns.len() as u64, "column")),
        })
    })
}

fn judge_connection(test: Loader<Vec<Check>>) -> Option<Verdict> {
    awaited(test, |checks| match checks.iter().find_map(|check| check.problem.clone()) {
        Some(problem) => Verdict::Failed(problem),
        None => {
            let details =
                checks.into_iter().map(|check| check.detail).filter(|text| !text.is_empty());
            Verdict::Passed(details.collect::<Vec<_>>().join(" · "))
        }
    })
}

fn judge_trial(trial: Loader<SyncPreview>) -> Option<Verdict> {
    awaited(trial, |SyncPreview { rows, .. }| {
        let written = rows.iter().filter(|row| row.fate == Fate::Written).count();
        let tally = format!("{written} of {} would be written.", count(rows.len() as u64, "row"));
        let doubt = rows.into_iter().find_map(|row| match row.fate {
            Fate::Dirty { column: Some(column), reason } => Some(format!("`{column}`: {reason}")),
            Fate::Dirty { column: None, reason } => Some(reason),
            Fate::Written | Fate::Filtered { .. } => None,
        });
        doubt.map_or(Verdict::Passed(tally.clone()), |doubt| {
            Verdict::Doubtful(format!("{tally} {doubt}"))
        })
    })
}

fn awaited<T: Clone + Send + Sync + 'static>(
    loader: Loader<T>,
    judge: fn(T) -> Verdict,
) -> Option<Verdict> {
    if loader.pending() {
        return Some(Verdict::Pending);
    }
    loader.problem().map(Verdict::Failed).or_else(|| loader.get().map(judge))
}

fn judge_target(form: JobForm) -> Option<Verdict> {
    if form.target.remote.pending() {
        return Some(Verdict::Pending);
    }
    let target = form.job.get().expand(&form.params.read()).map(|job| job.writer.target);
    Some(match (form.target.problem(), target) {
        (Some(problem), _) | (_, Err(problem)) => Verdict::Failed(problem),
        (None, Ok(target)) => {
            let parts = target.warehouse().into_iter().flat_map(|table| &table.partition);
            let parts: Vec<_> =
                parts.map(|part| format!("{}={}", part.column, part.value)).collect();
            let place = if parts.is_empty() {
                String::new()
            } else {
                format!(", partition `{}`", parts.join("/"))
            };
            Verdict::Passed(format!("`{}`{place}", target.object()))
        }
    })
}

fn judge_mapping(form: JobForm) -> Option<Verdict> {
    let (sides, job) =
        (Some(form.sides.get()).filter(|sides| !sides.target.is_empty())?, form.job.get());
    let lossy = of_columns(&sides, &job).into_iter().find_map(|finding| match finding {
        Finding::Lossy(remark) => Some(format!("{remark} A row whose value doesn't fit is dirty.")),
        Finding::Vacant(_) | Finding::Broken(_) => None,
    });

    let changed = (form.has_drifted() || form.needs_review())
        .then(|| "The source or the target has changed since.".to_owned());
    let (filled, columns) =
        (sides.pairs_of(&job).len(), count(sides.target.len() as u64, "column"));
    Some(
        changed
            .or(lossy)
            .map_or(Verdict::Passed(format!("{filled} of {columns} filled")), Verdict::Doubtful),
    )
}

/// `step` is where a fault can be put right.
#[component]
fn CheckRow(form: JobForm, name: &'static str, verdict: Verdict, step: Step) -> impl IntoView {
    let is_faulty = matches!(verdict, Verdict::Doubtful(_) | Verdict::Failed(_));
    let icon = |state| view! { <StateIcon state /> }.into_any();
    let (icon, text) = match verdict {
        Verdict::Pending => (icon(State::Running), "Checking…".into()),
        Verdict::Passed(detail) => (icon(State::Succeeded), detail),
        Verdict::Failed(problem) => (icon(State::Failed), problem.to_string()),
        Verdict::Doubtful(doubt) => {
            let icon = view! {
                <span class="state" data-tone="warn" role="img" aria-label="Warning">
                    <Icon glyph=Glyph::Warning />
                </span>
            };
            (icon.into_any(), doubt)
        }
    };
    let fix = is_faulty.then(|| {
        view! {
            <Button small=true on:click=move |_| form.go(step)>
                {format!("Open {}", step.label())}
            </Button>
        }
    });
    view! {
        <li>
            {icon} <div>
                <strong>{name}</strong>
                <p>
                    <Prose text />
                </p>
            </div> {fix}
        </li>
    }
}
