//! How the other systems that a stream keeps up to date are doing.

use headrace_api::{
    stream::{DeliveryState, DeliveryStatus, ResumeStream},
    words::{count, duration},
};
use leptos::prelude::*;

use super::Page;
use crate::{
    client::{Operation, use_action},
    pages::streams::looks::{DASH, Looks, badge},
    ui::{Button, Card, Glyph, ProblemBox, Tone, use_zone},
};

fn looks(state: DeliveryState) -> Looks {
    match state {
        DeliveryState::Starting => ("Starting", Glyph::Running, Tone::Run),
        DeliveryState::Loading => ("Loading", Glyph::Running, Tone::Run),
        DeliveryState::Delivering => ("Delivering", Glyph::Stream, Tone::Ok),
        DeliveryState::Paused => ("Paused", Glyph::Pause, Tone::Neutral),
        DeliveryState::Retrying => ("Retrying", Glyph::Warning, Tone::Warn),
        DeliveryState::Stopped => ("Stopped", Glyph::Failed, Tone::Fail),
    }
}

/// Shows nothing for a stream without any.
pub fn view(page: Page) -> AnyView {
    let all = Memo::new(move |_| page.stream.read().deliveries.clone());
    let resume = use_action::<ResumeStream>(|_| ());
    let edit = move || page.edit_link("deliveries", "Edit", Glyph::Edit, true);
    view! {
        <Show when=move || !all.read().is_empty()>
            <Card title="Deliveries" actions=edit>
                <ProblemBox problem=resume.problem() />
                <ul class="stream-deliveries">
                    <For
                        each=move || all.get()
                        key=|it| it.target.clone()
                        children=move |first| row(page, first, all, resume)
                    />
                </ul>
            </Card>
        </Show>
    }
    .into_any()
}

fn row(
    page: Page,
    first: DeliveryStatus,
    all: Memo<Vec<DeliveryStatus>>,
    resume: Operation<ResumeStream>,
) -> AnyView {
    let (zone, name) = (use_zone(), first.target.clone());
    let now = Memo::new(move |_| {
        all.read().iter().find(|it| it.target == first.target).unwrap_or(&first).clone()
    });
    let state = Memo::new(move |_| now.read().state);
    let progress = move || {
        let DeliveryStatus { tables, loading, watermark, .. } = now.get();
        let detail = match (loading, watermark) {
            (Some(table), _) => format!(" · loading {table}"),
            (_, Some(at)) => format!(" · complete up to {}", zone.text(at)),
            _ => String::new(),
        };
        count(tables, "table") + &detail
    };
    let try_again = move |_| {
        let (workspace, env, stream) = page.address();
        resume.send(ResumeStream { workspace, env, stream });
    };
    view! {
        <li aria-label=name.clone()>
            <div class="row wrap">
                <div class="spacer">
                    <a href=page.workspace.href_to("sources", &name)>{name.clone()}</a>
                    <p class="caption number">{progress}</p>
                </div>
                <span class="number">
                    <span class="muted">"Lag "</span>
                    {move || now.read().lag_ms.map_or(DASH.into(), duration)}
                </span>
                {move || badge(looks(state.get()))}
                <Show when=move || state.get() == DeliveryState::Stopped>
                    <Button
                        small=true
                        icon=Glyph::Refresh
                        needs=page.operate()
                        busy=resume.pending()
                        on:click=try_again
                    >
                        "Try again"
                    </Button>
                </Show>
            </div>
            <ProblemBox problem=Memo::new(move |_| now.read().problem.clone()) />
        </li>
    }
    .into_any()
}
