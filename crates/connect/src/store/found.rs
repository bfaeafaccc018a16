//! The files that a reader names, for a job that picks among them before it reads any.

use std::sync::Arc;

use headrace_api::{Result, problem::OrInternal, table::Column};
use tokio::task::spawn_blocking;

use crate::{
    Parallelism, Scan, Team,
    file::{self, Files, Object},
};

pub struct FoundFiles(pub(crate) Files);

impl FoundFiles {
    /// In the order in which they are read.
    pub fn objects(&self) -> &[Arc<dyn Object>] {
        &self.0.objects
    }

    /// Keeps the files at the places where `keep` is true.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut keep = keep.iter();
        self.0.objects.retain(|_| keep.next() == Some(&true));
    }

    /// Makes the scan this member's share, as `Source::scan_share` gives it.
    pub async fn deal(&mut self, team: &Team) -> Result<()> {
        self.0.deal(team, "").await
    }

    /// As `Source::scan`.
    pub async fn scan(self, most: Parallelism, expected: &[Column]) -> Result<Scan> {
        let expected = expected.to_vec();
        spawn_blocking(move || file::scan(self.0, most, &expected)).await.or_internal()?
    }
}
