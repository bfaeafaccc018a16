//! Telling the metadata from a copy of it, which has the same id. A server on a copy would take
//! the original's later files for leftovers, and write other commits under the same versions.
//!
//! Servers keep raising a stamp, first in the metadata and then in the bucket. So the bucket's is
//! never ahead of the metadata that it is used with, and soon ahead of any copy.

use std::{future::pending, time::Duration};

use headrace_api::{Problem, ProblemKind, Result};
use headrace_control::Store;
use headrace_warehouse::depot::object_store::ObjectStoreExt;
use tokio::time::{sleep, timeout};

use super::Opened;

const STAMP: &str = "_last_used";
const INTERVAL: Duration = Duration::from_secs(10);
const TIME_AT_STOP: Duration = Duration::from_secs(2);

/// Refuses metadata that the warehouse has left behind. Call it before any file is changed.
pub async fn stamp(store: &Store, opened: Option<&Opened>) -> Result<()> {
    let Some(opened) = opened else { return Ok(()) };
    // Read before the metadata, so that another server's stamp is there too.
    let found = opened.note(STAMP).await?.map_or(0, |text| text.parse().unwrap_or(u64::MAX));
    let stamp = store.raise_stamp(found).await?.ok_or_else(|| left_behind(opened))?;
    let written = opened.store.put(&STAMP.into(), stamp.to_string().into()).await;
    written.map(drop).map_err(opened.refusal("write a file"))
}

/// Returns only if the warehouse has been taken over, or the metadata set back.
pub async fn keep_stamping(store: &Store, opened: Option<&Opened>) -> Problem {
    if opened.is_none() {
        return pending().await;
    }
    loop {
        sleep(INTERVAL).await;
        match stamp(store, opened).await {
            Err(refusal) if refusal.kind == ProblemKind::Conflict => return refusal,
            Err(problem) => tracing::warn!("The warehouse can't be marked as in use: {problem}"),
            Ok(()) => {}
        }
    }
}

/// Outdates the copies that lack this server's last commits.
pub async fn stamp_at_stop(store: &Store, opened: Option<&Opened>) {
    timeout(TIME_AT_STOP, stamp(store, opened)).await.ok();
}

fn left_behind(opened: &Opened) -> Problem {
    let url = opened.bucket.url();
    Problem::conflict(format!(
        "The warehouse {url} has been used with a later state of this metadata, or with a copy of \
         it. This server would remove files that are in use."
    ))
    .fix(
        "Start with the metadata that was used last. To go on from this one, take a `headrace \
         backup` of it and restore that to an unused prefix: see docs/s3.md.",
    )
}
