//! Lineage through the real server: the graph, and what a change would break.

mod graph;
mod impact;
mod upkeep;

use headrace_api::{
    Env,
    lineage::{Derivation, GetLineage, LineageGraph},
};

use crate::support::shop;

fn asking(env: Env, table: &str, column: Option<&str>) -> GetLineage {
    let (table, column) = (table.into(), column.map(Into::into));
    let (upstream, downstream) = (Some(9), Some(9));
    GetLineage { workspace: shop(), env, table, column, upstream, downstream, at_once: None }
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.map(|line| line.replace("shop_dev.", "")).collect();
    lines.sort();
    lines
}

/// Such as `a > b: node daily/load`, with `?` for one that only code tells of.
fn links(graph: &LineageGraph) -> Vec<String> {
    sorted(graph.links.iter().map(|link| {
        let (from, to) = (&graph.tables[link.from as usize], &graph.tables[link.to as usize]);
        let by: Vec<_> = link.carriers.iter().map(ToString::to_string).collect();
        format!("{from} {} {to}: {}", if link.is_planned { '?' } else { '>' }, by.join(", "))
    }))
}

/// `=` is a copy, and `~` is computed.
fn columns(graph: &LineageGraph) -> Vec<String> {
    sorted(graph.columns.iter().map(|link| {
        let (from, to) = (&graph.tables[link.from as usize], &graph.tables[link.to as usize]);
        let how = if link.derivation == Derivation::Copied { '=' } else { '~' };
        format!("{from}.{} {how} {to}.{}", link.from_column, link.to_column)
    }))
}
