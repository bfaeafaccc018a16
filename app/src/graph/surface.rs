//! The canvas's state: what is selected, what is in view, and how each card and edge looks.

use std::collections::BTreeSet;

use headrace_api::{run::State, workflow::Point};
use leptos::{html::Div, prelude::*};

use super::{
    Card, Edge, Intent, Keyed,
    camera::{Camera, Pair},
    curve::{Curve, inlet, outlet},
    pointer::{Drag, Gesture},
    scene::{Route, Scene, Shape},
};

/// A card that is out of view by fewer pixels than this is left so.
const REVEAL_SLACK: f64 = 4.0;

/// A card as it is drawn.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Placed {
    pub card: Card,
    pub at: Point,
    pub selected: bool,
    /// Outside the selected card's lineage.
    pub dimmed: bool,
    /// Tab stops at one card, and the arrow keys lead on from there.
    pub is_tab_stop: bool,
}

/// An edge as it is drawn.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Line {
    pub curve: Curve,
    /// Whether it was drawn, and so can be taken away here.
    pub removable: bool,
    pub inferred: bool,
    /// While a card is selected, whether it is in that one's lineage.
    pub lit: Option<bool>,
    pub flowing: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Surface {
    pub element: NodeRef<Div>,
    pub cards: Memo<Vec<Card>>,
    pub scene: Memo<Scene>,
    pub editable: bool,
    pub camera: Memo<Camera>,
    pub size: RwSignal<Option<Pair>>,
    pub drag: RwSignal<Option<Drag>>,
    pub gesture: Gesture,
    /// The cards that are selected, alone or together.
    pub selection: Memo<BTreeSet<usize>>,
    /// The click that ends a drag is not a click.
    pub just_dragged: StoredValue<bool>,
    group: RwSignal<BTreeSet<String>>,
    /// While one card is selected, whether each card is in its lineage.
    lit: Memo<Option<Vec<bool>>>,
    /// Until the user pans, zooms or moves a card, the camera keeps the whole graph in view.
    steered: RwSignal<Option<Camera>>,
    on_intent: Callback<Intent>,
}

impl Surface {
    pub fn new(
        cards: Signal<Vec<Card>>,
        selected: Memo<Option<String>>,
        group: RwSignal<BTreeSet<String>>,
        editable: bool,
        on_intent: Callback<Intent>,
    ) -> Self {
        let cards = Memo::new(move |_| cards.get());
        let shapes = Memo::new(move |_| cards.read().iter().map(Shape::of).collect::<Vec<_>>());
        let scene = Memo::new(move |_| Scene::new(&shapes.read()));
        let (steered, size) = (RwSignal::new(None), RwSignal::new(None));
        let fitting = move || Camera::fitting(&scene.read().positions, size.get());
        let camera = Memo::new(move |_| steered.get().unwrap_or_else(fitting));
        let chosen = Memo::new(move |_| {
            let (scene, mut names) = (scene.read(), group.get());
            names.extend(selected.get().filter(|_| names.is_empty()));
            names.iter().filter_map(|name| scene.index_of(name)).collect::<BTreeSet<_>>()
        });
        let drag = RwSignal::new(None);
        let gesture = Gesture::of(drag, scene, camera, chosen);
        let selection = Memo::new(move |_| {
            let mut selection = chosen.get();
            if let Some(area) = gesture.marquee.get() {
                selection.extend(scene.read().within(area));
            }
            selection
        });
        let lit = Memo::new(move |_| {
            let only = chosen.with(|all| all.first().copied().filter(|_| all.len() == 1))?;
            Some(scene.read().links.lineage(only))
        });
        Self {
            element: NodeRef::new(),
            cards,
            scene,
            editable,
            camera,
            size,
            drag,
            gesture,
            selection,
            just_dragged: StoredValue::new(false),
            group,
            lit,
            steered,
            on_intent,
        }
    }

    pub fn ask(self, intent: Intent) {
        self.on_intent.run(intent);
    }

    pub fn names(self, cards: impl IntoIterator<Item = usize>) -> Vec<String> {
        let scene = self.scene.read_untracked();
        cards.into_iter().map(|card| scene.names[card].clone()).collect()
    }

    /// One card is the caller's selection, and several are a group.
    pub fn select(self, mut names: Vec<String>) {
        let only = if names.len() == 1 { names.pop() } else { None };
        self.group.set(names.into_iter().collect());
        self.ask(Intent::Select(only));
    }

    /// Adds a card to the selection, or takes it out.
    pub fn toggle(self, name: String) {
        let mut names = self.names(self.selection.get_untracked());
        match names.iter().position(|other| *other == name) {
            Some(at) => _ = names.remove(at),
            None => names.push(name),
        }
        self.select(names);
    }

    pub fn measure(self) {
        let Some(Some(element)) = self.element.try_get_untracked() else { return };
        if element.client_width() > 0 {
            self.size.set(Some((element.client_width().into(), element.client_height().into())));
        }
    }

    pub fn fit(self) {
        self.steered.set(None);
    }

    pub fn tidy(self) {
        self.ask(Intent::Tidy);
        self.fit();
    }

    pub fn steer(self, change: impl FnOnce(Camera) -> Camera) {
        self.steered.set(Some(change(self.camera.get_untracked())));
    }

    /// Inwards for positive `steps`.
    pub fn zoom(self, steps: i32) {
        self.steer(|camera| camera.zoomed(1.25_f64.powi(steps), (0.0, 0.0)));
    }

    /// Brings a card into view, if it is not.
    pub fn reveal(self, name: &str) {
        let position = self.scene.read_untracked().position(name);
        let Some((card, size)) = position.zip(self.size.get_untracked()) else { return };
        let camera = self.camera.get_untracked();
        let (x, y) = camera.showing(card, size).centre;
        if (x - camera.centre.0).hypot(y - camera.centre.1) * camera.zoom > REVEAL_SLACK {
            self.steer(|camera| Camera { centre: (x, y), ..camera });
        }
    }

    /// Every card and edge. A drag redraws only those that it carries along.
    pub fn drawing(self) -> (Keyed<String, Placed>, Keyed<Edge, Line>) {
        let cards = Keyed::follow(move || {
            self.paint(|painter| (0..painter.cards.len()).map(|at| painter.card(at)).collect())
        });
        let lines = Keyed::follow(move || {
            self.paint(|painter| painter.scene.routes.iter().map(|&it| painter.line(it)).collect())
        });
        let stretched = Memo::new(move |_| {
            let (scene, carried) = (self.scene.read(), self.gesture.carried.read());
            let is_held =
                |route: &Route| carried.contains(&route.from) || carried.contains(&route.to);
            scene.routes.iter().copied().filter(is_held).collect::<Vec<_>>()
        });
        let redraw = move |painter: Painter| {
            for (name, placed) in painter.carried.iter().map(|&at| painter.card(at)) {
                cards.put(&name, placed);
            }
            for (edge, line) in stretched.read().iter().map(|&route| painter.line(route)) {
                lines.put(&edge, line);
            }
        };
        Effect::new(move || {
            _ = self.gesture.shift.get();
            untrack(|| self.paint(redraw));
        });
        (cards, lines)
    }

    fn paint<T>(self, draw: impl FnOnce(Painter) -> T) -> T {
        let shift = self.gesture.shift.get_untracked();
        let (cards, scene, lit) = (self.cards.read(), self.scene.read(), self.lit.read());
        let (selection, carried) = (self.selection.read(), self.gesture.carried.read());
        let (lit, selection, carried) = (lit.as_deref(), &*selection, &*carried);
        draw(Painter { cards: &cards, scene: &scene, lit, selection, carried, shift })
    }
}

struct Painter<'a> {
    cards: &'a [Card],
    scene: &'a Scene,
    lit: Option<&'a [bool]>,
    selection: &'a BTreeSet<usize>,
    carried: &'a BTreeSet<usize>,
    shift: (i32, i32),
}

impl Painter<'_> {
    fn position(&self, card: usize) -> Point {
        let rest = self.scene.positions[card];
        if self.carried.contains(&card) { shifted(rest, self.shift) } else { rest }
    }

    fn card(&self, at: usize) -> (String, Placed) {
        let placed = Placed {
            card: self.cards[at].clone(),
            at: self.position(at),
            selected: self.selection.contains(&at),
            dimmed: self.cards[at].is_on_path().or(self.lit.map(|lit| lit[at])) == Some(false),
            is_tab_stop: at == self.selection.first().copied().unwrap_or_default(),
        };
        (placed.card.name.clone(), placed)
    }

    fn line(&self, route: Route) -> (Edge, Line) {
        let Route { from, to, inferred, lane } = route;
        let is_still = !self.carried.contains(&from) && !self.carried.contains(&to);
        let on_path = self.cards[to].look.as_ref().filter(|look| look.is_on_path.is_some());
        let on_path = on_path.map(|look| look.path_from.contains(&self.cards[from].name));
        let line = Line {
            curve: Curve {
                from: outlet(self.position(from)),
                to: inlet(self.position(to)),
                lane: lane.filter(|_| is_still),
            },
            removable: !inferred && self.scene.is_own[from] && self.scene.is_own[to],
            inferred,
            lit: on_path.or(self.lit.map(|lit| lit[from] && lit[to])),
            flowing: self.cards[to].state == Some(State::Running),
        };
        (self.scene.edge(route), line)
    }
}

pub(super) fn shifted(at: Point, (right, down): (i32, i32)) -> Point {
    Point { x: at.x.saturating_add(right), y: at.y.saturating_add(down) }
}
