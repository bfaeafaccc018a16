//! Tables' values in what jobs leave behind: results, logs, errors and dirty rows.

use headrace_api::{Env, Problem, Result, Uuid, access::Activity::ReadData, job::Sight};

use super::sight::{if_allowed, sees_all, sight};
use crate::{
    Control,
    access::Permit,
    catalog::Entry,
    masks,
    store::{Db, Json},
};

pub(crate) async fn note_write(db: &mut Db, job: Uuid, table: Uuid) -> Result<()> {
    sql!(
        "INSERT INTO job_tables (job_id, table_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        job,
        table
    )
    .run(db)
    .await
    .map(drop)
}

/// Notes a read, before the job learns of the table. `sight` has today's names and no key.
pub(crate) async fn note_read(
    control: &Control,
    permit: &Permit,
    job: Uuid,
    table: &Entry,
    sight: &Sight,
) -> Result<()> {
    let mut db = control.store.write_unsynced().await?;
    sql!(
        "INSERT INTO job_tables (job_id, table_id, sight) VALUES ($1, $2, $3)
         ON CONFLICT (job_id, table_id) DO UPDATE SET sight = $3",
        job,
        table.id,
        Json(sight),
    )
    .run(&mut db)
    .await?;
    if table.workspace != permit.workspace.id {
        sql!(
            "INSERT INTO reading_workspaces (workspace_id) VALUES ($1) ON CONFLICT DO NOTHING",
            permit.workspace.id
        )
        .run(&mut db)
        .await?;
    }
    db.commit().await
}

/// Whether a policy may keep some value in this workspace's errors from those who are no admins.
pub(crate) async fn is_guarded(db: &mut Db, workspace: Uuid) -> Result<bool> {
    let found = sql!(
        "SELECT id FROM workspaces w WHERE id = $1 AND (
           EXISTS (SELECT 1 FROM restricted_tables WHERE workspace_id = w.id)
           OR EXISTS (SELECT 1 FROM reading_workspaces WHERE workspace_id = w.id))",
        workspace
    );
    Ok(found.value::<Uuid>(db).await?.is_some() || masks::any_in(db, workspace).await?)
}

/// Whether the values in a job's log and its dirty rows may be shown.
pub(crate) async fn sees_rows_of_job(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    job: Uuid,
) -> Result<bool> {
    if !permit.has(ReadData.permission(env)) {
        return Ok(false);
    }
    if !permit.is_guarded {
        return Ok(true);
    }
    for id in sql!("SELECT table_id FROM job_tables WHERE job_id = $1", job).column(db).await? {
        match Entry::load(db, id).await? {
            Some(table) if sees_all(db, permit, &table).await? => {}
            _ => return Ok(false),
        }
    }
    // A job from before tables were noted may have had to do with any.
    let is_older = sql!("SELECT COUNT(*) FROM jobs WHERE id = $1 AND tables_unknown = 1", job);
    Ok(is_older.count(db).await? == 0)
}

/// The refusal of a query's results, if its user now sees less of a table than the query did.
pub(crate) async fn no_longer_seen(
    db: &mut Db,
    permit: &Permit,
    query: Uuid,
) -> Result<Option<Problem>> {
    let read: Vec<(Uuid, Sight)> =
        sql!("SELECT * FROM job_tables WHERE job_id = $1 AND sight IS NOT NULL", query)
            .all(db, |row| Ok((row.get("table_id")?, row.json("sight")?)))
            .await?;
    for (id, then) in read {
        let now = match Entry::load(db, id).await? {
            Some(table) => if_allowed(sight(db, permit, &table).await)?,
            None => None,
        };
        if !now.is_some_and(|now| shows_as_much(&now, &then)) {
            let message = "Your access to a table has changed since this query read it.";
            return Ok(Some(Problem::forbidden(message).fix("Run it again.")));
        }
    }
    Ok(None)
}

fn shows_as_much(now: &Sight, then: &Sight) -> bool {
    let was_no_clearer = |(column, method)| {
        then.hidden.contains::<String>(column) || then.masks.get::<String>(column) == Some(method)
    };
    now.hidden.is_subset(&then.hidden)
        && now.masks.iter().all(was_no_clearer)
        && (now.row_filter.is_none() || now.row_filter == then.row_filter)
}
