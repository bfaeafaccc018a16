//! The streams that need attention.

use headrace_api::{
    operations::{GetOperations, Operations},
    stream::{ListStreams, StreamState, StreamSummary},
    words::{count, duration},
};
use leptos::prelude::*;

use super::looks::state_looks;
use crate::{
    client::{Loader, use_load, use_load_if},
    ui::{Glyph, Tone, use_every, use_workspace},
};

/// Asked for now and then, since a browser has few connections to spare for watches.
#[derive(Clone, Copy)]
pub struct Trouble {
    streams: Loader<Vec<StreamSummary>>,
    /// Idle while no stream runs.
    operations: Loader<Operations>,
}

impl Trouble {
    pub fn provide() -> Self {
        let workspace = use_workspace();
        let env = workspace.env();
        let streams = use_load(move || ListStreams { workspace: workspace.name(), env });
        let operations = use_load_if(move || {
            let runs = streams.with(|all| all.iter().any(|it| it.status.is_some()))?;
            runs.then(|| GetOperations { workspace: workspace.name(), env })
        });
        let trouble = Self { streams, operations };
        use_every(20, move || trouble.refresh());
        provide_context(trouble);
        trouble
    }

    pub(super) fn refresh(self) {
        self.streams.refetch();
        self.operations.refetch();
    }

    /// Asks again whenever what a page sees of its streams changes.
    pub(super) fn follow(self, streams: impl Fn() -> Vec<StreamSummary> + Send + Sync + 'static) {
        let health = |it: StreamSummary| {
            it.status.map(|it| (it.state, it.stopped_tables, it.failing_deliveries))
        };
        let health = Memo::new(move |_| streams().into_iter().map(health).collect::<Vec<_>>());
        Effect::watch(move || health.get(), move |_, _, _| self.refresh(), false);
    }

    pub fn count(self) -> u64 {
        self.operations.with(|it| it.troubled_streams.len() as u64).unwrap_or_default()
    }

    /// Only the server knows the limit beyond which a stream lags.
    pub(super) fn is_lagging(self, stream: &str) -> bool {
        let lags = |it: Complaint| it.stream == stream && it.label == LAGGING;
        let any = |it: &Operations| it.troubled_streams.iter().filter_map(Complaint::of).any(lags);
        self.operations.with(any).unwrap_or_default()
    }
}

const LAGGING: &str = "Lagging";
pub(super) const FAILING_DELIVERY: &str = "Delivery failing";

/// What is wrong with a stream that the server lists as troubled.
#[derive(Clone, PartialEq)]
pub struct Complaint {
    pub stream: String,
    pub label: &'static str,
    pub glyph: Glyph,
    pub tone: Tone,
    pub text: String,
}

impl Complaint {
    pub fn of(summary: &StreamSummary) -> Option<Self> {
        let status = summary.status.as_ref()?;
        let ((label, glyph, tone), text) = match (status.state, status.stopped_tables) {
            (StreamState::Stopped | StreamState::Retrying, _) => {
                let cause = status.problem.as_ref().map(|problem| problem.message.clone());
                (state_looks(Some(status.state)), cause.unwrap_or_default())
            }
            (_, 0) if status.failing_deliveries > 0 => {
                let text = "The warehouse is up to date, but another system is not.".into();
                ((FAILING_DELIVERY, Glyph::Failed, Tone::Fail), text)
            }
            (_, 0) => {
                let lag = duration(status.lag_ms.unwrap_or_default());
                ((LAGGING, Glyph::Clock, Tone::Warn), format!("It is {lag} behind its source."))
            }
            (_, stopped) => {
                let text = format!("{} of {} stopped.", stopped, count(status.tables, "table"));
                (state_looks(Some(StreamState::Stopped)), text)
            }
        };
        Some(Self { stream: summary.name.clone(), label, glyph, tone, text })
    }
}
