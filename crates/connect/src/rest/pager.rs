//! Asking for one page after another, until it is certain that none is left.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    mem::{replace, take},
};

use headrace_api::{
    Problem, ProblemKind, Result, connector::ConnectorReader, problem::OrInternal, words::grouped,
};
use reqwest::StatusCode;
use tokio::task::spawn_blocking;
use url::{Url, form_urlencoded};

use super::{
    client::Client,
    clues::Clues,
    page::Page,
    reply::Reply,
    settings::{Paging, Reading},
    tally::Tally,
};
use crate::source::of_source;

const MAX_PAGES: u64 = 1_000_000;
const MAX_EMPTY_IN_A_ROW: u64 = 1000;

pub struct Pager {
    /// The path without its query string, for messages.
    pub name: String,
    pub tally: Tally,
    client: Client,
    reading: Reading,
    start: Url,
    /// A problem here arose after the last page, whose records are sound.
    upcoming: Result<Option<Url>>,
    /// Hashes of the addresses that were asked for, and of the pages that came.
    seen: HashSet<u64>,
    hasher: RandomState,
    empty_in_a_row: u64,
}

impl Pager {
    pub fn new(client: Client, reader: &ConnectorReader, reading: Reading) -> Result<Self> {
        let mut start =
            client.url(&reader.table, &reader.params).map_err(|it| it.field("table"))?;
        if let Some(size) = reading.page_size {
            let name = Some(reading.size_parameter.as_str()).filter(|name| !name.is_empty());
            start = with_parameter(&start, name.unwrap_or("limit"), &size.to_string());
        }
        let mut pager = Self {
            name: reader.table.split('?').next().unwrap_or_default().into(),
            tally: Tally::new(&reading),
            upcoming: Ok(None),
            seen: HashSet::new(),
            hasher: RandomState::new(),
            empty_in_a_row: 0,
            client,
            reading,
            start,
        };
        pager.upcoming = Ok(Some(pager.numbered().unwrap_or_else(|| pager.start.clone())));
        Ok(pager)
    }

    /// The next page, which may be empty. `None` once all have come.
    pub async fn next(&mut self) -> Result<Option<Page>> {
        let Some(url) = replace(&mut self.upcoming, Ok(None))? else {
            return self.tally.check_complete(&self.name).map(|()| None);
        };
        if !self.seen.insert(self.hasher.hash_one(url.as_str())) {
            return Err(self.in_a_loop("leads back to a page that was read already"));
        }
        let reply = self.client.get(&url).await;
        let mut reply = reply.map_err(|problem| of_source(&self.client.source, problem))?;
        let mut page = match reply.status {
            StatusCode::NO_CONTENT => Page::default(),
            StatusCode::OK | StatusCode::PARTIAL_CONTENT => {
                self.parse(take(&mut reply.body)).await?
            }
            status if self.is_past_the_end(status) => Page::default(),
            status => return Err(self.refusal(status)),
        };
        let records = page.records().map(|record| self.hasher.hash_one(record));
        let records: Vec<u64> = records.collect();
        if !records.is_empty() && !self.seen.insert(self.hasher.hash_one(&records)) {
            // Asked for a page beyond the last, some APIs give the last once more.
            if self.numbered().is_some() && self.tally.has_reached_the_end() {
                return Ok(Some(Page::default()));
            }
            return Err(self.in_a_loop("gives the same records again"));
        }
        self.empty_in_a_row = if records.is_empty() { self.empty_in_a_row + 1 } else { 0 };
        let repeated =
            self.tally.add(&self.name, &Clues { reply: &reply, page: &page }, records)?;
        self.upcoming = self.after(&url, &reply, &page);
        page.skip(repeated);
        Ok(Some(page))
    }

    async fn parse(&mut self, body: Vec<u8>) -> Result<Page> {
        let (name, mut path) = (self.name.clone(), self.reading.records.clone());
        let parse = move || Page::parse(&name, body, &mut path).map(|page| (page, path));
        let (page, path) = spawn_blocking(parse).await.or_internal()??;
        self.reading.records = path;
        Ok(page)
    }

    /// The next page's address, if pages go by numbers or offsets.
    fn numbered(&self) -> Option<Url> {
        let number = match self.reading.paging {
            Paging::Page => u64::from(self.reading.first_page) + self.tally.pages,
            Paging::Offset => u64::from(self.reading.first_offset) + self.tally.received,
            _ => return None,
        };
        Some(with_parameter(&self.start, self.reading.parameter(), &number.to_string()))
    }

    /// A short page is not the last: an API may give fewer records than it was asked for.
    fn after(&self, asked: &Url, reply: &Reply, page: &Page) -> Result<Option<Url>> {
        let (clues, reading) = (Clues { reply, page }, &self.reading);
        let (has_more, is_empty) = (clues.has_more(), self.empty_in_a_row > 0);
        let next = match reading.paging {
            Paging::Single => return Ok(None),
            // A link outweighs a flag, which may be about something else.
            paging if has_more == Some(false) && (paging != Paging::Link || is_empty) => {
                return Ok(None);
            }
            Paging::Page if is_empty && has_more.is_none() => return Ok(None),
            Paging::Offset if is_empty => None,
            Paging::Page | Paging::Offset => self.numbered(),
            Paging::Cursor if clues.is_compound_at(&reading.cursor) => {
                let message = format!("The cursor of `{}` is a list or an object.", self.name);
                return Err(Problem::invalid(message)
                    .fix("Give the path to a text or a number within it.")
                    .field("settings.cursor"));
            }
            Paging::Cursor => (clues.text_at(&reading.cursor))
                .map(|cursor| with_parameter(&self.start, reading.parameter(), &cursor)),
            Paging::Link => {
                let link = if reading.link.is_empty() {
                    clues.next_link()
                } else {
                    clues.text_at(&reading.link)
                };
                link.map(|link| self.client.follow(&reply.url, &link)).transpose()?
            }
        };
        // At the end of a feed, the cursor stays where it is.
        let next = next.filter(|next| !is_empty || next != asked);
        let is_in_doubt = self.tally.pages == 1 && !is_empty && has_more.is_none();
        match next {
            Some(_)
                if self.tally.pages >= MAX_PAGES || self.empty_in_a_row >= MAX_EMPTY_IN_A_ROW =>
            {
                Err(self
                    .in_a_loop(&format!("has no end after {} pages", grouped(self.tally.pages))))
            }
            Some(next) => Ok(Some(next)),
            None if has_more == Some(true) => Err(self.has_more("says so")),
            None => match clues.sign_of_more().or_else(|| clues.next_link().map(|_| "Link".into()))
            {
                Some(sign) if is_in_doubt => Err(self.has_more(&format!("has `{sign}`"))),
                _ => Ok(None),
            },
        }
    }

    fn is_past_the_end(&self, status: StatusCode) -> bool {
        let is_later = self.numbered().is_some() && self.tally.pages > 0;
        match status.as_u16() {
            404 | 416 => is_later && !self.tally.was_promised_more(),
            400 | 422 => is_later && self.tally.has_reached_the_end(),
            _ => false,
        }
    }

    fn refusal(&self, status: StatusCode) -> Problem {
        let (kind, field, fix) = match status.as_u16() {
            401 | 403 => (
                ProblemKind::Unavailable,
                "source",
                "Check the data source's login, and its rights.",
            ),
            404 | 410 => {
                (ProblemKind::NotFound, "table", "Check the path, and the data source's base URL.")
            }
            _ => (
                ProblemKind::Unavailable,
                "table",
                "Check the path, its parameters and the paging.",
            ),
        };
        let (page, name, source) = (grouped(self.tally.pages + 1), &self.name, &self.client.source);
        let message = format!("`{source}` answered {status} for page {page} of `{name}`.");
        Problem::new(kind, message).fix(fix).field(field)
    }

    fn in_a_loop(&self, does: &str) -> Problem {
        Problem::invalid(format!("The paging of `{}` {does}.", self.name))
            .fix("Check the kind of paging, and its parameter's name. An API ignores one that it doesn't know.")
            .field("settings.paging")
    }

    fn has_more(&self, why: &str) -> Problem {
        Problem::invalid(format!("`{}` has more pages than this paging reaches: a reply {why}.", self.name))
            .fix("Set the paging as the API's documentation describes it. `none` reads just the first page.")
            .field("settings.paging")
    }
}

/// The other parameters stay as they are written.
fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let is_other =
        |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(other, _)| other != name);
    let others: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_other).collect();
    let mut changed = url.clone();
    changed.set_query(Some(&others.join("&")));
    changed.query_pairs_mut().append_pair(name, value);
    changed
}
