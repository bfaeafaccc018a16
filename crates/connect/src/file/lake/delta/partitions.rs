//! Choosing a Delta table's partitions, as in `dt=2027-01-*,site=eu`.

use headrace_api::{Problem, Result, words::either};
use regex::Regex;

use crate::file::lake::LakeColumn;

/// Each column's stored name, and what its value has to match.
pub struct Partitions(Vec<(String, Regex)>);

impl Partitions {
    pub fn parse(text: &str, levels: &[String], columns: &[LakeColumn]) -> Result<Self> {
        let refuse = |message: String| {
            let fix = match levels {
                [] => "Leave it blank: the table has no partitions.".into(),
                _ => {
                    let forms = either(levels.iter().map(|level| format!("`{level}=…`")));
                    format!("Write {forms}, with commas between several.")
                }
            };
            Problem::invalid(message).fix(fix).field("format.partitions")
        };
        let condition = |part: &str| {
            let unreadable = || refuse(format!("`{part:.100}` names no partition."));
            let (name, value) = part.split_once('=').ok_or_else(unreadable)?;
            let level =
                levels.iter().find(|level| level.to_lowercase() == name.trim().to_lowercase());
            let column = columns.iter().find(|column| Some(&column.described.name) == level);
            let pieces: Vec<_> = value.trim().split('*').map(regex::escape).collect();
            let value = Regex::new(&format!("(?s)^{}$", pieces.join(".*"))).ok();
            column.map(|column| column.stored.clone()).zip(value).ok_or_else(unreadable)
        };
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        parts.map(condition).collect::<Result<_>>().map(Self)
    }

    pub fn are_all(&self) -> bool {
        self.0.is_empty()
    }

    /// NULL counts as empty text.
    pub fn contain(&self, values: &[(String, Option<String>)]) -> bool {
        self.0.iter().all(|(column, wanted)| {
            let value = values.iter().find(|(name, _)| name.eq_ignore_ascii_case(column));
            wanted.is_match(value.and_then(|(_, value)| value.as_deref()).unwrap_or_default())
        })
    }
}
