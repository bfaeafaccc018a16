//! One step in the list.

use leptos::prelude::*;

use super::{Editor, edits::Edit, fields::step_fields, words};
use crate::ui::{Glyph, Icon, IconButton, Prose};

/// Drawn anew when a step of another kind comes to this position.
#[component]
pub(super) fn StepCard(editor: Editor, at: usize) -> impl IntoView {
    let Some(first) = editor.job.read_untracked().steps.get(at).cloned() else {
        return ().into_any();
    };
    let ((label, glyph), number) = (words::kind(&first), at + 1);
    let columns = Memo::new(move |_| editor.columns_before(at));
    let sentence = move || {
        let text = words::sentence(editor.job.read().steps.get(at)?, &columns.read())?;
        Some(view! {
            <p>
                <Prose text />
            </p>
        })
    };
    let fields = step_fields(editor, at, &first, columns);
    let body = match first.column_index() {
        None => fields,
        Some(_) => view! {
            {sentence}
            <details class="advanced">
                <summary>"Edit"</summary>
                <div class="stack">{fields}</div>
            </details>
        }
        .into_any(),
    };
    let raise = move |_| {
        editor.focus(at - 1, ".raise, .remove");
        editor.edit(Edit::Lower(at - 1));
    };
    let lower = move |_| {
        editor.focus(at + 1, ".lower, .remove");
        editor.edit(Edit::Lower(at));
    };
    view! {
        <li class="step-card" aria-label=format!("Step {number}")>
            <header>
                <span class="step-number">{number}</span>
                <Icon glyph />
                <h3>{label}</h3>
                <IconButton
                    icon=Glyph::ArrowUp
                    label="Move up"
                    small=true
                    class:raise=true
                    disabled=at == 0
                    on:click=raise
                />
                <IconButton
                    icon=Glyph::ArrowDown
                    label="Move down"
                    small=true
                    class:lower=true
                    disabled=Signal::derive(move || number >= editor.job.read().steps.len())
                    on:click=lower
                />
                <IconButton
                    icon=Glyph::Trash
                    label="Remove"
                    small=true
                    class:remove=true
                    on:click=move |_| editor.edit(Edit::Remove(at))
                />
            </header>
            <div class="step-fields">{body}</div>
        </li>
    }
    .into_any()
}
