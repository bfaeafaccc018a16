//! Data sources and their connections.

pub mod connectors;
pub mod inspect;
pub mod shards;

pub use connectors::Connectors;
use headrace_api::{
    Done, Env, Problem, Result, Uuid,
    job::OpenSource,
    names,
    source::{
        AddConnection, Connection, Credentials, DeleteSource, GetSource, HttpConnection,
        ListSourceDependents, ListSources, SavedConnection, Source, UpdateConnection,
    },
    workspace::Dependent,
};

use crate::{
    Control,
    access::{Permit, Scope},
    dependents,
    store::{Db, Json, Row, now},
    streams::{deleting, supervision},
};

/// Each source beside its two connections.
const SOURCES: &str = "
    SELECT sources.*,
      dev.connection AS dev_connection, dev.sealed_credentials AS dev_sealed,
      dev.updated_at AS dev_at,
      prod.connection AS prod_connection, prod.sealed_credentials AS prod_sealed,
      prod.updated_at AS prod_at
    FROM sources
    LEFT JOIN connections dev ON dev.source_id = id AND dev.env = 'dev'
    LEFT JOIN connections prod ON prod.source_id = id AND prod.env = 'prod'";

pub async fn list(control: Control, permit: Permit, _: ListSources) -> Result<Vec<Source>> {
    all(&mut *control.store.read().await?, &permit.workspace).await
}

pub async fn get(control: Control, permit: Permit, request: GetSource) -> Result<Source> {
    Ok(find(&mut *control.store.read().await?, &permit.workspace, &request.source).await?.1)
}

pub async fn list_dependents(
    control: Control,
    permit: Permit,
    request: ListSourceDependents,
) -> Result<Vec<Dependent>> {
    let db = &mut *control.store.read().await?;
    let (_, source) = find(db, &permit.workspace, &request.source).await?;
    dependents::of_source(db, &permit.workspace, &source.name).await
}

pub async fn add_connection(
    control: Control,
    permit: Permit,
    request: AddConnection,
) -> Result<Source> {
    let AddConnection { env, name, connection, credentials, .. } = request;
    let connection = (control.settings.connectors.check)(connection, Some(&credentials))?;
    let mut db = control.store.write().await?;
    let source =
        add(&control, &mut db, &permit, env, name.trim(), &connection, &credentials).await?;
    db.commit().await?;
    Ok(source)
}

async fn add(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    env: Env,
    name: &str,
    connection: &Connection,
    credentials: &Credentials,
) -> Result<Source> {
    let scope = &permit.workspace;
    names::check_source(name)?;
    sql!(
        "INSERT INTO sources (id, workspace_id, name, kind)
         VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        Uuid::now_v7(),
        scope.id,
        name,
        connection.kind(),
    )
    .run(db)
    .await?;
    let (id, source) = find(db, scope, name).await?;
    if source.in_env(env).is_some() {
        let message = format!(
            "The data source `{}` already has a connection for {}.",
            source.name,
            env.label()
        );
        return Err(Problem::conflict(message)
            .fix("Edit it, as with `headrace source set`, or choose another name.")
            .field("name"));
    }
    check_kind(&source, connection)?;
    put_connection(control, db, id, env, connection, credentials).await?;
    permit
        .did("source.add", &source.name)
        .env(env)
        .detail(connection.to_string())
        .record(db)
        .await?;
    Ok(find(db, scope, name).await?.1)
}

pub async fn update_connection(
    control: Control,
    permit: Permit,
    request: UpdateConnection,
) -> Result<Source> {
    let UpdateConnection { env, source: name, connection, credentials, confirm, .. } = request;
    let scope = &permit.workspace;
    let connection = (control.settings.connectors.check)(connection, credentials.as_ref())?;
    let mut db = control.store.write().await?;
    let (id, source) = find(&mut db, scope, &name).await?;
    check_kind(&source, &connection)?;
    let credentials = match credentials {
        Some(entered) => entered,
        None => saved_credentials_for(&control, &mut db, scope, env, &name, &connection).await?,
    };
    if !confirm {
        require_unused(&mut db, scope, &source, "Changing").await?;
    }
    put_connection(&control, &mut db, id, env, &connection, &credentials).await?;
    supervision::reconnect(&mut db, scope, env, &source.name).await?;
    permit
        .did("source.update", &source.name)
        .env(env)
        .detail(connection.to_string())
        .record(&mut db)
        .await?;
    let (_, source) = find(&mut db, scope, &name).await?;
    db.commit().await?;
    Ok(source)
}

pub async fn delete(control: Control, permit: Permit, request: DeleteSource) -> Result<Done> {
    let mut db = control.store.write().await?;
    let (id, source) = find(&mut db, &permit.workspace, &request.source).await?;
    deleting::require_none(&mut db, &permit.workspace, Some(&source.name)).await?;
    if !request.confirm {
        require_unused(&mut db, &permit.workspace, &source, "Deleting").await?;
        if source.prod.is_some() {
            let consequence =
                format!("Deleting `{}` removes its production connection too", source.name);
            return Err(dependents::unconfirmed(&consequence, &[]));
        }
    }
    sql!("DELETE FROM sources WHERE id = $1", id).run(&mut db).await?;
    permit.did("source.delete", &source.name).record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}

async fn require_unused(db: &mut Db, scope: &Scope, source: &Source, doing: &str) -> Result<()> {
    let users = dependents::of_source(db, scope, &source.name).await?;
    if users.is_empty() {
        return Ok(());
    }
    Err(dependents::unconfirmed(
        &format!("{doing} the data source `{}` affects", source.name),
        &users,
    ))
}

fn check_kind(source: &Source, connection: &Connection) -> Result<()> {
    let is_new = source.dev.is_none() && source.prod.is_none();
    if is_new || source.kind_name() == connection.kind_name() {
        return Ok(());
    }
    let message = format!("`{}` is a {} data source.", source.name, source.kind_name());
    Err(Problem::invalid(message).fix("Choose another name for one of another kind.").field("name"))
}

async fn put_connection(
    control: &Control,
    db: &mut Db,
    source: Uuid,
    env: Env,
    connection: &Connection,
    credentials: &Credentials,
) -> Result<()> {
    let sealed = (!credentials.is_empty()).then(|| control.vault.seal(credentials)).transpose()?;
    sql!(
        "INSERT INTO connections (source_id, env, connection, sealed_credentials, updated_at)
         VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (source_id, env) DO UPDATE
         SET connection = $3, sealed_credentials = $4, updated_at = $5",
        source,
        env,
        Json(connection),
        sealed,
        now(),
    )
    .run(db)
    .await
    .map(drop)
}

/// A source's saved secrets, unless `connection` would send them somewhere new.
async fn saved_credentials_for(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    name: &str,
    connection: &Connection,
) -> Result<Credentials> {
    let saved = open(control, db, scope, env, name).await?;
    if saved.credentials.is_empty() || saved.connection.reaches_same_party(connection) {
        return Ok(saved.credentials);
    }
    Err(Problem::invalid(
        "Saved secrets are sent only to the address and user that they were saved for.",
    )
    .fix("Enter them again.")
    .field("password"))
}

/// A source's connection for an environment, with its secrets.
pub(crate) async fn open(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    name: &str,
) -> Result<OpenSource> {
    let (id, source) = find(db, scope, name).await?;
    let saved = source.in_env(env).ok_or_else(|| {
        Problem::invalid(format!(
            "The data source `{}` has no connection for {}.",
            source.name,
            env.label()
        ))
        .fix("Have an admin add one under Data sources.")
    })?;
    let sealed: Option<Option<String>> = sql!(
        "SELECT sealed_credentials FROM connections WHERE source_id = $1 AND env = $2",
        id,
        env
    )
    .value(db)
    .await?;
    let credentials = sealed.flatten().map(|sealed| control.vault.open(&sealed)).transpose()?;
    let connection = saved.connection.clone();
    Ok(OpenSource::new(source.name, connection, credentials.unwrap_or_default()))
}

/// The name of a data source with just this connection, which is added if there is none.
pub(crate) async fn adopt(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    env: Env,
    source: &OpenSource,
) -> Result<String> {
    let OpenSource { name, connection, credentials, .. } = source;
    let known = all(db, &permit.workspace).await?;
    for source in &known {
        if source.in_env(env).is_some_and(|saved| saved.connection == *connection)
            && open(control, db, &permit.workspace, env, &source.name).await?.credentials
                == *credentials
        {
            return Ok(source.name.clone());
        }
    }
    let is_free = |name: &String| !known.iter().any(|other| other.name.eq_ignore_ascii_case(name));
    let mut names = [name.clone()].into_iter().chain((2..).map(|n| format!("{name}_{n}")));
    let name = names.find(is_free).unwrap_or_default();
    Ok(add(control, db, permit, env, &name, connection, credentials).await?.name)
}

/// Follows the sample's files to `url`, in the connections that still point to where they were.
pub async fn move_samples(control: &Control, url: &str) -> Result<()> {
    let at = |url: &str| {
        Json(Connection::HttpFile(HttpConnection { base_url: url.into(), user: String::new() }))
    };
    let mut db = control.store.write().await?;
    let moved = sql!("SELECT id, sample_url FROM workspaces WHERE sample_url <> $1", url)
        .all(&mut db, |row| Ok((row.get::<Uuid>("id")?, row.get::<String>("sample_url")?)))
        .await?;
    for (workspace, old_url) in moved {
        sql!(
            "UPDATE connections SET connection = $3
             WHERE connection = $2 AND sealed_credentials IS NULL
             AND source_id IN (SELECT id FROM sources WHERE workspace_id = $1)",
            workspace,
            at(&old_url),
            at(url),
        )
        .run(&mut db)
        .await?;
        sql!("UPDATE workspaces SET sample_url = $2 WHERE id = $1", workspace, url)
            .run(&mut db)
            .await?;
    }
    db.commit().await
}

pub(crate) async fn all(db: &mut Db, scope: &Scope) -> Result<Vec<Source>> {
    sql!("{SOURCES} WHERE workspace_id = $1 ORDER BY lower(name)", scope.id).all(db, from_row).await
}

async fn find(db: &mut Db, scope: &Scope, name: &str) -> Result<(Uuid, Source)> {
    let found =
        sql!("{SOURCES} WHERE workspace_id = $1 AND lower(name) = lower($2)", scope.id, name)
            .first(db, |row| Ok((row.get("id")?, from_row(row)?)))
            .await?;
    if let Some(found) = found {
        return Ok(found);
    }
    let known = all(db, scope).await?;
    Err(Problem::not_found("data source", name)
        .fix("Register it under Data sources, or with `headrace source add`.")
        .suggest(name, known.iter().map(|source| source.name.as_str())))
}

fn from_row(row: &Row) -> Result<Source> {
    let saved = |env: Env| {
        let connection = row.optional_json(&format!("{env}_connection"))?;
        let with_details = |connection| {
            Ok(SavedConnection {
                connection,
                has_credentials: row.get::<Option<String>>(&format!("{env}_sealed"))?.is_some(),
                updated_at: row.get(&format!("{env}_at"))?,
            })
        };
        connection.map(with_details).transpose()
    };
    Ok(Source {
        name: row.get("name")?,
        kind: row.get("kind")?,
        dev: saved(Env::Dev)?,
        prod: saved(Env::Prod)?,
    })
}
