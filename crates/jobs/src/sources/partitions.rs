//! Patterns that choose a table's partitions, such as `dt=2027*,site=eu`.

use headrace_api::{Problem, Result, job::TableRef, problem::OrInternal, table::Column};
use regex::Regex;

/// What each level's value has to match. A level that is left out may have any.
pub struct Pattern(Vec<(usize, Regex)>);

impl Pattern {
    pub fn new(text: &str, table: &TableRef) -> Result<Self> {
        let levels = &table.definition.partition_columns;
        let (mut rest, mut parts) = (text.trim(), Vec::new());
        while !rest.is_empty() && rest != "*" {
            let (level, after) = level_at(rest, levels).ok_or_else(|| {
                let example: Vec<_> = levels.iter().map(|it| format!("{}=…", it.name)).collect();
                Problem::invalid(format!("`{text}` names no partition of `{}`.", table.full_name()))
                    .fix(format!("Write it as {}, with * and ? for any text.", example.join(",")))
            })?;
            // A value may itself hold a comma or a slash.
            let mut ends = after.match_indices([',', '/']).map(|(at, _)| at);
            let end = ends.find(|at| level_at(&after[at + 1..], levels).is_some());
            parts.push((level, wildcards(&after[..end.unwrap_or(after.len())], &levels[level])?));
            rest = end.map_or("", |at| &after[at + 1..]);
        }
        Ok(Self(parts))
    }

    pub fn matches(&self, partition: &[String]) -> bool {
        self.0.iter().all(|(level, pattern)| pattern.is_match(&partition[*level]))
    }
}

/// The level whose `name=` the text starts with, and what follows that.
fn level_at<'a>(text: &'a str, levels: &[Column]) -> Option<(usize, &'a str)> {
    let (name, rest) = text.split_once('=')?;
    let name = name.trim().to_lowercase();
    Some((levels.iter().position(|level| level.name == name)?, rest))
}

fn wildcards(value: &str, level: &Column) -> Result<Regex> {
    let value = value.trim();
    let unquoted = ['\'', '"'].iter().find_map(|&it| value.strip_prefix(it)?.strip_suffix(it));
    let value = unquoted.unwrap_or(value);
    // A number has one stored spelling.
    let value = level.partition_value(value).unwrap_or_else(|_| value.into());
    let pattern = regex::escape(&value).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("^{pattern}$")).or_internal()
}
