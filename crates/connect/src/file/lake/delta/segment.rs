//! Which of a log's files lead up to a version.

use std::{collections::BTreeMap, sync::Arc};

use headrace_api::{Problem, ProblemKind, Result};

use super::LOG_FOLDER;
use crate::file::Object;

pub struct Segment {
    pub version: u64,
    /// All parts of the last checkpoint, if there is one.
    pub checkpoint: Vec<Arc<dyn Object>>,
    /// Those after it, in order.
    pub commits: Vec<Arc<dyn Object>>,
}

impl Segment {
    pub fn choose(table: &str, log: &[Arc<dyn Object>], wanted: Option<u32>) -> Result<Self> {
        let mut commits = BTreeMap::new();
        // By version, number of parts, and what tells two checkpoints of one version apart.
        let mut checkpoints: BTreeMap<(u64, usize, String), Vec<Arc<dyn Object>>> = BTreeMap::new();
        for object in log {
            let path = object.name();
            let words: Vec<_> = path.rsplit('/').next().unwrap_or_default().split('.').collect();
            let Some(version) = words[0].parse::<u64>().ok().filter(|_| words[0].len() == 20)
            else {
                continue;
            };
            let (parts, id) = match words[1..] {
                ["json"] => {
                    commits.insert(version, object.clone());
                    continue;
                }
                ["checkpoint", "parquet"] => (1, ""),
                ["checkpoint", id, "json" | "parquet"] => (1, id),
                ["checkpoint", _, parts, "parquet"] => (parts.parse().unwrap_or(0), "in parts"),
                _ => continue,
            };
            checkpoints.entry((version, parts, id.into())).or_default().push(object.clone());
        }
        // A writer may have stopped halfway through one.
        checkpoints.retain(|(_, parts, _), found| {
            found.len() == *parts && found.iter().all(|part| part.size() != Some(0))
        });
        let versions = commits.keys().chain(checkpoints.keys().map(|(version, ..)| version));
        let latest = *versions.max().ok_or_else(|| no_table(table))?;
        let version = wanted.map_or(latest, u64::from);
        let refuse = |cause: String, fix: String| {
            let message = format!("Version {version} of the Delta table `{table}` {cause}.");
            let field = if wanted.is_some() { "format.version" } else { "paths" };
            Problem::invalid(message).fix(fix).field(field)
        };
        if version > latest {
            return Err(refuse("doesn't exist".into(), format!("The latest is {latest}.")));
        }
        let last = checkpoints.into_iter().rfind(|((at, ..), _)| *at <= version);
        let (first, checkpoint) =
            last.map_or((0, Vec::new()), |((at, ..), parts)| (at.saturating_add(1), parts));
        let commit = |at: u64| {
            commits.remove(&at).ok_or_else(|| {
                let fix = "Old entries are removed after a time. Read a later version, or restore the log.";
                refuse(format!("can't be read, as its log lacks the entry {at}"), fix.into())
            })
        };
        let commits = (first..=version).map(commit).collect::<Result<_>>()?;
        Ok(Self { version, checkpoint, commits })
    }
}

fn no_table(table: &str) -> Problem {
    Problem::new(ProblemKind::NotFound, format!("There is no Delta table at `{table}`."))
        .fix(format!("Name the folder that holds `{LOG_FOLDER}`."))
        .field("paths")
}
