//! Keeping the workflow's draft and its deployed version in step with the captured tables.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use headrace_api::{Env, Result, Uuid, capture::Shapes};

use super::{
    Attempt, Subscribed, daily,
    nodes::{self, Codes},
    tables::{LEVEL, OWN_TABLE},
};
use crate::{
    Control,
    access::{Permit, Scope},
    deployments,
    store::{Db, Json},
    workflows::{self, generated, graph::outdate, versions},
};

/// A stream's workflow, with the code that the stream last gave its nodes.
struct Kept {
    id: Uuid,
    /// A user may have changed it.
    name: String,
    drafted: Codes,
    deployed: Codes,
}

/// The nodes that one environment's tables call for.
#[derive(Default)]
struct Wanted {
    codes: Codes,
    /// For the new ones, the first day whose midnight can be read.
    first_days: BTreeMap<String, NaiveDate>,
}

async fn kept(db: &mut Db, scope: &Scope, stream: &str) -> Result<Option<Kept>> {
    sql!(
        "SELECT id, name, drafted, deployed FROM daily_workflows JOIN workflows ON id = workflow_id
         WHERE daily_workflows.workspace_id = $1 AND stream = $2",
        scope.id,
        stream
    )
    .first(db, |row| {
        Ok(Kept {
            id: row.get("id")?,
            name: row.get("name")?,
            drafted: row.json("drafted")?,
            deployed: row.json("deployed")?,
        })
    })
    .await
}

pub(in crate::streams) async fn name(
    db: &mut Db,
    scope: &Scope,
    stream: &str,
) -> Result<Option<String>> {
    Ok(kept(db, scope, stream).await?.map(|kept| kept.name))
}

/// New nodes are held back until no first snapshot is under way, so that they come in one version.
async fn wanted(
    db: &mut Db,
    scope: &Scope,
    running: Option<&Subscribed>,
    given: &Codes,
) -> Result<Wanted> {
    let mut wanted = Wanted::default();
    let Some(running) = running.filter(|it| it.definition.daily_snapshot) else {
        return Ok(wanted);
    };
    let unstarted = sql!(
        "SELECT COUNT(*) FROM captures
         WHERE subscription_id = $1 AND phase IN ('waiting', 'copying') AND since IS NULL",
        running.id
    );
    let is_settled = unstarted.count(db).await? == 0;
    if !is_settled && given.is_empty() {
        return Ok(wanted);
    }
    let tables = sql!(
        "SELECT target, since, shapes FROM captures
         WHERE subscription_id = $1 AND phase <> 'removed' AND EXISTS (SELECT 1 FROM {OWN_TABLE})",
        running.id
    )
    .all(db, |row| {
        let shapes: Shapes = row.json("shapes")?;
        let has_level =
            shapes.0.last().is_some_and(|it| it.columns.iter().any(|it| it.name == LEVEL));
        Ok((row.get::<String>("target")?, row.optional_micros("since")?, has_level))
    });
    for (target, since, has_level) in tables.await? {
        let first_day =
            since.and_then(|at| at.with_timezone(&scope.timezone).date_naive().succ_opt());
        match (given.contains_key(&target), first_day) {
            (true, _) => {}
            (false, Some(day)) if is_settled => wanted.first_days.extend([(target.clone(), day)]),
            (false, _) => continue,
        }
        wanted.codes.insert(target.clone(), nodes::code(&target, has_level));
    }
    Ok(wanted)
}

pub(super) async fn follow(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    stream: &str,
    dev: Option<&Subscribed>,
    prod: Option<&Subscribed>,
) -> Result<()> {
    let (scope, none) = (&permit.workspace, Codes::new());
    let before = kept(db, scope, stream).await?;
    let (drafted, deployed) =
        before.as_ref().map_or((&none, &none), |it| (&it.drafted, &it.deployed));
    let for_draft = wanted(db, scope, dev.or(prod), drafted).await?.codes;
    let for_prod = wanted(db, scope, prod, deployed).await?;
    let is_prod_behind = for_prod.codes != *deployed;
    if for_draft == *drafted && !is_prod_behind {
        return Ok(());
    }
    let keeper = Keeper { control, permit, stream };
    let is_for_prod = before.is_none() && is_prod_behind;
    let attempt = Attempt::begin(db, if is_for_prod { prod } else { dev.or(prod) }).await?;
    let outcome = keeper.draft(db, before.as_ref(), &for_draft, &for_prod).await;
    attempt.end(db, "its workflow", outcome).await?;
    let Some(kept) = kept(db, scope, stream).await? else { return Ok(()) };
    if is_prod_behind {
        let attempt = Attempt::begin(db, prod).await?;
        let outcome = keeper.deploy(db, &kept, &for_prod).await;
        attempt.end(db, "its workflow in production", outcome).await?;
    }
    keeper.delete_if_blank(db, &kept).await
}

struct Keeper<'a> {
    control: &'a Control,
    permit: &'a Permit,
    stream: &'a str,
}

impl Keeper<'_> {
    async fn draft(
        &self,
        db: &mut Db,
        kept: Option<&Kept>,
        wanted: &Codes,
        for_prod: &Wanted,
    ) -> Result<Vec<String>> {
        let Self { control, permit, stream } = *self;
        let (id, name, given, draft) = match kept {
            Some(Kept { id, name, drafted, .. }) => (
                *id,
                name.clone(),
                drafted,
                Some(workflows::find(db, &permit.workspace, name).await?.1),
            ),
            None => (Uuid::now_v7(), daily(stream), &Codes::new(), None),
        };
        let before = draft.clone().map(|draft| draft.into_definition());
        let mut definition = before.clone().unwrap_or_else(|| nodes::blank(stream));
        let remarks = nodes::revise(&mut definition, given, wanted);
        // Or else deploying the draft would start them on a day that can't be read.
        for (node, day) in &for_prod.first_days {
            nodes::begin_on(&mut definition, node, *day);
        }
        if before.as_ref() != Some(&definition) {
            generated::save_draft(control, db, permit, (id, &name), draft.as_ref(), definition)
                .await?;
        }
        sql!(
            "INSERT INTO daily_workflows (workflow_id, workspace_id, stream, drafted)
             VALUES ($1, $2, $3, $4) ON CONFLICT (workflow_id) DO UPDATE SET drafted = $4",
            id,
            permit.workspace.id,
            stream,
            Json(wanted),
        )
        .run(db)
        .await
        .map(|_| remarks)
    }

    async fn deploy(&self, db: &mut Db, kept: &Kept, wanted: &Wanted) -> Result<Vec<String>> {
        let (Self { control, permit, stream }, Kept { id, name, deployed: given, .. }) =
            (self, kept);
        sql!(
            "UPDATE daily_workflows SET deployed = $2 WHERE workflow_id = $1",
            id,
            Json(&wanted.codes)
        )
        .run(db)
        .await?;
        let before = match versions::deployed(db, *id).await? {
            // Someone has taken it offline.
            None if !given.is_empty() => return Ok(Vec::new()),
            None => nodes::blank(stream),
            version => workflows::definition(db, *id, version).await?,
        };
        let mut definition = before.clone();
        let remarks = nodes::revise(&mut definition, given, &wanted.codes);
        for (node, day) in &wanted.first_days {
            nodes::begin_on(&mut definition, node, *day);
        }
        if definition != before {
            let message = &format!("Follows the tables of the stream {stream}.");
            let mut version = None;
            if !definition.nodes.is_empty() {
                let added =
                    generated::add_version(control, db, permit, (*id, name), definition, message);
                version = Some(added.await?);
            }
            deployments::deploy_at_once(control, db, permit, name, version, message).await?;
        }
        Ok(remarks)
    }

    /// One that has versions stays, as they would go with it.
    async fn delete_if_blank(&self, db: &mut Db, Kept { id, name, .. }: &Kept) -> Result<()> {
        if workflows::release(db, *id).await?.committed.is_some()
            || workflows::definition(db, *id, None).await? != nodes::blank(self.stream)
        {
            return Ok(());
        }
        sql!("DELETE FROM workflows WHERE id = $1", id).run(db).await?;
        outdate(db, &self.permit.workspace, Env::Dev).await?;
        self.permit.did("workflow.delete", name).record(db).await
    }
}
