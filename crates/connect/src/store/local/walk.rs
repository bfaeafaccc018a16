//! Finding the files that a path matches on a disk.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use headrace_api::{Problem, Result};

use super::{Folders, object::unreadable};
use crate::store::{
    pattern::{Pattern, has_wildcards},
    source::check_count,
};

pub struct Match {
    /// As the pattern leads to it.
    pub named: PathBuf,
    /// Without links.
    pub real: PathBuf,
    pub facts: Metadata,
}

/// Each regular file once, in the order of their names.
pub fn find(path: &str, fence: Option<&Folders>) -> Result<Vec<Match>> {
    let pattern = Pattern::new(path)?;
    let named = Path::new(if has_wildcards(path) { pattern.folder.as_str() } else { path });
    let real = match fence {
        Some(fence) => fence.resolve(named)?,
        None => Path::new(".").join(named),
    };
    let found = real.canonicalize().and_then(|real| Ok((fs::metadata(&real)?, real)));
    let (facts, real) = match found {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        found => found.map_err(|error| unreadable(&path, &error))?,
    };
    if facts.is_dir() {
        let mut walk = Walk { pattern: &pattern, fence, above: Vec::new(), matches: Vec::new() };
        walk.folder(named, real, "")?;
        let mut seen = HashSet::new();
        walk.matches.retain(|found| seen.insert(found.real.clone()));
        Ok(walk.matches)
    } else if has_wildcards(path) {
        Ok(Vec::new())
    } else if facts.is_file() {
        Ok(vec![Match { named: named.into(), real, facts }])
    } else {
        Err(Problem::invalid(format!("`{path}` is not a regular file."))
            .fix("Save its data in a file, and read that.")
            .field("paths"))
    }
}

struct Walk<'a> {
    pattern: &'a Pattern,
    fence: Option<&'a Folders>,
    /// The folders being walked, which a link may lead back to.
    above: Vec<PathBuf>,
    matches: Vec<Match>,
}

impl Walk<'_> {
    /// `so_far` is the way from the pattern's own folder to this one.
    fn folder(&mut self, named: &Path, real: PathBuf, so_far: &str) -> Result<()> {
        let entries = fs::read_dir(&real).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(|error| unreadable(&named.display(), &error))?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        self.above.push(real);
        for entry in entries {
            let way = format!("{so_far}{}", entry.file_name().to_string_lossy());
            let (is_match, may_hold) = (self.pattern.matches(&way), self.pattern.may_hold(&way));
            if !is_match && !may_hold {
                continue;
            }
            let named = named.join(entry.file_name());
            let failure = |error| unreadable(&named.display(), &error);
            let is_link = entry.file_type().map_err(failure)?.is_symlink();
            let real = if is_link { entry.path().canonicalize() } else { Ok(entry.path()) };
            let real = match (self.fence, real) {
                (Some(fence), Ok(real)) if fence.holds(&real) => real,
                (Some(fence), _) => return Err(fence.refusal(&named)),
                (None, Err(_)) if !is_match => continue,
                (None, real) => real.map_err(failure)?,
            };
            let facts = fs::metadata(&real).map_err(failure)?;
            if facts.is_dir() && may_hold && !self.above.contains(&real) {
                self.folder(&named, real, &format!("{way}/"))?;
            } else if facts.is_file() && is_match {
                self.matches.push(Match { named, real, facts });
                check_count(self.matches.len())?;
            }
        }
        self.above.pop();
        Ok(())
    }
}
