//! The stepper: creating the tables, the first snapshot, and the changes.

use headrace_api::{
    stream::{CopyProgress, Stream, StreamState, TablePhase, TableStatus},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::Page;
use crate::{
    pages::streams::looks::{Looks, state_looks},
    ui::{Glyph, Icon, ProgressBar, Tone},
};

const DONE: Looks = ("Done", Glyph::Check, Tone::Ok);
const WAITING: Looks = ("Waiting", Glyph::Clock, Tone::Neutral);
const RUNNING: Looks = ("Under way", Glyph::Running, Tone::Run);

#[derive(Clone, PartialEq)]
struct Phase {
    looks: Looks,
    note: String,
    /// From 0 to 1.
    share: f64,
}

/// A source's estimate may fall short, so the bar is never full while rows come.
pub fn copied_share(CopyProgress { rows, expected }: CopyProgress) -> Option<f64> {
    expected.filter(|&all| all > 0).map(|all| (rows as f64 / all as f64).min(0.99))
}

fn phases(stream: &Stream) -> [Phase; 3] {
    let state = stream.summary.status.as_ref().map(|status| status.state);
    let tables = || stream.tables.iter().filter(|it| it.phase != TablePhase::Removed);
    let how_many = |test: fn(&TableStatus) -> bool| tables().filter(|it| test(it)).count() as u64;
    let is_unread =
        |it: &TableStatus| matches!(it.phase, TablePhase::Waiting | TablePhase::Copying);
    let (all, unread) = (how_many(|_| true), how_many(is_unread));
    let (created, live) = (how_many(|it| it.created), how_many(|it| it.phase == TablePhase::Live));
    let is_starting = state == Some(StreamState::Starting);
    let busy = match state {
        Some(StreamState::Paused | StreamState::Retrying | StreamState::Stopped) => {
            state_looks(state)
        }
        _ => RUNNING,
    };
    let of_all = |some: u64| match some == all {
        true => count(all, "table"),
        false => format!("{} of {}", grouped(some), count(all, "table")),
    };
    let share = |some: f64| if all == 0 { 0.0 } else { some / all as f64 };

    let is_creating = is_starting && all == 0
        || how_many(|it| !it.created && it.phase != TablePhase::Stopped) > 0;
    let schema = Phase {
        looks: if is_creating { busy } else { DONE },
        note: of_all(created),
        share: share(created as f64),
    };
    let copies = || tables().filter(|it| is_unread(it)).filter_map(|it| it.copy);
    let snapshot = match unread {
        _ if stream.definition.changes_only => Phase {
            looks: ("Skipped", Glyph::Skipped, Tone::Neutral),
            note: "Changes only".into(),
            share: 0.0,
        },
        _ if created == 0 => {
            Phase { looks: WAITING, note: "Waits for the tables".into(), share: 0.0 }
        }
        0 => Phase { looks: DONE, note: of_all(created), share: 1.0 },
        _ => {
            let rows = count(copies().map(|it| it.rows).sum(), "row");
            let done = (all - unread) as f64 + copies().filter_map(copied_share).sum::<f64>();
            Phase {
                looks: busy,
                note: format!("{} · {rows} read", of_all(all - unread)),
                share: share(done),
            }
        }
    };
    let looks = match live {
        _ if busy != RUNNING => busy,
        0 => WAITING,
        _ => state_looks(Some(StreamState::Streaming)),
    };
    let changes =
        Phase { looks, note: format!("{} live", of_all(live)), share: share(live as f64) };
    [schema, snapshot, changes]
}

pub fn view(page: Page) -> AnyView {
    let all = Memo::new(move |_| phases(&page.stream.read()));
    let step = move |(at, label): (usize, &'static str)| {
        let looks = Memo::new(move |_| all.read()[at].looks);
        view! {
            <li data-tone=move || looks.get().2.as_str()>
                <span
                    class="state"
                    role="img"
                    aria-label=move || looks.get().0
                    data-tone=move || looks.get().2.as_str()
                >
                    <Icon glyph=Signal::derive(move || looks.get().1) />
                </span>
                <strong>{label}</strong>
                <span class="caption number truncate">{move || all.read()[at].note.clone()}</span>
                <ProgressBar label share=Signal::derive(move || Some(all.read()[at].share)) />
            </li>
        }
    };
    let labels = ["Create tables", "First snapshot", "Stream changes"];
    let steps = labels.into_iter().enumerate().map(step).collect_view();
    view! {
        <ol class="stream-phases" aria-label="Phases">
            {steps}
        </ol>
    }
    .into_any()
}
