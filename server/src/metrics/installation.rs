//! The control plane's figures as metrics.

use std::sync::atomic::AtomicU64;

use headrace_api::stream::StreamState;
use headrace_control::metrics::{Figures, GroupFigures, StreamFigures};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

type Labels = Vec<(&'static str, String)>;
/// A name, what it measures, and its value if there is one.
type Measure<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_GROUP: [Measure<GroupFigures>; 5] = [
    ("queue_depth", "Jobs that wait for a slot", |it| Some(it.queued as f64)),
    ("jobs_running", "Jobs that run, streams among them", |it| Some(it.running as f64)),
    ("workers", "Workers that take jobs", |it| Some(it.workers as f64)),
    ("slots", "Slots of the workers, and in default of the servers", |it| Some(it.slots as f64)),
    ("slots_busy", "Those of the slots that are taken", |it| Some(it.busy_slots as f64)),
];

const OF_STREAM: [Measure<StreamFigures>; 4] = [
    ("stream_lag_seconds", "How far the warehouse is behind the source", |it| {
        it.status.lag_ms.map(|millis| millis as f64 / 1e3)
    }),
    ("stream_retained_bytes", "Log that the source keeps for the stream", |it| {
        it.status.retained_bytes.map(|bytes| bytes as f64)
    }),
    ("stream_stopped_tables", "Tables that need a resync", |it| {
        Some(it.status.stopped_tables as f64)
    }),
    ("stream_failing_deliveries", "Deliveries that retry or have stopped", |it| {
        Some(it.status.failing_deliveries as f64)
    }),
];

pub fn register(registry: &mut Registry, figures: &Figures) {
    for (name, help, value) in OF_GROUP {
        let sample = |it: &GroupFigures| Some((vec![label("group", &it.name)], value(it)?));
        gauges(registry, name, help, figures.groups.iter().filter_map(sample));
    }
    for (name, help, value) in OF_STREAM {
        let sample = |it: &StreamFigures| Some((of_stream(it), value(it)?));
        gauges(registry, name, help, figures.streams.iter().filter_map(sample));
    }
    let states = figures.streams.iter().flat_map(|stream| {
        StreamState::ALL.iter().map(move |state| {
            let labels = [of_stream(stream), vec![label("state", state.as_str())]].concat();
            (labels, f64::from(*state == stream.status.state))
        })
    });
    gauges(registry, "stream_state", "1 for the state that a stream is in", states);

    let ended = Family::<Labels, Counter>::default();
    for jobs in &figures.ended {
        let labels = vec![label("kind", jobs.kind), label("state", jobs.state.as_str())];
        ended.get_or_create(&labels).inc_by(jobs.count);
    }
    registry.register("jobs_ended", "Jobs whose end this server recorded", ended);
    let lag = ConstGauge::new(figures.scheduler_lag.as_secs_f64());
    registry.register("scheduler_lag_seconds", "How long the oldest due instance is overdue", lag);
    registry.register("servers", "Servers that run", ConstGauge::new(figures.servers as f64));
}

fn gauges(
    registry: &mut Registry,
    name: &str,
    help: &str,
    samples: impl Iterator<Item = (Labels, f64)>,
) {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (labels, value) in samples {
        family.get_or_create(&labels).set(value);
    }
    registry.register(name, help, family);
}

fn of_stream(stream: &StreamFigures) -> Labels {
    let StreamFigures { workspace, env, name, .. } = stream;
    vec![label("workspace", workspace), label("env", env.as_str()), label("stream", name)]
}

/// The encoder escapes nothing.
fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
