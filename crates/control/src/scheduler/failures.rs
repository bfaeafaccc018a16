//! Rerunning many failed instances at once.

use headrace_api::{
    Env, Problem, Result, Uuid,
    instance::{Action, Affected, Failures, RerunFailures},
    words::count,
    workflow::NodeName,
};

use super::{
    Slice,
    actions::affected,
    rerun::{MAX_INSTANCES, rerun},
};
use crate::{
    Control,
    access::Permit,
    backfills, operations,
    store::{Db, Statement},
    workflows,
};

pub async fn rerun_failures(
    control: Control,
    permit: Permit,
    request: RerunFailures,
) -> Result<Affected> {
    let (RerunFailures { env, of, preview, .. }, mut slice) = (request, Slice::new());
    let decide = async |db: &mut Db, slice: &mut Slice| {
        let (title, failed) = select(db, &permit, env, &of).await?;
        let failed = slice.load(db, failed).await?;
        let (roots, mut notes) = allowed(db, slice, failed).await?;
        let (ids, more) = rerun(&control, db, &permit, slice, &roots, Action::Rerun).await?;
        notes.extend(more);
        for root in roots {
            slice.trace(root).acted_by = Some(permit.actor.name.clone());
        }
        Ok::<_, Problem>((title, ids, notes))
    };
    if preview {
        let db = &mut *control.store.read().await?;
        let (_, ids, notes) = decide(db, &mut slice).await?;
        return affected(db, &permit, &ids, notes).await;
    }
    let mut db = control.store.write().await?;
    let (title, ids, notes) = decide(&mut db, &mut slice).await?;
    slice.save(&mut db).await?;
    let detail = format!("What had failed, {} in all", count(ids.len() as u64, "instance"));
    permit.did("instance.rerun", &title).env(env).detail(detail).record(&mut db).await?;
    let affected = affected(&mut db, &permit, &ids, notes).await?;
    db.commit().await.map(|()| affected)
}

/// What the audit trail calls them, and the query that finds them.
async fn select(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    of: &Failures,
) -> Result<(String, Statement)> {
    // One too many, so that the rerun refuses them.
    let in_order = format!("ORDER BY i.scheduled_at, i.place, i.id LIMIT {}", MAX_INSTANCES + 1);
    let of_runs = |column: &str, id: Uuid| {
        sql!(
            "SELECT i.* FROM runs CROSS JOIN instances i
             WHERE runs.{column} = $1 AND failed_count > 0 AND i.run_id = runs.id
               AND i.state = 'failed' {in_order}",
            id
        )
    };
    Ok(match *of {
        Failures::Run(id) => {
            (operations::find_run(db, permit, env, id).await?.title, of_runs("id", id))
        }
        Failures::Backfill(id) => {
            (backfills::find(db, permit, env, id).await?.spec.workflow, of_runs("backfill_id", id))
        }
        // A date that failed in two runs would have its rows appended twice.
        Failures::Node(NodeName { ref workflow, ref node }) => {
            let failed = sql!(
                "WITH failed AS (SELECT * FROM instances WHERE unresolved = 1 AND workspace_id = $1
                   AND env = $2 AND workflow_id = $3 AND node_name = $4),
                 ranked AS (SELECT id, RANK() OVER (PARTITION BY bizdate
                   ORDER BY run_kind <> 'scheduled', run_id DESC) AS preference FROM failed)
                 SELECT i.* FROM ranked CROSS JOIN instances i
                 WHERE preference = 1 AND i.id = ranked.id {in_order}",
                permit.workspace.id,
                env,
                workflows::id_of(db, &permit.workspace, workflow).await?,
                node,
            );
            (format!("{workflow}/{node}"), failed)
        }
    })
}

/// Those that may be rerun, of which there has to be one, and what to know about the rest.
async fn allowed(
    db: &mut Db,
    slice: &Slice,
    failed: Vec<Uuid>,
) -> Result<(Vec<Uuid>, Vec<String>)> {
    let (mut roots, mut refusals) = (Vec::new(), Vec::new());
    for id in failed {
        match slice.refusal(db, id, Action::Rerun).await? {
            None => roots.push(id),
            Some(refusal) => refusals.push(refusal),
        }
    }
    if roots.is_empty() {
        let nothing = || Problem::conflict("It has no failed instance to rerun.");
        return Err(refusals.into_iter().next().unwrap_or_else(nothing));
    }
    let left_out = refusals.first().map(|first| {
        format!("This leaves out {}. {}", count(refusals.len() as u64, "instance"), first.message)
    });
    let records = roots.iter().map(|&id| slice.record(id));
    let made_up_for =
        records.filter(|it| it.home.workflow.is_some() && !it.trace.unresolved).count();
    let repeated = (made_up_for > 0).then(|| {
        format!(
            "Another run has made up for {}. If the code appends, those rows are added again: \
             set them to success instead.",
            count(made_up_for as u64, "failure")
        )
    });
    Ok((roots, left_out.into_iter().chain(repeated).collect()))
}
