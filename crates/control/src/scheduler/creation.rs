//! Making runs and instances from a plan.

use std::collections::{HashMap, HashSet};

use chrono::{NaiveDate, Offset};
use chrono_tz::Tz;
use headrace_api::{
    Env, Result, Uuid, group,
    params::{BIZDATE, Params, format_bizdate},
    problem::OrInternal,
    run::{RunKind, State},
    workflow::{Node, settings::DEFAULT_PRIORITY},
};
use headrace_schedule::{
    Graph, Planned,
    decide::{
        Freeze, Instance, Terms,
        days::deadline_after,
        line_of,
        reconcile::{Day, Edit, Step},
    },
};

use super::{
    Slice,
    days::{self, DAYS_RUNS},
    pauses,
    record::{Content, Home, Record, Trace},
    specs::{Spec, SpecRows, Specs, params_of},
};
use crate::{
    access::{Permit, Scope},
    store::{Db, Json, now},
};

/// A day's instances that someone has asked for. They don't wait for their time.
pub(crate) struct Start<'a> {
    pub env: Env,
    pub kind: RunKind,
    pub backfill: Option<Uuid>,
    pub bizdate: NaiveDate,
    /// They override the nodes' own.
    pub params: Params,
    pub graph: &'a Graph,
    pub plan: Vec<Planned>,
}

/// Adds a run for each workflow in the plan, does all that can be done at once, and gives the runs.
pub(crate) async fn start(db: &mut Db, permit: &Permit, start: Start<'_>) -> Result<Vec<Uuid>> {
    let Start { env, kind, backfill, bizdate, params, graph, plan } = start;
    let (scope, user) = (&permit.workspace, permit.actor.id);
    let earlier = match backfill {
        Some(_) if plan.iter().any(|planned| !planned.earlier.is_empty()) => {
            days::earlier(db, scope, backfill, bizdate, graph).await?
        }
        _ => HashMap::new(),
    };
    let day = Day { graph, plan: &plan, stored: &[], earlier: &earlier };
    let steps = day.reconcile(|_| true, Uuid::now_v7).steps;
    let (bizdate, zone) = (format_bizdate(bizdate), scope.timezone);
    let origin = Origin { scope, env, kind, user: Some(user), backfill, bizdate, zone, params };
    let mut slice = Slice::new();
    let runs = origin.take_steps(db, &mut slice, graph, &steps).await?;
    slice.save(db).await.map(|()| runs)
}

/// Adds a run of one sync that is in no workflow. Gives the run, and its job, which has no work yet.
pub(crate) async fn start_lone(
    db: &mut Db,
    permit: &Permit,
    env: Env,
    title: &str,
    node: &Node,
    params: Params,
) -> Result<(Uuid, Uuid)> {
    let (scope, user, kind) = (&permit.workspace, permit.user_id(), RunKind::Manual);
    let (bizdate, zone) = (params.get(BIZDATE).cloned().unwrap_or_default(), scope.timezone);
    let origin = Origin { scope, env, kind, user, backfill: None, bizdate, zone, params };
    let group = group::chosen(node.settings.group.as_deref());
    crate::groups::require_usable(db, scope.id, &group).await?;
    let run = origin.add_run(db, None, title).await?;
    let mut specs = SpecRows::new(scope.id);
    let (id, at) = (Uuid::now_v7(), now());
    let content = Content {
        spec: specs.add(None, node, None, &[])?,
        kind: node.task.kind(),
        version: None,
        place: 0,
        utc_offset: at.with_timezone(&zone).offset().fix().local_minus_utc(),
        params: serde_json::to_string(&origin.params).or_internal()?,
        user,
        dry: false,
        priority: DEFAULT_PRIORITY,
        group,
        deadline_at: None,
        missing_parent: None,
    };
    let (mut slice, home) = (Slice::new(), origin.home(run, None, &node.name));
    slice.specs = Some(specs);
    slice.records.insert(id, Record { home, content, trace: Trace::default() });
    slice.board.add(Instance::new(id, kind, at, None, Terms::default()));
    slice.save(db).await?;
    let job = slice.record(id).trace.job.expect("an instance without parents is queued");
    crate::scripts::adopt(db, permit, job).await.map(|()| (run, job))
}

/// What the runs of one plan share.
pub(super) struct Origin<'a> {
    scope: &'a Scope,
    env: Env,
    kind: RunKind,
    user: Option<Uuid>,
    backfill: Option<Uuid>,
    bizdate: String,
    zone: Tz,
    params: Params,
}

impl<'a> Origin<'a> {
    pub fn scheduled(scope: &'a Scope, bizdate: NaiveDate, zone: Tz) -> Self {
        let (env, kind, bizdate) = (Env::Prod, RunKind::Scheduled, format_bizdate(bizdate));
        Self { scope, env, kind, user: None, backfill: None, bizdate, zone, params: Params::new() }
    }

    /// Puts the steps on the slice, and gives the runs that it has added for them.
    pub async fn take_steps(
        &self,
        db: &mut Db,
        slice: &mut Slice,
        graph: &Graph,
        steps: &[Step],
    ) -> Result<Vec<Uuid>> {
        let new: HashSet<_> = steps.iter().filter(|it| it.is_new()).map(|it| it.id).collect();
        let named = steps.iter().flat_map(|step| step.parents.iter().chain([&step.id]));
        let stored = named.filter(|id| !new.contains(id)).copied().collect();
        slice.load_ids(db, stored).await?;
        let is_scheduled = self.kind == RunKind::Scheduled;
        let (mut runs, paused) = match is_scheduled {
            true => (self.scheduled_runs(db).await?, pauses::paused(db, self.scope).await?),
            false => Default::default(),
        };
        let (mut specs, mut added) = (Specs::new(self.scope, graph), Vec::new());
        for step in steps {
            let (workflow, name) = (graph.workflow_of(step.node), &graph.node(step.node).name);
            let run = match runs.get(&workflow.id) {
                Some(&run) => run,
                None => {
                    let run = self.add_run(db, Some(workflow.id), &workflow.name).await?;
                    runs.insert(workflow.id, run);
                    added.push(run);
                    run
                }
            };
            if step.edit != Edit::Rewire {
                let content = self.content(graph, step, run, specs.of(db, step.node).await?)?;
                if step.is_new() {
                    let home = self.home(run, Some(workflow.id), name);
                    slice
                        .records
                        .insert(step.id, Record { home, content, trace: Trace::default() });
                } else {
                    slice.redefine(step.id, content);
                }
            }
            let terms = Terms::of(graph, step.node, self.kind, step.shape.dry);
            let line = line_of(self.kind, run, workflow.id, name);
            let freeze =
                Freeze::of(graph, step.node, paused.contains(&(workflow.id, name.clone())))
                    .filter(|_| self.env == Env::Prod && self.kind != RunKind::Manual);
            slice.board.take_step(step, self.kind, line, terms, freeze);
        }
        slice.specs = Some(specs.rows);
        Ok(added)
    }

    fn home(&self, run: Uuid, workflow: Option<Uuid>, node: &str) -> Home {
        let (workspace, env, bizdate) = (self.scope.id, self.env, self.bizdate.clone());
        Home { run, workspace, env, workflow, bizdate, node: node.into() }
    }

    fn content(&self, graph: &Graph, step: &Step, run: Uuid, spec: Spec) -> Result<Content> {
        let (outline, shape) = (graph.node(step.node), &step.shape);
        let (time, is_scheduled) = (shape.at.with_timezone(&self.zone), self.user.is_none());
        let mut params = match params_of(graph, step.node, time, run, step.id) {
            // The node then fails for want of a value, and the rest of the day goes on.
            Err(_) if is_scheduled => Params::new(),
            resolved => resolved?,
        };
        params.extend(self.params.clone());
        let deadline = outline.settings.deadline.filter(|_| is_scheduled && !shape.dry);
        Ok(Content {
            spec: spec.id,
            kind: outline.kind,
            version: shape.version,
            place: spec.place,
            utc_offset: time.offset().fix().local_minus_utc(),
            params: serde_json::to_string(&params).or_internal()?,
            user: self.user.filter(|_| self.env == Env::Dev),
            dry: shape.dry,
            priority: shape.priority,
            group: group::chosen(outline.settings.group.as_deref()),
            deadline_at: deadline.and_then(|time| deadline_after(shape.at, time, self.zone)),
            missing_parent: shape.missing_parent.clone(),
        })
    }

    /// By workflow.
    async fn scheduled_runs(&self, db: &mut Db) -> Result<HashMap<Uuid, Uuid>> {
        let runs = sql!(
            "SELECT id, workflow_id FROM runs WHERE {DAYS_RUNS} AND workflow_id IS NOT NULL",
            self.scope.id,
            self.bizdate
        );
        let runs = runs.all(db, |row| Ok((row.get("workflow_id")?, row.get("id")?))).await?;
        Ok(runs.into_iter().collect())
    }

    async fn add_run(&self, db: &mut Db, workflow: Option<Uuid>, title: &str) -> Result<Uuid> {
        let id = Uuid::now_v7();
        sql!(
            "INSERT INTO runs (id, workspace_id, env, workflow_id, title, params, state, user_id,
               started_at, kind, bizdate, backfill_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            id,
            self.scope.id,
            self.env,
            workflow,
            title,
            Json(&self.params),
            State::Waiting,
            self.user,
            now(),
            self.kind,
            self.bizdate,
            self.backfill,
        )
        .run(db)
        .await
        .map(|_| id)
    }
}
