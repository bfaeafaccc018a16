//! The canvas itself.

use std::collections::BTreeSet;

use headrace_api::workflow::{NodeKind, Point};
use leptos::{ev, prelude::*};

use super::{
    Card, Edge,
    camera::{Area, Camera},
    controls::{Controls, Palette},
    edges::{LooseEdge, edge_line},
    list::{NodeList, own_list},
    minimap::Minimap,
    node::node_card,
    pointer::Grip,
    resize::on_resize,
    surface::Surface,
};
use crate::ui::{Bound, use_url_state};

/// Between the ground's dots at natural size, in pixels.
const DOT_STEP: f64 = 20.0;
/// Below this zoom a card has room for nothing but its name and its marks, which are enlarged.
const MIDWAY: f64 = 0.6;
/// Below this zoom no text can be read, so none is drawn.
const FAR: f64 = 0.25;

/// What the user asks for. The canvas changes nothing itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Intent {
    Select(Option<String>),
    Open(String),
    Add(Sketch),
    Rename(String),
    Duplicate(Vec<String>),
    Delete(Vec<String>),
    Move(Vec<(String, Point)>),
    Connect(Edge),
    /// To be asked which node is to run after this one.
    ConnectFrom(String),
    Disconnect(Edge),
    Tidy,
}

/// As much of a new node as a gesture tells.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sketch {
    pub kind: Option<NodeKind>,
    pub after: Option<String>,
    pub at: Option<Point>,
}

/// Fills its parent. Unless `editable`, it only asks to select and to open.
#[component]
pub fn Canvas(
    #[prop(into)] cards: Signal<Vec<Card>>,
    #[prop(into)] selected: Signal<Option<String>>,
    /// The cards that are selected together, if several are.
    #[prop(optional)]
    group: RwSignal<BTreeSet<String>>,
    #[prop(optional)] editable: bool,
    #[prop(into)] on_intent: Callback<Intent>,
    /// The items of a node's menu, from its name.
    #[prop(optional)]
    menu: Option<Callback<String, AnyView>>,
    /// Buttons to go before the palette.
    #[prop(optional, into)]
    tools: Option<ViewFn>,
    #[prop(default = "Workflow graph")] label: &'static str,
    /// Takes the place of the list of nodes.
    #[prop(optional)]
    list: Option<ViewFn>,
) -> impl IntoView {
    let selected = Memo::new(move |_| selected.get());
    let surface = Surface::new(cards, selected, group, editable, on_intent);
    listen(surface);
    Effect::new(move |earlier: Option<()>| {
        if let Some(name) = selected.get() {
            group.set(BTreeSet::new());
            surface.reveal(&name);
            if earlier.is_some() {
                request_animation_frame(move || _ = surface.take_lost_focus(&name));
            }
        }
    });
    let url = use_url_state();
    let shown_as = url.value::<String>("graph");
    let as_list = Bound::new(
        move || shown_as.read().is_some(),
        move |as_list: bool| url.replace([("graph", as_list.then(|| "list".into()))]),
    );
    let tools = tools.map(|tools| {
        view! {
            <div class="graph-tools">
                {tools.run()} {editable.then(|| view! { <Palette surface /> })}
            </div>
        }
    });
    let content = move || match (as_list.get(), &list) {
        (true, Some(list)) => own_list(list),
        (true, None) => view! { <NodeList surface /> }.into_any(),
        (false, _) => view! { <Drawing surface menu /> }.into_any(),
    };
    view! {
        <div
            class="graph"
            class:editable=editable
            role="group"
            aria-label=label
            tabindex="-1"
            node_ref=surface.element
            on:keydown=move |event| surface.key(&event)
        >
            {tools}
            {content}
            <Controls surface as_list />
        </div>
    }
    .into_any()
}

#[component]
fn Drawing(surface: Surface, menu: Option<Callback<String, AnyView>>) -> impl IntoView {
    let (cards, lines) = surface.drawing();
    let dots = move || {
        let Camera { centre: (x, y), zoom } = surface.camera.get();
        let step = DOT_STEP * zoom.max(0.8);
        let (x, y) = ((-x * zoom) % step, (-y * zoom) % step);
        format!("background-size:{step}px {step}px;transform:translate({x}px,{y}px)")
    };
    let view_point = move || {
        let Camera { centre: (x, y), zoom } = surface.camera.get();
        format!("transform:scale({zoom}) translate({}px,{}px)", -x, -y)
    };
    let class = Memo::new(move |_| match surface.camera.get().zoom {
        ..FAR => "graph-world far",
        FAR..MIDWAY => "graph-world midway",
        _ => "graph-world",
    });
    let deselect = move |event| {
        if surface.is_click(&event) {
            surface.select(Vec::new());
        }
    };
    let gesture = surface.gesture;
    let outline = move || {
        let target = gesture.drop_target.get().map(|card| surface.scene.read().positions[card]);
        let card = target.or(gesture.new_place.get()).map(|at| Area::around(&[at]));
        let area = card.or(gesture.marquee.get())?;
        Some(view! { <div class="graph-outline" style=area.style()></div> })
    };
    view! {
        <div class="graph-view" on:wheel=move |event| surface.wheel(&event)>
            <div
                class="graph-ground"
                style=dots
                on:pointerdown=move |event| surface.press(&event, Grip::Background)
                on:click=deselect
            ></div>
            <div class=class style=view_point>
                <svg class="graph-edges">
                    {lines.view(move |edge, line| edge_line(surface, edge, line))}
                    <LooseEdge surface />
                </svg>
                <div>{cards.view(move |name, placed| node_card(surface, name, placed, menu))}</div>
                {outline}
            </div>
            <Minimap surface />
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
}
