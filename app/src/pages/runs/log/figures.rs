//! The counts and the progress that are pinned above a log.

use headrace_api::{
    run::{Instance, Progress, State},
    words::{duration, grouped},
    workflow::NodeKind,
};
use leptos::prelude::*;

use crate::{
    pages::runs::{
        dirty::DIRTY_PARAM,
        progress::{self, millis_between},
    },
    ui::{Glyph, Icon, ProgressBar, use_now, use_url_state},
};

/// A started sync's counts, and how long it has taken for them.
fn use_pace(node: Memo<Option<Instance>>) -> Memo<Option<(Progress, u64)>> {
    let now = use_now();
    Memo::new(move |_| {
        let node = node.read();
        let node = node
            .as_ref()
            .filter(|node| matches!(node.kind, NodeKind::Sync | NodeKind::DatabaseSync))?;
        // Read only with new counts, so that the rate doesn't sag between them.
        let millis = untrack(|| Some(millis_between(node.started_at?, node.finished_at, now)))?;
        Some((node.progress, millis))
    })
}

#[component]
pub fn Figures(node: Memo<Option<Instance>>) -> impl IntoView {
    let (pace, url) = (use_pace(node), use_url_state());
    let figure =
        move |of: fn(Progress) -> u64| move || pace.get().map(|(counts, _)| grouped(of(counts)));
    let has_dirty = Memo::new(move |_| pace.get().is_some_and(|(counts, _)| counts.rows_dirty > 0));
    let open_dirty = move |_| url.push([(DIRTY_PARAM, node.get().map(|node| node.name))]);
    let dirty = move || match has_dirty.get() {
        false => "0".into_any(),
        true => view! {
            <button
                type="button"
                class="dirty-count"
                title="Show the dirty rows"
                on:click=open_dirty
            >
                <Icon glyph=Glyph::Warning />
                {figure(|counts| counts.rows_dirty)}
                <span class="visually-hidden">" dirty"</span>
            </button>
        }
        .into_any(),
    };
    let rate = move || {
        let (counts, millis) = pace.get()?;
        let is_over = node.read().as_ref()?.state.is_final();
        // The page's clock ticks in seconds.
        Some(if is_over || millis >= 1000 { grouped(counts.rate(millis)) } else { "–".into() })
    };
    let written_by_sql = move || {
        let node = node.get().filter(|node| node.kind == NodeKind::Sql)?;
        let rows = Some(node.progress.rows_written).filter(|rows| *rows > 0)?;
        Some(view! { <dl class="run-figures">{progress::figure("Written", grouped(rows))}</dl> })
    };
    view! {
        {written_by_sql}
        <Show when=move || pace.read().is_some()>
            <dl class="run-figures">
                <div>
                    <dt>"Read"</dt>
                    <dd>{figure(|counts| counts.rows_read)}</dd>
                </div>
                <div>
                    <dt>"Written"</dt>
                    <dd>{figure(|counts| counts.rows_written)}</dd>
                </div>
                <div>
                    <dt>"Dirty"</dt>
                    <dd>{dirty}</dd>
                </div>
                <div>
                    <dt>"Filtered"</dt>
                    <dd>{figure(|counts| counts.rows_filtered)}</dd>
                </div>
                <div>
                    <dt>"Rows/s"</dt>
                    <dd>{rate}</dd>
                </div>
            </dl>
        </Show>
    }
}

/// Shows while a sync runs.
#[component]
pub fn Headway(node: Memo<Option<Instance>>) -> impl IntoView {
    let pace = use_pace(node);
    let is_running = move || {
        pace.read().is_some() && node.read().as_ref().is_some_and(|it| it.state == State::Running)
    };
    let share = Signal::derive(move || pace.get()?.0.share_done());
    view! {
        <Show when=is_running>
            <div class="log-headway">
                <ProgressBar label="Progress" share />
                <span class="caption number">
                    {move || pace.get().map(|(counts, millis)| outlook(counts, millis))}
                </span>
            </div>
        </Show>
    }
}

fn outlook(counts: Progress, millis: u64) -> String {
    let Some(share) = counts.share_done() else {
        return "The source doesn't say how many rows it has".into();
    };
    let percent = (share * 100.0) as u8;
    match counts.time_left(millis).map(|left| left.div_ceil(1000)) {
        None => format!("{percent}%"),
        Some(0) => "Finishing".into(),
        Some(seconds @ ..60) => format!("{percent}% · about {seconds} s left"),
        Some(seconds) => format!("{percent}% · about {} left", duration(seconds * 1000)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_pace_so_far() {
        let counts = |rows| Progress {
            rows_read: rows,
            rows_written: rows,
            rows_expected: Some(100),
            ..Progress::default()
        };
        assert_eq!(outlook(counts(25), 500), "25%");
        assert_eq!(outlook(counts(25), 4000), "25% · about 12 s left");
        assert_eq!(outlook(counts(25), 40_000), "25% · about 2 min 0 s left");
        assert_eq!(outlook(counts(100), 4000), "Finishing");
    }
}
