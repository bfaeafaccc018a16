//! A workflow's nodes, or a lineage's tables, as cards on a canvas, to edit or to watch.

mod camera;
mod canvas;
mod card;
mod controls;
mod curve;
mod edges;
mod keyed;
mod keys;
mod layout;
mod links;
mod list;
mod minimap;
mod node;
mod pointer;
mod resize;
mod scene;
mod surface;

pub use canvas::{Canvas, Intent, Sketch};
pub use card::{Card, Look, kind_glyph, kind_label, most_telling};
pub use keyed::Keyed;
pub use links::Links;
pub use resize::on_resize;
pub use scene::{Edge, automatic_places, check_connection};
