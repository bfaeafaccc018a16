//! The graph in words: its tables, what fills one, and its columns.

use headrace_api::{
    endpoint::path_segment,
    lineage::{Carrier, CarrierKind, ColumnLink, Derivation, LineageGraph, LineageLink},
    words::count,
};
use leptos::prelude::*;

use super::{cards, href};
use crate::ui::{Bound, Card, Glyph, Icon, LinkButton, Pager, Paging, WorkspaceContext};

fn table_link(workspace: WorkspaceContext, graph: &LineageGraph, index: usize) -> AnyView {
    let table = &graph.tables[index];
    match href(workspace, table).filter(|_| index > 0) {
        Some(href) => view! { <a href=href>{table.to_string()}</a> }.into_any(),
        None => table.to_string().into_any(),
    }
}

fn carrier(workspace: WorkspaceContext, carrier: &Carrier) -> AnyView {
    let Some(workflow) = carrier.workflow.as_ref().filter(|_| carrier.kind == CarrierKind::Node)
    else {
        return view! { <span>{carrier.to_string()}</span> }.into_any();
    };
    let path = format!("studio/{}?node={}", path_segment(workflow), path_segment(&carrier.name));
    view! { <a href=workspace.href(&path)>{carrier.to_string()}</a> }.into_any()
}

/// The tables that fill one, each with what moves its rows.
fn sources(workspace: WorkspaceContext, graph: &LineageGraph, index: usize) -> AnyView {
    let source = |link: &LineageLink| {
        let carriers = link.carriers.iter().map(|it| carrier(workspace, it)).collect_view();
        view! {
            <li>
                <span class="mono">{table_link(workspace, graph, link.from as usize)}</span>
                {carriers}
                {link.is_planned.then(|| view! { <span>"no write recorded yet"</span> })}
            </li>
        }
    };
    let links = graph.links.iter().filter(|link| link.to as usize == index);
    let items: Vec<_> = links.map(source).collect();
    match items.is_empty() {
        true => view! { <span class="muted">"Nothing in this graph"</span> }.into_any(),
        false => view! { <ul class="lineage-sources">{items}</ul> }.into_any(),
    }
}

pub fn details(workspace: WorkspaceContext, graph: &LineageGraph, index: usize) -> AnyView {
    let Some(table) = graph.tables.get(index) else { return ().into_any() };
    let target = href(workspace, table).filter(|_| index > 0);
    let actions = move || {
        let href = target.clone()?;
        Some(view! {
            <LinkButton href small=true icon=Glyph::ArrowRight>
                "Open"
            </LinkButton>
        })
    };
    let (title, description) = (format!("What fills {table}"), cards::description(table));
    let sources = sources(workspace, graph, index);
    view! {
        <Card title description actions>
            <div class="card-body">{sources}</div>
        </Card>
    }
    .into_any()
}

/// In the order in which rows pass them.
pub fn tables(workspace: WorkspaceContext, graph: Signal<LineageGraph>) -> AnyView {
    let paging = Paging::new(move || graph.read().tables.len());
    let rows = move || {
        let graph = graph.read();
        let mut order: Vec<_> = (0..graph.tables.len()).collect();
        order.sort_by_key(|&index| graph.tables[index].distance);
        let shown = paging.shown();
        let shown = order.into_iter().take(shown.end).skip(shown.start);
        shown.map(|index| table_row(workspace, &graph, index)).collect_view()
    };
    view! {
        <table class="list" aria-label="Tables in the lineage">
            <thead>
                <tr>
                    <th>"Table"</th>
                    <th>"Lies"</th>
                    <th>"Filled from"</th>
                </tr>
            </thead>
            <tbody>{rows}</tbody>
        </table>
        <Pager paging />
    }
    .into_any()
}

fn table_row(workspace: WorkspaceContext, graph: &LineageGraph, index: usize) -> AnyView {
    let table = &graph.tables[index];
    let steps = count(table.distance.unsigned_abs().into(), "step");
    let place = match table.distance {
        0 => "This table".into(),
        ..0 => format!("{steps} upstream"),
        _ => format!("{steps} downstream"),
    };
    let glyph = cards::glyph(table.kind);
    let (name, sources) = (table_link(workspace, graph, index), sources(workspace, graph, index));
    view! {
        <tr>
            <td>
                <span class="row mono">
                    <Icon glyph />
                    {name}
                </span>
            </td>
            <td>{place}</td>
            <td>{sources}</td>
        </tr>
    }
    .into_any()
}

pub fn columns(graph: Signal<LineageGraph>, column: Bound<Option<String>>) -> AnyView {
    let paging = Paging::new(move || graph.read().columns.len());
    let title = Signal::derive(move || match column.get() {
        Some(name) => format!("The path of {name}"),
        None => "Columns in and out".to_owned(),
    });
    let rows = move || {
        let graph = graph.read();
        let distance = |table: u32| graph.tables[table as usize].distance;
        let mut links: Vec<_> = graph.columns.iter().collect();
        links.sort_by_key(|link| (distance(link.from), distance(link.to)));
        let shown = paging.shown();
        let shown = links.into_iter().take(shown.end).skip(shown.start);
        shown.map(|link| column_row(&graph, link, column)).collect_view()
    };
    let is_empty = move || graph.read().columns.is_empty();
    let actions = move || view! { <Pager paging /> };
    view! {
        <Card title actions>
            <p class="card-body muted" hidden=move || !is_empty()>
                "No column in this graph gives or takes its values."
            </p>
            <table class="list lineage-columns" aria-label="Column lineage" hidden=is_empty>
                <thead>
                    <tr>
                        <th>"From"</th>
                        <th>"To"</th>
                        <th>"Value"</th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </Card>
    }
    .into_any()
}

fn column_row(graph: &LineageGraph, link: &ColumnLink, column: Bound<Option<String>>) -> AnyView {
    let end = |table: u32, name: &String| {
        let (place, own) = (format!("{}.", graph.tables[table as usize]), name.clone());
        let name = match table {
            0 => view! {
                <button
                    type="button"
                    title="Light its path"
                    on:click=move |_| column.set(Some(own.clone()))
                >
                    {name.clone()}
                </button>
            }
            .into_any(),
            _ => own.into_any(),
        };
        view! {
            <td class="mono">
                <span class="muted">{place}</span>
                {name}
            </td>
        }
    };
    let how = match link.derivation {
        Derivation::Copied => "Copied",
        Derivation::Computed => "Computed",
    };
    let (from, to) = (end(link.from, &link.from_column), end(link.to, &link.to_column));
    view! { <tr>{from} {to} <td>{how}</td></tr> }.into_any()
}
