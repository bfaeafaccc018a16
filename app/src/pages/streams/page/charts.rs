//! Throughput, lag and retained log over time.

use headrace_api::{
    stream::{ListStreamSamples, StreamSample},
    words::{duration, size},
};
use leptos::prelude::*;

use super::Page;
use crate::{
    chart::{MeasureChart, Reading, Units},
    client::use_load,
    pages::streams::looks::{self, DASH},
    ui::{Bound, Card, Glyph, IconButton, ProblemBox, Segmented, Zone, use_every, use_zone},
};

const RANGES: [(u32, &str); 4] = [(15, "15 min"), (60, "1 h"), (1440, "24 h"), (10_080, "7 d")];
const DEFAULT_MINUTES: u32 = 15;

struct Measure {
    name: &'static str,
    units: Units,
    read: fn(&StreamSample) -> Option<(f64, String)>,
}

const MEASURES: [Measure; 3] = [
    Measure {
        name: "Throughput",
        units: &[(1.0, "changes/s")],
        read: |it| Some((it.changes_per_second, looks::rate(it.changes_per_second))),
    },
    Measure {
        name: "Lag",
        units: &[(1e3, "seconds"), (6e4, "minutes"), (3.6e6, "hours")],
        read: |it| it.lag_ms.map(|lag| (lag as f64, duration(lag))),
    },
    Measure {
        name: "Retained log",
        units: &[(1e3, "kB"), (1e6, "MB"), (1e9, "GB")],
        read: |it| it.retained_bytes.map(|bytes| (bytes as f64, size(bytes))),
    },
];

pub fn view(page: Page) -> AnyView {
    let (zone, url) = (use_zone(), page.url);
    let (in_url, shown) = (url.value::<u32>("minutes"), url.value::<String>("samples"));
    let minutes = Memo::new(move |_| {
        let offered = |minutes: &u32| RANGES.iter().any(|range| range.0 == *minutes);
        in_url.get().filter(offered).unwrap_or(DEFAULT_MINUTES)
    });
    let loader = use_load(move || {
        let (workspace, env, stream) = page.address();
        ListStreamSamples { workspace, env, stream, minutes: Some(minutes.get()) }
    });
    use_every(5, move || loader.refetch());
    let samples: Memo<Vec<StreamSample>> =
        Memo::new(move |last| loader.get().or(last.cloned()).unwrap_or_default());
    let is_table = Memo::new(move |_| shown.read().as_deref() == Some("table"));
    let actions = move || {
        let choose = move |minutes: u32| url.replace([("minutes", Some(minutes.to_string()))]);
        let options = RANGES.map(|(minutes, label)| (minutes, label.to_owned())).to_vec();
        view! {
            <Segmented label="Range" value=Bound::new(move || minutes.get(), choose) options />
            <IconButton
                icon=Glyph::Table
                label="Show as a table"
                small=true
                attr:aria-pressed=move || is_table.get().to_string()
                on:click=move |_| {
                    url.replace([("samples", (!is_table.get()).then(|| "table".into()))])
                }
            />
        }
    };
    let content = move || match is_table.get() {
        true => untrack(|| table(samples, zone)),
        false => {
            let charts = MEASURES.iter().map(|it| chart(it, samples, minutes, zone));
            untrack(|| {
                view! { <div class="stream-charts">{charts.collect_view()}</div> }.into_any()
            })
        }
    };
    view! {
        <Card title="Activity" actions>
            <ProblemBox problem=Signal::derive(move || loader.problem()) />
            {content}
        </Card>
    }
    .into_any()
}

fn chart(
    measure: &'static Measure,
    samples: Memo<Vec<StreamSample>>,
    minutes: Memo<u32>,
    zone: Zone,
) -> AnyView {
    let Measure { name, units, read } = *measure;
    let readings = Signal::derive(move || {
        // Of "2027-01-31 08:00:00".
        let part = if minutes.get() > 60 { 5..16 } else { 11..19 };
        let reading = |sample: &StreamSample| Reading {
            at: sample.at.timestamp(),
            label: zone.text(sample.at).get(part.clone()).unwrap_or_default().into(),
            value: read(sample),
        };
        samples.read().iter().map(reading).collect()
    });
    view! { <MeasureChart name units readings /> }.into_any()
}

fn table(samples: Memo<Vec<StreamSample>>, zone: Zone) -> AnyView {
    let row = move |sample: &StreamSample| {
        let cell = |measure: &Measure| {
            view! { <td class="number">{(measure.read)(sample).map_or(DASH.into(), |it| it.1)}</td> }
        };
        let (time, cells) = (zone.text(sample.at), MEASURES.iter().map(cell).collect_view());
        view! {
            <tr>
                <td>
                    <time>{time}</time>
                </td>
                {cells}
            </tr>
        }
    };
    let heading = |measure: &Measure| view! { <th class="number">{measure.name}</th> };
    view! {
        <div class="stream-samples" role="group" aria-label="Samples" tabindex="0">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Time"</th>
                        {MEASURES.iter().map(heading).collect_view()}
                    </tr>
                </thead>
                <tbody>{move || samples.read().iter().rev().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
