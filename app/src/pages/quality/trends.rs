//! Each rule's measure over time.

use headrace_api::{
    quality::{ListTrends, Trend, TrendPoint},
    words::count,
};
use leptos::prelude::*;

use super::Subject;
use crate::{
    chart::{Reading, TrendChart},
    client::use_load,
    ui::{Card, Loaded, use_zone},
};

pub(super) fn view(subject: Subject, pulse: Signal<()>) -> AnyView {
    let workspace = subject.workspace;
    let trends = use_load(move || ListTrends {
        workspace: workspace.name(),
        env: workspace.env(),
        table: subject.name(),
    });
    let changes = move || (pulse.get(), subject.rules.with(|_| ()));
    Effect::watch(changes, move |_, _, _| trends.refetch(), false);
    let card = |mut all: Vec<Trend>| {
        all.retain(|trend| !trend.points.is_empty());
        (!all.is_empty()).then(|| {
            view! {
                <Card title="Trends" description="Each measure over the latest checks.">
                    <div class="card-body quality-trends">
                        {all.into_iter().map(chart).collect_view()}
                    </div>
                </Card>
            }
        })
    };
    view! { <Loaded of=trends children=card /> }.into_any()
}

fn chart(Trend { rule, points }: Trend) -> AnyView {
    let (zone, unit) = (use_zone(), rule.test.unit());
    let failures = points.iter().filter(|point| point.verdict.is_failure()).count();
    let note = format!("{unit} · {failures} of {} failed", count(points.len() as u64, "check"));
    let reading = move |&TrendPoint { at, value, verdict, .. }: &TrendPoint| Reading {
        at: at.timestamp(),
        // Month, day, hour and minute.
        label: zone.text(at).get(5..16).unwrap_or_default().into(),
        value: Some((value, format!("{value} ({verdict})"))),
    };
    let readings = Signal::derive(move || points.iter().map(reading).collect());
    view! {
        <figure>
            <figcaption>
                <strong class="truncate">{rule.name}</strong>
                <span class="caption">{note}</span>
            </figcaption>
            <TrendChart name=unit readings />
        </figure>
    }
    .into_any()
}
