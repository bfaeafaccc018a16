//! Tables' values in what jobs leave behind: results, logs, errors and dirty rows.

use headrace_api::{Env, Problem, Result, Uuid, access::Activity::ReadData, job::Sight};

use super::sight::{if_allowed, sees_all, sight};
use crate::{
    access::Permit,
    catalog::Entry,
    jobs::opened::Opening,
    masks,
    store::{Db, Json, Row},
};

pub(crate) async fn note_write(db: &mut Db, job: Uuid, table: Uuid) -> Result<()> {
    sql!(
        "INSERT INTO job_tables (job_id, table_id, env) SELECT $1, id, env FROM tables WHERE id = $2
         ON CONFLICT DO NOTHING",
        job,
        table
    )
    .run(db)
    .await
    .map(drop)
}

pub(crate) async fn note_read(db: &mut Db, job: Uuid, opening: &Opening) -> Result<()> {
    sql!(
        "INSERT INTO job_tables (job_id, table_id, env, sight) SELECT id, $2, $3, $4 FROM jobs
         WHERE id = $1 ON CONFLICT (job_id, table_id) DO UPDATE SET sight = $4",
        job,
        opening.table,
        opening.own_env,
        Json(&opening.sight),
    )
    .run(db)
    .await
    .map(drop)
}

/// Whether a policy may keep some value of the workspace's tables from those who are no admins.
pub(crate) async fn is_guarded(db: &mut Db, workspace: Uuid) -> Result<bool> {
    let found =
        sql!("SELECT table_id FROM restricted_tables WHERE workspace_id = $1 LIMIT 1", workspace);
    Ok(found.value::<Uuid>(db).await?.is_some() || masks::any_in(db, workspace).await?)
}

/// A job's tables that the permit may not see whole, each with what the job read of it.
async fn in_doubt(db: &mut Db, permit: &Permit, job: Uuid) -> Result<Vec<(Uuid, Option<Sight>)>> {
    let noted = |row: &Row| {
        let by_role = row
            .get::<Option<Env>>("env")?
            .is_some_and(|env| !permit.is_guarded && permit.has(ReadData.permission(env)));
        Ok((!by_role).then_some((row.get("table_id")?, row.optional_json("sight")?)))
    };
    let tables = sql!("SELECT * FROM job_tables WHERE job_id = $1", job).all(db, noted).await?;
    Ok(tables.into_iter().flatten().collect())
}

/// Whether the values in a job's error, its log and its dirty rows may be shown.
pub(crate) async fn sees_rows_of_job(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    job: Uuid,
) -> Result<bool> {
    // A script would print them into a log that doesn't know their tables.
    if !permit.has(ReadData.permission(env)) || permit.script.is_some() {
        return Ok(false);
    }
    for (id, _) in in_doubt(db, permit, job).await? {
        match Entry::load(db, id).await? {
            Some(table) if sees_all(db, permit, &table).await? => {}
            _ => return Ok(false),
        }
    }
    // A job from before tables were noted may have had to do with any.
    let is_older = sql!("SELECT COUNT(*) FROM jobs WHERE id = $1 AND tables_unknown = 1", job);
    Ok(!permit.is_guarded || is_older.count(db).await? == 0)
}

/// The refusal of a query's results, if its user now sees less of a table than the query did.
pub(crate) async fn no_longer_seen(
    db: &mut Db,
    permit: &Permit,
    query: Uuid,
) -> Result<Option<Problem>> {
    for (id, then) in in_doubt(db, permit, query).await? {
        let Some(then) = then else { continue };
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
