//! Tables, views and functions: the lists, a table's page, and the editor from which one is committed.

mod captured;
mod column_editor;
mod commit;
mod cursors;
mod ddl_dialog;
mod definition;
mod draft;
mod drop;
mod dropped;
mod editing;
mod form;
mod functions;
pub mod line_diff;
mod list;
mod new_table;
mod plan;
mod table;
mod tabs;

pub use commit::CommitDialog;
pub use cursors::Cursors;
use headrace_api::{
    Env,
    table::{Table, TablePair},
    words::count,
};
use leptos::prelude::*;
pub use list::CatalogPage;
pub use new_table::NewTablePage;
pub use table::TablePage;

use crate::ui::{Badge, Bound, Button, Empty, Glyph, Icon, TextInput, Tone};

/// How a table's definition stands between the environments, as seen from one of them.
fn standing(pair: &TablePair, from: Env) -> AnyView {
    if captured::of(pair, from).is_some() {
        let text =
            if pair.in_env(from).is_some() { "Follows its source" } else { "Not synced here" };
        return view! { <span class="muted">{text}</span> }.into_any();
    }
    standing_badge(pair.dev.is_some(), pair.prod.is_some(), pair.differs, from)
}

fn standing_badge(in_dev: bool, in_prod: bool, differs: bool, from: Env) -> AnyView {
    let (tone, text) = match (in_dev, in_prod, from) {
        (false, ..) => (Tone::Neutral, "Not in development"),
        (_, false, _) => (Tone::Accent, "Not in production"),
        (.., Env::Dev) if differs => (Tone::Warn, "Differs from production"),
        (.., Env::Prod) if differs => (Tone::Warn, "Differs from development"),
        _ => return view! { <span class="muted">"Same in both"</span> }.into_any(),
    };
    view! { <Badge tone>{text}</Badge> }.into_any()
}

/// What a table's lifecycle does, if it has one.
fn lifecycle(table: &Table) -> Option<String> {
    let days = count(table.definition.lifecycle_days?.into(), "day");
    Some(match (table.lifecycle_disabled, table.definition.partition_columns.is_empty()) {
        (true, _) => format!("Its lifecycle of {days} is switched off."),
        (_, true) => format!("The table expires {days} after it was last written."),
        (_, false) => format!("A partition expires {days} after it was last written."),
    })
}

pub fn search_box(value: Bound<String>, label: &'static str, placeholder: &'static str) -> AnyView {
    view! {
        <div class="search">
            <Icon glyph=Glyph::Search />
            <TextInput value placeholder attr:aria-label=label />
        </div>
    }
    .into_any()
}

pub fn no_match(title: &'static str, filter: Bound<String>) -> AnyView {
    view! {
        <Empty icon=Glyph::Search title>
            <Button on:click=move |_| filter.set(String::new())>"Clear the filter"</Button>
        </Empty>
    }
    .into_any()
}
