//! A workspace's choice of where its SQL runs.

use headrace_api::{
    Result, Uuid,
    engine::{self, Cluster, EMBEDDED, Engines, GetEngines, SetEngine},
};

use crate::{Control, access::Permit, store::Db};

pub async fn get(control: Control, permit: Permit, _: GetEngines) -> Result<Engines> {
    let chosen = chosen(&mut *control.store.read().await?, permit.workspace.id).await?;
    Ok(described(&control, chosen))
}

pub async fn set(control: Control, permit: Permit, request: SetEngine) -> Result<Engines> {
    let cluster = engine::cluster(&control.settings.clusters, &request.engine)?;
    let chosen = cluster.map_or(EMBEDDED, |cluster| &cluster.name).to_owned();
    let mut db = control.store.write().await?;
    sql!("UPDATE workspaces SET sql_engine = $2 WHERE id = $1", permit.workspace.id, chosen)
        .run(&mut db)
        .await?;
    let event = permit.did("workspace.set-engine", &permit.workspace.name);
    event.detail(chosen.clone()).record(&mut db).await?;
    db.commit().await?;
    Ok(described(&control, chosen))
}

/// The cluster to which the workspace's queries go, if any.
pub(crate) async fn of_workspace(
    control: &Control,
    db: &mut Db,
    workspace: Uuid,
) -> Result<Option<Cluster>> {
    Ok(engine::cluster(&control.settings.clusters, &chosen(db, workspace).await?)?.cloned())
}

async fn chosen(db: &mut Db, workspace: Uuid) -> Result<String> {
    let found =
        sql!("SELECT sql_engine FROM workspaces WHERE id = $1", workspace).value(db).await?;
    Ok(found.unwrap_or_else(|| EMBEDDED.into()))
}

fn described(control: &Control, chosen: String) -> Engines {
    let available = engine::available(&control.settings.clusters).map(String::from).collect();
    Engines { chosen, available }
}
