//! What changes between two definitions, in sentences.

use std::collections::BTreeMap;

use headrace_api::{
    shards::ShardGroup,
    stream::{Delivery, StreamDefinition, TableChoice, TablePattern, default_target},
    words::{count, joined, size},
};

/// For a first deployment, settings are told where they are not the usual ones.
pub(super) fn between(before: Option<&StreamDefinition>, after: &StreamDefinition) -> Vec<String> {
    let usual = StreamDefinition::default();
    let before = before.unwrap_or(&usual);
    let (old, new) = (choices(before), choices(after));
    let mut changes = Vec::new();
    if before.source != after.source {
        changes.push(format!("Reads the data source `{}`.", after.source));
    }
    if before.settings != after.settings {
        changes.push(format!("Reads it with the settings {}.", serde_json::json!(after.settings)));
    }
    for (name, how) in &new {
        match old.get(name) {
            None => changes.push(format!("Adds {name}{how}.")),
            Some(same) if same == how => {}
            Some(_) if how.is_empty() => changes.push(format!("Captures {name} as it is.")),
            Some(_) => changes.push(format!("Captures {name}{how}.")),
        }
    }
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    changes.extend(removed.map(|name| format!("Removes {name}. What is captured so far stays.")));
    changes
        .extend(after.deliveries.iter().filter(|it| !before.deliveries.contains(it)).map(delivers));
    let ended = before.deliveries.iter().filter(|it| !after.delivers_to(&it.target));
    changes.extend(
        ended.map(|it| format!("Ends the delivery to `{}`. What it has stays.", it.target)),
    );
    let both = settings(before).into_iter().zip(settings(after));
    changes.extend(both.filter(|(old, new)| old != new).map(|(_, new)| new));
    if changes.is_empty() && before != after {
        changes.push("Reorders the tables and patterns.".into());
    }
    changes
}

fn delivers(Delivery { target, database, prefix, tables, settings }: &Delivery) -> String {
    let tables = match tables.as_slice() {
        [] => "all tables".into(),
        names => joined(names.iter().map(|name| format!("`{name}`")), "and"),
    };
    let mut sentence = format!("Delivers {tables} to `{target}`");
    sentence.extend((!database.is_empty()).then(|| format!(", into `{database}`")));
    sentence.extend((!prefix.is_empty()).then(|| format!(", with the prefix `{prefix}`")));
    let set = |(name, value)| format!(", with `{name}` set to {}", serde_json::json!(value));
    sentence.extend(settings.iter().map(set));
    sentence + "."
}

/// Each table and pattern, with how it is captured.
fn choices(definition: &StreamDefinition) -> BTreeMap<String, String> {
    let name = |what: &str, database: &str, name: &str| match database {
        "" => format!("the {what} `{name}`"),
        _ => format!("the {what} `{database}.{name}`"),
    };
    let without = |names: &[String]| match names {
        [] => String::new(),
        _ => format!(", without {}", joined(names.iter().map(|it| format!("`{it}`")), "and")),
    };
    let table = |choice @ TableChoice { database, table, exclude, .. }: &TableChoice| {
        let target = Some(choice.target_name()).filter(|it| *it != default_target(table));
        let renamed = target.map(|target| format!(" as `{target}`")).unwrap_or_default();
        (name("table", database, table), renamed + &without(exclude))
    };
    let pattern = |TablePattern { database, pattern, prefix, except }: &TablePattern| {
        let prefixed = (!prefix.is_empty()).then(|| format!(" with the prefix `{prefix}`"));
        (name("pattern", database, pattern), prefixed.unwrap_or_default() + &without(except))
    };
    let group = |ShardGroup { target, sets }: &ShardGroup| {
        let sets = joined(sets.iter().map(|set| format!("`{set}`")), "and");
        (name("merged table", "", target), format!(" from the shards {sets}"))
    };
    // Of two that are named alike, the first counts.
    let all = definition.tables.iter().map(table).chain(definition.patterns.iter().map(pattern));
    all.chain(definition.shards.iter().map(group)).rev().collect()
}

fn settings(definition: &StreamDefinition) -> [String; 10] {
    let StreamDefinition {
        source: _,
        settings: _,
        tables: _,
        patterns: _,
        shards: _,
        deliveries: _,
        ref group,
        partition_by,
        changes_only,
        copy_readers,
        copy_rows_per_second,
        unfit_as_null,
        history_days,
        daily_snapshot,
        alert_lag_seconds,
        alert_retained_bytes,
    } = *definition;
    let either = |flag: bool, on: &str, off: &str| if flag { on } else { off }.to_owned();
    let rate = copy_rows_per_second.map(|rows| format!("at {} a second", count(rows, "row")));
    let history = history_days.map(|days| count(days.into(), "day"));
    [
        format!("Runs in the resource group `{}`.", headrace_api::group::chosen(group.as_deref())),
        format!("Partitions new logs by {partition_by}."),
        either(changes_only, "Takes no snapshot of new tables.", "Takes a snapshot of new tables."),
        format!("Reads snapshots with {}.", count(copy_readers.into(), "connection")),
        format!("Reads snapshots {}.", rate.as_deref().unwrap_or("at full speed")),
        either(
            unfit_as_null,
            "Stores a value that its type can't hold as NULL.",
            "Stops a table at a value that its type can't hold.",
        ),
        history.map_or("Keeps history for ever.".into(), |days| {
            format!("Keeps history for {days}, and deletes what is older.")
        }),
        either(
            daily_snapshot,
            "Keeps a daily snapshot, with a workflow and tables of its own.",
            "Ends the daily snapshot. Its tables stay.",
        ),
        format!("Alerts beyond {} of lag.", count(alert_lag_seconds, "second")),
        format!("Alerts beyond {} of retained log.", size(alert_retained_bytes)),
    ]
}
