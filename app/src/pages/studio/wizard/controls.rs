//! The controls that several of the wizard's forms are made of.

use leptos::prelude::*;

use super::{Step, form::JobForm};
use crate::ui::{Bound, Button, Field, Glyph, IconButton, TextArea, TextInput, Variant};

/// One part of a bound value.
pub fn part<W, T>(whole: Bound<W>, part: fn(&mut W) -> &mut T) -> Bound<T>
where
    W: Clone + Send + Sync,
    T: Clone + Send + Sync,
{
    whole.field(part)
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
