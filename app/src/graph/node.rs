//! One card on the canvas.

use headrace_api::{
    run::State,
    words::count,
    workflow::{Mode, NodeKind},
};
use leptos::{
    ev::{FocusEvent, MouseEvent},
    html,
    prelude::*,
};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::{
    Card, Intent, kind_glyph, kind_label,
    pointer::Grip,
    surface::{Placed, Surface},
};
use crate::ui::{Glyph, Icon, Menu, StateIcon, Tone};

pub(super) fn node_card(
    surface: Surface,
    name: String,
    placed: Signal<Placed>,
    menu: Option<Callback<String, AnyView>>,
) -> AnyView {
    let name = StoredValue::new(name);
    let card = Memo::new(move |_| placed.read().card.clone());
    let class = move || {
        let placed = placed.read();
        let state = match *placed {
            Placed { selected: true, .. } => " selected",
            Placed { dimmed: true, .. } => " dimmed",
            _ => "",
        };
        let is_main = placed.card.look.as_ref().is_some_and(|look| look.is_main);
        let path = if placed.card.is_on_path() == Some(true) { " on-path" } else { "" };
        format!("node{state}{}{path}", if is_main { " main" } else { "" })
    };
    let place = move || placed.with(|it| format!("left:{}px;top:{}px", it.at.x, it.at.y));
    let reveal = move |event: FocusEvent| {
        if event_target::<Element>(&event).matches(":focus-visible").unwrap_or_default() {
            surface.reveal(&name.get_value());
        }
    };
    let content = match card.read_untracked().href.is_some() {
        true => ghost(card),
        false => own(surface, name, card, placed, menu),
    };
    view! {
        <div
            class=class
            style=place
            data-node=name.get_value()
            data-state=move || card.read().state.map(State::as_str)
            on:focusin=reveal
        >
            {content}
        </div>
    }
    .into_any()
}

/// A link to a node of another workflow.
fn ghost(card: Memo<Card>) -> AnyView {
    let link = move || {
        let card = card.get();
        view! {
            <a class="node-face ghost" tabindex="-1" href=card.href.clone() title=card.name.clone()>
                <Icon glyph=Glyph::Workflow />
                <span class="node-name">{card.label()} <small>{card.table.clone()}</small></span>
                {card.state.map(|state| view! { <StateIcon state /> })}
            </a>
        }
    };
    link.into_any()
}

fn own(
    surface: Surface,
    name: StoredValue<String>,
    card: Memo<Card>,
    placed: Signal<Placed>,
    menu: Option<Callback<String, AnyView>>,
) -> AnyView {
    let button = NodeRef::<html::Button>::new();
    let open_menu = move || {
        let root = button.get().and_then(|button| button.parent_element());
        if let Some(Ok(Some(menu))) = root.map(|root| root.query_selector("[popover]")) {
            if !placed.read_untracked().selected {
                surface.select(vec![name.get_value()]);
            }
            _ = menu.unchecked_into::<HtmlElement>().show_popover();
        }
    };
    // Where this event comes with the button still down, its release would close the menu again.
    let context_menu = move |event: MouseEvent| {
        if menu.is_some() {
            event.prevent_default();
        }
        if event.buttons() == 0 {
            open_menu();
        }
    };
    let select = move |event: MouseEvent| match surface.is_click(&event) {
        true if event.shift_key() && surface.editable => surface.toggle(name.get_value()),
        true => surface.select(vec![name.get_value()]),
        false => {}
    };
    let port = surface.editable.then(|| {
        view! {
            <span
                class="node-port"
                title="Drag to the node that runs after this one, or to where a new one goes"
                on:pointerdown=move |event| surface.press(&event, Grip::Port(name.get_value()))
            ></span>
        }
    });
    // A menu is made only once its card is approached, which keeps a large graph quick to open.
    let approached = RwSignal::new(false);
    let approach = move || approached.maybe_update(|was| !std::mem::replace(was, true));
    let menu = move || {
        let items = menu.filter(|_| approached.get())?;
        let label = format!("Actions for {}", name.get_value());
        Some(untrack(|| view! { <Menu label>{items.run(name.get_value())}</Menu> }))
    };
    view! {
        <button
            node_ref=button
            type="button"
            class="node-face"
            tabindex=move || if placed.read().is_tab_stop { "0" } else { "-1" }
            aria-pressed=move || placed.read().selected.to_string()
            on:pointerenter=move |_| approach()
            on:focus=move |_| approach()
            on:pointerdown=move |event| surface.press(&event, Grip::Card(name.get_value()))
            on:click=select
            on:dblclick=move |_| surface.ask(Intent::Open(name.get_value()))
            on:contextmenu=context_menu
            on:auxclick=move |_| open_menu()
        >
            {move || face(card.get())}
        </button>
        {menu}
        {port}
    }
    .into_any()
}

fn face(card: Card) -> impl IntoView {
    let output = match (&card.table, card.kind) {
        (Some(table), _) => table.clone(),
        (None, NodeKind::Sync) => "No target yet".into(),
        (None, kind) => kind_label(kind).into(),
    };
    let share = card.progress.share_done().filter(|_| card.state == Some(State::Running));
    let tally = card.tally.map(|(succeeded, all)| format!("{succeeded}/{all}"));
    let glyph = card.look.as_ref().map_or(kind_glyph(card.kind), |look| look.glyph);
    let writes_table = card.table.is_some() && card.look.is_none();
    view! {
        <span class="node-line">
            <Icon glyph />
            <span class="node-name" title=card.label()>
                {card.label()}
            </span>
            {marks(&card)}
        </span>
        <span
            class="node-line node-detail"
            data-tone=card.state.map(|state| Tone::from(state).as_str())
            style=format!("--done:{:.0}%", share.unwrap_or_default() * 100.0)
        >
            {writes_table.then(|| view! { <Icon glyph=Glyph::Table /> })}
            <span class="node-output" title=output.clone()>
                {output.clone()}
            </span>
            <span class="node-rows">{tally.or(card.rows.map(|rows| count(rows, "row")))}</span>
        </span>
    }
}

/// A card's mode, findings, dirty rows and state.
pub(super) fn marks(card: &Card) -> AnyView {
    let mode = match card.mode {
        Mode::Normal => None,
        Mode::DryRun => Some((Glyph::Skipped, Tone::Neutral, "Dry run".to_owned())),
        Mode::Paused => Some((Glyph::Pause, Tone::Warn, "Paused".to_owned())),
    };
    let findings = card.findings.iter().map(|finding| finding.blocking).max().map(|blocking| {
        let lines: Vec<_> = card.findings.iter().map(|it| it.problem.message.as_str()).collect();
        (Glyph::Warning, if blocking { Tone::Fail } else { Tone::Warn }, lines.join("\n"))
    });
    let dirty = Some(card.progress.rows_dirty).filter(|rows| *rows > 0);
    let dirty = dirty.map(|rows| (Glyph::Warning, Tone::Warn, count(rows, "dirty row")));
    let mark = |(glyph, tone, text): (Glyph, Tone, String)| {
        view! {
            <span
                class="node-mark"
                role="img"
                data-tone=tone.as_str()
                aria-label=text.clone()
                title=text
            >
                <Icon glyph />
            </span>
        }
    };
    let marks = [mode, findings, dirty].into_iter().flatten().map(mark).collect_view();
    (marks, card.state.map(|state| view! { <StateIcon state /> })).into_any()
}
