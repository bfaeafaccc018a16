//! A shell or Python node's arguments.

use leptos::prelude::*;

use super::node::NodeForm;
use crate::ui::{Bound, Field, TextArea};

#[component]
pub fn Arguments(form: NodeForm) -> impl IntoView {
    let args = form.bind(|it| &mut it.args);
    // A line that has only been begun is no argument yet, but has to stay in the field.
    let typed = RwSignal::new(String::new());
    let lines = |text: &str| Vec::from_iter(text.trim_end_matches('\n').lines().map(String::from));
    let value = Bound::new(
        move || {
            if lines(&typed.read()) == args.get() { typed.get() } else { args.get().join("\n") }
        },
        move |text: String| {
            args.set(lines(&text));
            typed.set(text);
        },
    );
    view! {
        <Field label="Arguments" help="One on each line. `${name}` stands for a parameter's value.">
            <TextArea value rows=2 mono=true placeholder="${bizdate}" />
        </Field>
    }
    .into_any()
}
