//! Jobs that were queued for a group after it was deleted, such as by the rerun of an old instance.

use headrace_api::{Problem, Result, Uuid};

use crate::{
    Control,
    jobs::{self, Ending},
    store::Db,
};

/// No worker can come for them, so they would wait for ever.
pub(crate) async fn fail_stranded(control: &Control) -> Result<()> {
    if find(&mut *control.store.read().await?).await?.is_empty() {
        return Ok(());
    }
    let mut db = control.store.write().await?;
    for (job, group) in find(&mut db).await? {
        let problem = Problem::invalid(format!("The resource group `{group}` has been deleted."))
            .fix("Run it in another group, or have an admin of Headrace create that one again.")
            .field("group");
        jobs::end(&mut db, job, Ending::Failed(problem)).await?;
    }
    db.commit().await
}

async fn find(db: &mut Db) -> Result<Vec<(Uuid, String)>> {
    sql!(
        "SELECT id, group_name FROM jobs WHERE state = 'waiting'
           AND group_name NOT IN (SELECT name FROM resource_groups) LIMIT 200"
    )
    .all(db, |row| Ok((row.get("id")?, row.get("group_name")?)))
    .await
}
