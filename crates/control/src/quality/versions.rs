//! Numbered versions of a table's rules, and putting one into production.

use headrace_api::{
    Env, Problem, Result, Uuid,
    deploy::{DeployedKind, Deployment, DeploymentState},
    quality::{
        CommitRules, CompareRules, DeployRules, ListRulesVersions, PAGE_SIZE, PlanRulesDeployment,
        Rule, RuleChange, RulesPlan, RulesVersion, rule_changes,
    },
};

use super::{
    rules::{about, check_fit, require_checkable, require_revision},
    stored::{InForce, rule_set},
};
use crate::{
    Control,
    access::{Permit, Scope},
    catalog,
    deployments::{self, Request, records},
    store::{Db, Json, Row, now},
    workflows::versions::check_message,
};

const VERSIONS: &str = "
    SELECT v.*, (SELECT COUNT(*) FROM table_rules r WHERE r.workspace_id = s.workspace_id
      AND r.table_name = s.name AND r.set_id = s.id AND r.version = v.number) AS deployed
    FROM rule_versions v JOIN rule_sets s ON s.id = v.set_id
    WHERE s.workspace_id = $1 AND s.name = $2";

fn from_row(row: &Row) -> Result<RulesVersion> {
    Ok(RulesVersion {
        number: row.get("number")?,
        rules: row.json("rules")?,
        message: row.get("message")?,
        committed_by: row.get("committed_by")?,
        committed_at: row.get("committed_at")?,
        deployed: row.get("deployed")?,
    })
}

pub(super) async fn latest(db: &mut Db, set: Uuid) -> Result<Option<u32>> {
    let last = sql!(
        "SELECT number FROM rule_versions WHERE set_id = $1 ORDER BY number DESC LIMIT 1",
        set
    );
    last.value(db).await
}

async fn find(db: &mut Db, scope: &Scope, table: &str, number: u32) -> Result<RulesVersion> {
    let found = sql!("{VERSIONS} AND number = $3", scope.id, table, number).first(db, from_row);
    found.await?.ok_or_else(|| no_version(table, number))
}

fn no_version(table: &str, number: u32) -> Problem {
    Problem::not_found("version", number)
        .fix(format!("List them with `headrace quality versions {table}`."))
}

pub async fn list(
    control: Control,
    permit: Permit,
    request: ListRulesVersions,
) -> Result<Vec<RulesVersion>> {
    sql!(
        "{VERSIONS} AND number < $3 ORDER BY number DESC LIMIT {PAGE_SIZE}",
        permit.workspace.id,
        request.table.to_lowercase(),
        request.before.unwrap_or(u32::MAX),
    )
    .all(&mut *control.store.read().await?, from_row)
    .await
}

pub async fn commit(
    control: Control,
    permit: Permit,
    request: CommitRules,
) -> Result<RulesVersion> {
    check_message("message", &request.message)?;
    let (scope, table) = (&permit.workspace, request.table.to_lowercase());
    let mut db = control.store.write().await?;
    let draft = InForce::load(&mut db, scope.id, Env::Dev, &table).await?;
    require_revision(&table, &draft, request.revision)?;
    if draft.revision == 0 {
        return Err(Problem::conflict(format!("`{table}` has no rules in development."))
            .fix("Save some first."));
    }
    let known = rule_set(&mut db, scope.id, &table).await?;
    let set = known.unwrap_or_else(Uuid::now_v7);
    if known.is_none() {
        sql!(
            "INSERT INTO rule_sets (id, workspace_id, name) VALUES ($1, $2, $3)",
            set,
            scope.id,
            table
        )
        .run(&mut db)
        .await?;
    }
    let last = latest(&mut db, set).await?;
    if let Some(number) = last {
        let version = find(&mut db, scope, &table, number).await?;
        if rule_changes(&version.rules, &draft.rules).is_empty() {
            return Ok(version);
        }
    }
    let number = last.unwrap_or(0) + 1;
    sql!(
        "INSERT INTO rule_versions (set_id, number, rules, message, committed_by, committed_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
        set,
        number,
        Json(&draft.rules),
        request.message.trim(),
        permit.actor.name,
        now(),
    )
    .run(&mut db)
    .await?;
    let event = permit.did("quality.commit", &table).env(Env::Dev);
    event.detail(format!("version {number}")).record(&mut db).await?;
    let version = find(&mut db, scope, &table, number).await?;
    db.commit().await.map(|()| version)
}

pub async fn compare(
    control: Control,
    permit: Permit,
    request: CompareRules,
) -> Result<Vec<RuleChange>> {
    let (db, table) = (&mut *control.store.read().await?, request.table.to_lowercase());
    let mut sides = [Vec::new(), Vec::new()];
    for (rules, number) in sides.iter_mut().zip([request.from, request.to]) {
        if let Some(number) = number {
            *rules = find(db, &permit.workspace, &table, number).await?.rules;
        }
    }
    Ok(rule_changes(&sides[0], &sides[1]))
}

/// Production's rules, and which of the name's versions they are.
async fn deployed(db: &mut Db, scope: &Scope, table: &str) -> Result<(InForce, Option<u32>)> {
    let (prod, set) = (
        InForce::load(db, scope.id, Env::Prod, table).await?,
        rule_set(db, scope.id, table).await?,
    );
    let number = prod.release.filter(|(of, _)| Some(*of) == set).map(|(_, number)| number);
    Ok((prod, number))
}

pub async fn plan(
    control: Control,
    permit: Permit,
    request: PlanRulesDeployment,
) -> Result<RulesPlan> {
    let (db, scope) = (&mut *control.store.read().await?, &permit.workspace);
    let table = request.table.to_lowercase();
    let rules = match request.version {
        Some(number) => find(db, scope, &table, number).await?.rules,
        None => InForce::load(db, scope.id, Env::Dev, &table).await?.rules,
    };
    let (prod, from) = deployed(db, scope, &table).await?;
    Ok(RulesPlan {
        from,
        changes: rule_changes(&prod.rules, &rules),
        obstacles: obstacles(&control, db, scope, &table, &rules).await?,
        needs_approval: deployments::needs_approval(db, &permit).await?,
    })
}

async fn obstacles(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    table: &str,
    rules: &[Rule],
) -> Result<Vec<Problem>> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let table = match catalog::find(db, scope, Env::Prod, table).await {
        Ok(table) => table,
        Err(problem) => return Ok(vec![problem]),
    };
    let mut found = Vec::from_iter(require_checkable(&table).err());
    for rule in rules {
        let fits = check_fit(control, db, scope, &table, rule).await;
        found.extend(fits.err().map(|problem| Problem { field: None, ..about(rule, problem) }));
    }
    Ok(found)
}

pub async fn deploy(control: Control, permit: Permit, request: DeployRules) -> Result<Deployment> {
    check_message("message", &request.message)?;
    let (scope, table, number) = (&permit.workspace, request.table.to_lowercase(), request.version);
    let mut db = control.store.write().await?;
    let subject =
        rule_set(&mut db, scope.id, &table).await?.ok_or_else(|| no_version(&table, number))?;
    let rules = find(&mut db, scope, &table, number).await?.rules;
    let (prod, replaces) = deployed(&mut db, scope, &table).await?;
    if replaces == Some(number)
        && prod.rules == rules
        && let Some(done) = records::latest(&mut db, subject, DeploymentState::Done).await?
    {
        return Ok(done);
    }
    let waits = deployments::needs_approval(&mut db, &permit).await?;
    let (kind, version, message) = (DeployedKind::Rules, Some(number), request.message.trim());
    let request = Request { kind, subject, version, replaces, message };
    let mut deployment = request.open(&mut db, &permit, waits).await?;
    // A request may lack tables and columns in production, since its approver can commit them.
    if !waits {
        deployment = carry_out(&control, &mut db, &permit, &deployment, "").await?;
    }
    db.commit().await.map(|()| deployment)
}

pub(crate) async fn carry_out(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    pending: &Deployment,
    comment: &str,
) -> Result<Deployment> {
    let (scope, table, number) =
        (&permit.workspace, &pending.workflow, pending.version.unwrap_or(0));
    let rules = find(db, scope, table, number).await?.rules;
    if let Some(first) = obstacles(control, db, scope, table, &rules).await?.into_iter().next() {
        let message = format!("The rules of `{table}` can't be deployed. {}", first.message);
        return Err(Problem { fix: first.fix, ..Problem::conflict(message) });
    }
    let release = rule_set(db, scope.id, table).await?.map(|set| (set, number));
    let revision = InForce::load(db, scope.id, Env::Prod, table).await?.revision;
    InForce { rules, revision, release }.save(db, scope.id, Env::Prod, table).await?;
    deployments::settle(db, permit, pending, DeploymentState::Done, comment).await
}
