//! Use by workspace or by workflow, and the columns that every table of use has.

use headrace_api::{
    Env,
    usage::{Amounts, Consumer, ConsumerKind, StorageUse},
    words::{duration, grouped, size},
};
use leptos::prelude::*;

use crate::ui::{Badge, Button, Empty, Glyph, Tone, UrlState, workspace_href};

pub(super) fn figure_headings() -> AnyView {
    ["Jobs", "Run time", "Rows read", "Rows written", "Bytes read", "Bytes written", "Stored"]
        .map(|heading| view! { <th class="number">{heading}</th> })
        .into_any()
}

pub(super) fn figure_cells(amounts: Amounts, stored_bytes: u64) -> AnyView {
    let Amounts { jobs, run_ms, rows_read, rows_written, bytes_read, bytes_written } = amounts;
    let [jobs, rows_read, rows_written] = [jobs, rows_read, rows_written].map(grouped);
    let [read, written, stored] = [bytes_read, bytes_written, stored_bytes].map(size);
    [jobs, duration(run_ms), rows_read, rows_written, read, written, stored]
        .map(|text| view! { <td class="number">{text}</td> })
        .into_any()
}

#[component]
pub(super) fn Consumers(
    consumers: Vec<Consumer>,
    url: UrlState,
    on_limit: Option<Callback<Consumer>>,
) -> impl IntoView {
    if consumers.is_empty() {
        return view! { <Empty icon=Glyph::Bars title="Nothing was used in these days" /> }
            .into_any();
    }
    let row = move |consumer: Consumer| {
        let name = name(&consumer, url);
        let deleted = consumer.deleted.then(|| view! { <Badge>"Deleted"</Badge> });
        let figures = figure_cells(consumer.amounts, consumer.stored_bytes);
        let quota = on_limit.map(|on_limit| quota(consumer, on_limit));
        view! {
            <tr>
                <td>
                    <div class="row">{name} {deleted}</div>
                </td>
                {figures}
                {quota}
            </tr>
        }
        .into_any()
    };
    view! {
        <div class="usage-table" role="group" aria-label="Consumers" tabindex="0">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Name"</th>
                        {figure_headings()}
                        {on_limit.map(|_| view! { <th class="number">"Quota"</th> })}
                    </tr>
                </thead>
                <tbody>{consumers.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

/// A workspace's leads to its own report, and a workflow's narrows this one.
fn name(consumer: &Consumer, url: UrlState) -> AnyView {
    let Some(name) = consumer.name.clone() else {
        return view! { <span class="muted">{consumer.kind.label()}</span> }.into_any();
    };
    match consumer.kind {
        ConsumerKind::Workspace if !consumer.deleted => {
            let href = workspace_href(&name, Env::Dev, "settings/usage");
            view! { <a href=href>{name}</a> }.into_any()
        }
        ConsumerKind::Workflow => {
            let chosen = name.clone();
            let narrow = move |_| url.push([("workflow", Some(chosen.clone()))]);
            view! {
                <button type="button" class="usage-workflow" on:click=narrow>
                    {name}
                </button>
            }
            .into_any()
        }
        ConsumerKind::Stream => view! {
            <span>{name}</span>
            <Badge>"Stream"</Badge>
        }
        .into_any(),
        _ => view! { <span>{name}</span> }.into_any(),
    }
}

fn quota(workspace: Consumer, on_limit: Callback<Consumer>) -> AnyView {
    if workspace.deleted {
        return view! { <td></td> }.into_any();
    }
    let storage = StorageUse { bytes: workspace.stored_bytes, quota: workspace.quota };
    let warning =
        storage.is_nearly_full().then(|| view! { <Badge tone=Tone::Warn>"Nearly full"</Badge> });
    let text = storage.quota.map_or("Set…".into(), size);
    let label = format!("Quota of {}: {text}", workspace.name.as_deref().unwrap_or_default());
    view! {
        <td class="number">
            {warning} " "
            <Button
                small=true
                attr:aria-label=label
                on:click=move |_| on_limit.run(workspace.clone())
            >
                {text}
            </Button>
        </td>
    }
    .into_any()
}
