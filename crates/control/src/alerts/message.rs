//! What an alert says.

use headrace_api::{
    Result, Timestamp, Uuid, ZonedTime, alert::Trigger, endpoint::path_segment, run::RunKind,
    words::count,
};
use serde::{Deserialize, Serialize};

use crate::{Control, access::Scope, store::Row};

const MAX_CAUSE_BYTES: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Failed,
    Skipped,
    Slow,
    DeadlineAtRisk,
    DeadlineMissed,
    StreamStopped,
    TableStopped,
    StreamLagging,
    LogRetained,
    DeliveryStopped,
    DeliveryLagging,
    WeakRuleFailed,
    StorageNearlyFull,
}

impl Event {
    pub(super) fn trigger(self) -> Trigger {
        match self {
            Self::Failed | Self::Skipped | Self::StorageNearlyFull => Trigger::Failure,
            Self::WeakRuleFailed => Trigger::Quality,
            Self::Slow => Trigger::Slow,
            Self::DeadlineAtRisk | Self::DeadlineMissed => Trigger::Deadline,
            Self::StreamStopped
            | Self::TableStopped
            | Self::StreamLagging
            | Self::LogRetained
            | Self::DeliveryStopped
            | Self::DeliveryLagging => Trigger::Stream,
        }
    }
}

/// What an alert is about, as it was when the alert was raised.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Facts {
    #[serde(flatten)]
    pub about: About,
    /// Holds no secret, and no row's values.
    pub cause: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum About {
    Instance {
        workflow: String,
        node: String,
        run_kind: RunKind,
        bizdate: String,
        scheduled_at: ZonedTime,
        owner: Option<String>,
    },
    Stream {
        stream: String,
        table: Option<String>,
        /// The data source that it goes to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delivery: Option<String>,
    },
    Quality {
        checked_table: String,
    },
    Storage {
        stored_bytes: u64,
        quota: u64,
    },
}

impl Facts {
    pub(super) fn new(about: About, cause: &str) -> Self {
        Self { about, cause: cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)].into() }
    }

    pub(super) fn title(&self, event: Event) -> String {
        let happened = match event {
            Event::Failed => "failed",
            Event::Skipped => "was skipped",
            Event::WeakRuleFailed => "fails a weak quality rule",
            Event::Slow => "is running long",
            Event::DeadlineAtRisk => "will miss its deadline",
            Event::DeadlineMissed => "missed its deadline",
            Event::StreamStopped | Event::TableStopped | Event::DeliveryStopped => "has stopped",
            Event::StreamLagging | Event::DeliveryLagging => "is lagging",
            Event::StorageNearlyFull => "is nearly full",
            Event::LogRetained => "holds back much of its source's log",
        };
        match &self.about {
            About::Instance { workflow, node, .. } => format!("{node} of {workflow} {happened}"),
            About::Stream { stream, delivery: Some(target), .. } => {
                format!("The delivery of the stream {stream} to {target} {happened}")
            }
            About::Quality { checked_table } => format!("{checked_table} {happened}"),
            About::Storage { .. } => format!("The workspace's storage {happened}"),
            About::Stream { stream, table: None, .. } => format!("The stream {stream} {happened}"),
            About::Stream { stream, table: Some(table), .. } => {
                format!("{table} of the stream {stream} {happened}")
            }
        }
    }

    /// The console's page, given the alert's `instance_id`.
    pub(super) fn path(&self, scope: &Scope, instance: Uuid) -> String {
        match &self.about {
            About::Instance { .. } => format!("{}/instances/{instance}", home(scope)),
            About::Quality { checked_table } => {
                format!("{}/catalog/{}?tab=quality", home(scope), path_segment(checked_table))
            }
            About::Storage { .. } => format!("{}/settings/usage", home(scope)),
            About::Stream { stream, .. } => {
                format!("{}/streams/{}", home(scope), path_segment(stream))
            }
        }
    }
}

/// One or more alerts for one channel. As JSON, this is what a webhook gets.
#[derive(Debug, Clone, Serialize)]
pub struct Message {
    /// The same each time that it is tried.
    pub id: Uuid,
    pub test: bool,
    pub workspace: String,
    pub title: String,
    /// The console's list of alerts.
    pub url: String,
    /// All that it stands for, whether listed or not.
    pub count: u64,
    pub alerts: Vec<Item>,
}

/// The latest of a node's or a stream's alerts about one kind of event.
#[derive(Debug, Clone, Serialize)]
pub struct Item {
    pub id: Uuid,
    pub trigger: Trigger,
    pub event: Event,
    pub title: String,
    #[serde(flatten)]
    pub facts: Facts,
    pub url: String,
    pub raised_at: Timestamp,
    /// This one and those like it.
    pub count: u64,
}

impl Item {
    /// From a row of `alerts` with a column `repeats`.
    pub(super) fn from_row(control: &Control, scope: &Scope, row: &Row) -> Result<Self> {
        let (event, facts): (Event, Facts) = (row.json("event")?, row.json("facts")?);
        let path = facts.path(scope, row.get("instance_id")?);
        let repeats = row.get("repeats")?;
        let times =
            if repeats > 1 { format!(" ({})", count(repeats, "time")) } else { String::new() };
        Ok(Self {
            id: row.get("id")?,
            trigger: event.trigger(),
            event,
            title: facts.title(event) + &times,
            facts,
            url: format!("{}{path}", control.settings.public_url),
            raised_at: row.get("raised_at")?,
            count: repeats,
        })
    }
}

impl Message {
    pub(super) fn new(
        control: &Control,
        scope: &Scope,
        id: Uuid,
        total: u64,
        alerts: Vec<Item>,
    ) -> Self {
        let title = match alerts.as_slice() {
            [only] => only.title.clone(),
            _ => count(total, "alert"),
        };
        let url = format!("{}{}/settings/alerts", control.settings.public_url, home(scope));
        Self { id, test: false, workspace: scope.name.clone(), title, url, count: total, alerts }
    }

    pub(super) fn test(control: &Control, scope: &Scope, channel: &str, user: &str) -> Self {
        let title = format!("A test of the channel {channel}, sent by {user}");
        Self { test: true, title, ..Self::new(control, scope, Uuid::now_v7(), 0, Vec::new()) }
    }
}

fn home(scope: &Scope) -> String {
    format!("/w/{}/prod", path_segment(&scope.name))
}
