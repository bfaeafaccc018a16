//! Tables: the list, a table's page, and the editor from which one is committed.

mod column_editor;
mod commit;
mod ddl_dialog;
mod definition;
mod draft;
mod drop;
mod editing;
mod form;
mod line_diff;
mod list;
mod new_table;
mod partitions;
mod plan;
mod table;

pub use commit::CommitDialog;
use headrace_api::{Env, table::TablePair};
use leptos::prelude::*;
pub use list::{CatalogPage, find_in_table};
pub use new_table::NewTablePage;
pub use table::TablePage;

use crate::ui::{Badge, Tone};

/// How a table's definition stands between the environments, as seen from one of them.
fn standing(pair: &TablePair, from: Env) -> AnyView {
    let (tone, text) = match (&pair.dev, &pair.prod, from) {
        (None, ..) => (Tone::Neutral, "Not in development"),
        (_, None, _) => (Tone::Accent, "Not in production"),
        (.., Env::Dev) if pair.differs => (Tone::Warn, "Differs from production"),
        (.., Env::Prod) if pair.differs => (Tone::Warn, "Differs from development"),
        _ => return view! { <span class="muted">"Same in both"</span> }.into_any(),
    };
    view! { <Badge tone>{text}</Badge> }.into_any()
}
