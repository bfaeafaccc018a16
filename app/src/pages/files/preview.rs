//! A file's first rows, read with the settings that its content suggests.

use headrace_api::{
    access::Activity,
    source::{Preview, PreviewSource},
    sync::{Compression, FileFormat, FileReader, FileType, Reader, Store},
    words::count,
};
use leptos::prelude::*;

use crate::{
    client::use_load_if,
    pages::studio::wizard::words::file_type_label,
    ui::{Badge, Bound, Loaded, ProblemBox, Prose, SampleTable, Select, use_workspace},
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
    let badge = |text: String| view! {
        <li>
            <Badge>{text}</Badge>
        </li>
    };
    view! {
        <section class="preview file-preview" aria-label="Preview">
            <header>
                <h2>"Preview"</h2>
                <ul class="row wrap" aria-label="Format">
                    {move || proposed().iter().flat_map(traits).map(badge).collect_view()}
                </ul>
                <Show when=has_sheets>
                    <Select value=shown_sheet options=sheets attr:aria-label="Sheet" />
                </Show>
            </header>
            <ProblemBox problem=refusal />
            <Loaded of=preview children=rows />
        </section>
    }
}

fn rows(Preview { columns, rows, notes, .. }: Preview) -> AnyView {
    if columns.is_empty() {
        return view! { <p class="preview-note">"The file is empty."</p> }.into_any();
    }
    let extent = format!(
        "{} of {}, with the types that they suggest.",
        count(rows.len() as u64, "row"),
        count(columns.len() as u64, "column")
    );
    let note = |text| view! {
        <p>
            <Prose text />
        </p>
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

/// How a file is laid out, in a few words each.
fn traits(format: &FileFormat) -> Vec<String> {
    let FileFormat { file_type, compression, skip_lines, header, .. } = *format;
    let is_text = !matches!(file_type, FileType::Parquet | FileType::Xlsx);
    let separator = match format.delimiter.as_str() {
        "," => "commas".into(),
        ";" => "semicolons".into(),
        "\t" | "\\t" => "tabs".into(),
        " " => "spaces".into(),
        other => format!("“{other}”"),
    };
    let has_rows = file_type.is_delimited() || file_type == FileType::Xlsx;
    let traits = [
        Some(file_type_label(file_type).into()),
        (compression != Compression::None).then(|| compression.to_string()),
        is_text.then(|| format.encoding.clone()),
        file_type.is_delimited().then(|| format!("Split at {separator}")),
        (skip_lines > 0).then(|| count(skip_lines.into(), "title line")),
        has_rows.then(|| if header { "Header" } else { "No header" }.into()),
    ];
    traits.into_iter().flatten().collect()
}
