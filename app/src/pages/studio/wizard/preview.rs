//! The source's first rows, fetched again whenever typing pauses.

use headrace_api::{
    Problem,
    params::Params,
    source::{Preview, PreviewSource, SourceColumn},
    sync::{FileFormat, Reader, SyncJob},
    words::count,
};
use leptos::prelude::*;

use super::{Step, form::JobForm};
use crate::{
    client::{Loader, use_load_if},
    pages::studio::workbench::Bench,
    ui::{Glyph, IconButton, ProblemBox, Prose, SampleTable, Skeleton, use_group, use_settled},
};

#[derive(Clone, Copy)]
pub struct SourcePreview {
    pub loader: Loader<Preview>,
    /// Whether what is loaded is behind what is typed.
    pub pending: Memo<bool>,
    /// Stays while the next reply is awaited, so that it doesn't flicker.
    pub problem: Memo<Option<Problem>>,
    /// Absent until this very table, query or file has been read.
    pub columns: Memo<Option<Vec<SourceColumn>>>,
    /// Whether the next preview works out the file's format.
    proposing: RwSignal<bool>,
    /// The format that was last worked out.
    pub proposed: RwSignal<Option<FileFormat>>,
}

impl SourcePreview {
    pub fn new(bench: Bench, job: Memo<SyncJob>, params: Memo<Params>) -> Self {
        let group = use_group();
        let proposing = RwSignal::new(false);
        let typed = Memo::new(move |_| {
            let reader = rows_of(&job.read().reader);
            let propose = proposing.get() && matches!(reader, Reader::File(_));
            (bench.editable && reader.check().is_ok()).then_some((reader, propose))
        });
        let settled = use_settled(typed);
        let (workspace, env) = (bench.workspace, bench.workspace.env());
        let loader = use_load_if(move || {
            let (reader, propose) = settled.get()?;
            Some(PreviewSource {
                workspace: workspace.name(),
                env,
                reader,
                propose,
                params: params.get(),
                group: group.get(),
            })
        });
        // The loader keeps its old reply for a moment after the request has changed.
        let answered = RwSignal::new(None);
        Effect::new(move || {
            loader.with(|_| ());
            answered.set(settled.get_untracked().filter(|_| !loader.pending()));
        });
        let pending = Memo::new(move |_| typed.get() != answered.get() || loader.pending());
        let problem =
            Memo::new(
                move |last: Option<&Option<Problem>>| {
                    if pending.get() { last.cloned().flatten() } else { loader.problem() }
                },
            );
        let known = Memo::new(move |last: Option<&Option<(Reader, Vec<SourceColumn>)>>| {
            let read = || {
                let Preview { columns, proposed, .. } = loader.get().filter(|_| !pending.get())?;
                let (mut reader, _) = answered.get()?;
                if let (Reader::File(file), Some(format)) = (&mut reader, proposed) {
                    file.format = format;
                }
                (!columns.is_empty()).then(|| (columns_of(&reader), columns))
            };
            read().or_else(|| last.cloned().flatten())
        });
        let columns = Memo::new(move |_| {
            let (known, reader) = (known.get(), columns_of(&job.read().reader));
            known.filter(|(of, _)| *of == reader).map(|(_, columns)| columns)
        });
        Self { loader, pending, problem, columns, proposing, proposed: RwSignal::new(None) }
    }

    pub fn propose(self) {
        self.proposing.set(true);
    }

    pub fn stop_proposing(self) {
        self.proposing.set(false);
    }

    /// The format that the preview has worked out, once.
    pub fn take_proposal(self) -> Option<FileFormat> {
        let is_due = self.proposing.get() && !self.pending.get();
        let format = self.loader.with(|preview| preview.proposed.clone())?.filter(|_| is_due)?;
        self.stop_proposing();
        self.proposed.set(Some(format.clone()));
        Some(format)
    }
}

/// The reader without what has no bearing on which rows it reads.
pub fn rows_of(reader: &Reader) -> Reader {
    let mut reader = reader.clone();
    match &mut reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => {
            (reader.columns, reader.split_key) = Default::default();
        }
        Reader::File(reader) => reader.columns.clear(),
        Reader::Warehouse(reader) => reader.columns.clear(),
        Reader::Connector(reader) => reader.columns.clear(),
        Reader::Stream(_) => {}
    }
    reader
}

/// The reader without what has no bearing on which columns there are.
pub fn columns_of(reader: &Reader) -> Reader {
    let mut reader = rows_of(reader);
    match &mut reader {
        Reader::Mysql(reader) | Reader::Postgres(reader) => reader.filter.clear(),
        Reader::File(reader) => {
            let FileFormat { null_text, date_format, decimal_mark, .. } = &mut reader.format;
            (*null_text, *date_format, *decimal_mark, reader.allow_no_match) = Default::default();
        }
        Reader::Warehouse(reader) => (reader.filter, reader.partitions) = Default::default(),
        Reader::Stream(_) | Reader::Connector(_) => {}
    }
    reader
}

#[component]
pub fn PreviewPane(form: JobForm) -> impl IntoView {
    let SourcePreview { loader, pending, problem, .. } = form.preview;
    let shown = Memo::new(move |last: Option<&Option<Preview>>| {
        loader.get().or_else(|| last.cloned().flatten().filter(|_| pending.get()))
    });
    let note = |text| view! { <p class="preview-note">{text}</p> }.into_any();
    let body = move || match (shown.get(), problem.get()) {
        _ if !form.bench.editable => note("Previewing rows needs the admin or developer role."),
        (Some(preview), _) if preview.columns.is_empty() => note("The source is empty."),
        (Some(mut preview), _) => {
            // A file's fields show the types that their values suggest.
            if matches!(form.job.read_untracked().reader, Reader::File(_)) {
                preview.columns.iter_mut().for_each(|c| c.source_type = c.column_type.to_string());
            }
            view! { <SampleTable columns=preview.columns rows=preview.rows /> }.into_any()
        }
        _ if pending.get() => view! { <Skeleton /> }.into_any(),
        (None, Some(problem)) if Step::of(&problem) != Some(Step::Source) => {
            view! { <ProblemBox problem=Some(problem) on_retry=move || loader.refetch() /> }
                .into_any()
        }
        (None, Some(_)) => note("The source can't be read like this."),
        (None, None) => note("The first rows appear here once a table or a file is chosen."),
    };
    let size = move || {
        let Preview { rows, columns, .. } = shown.get()?;
        Some(format!(
            "{} · {}",
            count(rows.len() as u64, "row"),
            count(columns.len() as u64, "column")
        ))
    };
    let notes = move || {
        let note = |text: String| {
            view! {
                <li>
                    <Prose text />
                </li>
            }
        };
        shown.get().into_iter().flat_map(|preview| preview.notes).map(note).collect_view()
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
            <ul class="preview-notes">{notes}</ul>
        </section>
    }
}
