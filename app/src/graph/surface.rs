//! The canvas's state, and what pointers, wheels and keys do to it.

use headrace_api::workflow::Point;
use leptos::{html::Div, prelude::*};
use web_sys::{MouseEvent, WheelEvent};

use super::{
    Edge, Intent,
    camera::{Camera, Pair},
    scene::Scene,
};

/// A dragged card lands on a grid of this many pixels.
const SNAP: f64 = 8.0;
/// A press that moves less than this many pixels is a click.
const CLICK_SLACK: f64 = 4.0;

/// What a press has taken hold of.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Grip {
    Background,
    Card(String),
    Port(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Drag {
    pub grip: Grip,
    /// Where the pointer went down and where it is now, in pixels from the canvas's middle.
    from: Pair,
    to: Pair,
    has_moved: bool,
}

impl Drag {
    fn held(self, scene: &Scene, camera: Camera) -> Option<(String, Point)> {
        let Self { grip: Grip::Card(node), from, to, has_moved: true } = self else { return None };
        let rest = scene.position(&node)?;
        let moved = |start: i32, by: f64| {
            (((f64::from(start) + by / camera.zoom) / SNAP).round() * SNAP) as i32
        };
        Some((node, Point { x: moved(rest.x, to.0 - from.0), y: moved(rest.y, to.1 - from.1) }))
    }

    fn loose_end(self, camera: Camera) -> Option<(String, Pair)> {
        let Self { grip: Grip::Port(node), to, has_moved: true, .. } = self else { return None };
        Some((node, camera.point_at(to)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Surface {
    pub element: NodeRef<Div>,
    pub scene: Memo<Scene>,
    pub selected: Signal<Option<String>>,
    /// While a node is selected, whether each card is in its lineage.
    pub lit: Memo<Option<Vec<bool>>>,
    pub editable: bool,
    pub camera: Memo<Camera>,
    pub drag: RwSignal<Option<Drag>>,
    /// The card being dragged, and where it is now.
    held: Memo<Option<(String, Point)>>,
    /// The node whose port is being dragged, and the point of the graph under the pointer.
    pub loose_end: Memo<Option<(String, Pair)>>,
    /// The card that the edge being drawn would end at.
    pub drop_target: Memo<Option<String>>,
    /// Until the user pans, zooms or moves a card, the camera keeps the whole graph in view.
    steered: RwSignal<Option<Camera>>,
    size: RwSignal<Option<Pair>>,
    /// The click that ends a drag is not a click.
    just_dragged: StoredValue<bool>,
    on_intent: Callback<Intent>,
}

impl Surface {
    pub fn new(
        scene: Memo<Scene>,
        selected: Signal<Option<String>>,
        editable: bool,
        on_intent: Callback<Intent>,
    ) -> Self {
        let (steered, size) = (RwSignal::new(None), RwSignal::new(None));
        let fitting = move || Camera::fitting(&scene.read().positions, size.get());
        let lineage = move |_: Option<&_>| {
            let scene = scene.read();
            Some(scene.links.lineage(scene.index_of(&selected.get()?)?))
        };
        let camera = Memo::new(move |_| steered.get().unwrap_or_else(fitting));
        let drag = RwSignal::new(None::<Drag>);
        let loose_end = Memo::new(move |_| drag.get()?.loose_end(camera.get()));
        let drop_target = Memo::new(move |_| {
            let (from, at) = loose_end.get()?;
            scene.read().card_at(at).map(|card| card.name.clone()).filter(|to| *to != from)
        });
        Self {
            element: NodeRef::new(),
            scene,
            selected,
            lit: Memo::new(lineage),
            editable,
            camera,
            drag,
            held: Memo::new(move |_| drag.get()?.held(&scene.read(), camera.get())),
            loose_end,
            drop_target,
            steered,
            size,
            just_dragged: StoredValue::new(false),
            on_intent,
        }
    }

    pub fn ask(self, intent: Intent) {
        self.on_intent.run(intent);
    }

    pub fn measure(self) {
        let Some(Some(element)) = self.element.try_get_untracked() else { return };
        self.size.set(Some((element.client_width().into(), element.client_height().into())));
    }

    pub fn fit(self) {
        self.steered.set(None);
    }

    fn steer(self, change: impl FnOnce(Camera) -> Camera) {
        self.steered.set(Some(change(self.camera.get_untracked())));
    }

    pub fn zoom(self, factor: f64) {
        self.steer(|camera| camera.zoomed(factor, (0.0, 0.0)));
    }

    /// Brings a card into view, if it is not.
    pub fn reveal(self, name: &str) {
        let position = self.scene.read_untracked().position(name);
        let Some((card, size)) = position.zip(self.size.get_untracked()) else { return };
        let camera = self.camera.get_untracked();
        let (x, y) = camera.showing(card, size).centre;
        if (x - camera.centre.0).hypot(y - camera.centre.1) > CLICK_SLACK {
            self.steer(|camera| Camera { centre: (x, y), ..camera });
        }
    }

    fn offset_of(self, event: &MouseEvent) -> Pair {
        let Some(element) = self.element.get_untracked() else { return (0.0, 0.0) };
        let frame = element.get_bounding_client_rect();
        (
            f64::from(event.client_x()) - frame.x() - frame.width() / 2.0,
            f64::from(event.client_y()) - frame.y() - frame.height() / 2.0,
        )
    }

    /// Scrolling pans. With Ctrl or Cmd, which is also how a pinch arrives, it zooms.
    pub fn wheel(self, event: &WheelEvent) {
        event.prevent_default();
        if event.ctrl_key() || event.meta_key() {
            let factor = (-event.delta_y().clamp(-25.0, 25.0) / 100.0).exp();
            self.steer(|camera| camera.zoomed(factor, self.offset_of(event)));
        } else {
            self.steer(|camera| camera.dragged((-event.delta_x(), -event.delta_y())));
        }
    }

    pub fn press(self, event: &MouseEvent, grip: Grip) {
        if event.button() != 0 {
            return;
        }
        let grip = if self.editable { grip } else { Grip::Background };
        let at = self.offset_of(event);
        self.drag.set(Some(Drag { grip, from: at, to: at, has_moved: false }));
    }

    pub fn follow(self, event: &MouseEvent) {
        let Some(drag) = self.drag.get_untracked() else { return };
        let to = self.offset_of(event);
        if !drag.has_moved && (to.0 - drag.from.0).hypot(to.1 - drag.from.1) < CLICK_SLACK {
            return;
        }
        match drag.grip {
            Grip::Background => self.steer(|at| at.dragged((to.0 - drag.to.0, to.1 - drag.to.1))),
            Grip::Card(_) if !drag.has_moved => self.steer(|camera| camera),
            Grip::Card(_) | Grip::Port(_) => {}
        }
        self.drag.set(Some(Drag { to, has_moved: true, ..drag }));
    }

    pub fn release(self) {
        let drag = self.drag.get_untracked();
        self.just_dragged.set_value(drag.as_ref().is_some_and(|drag| drag.has_moved));
        let Some(Drag { grip, has_moved, .. }) = drag else { return };
        let intent = untrack(|| match grip {
            Grip::Card(node) if has_moved => {
                self.position(&node).map(|to| Intent::Move { node, to })
            }
            Grip::Port(from) => self.drop_target.get().map(|to| Intent::Connect(Edge { from, to })),
            Grip::Card(_) | Grip::Background => None,
        });
        self.drag.set(None);
        intent.into_iter().for_each(|intent| self.ask(intent));
    }

    /// Whether a click event is a click or a key press, and not the end of a drag.
    pub fn is_click(self, event: &MouseEvent) -> bool {
        event.detail() == 0 || !self.just_dragged.get_value()
    }

    /// Where a card is, also while it is being dragged.
    pub fn position(self, name: &str) -> Option<Point> {
        let rest = self.scene.read().position(name)?;
        let held = self.held.read();
        Some(held.as_ref().filter(|(node, _)| node == name).map_or(rest, |&(_, at)| at))
    }

    /// Whether a node is outside the selected one's lineage.
    pub fn is_dimmed(self, name: &str) -> bool {
        let index = self.scene.read().index_of(name);
        self.lit.read().as_ref().zip(index).is_some_and(|(lit, index)| !lit[index])
    }
}
