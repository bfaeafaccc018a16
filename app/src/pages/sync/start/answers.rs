//! The three questions and their answers.

use headrace_api::database_sync::{DatabaseSync, IncrementRule};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ui::UrlState;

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

pub trait Answer: Copy + PartialEq + Send + Sync + 'static {
    /// The parameter in the URL.
    const NAME: &'static str;
    const QUESTION: &'static str;
    const ALL: &'static [Self];

    fn card(self) -> AnswerCard;

    fn in_url(url: UrlState) -> Memo<Option<Self>> {
        let word = url.value::<String>(Self::NAME);
        Memo::new(move |_| {
            Self::ALL.iter().copied().find(|it| word.read().as_deref() == Some(it.card().word))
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
    #[default]
    All,
    Changes,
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
                text: "Every table, later ones too.",
                sketch: [
                    "",
                    "",
                    "M7 16h10M7 25h10M7 34h10M31 16h10M31 25h10M31 34h10M55 16h10M55 25h10M55 34h10",
                ],
            },
            Self::Shards => AnswerCard {
                word: "shards",
                title: "Shards of a table",
                text: "Many alike, merged into one.",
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
                text: "A full copy each time.",
                sketch: [TIME_AXIS, "", "M14 38V24M36 38V16M58 38V8"],
            },
            Self::Changes => AnswerCard {
                word: "changes",
                title: "Only changes",
                text: "New or changed from now on.",
                sketch: [TIME_AXIS, "M14 38V24M36 38V25M58 38V17", "M36 18v-2M58 10V8"],
            },
            Self::Both => AnswerCard {
                word: "both",
                title: "All, then changes",
                text: "One full copy, then the rest.",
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
