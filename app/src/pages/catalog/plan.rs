//! What a commit would do: its changes, its cost, its DDL and what it affects.

use headrace_api::{
    Env,
    table::{Change, ChangeKind, Effect, TableDefinition, TablePlan},
    words::count,
};
use leptos::prelude::*;

use super::line_diff::{Line, line_diff};
use crate::{
    pages::lineage::impact_section,
    ui::{Badge, Dependents, Glyph, Icon, Prose, Tone},
};

#[component]
pub fn PlanView(plan: TablePlan) -> impl IntoView {
    let before = plan.before.as_ref().map(TableDefinition::to_ddl).unwrap_or_default();
    let diff = ddl_diff(&before, &plan.after.to_ddl());
    let changes = plan.changes.iter().map(|change| change_item(change, &plan)).collect_view();
    let (summary, loss) = (summary(&plan), plan.loses_data.then(|| loss(&plan)));
    let impact = impact_section(&plan.impact);
    let dependents = (!plan.dependents.is_empty()).then(|| {
        view! {
            <section class="plan-section">
                <h3>"Used by"</h3>
                <Dependents list=plan.dependents />
            </section>
        }
    });
    view! {
        <p class="prose">
            <Prose text=summary />
        </p>
        <ul class="plan-changes" aria-label="Changes" hidden=plan.changes.is_empty()>
            {changes}
        </ul>
        {diff}
        {impact}
        {dependents}
        {loss}
    }
    .into_any()
}

pub fn ddl_diff(before: &str, after: &str) -> AnyView {
    let lines = line_diff(before, after).into_iter().map(diff_line).collect_view();
    view! {
        <div class="ddl-diff" role="group" aria-label="DDL before and after" tabindex="0">
            {lines}
        </div>
    }
    .into_any()
}

fn summary(plan: &TablePlan) -> String {
    let (name, env) = (&plan.after.name, plan.env.label());
    match (&plan.before, plan.changes.len() as u64, plan.env) {
        (None, _, Env::Dev) => format!("Creates `{name}` in development."),
        (None, _, Env::Prod) if plan.after.view.is_some() => {
            format!("Creates the view `{name}` in production.")
        }
        (None, _, Env::Prod) => {
            format!("Creates `{name}` in production, empty: no rows are copied.")
        }
        (_, 0, _) => format!("Nothing to commit: `{name}` is already like this in {env}."),
        (_, changes, _) if plan.after.view.is_some() => {
            format!("{} to the view `{name}` in {env}.", count(changes, "change"))
        }
        (_, changes, _) => format!(
            "{} to `{name}`, which holds {} in {env}.",
            count(changes, "change"),
            count(plan.rows, "row")
        ),
    }
}

fn change_item(change: &Change, plan: &TablePlan) -> AnyView {
    let (tone, glyph) = match change.kind {
        ChangeKind::Added => (Tone::Ok, Glyph::Plus),
        ChangeKind::Removed => (Tone::Fail, Glyph::Trash),
        ChangeKind::Changed => (Tone::Neutral, Glyph::Edit),
    };
    let cost = match change.effect {
        _ if plan.loses_data && change.loss.is_some() => Some((Tone::Fail, "Loses data")),
        Effect::Rewrite if plan.rows > 0 => Some((Tone::Neutral, "Rewrites the rows")),
        _ => None,
    };
    view! {
        <li data-tone=tone.as_str()>
            <Icon glyph />
            <p>
                <Prose text=change.summary.clone() />
            </p>
            {cost.map(|(tone, text)| view! { <Badge tone>{text}</Badge> })}
        </li>
    }
    .into_any()
}

fn loss(plan: &TablePlan) -> AnyView {
    let heading =
        format!("This commit loses data from {} in {}.", count(plan.rows, "row"), plan.env.label());
    let losses = plan.changes.iter().filter_map(|change| change.loss.clone());
    view! {
        <div class="notice" data-tone="fail" role="alert">
            <Icon glyph=Glyph::Warning />
            <div>
                <strong>{heading}</strong>
                {losses
                    .map(|text| {
                        view! {
                            <p>
                                <Prose text />
                            </p>
                        }
                    })
                    .collect_view()}
            </div>
        </div>
    }
    .into_any()
}

fn diff_line(line: Line) -> AnyView {
    match line {
        Line::Kept(text) => view! { <div>{text.to_owned()}</div> }.into_any(),
        Line::Added(text) => view! { <ins>{text.to_owned()}</ins> }.into_any(),
        Line::Removed(text) => view! { <del>{text.to_owned()}</del> }.into_any(),
        Line::Folded(lines) => {
            view! { <div class="folded">{count(lines as u64, "unchanged line")}</div> }.into_any()
        }
    }
}
