//! Many tables of one shape as one table, by way of the connectors that read each.
//!
//! `batch` is a [`Source`](crate::Source) over them, and `stream` a
//! [`ChangeSource`](crate::changes::ChangeSource).

mod batch;
mod find;
mod layout;
mod selecting;
mod servers;
mod shape;
mod stream;
mod team;
mod turns;

pub use batch::Shards;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::OpenSource,
    shards::{Shard, ShardSet},
    source::SourceKind,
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
