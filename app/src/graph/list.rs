//! The graph as a table, in running order.

use leptos::prelude::*;

use super::{Card, Intent, Keyed, kind_glyph, node::marks, surface::Surface};
use crate::ui::{Glyph, Icon};

#[component]
pub(super) fn NodeList(surface: Surface) -> impl IntoView {
    let rows = Keyed::follow(move || {
        let (cards, selection) = (surface.cards.read(), surface.selection.read());
        let order = surface.scene.read().links.columns().concat();
        let row =
            |at: usize| (cards[at].name.clone(), (cards[at].clone(), selection.contains(&at)));
        order.into_iter().map(row).collect()
    });
    view! {
        <div class="graph-list" on:keydown=leave_arrows_to_scroll>
            <table class="list" aria-label="Nodes in running order">
                <thead>
                    <tr>
                        <th>"Node"</th>
                        <th>"Output"</th>
                        <th>"Parents"</th>
                        <th>"Status"</th>
                    </tr>
                </thead>
                <tbody>{rows.view(move |name, shown| row(surface, name, shown))}</tbody>
            </table>
        </div>
    }
}

pub(super) fn own_list(list: &ViewFn) -> AnyView {
    let list = untrack(|| list.run());
    view! {
        <div class="graph-list" tabindex="0" on:keydown=leave_arrows_to_scroll>
            {list}
        </div>
    }
    .into_any()
}

fn leave_arrows_to_scroll(event: leptos::ev::KeyboardEvent) {
    if event.key().starts_with("Arrow") {
        event.stop_propagation();
    }
}

fn row(surface: Surface, name: String, shown: Signal<(Card, bool)>) -> AnyView {
    let (name, first) = (StoredValue::new(name), shown.get_untracked().0);
    let link = match first.href.clone() {
        Some(href) => view! {
            <a href=href>
                <Icon glyph=Glyph::Workflow />
                {first.name}
            </a>
        }
        .into_any(),
        None => view! {
            <button
                type="button"
                aria-pressed=move || shown.read().1.to_string()
                on:click=move |_| surface.select(vec![name.get_value()])
                on:dblclick=move |_| surface.ask(Intent::Open(name.get_value()))
            >
                <Icon glyph=Signal::derive(move || kind_glyph(shown.read().0.kind)) />
                {first.label()}
            </button>
        }
        .into_any(),
    };
    let output = move || shown.with(|(card, _)| card.table.clone().filter(|_| card.href.is_none()));
    let parents = move || {
        let card = &shown.read().0;
        let note = |parent| if card.inferred.contains(parent) { " (inferred)" } else { "" };
        card.after.iter().map(|it| format!("{it}{}", note(it))).collect::<Vec<_>>().join(", ")
    };
    view! {
        <tr class:selected=move || shown.read().1 data-node=name.get_value()>
            <td>{link}</td>
            <td>{output}</td>
            <td>{parents}</td>
            <td>
                <span class="row">{move || marks(&shown.read().0)}</span>
            </td>
        </tr>
    }
    .into_any()
}
