//! One measure over time.

use leptos::prelude::*;

use super::{
    data::{Data, Point, Value},
    plot::Plot,
    spec::Kind,
};

#[derive(Clone, PartialEq)]
pub struct Reading {
    /// In seconds.
    pub at: i64,
    pub label: String,
    /// The number to draw, and how it reads. Absent for a gap.
    pub value: Option<(f64, String)>,
}

#[component]
pub fn TrendChart(
    name: &'static str,
    /// Oldest first.
    readings: Signal<Vec<Reading>>,
    /// In place of a line.
    #[prop(optional)]
    bars: bool,
) -> impl IntoView {
    let point = |Reading { at, label, value }| Point {
        label,
        at: at as f64,
        values: vec![value.map(|(number, text)| Value { number, text })],
    };
    let data = Memo::new(move |_| Data {
        kind: if bars { Kind::Bar } else { Kind::Line },
        series: vec![name.into()],
        points: readings.get().into_iter().map(point).collect(),
        is_numeric: false,
        notes: Vec::new(),
    });
    let nothing = || view! { <p class="caption">"Nothing has been measured in this time."</p> };
    view! {
        <div class="chart trend">
            <Show when=move || !data.read().is_empty() fallback=nothing>
                <Plot data />
            </Show>
        </div>
    }
    .into_any()
}
