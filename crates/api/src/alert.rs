//! Telling people about production's failures and delays, and telling a monitor that all is well.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Done, Problem, Secret, Timestamp, Uuid, ZonedTime,
    access::{
        Access::Member,
        Permission::{Manage, OperateProd, ReadProdLogs},
    },
    words::keywords,
};

/// How many alerts one reply holds at most.
pub const PAGE_SIZE: usize = 50;

keywords! {
    Trigger as "a reason for an alert" {
        Failure = "failure",
        Slow = "slow",
        Deadline = "deadline",
        /// A stream or one of its tables has stopped, it lags, or its source holds much log back.
        Stream = "stream",
        /// Rows that fail a weak quality rule were published.
        Quality = "quality",
    }
}

keywords! {
    ChannelKind as "a kind of channel" {
        Webhook = "webhook",
        Slack = "slack",
        DingTalk = "dingtalk",
        Feishu = "feishu",
        Email = "email",
        /// Gets no alerts, but a request each minute while the scheduler works.
        Heartbeat = "heartbeat",
    }
}

impl ChannelKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Webhook => "Webhook",
            Self::Slack => "Slack",
            Self::DingTalk => "DingTalk",
            Self::Feishu => "Feishu",
            Self::Email => "E-mail",
            Self::Heartbeat => "Heartbeat",
        }
    }

    /// Whether it takes a secret beside its URL.
    pub fn can_sign(self) -> bool {
        matches!(self, Self::Webhook | Self::DingTalk | Self::Feishu)
    }
}

/// Where alerts go. Its URL and its secret are never given back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AlertChannel {
    pub name: String,
    pub kind: ChannelKind,
    /// The URL without its path and credentials.
    pub address: String,
    /// Whether it has a secret.
    pub signed: bool,
    /// For e-mail.
    pub from: Option<String>,
    pub to: Vec<String>,
    pub triggers: Vec<Trigger>,
    /// An empty list means all.
    pub workflows: Vec<String>,
    pub enabled: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_sent_at: Option<Timestamp>,
    /// Why the last delivery failed.
    pub problem: Option<Problem>,
}

keywords! {
    DeliveryState as "a delivery's state" {
        Pending = "pending",
        Sent = "sent",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub channel: String,
    pub state: DeliveryState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    pub id: Uuid,
    pub trigger: Trigger,
    pub title: String,
    pub cause: String,
    /// Absent for a stream, as is the time.
    pub bizdate: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub scheduled_at: Option<ZonedTime>,
    /// The console's page for the instance or the stream, from its root.
    pub path: String,
    #[schema(value_type = String, format = DateTime)]
    pub raised_at: Timestamp,
    pub deliveries: Vec<Delivery>,
}

endpoints! {
    /// Lists the channels, by name.
    Get "/workspaces/{workspace}/alert-channels" for Member(ReadProdLogs);
    ListAlertChannels { workspace: String } -> Vec<AlertChannel>;

    /// Adds or replaces a channel.
    Put "/workspaces/{workspace}/alert-channels/{channel}" for Member(Manage);
    SetAlertChannel {
        workspace: String,
        channel: String,
        kind: ChannelKind,
        /// `https://…`, or `smtp://…` or `smtps://…` for e-mail. A saved one stays unless given.
        url: Option<Secret>,
        /// Signs a webhook's requests. A saved one stays unless this or the URL is given.
        secret: Option<Secret>,
        from: Option<String>,
        #[serde(default)]
        to: Vec<String>,
        /// All unless given.
        triggers: Option<Vec<Trigger>>,
        #[serde(default)]
        workflows: Vec<String>,
        /// True unless given.
        enabled: Option<bool>,
    } -> AlertChannel;

    /// Deletes a channel.
    Delete "/workspaces/{workspace}/alert-channels/{channel}" for Member(Manage);
    DeleteAlertChannel { workspace: String, channel: String } -> Done;

    /// Sends a test message now, and fails with the cause if it is not taken.
    Post "/workspaces/{workspace}/alert-channels/{channel}/test" for Member(OperateProd);
    TestAlertChannel { workspace: String, channel: String } -> Done;

    /// Lists alerts, newest first, 50 at a time.
    Get "/workspaces/{workspace}/alerts" for Member(ReadProdLogs);
    ListAlerts { workspace: String, before: Option<Uuid> } -> Vec<Alert>;
}

impl SetAlertChannel {
    /// With every default, and no URL yet.
    pub fn new(workspace: String, channel: String, kind: ChannelKind) -> Self {
        Self {
            workspace,
            channel,
            kind,
            url: None,
            secret: None,
            from: None,
            to: Vec::new(),
            triggers: None,
            workflows: Vec::new(),
            enabled: None,
        }
    }

    /// One that leaves a channel as it is.
    pub fn keeping(workspace: String, channel: AlertChannel) -> Self {
        let AlertChannel { name, kind, from, to, triggers, workflows, enabled, .. } = channel;
        let (triggers, enabled) = (Some(triggers), Some(enabled));
        Self { from, to, triggers, workflows, enabled, ..Self::new(workspace, name, kind) }
    }
}
