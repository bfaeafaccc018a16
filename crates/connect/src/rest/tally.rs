//! Counting pages and records, to notice those that are missing or come twice.

use std::collections::HashSet;

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    words::{count, grouped},
};

use super::{
    clues::Clues,
    settings::{Paging, Reading},
};
use crate::records::object;

const UNCHECK: &str = "If that number is no count of these records, turn `check_total` off.";
const MOST_REMEMBERED: usize = 1_000_000;

#[derive(Default)]
pub struct Tally {
    pub pages: u64,
    /// With those that came twice.
    pub received: u64,
    repeated: u64,
    /// Whether a page is a range of positions, which a change to the list shifts.
    is_by_position: bool,
    checks_total: bool,
    total: Option<Total>,
    longest_page: usize,
    /// A hash of each of its records.
    last_page: Vec<u64>,
    /// The same for the pages so far, if they go by position.
    earlier: HashSet<u64>,
    says_more: bool,
}

struct Total {
    path: String,
    lowest: u64,
    latest: u64,
}

impl Tally {
    pub fn new(reading: &Reading) -> Self {
        Self {
            is_by_position: matches!(reading.paging, Paging::Page | Paging::Offset),
            checks_total: reading.check_total && reading.paging != Paging::Single,
            ..Self::default()
        }
    }

    /// Gives how many of the page's first records were the last page's last ones, pushed on by
    /// new records before them.
    pub fn add(&mut self, name: &str, clues: &Clues, records: Vec<u64>) -> Result<usize> {
        if self.pages == 0 && self.checks_total {
            let path = clues.path_of_total();
            let total = path.and_then(|path| Some((clues.number_at(&path)?, path)));
            self.total = total.map(|(count, path)| Total { path, lowest: count, latest: count });
        }
        let (mut has_grown, mut has_leapt) = (None, false);
        if let Some(total) = &mut self.total
            && let Some(now) = clues.number_at(&total.path).filter(|_| !records.is_empty())
        {
            // A total that has been passed was something else, such as a page's own count.
            if now < total.latest && self.is_by_position && self.received < total.latest {
                return Err(Problem::interrupted(format!(
                    "Records of `{name}` were deleted while it was read, which moves others onto pages that were read already."
                ))
                .fix(format!("Run the job again, or page by cursor. The count is `{}`. {UNCHECK}", total.path))
                .field("settings.paging"));
            }
            has_grown = Some(now > total.latest).filter(|_| self.received < now);
            has_leapt = now.saturating_sub(total.latest) > self.last_page.len() as u64;
            (total.lowest, total.latest) = (total.lowest.min(now), now);
        }
        // Without either, two records that are alike may well be two.
        let has_id =
            || clues.page.records().next().is_some_and(|it| object::at(it, "id").is_some());
        let repeated = match self.is_by_position && has_grown.unwrap_or_else(has_id) {
            true => overlap(&self.last_page, &records),
            false => 0,
        };
        if self.is_by_position && self.checks_total {
            self.remember(name, &records[repeated..], has_leapt || has_id())?;
        }
        self.pages += 1;
        self.received += records.len() as u64;
        self.repeated += repeated as u64;
        self.longest_page = self.longest_page.max(records.len());
        (self.last_page, self.says_more) = (records, clues.has_more() == Some(true));
        Ok(repeated)
    }

    /// A record that comes again has most likely taken the place of another.
    fn remember(&mut self, name: &str, records: &[u64], are_distinct: bool) -> Result<()> {
        if are_distinct && records.iter().any(|record| self.earlier.contains(record)) {
            return Err(Problem::interrupted(format!(
                "A record of `{name}` came on two pages, so the list's order changed while it was read."
            ))
            .fix("Have the API sort by a unique key, or page by cursor. If the list does hold a record twice, turn `check_total` off.")
            .field("settings.paging"));
        }
        if self.earlier.len() >= MOST_REMEMBERED {
            self.earlier.clear();
        }
        self.earlier.extend(records);
        Ok(())
    }

    pub fn was_promised_more(&self) -> bool {
        self.says_more || self.total.as_ref().is_some_and(|total| self.received < total.latest)
    }

    pub fn has_reached_the_end(&self) -> bool {
        let is_total = self.total.as_ref().is_some_and(|total| self.received == total.latest);
        !self.was_promised_more() && (is_total || self.last_page.len() < self.longest_page)
    }

    pub fn check_complete(&self, name: &str) -> Result<()> {
        let read = self.received - self.repeated;
        let Some(Total { path, lowest, .. }) = self.total.as_ref().filter(|it| read < it.lowest)
        else {
            return Ok(());
        };
        let (read, total) = (count(read, "record"), grouped(*lowest));
        Err(Problem::invalid(format!("`{name}` gave {read}, but its `{path}` says {total}."))
            .fix(format!("Check the kind of paging, and whether pages count from 0. {UNCHECK}"))
            .field("settings.paging"))
    }

    pub fn notes(&self) -> Vec<LogEntry> {
        let read = format!(
            "Read {} in {}.",
            count(self.received - self.repeated, "record"),
            count(self.pages, "page")
        );
        let repeated = format!(
            "Passed over {} that the API gave on two pages.",
            count(self.repeated, "record")
        );
        let repeated = (self.repeated > 0).then(|| LogEntry::warn(repeated));
        [LogEntry::info(read)].into_iter().chain(repeated).collect()
    }
}

fn overlap(last: &[u64], next: &[u64]) -> usize {
    let start = last.iter().rposition(|record| Some(record) == next.first());
    start.filter(|start| next.starts_with(&last[*start..])).map_or(0, |start| last.len() - start)
}
