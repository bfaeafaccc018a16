//! Looking at groups of shards without reading them.

use headrace_api::{
    ProblemKind, Result,
    shards::{FoundGroup, FoundShard, ShardGroup, origin_columns, propose},
    sync::DatabaseReader,
};

use super::{
    Shards,
    batch::{Reached, describe_each},
    shape,
};

impl Shards {
    /// Each group's shards and their shapes. Without any group, it proposes some.
    pub async fn find(&self, groups: Vec<ShardGroup>) -> Result<Vec<FoundGroup>> {
        let (reached, is_proposal) = (self.reach().await?, groups.is_empty());
        let groups = if is_proposal { propose(&reached.catalogs) } else { groups };
        let mut found = Vec::new();
        for group in groups {
            found.push(self.look_at(&reached, group).await?);
        }
        // Names such as `step1` and `step2` may well have nothing in common.
        let fitting = |it: &FoundGroup| it.shards.iter().filter(|it| it.misfit.is_none()).count();
        found.retain(|group| !is_proposal || fitting(group) > 1);
        Ok(found)
    }

    async fn look_at(&self, reached: &Reached, group: ShardGroup) -> Result<FoundGroup> {
        let resolved = reached.servers.resolve(&group.sets, &reached.catalogs)?;
        let parts = self.parts(reached, &resolved, &DatabaseReader::default());
        let shapes = describe_each(&parts).await;
        let readable = parts.iter().zip(&shapes);
        let readable = readable.filter_map(|(part, it)| Some((&part.shard, it.as_deref().ok()?)));
        let usual = shape::usual(readable).map_or(&[][..], |(_, columns)| columns);
        let mut shards = Vec::new();
        for (part, own) in parts.iter().zip(&shapes) {
            let misfit = match own {
                Ok(own) => match shape::difference(own, usual) {
                    Some(how) => Some(format!("Unlike most, {how}.")),
                    None => shape::check_names(&part.shard, own).err().map(|it| it.message),
                },
                Err(it) if matches!(it.kind, ProblemKind::Interrupted | ProblemKind::Cancelled) => {
                    return Err(it.clone());
                }
                Err(problem) => Some(problem.message.clone()),
            };
            shards.push(FoundShard { shard: part.shard.clone(), rows: part.rows, misfit });
        }
        let origin = origin_columns(usual).into_iter().filter(|_| !usual.is_empty());
        let columns = origin.chain(usual.iter().cloned()).collect();
        Ok(FoundGroup { group, shards, columns, missing: resolved.missing })
    }
}
