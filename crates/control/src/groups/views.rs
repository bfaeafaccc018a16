//! Groups with their workers and queues.

use headrace_api::{
    Result,
    group::{GetGroup, Group, GroupSummary, ListGroups, ListUsableGroups, Load},
    worker::{Worker, WorkerState},
};

use super::Usable;
use crate::{
    Control,
    access::{Admin, Permit},
    store::Db,
    workers,
};

pub async fn list(control: Control, _: Admin, _: ListGroups) -> Result<Vec<Group>> {
    all(&mut *control.store.read().await?).await
}

pub async fn get(control: Control, _: Admin, request: GetGroup) -> Result<Group> {
    one(&mut *control.store.read().await?, &request.group).await
}

pub async fn list_usable(
    control: Control,
    permit: Permit,
    _: ListUsableGroups,
) -> Result<Vec<GroupSummary>> {
    let db = &mut *control.store.read().await?;
    let usable = Usable::load(db, permit.workspace.id).await?;
    let summaries = all(db).await?.into_iter().map(|group| group.summary);
    Ok(summaries.filter(|group| usable.has(&group.name)).collect())
}

pub(super) async fn one(db: &mut Db, name: &str) -> Result<Group> {
    let name = super::find(db, name).await?;
    let found = all(db).await?.into_iter().find(|group| group.summary.name == name);
    Ok(found.expect("this transaction has just found it"))
}

/// `default` comes first.
async fn all(db: &mut Db) -> Result<Vec<Group>> {
    let (workers, queues) = (workers::list(db).await?, workers::queue_depths(db).await?);
    let users = sql!(
        "SELECT group_name, name FROM group_workspaces JOIN workspaces ON id = workspace_id
         ORDER BY name"
    );
    let users: Vec<(String, String)> =
        users.all(db, |row| Ok((row.get("group_name")?, row.get("name")?))).await?;
    let groups = sql!("SELECT * FROM resource_groups ORDER BY name <> 'default', name");
    let groups = groups.all(db, |row| {
        let name: String = row.get("name")?;
        let workers: Vec<Worker> = workers.iter().filter(|it| it.group == name).cloned().collect();
        let active = || workers.iter().filter(|worker| worker.state == WorkerState::Active);
        let queue = queues.iter().find(|queue| queue.group == name);
        let load = Load {
            workers: active().filter(|worker| !worker.is_server).count() as u64,
            slots: active().map(|worker| worker.slots).sum(),
            busy_slots: active().map(|worker| worker.busy_slots).sum(),
            running: queue.map_or(0, |queue| queue.running),
            queued: queue.map_or(0, |queue| queue.waiting),
        };
        let own = users.iter().filter(|(group, _)| *group == name).map(|(_, it)| it.clone());
        let workspaces = (!row.get::<bool>("for_all")?).then(|| own.collect());
        let runs_scripts = active().any(|worker| worker.allows_scripts);
        let summary =
            GroupSummary { name, description: row.get("description")?, load, runs_scripts };
        Ok(Group { summary, workspaces, workers })
    });
    groups.await
}
