//! What the catalog says of a table that a stream writes.

use headrace_api::{
    Env,
    capture::{Captured, Facet},
    endpoint::path_segment,
    stream::TablePhase,
    table::{Table, TablePair},
};
use leptos::prelude::*;

use crate::{
    pages::streams::phase_badge,
    ui::{Glyph, Icon, Prose, use_workspace},
};

/// Of this environment's table, or else of the other's.
pub fn of(pair: &TablePair, env: Env) -> Option<&Captured> {
    pair.in_env(env).or(pair.dev.as_ref()).or(pair.prod.as_ref())?.captured.as_ref()
}

/// Whether a stream still has the table.
pub fn is_fed(captured: &Captured) -> bool {
    captured.stream.is_some() && captured.phase != TablePhase::Removed
}

pub fn mark(facet: Facet) -> &'static str {
    match facet {
        Facet::State => "Synced",
        Facet::Base => "Snapshot",
        Facet::Log => "Change log",
        Facet::History => "History",
    }
}

fn role(facet: Facet) -> &'static str {
    match facet {
        Facet::State => "Now, or as of any time",
        Facet::Base => "The first snapshot",
        Facet::Log => "Every change",
        Facet::History => "Each row's versions",
    }
}

/// Its stream, and its four names.
pub fn origin(pair: &TablePair) -> Option<AnyView> {
    let workspace = use_workspace();
    let env = workspace.env();
    let captured = of(pair, env)?.clone();
    let home =
        *Env::ALL.iter().find(|it| **it != env && pair.in_env(env).is_none()).unwrap_or(&env);
    let Captured { facet: own, target, stream, from, phase, .. } = captured;
    let text = match (&stream, home == env) {
        (None, _) => format!("It was synced from `{from}` by a stream that has been deleted."),
        (_, true) => format!("Synced from `{from}` by the stream "),
        (_, false) => format!("Only {} has it, synced from `{from}` by the stream ", home.label()),
    };
    let stream = stream.map(|name| {
        let href = workspace.href_in(home, &format!("streams/{}", path_segment(&name)));
        view! { <a href=href>{name}</a> }
    });
    let name = |&facet: &Facet| {
        let name = facet.name(&target);
        let href = workspace.href_in(home, &format!("catalog/{name}?tab=preview"));
        view! {
            <a href=href aria-current=(facet == own && home == env).then_some("page")>
                <code class="truncate">{name}</code>
                <span class="caption">{role(facet)}</span>
            </a>
        }
    };
    let names = Facet::ALL.iter().map(name).collect_view();
    let view = view! {
        <div class="card capture">
            <div class="row">
                <Icon glyph=Glyph::Stream />
                <p class="spacer">
                    <Prose text />
                    {stream}
                </p>
                {phase_badge(phase)}
            </div>
            <nav aria-label="Names of the synced table">{names}</nav>
        </div>
    };
    Some(view.into_any())
}

/// A state and a history are worked out from the base and the log, so they have no size.
pub fn is_derived(table: &Table) -> bool {
    table.captured.as_ref().is_some_and(|it| matches!(it.facet, Facet::State | Facet::History))
}
