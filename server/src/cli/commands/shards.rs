//! Naming groups of shards on the command line, and finding them.

use clap::Args;
use headrace_api::{
    Result,
    shards::{FindShards, FoundGroup, ShardGroup, ShardSet},
};

use super::group::GroupOption;
use crate::cli::{context::Context, input::pair, output::note, rows::Cell};

#[derive(Args, Default)]
pub struct ShardOptions {
    /// Merge shards into the table NAME, as in orders=orders_[00-99] or orders=west:shop_[*].orders.
    /// Repeat it for more shards or more tables
    #[arg(long, value_name = "NAME=[SOURCE:][DATABASES.]TABLES", value_parser = pair)]
    shards: Vec<(String, String)>,
}

impl ShardOptions {
    /// What the groups have already stays as it is.
    pub fn add_to(&self, groups: &mut Vec<ShardGroup>) {
        for (target, set) in &self.shards {
            let (target, set) = (target.trim().to_lowercase(), ShardSet::parse(set));
            match groups.iter_mut().find(|group| group.target == target) {
                Some(group) if group.sets.contains(&set) => {}
                Some(group) => group.sets.push(set),
                None => groups.push(ShardGroup { target, sets: vec![set] }),
            }
        }
    }
}

/// Each of a group's sets, as `--shards` takes it.
pub fn spell(group: &ShardGroup) -> impl Iterator<Item = String> {
    group.sets.iter().map(|set| format!("{}={set}", group.target))
}

#[derive(Args)]
pub struct Search {
    name: String,
    /// Search these data sources too
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "shards")]
    with: Vec<String>,
    #[command(flatten)]
    groups: ShardOptions,
    #[command(flatten)]
    place: GroupOption,
}

impl Search {
    pub async fn run(self, context: &Context, workspace: String) -> Result<()> {
        let (Self { name: source, with: others, groups: given, place }, env) = (self, context.env);
        let group = place.group;
        let mut groups = Vec::new();
        given.add_to(&mut groups);
        let found =
            context.call(FindShards { workspace, env, source, others, groups, group }).await?;
        for FoundGroup { group, shards, missing, .. } in &found {
            for shard in shards {
                let misfit = shard.misfit.iter();
                misfit.for_each(|how| note(format!("`{}` doesn't fit. {how}", shard.shard)));
            }
            let target = &group.target;
            missing.iter().for_each(|name| note(format!("`{target}` has no table for `{name}`.")));
        }
        context.format.list(&found, cells)
    }
}

fn cells(found: &FoundGroup) -> [Cell; 5] {
    let misfits = found.shards.iter().filter(|shard| shard.misfit.is_some());
    [
        Cell::text("table", &found.group.target),
        Cell::number("shards", found.shards.len() as u64),
        Cell::number("misfits", misfits.count() as u64),
        Cell::number("rows", found.shards.iter().filter_map(|shard| shard.rows).sum::<u64>()),
        Cell::list("sets", &Vec::from_iter(spell(&found.group))),
    ]
}
