//! Dealing whole shards out among several processes.

use std::collections::HashMap;

use headrace_api::{Problem, Result};

use super::batch::Part;
use crate::{Team, team::disagreement};

/// Puts the shards in the lead's order, and tells for each whether this member reads it. The
/// lead's estimates count, since a server's change from one moment to the next.
pub(super) async fn deal(parts: &mut [Part], team: &Team) -> Result<Vec<bool>> {
    if parts.len() < 2 {
        return Err(Problem::invalid("Workers share whole shards, and there is just one."));
    }
    let found = Vec::from_iter(parts.iter().map(|it| (it.shard.key(), it.rows.unwrap_or(0))));
    let leads = team.follow(async { Ok(found) }).await?;
    let (keys, sizes): (Vec<String>, Vec<u64>) = leads.into_iter().unzip();
    let places: HashMap<_, _> = keys.iter().zip(0_usize..).collect();
    parts.sort_by_cached_key(|part| places.get(&part.shard.key()).copied());
    if !parts.iter().map(|part| part.shard.key()).eq(keys.iter().cloned()) {
        return Err(disagreement("shards"));
    }
    Ok(team.own_pieces(&sizes))
}
