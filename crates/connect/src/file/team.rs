//! Dealing whole files out among several processes.
//!
//! Each keeps the full list, so that all take their columns from the same first file.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use headrace_api::{Problem, Result, sync::Compression};

use super::Files;
use crate::Team;

impl Files {
    /// Leaves the files of the team's other members unread. `version` is whatever else decides
    /// their rows.
    pub async fn deal(&mut self, team: &Team, version: &str) -> Result<()> {
        if self.reader.format.compression == Compression::Zip {
            return Err(Problem::invalid("Every worker would have to fetch all the zip archives."));
        }
        let found = self.objects.iter().map(|it| (it.address(), (it.size(), it.stamp())));
        let found: BTreeMap<_, _> = found.collect();
        if found.len() < 2 {
            return Err(Problem::invalid("Workers share whole files, and there are not several."));
        }
        let mut digest = DefaultHasher::new();
        (&found, version).hash(&mut digest);
        team.agree(digest.finish(), "files").await?;
        let sizes: Option<Vec<_>> = found.values().map(|(size, _)| *size).collect();
        let own = team.own_pieces(&sizes.unwrap_or_else(|| vec![1; found.len()]));
        let others = found.into_keys().zip(own).filter(|(_, is_own)| !is_own);
        self.elsewhere = Arc::new(others.map(|(address, _)| address).collect());
        Ok(())
    }

    /// Whether this process reads the rows of that file.
    pub(super) fn is_own(&self, index: usize) -> bool {
        self.elsewhere.is_empty() || !self.elsewhere.contains(&self.objects[index].address())
    }
}
