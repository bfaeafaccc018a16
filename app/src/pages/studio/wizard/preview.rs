//! The source's first rows, fetched again whenever typing pauses.

use std::time::Duration;

use headrace_api::{
    Problem,
    params::Params,
    source::{Preview, PreviewSource, SourceColumn, SourceKind},
    sync::{Reader, SyncJob},
    words::count,
};
use leptos::prelude::*;

use super::{Step, form::JobForm};
use crate::{
    client::{Loader, use_load_if},
    pages::studio::workbench::Bench,
    ui::{Glyph, Icon, IconButton, ProblemBox, Skeleton},
};

const PAUSE: Duration = Duration::from_millis(400);

#[derive(Clone, Copy)]
pub struct SourcePreview {
    pub loader: Loader<Preview>,
    /// Whether what is loaded is behind what is typed.
    pub pending: Memo<bool>,
    /// Stays while the next reply is awaited, so that it doesn't flicker.
    pub problem: Memo<Option<Problem>>,
    /// From the last preview that could be read.
    pub columns: Memo<Option<(SourceKind, Vec<SourceColumn>)>>,
}

impl SourcePreview {
    pub fn new(bench: Bench, job: Memo<SyncJob>, params: Memo<Params>) -> Self {
        let typed = Memo::new(move |_| {
            Some(rows_of(&job.read().reader))
                .filter(|reader| bench.editable && reader.check().is_ok())
        });
        let settled = RwSignal::new(typed.get_untracked());
        Effect::new(move || {
            let reader = typed.get();
            let timer = set_timeout_with_handle(move || settled.set(reader), PAUSE);
            on_cleanup(move || timer.iter().for_each(TimeoutHandle::clear));
        });
        let (workspace, env) = (bench.workspace, bench.workspace.env());
        let loader = use_load_if(move || {
            Some(PreviewSource {
                workspace: workspace.name(),
                env,
                reader: settled.get()?,
                params: params.get(),
            })
        });
        let pending = Memo::new(move |_| typed.get() != settled.get() || loader.pending());
        let problem =
            Memo::new(
                move |last: Option<&Option<Problem>>| {
                    if pending.get() { last.cloned().flatten() } else { loader.problem() }
                },
            );
        let columns = Memo::new(move |last: Option<&Option<_>>| {
            let read = loader
                .with(|preview| preview.columns.clone())
                .filter(|columns| !columns.is_empty());
            let kind = settled.read_untracked().as_ref().map(Reader::kind);
            kind.zip(read).or_else(|| last.cloned().flatten())
        });
        Self { loader, pending, problem, columns }
    }
}

/// The reader without what has no bearing on which rows it reads.
pub fn rows_of(reader: &Reader) -> Reader {
    let mut reader = reader.clone();
    match &mut reader {
        Reader::Mysql(reader) => (reader.columns, reader.split_key) = Default::default(),
        Reader::HttpFile(reader) => reader.columns.clear(),
    }
    reader
}

#[component]
pub fn PreviewPane(form: JobForm) -> impl IntoView {
    let SourcePreview { loader, pending, problem, .. } = form.preview;
    let note = |text| view! { <p class="preview-note">{text}</p> }.into_any();
    let body = move || match (loader.get(), problem.get()) {
        _ if !form.bench.editable => note("Previewing rows needs the admin or developer role."),
        (Some(preview), _) if preview.columns.is_empty() => note("The source is empty."),
        (Some(preview), _) => view! { <PreviewTable preview /> }.into_any(),
        _ if pending.get() => view! { <Skeleton /> }.into_any(),
        (None, Some(problem)) if Step::of(&problem) != Some(Step::Source) => {
            view! { <ProblemBox problem=Some(problem) on_retry=move || loader.refetch() /> }
                .into_any()
        }
        (None, Some(_)) => note("The source can't be read like this."),
        (None, None) => note("The first rows appear here once a table or a file is chosen."),
    };
    let size = move || {
        loader.with(|Preview { rows, columns }| {
            format!(
                "{} · {}",
                count(rows.len() as u64, "row"),
                count(columns.len() as u64, "column")
            )
        })
    };
    view! {
        <section class="preview" aria-label="Preview" aria-busy=move || pending.get().to_string()>
            <header>
                <h3>"Preview"</h3>
                <span class="muted">{size}</span>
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

#[component]
fn PreviewTable(preview: Preview) -> impl IntoView {
    let heading = |column: SourceColumn| {
        view! {
            <th>
                <span>
                    {column.name}{column.primary_key.then(|| view! { <Icon glyph=Glyph::Key /> })}
                </span>
                <small>{column.source_type}</small>
            </th>
        }
    };
    let row = |row: Vec<Option<String>>| {
        view! {
            <tr>
                {row
                    .into_iter()
                    .map(|value| {
                        view! {
                            <td>
                                <Value value />
                            </td>
                        }
                    })
                    .collect_view()}
            </tr>
        }
    };
    view! {
        <table>
            <thead>
                <tr>{preview.columns.into_iter().map(heading).collect_view()}</tr>
            </thead>
            <tbody>{preview.rows.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
}

/// A cell's value. NULL and the empty string each have a look that no text has.
#[component]
pub fn Value(value: Option<String>) -> impl IntoView {
    match value {
        None => view! { <span class="value-null">"NULL"</span> }.into_any(),
        Some(text) if text.is_empty() => {
            view! { <span class="value-empty">"empty"</span> }.into_any()
        }
        Some(text) => view! { <span title=text.clone()>{text.clone()}</span> }.into_any(),
    }
}
