//! Sending alerts and heartbeats.

mod bots;
mod mail;
mod text;
mod webhook;

use std::time::{Duration, Instant};

use headrace_api::{
    Done, Problem, Result,
    alert::{AlertChannel, ChannelKind, SetAlertChannel, TestAlertChannel},
};
use headrace_control::{
    Control,
    access::Permit,
    alerts::{
        self, channels,
        outbox::{self, Parcel},
    },
    streams::alerts::look_for_trouble,
};
use tokio::time::{sleep, timeout};
use url::Url;

const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_URL_BYTES: usize = 4096;

/// Watches for delays, and sends what is due. Never returns.
pub async fn keep_alerting(control: &Control) {
    tokio::join!(
        every(Duration::from_millis(500), "Sending alerts", || send_due(control)),
        every(Duration::from_millis(500), "Looking for delays", || look_and_rest(control)),
        every(Duration::from_secs(1), "Watching streams", || look_for_trouble(control)),
        every(Duration::from_secs(600), "Removing old alerts", || alerts::expire(control)),
    );
}

async fn every<F: Future<Output = Result<()>>>(pause: Duration, name: &str, chore: impl Fn() -> F) {
    const AFTER_FAILURE: Duration = Duration::from_secs(10);
    loop {
        if let Err(problem) = chore().await {
            tracing::warn!("{name} failed, and will be tried again: {problem}");
            sleep(AFTER_FAILURE).await;
        }
        sleep(pause).await;
    }
}

/// With thousands of deadlines a look takes a while, and must not take most of the time.
async fn look_and_rest(control: &Control) -> Result<()> {
    const LONGEST_REST: Duration = Duration::from_secs(30);
    let began = Instant::now();
    alerts::look_for_delays(control).await?;
    sleep(LONGEST_REST.min(began.elapsed() * 4)).await;
    Ok(())
}

async fn send_due(control: &Control) -> Result<()> {
    for parcel in outbox::take_due(control).await? {
        let control = control.clone();
        // On a task of its own, so that a slow channel holds up no other.
        tokio::spawn(async move {
            if let Err(problem) = deliver(&control, &parcel).await {
                tracing::warn!("A channel of `{}` failed: {problem}", parcel.message.workspace);
            }
        });
    }
    Ok(())
}

async fn deliver(control: &Control, parcel: &Parcel) -> Result<()> {
    let sent = timeout(TIME_LIMIT, send(parcel)).await.unwrap_or_else(|_| {
        Err(Problem::interrupted(format!("No answer came within {} s.", TIME_LIMIT.as_secs()))
            .fix("Check the URL, and that a firewall lets this machine through."))
    });
    outbox::settle(control, parcel, sent.as_ref().err()).await?;
    sent
}

async fn send(Parcel { kind, target, options, message, .. }: &Parcel) -> Result<()> {
    let target = target.as_ref().map_err(Problem::clone)?;
    match kind {
        ChannelKind::Email => mail::send(target, options, message).await,
        ChannelKind::Webhook => webhook::send(target, message).await,
        ChannelKind::Heartbeat => webhook::beat(target).await,
        ChannelKind::Slack => bots::slack(target, message).await,
        ChannelKind::DingTalk => bots::dingtalk(target, message).await,
        ChannelKind::Feishu => bots::feishu(target, message).await,
    }
}

pub async fn test_channel(
    control: Control,
    permit: Permit,
    request: TestAlertChannel,
) -> Result<Done> {
    let parcel = outbox::take_test(&control, &permit, &request.channel).await?;
    deliver(&control, &parcel).await.map(|()| Done {})
}

pub async fn set_channel(
    control: Control,
    permit: Permit,
    mut request: SetAlertChannel,
) -> Result<AlertChannel> {
    for (field, value) in [("url", &mut request.url), ("secret", &mut request.secret)] {
        *value = value.as_ref().map(|value| value.expose().trim().into());
        if value.as_ref().is_some_and(|value| value.expose().len() > MAX_URL_BYTES) {
            let message = format!("A URL or a secret has at most {MAX_URL_BYTES} characters.");
            return Err(Problem::invalid(message).field(field));
        }
    }
    let kind = request.kind;
    if !kind.can_sign() && request.secret.as_ref().is_some_and(|secret| !secret.is_empty()) {
        return Err(Problem::invalid(format!("{} channels take no secret.", kind.label()))
            .fix("Leave it out: the URL holds all that they need.")
            .field("secret"));
    }
    let address = request.url.as_ref().map(|url| match kind {
        ChannelKind::Email => Ok(mail::Relay::parse(url)?.to_string()),
        _ => Ok(webhook::parse(url)?.origin().ascii_serialization()),
    });
    let address = address.transpose().map_err(|problem: Problem| problem.field("url"))?;
    if kind == ChannelKind::Email {
        mail::addressed(request.from.as_deref(), &request.to)?;
    } else if request.from.is_some() || !request.to.is_empty() {
        return Err(Problem::invalid("Only e-mail has a sender and recipients.").field("to"));
    }
    channels::set(&control, &permit, request, address).await
}

/// Reads the argument of `--public-url`.
pub fn public_url(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let origin = |url: Url| {
        let origin = url.origin().ascii_serialization();
        (url.as_str().strip_suffix('/') == Some(&origin)).then_some(origin)
    };
    url.and_then(origin).ok_or("write it without a path, such as https://headrace.example.com")
}
