//! Choosing where rows are read or written.

use std::mem::{discriminant, replace};

use headrace_api::{
    source::{ListSourceTables, SourceKind},
    sync::Store,
};
use leptos::prelude::*;

use super::{form::JobForm, words::named_options};
use crate::{
    client::{Loader, use_load_if},
    ui::{Bound, Field, ProblemBox, Select},
};

/// Where rows are read or written.
#[derive(Clone, PartialEq)]
pub enum Place {
    Source(String, SourceKind),
    Warehouse,
    Uploads,
    Folder,
    Stream,
}

impl Place {
    pub fn source_name(&self) -> String {
        if let Self::Source(name, _) = self { name.clone() } else { String::new() }
    }

    /// For a place that holds files.
    pub fn store(&self) -> Store {
        match self {
            Self::Source(_, SourceKind::S3) => Store::S3,
            Self::Uploads => Store::Uploads,
            Self::Folder => Store::Folder,
            _ => Store::Http,
        }
    }
}

/// Makes a reader or a target the kind that `blank` is. What was typed for it before comes back.
pub fn switch_kind<T>(current: &mut T, blank: T, set_aside: &mut Vec<T>) {
    if discriminant(&blank) != discriminant(current) {
        let known = set_aside.iter().position(|other| discriminant(other) == discriminant(&blank));
        let next = known.map_or(blank, |at| set_aside.swap_remove(at));
        set_aside.push(replace(current, next));
    }
}

/// Offers development's data sources of the kinds that `takes`, and then `others`. The current
/// place is among them even if it is gone.
#[component]
pub fn PlaceField(
    form: JobForm,
    label: &'static str,
    name: &'static str,
    value: Bound<Option<Place>>,
    takes: fn(SourceKind) -> bool,
    others: &'static [Place],
) -> impl IntoView {
    let usable = Memo::new(move |_| {
        let sources = form.sources.get().into_iter().flatten();
        sources.filter(|source| source.dev.is_some() && takes(source.kind)).collect::<Vec<_>>()
    });
    let options = Memo::new(move |_| {
        let sources =
            usable.get().into_iter().map(|source| Place::Source(source.name, source.kind));
        let mut places: Vec<_> = sources.chain(others.iter().cloned()).collect();
        places.extend(value.get().filter(|current| !places.contains(current)));
        let option = |place: Place| {
            let label = match &place {
                Place::Source(name, _) => name,
                Place::Warehouse => "The warehouse",
                Place::Uploads => "Uploaded files",
                Place::Folder => "A folder on the server",
                Place::Stream => "Stream, for trials",
            };
            (Some(place.clone()), label.to_owned())
        };
        places.into_iter().map(option).collect::<Vec<_>>()
    });
    let help = Signal::derive(move || {
        let Place::Source(name, _) = value.get()? else { return None };
        let saved = usable.get().into_iter().find(|source| source.name == name)?.dev?;
        Some(format!("{} · `{}`", saved.connection.kind_name(), saved.connection))
    });
    let has_none = move || {
        value.get().is_none() && form.sources.with(|_| usable.read().is_empty()) == Some(true)
    };
    view! {
        <Field label name help>
            <Select value options />
        </Field>
        <ProblemBox
            problem=Signal::derive(move || form.sources.problem())
            on_retry=move || form.sources.refetch()
        />
        <Show when=has_none>
            <p class="muted">
                "To read a database or a bucket, "
                <a href=form.bench.workspace.href("sources")>"add a data source"</a> "."
            </p>
        </Show>
    }
    .into_any()
}

/// A data source's tables, or a bucket's first files.
pub fn use_source_tables(form: JobForm, source: Signal<Option<String>>) -> Loader<Vec<String>> {
    let workspace = form.bench.workspace;
    use_load_if(move || {
        let source = source.get().filter(|name| form.bench.editable && !name.is_empty())?;
        Some(ListSourceTables {
            workspace: workspace.name(),
            env: workspace.env(),
            source,
            group: form.group.get(),
        })
    })
}

/// Chooses one of a data source's tables.
#[component]
pub fn TableField(
    form: JobForm,
    label: &'static str,
    name: &'static str,
    source: Bound<String>,
    value: Bound<String>,
) -> impl IntoView {
    let tables = use_source_tables(form, Signal::derive(move || Some(source.get())));
    let options = Memo::new(move |_| named_options(tables.get().unwrap_or_default(), value.get()));
    view! {
        <Field label name>
            <Select value options />
        </Field>
        <ProblemBox
            problem=Signal::derive(move || tables.problem())
            on_retry=move || tables.refetch()
        />
    }
    .into_any()
}
