//! A definition to read, and how two differ.

use std::collections::BTreeMap;

use headrace_api::{
    connector::FormValues,
    shards::ShardGroup,
    stream::{Delivery, StreamDefinition, TableChoice, TablePattern},
    words::{count, grouped, joined, size},
    workflow::{Change, ChangeKind, FieldChange},
};
use leptos::prelude::*;

use crate::ui::{Pager, Paging};

type Facts = Vec<(&'static str, String)>;

fn values_in_words(values: &FormValues) -> Vec<String> {
    let setting = |(name, value)| format!("{name} = {}", serde_json::json!(value));
    values.iter().map(setting).collect()
}

fn delivery_in_words(it: &Delivery) -> String {
    let parts = [("in", &it.database), ("prefix", &it.prefix), ("only", &it.tables.join(", "))]
        .map(|(word, value)| (!value.is_empty()).then(|| format!("{word} {value}")));
    let details: Vec<_> =
        parts.into_iter().flatten().chain(values_in_words(&it.settings)).collect();
    if details.is_empty() {
        it.target.clone()
    } else {
        format!("{} ({})", it.target, details.join(", "))
    }
}

fn settings(it: &StreamDefinition) -> Facts {
    let readers = count(it.copy_readers.into(), "reader");
    let snapshot = match (it.changes_only, it.copy_rows_per_second) {
        (true, _) => "None: changes only".into(),
        (_, None) => format!("{readers}, at full speed"),
        (_, Some(rate)) => format!("{readers}, at most {} rows a second", grouped(rate)),
    };
    let unfit = if it.unfit_as_null { "Stored as NULL, and counted" } else { "Stop their table" };
    let kept = it.history_days.map_or("ever".into(), |days| count(days.into(), "day"));
    let lag = count(it.alert_lag_seconds, "second");
    vec![
        ("Data source", it.source.clone()),
        ("Its settings", values_in_words(&it.settings).join(", ")),
        ("Deliveries", Vec::from_iter(it.deliveries.iter().map(delivery_in_words)).join("; ")),
        ("First snapshot", snapshot),
        ("Log partitions", format!("One for each {}", it.partition_by)),
        ("Unfit values", unfit.into()),
        ("History", format!("Kept for {kept}")),
        ("Daily snapshot", if it.daily_snapshot { "Each midnight" } else { "Off" }.into()),
        (
            "Alerts",
            format!("At a lag of {lag}, or {} of retained log", size(it.alert_retained_bytes)),
        ),
    ]
}

fn qualified(database: &str, name: &str) -> String {
    if database.is_empty() { name.into() } else { format!("{database}.{name}") }
}

/// The tables, the patterns and the shards, each under its name at the source.
fn rules(definition: &StreamDefinition) -> Vec<(String, Facts)> {
    let table = |it: &TableChoice| {
        let facts = vec![("Warehouse name", it.target_name()), ("Left out", it.exclude.join(", "))];
        (qualified(&it.database, &it.table), facts)
    };
    let pattern = |it: &TablePattern| {
        let target = format!("{}…", it.prefix);
        let facts = vec![("Warehouse name", target), ("Left out", it.except.join(", "))];
        (format!("Tables like {}", qualified(&it.database, &it.pattern)), facts)
    };
    let group = |it: &ShardGroup| {
        let facts = vec![("Warehouse name", it.target.clone()), ("Left out", String::new())];
        (format!("Shards {}", joined(&it.sets, "and")), facts)
    };
    let tables = definition.tables.iter().map(table).chain(definition.patterns.iter().map(pattern));
    tables.chain(definition.shards.iter().map(group)).collect()
}

/// What turns one definition into the other. Either may be absent.
pub fn changes(before: Option<&StreamDefinition>, after: Option<&StreamDefinition>) -> Vec<Change> {
    let mut parts = BTreeMap::<(bool, String), [Facts; 2]>::new();
    for (side, definition) in [before, after].into_iter().enumerate() {
        let Some(definition) = definition else { continue };
        parts.entry((false, "Settings".into())).or_default()[side] = settings(definition);
        for (name, facts) in rules(definition) {
            parts.entry((true, name)).or_default()[side] = facts;
        }
    }
    let change = |((_, name), [old, new]): ((bool, String), [Facts; 2])| {
        let (kind, labels) = match (old.is_empty(), new.is_empty()) {
            (true, _) => (ChangeKind::Added, &new),
            (_, true) => (ChangeKind::Removed, &old),
            _ => (ChangeKind::Changed, &new),
        };
        let field = |(at, (label, _)): (usize, &(&str, String))| {
            let [before, after] =
                [&old, &new].map(|it| it.get(at).map(|it| it.1.clone()).unwrap_or_default());
            (before != after).then(|| FieldChange { field: (*label).into(), before, after })
        };
        let fields: Vec<_> = labels.iter().enumerate().filter_map(field).collect();
        (!fields.is_empty()).then_some(Change { node: Some(name), kind, fields })
    };
    parts.into_iter().filter_map(change).collect()
}

pub fn settings_view(definition: &StreamDefinition) -> AnyView {
    let fact = |(label, value): (&'static str, String)| {
        view! {
            <dt>{label}</dt>
            <dd>{value}</dd>
        }
    };
    let facts =
        settings(definition).into_iter().filter(|it| !it.1.is_empty()).map(fact).collect_view();
    view! { <dl class="connection-facts stream-settings">{facts}</dl> }.into_any()
}

pub fn rules_view(definition: &StreamDefinition) -> AnyView {
    let rules = rules(definition);
    let total = rules.len();
    let paging = Paging::new(move || total);
    let row = |(name, facts): &(String, Facts)| {
        let cells =
            facts.iter().map(|(_, value)| view! { <td>{value.clone()}</td> }).collect_view();
        view! {
            <tr>
                <td class="name">{name.clone()}</td>
                {cells}
            </tr>
        }
    };
    view! {
        <table class="list stream-rules">
            <thead>
                <tr>
                    <th>"At the source"</th>
                    <th>"In the warehouse"</th>
                    <th>"Left out"</th>
                </tr>
            </thead>
            <tbody>{move || rules[paging.shown()].iter().map(row).collect_view()}</tbody>
        </table>
        <Pager paging />
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_a_change() {
        let definition = |tables: &[&str], history_days| StreamDefinition {
            tables: tables
                .iter()
                .map(|&it| TableChoice { table: it.into(), ..Default::default() })
                .collect(),
            history_days,
            ..Default::default()
        };
        let (before, after) = (definition(&["a", "b"], None), definition(&["b", "c"], Some(7)));
        let gist = |it: Change| (it.node.unwrap(), it.kind, it.fields[0].after.clone());
        assert_eq!(
            Vec::from_iter(changes(Some(&before), Some(&after)).into_iter().map(gist)),
            [
                ("Settings".into(), ChangeKind::Changed, "Kept for 7 days".into()),
                ("a".into(), ChangeKind::Removed, "".into()),
                ("c".into(), ChangeKind::Added, "c".into()),
            ]
        );
    }
}
