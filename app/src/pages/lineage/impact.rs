//! What a commit or a deployment would break.

use headrace_api::{
    lineage::{Breakage, Impact},
    words::count,
};
use leptos::prelude::*;

use crate::ui::{Glyph, Icon, Notice, Prose, Tone};

/// How many of the affected columns are named.
const NAMED: usize = 200;

/// Nothing if nothing would break.
pub fn impact_section(impact: &Impact) -> AnyView {
    if impact.is_empty() {
        return ().into_any();
    }
    let unknown = impact.unknown.as_ref().map(|cause| {
        let text = format!("It may break more. {cause}");
        view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> }
    });
    let breaks = (!impact.breaks.is_empty()).then(|| {
        let items = impact.breaks.iter().map(breakage).collect_view();
        view! {
            <ul class="dependents" aria-label="Nodes and views that would break" tabindex="0">
                {items}
            </ul>
        }
    });
    let columns = (!impact.columns.is_empty()).then(|| columns(&impact.columns));
    view! {
        <section class="impact" aria-label="What it would break">
            <h3>"What it would break"</h3>
            {unknown}
            {breaks}
            {columns}
        </section>
    }
    .into_any()
}

fn breakage(Breakage { what, reason }: &Breakage) -> AnyView {
    let (name, text) = (what.to_string(), reason.clone());
    view! {
        <li>
            <Icon glyph=Glyph::Warning />
            <div>
                <strong>{name}</strong>
                <p>
                    <Prose text />
                </p>
            </div>
        </li>
    }
    .into_any()
}

fn columns(names: &[String]) -> AnyView {
    let lead = format!("It affects {} downstream:", count(names.len() as u64, "column"));
    let item = |name: &String| view! { <li>{name.clone()}</li> };
    let items = names.iter().take(NAMED).map(item).collect_view();
    let rest = (names.len() > NAMED).then(|| item(&format!("and {} more", names.len() - NAMED)));
    view! {
        <p>{lead}</p>
        <ul class="impact-columns mono" aria-label="Affected columns" tabindex="0">
            {items}
            {rest}
        </ul>
    }
    .into_any()
}
