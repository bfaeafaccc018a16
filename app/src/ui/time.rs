//! Times, as distances from now.

use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use headrace_api::Timestamp;
use leptos::prelude::*;
use wasm_bindgen::prelude::wasm_bindgen;

use super::use_zone;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn page_age_ms() -> f64;
}

#[derive(Clone, Copy)]
struct Clock(RwSignal<Timestamp>);

/// Starts at the server's time, so that hydration sees what the server saw, and keeps to the
/// server's clock however wrong the browser's is.
pub fn provide_clock(rendered_at: Timestamp) {
    let now = RwSignal::new(rendered_at);
    provide_context(Clock(now));
    Effect::new(move || {
        // The page was rendered about when the browser began to load it.
        let behind = rendered_at - browser_now() + TimeDelta::milliseconds(page_age_ms() as i64);
        set_interval(move || now.set(browser_now() + behind), Duration::from_secs(1));
    });
}

/// The time, which ticks each second.
pub fn use_now() -> Signal<Timestamp> {
    expect_context::<Clock>().0.into()
}

/// Calls `act` at this interval while the tab is in view. Unlike a watch, it holds no connection.
pub fn use_every(seconds: u64, act: impl Fn() + Clone + 'static) {
    Effect::new(move || {
        let act = act.clone();
        let tick = move || _ = (!document().hidden()).then(&act);
        let timer = set_interval_with_handle(tick, Duration::from_secs(seconds));
        on_cleanup(move || timer.iter().for_each(IntervalHandle::clear));
    });
}

/// For event handlers and effects.
pub fn browser_now() -> Timestamp {
    Timestamp::from_timestamp_millis(js_sys::Date::now() as i64).unwrap_or_default()
}

/// The exact time in the browser's zone. For event handlers and effects.
pub fn local_time(at: Timestamp) -> String {
    js_sys::Date::new(&(at.timestamp_millis() as f64).into()).to_string().into()
}

fn ago(at: Timestamp, now: Timestamp) -> String {
    match (now - at).num_minutes() {
        ..-1 => left(at, now),
        -1..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format!("{} h ago", minutes / 60),
        minutes @ 1440..43_200 => format!("{} d ago", minutes / 1440),
        _ => at.date_naive().to_string(),
    }
}

/// "5 min ago", with the exact time and zone on hover.
#[component]
pub fn RelativeTime(#[prop(into)] at: Signal<Timestamp>) -> impl IntoView {
    let now = use_now();
    let text = Memo::new(move |_| ago(at.get(), now.get()));
    let exact = RwSignal::new(None);
    view! {
        <time
            datetime=move || format!("{:?}", at.get())
            title=exact
            on:pointerenter=move |_| exact.set(Some(local_time(at.get())))
        >
            {text}
        </time>
    }
}

/// "14:30" in the workspace's zone. It appears in the browser, which knows the zones' rules.
#[component]
pub fn ClockTime(at: Timestamp) -> impl IntoView {
    let zone = use_zone();
    let text = move || zone.wall_clock(at).map(|it| format!("{:02}:{:02}", it.hour(), it.minute()));
    view! { <time datetime=format!("{at:?}")>{text}</time> }.into_any()
}

fn left(at: Timestamp, now: Timestamp) -> String {
    match (at - now).num_minutes() {
        ..1 => "due".into(),
        minutes @ 1..60 => format!("in {minutes} min"),
        minutes @ 60..1410 => format!("in {} h", (minutes + 30) / 60),
        minutes => format!("in {} d", (minutes + 720) / 1440),
    }
}

/// The day on which something ends, in the browser's zone, and how far off that is.
#[component]
pub fn Deadline(at: Timestamp) -> impl IntoView {
    let (now, day, exact) = (use_now(), RwSignal::new(at.date_naive()), RwSignal::new(None));
    Effect::new(move || {
        let west = js_sys::Date::new(&(at.timestamp_millis() as f64).into()).get_timezone_offset();
        day.set((at - TimeDelta::minutes(west as i64)).date_naive());
        exact.set(Some(local_time(at)));
    });
    let left = Memo::new(move |_| left(at, now.get()));
    let is_near = Memo::new(move |_| at - now.get() < TimeDelta::days(2));
    view! {
        <time class="deadline" class:near=is_near datetime=format!("{at:?}") title=exact>
            {move || format!("{} ", day.get())}
            <span>{left}</span>
        </time>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_in_its_largest_whole_unit() {
        let now: Timestamp = "2027-03-01T12:00:00Z".parse().unwrap();
        for (seconds, expected) in [
            (-600, "in 10 min"),
            (-90, "just now"),
            (59, "just now"),
            (60, "1 min ago"),
            (7199, "1 h ago"),
            (86_400, "1 d ago"),
            (86_400 * 59, "2027-01-01"),
        ] {
            assert_eq!(ago(now - chrono::TimeDelta::seconds(seconds), now), expected);
        }
    }
}
