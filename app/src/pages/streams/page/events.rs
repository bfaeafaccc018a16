//! What has happened to a stream.

use headrace_api::{
    run::Level,
    stream::{ListStreamEvents, StreamEvent},
};
use leptos::prelude::*;

use super::Page;
use crate::{
    client::use_watch,
    ui::{Empty, Glyph, Icon, Loaded, Prose, Tone, use_zone},
};

pub fn view(page: Page) -> AnyView {
    let (zone, (workspace, env, stream)) = (use_zone(), page.address());
    let request = ListStreamEvents { workspace, env, stream };
    let events = use_watch(move || Some(request.clone()), |_| false);
    let item = move |StreamEvent { at, level, message }| {
        let (label, glyph, tone) = match level {
            Level::Info => ("Information", Glyph::Info, Tone::Neutral),
            Level::Warn => ("Warning", Glyph::Warning, Tone::Warn),
            Level::Error => ("Error", Glyph::Failed, Tone::Fail),
        };
        view! {
            <li>
                <span class="state" role="img" aria-label=label data-tone=tone.as_str()>
                    <Icon glyph />
                </span>
                <p>
                    <Prose text=message />
                </p>
                <time class="caption">{move || zone.text(at)}</time>
            </li>
        }
    };
    let list = move |events: Vec<StreamEvent>| match events.is_empty() {
        true => view! { <Empty icon=Glyph::Log title="Nothing has happened yet" /> }.into_any(),
        false => {
            let items = events.into_iter().map(item).collect_view();
            view! {
                <ol class="stream-events" aria-label="Events">
                    {items}
                </ol>
            }
            .into_any()
        }
    };
    view! {
        <div class="card">
            <Loaded of=events children=list />
        </div>
    }
    .into_any()
}
