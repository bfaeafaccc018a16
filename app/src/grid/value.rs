//! The whole value of the cell that has the focus, beside the grid.

use headrace_api::{
    query::{ResultColumn, ValueKind},
    words::{count, grouped},
};
use leptos::{ev::KeyboardEvent, prelude::*};

use super::state::Grid;
use crate::ui::{CopyButton, Glyph, IconButton};

#[component]
pub fn ValuePanel(grid: Grid) -> impl IntoView {
    let cell = Memo::new(move |_| grid.selection.get().focus);
    // The outer `None` is a row that has not arrived.
    let value = Memo::new(move |_| {
        let cell = cell.get();
        grid.has_row(cell.row).then(|| grid.with_value(cell, |value| value.map(str::to_owned)))
    });
    let text = Signal::derive(move || value.get().flatten().unwrap_or_default());
    let column = move || grid.column(cell.get().column);
    let facts = move || {
        let length = match &*value.read() {
            None => "Loading…".into(),
            Some(None) => "NULL".into(),
            Some(Some(text)) => count(text.chars().count() as u64, "character"),
        };
        let (row, column) = (grouped(cell.get().row as u64 + 1), column());
        let mark = if column.masked { "masked " } else { "" };
        format!("Row {row} · {mark}{} · {length}", column.type_name)
    };
    let shown = move || match column() {
        ResultColumn { kind: ValueKind::Nested, .. } => indented(&text.read()),
        _ => text.get(),
    };
    let close = move || {
        grid.shows_value.set(false);
        _ = grid.element.get().map(|element| element.focus());
    };
    let escape = move |event: KeyboardEvent| {
        if event.key() == "Escape" {
            close();
        }
    };
    view! {
        <div class="grid-value" role="group" aria-label="Value" on:keydown=escape>
            <div class="row">
                <strong class="truncate spacer">{move || column().name}</strong>
                <CopyButton text label="Copy value" />
                <IconButton
                    icon=Glyph::X
                    label="Close value"
                    small=true
                    on:click=move |_| close()
                />
            </div>
            <p class="caption truncate">{facts}</p>
            <pre tabindex="0">{shown}</pre>
        </div>
    }
    .into_any()
}

/// JSON with a line for each member. It is not parsed, so numbers keep every digit.
fn indented(json: &str) -> String {
    let (mut text, mut depth, mut in_string) = (String::new(), 0_usize, false);
    let mut characters = json.chars().peekable();
    let new_line = |text: &mut String, depth: usize| *text += &format!("\n{}", "  ".repeat(depth));
    while let Some(c) = characters.next() {
        if !in_string && matches!(c, ']' | '}') {
            depth = depth.saturating_sub(1);
            new_line(&mut text, depth);
        }
        text.push(c);
        match c {
            '"' => in_string = !in_string,
            '\\' if in_string => text.extend(characters.next()),
            _ if in_string => {}
            '[' | '{' if matches!(characters.peek(), Some(']' | '}')) => {
                text.extend(characters.next());
            }
            '[' | '{' => {
                depth += 1;
                new_line(&mut text, depth);
            }
            ',' => new_line(&mut text, depth),
            ':' => text.push(' '),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_leaves_strings_and_digits_alone() {
        assert_eq!(
            indented(r#"{"a\",[":[9007199254740993,0.10],"b":{}}"#),
            "{\n  \"a\\\",[\": [\n    9007199254740993,\n    0.10\n  ],\n  \"b\": {}\n}"
        );
    }
}
