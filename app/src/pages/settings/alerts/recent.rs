//! The alerts that have been raised, and how far each has got.

use headrace_api::{
    Uuid,
    access::Permission::ReadProdLogs,
    alert::{Alert, Delivery, DeliveryState, ListAlerts, PAGE_SIZE, Trigger},
};
use leptos::prelude::*;

use crate::{
    client::use_watch,
    pages::runs::time_of_day,
    ui::{
        Badge, Card, Empty, Glyph, Icon, LinkButton, Live, Prose, RelativeTime, Tone,
        use_url_state, use_workspace,
    },
};

#[component]
pub fn RecentAlerts() -> impl IntoView {
    let (workspace, before) = (use_workspace(), use_url_state().value::<Uuid>("before"));
    let request = move || Some(ListAlerts { workspace: workspace.name(), before: before.get() });
    let alerts = use_watch(request, |_| false);
    let link = move |query: String, label: &'static str| {
        let href = workspace.href(&format!("settings/alerts{query}"));
        view! {
            <LinkButton href small=true>
                {label}
            </LinkButton>
        }
    };
    let last = Memo::new(move |_| alerts.with(|all| Some(all.get(PAGE_SIZE - 1)?.id)).flatten());
    let actions = move || {
        let newest = move || before.get().map(|_| link(String::new(), "Newest"));
        (newest, move || last.get().map(|last| link(format!("?before={last}"), "Older")))
    };
    // The channels above already say which role this takes.
    workspace.may(ReadProdLogs).then(|| {
        view! {
            <Card title="Recent alerts" description="They are kept for 30 days." actions>
                <Live of=alerts let:alerts>
                    <Show when=move || alerts.read().is_empty()>
                        <Empty icon=Glyph::Succeeded title="No alerts" />
                    </Show>
                    <ul class="alert-list">
                        <For each=move || alerts.get() key=|alert| alert.id let:alert>
                            {item(alert, alerts)}
                        </For>
                    </ul>
                </Live>
            </Card>
        }
        .into_any()
    })
}

fn item(alert: Alert, alerts: Signal<Vec<Alert>>) -> AnyView {
    let Alert { id, trigger, title, cause, bizdate, scheduled_at, path, raised_at, .. } = alert;
    let (glyph, tone) = match trigger {
        Trigger::Failure => (Glyph::Failed, Tone::Fail),
        Trigger::Slow => (Glyph::Clock, Tone::Warn),
        Trigger::Deadline => (Glyph::Warning, Tone::Warn),
        Trigger::Quality => (Glyph::Warning, Tone::Warn),
        Trigger::Stream => (Glyph::Stream, Tone::Warn),
    };
    let due = bizdate.zip(scheduled_at).map(|(bizdate, at)| {
        let text = format!("Business date {bizdate}, due at {}", time_of_day(at));
        view! { <p class="caption number">{text}</p> }
    });
    let deliveries = Memo::new(move |_| {
        let alerts = alerts.read();
        alerts.iter().find(|it| it.id == id).map(|it| it.deliveries.clone()).unwrap_or_default()
    });
    let badge = |Delivery { channel, state }| {
        let (tone, words) = match state {
            DeliveryState::Pending => (Tone::Neutral, "Queued for"),
            DeliveryState::Sent => (Tone::Ok, "Sent to"),
            DeliveryState::Failed => (Tone::Fail, "Not taken by"),
        };
        view! { <Badge tone>{format!("{words} {channel}")}</Badge> }
    };
    view! {
        <li>
            <span class="tile" data-tone=tone.as_str()>
                <Icon glyph />
            </span>
            <div class="alert-text">
                <a class="alert-title" href=path>
                    {title}
                </a>
                {due}
                <p class="alert-cause">
                    <Prose text=cause />
                </p>
                <div class="alert-deliveries">
                    {move || deliveries.get().into_iter().map(badge).collect_view()}
                </div>
            </div>
            <p class="alert-time caption">
                <RelativeTime at=raised_at />
            </p>
        </li>
    }
    .into_any()
}
