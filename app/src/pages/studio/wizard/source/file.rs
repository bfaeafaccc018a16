//! Reading files: over HTTP, from S3, uploaded, or in a folder on the server.

use headrace_api::{
    sync::{FileFormat, Reader, Store},
    upload::{ListFiles, SavedFile},
};
use leptos::prelude::*;

use crate::{
    client::use_load_if,
    pages::{
        files::FileUpload,
        studio::wizard::{
            controls::{ListField, part},
            form::JobForm,
            format::{FormatFields, describe},
            place::use_source_tables,
        },
    },
    ui::{Bound, Button, Checkbox, Glyph, Notice, Tone},
};

const SUGGESTIONS: &str = "known-files";

#[component]
pub fn FileFields(form: JobForm, store: Store) -> impl IntoView {
    let (workspace, preview) = (form.bench.workspace, form.preview);
    let reader = form.bind(|job| match &mut job.reader {
        Reader::File(reader) => Some(&mut **reader),
        _ => None,
    });
    let (stored_paths, stored_format) =
        (part(reader, |r| &mut r.paths), part(reader, |r| &mut r.format));
    let is_proposed = Memo::new(move |_| preview.proposed.get() == Some(stored_format.get()));
    // A format that the user has set is never replaced unasked.
    let paths = Bound::new(
        move || stored_paths.get(),
        move |paths: Vec<String>| {
            let is_unset = is_proposed.get() || stored_format.get() == FileFormat::default();
            if is_unset && paths.first() != stored_paths.get().first() {
                preview.propose();
            }
            stored_paths.set(paths);
        },
    );
    let format = Bound::new(
        move || stored_format.get(),
        move |format: FileFormat| {
            // Another sheet has its own title lines and header.
            if is_proposed.get() && format.sheet != stored_format.get().sheet {
                preview.propose();
            } else {
                preview.stop_proposing();
            }
            stored_format.set(format);
        },
    );

    let bucket = Signal::derive(move || (store == Store::S3).then(|| reader.get().source));
    let keys = use_source_tables(form, bucket);
    let uploads = use_load_if(move || {
        (store == Store::Uploads)
            .then(|| ListFiles { workspace: workspace.name(), env: workspace.env() })
    });
    let suggestions = move || {
        let uploaded = uploads.get().into_iter().flatten().map(|file| file.name);
        let names = keys.get().into_iter().flatten().chain(uploaded);
        names.map(|name| view! { <option value=name></option> }).collect_view()
    };
    let upload = (store == Store::Uploads).then(|| {
        // Files that are sent together are read together. They replace a path chosen before.
        let sent = StoredValue::new(Vec::new());
        let on_saved = move |SavedFile { name, .. }| {
            uploads.refetch();
            let mut names = paths.get_untracked();
            names.retain(|path| sent.read_value().contains(path) && *path != name);
            names.push(name);
            sent.set_value(names.clone());
            paths.set(names);
            preview.loader.refetch();
        };
        view! { <FileUpload on_saved compact=true /> }
    });
    let (placeholder, help) = match store {
        Store::Http => {
            ("/exports/users.csv", "Added to the data source's address. It may hold `${bizdate}`.")
        }
        Store::S3 => (
            "orders/${bizdate}/*.csv",
            "A key, a folder or a Delta table. It may hold `*`, `?` and `${bizdate}`.",
        ),
        Store::Uploads => {
            ("orders.csv", "An uploaded file's name. It may hold `*`, `?` and `${bizdate}`.")
        }
        Store::Folder => (
            "/data/orders/*.csv",
            "Inside a folder that the server allows. It may hold `*`, `?` and `${bizdate}`.",
        ),
    };
    let proposal = move || {
        if is_proposed.get() {
            let text = format!("Detected {}.", describe(&format.get()));
            return view! { <Notice tone=Tone::Accent glyph=Glyph::Sparkle text /> }.into_any();
        }
        view! {
            <Button
                small=true
                icon=Glyph::Sparkle
                disabled=Signal::derive(move || paths.get().is_empty())
                on:click=move |_| preview.propose()
            >
                "Detect the format"
            </Button>
        }
        .into_any()
    };
    let sheets = Memo::new(move |last: Option<&Vec<String>>| {
        preview
            .loader
            .with(|preview| preview.sheets.clone())
            .or_else(|| last.cloned())
            .unwrap_or_default()
    });
    view! {
        {upload}
        <ListField
            form
            label="File path"
            name="reader.paths"
            items=paths
            more="Add a path"
            placeholder
            help
            list=SUGGESTIONS
        />
        <datalist id=SUGGESTIONS>{suggestions}</datalist>
        <div class="wizard-section">
            <h3>"Format"</h3>
            {proposal}
        </div>
        <FormatFields format path="reader.format" sheets>
            <Checkbox
                checked=part(reader, |reader| &mut reader.allow_no_match)
                label="Go on if a path matches no file"
            />
        </FormatFields>
    }
}
