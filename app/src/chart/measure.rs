//! A measure over time, under its name and in the unit that suits it.

use leptos::prelude::*;

use super::{Reading, TrendChart};

/// Units for an axis with their sizes, the smallest first.
pub type Units = &'static [(f64, &'static str)];

#[component]
pub fn MeasureChart(
    name: &'static str,
    units: Units,
    /// Oldest first, and not yet in any of those units.
    readings: Signal<Vec<Reading>>,
    #[prop(optional)] bars: bool,
) -> impl IntoView {
    let unit = Memo::new(move |_| {
        let number = |reading: &Reading| Some(reading.value.as_ref()?.0);
        let most = readings.read().iter().filter_map(number).fold(0.0, f64::max);
        *units.iter().rfind(|unit| most >= 2.0 * unit.0).unwrap_or(&units[0])
    });
    let readings = Signal::derive(move || {
        let (mut readings, (size, _)) = (readings.get(), unit.get());
        for (number, _) in readings.iter_mut().filter_map(|reading| reading.value.as_mut()) {
            *number /= size;
        }
        readings
    });
    view! {
        <figure class="measure">
            <figcaption>
                <strong>{name}</strong>
                <span class="caption">{move || unit.get().1}</span>
            </figcaption>
            <TrendChart name readings bars />
        </figure>
    }
    .into_any()
}
