//! Finding groups of shards by their names.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Catalogs, Names, ShardGroup, ShardSet};
use crate::stream::{default_target, is_working_copy};

/// Groups the tables whose names differ only in a number, in databases whose names do likewise.
/// The first data source is the one that a set need not name. Another's own database counts as the
/// first's own, whatever it is called.
pub fn propose(catalogs: &Catalogs) -> Vec<ShardGroup> {
    let Some((first, first_catalog)) = catalogs.first() else { return Vec::new() };
    let home = family(&first_catalog.own);
    // By the family of the database and that of the table, and then by data source.
    let mut found = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (source, catalog) in catalogs {
        let own = family(&catalog.own);
        for name in catalog.tables.iter().map(|table| &table.name) {
            let databases = Some(family(&name.database)).filter(|it| *it != own);
            if !is_working_copy(&name.table) {
                let key = (databases.filter(|it| *it != home), family(&name.table));
                found.entry(key).or_default().entry((source, &catalog.own)).or_default().push(name);
            }
        }
    }
    let mut taken = HashSet::new();
    let mut groups = Vec::new();
    for ((_, tables), sources) in found {
        if sources.values().map(Vec::len).sum::<usize>() < 2 {
            continue;
        }
        let mut sets = Vec::new();
        for ((source, own), names) in sources {
            let databases: BTreeSet<_> = names.iter().map(|name| &name.database).collect();
            let databases = match Vec::from_iter(databases)[..] {
                [only] if only == own => String::new(),
                [only] => Names::literal(only),
                ref many => {
                    let families: BTreeSet<_> = many.iter().map(|name| family(name)).collect();
                    Vec::from_iter(families).join(",")
                }
            };
            let source = if source == first { String::new() } else { source.clone() };
            sets.push(ShardSet { source, databases, tables: tables.clone() });
        }
        sets.sort_by(|a, b| a.source.cmp(&b.source));
        let stem = stem(&tables);
        let mut targets = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}_{n}")));
        let target = targets.find(|target| taken.insert(target.clone())).unwrap_or_default();
        groups.push(ShardGroup { target, sets });
    }
    groups
}

/// The name with `[*]` for its last number.
fn family(name: &str) -> String {
    let literal = Names::literal(name);
    let end = name.rfind(|c: char| c.is_ascii_digit()).filter(|_| literal == name);
    let Some((before, after)) = end.map(|end| name.split_at(end + 1)) else { return literal };
    format!("{}[*]{after}", before.trim_end_matches(|c: char| c.is_ascii_digit()))
}

fn stem(family: &str) -> String {
    let stem = family.replace("_[*]", "").replace("[*]", "");
    default_target(if stem.is_empty() { "shards" } else { &stem })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        shards::Matcher,
        stream::{ListedTable, SourceCatalog, SourceTable},
    };

    fn catalog(source: &str, own: &str, tables: &[&str]) -> (String, SourceCatalog) {
        let listed = |name: &&str| {
            let (database, table) = name.split_once('.').unwrap();
            let name = SourceTable { database: database.into(), table: table.into() };
            ListedTable { name, rows: None }
        };
        (
            source.into(),
            SourceCatalog { own: own.into(), tables: tables.iter().map(listed).collect() },
        )
    }

    #[test]
    fn groups_are_found_across_tables_databases_and_data_sources() {
        let east =
            ["shop.orders_00", "shop.orders_01", "shop.orders_old", "shop.users", "shop.md5"];
        let more = ["crm_0.leads", "crm_1.leads", "test.orders_00"];
        let catalogs = [
            catalog("east", "shop", &[&east[..], &more].concat()),
            catalog("west", "store", &["store.orders_02", "store.users"]),
        ];
        let described = |group: &ShardGroup| {
            let sets = Vec::from_iter(group.sets.iter().map(ToString::to_string)).join(" ");
            let found = Matcher::new(&group.sets, "east").unwrap().resolve(&catalogs).unwrap();
            format!("{} = {sets}: {}", group.target, found.shards.len())
        };
        assert_eq!(
            Vec::from_iter(propose(&catalogs).iter().map(described)),
            [
                "orders = orders_[*] west:orders_[*]: 3",
                "users = users west:users: 2",
                "leads = crm_[*].leads: 2"
            ]
        );
    }

    #[test]
    fn a_range_may_be_spread_over_databases_and_names_what_it_lacks() {
        let catalogs = [catalog("east", "a", &["db_0.t_0", "db_1.t_1", "db_1.t_7"])];
        let sets = [ShardSet::parse("db_[0-2].t_[0-2]"), ShardSet::parse("EAST:db_0.t_0")];
        let found = Matcher::new(&sets, "east").unwrap().resolve(&catalogs).unwrap();
        let shards = Vec::from_iter(found.shards.keys().map(ToString::to_string));
        assert_eq!(shards, ["east:db_0.t_0", "east:db_1.t_1"]);
        assert_eq!(found.missing, ["east:t_2", "east:db_2.*"]);
    }
}
