//! States and figures in words and colours.

use headrace_api::{
    source::SourceKind,
    stream::{StreamState, StreamStatus, StreamSummary, TablePhase},
    words::{duration, grouped},
};
use leptos::prelude::*;

use crate::ui::{Glyph, Icon, Tone};

pub type Looks = (&'static str, Glyph, Tone);

/// For a figure that is not known.
pub const DASH: &str = "–";

/// Of a stream that may not have been started in this environment.
pub fn state_looks(state: Option<StreamState>) -> Looks {
    match state {
        None => ("Not running", Glyph::Skipped, Tone::Neutral),
        Some(StreamState::Starting) => ("Starting", Glyph::Running, Tone::Run),
        Some(StreamState::Copying) => ("Copying", Glyph::Running, Tone::Run),
        Some(StreamState::Streaming) => ("Streaming", Glyph::Stream, Tone::Ok),
        Some(StreamState::Paused) => ("Paused", Glyph::Pause, Tone::Neutral),
        Some(StreamState::Retrying) => ("Retrying", Glyph::Warning, Tone::Warn),
        Some(StreamState::Stopped) => ("Stopped", Glyph::Failed, Tone::Fail),
    }
}

pub fn badge((label, glyph, tone): Looks) -> AnyView {
    view! {
        <span class="badge state" data-tone=tone.as_str()>
            <Icon glyph />
            {label}
        </span>
    }
    .into_any()
}

pub fn phase_badge(phase: TablePhase) -> AnyView {
    badge(match phase {
        TablePhase::Waiting => ("Waiting", Glyph::Clock, Tone::Neutral),
        TablePhase::Copying => ("Copying", Glyph::Running, Tone::Run),
        TablePhase::Live => ("Live", Glyph::Succeeded, Tone::Ok),
        TablePhase::Stopped => ("Stopped", Glyph::Failed, Tone::Fail),
        TablePhase::Removed => ("Removed", Glyph::Skipped, Tone::Neutral),
    })
}

/// "MySQL · shop".
pub fn origin(StreamSummary { source, kind, .. }: &StreamSummary) -> String {
    match kind {
        None => format!("{source}, which is gone"),
        Some(SourceKind::Connector) => format!("From {source}"),
        Some(kind) => format!("{} · {source}", kind.label()),
    }
}

pub fn lag(status: &StreamStatus) -> String {
    status.lag_ms.map_or(DASH.into(), duration)
}

/// Changes a second. A slow trickle still shows.
pub fn rate(per_second: f64) -> String {
    match per_second {
        ..=0.0 => "0".into(),
        ..0.1 => "< 0.1".into(),
        ..9.95 => format!("{per_second:.1}"),
        _ => grouped(per_second.round() as u64),
    }
}
