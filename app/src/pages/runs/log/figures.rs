//! The counts pinned above a sync's log.

use headrace_api::{run::NodeRun, words::grouped, workflow::NodeKind};
use leptos::prelude::*;

use crate::{pages::runs::progress::millis_between, ui::use_now};

#[component]
pub fn Figures(node: Memo<Option<NodeRun>>) -> impl IntoView {
    let now = use_now();
    let started = Memo::new(move |_| {
        node.read().as_ref().filter(|node| node.kind == NodeKind::Sync)?.started_at
    });
    let figures = move |started_at| {
        let progress = move || node.read().as_ref().map(|node| node.progress).unwrap_or_default();
        let finished_at = Memo::new(move |_| node.read().as_ref()?.finished_at);
        // The page's clock may trail the server's, so a live rate counts from what was first seen.
        let first_seen = untrack(|| (now.get(), progress().rows_read));
        let rate = move || {
            let ((since, rows_then), rows) = match finished_at.get() {
                Some(_) => ((started_at, 0), progress().rows_read),
                None => (first_seen, untrack(progress).rows_read),
            };
            let millis = millis_between(since, finished_at.get(), now);
            (rows.saturating_sub(rows_then) * 1000).checked_div(millis).map_or("–".into(), grouped)
        };
        view! {
            <dl class="run-figures">
                <div>
                    <dt>"Read"</dt>
                    <dd>{move || grouped(progress().rows_read)}</dd>
                </div>
                <div>
                    <dt>"Written"</dt>
                    <dd>{move || grouped(progress().rows_written)}</dd>
                </div>
                <div>
                    <dt>"Rows/s"</dt>
                    <dd>{rate}</dd>
                </div>
            </dl>
        }
    };
    move || started.get().map(figures)
}
