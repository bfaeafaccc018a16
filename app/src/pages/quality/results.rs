//! What one check found for each rule, with the offending rows.

use headrace_api::{
    Uuid,
    quality::{Check, GetOffenders, OffenderColumn, Offenders, RuleResult, Verdict, Writer},
    words::count,
};
use leptos::prelude::*;

use super::rule_text;
use crate::{
    client::use_load_if,
    ui::{Badge, Button, Glyph, Loaded, MaskedValue, Notice, Prose, Tone, Value, use_workspace},
};

pub fn verdict_badge(result: &RuleResult) -> AnyView {
    let failure = if result.blocks() { Tone::Fail } else { Tone::Warn };
    let (tone, text) = match result.verdict {
        Verdict::Passed => (Tone::Ok, "Passed"),
        Verdict::Failed => (failure, "Failed"),
        Verdict::Error => (failure, "Not measured"),
        Verdict::Skipped => (Tone::Neutral, "Skipped"),
    };
    view! { <Badge tone>{text}</Badge> }.into_any()
}

pub fn writer_link(Writer { run, instance, title, node }: &Writer) -> AnyView {
    let href = format!("{}?instance={instance}", use_workspace().href_to("runs", run));
    view! { <a href=href>{format!("{title} / {node}")}</a> }.into_any()
}

/// Such as "1,000 rows in dt=20270101".
pub fn extent(Check { rows, partitions, partition_count, .. }: &Check) -> String {
    let rows = rows.map_or("The rows".into(), |rows| count(rows, "row"));
    match (partitions.as_slice(), *partition_count) {
        ([only], 1) if !only.is_empty() => format!("{rows} in {only}"),
        (_, 0 | 1) => rows,
        (_, many) => format!("{rows} in {}", count(many, "partition")),
    }
}

/// Failures come first, and the first one's rows are shown at once.
pub fn view(mut check: Check) -> AnyView {
    check.results.sort_by_key(|result| (!result.blocks(), !result.verdict.is_failure()));
    let (id, extent) = (check.id, extent(&check));
    let items = check.results.into_iter().enumerate().map(|(at, it)| item(id, it, at == 0));
    view! {
        <section class="deploy-section" aria-label=format!("Results for {}", check.table)>
            <p class="muted">
                <code>{check.table.clone()}</code>
                {format!(" · {extent}")}
            </p>
            <ul class="quality-list boxed">{items.collect_view()}</ul>
        </section>
    }
    .into_any()
}

fn item(check: Uuid, result: RuleResult, is_first: bool) -> AnyView {
    let workspace = use_workspace();
    let (text, verdict) = (rule_text(&result.rule), verdict_badge(&result));
    let RuleResult { rule, summary, has_offenders, .. } = result;
    let is_open = RwSignal::new(is_first && has_offenders);
    let request =
        GetOffenders { workspace: workspace.name(), env: workspace.env(), check, rule: rule.name };
    let rows = use_load_if(move || is_open.get().then(|| request.clone()));
    view! {
        <li>
            {text} {verdict} <div class="rule-finding">
                <div class="row wrap">
                    <p class="spacer">
                        <Prose text=summary />
                    </p>
                    <Show when=move || has_offenders && !is_open.get()>
                        <Button small=true on:click=move |_| is_open.set(true)>
                            "Show offending rows"
                        </Button>
                    </Show>
                </div>
                <Loaded of=rows children=offenders />
            </div>
        </li>
    }
    .into_any()
}

fn offenders(Offenders { columns, rows, withheld }: Offenders) -> AnyView {
    if let Some(text) = withheld {
        return view! { <Notice tone=Tone::Neutral glyph=Glyph::Lock text /> }.into_any();
    }
    let cell = |(column, value): (&OffenderColumn, Option<String>)| match column.masked {
        true => view! {
            <td>
                <MaskedValue value=None />
            </td>
        }
        .into_any(),
        false => view! {
            <td>
                <Value value />
            </td>
        }
        .into_any(),
    };
    let row = |row: Vec<Option<String>>| {
        let cells = columns.iter().zip(row).map(cell).collect_view();
        view! { <tr>{cells}</tr> }
    };
    let body = rows.into_iter().map(row).collect_view();
    let headings =
        columns.into_iter().map(|column| view! { <th>{column.name}</th> }).collect_view();
    view! {
        <div class="preview">
            <div class="preview-body" tabindex="0">
                <table aria-label="Offending rows">
                    <thead>
                        <tr>{headings}</tr>
                    </thead>
                    <tbody>{body}</tbody>
                </table>
            </div>
        </div>
    }
    .into_any()
}
