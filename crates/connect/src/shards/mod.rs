//! Many tables of one shape as one table, by way of the connectors that read each.
//!
//! `batch` is a [`Source`](crate::Source) over them, and `stream` a
//! [`ChangeSource`](crate::changes::ChangeSource).

mod batch;
mod find;
mod layout;
mod selecting;
mod shape;
mod stream;
mod turns;

use std::collections::HashSet;

pub use batch::Shards;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::OpenSource,
    shards::{Catalogs, Matcher, Resolved, Shard, ShardSet},
    source::{Connection, SourceKind},
    words::joined,
};
pub use stream::ShardedLogs;

/// How many shards, or differences, a message names.
const NAMED: usize = 5;

/// The kind that all the data sources have.
fn common_kind(sources: &[OpenSource]) -> Result<SourceKind> {
    let own = sources.first().ok_or_else(|| Problem::internal("shards without a data source"))?;
    let kind = own.connection.kind();
    let is_database = matches!(kind, SourceKind::Mysql | SourceKind::Postgres);
    match sources.iter().find(|source| !is_database || source.connection.kind() != kind) {
        None => Ok(kind),
        Some(OpenSource { name, connection, .. }) => Err(Problem::invalid(format!(
            "The data source `{name}` is of the kind {}, and can't hold these shards.",
            connection.kind_name()
        ))
        .fix("Choose data sources that are all MySQL, or all PostgreSQL.")
        .field("shards")),
    }
}

/// A table that two data sources reach at the same address is one shard.
fn resolve(sources: &[OpenSource], sets: &[ShardSet], catalogs: &Catalogs) -> Result<Resolved> {
    let matcher = Matcher::new(sets, &sources[0].name).map_err(|it| it.within("shards"))?;
    let mut resolved = matcher.resolve(catalogs).map_err(|it| it.field("shards"))?;
    let mut seen = HashSet::new();
    resolved.shards.retain(|shard, _| {
        let source = sources.iter().find(|source| source.name == shard.source);
        seen.insert((source.and_then(address), shard.name()))
    });
    Ok(resolved)
}

/// What two data sources have in common if a table's name means the same in both.
fn address(source: &OpenSource) -> Option<String> {
    let (at, database) = match &source.connection {
        Connection::Mysql(at) => (at, ""),
        Connection::Postgres(at) => (at, at.database.as_str()),
        _ => return None,
    };
    let through = at.tunnel.as_ref().map(|tunnel| (&tunnel.host, tunnel.port));
    Some(format!("{through:?} {} {} {database}", at.host.to_lowercase(), at.port))
}

fn no_shards(sets: &[ShardSet]) -> Problem {
    Problem::new(ProblemKind::NotFound, format!("No table matches {}.", some_of(sets)))
        .fix("Check the spelling and its case, and that the account has rights on the tables.")
        .field("shards")
}

/// The first few in backquotes, and how many more there are.
fn some_of(names: &[impl ToString]) -> String {
    let named = names.iter().take(NAMED).map(|name| format!("`{}`", name.to_string()));
    let more = (names.len() > NAMED).then(|| format!("{} more", names.len() - NAMED));
    joined(named.chain(more), "and")
}

fn in_shard(shard: &Shard, problem: Problem) -> Problem {
    if problem.kind == ProblemKind::Cancelled {
        return problem;
    }
    let message = format!("In the shard `{shard}`: {}", problem.message);
    let field = problem.field.map(|field| if field == "table" { "shards".into() } else { field });
    Problem { message, field, ..problem }
}
