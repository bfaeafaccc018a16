//! What a run would make of the source's first rows.

use headrace_api::{
    Problem,
    params::Params,
    sync::{Channel, Fate, MappedRow, PreviewSync, Step, SyncJob, SyncPreview},
};
use leptos::prelude::*;

use super::{edits::computed_count, is_of_a_step};
use crate::{
    client::{Loader, use_load_if},
    ui::{
        Badge, ColumnHeading, Glyph, Icon, IconButton, ProblemBox, Prose, Skeleton, Tone, Value,
        use_group, use_settled, use_workspace,
    },
};

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    loader: Loader<SyncPreview>,
    /// Whether what is loaded is behind what is typed.
    pending: Memo<bool>,
    /// Why the job can't be previewed yet, such as a step that is still blank.
    unready: Memo<Option<Problem>>,
    /// Stays while the next reply is awaited, so that it doesn't flicker.
    pub problem: Memo<Option<Problem>>,
    /// The last preview that could be made, with the steps that it went through.
    pub latest: Memo<Option<(Vec<Step>, SyncPreview)>>,
}

impl Outcome {
    pub fn new(job: Signal<SyncJob>, params: Signal<Params>, editable: bool) -> Self {
        let workspace = use_workspace();
        let group = use_group();
        let unready = Memo::new(move |_| job.read().check_reading().err());
        let has_columns = RwSignal::new(false);
        let typed = Memo::new(move |_| {
            let mut job =
                SyncJob { channel: Channel::default(), source_columns: Vec::new(), ..job.get() };
            if unready.read().is_some() {
                // A blank step still needs the names of the columns to choose from.
                if has_columns.get() {
                    return None;
                }
                job = SyncJob { reader: job.reader, ..SyncJob::default() };
            }
            (editable && job.check_reading().is_ok()).then_some(job)
        });
        let settled = use_settled(typed);
        let loader = use_load_if(move || {
            let (workspace, env) = (workspace.name(), workspace.env());
            let (job, params) = (settled.get()?, params.get());
            Some(PreviewSync {
                workspace,
                env,
                job,
                params,
                files: None,
                inline_sources: Default::default(),
                group: group.get(),
            })
        });
        let pending = Memo::new(move |_| typed.get() != settled.get() || loader.pending());
        let problem = Memo::new(move |last: Option<&Option<Problem>>| match pending.get() {
            true => last.cloned().flatten(),
            false => loader.problem(),
        });
        let latest = Memo::new(move |last: Option<&Option<_>>| {
            let steps = settled.get_untracked().map(|job| job.steps);
            steps.zip(loader.get()).or_else(|| last.cloned().flatten())
        });
        Effect::new(move || has_columns.set(latest.read().is_some()));
        Self { loader, pending, unready, problem, latest }
    }
}

#[component]
pub(super) fn OutcomePane(outcome: Outcome, editable: bool) -> impl IntoView {
    let Outcome { loader, pending, unready, problem, latest } = outcome;
    let is_held_up = Memo::new(move |_| unready.read().is_some() || problem.read().is_some());
    let elsewhere = Memo::new(move |_| problem.get().filter(|problem| !is_of_a_step(problem)));
    let note = |text| view! { <p class="preview-note">{text}</p> }.into_any();
    let body = move || match (latest.get(), elsewhere.get()) {
        _ if !editable => note("Previewing rows needs the admin or developer role."),
        (_, Some(problem)) => {
            view! { <ProblemBox problem=Some(problem) on_retry=move || loader.refetch() /> }
                .into_any()
        }
        (Some((_, preview)), _) if preview.rows.is_empty() => note("The source has no rows."),
        (Some((steps, preview)), _) => table(preview, computed_count(&steps)),
        _ if pending.get() => view! { <Skeleton /> }.into_any(),
        _ => note("The first rows appear here once the source and the steps are complete."),
    };
    let tally = move || {
        if is_held_up.get() {
            let waits = unready.get().or(problem.get()).is_some_and(|it| is_of_a_step(&it));
            return waits
                .then(|| view! { <span class="muted">"Waiting for the steps"</span> })
                .into_any();
        }
        let rows = latest.get().map(|(_, preview)| preview.rows).unwrap_or_default();
        let badge = |name| {
            let alike: Vec<_> =
                rows.iter().map(|row| looks(&row.fate)).filter(|it| it.0 == name).collect();
            let (text, tone) = (format!("{} {name}", alike.len()), alike.first()?.1);
            Some(view! { <Badge tone>{text}</Badge> })
        };
        ["written", "filtered", "dirty"].map(badge).into_any()
    };
    view! {
        <section
            class="preview outcome"
            class:stale=is_held_up
            aria-label="Result"
            aria-busy=move || pending.get().to_string()
        >
            <header>
                <h3>"Result"</h3>
                <div class="row">{tally}</div>
                <IconButton
                    icon=Glyph::Refresh
                    label="Read again"
                    small=true
                    on:click=move |_| loader.refetch()
                />
            </header>
            <div class="preview-body" tabindex="0">
                {body}
            </div>
        </section>
    }
}

fn looks(fate: &Fate) -> (&'static str, Tone, Glyph) {
    match fate {
        Fate::Written => ("written", Tone::Ok, Glyph::Check),
        Fate::Filtered { .. } => ("filtered", Tone::Neutral, Glyph::Filter),
        Fate::Dirty { .. } => ("dirty", Tone::Warn, Glyph::Warning),
    }
}

fn table(SyncPreview { columns, rows }: SyncPreview, computed: usize) -> AnyView {
    let first_computed = columns.len().saturating_sub(computed);
    let row = |MappedRow { values, fate }| {
        let (name, tone, glyph) = looks(&fate);
        let (label, reason, column) = match fate {
            Fate::Written => ("Written".into(), None, None),
            Fate::Filtered { step } => (format!("Step {}", step + 1), None, None),
            Fate::Dirty { column, reason } => ("Dirty".into(), Some(reason), column),
        };
        let culprit = column
            .as_ref()
            .and_then(|name| columns.iter().position(|it| it.name.eq_ignore_ascii_case(name)));
        let cell = |(at, value)| {
            let (computed, faulty) = (at >= first_computed, Some(at) == culprit);
            view! {
                <td class:computed=computed class:faulty=faulty>
                    <Value value />
                </td>
            }
        };
        let width = columns.len();
        let reason = reason.map(|reason| {
            let text = column.map_or(reason.clone(), |column| format!("`{column}`: {reason}"));
            view! {
                <tr class="outcome-reason">
                    <td></td>
                    <td colspan=width>
                        <Prose text />
                    </td>
                </tr>
            }
        });
        view! {
            <tr data-fate=name>
                <td class="outcome-fate" data-tone=tone.as_str()>
                    <span title=name>
                        <Icon glyph />
                        {label}
                    </span>
                </td>
                {values.into_iter().enumerate().map(cell).collect_view()}
            </tr>
            {reason}
        }
    };
    let rows = rows.into_iter().map(row).collect_view();
    let heading = |(at, column)| {
        let computed = at >= first_computed;
        view! { <ColumnHeading column computed /> }
    };
    view! {
        <table>
            <thead>
                <tr>
                    <th>
                        <span class="visually-hidden">"Outcome"</span>
                    </th>
                    {columns.into_iter().enumerate().map(heading).collect_view()}
                </tr>
            </thead>
            <tbody>{rows}</tbody>
        </table>
    }
    .into_any()
}
