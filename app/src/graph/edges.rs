//! The lines between cards.

use headrace_api::run::State;
use leptos::prelude::*;

use super::{
    Edge, Intent,
    curve::{Curve, inlet, outlet},
    surface::Surface,
};
use crate::ui::{Glyph, Icon};

#[component]
pub(super) fn Edges(surface: Surface) -> impl IntoView {
    let being_drawn = move || {
        let (from, pointer) = surface.loose_end.get()?;
        let target = surface.drop_target.get().and_then(|to| surface.position(&to));
        Some(
            Curve::between(outlet(surface.position(&from)?), target.map_or(pointer, inlet), &[])
                .path,
        )
    };
    view! {
        <For each=move || surface.scene.read().edges() key=Edge::clone let:edge>
            <EdgeLine surface edge />
        </For>
        <div class="edge drawing">
            <svg aria-hidden="true">
                <path class="edge-line" d=being_drawn />
            </svg>
        </div>
    }
}

#[component]
fn EdgeLine(surface: Surface, edge: Edge) -> impl IntoView {
    let label = format!("Stop running {} after {}", edge.to, edge.from);
    let edge = StoredValue::new(edge);
    let ends = Memo::new(move |_| {
        let Edge { from, to } = &*edge.read_value();
        Some((outlet(surface.position(from)?), inlet(surface.position(to)?)))
    });
    let curve = Memo::new(move |_| {
        ends.get()
            .map(|(from, to)| Curve::between(from, to, &surface.scene.read().positions))
            .unwrap_or_default()
    });
    let path = move || curve.get().path;
    let head = move || ends.get().map(|(_, (x, y))| format!("M{x} {y}l-7 -4v8z"));
    let dimmed = move || {
        edge.with_value(|edge| surface.is_dimmed(&edge.from) || surface.is_dimmed(&edge.to))
    };
    let flowing = move || {
        surface
            .scene
            .read()
            .card(&edge.read_value().to)
            .is_some_and(|to| to.state == Some(State::Running))
    };
    // The properties panel offers the same to the keyboard.
    let remove = surface.editable.then(|| {
        view! {
            <button
                type="button"
                class="edge-remove"
                tabindex="-1"
                aria-label=label.clone()
                title=label
                style=move || {
                    curve.with(|Curve { middle: (x, y), .. }| format!("left:{x}px;top:{y}px"))
                }
                on:click=move |_| surface.ask(Intent::Disconnect(edge.get_value()))
            >
                <Icon glyph=Glyph::X />
            </button>
        }
    });
    view! {
        <div
            class="edge"
            class:lit=move || surface.lit.read().is_some() && !dimmed()
            class:dimmed=dimmed
            class:flowing=flowing
        >
            <svg aria-hidden="true">
                <path class="edge-reach" d=path />
                <path class="edge-line" d=path />
                <path class="edge-head" d=head />
            </svg>
            {remove}
        </div>
    }
}
