//! Files on their way into a new warehouse.

use headrace_api::{Result, job::Storage};
use headrace_control::warehouse::address;
use headrace_warehouse::depot::Depot;
use tokio::task::block_in_place;

use super::{entry::Entry, transfer};
use crate::bucket::Opened;

pub struct Landing {
    pub depot: Depot,
    bucket: Option<Opened>,
    entries: Vec<Entry>,
}

impl Landing {
    /// Refuses a bucket's prefix that is in use.
    pub async fn new(own: Storage, bucket: Option<Opened>, entries: Vec<Entry>) -> Result<Self> {
        if let Some(bucket) = &bucket {
            bucket.require_empty().await?;
        }
        let depot = Depot::new(own, bucket.as_ref().map(|bucket| bucket.store.clone()));
        Ok(Self { depot, bucket, entries })
    }

    pub fn address(&self) -> String {
        address(self.bucket.as_ref().map(|opened| &opened.bucket))
    }

    /// Marks the warehouse as the installation's, and has `copy` bring each file.
    pub async fn fill(
        &self,
        installation: &str,
        copy: impl Fn(&Entry) -> Result<()> + Sync,
    ) -> Result<()> {
        if let Some(bucket) = &self.bucket {
            bucket.claim(installation).await?;
        }
        let copied = block_in_place(|| {
            transfer::side_by_side(&self.entries, copy)?;
            transfer::sync(&self.depot, &self.entries)
        });
        self.undo_unless(copied).await
    }

    /// After a failure, empties a bucket's prefix for the next attempt.
    pub async fn undo_unless(&self, outcome: Result<()>) -> Result<()> {
        let (Err(_), Some(bucket)) = (&outcome, &self.bucket) else { return outcome };
        let undo = async {
            block_in_place(|| transfer::remove(&self.depot, &self.entries))?;
            bucket.release().await
        };
        if let Err(problem) = undo.await {
            eprintln!("Empty {} before you try again. {problem}", self.address());
        }
        outcome
    }
}
