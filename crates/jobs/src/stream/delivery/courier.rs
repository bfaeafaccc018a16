//! One delivery: a round after each of the stream's commits, and pauses after failures.

use std::{
    mem,
    time::{Duration, Instant},
};

use headrace_api::{
    Problem, ProblemKind, Result,
    job::{Bookmark, DeliveryNews, Feed},
};
use tokio::sync::watch;

use super::round::Line;
use crate::Context;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Courier {
    context: Context,
    target: String,
    line: Option<Line>,
    setback: Option<Setback>,
    /// Not yet reported.
    rows_sent: u64,
}

struct Setback {
    feed: Feed,
    at: Instant,
    pause: Duration,
}

impl Setback {
    /// Whoever waits, or has changed the connection, may have mended the cause.
    fn is_over(&self, feed: &Feed) -> bool {
        self.at.elapsed() >= self.pause
            || feed.ticket != self.feed.ticket
            || feed.target != self.feed.target
    }
}

impl Courier {
    pub fn new(context: Context, target: String) -> Self {
        Self { context, target, line: None, setback: None, rows_sent: 0 }
    }

    /// An idle stream commits too, about once a second.
    pub async fn run(mut self, mut commits: watch::Receiver<Option<Bookmark>>) {
        commits.mark_changed();
        while commits.changed().await.is_ok() {
            let host = self.context.host.clone();
            let news = match host.read_feed(&self.target).await {
                Ok(feed) if self.setback.as_ref().is_some_and(|it| !it.is_over(&feed)) => continue,
                Ok(feed) => self.take(feed).await,
                Err(problem) => DeliveryNews::Failed { ticket: None, problem },
            };
            // The next round tells it again.
            host.report_delivery(&self.target, news).await.ok();
        }
    }

    async fn take(&mut self, feed: Feed) -> DeliveryNews {
        let was_open = self.line.is_some();
        let mut outcome = self.round(&feed).await;
        if was_open && outcome.is_err() {
            // The connection may have gone stale, or a table may have been dropped.
            outcome = self.round(&feed).await;
        }
        let earlier = self.setback.take();
        let Err(problem) = outcome else {
            let ticket = if feed.is_settled { feed.ticket } else { 0 };
            let (tables, rows) = (feed.tables.len() as u64, mem::take(&mut self.rows_sent));
            return DeliveryNews::Delivered { tables, watermark: feed.watermark, ticket, rows };
        };
        let pause = pause_after(&problem, earlier.map(|it| it.pause));
        let ticket = Some(feed.ticket);
        self.setback = Some(Setback { feed, at: Instant::now(), pause });
        DeliveryNews::Failed { ticket, problem }
    }

    async fn round(&mut self, feed: &Feed) -> Result<()> {
        let mut line = match self.line.take().filter(|line| line.serves(feed)) {
            Some(line) => line,
            None => Line::open(&self.context, feed)?,
        };
        let outcome = line.round(&self.context, feed).await;
        self.rows_sent += mem::take(&mut line.rows_sent);
        outcome.map(|()| self.line = Some(line))
    }
}

fn pause_after(problem: &Problem, last: Option<Duration>) -> Duration {
    match problem.kind {
        ProblemKind::Interrupted => last.map_or(SHORTEST_PAUSE, |it| (it * 2).min(LONGEST_PAUSE)),
        _ => LONGEST_PAUSE,
    }
}
