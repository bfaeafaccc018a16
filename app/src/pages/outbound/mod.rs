//! The operator's rules on which addresses the installation connects to.

use headrace_api::outbound::{ListOutboundRules, OutboundRule};
use leptos::prelude::*;

use crate::{
    client::use_load,
    ui::{Badge, Loaded, PageHeader, Prose, Tone},
};

#[component]
pub fn OutboundPage() -> impl IntoView {
    let rules = use_load(|| ListOutboundRules {});
    view! {
        <div class="page narrow">
            <PageHeader
                title="Outbound rules"
                description="The addresses that data sources, alerts and single sign-on may reach."
            />
            <Loaded of=rules let:rules>
                {table(rules)}
            </Loaded>
            <p class="caption">
                <Prose text="A denial wins, unless an allowed range lies inside it. The server's operator sets them, with `--outbound-allow` and `--outbound-deny`." />
            </p>
        </div>
    }
    .into_any()
}

fn table(rules: Vec<OutboundRule>) -> AnyView {
    let others = row(!rules.iter().any(|rule| rule.allows), "All others".into_any(), "Default");
    let rule = |OutboundRule { allows, target, built_in }| {
        let origin = if built_in { "Built in" } else { "Operator" };
        row(allows, view! { <code>{target}</code> }.into_any(), origin)
    };
    view! {
        <div class="card">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Addresses and ports"</th>
                        <th>"Rule"</th>
                        <th>"Origin"</th>
                    </tr>
                </thead>
                <tbody>{rules.into_iter().map(rule).chain([others]).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

fn row(allows: bool, target: AnyView, origin: &'static str) -> AnyView {
    let (tone, rule) = if allows { (Tone::Ok, "Allowed") } else { (Tone::Neutral, "Denied") };
    view! {
        <tr>
            <td>{target}</td>
            <td>
                <Badge tone>{rule}</Badge>
            </td>
            <td class="muted">{origin}</td>
        </tr>
    }
    .into_any()
}
