//! The servers of an installation that has several.

use headrace_api::server::{ListServers, Server};
use leptos::prelude::*;

use crate::{
    client::use_load,
    ui::{Badge, Card, RelativeTime, Tone},
};

#[component]
pub(super) fn Servers() -> impl IntoView {
    let servers = use_load(|| ListServers {});
    move || servers.get().filter(|all| all.len() > 1).map(table)
}

fn table(servers: Vec<Server>) -> AnyView {
    let row = |Server { host, address, version, leads, started_at, .. }| {
        view! {
            <tr>
                <td>
                    <div class="row">
                        <span class="name truncate">{host}</span>
                        {leads.then(|| view! { <Badge tone=Tone::Accent>"Leader"</Badge> })}
                    </div>
                </td>
                <td>
                    <code>{address}</code>
                </td>
                <td class="muted wide-only">{version}</td>
                <td class="muted wide-only">
                    <RelativeTime at=started_at />
                </td>
            </tr>
        }
    };
    view! {
        <Card title="Servers" description="Any of them answers any request.">
            <table class="list">
                <thead>
                    <tr>
                        <th>"Host"</th>
                        <th>"Address"</th>
                        <th class="wide-only">"Version"</th>
                        <th class="wide-only">"Started"</th>
                    </tr>
                </thead>
                <tbody>{servers.into_iter().map(row).collect_view()}</tbody>
            </table>
        </Card>
    }
    .into_any()
}
