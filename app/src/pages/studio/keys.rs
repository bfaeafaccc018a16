//! The keys that work anywhere in Studio, the clipboard, and the list of all shortcuts.

use headrace_api::{
    Problem, Result,
    workflow::{MAX_NODES, Node},
};
use leptos::{ev, prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, DataTransfer, Event, HtmlElement, KeyboardEvent};

use super::{dialogs::Prompt, draft::Way, panels::flip, workbench::Bench};
use crate::ui::{Bound, Checkbox, Dialog};

const IN_STUDIO: &[(&str, &str)] = &[
    ("Run the selected nodes, or all", "Mod Enter"),
    ("Save now", "Mod S"),
    ("Undo", "Mod Z"),
    ("Redo", "Mod Shift Z"),
    ("Rename the node", "F2"),
    ("Fold the tree", "Mod B"),
    ("Fold the log", "Mod J"),
    ("Filter the tree", "/"),
    ("Show this list", "?"),
];

const ON_CANVAS: &[(&str, &str)] = &[
    ("Go to another card", "Arrows"),
    ("Select it", "Space"),
    ("Add it to the selection", "Shift Space"),
    ("Select all", "Mod A"),
    ("Select none", "Esc"),
    ("Open its code or its wizard", "Enter"),
    ("Open its menu", "Shift F10"),
    ("Add a node after it", "N"),
    ("Connect it to another", "C"),
    ("Move", "Shift Arrows"),
    ("Copy, cut, paste", "Mod C X V"),
    ("Duplicate", "Mod D"),
    ("Delete", "Delete"),
    ("Zoom in, out, to fit", "+ - 0"),
    ("Tidy", "T"),
];

fn find(selector: &str) -> Option<HtmlElement> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

pub fn listen(bench: Bench) {
    Effect::new(move || {
        let listeners = [
            window_event_listener(ev::keydown, move |event| {
                if untrack(|| press(bench, &event)).is_some() {
                    event.prevent_default();
                }
            }),
            window_event_listener_untyped("copy", move |event| _ = copy(bench, &event)),
            window_event_listener_untyped("cut", move |event| _ = cut(bench, &event)),
            window_event_listener_untyped("paste", move |event| _ = paste(bench, &event)),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
    });
}

/// Gives nothing for a key that means nothing here.
fn press(bench: Bench, event: &KeyboardEvent) -> Option<()> {
    // A browser that fills in a form sends an event of this name without a key.
    let key = event.dyn_ref::<KeyboardEvent>()?.key().to_lowercase();
    if event.default_prevented() || event.alt_key() || find("dialog[open]").is_some() {
        return None;
    }
    let is_typing = find(":is(input, textarea, select, [contenteditable]):focus").is_some();
    let (may_edit, panels) = (bench.editable && !is_typing, bench.panels);
    let is_plain_on = !is_typing && !panels.plain_keys_off.get();
    match (event.ctrl_key() || event.meta_key(), key.as_str()) {
        (true, "enter") if bench.editable => bench.start(bench.selection()),
        (true, "s") => {
            let saving = bench.draft.save(None);
            spawn_local(async { _ = saving.await });
        }
        (true, "z") if may_edit => {
            bench.travel(if event.shift_key() { Way::Redo } else { Way::Undo })
        }
        (true, "y") if may_edit => bench.travel(Way::Redo),
        (true, "b") => flip(panels.tree.folded),
        (true, "j") => flip(panels.log_folded),
        (false, "f2") if may_edit => {
            bench.prompt.set(Some(Prompt::RenameNode(bench.selected.get()?)))
        }
        (false, "?") if is_plain_on => bench.prompt.set(Some(Prompt::Shortcuts)),
        (false, "/") if is_plain_on => {
            panels.tree.folded.set(false);
            request_animation_frame(|| _ = find(".tree input").map(|filter| filter.focus()));
        }
        _ => return None,
    }
    Some(())
}

fn canvas_clipboard(event: &Event) -> Option<DataTransfer> {
    find(".graph:focus-within")?;
    event.unchecked_ref::<ClipboardEvent>().clipboard_data()
}

/// Nodes travel as JSON, so they can be pasted into another workflow or workspace.
fn copy(bench: Bench, event: &Event) -> Option<Vec<String>> {
    let names = Some(bench.selection()).filter(|names| !names.is_empty())?;
    let json = serde_json::to_string_pretty(&bench.nodes_named(&names)).ok()?;
    canvas_clipboard(event)?.set_data("text/plain", &json).ok()?;
    event.prevent_default();
    Some(names)
}

fn cut(bench: Bench, event: &Event) -> Option<()> {
    let names = copy(bench, event).filter(|_| bench.editable)?;
    _ = find(".graph")?.focus();
    bench.delete(names);
    Some(())
}

fn paste(bench: Bench, event: &Event) -> Option<()> {
    let text = canvas_clipboard(event).filter(|_| bench.editable)?.get_data("text/plain").ok()?;
    match nodes_in(&text) {
        Ok(nodes) => bench.paste(nodes),
        Err(problem) => bench.refusal.set(Some(problem)),
    }
    Some(())
}

fn nodes_in(text: &str) -> Result<Vec<Node>> {
    let nodes = serde_json::from_str::<Vec<Node>>(text).ok().filter(|it| it.len() <= MAX_NODES);
    let nodes = nodes.ok_or_else(|| {
        Problem::invalid("The clipboard doesn't hold a workflow's nodes.")
            .fix("Copy some from a canvas first.")
    })?;
    nodes.iter().try_for_each(|node| node.settings.check())?;
    Ok(nodes)
}

#[component]
pub fn ShortcutsDialog(bench: Bench, on_close: Callback<()>) -> impl IntoView {
    let row = |&(action, keys): &(&'static str, &'static str)| {
        view! {
            <div>
                <dt>{action}</dt>
                <dd>{keys.split(' ').map(|key| view! { <kbd>{key}</kbd> }).collect_view()}</dd>
            </div>
        }
    };
    let list = move |title: &'static str, keys: &'static [(&'static str, &'static str)]| {
        view! {
            <section>
                <h3>{title}</h3>
                <dl>{keys.iter().map(row).collect_view()}</dl>
            </section>
        }
    };
    let off = bench.panels.plain_keys_off;
    let on = Bound::new(move || !off.get(), move |on: bool| off.set(!on));
    view! {
        <Dialog title="Keyboard shortcuts" wide=true on_close>
            <div class="shortcuts">
                {list("In Studio", IN_STUDIO)} {list("On the canvas", ON_CANVAS)}
            </div>
            <p class="caption">"Mod is Ctrl, or Cmd on a Mac."</p>
            <Checkbox checked=on label="Use / and ? as shortcuts" />
        </Dialog>
    }
}
