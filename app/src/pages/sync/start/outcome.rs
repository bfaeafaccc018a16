//! What each combination of answers sets up.

use headrace_api::{
    stream::StreamDefinition,
    sync::{CursorRule, FirstRun, Increment, NewRows, SyncJob, Target, WriteMode},
};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Answer, Rows, What, When};
use crate::{pages::sync::Choice, ui::UrlState};

/// What carries a sync out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Means {
    SyncNode,
    DatabaseNode,
    Stream,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    pub when: When,
    pub what: What,
    pub rows: Rows,
}

impl Answers {
    pub fn in_url(url: UrlState) -> Memo<Self> {
        let (when, what, rows) = (When::in_url(url), What::in_url(url), Rows::in_url(url));
        Memo::new(move |_| {
            let when = when.get().unwrap_or_default();
            // Unless told otherwise, each keeps a true copy, which takes noticing deletes.
            let usual = if when == When::Batch { Rows::All } else { Rows::Both };
            Self { when, what: what.get().unwrap_or_default(), rows: rows.get().unwrap_or(usual) }
        })
    }

    /// For the stream's wizard.
    pub fn query(self) -> String {
        format!("what={}&rows={}", self.what.card().word, self.rows.card().word)
    }

    /// Without changes there is nothing to follow, so that is one copy, made at once.
    pub fn means(self) -> Means {
        match (self.when, self.what, self.rows) {
            (When::RealTime, _, Rows::Changes | Rows::Both) => Means::Stream,
            (_, What::Table, _) => Means::SyncNode,
            _ => Means::DatabaseNode,
        }
    }

    pub fn choice(self) -> Choice {
        if self.what == What::Database { Choice::everything() } else { Choice::default() }
    }

    pub fn stream(self) -> StreamDefinition {
        let changes_only = self.rows == Rows::Changes;
        let mut definition = StreamDefinition { changes_only, ..StreamDefinition::default() };
        self.choice().put_in_stream(&mut definition);
        definition
    }

    pub fn job(self) -> SyncJob {
        let first_run = match self.rows {
            Rows::All => return SyncJob::default(),
            Rows::Changes => FirstRun::ChangesOnly,
            Rows::Both => FirstRun::Everything,
        };
        let increment =
            Increment { first_run, ..Increment::new(NewRows::Cursor(CursorRule::default())) };
        let mut job = SyncJob { increment: Some(increment), ..SyncJob::default() };
        if let Target::Warehouse(target) = &mut job.writer.target {
            target.mode = WriteMode::Merge;
        }
        job
    }

    /// What will happen, and what is worth knowing about that.
    pub fn in_words(self) -> (String, &'static str) {
        let what = match self.what {
            What::Table => "one table",
            What::Database => "a database's tables",
            What::Shards => "a table's shards",
        };
        const BY_CURSOR: &str =
            "A column such as updated_at tells what changed, so deleted rows go unnoticed.";
        const BY_LOG: &str = "It reads the source's log, and keeps each row's history.";
        match (self.when, self.rows) {
            (When::Batch, Rows::All) => (
                format!("Each run copies all rows of {what}."),
                "This needs nothing of the source, and notices deleted rows.",
            ),
            (When::Batch, Rows::Changes) => {
                (format!("Each run copies what changed in {what} since the run before."), BY_CURSOR)
            }
            (When::Batch, Rows::Both) => (
                format!("The first run copies {what}, and later runs merge in what changed."),
                BY_CURSOR,
            ),
            (When::RealTime, Rows::All) => (
                format!("One run copies all rows of {what}, right away."),
                "Without changes there is nothing to follow, so it needs no stream.",
            ),
            (When::RealTime, Rows::Changes) => {
                (format!("A stream follows each change in {what} from now on."), BY_LOG)
            }
            (When::RealTime, Rows::Both) => {
                (format!("A stream copies {what}, and then follows each change."), BY_LOG)
            }
        }
    }
}
