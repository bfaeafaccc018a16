//! The data sources of shards, and looking for shards in them.

use headrace_api::{
    Env, Problem, Result,
    job::{OpenSource, Output, Work},
    shards::{self, FindShards, FoundGroup, MAX_SHARD_SOURCES},
};

use super::inspect::wrong_answer;
use crate::{
    Control,
    access::{Permit, Scope},
    jobs,
    store::Db,
};

pub async fn find(
    control: Control,
    permit: Permit,
    request: FindShards,
) -> Result<Vec<FoundGroup>> {
    let FindShards { env, source, others, groups, group, .. } = request;
    let groups = shards::checked_groups(groups).map_err(|problem| problem.within("groups"))?;
    if others.len() >= MAX_SHARD_SOURCES {
        let message = format!("At most {MAX_SHARD_SOURCES} data sources are searched.");
        return Err(Problem::invalid(message).field("others"));
    }
    let mut names = shards::sources(&source, groups.iter().flat_map(|group| &group.sets));
    for other in others.iter().filter(|_| groups.is_empty()) {
        if !names.iter().any(|name| name.eq_ignore_ascii_case(other)) {
            names.push(other);
        }
    }
    let mut db = control.store.read().await?;
    let sources = open_all(&control, &mut db, &permit.workspace, env, &names).await?;
    drop(db);
    let work = Work::FindShards { sources, groups };
    let answer = jobs::ask_in(&control, &permit, env, group.as_deref(), &work).await;
    match answer.map_err(|problem| jobs::as_seen_by(&permit, env, problem))? {
        Output::Shards(found) => Ok(found),
        _ => Err(wrong_answer()),
    }
}

pub(crate) async fn open_all(
    control: &Control,
    db: &mut Db,
    scope: &Scope,
    env: Env,
    names: &[&str],
) -> Result<Vec<OpenSource>> {
    let mut sources = Vec::new();
    for name in names {
        sources.push(super::open(control, db, scope, env, name).await?);
    }
    Ok(sources)
}
