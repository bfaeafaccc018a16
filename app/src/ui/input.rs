//! Native controls, each bound to a value. Outside a `Field`, give them `attr:aria-label`.

use leptos::{html, prelude::*};

use super::{Bound, form::FieldContext, markup::escaped};
use crate::client::is_hydrating;

/// Keeps a control showing `value`. What was entered before hydration wins over the first value.
fn mirror<T: Clone + PartialEq + Send + Sync>(
    value: Bound<T>,
    read: impl Fn() -> Option<T> + 'static,
    write: impl Fn(&T) + 'static,
) {
    let from_server = is_hydrating().then(|| value.get_untracked());
    Effect::new(move |previous: Option<()>| {
        let wanted = value.get();
        match read().filter(|shown| *shown != wanted) {
            Some(shown) if previous.is_none() && from_server.as_ref() == Some(&wanted) => {
                untrack(|| value.set(shown));
            }
            Some(_) => write(&wanted),
            None => {}
        }
    });
}

#[component(transparent)]
pub fn TextInput(
    #[prop(into)] value: Bound<String>,
    /// The input's `type`.
    #[prop(default = "text")]
    kind: &'static str,
    #[prop(optional, into)] placeholder: MaybeProp<String>,
    #[prop(default = "off")] autocomplete: &'static str,
    /// For names, paths and code.
    #[prop(optional)]
    mono: bool,
    #[prop(optional)] autofocus: bool,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    let FieldContext { id, note_id, invalid } = use_context().unwrap_or_default();
    let input = NodeRef::<html::Input>::new();
    mirror(
        value,
        move || input.get().map(|input| input.value()),
        move |text| _ = input.get().map(|input| input.set_value(text)),
    );
    if autofocus && !is_hydrating() {
        Effect::new(move || _ = input.get().map(|input| input.focus()));
    }
    view! {
        <input
            node_ref=input
            id=id
            type=kind
            class="input"
            class:mono=mono
            value=value.get_untracked()
            placeholder=move || placeholder.get()
            autocomplete=autocomplete
            autocapitalize="off"
            spellcheck="false"
            autofocus=autofocus
            disabled=disabled
            aria-describedby=note_id
            aria-invalid=move || invalid.get().then_some("true")
            on:input=move |event| value.set(event_target_value(&event))
        />
    }
}

#[component(transparent)]
pub fn TextArea(
    #[prop(into)] value: Bound<String>,
    #[prop(default = 3)] rows: u32,
    #[prop(optional, into)] placeholder: MaybeProp<String>,
    #[prop(optional)] mono: bool,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    let FieldContext { id, note_id, invalid } = use_context().unwrap_or_default();
    let area = NodeRef::<html::Textarea>::new();
    mirror(
        value,
        move || area.get().map(|area| area.value()),
        move |text| _ = area.get().map(|area| area.set_value(text)),
    );
    // HTML drops a textarea's first line break.
    let markup = format!("\n{}", escaped(&value.get_untracked()));
    view! {
        <textarea
            node_ref=area
            id=id
            class="input"
            class:mono=mono
            rows=rows
            placeholder=move || placeholder.get()
            spellcheck=if mono { "false" } else { "true" }
            disabled=disabled
            aria-describedby=note_id
            aria-invalid=move || invalid.get().then_some("true")
            on:input=move |event| value.set(event_target_value(&event))
            inner_html=markup
        />
    }
}

#[component(transparent)]
pub fn Select<T: Clone + PartialEq + Send + Sync + 'static>(
    #[prop(into)] value: Bound<T>,
    /// Each value with its label.
    #[prop(into)]
    options: Signal<Vec<(T, String)>>,
    /// Shown while the value is none of the options.
    #[prop(default = "Choose…")]
    placeholder: &'static str,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    let FieldContext { id, note_id, invalid } = use_context().unwrap_or_default();
    let select = NodeRef::<html::Select>::new();
    // The placeholder is option 0.
    let position = Memo::new(move |_| {
        let value = value.get();
        options.read().iter().position(|(option, _)| *option == value).map_or(0, |at| at + 1)
    });
    let chosen = Bound::new(
        move || position.get(),
        move |position: usize| {
            let option = position.checked_sub(1).and_then(|at| options.get().into_iter().nth(at));
            if let Some((option, _)) = option {
                value.set(option);
            }
        },
    );
    let shown = move || usize::try_from(select.get()?.selected_index()).ok();
    mirror(chosen, shown, move |at| _ = select.get().map(|s| s.set_selected_index(*at as i32)));
    let items = move || {
        let item = |(at, (_, label)): (usize, (T, String))| {
            view! { <option selected=move || position.get() == at + 1>{label}</option> }
        };
        options.get().into_iter().enumerate().map(item).collect_view()
    };
    view! {
        <select
            node_ref=select
            id=id
            class="input"
            disabled=disabled
            aria-describedby=note_id
            aria-invalid=move || invalid.get().then_some("true")
            on:change=move |_| chosen.set(shown().unwrap_or_default())
        >
            <option disabled hidden selected=move || position.get() == 0>
                {placeholder}
            </option>
            {items}
        </select>
    }
}

#[component]
pub fn Checkbox(
    #[prop(into)] checked: Bound<bool>,
    #[prop(into)] label: Signal<String>,
    #[prop(optional, into)] help: MaybeProp<String>,
    #[prop(optional)] hide_label: bool,
    #[prop(optional, into)] disabled: Signal<bool>,
) -> impl IntoView {
    let input = NodeRef::<html::Input>::new();
    mirror(
        checked,
        move || input.get().map(|input| input.checked()),
        move |checked| _ = input.get().map(|input| input.set_checked(*checked)),
    );
    view! {
        <div class="checkbox">
            <label>
                <input
                    node_ref=input
                    type="checkbox"
                    checked=checked.get_untracked()
                    disabled=disabled
                    on:change=move |event| checked.set(event_target_checked(&event))
                />
                <span class:visually-hidden=hide_label>{label}</span>
            </label>
            {move || help.get().map(|help| view! { <p>{help}</p> })}
        </div>
    }
}
