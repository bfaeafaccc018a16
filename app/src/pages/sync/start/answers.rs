//! The three questions, their answers, and what each combination sets up.

use headrace_api::{
    database_sync::{DatabaseSync, IncrementRule},
    stream::StreamDefinition,
    sync::{CursorRule, FirstRun, Increment, NewRows, SyncJob, Target, WriteMode},
};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{pages::sync::Choice, ui::UrlState};

const USUAL_CURSORS: [&str; 4] = ["updated_at", "modified_at", "update_time", "gmt_modified"];

/// How an answer is offered.
pub struct AnswerCard {
    /// As in the URL.
    pub word: &'static str,
    pub title: &'static str,
    pub text: &'static str,
    /// SVG paths: hairlines, bars that are left alone, and bars that are copied.
    pub sketch: [&'static str; 3],
}

pub trait Answer: Copy + Default + PartialEq + Send + Sync + 'static {
    /// The parameter in the URL.
    const NAME: &'static str;
    const QUESTION: &'static str;
    const ALL: &'static [Self];

    fn card(self) -> AnswerCard;

    fn in_url(url: UrlState) -> Memo<Self> {
        let word = url.value::<String>(Self::NAME);
        Memo::new(move |_| {
            let is_named = |it: &Self| word.read().as_deref() == Some(it.card().word);
            Self::ALL.iter().copied().find(is_named).unwrap_or_default()
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum When {
    #[default]
    Batch,
    RealTime,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum What {
    #[default]
    Table,
    Database,
    Shards,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Rows {
    All,
    Changes,
    #[default]
    Both,
}

const TIME_AXIS: &str = "M4 46h64";

impl Answer for When {
    const NAME: &'static str = "when";
    const QUESTION: &'static str = "When should rows arrive?";
    const ALL: &'static [Self] = &[Self::Batch, Self::RealTime];

    fn card(self) -> AnswerCard {
        match self {
            Self::Batch => AnswerCard {
                word: "batch",
                title: "In batches",
                text: "Every night, every hour, or when you ask.",
                sketch: [TIME_AXIS, "", "M14 38V14M36 38V12M58 38V15"],
            },
            Self::RealTime => AnswerCard {
                word: "real-time",
                title: "In real time",
                text: "Seconds after each change, deletes included.",
                sketch: [
                    TIME_AXIS,
                    "",
                    "M8 38v-3M16 38v-8M24 38v-1M32 38v-11M40 38v-5M48 38v-2M56 38v-9M64 38v-4",
                ],
            },
        }
    }
}

impl Answer for What {
    const NAME: &'static str = "what";
    const QUESTION: &'static str = "What should be copied?";
    const ALL: &'static [Self] = &[Self::Table, Self::Database, Self::Shards];

    fn card(self) -> AnswerCard {
        match self {
            Self::Table => AnswerCard {
                word: "table",
                title: "One table",
                text: "With a say in each of its columns.",
                sketch: [
                    "",
                    "M7 16h10M7 25h10M7 34h10M55 16h10M55 25h10M55 34h10",
                    "M31 16h10M31 25h10M31 34h10",
                ],
            },
            Self::Database => AnswerCard {
                word: "database",
                title: "A whole database",
                text: "Its tables are created for you, later ones too.",
                sketch: [
                    "",
                    "",
                    "M7 16h10M7 25h10M7 34h10M31 16h10M31 25h10M31 34h10M55 16h10M55 25h10M55 34h10",
                ],
            },
            Self::Shards => AnswerCard {
                word: "shards",
                title: "Shards of a table",
                text: "Tables of one shape, merged into one.",
                sketch: [
                    "M23 9c14 0 12 7 26 7M23 25h26M23 41c14 0 12-7 26-7",
                    "",
                    "M7 9h10M7 25h10M7 41h10M55 16h10M55 25h10M55 34h10",
                ],
            },
        }
    }
}

impl Answer for Rows {
    const NAME: &'static str = "rows";
    const QUESTION: &'static str = "Which rows?";
    const ALL: &'static [Self] = &[Self::All, Self::Changes, Self::Both];

    fn card(self) -> AnswerCard {
        match self {
            Self::All => AnswerCard {
                word: "all",
                title: "All that are there",
                text: "A full copy, which replaces the last one.",
                sketch: [TIME_AXIS, "", "M14 38V24M36 38V16M58 38V8"],
            },
            Self::Changes => AnswerCard {
                word: "changes",
                title: "Only changes",
                text: "Rows that are new or changed from now on.",
                sketch: [TIME_AXIS, "M14 38V24M36 38V25M58 38V17", "M36 18v-2M58 10V8"],
            },
            Self::Both => AnswerCard {
                word: "both",
                title: "All, then changes",
                text: "Everything once, and after that what changed.",
                sketch: [TIME_AXIS, "M36 38V25M58 38V17", "M14 38V24M36 18v-2M58 10V8"],
            },
        }
    }
}

impl Rows {
    pub fn of(rule: Option<&IncrementRule>) -> Self {
        rule.map_or(Self::All, |rule| if rule.changes_only { Self::Changes } else { Self::Both })
    }

    pub fn apply(self, sync: &mut DatabaseSync) {
        let columns = USUAL_CURSORS.map(String::from).into();
        let rule = sync.increment.take().unwrap_or(IncrementRule { columns, ..Default::default() });
        let changes_only = self == Self::Changes;
        sync.increment = (self != Self::All).then_some(IncrementRule { changes_only, ..rule });
    }
}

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
        Memo::new(move |_| Self { when: when.get(), what: what.get(), rows: rows.get() })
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
