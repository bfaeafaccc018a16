//! Creating a stream, and changing its definition.

use headrace_api::{
    Env, Problem, Result, names,
    stream::{CreateStream, Stream, StreamDefinition, UpdateStream},
    words::count,
};

use super::{StoredStream, Subscribed, daily, precheck, status, subscribed, versions};
use crate::{
    Control,
    access::{Permit, Scope},
    store::Db,
};

pub async fn create(control: Control, permit: Permit, request: CreateStream) -> Result<Stream> {
    let (CreateStream { env, name, definition, .. }, scope) = (request, &permit.workspace);
    let name = name.trim().to_lowercase();
    names::check_stream(&name)?;
    let definition = definition.checked()?;
    unstarted(&mut *control.store.read().await?, scope, env, &name).await?;
    let precheck = precheck::run(&control, &permit, env, &definition, Some(&name)).await?;
    precheck::require_passed(&precheck)?;
    let mut db = control.store.write().await?;
    let stream = match unstarted(&mut db, scope, env, &name).await? {
        Some(stream) => stream,
        None => StoredStream::add(&mut db, scope, &name, &definition).await?,
    };
    let edit = Edit { control: &control, permit: &permit, env, definition: &definition };
    edit.apply(&mut db, &stream).await?;
    let created = edit.conclude(&mut db, &stream, "stream.create").await?;
    db.commit().await.map(|()| created)
}

/// The stream of this name, which only the other environment may have.
async fn unstarted(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    name: &str,
) -> Result<Option<StoredStream>> {
    let Some(stream) = StoredStream::lookup(db, scope, name).await? else { return Ok(None) };
    if Subscribed::lookup(db, stream.id, env).await?.is_some() {
        let message = format!("There is already a stream `{name}` in {}.", env.label());
        return Err(Problem::conflict(message)
            .fix("Edit it, as with `headrace stream add` or `update`, or choose another name.")
            .field("name"));
    }
    Ok(Some(stream))
}

/// A draft that development doesn't run is prechecked only when it is started or deployed.
pub async fn update(control: Control, permit: Permit, request: UpdateStream) -> Result<Stream> {
    let UpdateStream { env, stream: name, definition, revision, .. } = request;
    let (definition, scope) = (definition.checked()?, &permit.workspace);
    let (stream, running) =
        unchanged(&mut *control.store.read().await?, scope, env, &name, revision).await?;
    if running.is_some() {
        let precheck =
            precheck::run(&control, &permit, env, &definition, Some(&stream.name)).await?;
        precheck::require_passed(&precheck)?;
    }
    let mut db = control.store.write().await?;
    let (stream, running) = unchanged(&mut db, scope, env, &name, revision).await?;
    let edit = Edit { control: &control, permit: &permit, env, definition: &definition };
    match running {
        None => stream.save_draft(&mut db, &definition).await?,
        Some(running) if running.definition == definition => {}
        Some(running) => {
            // A draft that only repeats production goes on doing so.
            if running.definition == stream.draft
                && Subscribed::lookup(&mut db, stream.id, Env::Dev).await?.is_none()
            {
                stream.save_draft(&mut db, &definition).await?;
            }
            edit.apply(&mut db, &stream).await?;
        }
    }
    let updated = edit.conclude(&mut db, &stream, "stream.update").await?;
    db.commit().await.map(|()| updated)
}

/// A stream whose definition in this environment is still of that revision.
async fn unchanged(
    db: &mut Db,
    scope: &Scope,
    env: Env,
    name: &str,
    revision: Option<u64>,
) -> Result<(StoredStream, Option<Subscribed>)> {
    let stream = StoredStream::find(db, scope, name).await?;
    let running = Subscribed::lookup(db, stream.id, env).await?;
    let present = match (env, &running) {
        (Env::Dev, _) => stream.revision,
        (Env::Prod, Some(running)) => running.revision,
        (Env::Prod, None) => return Err(subscribed::not_in(env, &stream.name)),
    };
    if revision.is_some_and(|read| read != present) {
        let message = format!("`{}` has been changed since you opened it.", stream.name);
        return Err(Problem::conflict(message).fix("Open it again, and repeat your changes."));
    }
    Ok((stream, running))
}

struct Edit<'a> {
    control: &'a Control,
    permit: &'a Permit,
    env: Env,
    definition: &'a StreamDefinition,
}

impl Edit<'_> {
    /// Development runs the draft, and production a version.
    async fn apply(&self, db: &mut Db, stream: &StoredStream) -> Result<()> {
        let Self { permit, env, definition, .. } = *self;
        let version = match env {
            Env::Dev => stream.save_draft(db, definition).await.map(|()| None)?,
            Env::Prod => Some(versions::record_direct(db, permit, stream.id, definition).await?),
        };
        subscribed::apply(db, &permit.workspace, stream.id, env, definition, version).await
    }

    async fn conclude(
        &self,
        db: &mut Db,
        stream: &StoredStream,
        action: &'static str,
    ) -> Result<Stream> {
        let Self { control, permit, env, definition } = *self;
        daily::follow(control, db, &permit.workspace, &stream.name).await?;
        let mut detail = format!(
            "{} and {} of {}",
            count(definition.tables.len() as u64, "table"),
            count(definition.patterns.len() as u64, "pattern"),
            definition.source
        );
        let sets = definition.shards.iter().flat_map(|group| &group.sets);
        detail.extend(sets.take(20).map(|set| format!(", with the shards {set}")));
        detail
            .extend(definition.deliveries.iter().map(|it| format!(", delivered to {}", it.target)));
        permit.did(action, &stream.name).env(env).detail(detail).record(db).await?;
        status::describe(db, permit, env, &stream.name).await
    }
}
