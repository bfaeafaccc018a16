//! The canvas itself, with its zoom controls.

use headrace_api::workflow::Point;
use leptos::{ev, prelude::*};

use super::{
    Card, Edge,
    camera::Camera,
    card::NodeCard,
    edges::Edges,
    resize::on_resize,
    scene::Scene,
    surface::{Grip, Surface},
};
use crate::ui::{Glyph, IconButton};

const ZOOM_STEP: f64 = 1.25;

/// What the user asks for. The canvas changes nothing itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Intent {
    Select(Option<String>),
    Open(String),
    Rename(String),
    Delete(String),
    Move { node: String, to: Point },
    Connect(Edge),
    Disconnect(Edge),
    Tidy,
}

/// Fills its parent. Unless `editable`, it only asks to select and to open.
#[component]
pub fn Canvas(
    #[prop(into)] cards: Signal<Vec<Card>>,
    #[prop(into)] selected: Signal<Option<String>>,
    #[prop(optional)] editable: bool,
    #[prop(into)] on_intent: Callback<Intent>,
    /// The items of a node's menu, from its name.
    #[prop(optional)]
    menu: Option<Callback<String, AnyView>>,
) -> impl IntoView {
    let scene = Memo::new(move |_| Scene::new(cards.get()));
    let surface = Surface::new(scene, selected, editable, on_intent);
    listen(surface);
    let dots = move || {
        let Camera { centre: (x, y), zoom } = surface.camera.get();
        format!("--x:{}px;--y:{}px;--zoom:{zoom}", -x, -y)
    };
    let view_point = move || {
        let Camera { centre: (x, y), zoom } = surface.camera.get();
        format!("transform:scale({zoom}) translate({}px,{}px)", -x, -y)
    };
    let names = move || scene.read().cards.iter().map(|card| card.name.clone()).collect::<Vec<_>>();
    let deselect = move |event| {
        if surface.is_click(&event) {
            surface.ask(Intent::Select(None));
        }
    };
    view! {
        <div
            class="graph"
            class:editable=editable
            role="group"
            aria-label="Workflow graph"
            node_ref=surface.element
            on:wheel=move |event| surface.wheel(&event)
        >
            <div
                class="graph-ground"
                style=dots
                on:pointerdown=move |event| surface.press(&event, Grip::Background)
                on:click=deselect
            ></div>
            <div class="graph-world" style=view_point>
                <Edges surface />
                <For each=names key=String::clone let:name>
                    <NodeCard surface name menu />
                </For>
            </div>
            <Controls surface />
        </div>
    }
}

/// A drag goes on wherever the pointer strays, so it is the window that listens.
fn listen(surface: Surface) {
    Effect::new(move || {
        let Some(element) = surface.element.get() else { return };
        on_resize(&element, move || surface.measure());
        let listeners = [
            window_event_listener(ev::pointermove, move |event| surface.follow(&event)),
            window_event_listener(ev::pointerup, move |_| surface.release()),
            window_event_listener(ev::pointercancel, move |_| surface.drag.set(None)),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
    });
    let selected = Memo::new(move |_| surface.selected.get());
    Effect::new(move || selected.get().iter().for_each(|name| surface.reveal(name)));
}

#[component]
fn Controls(surface: Surface) -> impl IntoView {
    let tidy = move |_| {
        surface.ask(Intent::Tidy);
        surface.fit();
    };
    let tidy = surface.editable.then(|| {
        view! { <IconButton icon=Glyph::Tidy label="Tidy the layout" small=true on:click=tidy /> }
    });
    let (shrink, enlarge) =
        (move |_| surface.zoom(1.0 / ZOOM_STEP), move |_| surface.zoom(ZOOM_STEP));
    view! {
        <div class="graph-controls">
            <IconButton icon=Glyph::ZoomOut label="Zoom out" small=true on:click=shrink />
            <span>{move || format!("{:.0}%", surface.camera.get().zoom * 100.0)}</span>
            <IconButton icon=Glyph::ZoomIn label="Zoom in" small=true on:click=enlarge />
            <IconButton
                icon=Glyph::Fit
                label="Fit to view"
                small=true
                on:click=move |_| surface.fit()
            />
            {tidy}
        </div>
    }
}
