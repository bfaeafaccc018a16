//! Paths with wildcards, the same in a bucket and on a disk.

use headrace_api::{Problem, Result};
use regex::Regex;

const WILDCARDS: [char; 2] = ['*', '?'];
const MAX_LENGTH: usize = 4096;

/// `*` and `?` stay within a name, and `**` doesn't. Every other character stands for itself.
pub struct Pattern {
    /// The folder that every match is under. It is empty, or ends in `/`.
    pub folder: String,
    /// What follows it, split at `/`.
    parts: Vec<String>,
    whole: Regex,
    /// One for each of the parts before the first `**`.
    levels: Vec<Regex>,
}

pub fn has_wildcards(path: &str) -> bool {
    path.contains(WILDCARDS)
}

impl Pattern {
    /// A path that has no wildcard, or ends in `/`, stands for all that is under it.
    pub fn new(path: &str) -> Result<Self> {
        let too_long = || Problem::invalid("The path is too long.").field("paths");
        if path.len() > MAX_LENGTH {
            return Err(too_long());
        }
        let path = match path {
            _ if path.is_empty() || path.ends_with('/') => format!("{path}**"),
            _ if !has_wildcards(path) => format!("{path}/**"),
            _ => path.to_owned(),
        };
        let fixed = path.split(WILDCARDS).next().unwrap_or_default();
        let (folder, rest) = path.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
        let parts: Vec<String> =
            rest.split('/').filter(|part| !matches!(*part, "" | ".")).map(Into::into).collect();
        let levels = parts.iter().take_while(|part| !part.contains("**"));
        let levels = levels.map(|part| to_regex(part)).collect::<Result<_, _>>();
        Ok(Self {
            folder: folder.into(),
            whole: to_regex(&parts.join("/")).map_err(|_| too_long())?,
            levels: levels.map_err(|_| too_long())?,
            parts,
        })
    }

    /// The text that every match starts with.
    pub fn fixed_start(&self) -> String {
        format!("{}{}", self.folder, self.parts[0].split(WILDCARDS).next().unwrap_or_default())
    }

    /// Whether all matches lie directly in the folder.
    pub fn is_flat(&self) -> bool {
        self.parts.len() == 1 && self.levels.len() == 1
    }

    /// For a file's path from the folder on.
    pub fn matches(&self, file: &str) -> bool {
        self.whole.is_match(file) && !self.passes_over(file)
    }

    /// Whether a match may lie under a subfolder, given by its path from the folder on.
    pub fn may_hold(&self, subfolder: &str) -> bool {
        let names = subfolder.split('/');
        (self.levels.len() < self.parts.len() || names.clone().count() < self.parts.len())
            && names.zip(&self.levels).all(|(name, level)| level.is_match(name))
            && !self.passes_over(subfolder)
    }

    /// What programs leave beside the data counts only if the pattern spells it out.
    fn passes_over(&self, path: &str) -> bool {
        path.split('/')
            .filter_map(clutter_mark)
            .any(|mark| !self.parts.iter().any(|part| clutter_mark(part) == Some(mark)))
    }
}

fn clutter_mark(name: &str) -> Option<&'static str> {
    let starts = [".", "~$"].into_iter().find(|start| name.starts_with(start));
    let is = ["_SUCCESS", "_temporary", "__MACOSX"].into_iter().find(|whole| name == *whole);
    starts.or(is).or(Some("_$folder$").filter(|end| name.ends_with(end)))
}

fn to_regex(mut pattern: &str) -> Result<Regex, regex::Error> {
    let mut regex = String::from("(?s)^");
    let mut starts_name = true;
    while let Some(first) = pattern.chars().next() {
        let (length, piece) = match first {
            _ if starts_name && pattern.starts_with("**/") => (3, "(?:.*/)?".into()),
            _ if pattern.starts_with("**") => (2, ".*".into()),
            '*' => (1, "[^/]*".into()),
            '?' => (1, "[^/]".into()),
            _ => (first.len_utf8(), regex::escape(&first.to_string())),
        };
        regex += &piece;
        starts_name = pattern[..length].ends_with('/');
        pattern = &pattern[length..];
    }
    Regex::new(&(regex + "$"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_documented() {
        for (pattern, file, expected) in [
            ("logs/*.csv", "logs/a.csv", true),
            ("logs/*.csv", "logs/old/a.csv", false),
            ("logs/*.csv", "logs/a.csv.bak", false),
            ("logs/**/*.csv", "logs/a.csv", true),
            ("logs/**/*.csv", "logs/x/y/a.csv", true),
            ("logs/**.csv", "logs/x/a.csv", true),
            ("logs/a?.csv", "logs/a東.csv", true),
            ("logs/a?.csv", "logs/a/.csv", false),
            ("logs", "logs/x/a.csv", true),
            ("logs", "logs2/a.csv", false),
            ("dt=*/", "dt=1/a.csv", true),
            ("dt=*", "dt=1/a.csv", false),
            ("[a]+%20 *", "[a]+%20 b", true),
            ("[ab]*", "a", false),
            ("logs", "logs/_SUCCESS", false),
            ("logs", "logs/_2027.csv", true),
            ("logs", "logs/.git/a", false),
            ("logs/*", "logs/.a.crc", false),
            ("logs/.*", "logs/.a.crc", true),
            ("*/_SUCCESS", "logs/_SUCCESS", true),
            (".logs/*", ".logs/a", true),
        ] {
            let parsed = Pattern::new(pattern).unwrap();
            let rest = file.strip_prefix(&parsed.folder);
            assert_eq!(rest.is_some_and(|rest| parsed.matches(rest)), expected, "{pattern} {file}");
            if expected {
                let rest = rest.unwrap();
                assert!(file.starts_with(&parsed.fixed_start()), "{pattern}");
                assert!(rest.match_indices('/').all(|(at, _)| parsed.may_hold(&rest[..at])));
            }
        }
    }
}
