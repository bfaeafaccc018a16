//! Owns the source's reader. Its answers go the same way as the changes, so that each arrives at
//! the boundary at which it was given.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use chrono::Utc;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid,
    job::{Bookmark, StreamOrders},
    source::SourceColumn,
    stream::Selection,
};
use headrace_connect::{
    Parallelism, Scan,
    changes::{ChangeReader, Followed, Portion},
};
use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};

/// How long a read waits for more. All else happens between two reads.
const TICK: Duration = Duration::from_millis(50);
/// The same for a second after an order, or after a table was followed or copied, as someone waits.
const HURRIED_TICK: Duration = Duration::from_millis(5);
const HURRY: Duration = Duration::from_secs(1);
/// How long requests may keep the changes waiting.
const MOST_SERVING: Duration = Duration::from_millis(250);
/// How soon a request that the source was not ready for is made again.
const RETRY_AFTER: Duration = Duration::from_millis(500);
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Tells the answer to a table's latest request from those that it no longer waits for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn {
    pub capture: Uuid,
    pub number: u64,
}

pub enum Request {
    Probe,
    /// With the columns that the table has.
    Follow(Turn, Selection, Vec<SourceColumn>),
    Copy(Turn, Parallelism),
    Leave(Uuid),
}

impl Request {
    fn capture(&self) -> Option<Uuid> {
        match self {
            Self::Probe => None,
            Self::Follow(turn, ..) | Self::Copy(turn, _) => Some(turn.capture),
            Self::Leave(capture) => Some(*capture),
        }
    }
}

pub enum News {
    Portion(Portion),
    /// The source's clock, and how far it is ahead of ours.
    Clock {
        at: Timestamp,
        lead_ms: i64,
    },
    Followed(Turn, Result<Followed>),
    Scan(Turn, Result<Scan>),
}

pub struct Reader {
    pub source: Box<dyn ChangeReader>,
    pub requests: mpsc::UnboundedReceiver<Request>,
    pub news: mpsc::Sender<News>,
    /// The bookmark of the last commit.
    pub stored: watch::Receiver<Option<Bookmark>>,
    pub orders: watch::Receiver<StreamOrders>,
}

impl Reader {
    /// Returns only to fail.
    pub async fn run(mut self) -> Result<()> {
        let (mut is_at_boundary, mut hurried_until) = (true, Instant::now());
        let mut postponed = VecDeque::<(Instant, Request)>::new();
        loop {
            let began = Instant::now();
            while is_at_boundary
                && began.elapsed() < MOST_SERVING
                && let Some(request) = self.requests.try_recv().ok().or_else(|| {
                    postponed.pop_front_if(|(due, _)| *due <= began).map(|(_, request)| request)
                })
            {
                let capture = request.capture();
                postponed.retain(|(_, earlier)| earlier.capture() != capture);
                if !self.serve(&request).await? {
                    postponed.push_back((Instant::now() + RETRY_AFTER, request));
                } else if capture.is_some() {
                    hurried_until = Instant::now() + HURRY;
                }
            }
            if self.stored.has_changed().unwrap_or_default() {
                self.acknowledge().await?;
            }
            let now = Instant::now();
            if self.orders.borrow_and_update().has_changed() {
                hurried_until = now + HURRY;
            }
            let tick = if now < hurried_until { HURRIED_TICK } else { TICK };
            let portion = self.source.read(now + tick).await?;
            is_at_boundary = portion.boundary.is_some();
            self.tell(News::Portion(portion)).await?;
        }
    }

    /// False if the source is not ready for it yet.
    async fn serve(&mut self, request: &Request) -> Result<bool> {
        let news = match *request {
            Request::Probe => {
                let asked = Utc::now();
                let at = self.source.probe().await?.at;
                let meanwhile = asked + (Utc::now() - asked) / 2;
                News::Clock { at, lead_ms: (at - meanwhile).num_milliseconds() }
            }
            Request::Follow(turn, ref selection, ref columns) => {
                self.source.recall(turn.capture, columns.clone());
                News::Followed(turn, of_table(self.source.follow(turn.capture, selection).await)?)
            }
            Request::Copy(turn, most) => {
                News::Scan(turn, of_table(self.source.copy(turn.capture, most).await)?)
            }
            Request::Leave(capture) => return self.source.leave(capture).await.map(|()| true),
        };
        match &news {
            News::Followed(_, Err(problem)) | News::Scan(_, Err(problem))
                if problem.kind == ProblemKind::Throttled =>
            {
                Ok(false)
            }
            _ => self.tell(news).await.map(|()| true),
        }
    }

    async fn tell(&mut self, news: News) -> Result<()> {
        let channel = self.news.clone();
        loop {
            match timeout(KEEP_ALIVE, channel.reserve()).await {
                Ok(Ok(room)) => {
                    room.send(news);
                    return Ok(());
                }
                // The receiver has failed, and its problem ends the job.
                Ok(Err(_)) => std::future::pending().await,
                Err(_) => self.acknowledge().await?,
            }
        }
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let Some(stored) = self.stored.borrow_and_update().clone() else { return Ok(()) };
        self.source.acknowledge(&stored).await
    }
}

/// Takes out a problem that is the whole stream's.
fn of_table<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(problem) if ends_job(&problem) => Err(problem),
        outcome => Ok(outcome),
    }
}

pub fn ends_job(problem: &Problem) -> bool {
    matches!(problem.kind, ProblemKind::Interrupted | ProblemKind::Cancelled)
}
