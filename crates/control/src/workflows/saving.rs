//! Changing drafts. A draft may be half finished; what is wrong with it shows in its findings.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{
    Done, Env, Problem, ProblemKind, Result, Uuid, names,
    params::MAX_PARAMS,
    problem::OrInternal,
    workflow::{
        ApplyWorkflow, CreateWorkflow, Definition, DeleteWorkflow, Node, SaveWorkflow, Task,
        Workflow, check_graph,
    },
};
use headrace_schedule::graph::Outline;
use tokio::task::spawn_blocking;

use super::{
    Fingerprints, find,
    graph::outdate,
    lookup,
    outline::outline,
    stored,
    study::{Study, study},
    versions,
};
use crate::{
    Control,
    access::{Permit, Scope},
    queries,
    store::{Db, Json, now},
    workspaces::check_description,
};

/// How many earlier names a deployed workflow may have.
const MAX_FORMER_NAMES: usize = 20;

/// What is worked out from a definition, before the write lock is taken.
pub(super) struct Studied {
    pub fingerprints: Fingerprints,
    pub outlines: Vec<Outline>,
    pub studies: Vec<Study>,
}

pub async fn create(control: Control, permit: Permit, request: CreateWorkflow) -> Result<Workflow> {
    let CreateWorkflow { name, description, settings, nodes, .. } = request;
    let definition = Definition { description, settings, nodes };
    check(name.trim(), &definition)?;
    let (definition, studied) = studied(&control, &permit.workspace, None, definition).await?;
    let workflow = revised(&permit, name.trim(), definition, 0);
    let mut db = control.store.write().await?;
    put(&mut db, &permit.workspace, Uuid::now_v7(), &workflow, &studied).await?;
    permit.did("workflow.create", &workflow.name).record(&mut db).await?;
    db.commit().await.map(|()| workflow)
}

pub async fn save(control: Control, permit: Permit, request: SaveWorkflow) -> Result<Workflow> {
    let SaveWorkflow { workflow: old_name, revision, name, description, settings, nodes, .. } =
        request;
    let (scope, name) = (&permit.workspace, name.as_ref().unwrap_or(&old_name).trim());
    let definition = Definition { description, settings, nodes };
    check(name, &definition)?;
    let (definition, studied) = studied(&control, scope, Some(&old_name), definition).await?;
    let workflow = revised(&permit, name, definition, revision);
    let mut db = control.store.write().await?;
    let (id, stored) = find(&mut db, scope, &old_name).await?;
    check_revision(&stored, revision)?;
    put(&mut db, scope, id, &workflow, &studied).await?;
    let mut detail = format!("revision {}", workflow.revision);
    if name != old_name {
        detail += &format!(", renamed from {old_name}");
        keep_former_name(&mut db, scope, id, old_name.clone(), name).await?;
    }
    permit.did("workflow.save", name).detail(detail).record(&mut db).await?;
    db.commit().await.map(|()| workflow)
}

pub async fn apply(control: Control, permit: Permit, request: ApplyWorkflow) -> Result<Workflow> {
    let ApplyWorkflow { workflow: name, definition, force, .. } = request;
    let scope = &permit.workspace;
    check(&name, &definition)?;
    let (definition, studied) = studied(&control, scope, Some(&name), definition).await?;
    let mut workflow = revised(&permit, &name, definition, 0);
    let mut db = control.store.write().await?;
    let existing = lookup(&mut db, scope, &name).await?;
    let id = existing.unwrap_or_else(Uuid::now_v7);
    let mut unchanged = None;
    if existing.is_some() {
        let stored = super::load(&mut db, id).await?;
        if !force && !stored.nodes.is_empty() && would_lose_edits(&mut db, id, &studied).await? {
            let message = format!(
                "`{}` has edited `{name}` in another way, and no version holds those edits. \
                 The file would overwrite them.",
                stored.updated_by
            );
            return Err(Problem::new(ProblemKind::NeedsConfirmation, message)
                .fix("Export or commit them first, or confirm it."));
        }
        keep_positions(&mut workflow.nodes, &stored.nodes);
        workflow.revision += stored.revision;
        let Workflow { description, settings, nodes, .. } = &workflow;
        unchanged = Some(stored).filter(|it| {
            (&it.description, &it.settings, &it.nodes) == (description, settings, nodes)
        });
    }
    if unchanged.is_none() {
        put(&mut db, scope, id, &workflow, &studied).await?;
        let detail = format!("revision {}", workflow.revision);
        permit.did("workflow.apply", &name).detail(detail).record(&mut db).await?;
    }
    sql!("UPDATE drafts SET applied = fingerprints WHERE workflow_id = $1", id)
        .run(&mut db)
        .await?;
    db.commit().await.map(|()| unchanged.unwrap_or(workflow))
}

/// Whether the draft is neither this file, nor the last one, nor any version.
async fn would_lose_edits(db: &mut Db, workflow: Uuid, file: &Studied) -> Result<bool> {
    let lone = sql!(
        "SELECT COUNT(*) FROM drafts
         WHERE workflow_id = $1 AND fingerprints NOT IN ($2, COALESCE(applied, ''))
         AND fingerprints NOT IN (SELECT fingerprints FROM workflow_versions WHERE workflow_id = $1)",
        workflow,
        Json(&file.fingerprints)
    );
    Ok(lone.count(db).await? > 0)
}

fn keep_positions(nodes: &mut [Node], stored: &[Node]) {
    let positions: HashMap<_, _> = stored.iter().map(|node| (&node.name, node.position)).collect();
    for node in nodes {
        node.position = node.position.or(positions.get(&node.name).copied().flatten());
    }
}

pub async fn delete(control: Control, permit: Permit, request: DeleteWorkflow) -> Result<Done> {
    let (scope, name) = (&permit.workspace, &request.workflow);
    let mut db = control.store.write().await?;
    let id = super::id_of(&mut db, scope, name).await?;
    if versions::deployed(&mut db, id).await?.is_some() {
        return Err(
            Problem::conflict(format!("`{name}` is in production.")).fix("Take it offline first.")
        );
    }
    sql!("DELETE FROM workflows WHERE id = $1", id).run(&mut db).await?;
    outdate(&mut db, scope, Env::Dev).await?;
    permit.did("workflow.delete", name).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}

/// Catches up on workflows that an earlier release has saved.
pub async fn study_older_drafts(control: &Control) -> Result<()> {
    let older: Vec<(Uuid, Uuid)> = sql!(
        "SELECT id, workspace_id FROM workflows WHERE id NOT IN (SELECT workflow_id FROM drafts)"
    )
    .all(&mut *control.store.read().await?, |row| Ok((row.get("id")?, row.get("workspace_id")?)))
    .await?;
    for (id, workspace) in older {
        let mut db = control.store.write().await?;
        let scope = Scope::load(&mut db, workspace).await?;
        let workflow = super::load(&mut db, id).await?;
        let (_, studied) =
            studied(control, &scope, None, workflow.clone().into_definition()).await?;
        put(&mut db, &scope, id, &workflow, &studied).await?;
        db.commit().await?;
    }
    Ok(())
}

pub(super) fn check_revision(stored: &Workflow, revision: u64) -> Result<()> {
    if stored.revision != revision {
        let Workflow { updated_by, name, .. } = stored;
        let message = format!("`{updated_by}` has saved `{name}` since you opened it.");
        return Err(
            Problem::conflict(message).fix("Load their version, and make your change again.")
        );
    }
    Ok(())
}

pub(super) fn check(
    name: &str,
    Definition { description, settings, nodes }: &Definition,
) -> Result<()> {
    names::check_title("workflow", name)?;
    check_description(description)?;
    if settings.params.len() > MAX_PARAMS {
        let message = format!("`params` holds at most {MAX_PARAMS} names.");
        return Err(Problem::invalid(message).field("params"));
    }
    check_graph(nodes)?;
    nodes.iter().try_for_each(|node| {
        check_node(node).map_err(|problem| Problem {
            message: format!("In the node `{}`: {}", node.name, problem.message),
            ..problem
        })
    })
}

fn check_node(Node { task, settings, .. }: &Node) -> Result<()> {
    settings.check()?;
    if settings.engine.is_some() && !matches!(task, Task::Sql { .. }) {
        let problem = Problem::invalid("Only a SQL node has an `engine`.");
        return Err(problem.fix("Leave it out.").field("engine"));
    }
    check_description(&settings.description)?;
    if !settings.args.is_empty() && !task.kind().is_script() {
        return Err(Problem::invalid("Only a shell or Python node has `args`.").field("args"));
    }
    match task {
        Task::ZeroLoad => Ok(()),
        Task::DatabaseSync { sync } => queries::check_size(&sync.to_json()),
        Task::Sql { code } | Task::Shell { code } | Task::Python { code } => {
            queries::check_size(code)
        }
        Task::Sync { job } => job.reader.check_no_secret().map_err(|it| it.within("reader")),
    }
}

/// `successor_of` names the draft whose studies may still hold.
pub(super) async fn studied(
    control: &Control,
    scope: &Scope,
    successor_of: Option<&str>,
    definition: Definition,
) -> Result<(Definition, Studied)> {
    let mut known = Vec::new();
    if let Some(name) = successor_of {
        let db = &mut *control.store.read().await?;
        if let Some(id) = lookup(db, scope, name).await? {
            known = stored::studies(db, id, None).await?;
        }
    }
    let (control, workspace) = (control.clone(), scope.name.clone());
    let work = move || {
        let studies = study(&control, &workspace, &definition, &known);
        let nodes = definition.nodes.iter().zip(&studies);
        let outlines = nodes.map(|(node, study)| outline(&workspace, node, study)).collect();
        let fingerprints = Fingerprints::of(&definition);
        (definition, Studied { fingerprints, outlines, studies })
    };
    spawn_blocking(work).await.or_internal()
}

pub(super) fn revised(
    permit: &Permit,
    name: &str,
    definition: Definition,
    last_revision: u64,
) -> Workflow {
    let Definition { description, settings, nodes } = definition;
    Workflow {
        name: name.into(),
        description,
        settings,
        nodes,
        revision: last_revision.saturating_add(1),
        updated_by: permit.actor.name.clone(),
        updated_at: now(),
    }
}

pub(super) async fn put(
    db: &mut Db,
    scope: &Scope,
    id: Uuid,
    workflow: &Workflow,
    studied: &Studied,
) -> Result<()> {
    let Workflow { name, description, settings, nodes, revision, updated_by, updated_at } =
        workflow;
    if lookup(db, scope, name).await?.is_some_and(|other| other != id) {
        let message = format!("There is already a workflow `{name}`.");
        return Err(Problem::invalid(message).fix("Choose another name.").field("name"));
    }
    // Most saves move a card or edit code, and leave the graph as it is.
    let alike = sql!(
        "SELECT COUNT(*) FROM workflows JOIN drafts ON workflow_id = id
         WHERE id = $1 AND name = $2 AND settings = $3 AND outlines = $4",
        id,
        name,
        Json(settings),
        Json(&studied.outlines),
    );
    if alike.count(db).await? == 0 {
        outdate(db, scope, Env::Dev).await?;
    }
    sql!(
        "INSERT INTO workflows
         (id, workspace_id, name, description, settings, nodes, revision, updated_by, updated_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         ON CONFLICT (id) DO UPDATE
         SET name = $3, description = $4, settings = $5, nodes = $6, revision = $7,
           updated_by = $8, updated_at = $9",
        id,
        scope.id,
        name,
        description,
        Json(settings),
        Json(nodes),
        revision,
        updated_by,
        updated_at,
    )
    .run(db)
    .await?;
    sql!(
        "INSERT INTO drafts (workflow_id, fingerprints, outlines, studies) VALUES ($1, $2, $3, $4)
         ON CONFLICT (workflow_id) DO UPDATE SET fingerprints = $2, outlines = $3, studies = $4",
        id,
        Json(&studied.fingerprints),
        Json(&studied.outlines),
        Json(&studied.studies),
    )
    .run(db)
    .await
    .map(drop)
}

/// Deployed children may name a node by its workflow, and must go on finding it.
async fn keep_former_name(
    db: &mut Db,
    scope: &Scope,
    workflow: Uuid,
    old: String,
    new: &str,
) -> Result<()> {
    let known = sql!("SELECT former_names FROM deployed WHERE workflow_id = $1", workflow);
    let Some(Json::<BTreeSet<String>>(mut names)) = known.value(db).await? else { return Ok(()) };
    names.insert(old);
    names.remove(new);
    if names.len() > MAX_FORMER_NAMES {
        let message = format!("It has had {MAX_FORMER_NAMES} other names since it was deployed.");
        return Err(Problem::invalid(message).fix("Deploy it before you rename it.").field("name"));
    }
    sql!("UPDATE deployed SET former_names = $2 WHERE workflow_id = $1", workflow, Json(names))
        .run(db)
        .await?;
    outdate(db, scope, Env::Prod).await
}
