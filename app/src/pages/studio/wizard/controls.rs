//! The controls that several of the wizard's forms are made of.

use std::mem::{discriminant, replace};

use headrace_api::{
    source::{ListSourceTables, Source, SourceKind},
    sync::Store,
};
use leptos::prelude::*;

use super::{Step, form::JobForm, words::named_options};
use crate::{
    client::{Loader, use_load_if},
    ui::{
        Bound, Button, Field, Glyph, Icon, IconButton, ProblemBox, Prose, Select, TextArea,
        TextInput, Tone, Variant,
    },
};

/// One part of a bound value.
pub fn part<W, T>(whole: Bound<W>, part: fn(&mut W) -> &mut T) -> Bound<T>
where
    W: Clone + Send + Sync,
    T: Clone + Send + Sync,
{
    Bound::new(
        move || part(&mut whole.get()).clone(),
        move |value| {
            let mut changed = whole.get_untracked();
            *part(&mut changed) = value;
            whole.set(changed);
        },
    )
}

/// A value that is edited as text. What `read` refuses stays in the control, and changes nothing.
pub fn as_text<T: Clone + PartialEq + Send + Sync>(
    value: Bound<T>,
    write: fn(T) -> String,
    read: fn(&str) -> Option<T>,
) -> Bound<String> {
    // The text, and the value that it was typed for.
    let typed = RwSignal::new(None::<(String, T)>);
    Bound::new(
        move || match (typed.get(), value.get()) {
            (Some((text, then)), now) if then == now => text,
            (_, now) => write(now),
        },
        move |text: String| {
            read(&text).into_iter().for_each(|new| value.set(new));
            typed.set(Some((text, value.get_untracked())));
        },
    )
}

/// Names with commas between them.
pub fn as_names(names: Bound<Vec<String>>) -> Bound<String> {
    let read = |text: &str| {
        Some(
            text.split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
        )
    };
    as_text(names, |names| names.join(", "), read)
}

/// A labelled line of names, paths or code.
#[component]
pub fn TextField(
    label: &'static str,
    #[prop(into)] name: String,
    value: Bound<String>,
    #[prop(optional)] placeholder: &'static str,
    #[prop(optional, into)] help: MaybeProp<String>,
) -> impl IntoView {
    view! {
        <Field label name help>
            <TextInput value mono=true placeholder />
        </Field>
    }
    .into_any()
}

/// A control for each item of a list, which holds no blank ones.
#[component]
pub fn ListField(
    form: JobForm,
    label: &'static str,
    name: &'static str,
    items: Bound<Vec<String>>,
    /// The text of the button that adds one.
    more: &'static str,
    #[prop(optional)] placeholder: &'static str,
    #[prop(into)] help: String,
    /// The id of a `<datalist>`.
    #[prop(optional)]
    list: Option<&'static str>,
    /// Whether an item may have several lines.
    #[prop(optional)]
    tall: bool,
) -> impl IntoView {
    let filled = |rows: &[String]| -> Vec<String> {
        rows.iter().filter(|row| !row.trim().is_empty()).cloned().collect()
    };
    let typed = RwSignal::new(Vec::new());
    let rows = Memo::new(move |_| {
        let (typed, items) = (typed.get(), items.get());
        let mut rows = if filled(&typed) == items { typed } else { items };
        rows.resize(rows.len().max(1), String::new());
        rows
    });
    let edit = move |edit: &dyn Fn(&mut Vec<String>)| {
        let mut edited = rows.get_untracked();
        edit(&mut edited);
        items.set(filled(&edited));
        typed.set(edited);
    };
    let problem = Step::with_field(name).map(|step| form.problem_signal(step));
    let help = StoredValue::new(help);
    let row = move |at: usize| {
        let value = Bound::new(
            move || rows.read().get(at).cloned().unwrap_or_default(),
            move |text: String| edit(&|rows| rows[at].clone_from(&text)),
        );
        // A problem with the whole list shows at its first item.
        let path = Signal::derive(move || {
            let field = problem.and_then(|problem| problem.get()?.field);
            Some(if at == 0 && field.as_deref() == Some(name) {
                name.into()
            } else {
                format!("{name}.{at}")
            })
        });
        let label = if at == 0 { label.to_owned() } else { format!("{label} {}", at + 1) };
        let remove = format!("Remove {}", label.to_lowercase());
        let help = Signal::derive(move || (at + 1 == rows.read().len()).then(|| help.get_value()));
        view! {
            <Field label name=path help hide_label=at != 0>
                <div class="list-item">
                    {if tall {
                        view! { <TextArea value mono=true rows=2 placeholder /> }.into_any()
                    } else {
                        view! { <TextInput value mono=true placeholder attr:list=list /> }
                            .into_any()
                    }}
                    <IconButton
                        icon=Glyph::X
                        label=remove
                        attr:hidden=move || rows.read().len() == 1
                        on:click=move |_| edit(&|rows| _ = rows.remove(at))
                    />
                </div>
            </Field>
        }
    };
    view! {
        <div class="list-field">
            <For each=move || 0..rows.read().len() key=|at| *at children=row />
            <Button
                small=true
                variant=Variant::Ghost
                icon=Glyph::Plus
                attr:hidden=move || rows.read().last().is_none_or(|row| row.trim().is_empty())
                on:click=move |_| edit(&|rows| rows.push(String::new()))
            >
                {more}
            </Button>
        </div>
    }
    .into_any()
}

/// Rare settings, which start out folded unless one of them is set.
#[component]
pub fn Advanced(
    #[prop(default = "More settings")] title: &'static str,
    is_set: bool,
    children: Children,
) -> impl IntoView {
    view! {
        <details class="advanced" open=is_set>
            <summary>{title}</summary>
            <div class="stack">{children()}</div>
        </details>
    }
}

#[component]
pub fn Notice(tone: Tone, glyph: Glyph, #[prop(into)] text: String) -> impl IntoView {
    view! {
        <div class="notice" data-tone=tone.as_str() role="status">
            <Icon glyph />
            <p>
                <Prose text />
            </p>
        </div>
    }
}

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
        let Source { kind, dev, .. } =
            usable.get().into_iter().find(|source| source.name == name)?;
        Some(format!("{} at `{}`", kind.label(), dev?.connection))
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
        Some(ListSourceTables { workspace: workspace.name(), env: workspace.env(), source })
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
