//! A stream's lag, its other figures, and its three phases.

use headrace_api::{
    stream::StreamStatus,
    words::{grouped, size},
};
use leptos::prelude::*;

use super::{Page, phases};
use crate::{
    pages::streams::looks::{self, DASH},
    ui::{Glyph, Icon, use_zone},
};

pub fn view(page: Page) -> AnyView {
    let zone = use_zone();
    let text = move |of: fn(&StreamStatus) -> String| {
        Signal::derive(move || page.status.read().as_ref().map(of).unwrap_or_default())
    };
    let figure = |label: &'static str, value: Signal<String>, note: Signal<String>| {
        view! {
            <div>
                <dt>{label}</dt>
                <dd class="number">{value}</dd>
                <dd class="caption truncate" title=note>
                    {note}
                </dd>
            </div>
        }
    };
    let limit = Memo::new(move |_| page.stream.read().definition.alert_lag_seconds);
    let is_late = move || {
        let lag = page.status.read().as_ref().and_then(|it| it.lag_ms);
        lag.is_some_and(|lag| lag / 1000 >= limit.get())
    };
    let watermark = move || match page.status.read().as_ref().and_then(|it| it.watermark) {
        Some(at) => format!("Complete up to {}", zone.text(at)),
        None => "Nothing can be queried yet".into(),
    };
    let kinds = |it: &StreamStatus| {
        let [inserts, updates, deletes] =
            [it.changes.inserts, it.changes.updates, it.changes.deletes].map(grouped);
        format!("{inserts} ins · {updates} upd · {deletes} del")
    };
    view! {
        <section class="card" aria-label="Progress">
            <dl class="stream-figures">
                <div class="stream-lag" class:late=is_late>
                    <dt>
                        "Lag" <Show when=is_late>
                            <Icon glyph=Glyph::Warning />
                            "over its limit"
                        </Show>
                    </dt>
                    <dd class="number">{text(looks::lag)}</dd>
                    <dd class="caption number">{watermark}</dd>
                </div>
                {figure(
                    "Changes a second",
                    text(|it| looks::rate(it.changes_per_second)),
                    "Over the last half minute".into(),
                )}
                {figure("Changes in all", text(|it| grouped(it.changes.total())), text(kinds))}
                {figure(
                    "Log retained at the source",
                    text(|it| it.retained_bytes.map_or(DASH.into(), size)),
                    text(|it| it.position.as_ref().map(|at| format!("At {at}")).unwrap_or_default()),
                )}
            </dl>
            {phases::view(page)}
        </section>
    }
    .into_any()
}
