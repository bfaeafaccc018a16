//! The last step: whether the job is ready to run.

use headrace_api::{
    Problem,
    run::State,
    source::{Check, TestSource},
    words::count,
};
use leptos::prelude::*;

use super::{
    JobSummary, Step,
    findings::{Finding, of_columns},
    form::JobForm,
};
use crate::{
    client::use_load_if,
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
    let test = use_load_if(move || {
        let source = Some(form.job.read().reader.source().to_owned());
        let source = source.filter(|name| form.bench.editable && !name.is_empty())?;
        Some(TestSource { workspace: workspace.name(), env: workspace.env(), source })
    });
    let connection = move || match (test.get(), test.problem()) {
        _ if test.pending() => vec![("Connect".to_owned(), Verdict::Pending)],
        (_, Some(problem)) => vec![("Connect".to_owned(), Verdict::Failed(problem))],
        (checks, None) => {
            let row = |Check { name, detail, problem }| {
                (name, problem.map_or(Verdict::Passed(detail), Verdict::Failed))
            };
            checks.into_iter().flatten().map(row).collect()
        }
    };
    let connection = move || {
        connection()
            .into_iter()
            .map(|(name, verdict)| view! { <CheckRow form name verdict step=None /> })
            .collect_view()
    };
    let row = move |name: &'static str, step, judge: fn(JobForm) -> Option<Verdict>| {
        let verdict =
            Memo::new(move |_| form.problem(step).map(Verdict::Failed).or_else(|| judge(form)));
        move || {
            verdict
                .get()
                .map(|verdict| view! { <CheckRow form name=name.into() verdict step=Some(step) /> })
        }
    };
    let again = move |_| {
        test.refetch();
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
                    {connection} {row("Read the first rows", Step::Source, judge_source)}
                    {row("Find the target", Step::Destination, judge_target)}
                    {row("Pair the columns", Step::Mapping, judge_mapping)}
                    {row("Settings", Step::Settings, |_| None)}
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

fn judge_target(form: JobForm) -> Option<Verdict> {
    let table = form.target.get()?;
    let parts = form.job.get().expand(&form.params.read()).ok()?.writer.partition;
    let partition = table.partition_label(&table.resolve_partition(&parts).ok()?);
    let place = if partition.is_empty() { partition } else { format!(", partition `{partition}`") };
    Some(Verdict::Passed(format!("`{}`{place}", table.name)))
}

fn judge_mapping(form: JobForm) -> Option<Verdict> {
    let (sides, pairs) = (form.sides.get()?, form.pairs());
    let lossy = of_columns(&sides, &pairs).into_iter().find_map(|finding| match finding {
        Finding::Lossy(remark) => Some(format!("{remark} A value that doesn't fit fails the run.")),
        Finding::StaysNull | Finding::Broken(_) => None,
    });
    let changed =
        form.needs_review().then(|| "The source or the target has changed since.".to_owned());
    let filled =
        format!("{} of {} filled", pairs.len(), count(sides.target.len() as u64, "column"));
    Some(changed.or(lossy).map_or(Verdict::Passed(filled), Verdict::Doubtful))
}

/// `step` is where a fault can be put right.
#[component]
fn CheckRow(form: JobForm, name: String, verdict: Verdict, step: Option<Step>) -> impl IntoView {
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
    let fix = step.filter(|_| is_faulty).map(|step| {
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
