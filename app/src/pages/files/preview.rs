//! A file's first rows, read with the settings that its content suggests.

use headrace_api::{
    access::Activity,
    source::{Preview, PreviewSource},
    sync::{FileFormat, FileReader, Reader, Store},
    words::count,
};
use leptos::prelude::*;

use crate::{
    client::use_load_if,
    pages::studio::describe_format,
    ui::{Bound, Loaded, ProblemBox, Prose, SampleTable, Select, use_workspace},
};

#[component]
pub(super) fn FilePreview(name: String) -> impl IntoView {
    let workspace = use_workspace();
    let refusal = workspace.check(workspace.permission(Activity::WriteData)).err();
    let is_allowed = refusal.is_none();
    let sheet = RwSignal::new(String::new());
    let preview = use_load_if(move || {
        let reader = FileReader {
            store: Store::Uploads,
            paths: vec![name.clone()],
            format: FileFormat { sheet: sheet.get(), ..FileFormat::default() },
            ..FileReader::default()
        };
        is_allowed.then(|| PreviewSource {
            workspace: workspace.name(),
            env: workspace.env(),
            reader: Reader::File(Box::new(reader)),
            propose: true,
            params: Default::default(),
            group: None,
        })
    });
    // They stay on offer while another sheet is being read.
    let sheets = Memo::new(move |last: Option<&Vec<_>>| {
        let option = |sheet: &String| (sheet.clone(), sheet.clone());
        let read = preview.with(|preview| preview.sheets.iter().map(option).collect());
        read.or_else(|| last.cloned()).unwrap_or_default()
    });
    let proposed = move || preview.with(|preview| preview.proposed.clone()).flatten();
    let shown_sheet = Bound::new(
        move || {
            Some(sheet.get())
                .filter(|it| !it.is_empty())
                .or_else(|| Some(proposed()?.sheet))
                .unwrap_or_default()
        },
        move |chosen| sheet.set(chosen),
    );
    let has_sheets = move || sheets.read().len() > 1;
    let layout = |format| view! { <Prose text=describe_format(&format) /> };
    view! {
        <section class="preview file-preview" aria-label="Preview">
            <header>
                <h2>"Preview"</h2>
                <p class="muted">{move || proposed().map(layout)}</p>
                <Show when=has_sheets>
                    <Select value=shown_sheet options=sheets attr:aria-label="Sheet" />
                </Show>
            </header>
            <ProblemBox problem=refusal />
            <Loaded of=preview children=rows />
        </section>
    }
}

fn rows(Preview { mut columns, rows, notes, .. }: Preview) -> AnyView {
    if columns.is_empty() {
        return view! { <p class="preview-note">"The file is empty."</p> }.into_any();
    }
    columns.iter_mut().for_each(|column| column.source_type = column.column_type.to_string());
    let extent = format!(
        "{} of {}, with the types that they suggest.",
        count(rows.len() as u64, "row"),
        count(columns.len() as u64, "column")
    );
    let note = |text| {
        view! {
            <p>
                <Prose text />
            </p>
        }
    };
    view! {
        <div class="preview-body" tabindex="0">
            <SampleTable columns rows />
        </div>
        <footer class="caption">
            {[extent].into_iter().chain(notes).map(note).collect_view()}
        </footer>
    }
    .into_any()
}
