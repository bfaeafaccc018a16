//! The graph's tables as cards.

use std::collections::BTreeSet;

use headrace_api::{
    lineage::{LineageGraph, LineageKind, LineageTable},
    workflow::NodeKind,
};

use crate::{
    graph::{Card, Look},
    ui::Glyph,
};

pub fn glyph(kind: LineageKind) -> Glyph {
    match kind {
        LineageKind::Table | LineageKind::Absent => Glyph::Table,
        LineageKind::View => Glyph::Eye,
        LineageKind::Captured => Glyph::Stream,
        LineageKind::External => Glyph::Database,
        LineageKind::Foreign => Glyph::Globe,
    }
}

pub fn description(table: &LineageTable) -> String {
    let kind = match table.kind {
        LineageKind::Table => "Table",
        LineageKind::View => "View",
        LineageKind::Captured => "Captured",
        LineageKind::External => "Outside",
        LineageKind::Absent => "Not there now",
        LineageKind::Foreign => "Other workspace",
    };
    let parts = [kind, &table.place, if table.has_more { "goes on" } else { "" }];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// With a `column`, the tables on its path name the columns that it passes, and the rest recede.
pub fn of(graph: &LineageGraph, column: Option<String>) -> Vec<Card> {
    let names: Vec<_> = graph.tables.iter().map(ToString::to_string).collect();
    let mut passed = vec![BTreeSet::new(); names.len()];
    let mut lit = vec![BTreeSet::new(); names.len()];
    passed[0].extend(column.as_deref());
    for link in graph.columns.iter().filter(|_| column.is_some()) {
        let (from, to) = (link.from as usize, link.to as usize);
        passed[from].insert(link.from_column.as_str());
        passed[to].insert(link.to_column.as_str());
        lit[to].insert(names[from].clone());
    }
    let card = |(index, table): (usize, &LineageTable)| {
        let columns = Vec::from_iter(passed[index].iter().copied()).join(", ");
        let look = Look {
            glyph: glyph(table.kind),
            is_main: index == 0,
            is_on_path: column.as_ref().map(|_| !columns.is_empty()),
            path_from: lit[index].clone(),
        };
        Card {
            title: Some(table.name.clone()),
            table: Some(if columns.is_empty() { description(table) } else { columns }),
            look: Some(look),
            ..Card::new(names[index].clone(), NodeKind::Sql)
        }
    };
    let mut cards: Vec<_> = graph.tables.iter().enumerate().map(card).collect();
    for link in &graph.links {
        let (parent, card) = (&names[link.from as usize], &mut cards[link.to as usize]);
        card.after.push(parent.clone());
        card.inferred.extend(link.is_planned.then(|| parent.clone()));
    }
    cards
}
