//! Use by day, as charts or as a table.

use chrono::NaiveTime;
use headrace_api::{
    usage::UsageDay,
    words::{duration, grouped, size},
};
use leptos::prelude::*;

use super::tables::{figure_cells, figure_headings};
use crate::{
    chart::{MeasureChart, Reading, Units},
    ui::{Card, Glyph, IconButton, UrlState},
};

struct Measure {
    name: &'static str,
    units: Units,
    /// Whether it is a day's sum, and not a level.
    bars: bool,
    read: fn(&UsageDay) -> u64,
    text: fn(u64) -> String,
}

const BYTES: Units = &[(1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB")];
const MEASURES: [Measure; 4] = [
    Measure {
        name: "Run time",
        units: &[(1e3, "seconds"), (6e4, "minutes"), (3.6e6, "hours")],
        bars: true,
        read: |day| day.amounts.run_ms,
        text: duration,
    },
    Measure {
        name: "Rows written",
        units: &[(1.0, "")],
        bars: true,
        read: |day| day.amounts.rows_written,
        text: grouped,
    },
    Measure {
        name: "Bytes written",
        units: BYTES,
        bars: true,
        read: |day| day.amounts.bytes_written,
        text: size,
    },
    Measure { name: "Stored", units: BYTES, bars: false, read: |day| day.stored_bytes, text: size },
];

#[component]
pub(super) fn ByDay(days: Vec<UsageDay>, url: UrlState) -> impl IntoView {
    let shown = url.value::<String>("as");
    let is_table = Memo::new(move |_| shown.read().as_deref() == Some("table"));
    let actions = move || {
        view! {
            <IconButton
                icon=Glyph::Table
                label="Show as a table"
                small=true
                attr:aria-pressed=move || is_table.get().to_string()
                on:click=move |_| url.replace([("as", (!is_table.get()).then(|| "table".into()))])
            />
        }
    };
    let content = move || match is_table.get() {
        true => table(&days),
        false => untrack(|| charts(&days)),
    };
    view! {
        <Card title="By day" actions>
            {content}
        </Card>
    }
    .into_any()
}

fn charts(days: &[UsageDay]) -> AnyView {
    let chart = |Measure { name, units, bars, read, text }| {
        let reading = |day: &UsageDay| Reading {
            at: day.day.and_time(NaiveTime::MIN).and_utc().timestamp(),
            label: day.day.to_string(),
            value: Some((read(day) as f64, text(read(day)))),
        };
        let readings = Signal::stored(days.iter().map(reading).collect::<Vec<_>>());
        view! { <MeasureChart name units readings bars /> }.into_any()
    };
    let charts: Vec<_> = MEASURES.into_iter().map(chart).collect();
    view! { <div class="usage-charts">{charts}</div> }.into_any()
}

fn table(days: &[UsageDay]) -> AnyView {
    let row = |day: &UsageDay| {
        let (date, figures) = (day.day.to_string(), figure_cells(day.amounts, day.stored_bytes));
        view! {
            <tr>
                <td>{date}</td>
                {figures}
            </tr>
        }
    };
    let rows: Vec<_> = days.iter().rev().map(row).collect();
    view! {
        <div class="usage-table" role="group" aria-label="Days" tabindex="0">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Day"</th>
                        {figure_headings()}
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}
