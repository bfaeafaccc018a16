//! Whole-database syncs: their plans, their runs, and the commit of each table.

mod claims;
pub mod copies;
pub mod landing;

pub(crate) use claims::copied_tables;
use headrace_api::{
    Env, Problem, Result,
    database_sync::{
        DatabasePlan, DatabaseSync, PlanDatabaseSync, PlannedCopy, RunDatabaseSync, TableAction,
    },
    job::{DatabaseWork, Output, Survey, SurveyedTable, Work},
    params::{Params, check_given},
    run::Run,
    source::SourceKind,
    words::count,
    workflow::{Node, Task},
};

use self::claims::Warehouse;
use crate::{
    Control,
    access::{Permit, Scope},
    catalog::Entry,
    jobs, runs, scheduler,
    sources::{self, inspect},
    store::Db,
};

/// How many refusals one message names.
const NAMED: usize = 20;

/// Checks a sync, and gathers all that a runner needs for it.
pub(crate) async fn prepare(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    sync: DatabaseSync,
    params: &Params,
) -> Result<DatabaseWork> {
    let sync = sync.expand(params)?.checked()?;
    let sources = sources::shards::open_all(control, db, scope, env, &sync.sources()).await;
    let sources = sources.map_err(|problem| problem.field("source"))?;
    let (name, connection) = (&sources[0].name, &sources[0].connection);
    let refuse = |lack: &str, fix: &str, field: &str| {
        let message = format!("`{name}` is of the kind {}, {lack}.", connection.kind_name());
        Err(Problem::invalid(message).fix(fix).field(field))
    };
    match connection.kind() {
        SourceKind::Mysql | SourceKind::Postgres => {}
        SourceKind::Connector if sync.shards.is_empty() => {}
        SourceKind::Connector => {
            return refuse("whose shards can't be merged", "List its tables one by one.", "shards");
        }
        _ => return refuse("which has no tables", "Read its files with a batch sync.", "source"),
    }
    Ok(DatabaseWork { sync, sources })
}

pub async fn plan(
    control: Control,
    permit: Permit,
    request: PlanDatabaseSync,
) -> Result<DatabasePlan> {
    let PlanDatabaseSync { env, sync, params, group, .. } = request;
    plan_of(&control, &permit, env, group.as_deref(), &sync, params).await
}

pub async fn run(control: Control, permit: Permit, request: RunDatabaseSync) -> Result<Run> {
    let RunDatabaseSync { env, sync, params, group, .. } = request;
    // A sync that can't be set up leaves no run and no table behind.
    refuse_all(&plan_of(&control, &permit, env, group.as_deref(), &sync, params.clone()).await?)?;
    let title = format!("Sync of the database {}", sync.source.trim());
    let mut node = Node::new("database", Task::DatabaseSync { sync: Box::new(sync) }, Vec::new());
    node.settings.group = group;
    let params = permit.workspace.with_defaults(params);
    let mut db = control.store.write().await?;
    let (run, _) = scheduler::start_lone(&mut db, &permit, env, &title, &node, params).await?;
    let run = runs::started(&mut db, &permit, env, run).await?;
    db.commit().await.map(|()| run)
}

fn refuse_all(plan: &DatabasePlan) -> Result<()> {
    let refusals: Vec<_> = plan.all_refusals().collect();
    match refusals[..] {
        [] => Ok(()),
        [only] => Err(only.clone()),
        _ => {
            let lines: String = refusals.iter().take(NAMED).map(|it| format!("\n- {it}")).collect();
            let more = refusals.len().checked_sub(NAMED + 1);
            let more = more.map(|more| format!("\n- and {} more", more + 1)).unwrap_or_default();
            let reasons = count(refusals.len() as u64, "reason");
            Err(Problem::invalid(format!("Nothing is copied, for {reasons}:{lines}{more}")))
        }
    }
}

async fn plan_of(
    control: &Control,
    permit: &Permit,
    env: Env,
    group: Option<&str>,
    sync: &DatabaseSync,
    given: Params,
) -> Result<DatabasePlan> {
    check_given(&given, &sync.to_json())?;
    let (scope, params) = (&permit.workspace, permit.workspace.with_defaults(given));
    let mut db = control.store.read().await?;
    let work = prepare(control, &mut db, scope, env, sync.clone(), &params).await?;
    drop(db);
    let sync = work.sync.clone();
    let work = Work::SurveyDatabase(Box::new(work));
    let survey = jobs::ask_in(control, permit, env, group, &work).await?;
    let Output::Survey(Survey { tables, unmatched }) = survey else {
        return Err(inspect::wrong_answer());
    };
    let warehouse = Warehouse::load(&mut *control.store.read().await?, scope, env).await?;
    let refusals = warehouse.refusals(&sync, &Vec::from_iter(tables.iter().map(|it| &it.pick)));
    let plan = |(table, refusal): (SurveyedTable, _)| {
        let existing = warehouse.table(&table.pick.target);
        planned(&sync, table, refusal, existing)
    };
    Ok(DatabasePlan {
        tables: tables.into_iter().zip(refusals).map(plan).collect(),
        refusals: unmatched,
    })
}

fn planned(
    sync: &DatabaseSync,
    SurveyedTable { pick, shape, problem }: SurveyedTable,
    refusal: Option<Problem>,
    existing: Option<&Entry>,
) -> PlannedCopy {
    let bare = PlannedCopy {
        from: pick.label(),
        origin: pick.origin.clone(),
        target: pick.target.clone(),
        rows: pick.rows,
        action: TableAction::Refuse,
        ddl: String::new(),
        changes: Vec::new(),
        cursor: None,
        key: Vec::new(),
        problem: refusal,
    };
    if bare.problem.is_some() {
        return bare;
    }
    if problem.is_some() {
        return PlannedCopy { action: TableAction::Fail, problem, ..bare };
    }
    let before = existing.map(|table| &table.definition);
    let laid_out = sync.layout(&pick, &shape).and_then(|layout| match before {
        Some(before) => Ok((layout.grown_from(before)?, layout)),
        None => Ok((layout.definition.clone(), layout)),
    });
    let (after, layout) = match laid_out {
        Ok(both) => both,
        Err(problem) => return PlannedCopy { problem: Some(problem), ..bare },
    };
    let changes = before.into_iter().flat_map(|before| before.changes_to(&after));
    let changes: Vec<_> = changes.map(|change| change.summary).collect();
    let name = |&position: &usize| layout.read[position].clone();
    PlannedCopy {
        action: match before {
            None => TableAction::Create,
            Some(_) if changes.is_empty() => TableAction::Load,
            Some(_) => TableAction::Alter,
        },
        ddl: after.to_ddl(),
        changes,
        cursor: layout.cursor.as_ref().map(name),
        key: layout.key.iter().map(name).collect(),
        ..bare
    }
}
