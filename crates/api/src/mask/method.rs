//! The ways to mask a value, and the types that each fits.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

use crate::{Problem, Result, table::ColumnType, words::either};

/// Spelled `hash`, `keep-ends:3,4`, `redact` or `null`. A masked column keeps its type.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub enum MaskMethod {
    #[default]
    Hash,
    /// How many characters stay at each end.
    KeepEnds {
        first: u8,
        last: u8,
    },
    Redact,
    Null,
}

impl MaskMethod {
    /// One of each kind, for pickers and hints.
    pub const ALL: &[Self] =
        &[Self::Hash, Self::KeepEnds { first: 2, last: 2 }, Self::Redact, Self::Null];

    /// Without its numbers.
    pub fn word(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::KeepEnds { .. } => "keep-ends",
            Self::Redact => "redact",
            Self::Null => "null",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Hash => "Hash",
            Self::KeepEnds { .. } => "Keep the ends",
            Self::Redact => "Redact",
            Self::Null => "NULL",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Hash => "Equal values get the same code, so joins and counts still work",
            Self::KeepEnds { .. } => "Stars between the first and the last characters",
            Self::Redact => "The same four stars in every row",
            Self::Null => "NULL in every row",
        }
    }

    pub fn fits(self, column_type: &ColumnType) -> bool {
        use ColumnType::{BigInt, Binary, Char, Int, String, Varchar};
        matches!(
            (self, column_type),
            (Self::Null, _)
                | (_, String | Varchar(_) | Char(_))
                | (Self::Hash, Int | BigInt | Binary)
                | (Self::Redact, Binary)
        )
    }

    /// Refuses a type that it doesn't fit, and names the methods that do.
    pub fn check(self, column: &str, column_type: &ColumnType) -> Result<()> {
        if self.fits(column_type) {
            return Ok(());
        }
        let fitting = Self::ALL.iter().filter(|it| it.fits(column_type)).map(|it| it.word());
        let message = format!("`{column}` is {column_type}, which `{}` can't mask.", self.word());
        Err(Problem::invalid(message).fix(format!("Use {}.", either(fitting))).field("method"))
    }

    /// Itself, or NULL for a column that has come to be of a type that it doesn't fit.
    pub fn fitted(self, column_type: &ColumnType) -> Self {
        if self.fits(column_type) { self } else { Self::Null }
    }

    /// For a value computed from one that has this mask. Its ends or its hash could tell anything
    /// about that one, so it shows nothing.
    pub fn for_computed(self) -> Self {
        self.max(Self::Redact)
    }

    /// A method that shows no more than either does.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::KeepEnds { first, last }, Self::KeepEnds { first: front, last: back }) => {
                Self::KeepEnds { first: first.min(front), last: last.min(back) }
            }
            _ if self == other => self,
            _ => self.max(other).for_computed(),
        }
    }
}

impl fmt::Display for MaskMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KeepEnds { first, last } => write!(f, "{}:{first},{last}", self.word()),
            _ => f.write_str(self.word()),
        }
    }
}

impl FromStr for MaskMethod {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let (word, ends) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let word = word.trim().to_lowercase().replace('_', "-");
        let kept = |ends: &str| {
            let (first, last) = ends.split_once(',')?;
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            Some(Self::KeepEnds { first, last })
        };
        let method = match (Self::ALL.iter().find(|it| it.word() == word), ends) {
            (Some(Self::KeepEnds { .. }), Some(ends)) => kept(ends),
            (method, None) => method.copied(),
            _ => None,
        };
        method.ok_or_else(|| {
            Problem::invalid(format!("`{text}` is not a masking method.")).fix(
                "Use hash, keep-ends, redact or null. `keep-ends:3,4` keeps the first 3 and the \
                 last 4 characters; each number is at most 255.",
            )
        })
    }
}

impl From<MaskMethod> for String {
    fn from(method: MaskMethod) -> Self {
        method.to_string()
    }
}

impl TryFrom<String> for MaskMethod {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl PartialSchema for MaskMethod {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new().schema_type(Type::String);
        text.description(Some("`hash`, `keep-ends:FIRST,LAST`, `redact` or `null`")).into()
    }
}

impl ToSchema for MaskMethod {}
