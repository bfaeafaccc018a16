//! Tidying up after crashes, failures and time. Every step can be repeated safely.

pub(crate) mod compaction;
mod leftovers;
mod lifecycle;
mod retention;
mod vacuum;

use std::time::Duration;

use headrace_api::{Result, Uuid};

use crate::{
    Control,
    access::{Actor, Permit, Scope},
    catalog::delta_log,
    servers,
    store::Db,
    streams::{self, folding, samples, supervision},
    usage::{meter, storage},
};

/// Stands for upkeep where a user's name would. No user can have it.
pub(crate) const UPKEEP: &str = "(upkeep)";

impl Permit {
    /// Names upkeep as the author of a change, and grants nothing.
    pub(crate) async fn for_upkeep(db: &mut Db, workspace: Uuid) -> Result<Self> {
        let actor = Actor { id: Uuid::nil(), name: UPKEEP.into(), admin: false, epoch: 0 };
        Ok(Self::without_roles(actor, Scope::load(db, workspace).await?))
    }

    /// None for upkeep.
    pub(crate) fn user_name(&self) -> Option<&str> {
        (!self.actor.id.is_nil()).then_some(&self.actor.name)
    }
}

/// Completes what an earlier server left half done. Call it after joining, and before serving.
pub async fn recover(control: &Control) -> Result<()> {
    delta_log::catch_up_all(control).await?;
    supervision::recover(control).await?;
    leftovers::remove_abandoned(control).await
}

/// Does each chore now, and then at its own pace. Never returns.
pub async fn keep_tidy(control: &Control) {
    tokio::join!(
        keep_own_files_tidy(control),
        servers::while_leading(control, || keep_installation_tidy(control)),
    );
}

/// Every server has a disk of its own to look after.
async fn keep_own_files_tidy(control: &Control) {
    every(60, "Removing old results", || leftovers::expire(control)).await;
}

/// The frequent chores only look at indexes until there is something to do.
async fn keep_installation_tidy(control: &Control) {
    tokio::join!(
        every(1, "Removing abandoned files", || leftovers::remove_abandoned(control)),
        every(1, "Compaction", || compaction::compact_due(control)),
        every(1, "Folding a captured table's log", || folding::fold_due(control)),
        every(1, "Restarting streams", || supervision::start_due(control)),
        every(1, "Sampling streams", || samples::take(control)),
        every(2, "Measuring retained logs", || supervision::measure_retained(control)),
        every(5, "Widening daily tables", || streams::daily::widen_tables(control)),
        every(2, "A Delta checkpoint", || delta_log::checkpoint_all(control)),
        every(1, "Removing used uploads", || crate::files::remove_spent_uploads(control)),
        every(2, "Failing the jobs of deleted groups", || crate::groups::fail_stranded(control)),
        every(2, "Lifecycle", || lifecycle::expire_all(control)),
        every(2, "Vacuum", || vacuum::discard_old(control)),
        every(10, "Counting run time", || meter::count_running(control)),
        every(10, "Measuring storage", || storage::sample(control)),
        every(60, "Letting go of held batches", || crate::quality::expire(control)),
        every(60, "Completing the Delta logs", || delta_log::catch_up_all(control)),
        every(300, "Removing old runs", || retention::expire(control)),
        every(60 * 60, "Linking earlier tables", || crate::lineage::link_all_earlier(control)),
        every(6 * 60 * 60, "Tidying lineage", || crate::lineage::bypass_purged(control)),
        every(6 * 60 * 60, "Sweeping the tables' folders", || vacuum::sweep_folders(control)),
    );
}

async fn every<F: Future<Output = Result<()>>>(seconds: u64, name: &str, chore: impl Fn() -> F) {
    /// So that a lasting fault does not fill the log.
    const AFTER_FAILURE: u64 = 10;
    loop {
        let mut pause = seconds;
        if let Err(problem) = chore().await {
            tracing::warn!("{name} failed, and will be tried again: {problem}");
            pause = pause.max(AFTER_FAILURE);
        }
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
}
