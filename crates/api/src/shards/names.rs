//! How a set of shards names its databases or its tables.

use std::{collections::HashSet, ops::RangeInclusive};

use super::MAX_SHARDS;
use crate::{
    Problem, Result,
    stream::{is_working_copy, wildcard_matches},
    words::grouped,
};

const MAX_ITEM_CHARS: usize = 256;
const SYNTAX: &str = "Write a name, a range such as orders_[00-99], orders_[*] for any number, or \
                      a pattern with * and ?. Put a name that has such characters in backquotes.";

/// A list such as `orders_[00-99], old_orders`.
#[derive(Debug, Clone, PartialEq)]
pub struct Names {
    /// Each name that is written out or lies in a range, once and in order.
    listed: Vec<String>,
    is_listed: HashSet<String>,
    open: Vec<Open>,
}

/// Matches names that are yet to come, too.
#[derive(Debug, Clone, PartialEq)]
enum Open {
    Numbered { prefix: String, suffix: String },
    Pattern(String),
}

impl Names {
    pub fn parse(text: &str) -> Result<Self> {
        let mut names = Self { listed: Vec::new(), is_listed: HashSet::new(), open: Vec::new() };
        for (index, item) in Self::items(text).enumerate() {
            if index >= MAX_SHARDS {
                return Err(too_many());
            }
            names.add(item.trim())?;
        }
        Ok(names)
    }

    /// What stands between the commas.
    pub fn items(text: &str) -> impl Iterator<Item = &str> {
        let mut is_quoted = false;
        text.split(move |c: char| {
            is_quoted ^= c == '`';
            c == ',' && !is_quoted
        })
    }

    /// The text that stands for exactly this name.
    pub fn literal(name: &str) -> String {
        match name.contains(['`', ',', '.', ':', '[', ']', '*', '?']) || name.trim() != name {
            true => format!("`{}`", name.replace('`', "``")),
            false => name.into(),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.is_listed.contains(name)
            || self.open.iter().any(|open| match open {
                Open::Numbered { prefix, suffix } => {
                    let number = name.strip_prefix(prefix).and_then(|it| it.strip_suffix(suffix));
                    number.is_some_and(is_number)
                }
                Open::Pattern(pattern) => !is_working_copy(name) && wildcard_matches(pattern, name),
            })
    }

    /// Those that are written out or lie in a range, and so are expected to exist.
    pub fn listed(&self) -> &[String] {
        &self.listed
    }

    fn add(&mut self, item: &str) -> Result<()> {
        if !(1..=MAX_ITEM_CHARS).contains(&item.chars().count()) {
            let message = format!("A name, range or pattern has 1 to {MAX_ITEM_CHARS} characters.");
            return Err(Problem::invalid(message).fix(SYNTAX));
        }
        let unclear = || Problem::invalid(format!("`{item}` can't be read as shards.")).fix(SYNTAX);
        if item.contains('`') {
            let inside = item.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
            let inside = inside.filter(|it| !it.is_empty() && !it.replace("``", "").contains('`'));
            return self.list(inside.ok_or_else(unclear)?.replace("``", "`"));
        }
        if !item.contains(['[', ']']) {
            if !item.contains(['*', '?']) {
                return self.list(item.into());
            }
            self.open.push(Open::Pattern(item.into()));
            return Ok(());
        }
        let (prefix, rest) = item.split_once('[').ok_or_else(unclear)?;
        let (inside, suffix) = rest.split_once(']').ok_or_else(unclear)?;
        if [prefix, suffix].iter().any(|part| part.contains(['[', ']', '*', '?'])) {
            return Err(unclear());
        }
        if inside == "*" {
            self.open.push(Open::Numbered { prefix: prefix.into(), suffix: suffix.into() });
            return Ok(());
        }
        let (mut numbers, width) = range(inside).ok_or_else(unclear)?;
        numbers.try_for_each(|number| self.list(format!("{prefix}{number:0width$}{suffix}")))
    }

    fn list(&mut self, name: String) -> Result<()> {
        if !self.is_listed.insert(name.clone()) {
            let problem = Problem::invalid(format!("`{name}` is listed twice."));
            return Err(problem.fix("List each shard once."));
        }
        self.listed.push(name);
        if self.listed.len() > MAX_SHARDS { Err(too_many()) } else { Ok(()) }
    }
}

/// As in DataX, reversed ends are swapped, and a leading zero pads to the width of the lower one.
fn range(text: &str) -> Option<(RangeInclusive<u64>, usize)> {
    let end =
        |text: &str| Some((text.parse::<u64>().ok().filter(|_| is_number(text))?, text.len()));
    let (from, to) = text.split_once('-')?;
    let (from, to) = (end(from.trim())?, end(to.trim())?);
    let ((low, width), (high, _)) = (from.min(to), from.max(to));
    Some((low..=high, width))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn too_many() -> Problem {
    Problem::invalid(format!("At most {} shards are merged.", grouped(MAX_SHARDS as u64)))
        .fix("Narrow the range or the pattern, or make several groups.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_datax_reads_them() {
        for (text, expected) in [
            ("t_[8-10]", &["t_8", "t_9", "t_10"][..]),
            ("t_[08-10]_x", &["t_08_x", "t_09_x", "t_10_x"]),
            ("t_[100-099]", &["t_099", "t_100"]),
            ("a, `b,[1-2]`,c[0-0]", &["a", "b,[1-2]", "c0"]),
        ] {
            assert_eq!(Names::parse(text).unwrap().listed(), expected, "{text}");
        }
        for text in
            ["", "a,", "t_[1", "t_[a-z]", "[0-1][0-1]", "t*[0-1]", "`a", "a,a", "[0-99999999999]"]
        {
            assert!(Names::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn open_names_match_only_what_they_say() {
        for (text, name, expected) in [
            ("orders_[*]", "orders_007", true),
            ("orders_[*]", "orders_old", false),
            ("orders_[*]", "orders_", false),
            ("orders_*", "orders_old", true),
            ("*orders_*", "_orders_1_gho", false),
            ("orders_[00-99]", "orders_7", false),
            (&Names::literal("a`*"), "a`*", true),
            (&Names::literal("a*"), "ab", false),
        ] {
            assert_eq!(Names::parse(text).unwrap().matches(name), expected, "{text} and {name}");
        }
    }
}
