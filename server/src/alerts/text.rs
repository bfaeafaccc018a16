//! A message as people read it, in plain text of a size that every service takes.

use headrace_api::{
    run::RunKind,
    words::{count, grouped},
};
use headrace_control::alerts::{About, Item, Message, channels::Target};

/// With these, a message stays under the 20 kB that DingTalk and Feishu allow.
const MAX_PARTS: usize = 8;
const LINE_BYTES: usize = 200;
const CAUSE_BYTES_IN_DIGEST: usize = 500;
const CAUSE_BYTES: usize = 2000;

pub struct Text {
    pub heading: String,
    pub parts: Vec<Part>,
}

/// A paragraph that ends in a link.
pub struct Part {
    pub body: String,
    pub url: String,
}

impl Text {
    pub fn of(message: &Message) -> Self {
        let Message { workspace, title, url, alerts, .. } = message;
        let is_digest = alerts.len() > 1;
        let listed = &alerts[..alerts.len().min(MAX_PARTS)];
        let mut parts: Vec<_> = listed.iter().map(|item| part(item, is_digest)).collect();
        let rest = message.count - listed.iter().map(|item| item.count).sum::<u64>();
        if message.test {
            let body = "Alerts about production will arrive here.".into();
            parts.push(Part { body, url: url.clone() });
        } else if rest > 0 {
            parts.push(Part { body: format!("And {}.", count(rest, "other")), url: url.clone() });
        }
        Self { heading: line(&format!("[Headrace] {workspace}: {title}"), LINE_BYTES), parts }
    }

    /// All but the heading.
    pub fn body(&self) -> String {
        let parts = self.parts.iter().map(|Part { body, url }| format!("{body}\n{url}"));
        parts.collect::<Vec<_>>().join("\n\n")
    }
}

fn part(Item { title, facts, url, count, .. }: &Item, is_digest: bool) -> Part {
    let mut about = circumstances(&facts.about);
    if *count > 1 {
        about += &format!(" The latest of {}.", grouped(*count));
    }
    let cause = line(&facts.cause, if is_digest { CAUSE_BYTES_IN_DIGEST } else { CAUSE_BYTES });
    let lines = is_digest.then(|| line(title, LINE_BYTES)).into_iter();
    let lines: Vec<_> = lines.chain([cause, line(&about, LINE_BYTES)]).collect();
    Part { body: lines.join("\n"), url: url.clone() }
}

fn circumstances(about: &About) -> String {
    if matches!(about, About::Quality { .. }) {
        return "The rows are published in production.".into();
    }
    if matches!(about, About::Storage { .. }) {
        return "The quota covers development and production.".into();
    }
    let About::Instance { run_kind, bizdate, scheduled_at, owner, .. } = about else {
        return "Real-time sync in production.".into();
    };
    let when = match run_kind {
        RunKind::Scheduled => scheduled_at.format("scheduled for %F %R %:z").to_string(),
        RunKind::Backfill => "in a backfill".into(),
        RunKind::Manual => "in a manual run".into(),
    };
    let owner = owner.as_ref().map(|owner| format!(" Owner: {owner}.")).unwrap_or_default();
    format!("Business date {bizdate}, {when}.{owner}")
}

/// On one line, so that users' text can't pose as ours, and cut to a size.
pub fn line(text: &str, bytes: usize) -> String {
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}');
    cut(text.replace(breaks, " "), bytes)
}

pub fn cut(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// A service's own words for a refusal, without any token that it repeats.
pub fn quoted(said: &str, target: &Target) -> String {
    const SHORTEST_TOKEN: usize = 8;
    let pieces = target.url.expose().split(['/', '?', '&', '=', ':', '@']);
    let tokens = pieces.chain([target.secret.expose()]).filter(|it| it.len() >= SHORTEST_TOKEN);
    line(&tokens.fold(said.to_owned(), |said, token| said.replace(token, "…")), 300)
}
