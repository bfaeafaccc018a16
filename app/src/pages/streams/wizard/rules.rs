//! Changing which tables a definition captures. `own` is the data source's database.

use headrace_api::stream::{Selection, SourceTable, StreamDefinition, TableChoice, TablePattern};

fn is_in(database: &str, own: &str, table: &SourceTable) -> bool {
    table.database == if database.is_empty() { own } else { database }
}

fn names(choice: &TableChoice, own: &str, table: &SourceTable) -> bool {
    choice.table == table.table && is_in(&choice.database, own, table)
}

pub fn matches(pattern: &TablePattern, own: &str, table: &SourceTable) -> bool {
    is_in(&pattern.database, own, table) && pattern.matches(&table.table)
}

/// The data source's own database goes unnamed, since production's may have another name.
pub fn database_name(database: &str, own: &str) -> String {
    if database == own { String::new() } else { database.into() }
}

fn choice_of(own: &str, table: &SourceTable) -> TableChoice {
    let database = database_name(&table.database, own);
    TableChoice { database, table: table.table.clone(), ..TableChoice::default() }
}

pub fn position(definition: &StreamDefinition, own: &str, table: &SourceTable) -> Option<usize> {
    definition.tables.iter().position(|choice| names(choice, own, table))
}

/// Adds a table that is not captured yet.
pub fn take_in(definition: &mut StreamDefinition, own: &str, table: &SourceTable) {
    for pattern in definition.patterns.iter_mut().filter(|it| is_in(&it.database, own, table)) {
        pattern.except.retain(|name| *name != table.table);
    }
    if !definition.patterns.iter().any(|pattern| matches(pattern, own, table)) {
        definition.tables.push(choice_of(own, table));
    }
}

pub fn leave_out(definition: &mut StreamDefinition, own: &str, table: &SourceTable) {
    definition.tables.retain(|choice| !names(choice, own, table));
    for pattern in definition.patterns.iter_mut().filter(|it| matches(it, own, table)) {
        pattern.except.push(table.table.clone());
    }
}

/// A table's own entry. One that a pattern has matched is given one, and keeps its name.
pub fn entry<'a>(
    definition: &'a mut StreamDefinition,
    own: &str,
    selection: &Selection,
) -> &'a mut TableChoice {
    let at = position(definition, own, &selection.from).unwrap_or_else(|| {
        let target = Some(selection.target.clone());
        definition.tables.push(TableChoice { target, ..choice_of(own, &selection.from) });
        definition.tables.len() - 1
    });
    &mut definition.tables[at]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_changes_one_table_whatever_rule_has_it() {
        let known = [("shop", "orders"), ("shop", "order_items"), ("crm", "orders")].map(
            |(database, table)| SourceTable { database: database.into(), table: table.into() },
        );
        let pattern =
            TablePattern { pattern: "order*".into(), prefix: "ods_".into(), ..Default::default() };
        let mut definition = StreamDefinition { patterns: vec![pattern], ..Default::default() };
        let targets = |it: &StreamDefinition| {
            Vec::from_iter(it.select("shop", &known).into_iter().map(|it| it.target))
        };

        take_in(&mut definition, "shop", &known[2]);
        leave_out(&mut definition, "shop", &known[0]);
        assert_eq!(targets(&definition), ["orders", "ods_order_items"]);

        take_in(&mut definition, "shop", &known[0]);
        leave_out(&mut definition, "shop", &known[2]);
        assert_eq!(targets(&definition), ["ods_orders", "ods_order_items"]);

        let items = definition.select("shop", &known).remove(1);
        entry(&mut definition, "shop", &items).exclude.push("note".into());
        assert_eq!(targets(&definition), ["ods_order_items", "ods_orders"]);
    }
}
