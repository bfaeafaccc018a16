//! Checking each data source and each shard, and then that each group has one shape.

use std::collections::{BTreeSet, HashMap};

use headrace_api::{
    Problem, Result, Uuid,
    shards::{Resolved, Shard},
    stream::{PlannedTable, Precheck, Selection, SourceTable, StreamCheck, Verdict},
    words::count,
};

use super::{Sources, alone, group::Group, logs::in_log};
use crate::shards::{no_shards, some_of};

const SHARDS: &str = "Shards";

pub(super) async fn run(
    sources: &Sources,
    tables: &[Selection],
    subscription: Option<Uuid>,
) -> Result<Precheck> {
    let catalogs = sources.look().await?;
    let (whole, merged): (Vec<_>, Vec<_>) = tables.iter().partition(|it| it.shards.is_empty());
    let mut groups = Vec::new();
    for selection in merged {
        groups.push((selection, sources.resolve(&selection.shards, &catalogs)?));
    }
    let (mut precheck, mut shapes) = (Precheck::default(), HashMap::new());
    for (nth, source) in sources.opened.iter().enumerate() {
        let name = &sources.described[nth].name;
        let shard = |table: &SourceTable| {
            let SourceTable { database, table } = table.clone();
            Shard { source: name.clone(), database, table }
        };
        let shards = groups.iter().flat_map(|(_, found)| found.shards.keys());
        let shards: BTreeSet<_> = shards.filter(|shard| shard.source == *name).collect();
        let whole = if nth == 0 { &whole[..] } else { &[] };
        let asked = whole.iter().map(|&it| it.clone()).chain(shards.into_iter().map(alone));
        let id = subscription.map(|id| sources.subscription(id, nth));
        let asked = Vec::from_iter(asked);
        let found = source.precheck(&asked, id).await.map_err(|it| in_log(name, it))?;
        for mut check in found.checks {
            let shard = check.table.as_ref().map(shard);
            let has_it =
                |found: &Resolved| shard.as_ref().is_some_and(|it| found.shards.contains_key(it));
            match groups.iter().find(|(_, found)| has_it(found)).zip(shard.as_ref()) {
                Some(_) if check.verdict == Verdict::Passed => continue,
                Some(((group, _), shard)) => {
                    check.detail = format!("In the shard `{shard}`: {}", check.detail);
                    check.table = Some(group.from.clone());
                }
                None if nth > 0 => check.name = format!("{} at {name}", check.name),
                None => {}
            }
            precheck.checks.push(check);
        }
        for planned in found.tables {
            shapes.insert(shard(&planned.selection.from), planned.columns.clone());
            let is_whole = whole.contains(&&planned.selection)
                && precheck.tables.iter().all(|it| it.selection != planned.selection);
            precheck.tables.extend(is_whole.then_some(planned));
        }
    }
    for (selection, Resolved { shards, missing }) in groups {
        let check = |verdict, detail| StreamCheck::new(verdict, SHARDS, detail).of(&selection.from);
        let described = shards.keys().zip(0..).filter_map(|(shard, number)| {
            Some((Uuid::from_u128(number), shard.clone(), shapes.get(shard)?.clone()))
        });
        let described = Vec::from_iter(described);
        let group = match shards.is_empty() {
            true => Err(no_shards(&selection.shards)),
            // Each has a failed check of its own.
            false if described.is_empty() => continue,
            false => Group::new(&selection.target, &selection.shards, described),
        };
        match group {
            Ok(group) => {
                let detail =
                    format!("{} of one shape.", count(group.members.len() as u64, "shard"));
                precheck.checks.push(check(Verdict::Passed, detail));
                let (selection, rows) = (selection.clone(), shards.values().copied().sum());
                precheck.tables.push(PlannedTable { selection, columns: group.columns(), rows });
            }
            Err(Problem { message, fix, .. }) => {
                precheck.checks.push(StreamCheck { fix, ..check(Verdict::Failed, message) });
            }
        }
        if !missing.is_empty() && !shards.is_empty() {
            let detail = format!("There is no table for {}.", some_of(&missing));
            let fix = "Check the account's rights, unless they are yet to be created.";
            precheck.checks.push(check(Verdict::Warning, detail).fix(fix));
        }
    }
    Ok(precheck)
}
