//! What a sync does to each row between reading and writing it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Problem, Result,
    mask::MaskMethod,
    params::{Dialect, Params, expand_sql, expand_text},
    words::{count, keywords},
};

pub const MAX_STEPS: usize = 1000;

/// The first four name columns, and speak the warehouse's SQL. The others are DataX's transformers,
/// whose `column` and `start` count from 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Keeps the rows for which the condition is true.
    Filter {
        condition: String,
    },
    /// Replaces each occurrence. With `regex`, `$1` in `with` is the first group.
    Replace {
        column: String,
        find: String,
        with: String,
        regex: bool,
    },
    /// Adds a column after the others.
    Compute {
        name: String,
        expression: String,
    },
    /// Masks a column's values for good, before they are written.
    Mask {
        column: String,
        method: MaskMethod,
    },
    DxSubstr {
        column: u32,
        start: u32,
        length: u32,
    },
    DxPad {
        column: u32,
        side: Side,
        length: u32,
        filler: String,
    },
    DxReplace {
        column: u32,
        start: u32,
        length: u32,
        with: String,
    },
    /// Drops the rows that match.
    DxFilter {
        column: u32,
        comparison: Comparison,
        value: String,
    },
    DxDigest {
        column: u32,
        digest: Digest,
        upper_case: bool,
    },
}

keywords! {
    Side as "a side" {
        Left = "l",
        Right = "r",
    }
}

keywords! {
    Comparison as "a comparison" {
        Less = "<",
        LessOrEqual = "<=",
        Greater = ">",
        GreaterOrEqual = ">=",
        Equal = "=",
        NotEqual = "!=",
        /// A regular expression that matches the whole value.
        Like = "like",
        NotLike = "not like",
    }
}

keywords! {
    Digest as "a digest" {
        Md5 = "md5",
        Sha1 = "sha1",
    }
}

impl Step {
    /// The position of the column that a DataX transformer works on.
    pub fn column_index(&self) -> Option<u32> {
        match *self {
            Self::Filter { .. }
            | Self::Replace { .. }
            | Self::Compute { .. }
            | Self::Mask { .. } => None,
            Self::DxSubstr { column, .. }
            | Self::DxPad { column, .. }
            | Self::DxReplace { column, .. }
            | Self::DxFilter { column, .. }
            | Self::DxDigest { column, .. } => Some(column),
        }
    }

    fn lacks(&self) -> Option<(&'static str, &'static str)> {
        let blank = |text: &str| text.trim().is_empty();
        match self {
            Self::Filter { condition } if blank(condition) => Some(("condition", "condition")),
            Self::Replace { column, .. } | Self::Mask { column, .. } if blank(column) => {
                Some(("column", "column"))
            }
            Self::Replace { find, .. } if find.is_empty() => Some(("text to find", "find")),
            Self::Compute { name, .. } if blank(name) => Some(("name", "name")),
            Self::Compute { expression, .. } if blank(expression) => {
                Some(("expression", "expression"))
            }
            Self::DxPad { filler, .. } if filler.is_empty() => Some(("filler", "filler")),
            _ => None,
        }
    }

    pub(super) fn expand(&mut self, params: &Params) -> Result<()> {
        match self {
            Self::Filter { condition: sql } | Self::Compute { expression: sql, .. } => {
                *sql = expand_sql(sql, params, Dialect::Warehouse)?;
            }
            Self::Replace { find, with, regex: false, .. } => {
                (*find, *with) = (expand_text(find, params)?, expand_text(with, params)?);
            }
            Self::DxReplace { with: text, .. } | Self::DxFilter { value: text, .. } => {
                *text = expand_text(text, params)?;
            }
            // In a regular expression's replacement, `${name}` is a group.
            _ => {}
        }
        Ok(())
    }
}

/// `columns` is how many the reader lists, or 0 if it reads all.
pub(super) fn check_all(steps: &[Step], mut columns: usize) -> Result<()> {
    if steps.len() > MAX_STEPS {
        let message = format!("A job has at most {MAX_STEPS} steps.");
        return Err(Problem::invalid(message).field("steps"));
    }
    for (index, step) in steps.iter().enumerate() {
        let number = index + 1;
        if let Some((what, field)) = step.lacks() {
            return Err(Problem::invalid(format!("Step {number} has no {what}."))
                .fix("Fill it in, or remove the step.")
                .field(format!("steps.{index}.{field}")));
        }
        match step.column_index() {
            Some(column) if columns != 0 && column as usize >= columns => {
                let have = count(columns as u64, "column");
                return Err(Problem::invalid(format!(
                    "Step {number} works on the column of index {column}, but there are {have}."
                ))
                .fix("Count columns from 0.")
                .field(format!("steps.{index}.column")));
            }
            _ if columns != 0 && matches!(step, Step::Compute { .. }) => columns += 1,
            _ => {}
        }
    }
    Ok(())
}
