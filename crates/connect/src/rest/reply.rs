//! One whole reply, asked for again while its failure may pass.

use std::{
    io::Read,
    time::{Duration, SystemTime},
};

use chrono::DateTime;
use flate2::read::MultiGzDecoder;
use headrace_api::{
    Problem, ProblemKind, Result,
    words::{count, duration, size},
};
use reqwest::{
    Response, StatusCode,
    header::{AsHeaderName, CONTENT_ENCODING, DATE, HeaderMap, RETRY_AFTER},
};
use url::Url;

use crate::{Control, store::web::is_passing};

const MAX_BYTES: usize = 64 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// How often a request is sent again: after a fault, when throttled, and when told how long to wait.
const RETRIES: [u32; 3] = [5, 9, 100];

pub struct Reply {
    pub status: StatusCode,
    /// Where it came from, after any redirects. It may hold secrets.
    pub url: Url,
    pub headers: HeaderMap,
    /// Empty unless the status is a success or 400 or 401, whose bodies may name a cause.
    pub body: Vec<u8>,
}

impl Reply {
    pub async fn read(mut response: Response) -> Result<Self> {
        let (status, url) = (response.status(), response.url().clone());
        let mut reply = Self { status, url, headers: response.headers().clone(), body: Vec::new() };
        if !status.is_success() && !matches!(status.as_u16(), 400 | 401) {
            return Ok(reply);
        }
        reply.body.reserve(response.content_length().unwrap_or(0).min(MAX_BYTES as u64) as usize);
        while let Some(chunk) = response.chunk().await.map_err(|_| cut_short())? {
            check_size(reply.body.len() + chunk.len())?;
            reply.body.extend_from_slice(&chunk);
        }
        let is_gzip =
            reply.header(CONTENT_ENCODING).is_some_and(|it| it.eq_ignore_ascii_case("gzip"));
        if is_gzip && !reply.body.is_empty() {
            let mut plain = Vec::new();
            let mut decoder = MultiGzDecoder::new(&reply.body[..]).take(MAX_BYTES as u64 + 1);
            check_size(decoder.read_to_end(&mut plain).map_err(|_| cut_short())?)?;
            reply.body = plain;
        }
        Ok(reply)
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    /// A date counts from the server's own clock, where it tells that.
    fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER)?;
        if let Ok(seconds) = text.parse() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        let time = |text: &str| DateTime::parse_from_rfc2822(text).ok().map(SystemTime::from);
        let now = self.header(DATE).and_then(time).unwrap_or_else(SystemTime::now);
        Some(time(text)?.duration_since(now).unwrap_or_default())
    }
}

/// Gives the first reply that asking again would not change. A server that can't be reached is
/// tried again only if it `has_answered` before. A problem's field is one of the connection's.
pub async fn patiently<F: Future<Output = Result<Reply>>>(
    source: &str,
    control: &Control,
    has_answered: bool,
    attempt: impl Fn() -> F,
) -> Result<Reply> {
    let (mut retries, mut waited) = ([0; 3], Duration::ZERO);
    loop {
        let (problem, cause, asked) = match control.wait(source, attempt()).await? {
            Ok(reply) => {
                let (status, asked) = (reply.status, reply.retry_after());
                if !is_passing(status) && (status != StatusCode::FORBIDDEN || asked.is_none()) {
                    return Ok(reply);
                }
                let cause = if asked.is_some() { 2 } else { usize::from(status.as_u16() == 429) };
                let times = count(u64::from(retries.iter().sum::<u32>()) + 1, "request");
                let problem = Problem::interrupted(format!(
                    "After {times}, the server still answered {status}."
                ));
                (problem.fix("Try again later, or ask for larger pages."), cause, asked)
            }
            Err(problem) if problem.kind != ProblemKind::Interrupted => return Err(problem),
            Err(problem) if problem.field.is_some() && !has_answered => return Err(problem),
            Err(problem) => (problem, 0, None),
        };
        let pause =
            asked.unwrap_or_else(|| FIRST_PAUSE * (1 << retries[cause])).max(FIRST_PAUSE / 5);
        waited = waited.saturating_add(pause);
        if asked.is_some() && pause > control.patience {
            let pause = duration(pause.as_millis().min(u64::MAX.into()) as u64);
            let message = format!("The server is throttling requests, and asks to wait {pause}.");
            return Err(Problem::unavailable(message)
                .fix("Try again after that.")
                .field("base_url"));
        }
        if retries[cause] == RETRIES[cause] || waited > control.patience {
            return Err(problem.field("base_url"));
        }
        retries[cause] += 1;
        control
            .stop
            .run_until_cancelled(tokio::time::sleep(pause))
            .await
            .ok_or_else(Problem::cancelled)?;
    }
}

fn cut_short() -> Problem {
    Problem::interrupted("A reply was cut short.")
        .fix("Check the network and the server, then try again.")
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let message = format!("A reply is larger than {}.", size(MAX_BYTES as u64));
    Err(Problem::new(ProblemKind::TooLarge, message).fix("Ask for smaller pages."))
}
