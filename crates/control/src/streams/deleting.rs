//! Ending a stream, so that it leaves nothing at its source.

use headrace_api::{
    Done, Problem, Result, Uuid, job::Work, problem::OrInternal, stream::DeleteStream,
    words::joined,
};

use super::{Capture, StoredStream, Subscribed, daily, stored, subscribed, supervision};
use crate::{
    Control,
    access::{Permit, Scope},
    jobs,
    store::Db,
};

pub async fn delete(control: Control, permit: Permit, request: DeleteStream) -> Result<Done> {
    let DeleteStream { env, stream, force, .. } = request;
    let mut db = control.store.write().await?;
    let stream = StoredStream::find(&mut db, &permit.workspace, &stream).await?;
    if let Some(running) = Subscribed::lookup(&mut db, stream.id, env).await? {
        drop(db);
        return end(&control, &permit, &running, force).await.map(|()| Done {});
    }
    if !stored::forget_if_unused(&mut db, stream.id).await? {
        return Err(subscribed::not_in(env, &stream.name));
    }
    permit.did("stream.delete", &stream.name).env(env).record(&mut db).await?;
    db.commit().await.map(|()| Done {})
}

/// Ends all of a workspace's streams, or as many as come before one that can't be ended cleanly.
pub(crate) async fn end_all(control: &Control, permit: &Permit) -> Result<()> {
    let all =
        Subscribed::in_workspace(&mut *control.store.read().await?, &permit.workspace).await?;
    for stream in all {
        end(control, permit, &stream, false).await?;
    }
    Ok(())
}

/// Refuses while a stream reads or writes this data source, or without one, any of the workspace's.
pub(crate) async fn require_none(db: &mut Db, scope: &Scope, source: Option<&str>) -> Result<()> {
    let mut streams = Subscribed::in_workspace(db, scope).await?;
    let delivers = |it: &&Subscribed| source.is_some_and(|name| it.definition.delivers_to(name));
    if let Some(Subscribed { name, env, .. }) = streams.iter().find(delivers) {
        return Err(Problem::conflict(format!("`{name}` delivers to it in {}.", env.label()))
            .fix("End that delivery first, as with `headrace stream undeliver`."));
    }
    streams.retain(|it| source.is_none_or(|name| it.definition.follows(name)));
    if streams.is_empty() {
        return Ok(());
    }
    let names = streams.iter().map(|it| format!("`{}` in {}", it.name, it.env.label()));
    Err(Problem::conflict(format!("The source still keeps its log for {}.", joined(names, "and")))
        .fix("Delete each stream first, as with `headrace stream delete`."))
}

/// It is paused while its source is asked, so that no job subscribes again.
async fn end(control: &Control, permit: &Permit, stream: &Subscribed, force: bool) -> Result<()> {
    let Subscribed { id, name, env, .. } = stream;
    let mut db = control.store.write().await?;
    supervision::pause(&mut db, *id).await?;
    db.commit().await?;
    let obstacle = unsubscribe(control, permit, stream).await.err();
    let mut db = control.store.write().await?;
    let Some(halted) = Subscribed::load(&mut db, *id).await? else { return Ok(()) };
    if !halted.paused {
        let message = format!("`{name}` was resumed while it was being deleted.");
        return Err(Problem::conflict(message).fix("Delete it again."));
    }
    if let (Some(cause), false) = (&obstacle, force) {
        if !stream.paused {
            supervision::resume(&mut db, *id).await?;
            db.commit().await?;
        }
        let message =
            format!("`{name}` can't let go of its source in {}. {}", env.label(), cause.message);
        return Err(Problem::new(cause.kind, message).fix(
            "Mend the connection. Or delete the stream with `--force`, and drop its slot and \
             publication at the source yourself.",
        ));
    }
    forget(control, &mut db, permit, &halted).await?;
    let detail = obstacle.map_or("", |_| "forced, so its slot may be left at the source");
    permit.did("stream.delete", name).env(*env).detail(detail).record(&mut db).await?;
    db.commit().await
}

async fn unsubscribe(control: &Control, permit: &Permit, stream: &Subscribed) -> Result<()> {
    await_release(control, stream.id).await?;
    let subscription = stream.open(control, &mut *control.store.read().await?).await?;
    let (group, work) =
        (stream.definition.group.as_deref(), Work::Unsubscribe(subscription.into()));
    jobs::ask_in(control, permit, stream.env, group, &work).await.map(drop)
}

/// A runner that doesn't let go of a stopped job is killed within seconds.
async fn await_release(control: &Control, subscription: Uuid) -> Result<()> {
    let mut commits = control.store.commits();
    loop {
        let held = sql!(
            "SELECT COUNT(*) FROM jobs WHERE subscription_id = $1
               AND finished_at IS NOT NULL AND lease_digest IS NOT NULL",
            subscription
        );
        if held.count(&mut *control.store.read().await?).await? == 0 {
            return Ok(());
        }
        commits.changed().await.or_internal()?;
    }
}

async fn forget(
    control: &Control,
    db: &mut Db,
    permit: &Permit,
    stream: &Subscribed,
) -> Result<()> {
    for capture in Capture::enrolled(db, stream.id).await? {
        capture.remove(db, stream.watermark).await?;
    }
    // Its tables go on being read as of one record.
    sql!(
        "UPDATE captures SET last_record = $2 WHERE subscription_id = $1 AND last_record < $2",
        stream.id,
        stream.last_record
    )
    .run(db)
    .await?;
    sql!("DELETE FROM subscriptions WHERE id = $1", stream.id).run(db).await?;
    daily::follow(control, db, &permit.workspace, &stream.name).await?;
    stored::forget_if_unused(db, stream.stream).await.map(drop)
}
