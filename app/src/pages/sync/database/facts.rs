//! A whole-database sync in a few lines.

use headrace_api::{
    database_sync::{DEFAULT_NAMING, DatabaseSync},
    table::PartitionPart,
    words::{count, either, joined},
};

pub(super) fn partition_text(parts: &[PartitionPart]) -> String {
    Vec::from_iter(parts.iter().map(|it| format!("{}={}", it.column, it.value))).join(", ")
}

/// Terms and their values, without those that have none.
pub fn database_facts(sync: &DatabaseSync) -> Vec<(&'static str, String)> {
    let patterns = sync.patterns.iter().map(|it| match it.pattern.as_str() {
        "*" if it.database.is_empty() && it.except.is_empty() => "All".to_owned(),
        "*" if it.database.is_empty() => format!("All but {}", it.except.len()),
        pattern => format!("Like {pattern}"),
    });
    let named = (!sync.tables.is_empty()).then(|| format!("{} by name", sync.tables.len()));
    let rows = sync.increment.as_ref().map_or("All, each time".into(), |rule| {
        let first = if rule.changes_only { "Only changes" } else { "All, then changes" };
        format!("{first}, by {}", either(&rule.columns))
    });
    let naming = Some(sync.naming.clone()).filter(|it| it != DEFAULT_NAMING);
    let mut facts = vec![
        ("Source", sync.source.clone()),
        ("Tables", Vec::from_iter(patterns.chain(named)).join("; ")),
        ("Shards", joined(sync.shards.iter().map(|it| &it.target), "and")),
        ("Rows", rows),
        ("Names", naming.unwrap_or_default()),
        ("Partition", partition_text(&sync.partition)),
        ("Lifecycle", sync.lifecycle_days.map(|it| count(it.into(), "day")).unwrap_or_default()),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}
