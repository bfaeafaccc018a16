//! The lead's side of reading: it takes in what its parts do, beside reading its own share.

use std::pin::pin;

use headrace_api::{
    Problem, Result,
    job::LogEntry,
    run::Progress,
    words::{count, joined},
};
use tokio_util::sync::CancellationToken;

use super::{
    Lead, Setback,
    messages::{News, Order},
    out_of_turn,
};
use crate::sync::{Pace, increment::Advance, tally::Tally, target::Staged};

/// What the lead's own readers share, and its parts' news is added to.
pub struct Own<'a> {
    pub tally: &'a Tally,
    pub pace: &'a Pace,
    pub advance: &'a Advance,
    pub stop: &'a CancellationToken,
}

impl Lead {
    /// From here on, a failure is the job's own unless it is marked otherwise.
    pub fn begin(&self) {
        *self.setback() = None;
        let names = (0..self.parts.count()).map(|part| self.parts.worker(part));
        let names = [&*self.member.worker].into_iter().chain(names).map(|it| format!("`{it}`"));
        let workers = count(self.member.team.size as u64, "worker");
        self.job_host
            .log(LogEntry::info(format!("Spread over {workers}: {}.", joined(names, "and"))));
    }

    /// Gives what the lead's own `reading` gives and what the parts have staged, once all are done.
    /// If one fails, the lead's own readers have ended on return.
    pub async fn gather<T>(
        &self,
        own: Own<'_>,
        reading: impl Future<Output = Result<T>>,
    ) -> Result<(T, Vec<Staged>)> {
        let parts = self.parts.count();
        let mut gathering = Gathering {
            lead: self,
            own: &own,
            counts: vec![Progress::default(); parts],
            staged: (0..parts).map(|_| None).collect(),
            still_reading: self.member.team.size,
        };
        let (mut reading, mut outcome) = (pin!(reading), None);
        while gathering.still_reading > 0 {
            let taken = tokio::select! {
                read = &mut reading, if outcome.is_none() => {
                    outcome = Some(read?);
                    gathering.finished(&self.member.worker, own.tally.own_rows_read())
                }
                arrival = self.parts.next() => {
                    arrival.and_then(|(part, news)| gathering.take(part, news))
                }
            };
            if let Err(problem) = taken {
                own.stop.cancel();
                if outcome.is_none() {
                    reading.await.ok();
                }
                return Err(problem);
            }
        }
        Ok((outcome.ok_or_else(out_of_turn)?, gathering.staged.into_iter().flatten().collect()))
    }
}

struct Gathering<'a> {
    lead: &'a Lead,
    own: &'a Own<'a>,
    /// Each part's, as last heard.
    counts: Vec<Progress>,
    staged: Vec<Option<Staged>>,
    still_reading: usize,
}

impl Gathering<'_> {
    fn take(&mut self, part: usize, news: Option<News>) -> Result<()> {
        let (lead, Own { tally, advance, .. }) = (self.lead, self.own);
        match news {
            _ if self.staged[part].is_some() => {}
            Some(News::Counts(now)) => {
                tally.count_elsewhere(std::mem::replace(&mut self.counts[part], now), now);
            }
            Some(News::Dirty(dirt)) => tally.dirty(*dirt)?,
            Some(News::Note(note)) => lead.job_host.log(note),
            Some(News::Done { staged, tracked }) => {
                if !advance.take_in(tracked)? {
                    *lead.setback() = Some(Setback::Undivided);
                    return Err(Problem::conflict(
                        "Equal rows lie in the cursor's overlap, and only one worker can count them.",
                    ));
                }
                self.staged[part] = Some(staged);
                self.finished(lead.parts.worker(part), self.counts[part].rows_read)?;
            }
            Some(News::Failed(problem)) => return Err(lead.parts.failed(part, problem)),
            Some(News::CheckedIn) => return Err(out_of_turn()),
            None => {
                *lead.setback() = Some(Setback::PartLost);
                return Err(lead.parts.lost(part));
            }
        }
        Ok(())
    }

    /// The others take over its share of the rate limit.
    fn finished(&mut self, worker: &str, rows: u64) -> Result<()> {
        let message = format!("`{worker}` has read {}.", count(rows, "row"));
        self.lead.job_host.log(LogEntry::info(message));
        self.still_reading -= 1;
        self.own.pace.share_among(self.still_reading);
        self.lead.parts.order(&Order::StillReading(self.still_reading))
    }
}
