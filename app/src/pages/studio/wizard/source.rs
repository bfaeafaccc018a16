//! The first step: what to read.

use headrace_api::{
    source::{ListSourceTables, Source, SourceKind},
    sync::{Compression, FileFormat, FileType, HttpFileReader, DatabaseReader, Reader, SyncJob},
};
use leptos::prelude::*;

use super::{Step, form::JobForm, preview::PreviewPane};
use crate::{
    client::use_load_if,
    ui::{Bound, Checkbox, Field, Fields, ProblemBox, Segmented, Select, TextInput},
};

#[component]
pub fn SourceStep(form: JobForm) -> impl IntoView {
    let kind = Memo::new(move |_| {
        form.job.with(|SyncJob { reader, .. }| (!reader.source().is_empty()).then(|| reader.kind()))
    });
    let fields = move || match kind.get() {
        Some(SourceKind::Mysql) => view! { <MysqlFields form /> }.into_any(),
        Some(SourceKind::HttpFile) => view! { <FileFields form /> }.into_any(),
        None => ().into_any(),
    };
    view! {
        <div class="wizard-split">
            <Fields problem=form.problem_signal(Step::Source)>
                <SourcePicker form />
                {fields}
            </Fields>
            <PreviewPane form />
        </div>
    }
}

/// Options that are their own labels. The current value is among them even if it is gone.
pub fn named_options(
    names: impl IntoIterator<Item = String>,
    current: String,
) -> Vec<(String, String)> {
    let mut names: Vec<String> = names.into_iter().collect();
    if !current.is_empty() && !names.contains(&current) {
        names.push(current);
    }
    names.into_iter().map(|name| (name.clone(), name)).collect()
}

#[component]
fn SourcePicker(form: JobForm) -> impl IntoView {
    let usable = Memo::new(move |_| {
        form.sources
            .get()
            .into_iter()
            .flatten()
            .filter(|source| source.dev.is_some())
            .collect::<Vec<_>>()
    });
    let find = move |name: &str| usable.read().iter().find(|source| source.name == name).cloned();
    // What was typed for the other kind of source comes back with it.
    let set_aside = StoredValue::new(None::<Reader>);
    let choose = move |Source { name, kind, .. }: Source, reader: &mut Reader| {
        if reader.kind() != kind {
            let other =
                set_aside.get_value().filter(|other| other.kind() == kind).unwrap_or(match kind {
                    SourceKind::Mysql => Reader::Mysql(DatabaseReader::default()),
                    SourceKind::HttpFile => Reader::HttpFile(HttpFileReader::default()),
                });
            set_aside.set_value(Some(std::mem::replace(reader, other)));
        }
        match reader {
            Reader::Mysql(reader) => reader.source = name,
            Reader::HttpFile(reader) => reader.source = name,
        }
    };
    let value = Bound::new(
        move || form.job.read().reader.source().to_owned(),
        move |name: String| {
            find(&name)
                .into_iter()
                .for_each(|source| form.change(|job| choose(source, &mut job.reader)))
        },
    );
    let options = Memo::new(move |_| {
        named_options(usable.get().into_iter().map(|source| source.name), value.get())
    });
    let help = Signal::derive(move || {
        let Source { kind, dev, .. } = find(&value.get())?;
        Some(format!("{} at `{}`", kind.label(), dev?.connection))
    });
    let has_none = move || form.sources.with(|_| usable.read().is_empty()) == Some(true);
    view! {
        <Field label="Data source" name="reader.source" help>
            <Select value options />
        </Field>
        <ProblemBox
            problem=Signal::derive(move || form.sources.problem())
            on_retry=move || form.sources.refetch()
        />
        <Show when=has_none>
            <p class="muted">
                "Development has no data source yet. "
                <a href=form.bench.workspace.href("sources")>"Add one"</a>
            </p>
        </Show>
    }
}

fn mysql(job: &mut SyncJob) -> Option<&mut DatabaseReader> {
    match &mut job.reader {
        Reader::Mysql(reader) => Some(reader),
        Reader::HttpFile(_) => None,
    }
}

#[component]
fn MysqlFields(form: JobForm) -> impl IntoView {
    let workspace = form.bench.workspace;
    let tables = use_load_if(move || {
        let source = mysql(&mut form.job.get()).filter(|_| form.bench.editable)?.source.clone();
        Some(ListSourceTables { workspace: workspace.name(), env: workspace.env(), source })
    });
    let (name, split_key) = (
        form.bind(|job| Some(&mut mysql(job)?.table)),
        form.bind(|job| Some(&mut mysql(job)?.split_key)),
    );
    let table = Bound::new(
        move || name.get(),
        move |table| {
            name.set(table);
            split_key.set(String::new());
        },
    );
    let names = Memo::new(move |_| named_options(tables.get().unwrap_or_default(), table.get()));
    let keys = Memo::new(move |_| {
        let columns = form.preview.columns.get().filter(|(kind, _)| *kind == SourceKind::Mysql);
        let columns = columns.map(|(_, columns)| columns).unwrap_or_default();
        let default = match columns.iter().find(|column| column.primary_key) {
            Some(key) => format!("Primary key ({})", key.name),
            None => "Primary key, if there is one".into(),
        };
        let names = named_options(columns.into_iter().map(|column| column.name), split_key.get());
        [(String::new(), default)].into_iter().chain(names).collect::<Vec<_>>()
    });
    let filter = form.bind(|job| Some(&mut mysql(job)?.filter));
    view! {
        <Field label="Table" name="reader.table">
            <Select value=table options=names />
        </Field>
        <ProblemBox
            problem=Signal::derive(move || tables.problem())
            on_retry=move || tables.refetch()
        />
        <Field
            label="Split key"
            name="reader.split_key"
            help="A large table is read in parallel by ranges of an indexed column, if the account may LOCK TABLES."
        >
            <Select value=split_key options=keys />
        </Field>
        <Field
            label="Filter"
            name="reader.filter"
            help="A SQL condition without `WHERE`. Leave it empty to read every row."
        >
            <TextInput value=filter mono=true placeholder="updated_at >= '${bizdate}'" />
        </Field>
    }
}

fn file(job: &mut SyncJob) -> Option<&mut HttpFileReader> {
    match &mut job.reader {
        Reader::HttpFile(reader) => Some(reader),
        Reader::Mysql(_) => None,
    }
}

fn format(job: &mut SyncJob) -> Option<&mut FileFormat> {
    Some(&mut file(job)?.format)
}

pub fn file_type_label(file_type: FileType) -> &'static str {
    match file_type {
        FileType::Csv => "CSV",
        FileType::Text => "Plain text",
        FileType::Lines => "Whole lines",
    }
}

#[component]
fn FileFields(form: JobForm) -> impl IntoView {
    let path = form.bind(|job| Some(&mut file(job)?.path));
    let file_type = form.bind(|job| Some(&mut format(job)?.file_type));
    let file_types: Vec<_> =
        FileType::ALL.iter().map(|&kind| (kind, file_type_label(kind).to_owned())).collect();
    let type_help = Signal::derive(move || match file_type.get() {
        FileType::Csv => "Split at the delimiter, except inside double quotes.".to_owned(),
        FileType::Text => "Split at every delimiter. Quotes are ordinary characters.".to_owned(),
        FileType::Lines => "Each line is one field.".to_owned(),
    });
    let delimiter = form.bind(|job| Some(&mut format(job)?.delimiter));
    let encoding = form.bind(|job| Some(&mut format(job)?.encoding));
    let compression = form.bind(|job| Some(&mut format(job)?.compression));
    let compressions: Vec<_> =
        Compression::ALL.iter().map(|&kind| (kind, kind.to_string())).collect();
    let null_text = form.bind(|job| Some(&mut format(job)?.null_text));
    let null_text = Bound::new(
        move || null_text.get().unwrap_or_default(),
        move |text: String| null_text.set(Some(text).filter(|text| !text.is_empty())),
    );
    let skip_header = form.bind(|job| Some(&mut format(job)?.skip_header));
    let is_unsplit = Signal::derive(move || file_type.get() == FileType::Lines);
    view! {
        <Field
            label="File path"
            name="reader.path"
            help="Added to the data source's address. It may hold `${bizdate}`."
        >
            <TextInput value=path mono=true placeholder="/exports/users.csv" />
        </Field>
        <Field label="File type" name="reader.format.file_type" help=type_help>
            <Segmented label="File type" value=file_type options=file_types />
        </Field>
        <div class="wizard-pair">
            <Field
                label="Delimiter"
                name="reader.format.delimiter"
                help="Such as `|`, `\\t` or `##`."
            >
                <TextInput value=delimiter mono=true disabled=is_unsplit />
            </Field>
            <Field label="Encoding" name="reader.format.encoding" help="Such as `GBK`.">
                <TextInput value=encoding mono=true />
            </Field>
            <Field label="Compression" name="reader.format.compression">
                <Select value=compression options=compressions />
            </Field>
            <Field label="Text for NULL" name="reader.format.null_text">
                <TextInput value=null_text mono=true placeholder="none" />
            </Field>
        </div>
        <Checkbox checked=skip_header label="Skip the header line" />
    }
}
