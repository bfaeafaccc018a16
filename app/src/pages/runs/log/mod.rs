//! One instance's log, and the panel in which Studio shows it.

mod feed;
mod figures;
mod lines;
mod panel;
mod source_changed;
mod splitter;
mod text;

use headrace_api::{
    Uuid,
    access::Activity,
    endpoint::path_segment,
    run::{GetLog, Instance, Level},
    workflow::NodeKind,
};
use leptos::{html, prelude::*};
pub use panel::LogPanel;
pub use splitter::Splitter;

use self::{
    feed::Feed,
    figures::{Figures, Headway},
    source_changed::SourceChanged,
    text::{LogText, Options},
};
use super::dirty::{DIRTY_PARAM, DirtyRows};
use crate::ui::{
    Bound, Glyph, IconButton, ProblemBox, Select, TextInput, use_url_state, use_workspace,
};

/// Whose log it is.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub run: Uuid,
    pub workflow: Option<String>,
    pub instance: Instance,
}

/// The content of a `<section class="log">`. Its children lead the header.
#[component]
pub fn InstanceLog(
    subject: Memo<Option<Subject>>,
    /// Without one the log follows the latest attempt.
    #[prop(into)]
    attempt: Bound<Option<u32>>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let workspace = use_workspace();
    let node = Memo::new(move |_| subject.get().map(|subject| subject.instance));
    let name = Memo::new(move |_| node.read().as_ref().map(|node| node.name.clone()));
    let latest = Memo::new(move |_| node.read().as_ref().map_or(0, |node| node.attempts));
    let earlier = Memo::new(move |_| attempt.get().filter(|it| (1..latest.get()).contains(it)));
    let shown = move || earlier.get().unwrap_or(latest.get());
    let request = Memo::new(move |_| {
        let Subject { run, instance, .. } = subject.get()?;
        let (workspace, env, node) = (workspace.name(), workspace.env(), instance.id.to_string());
        let attempt = Some(shown()).filter(|number| *number > 0);
        Some(GetLog { workspace, env, run, node, attempt, after: 0 })
    });
    // An instance's figures are those of its latest attempt.
    let current = Memo::new(move |_| node.get().filter(|_| earlier.read().is_none()));
    let options = Options::new();
    let feed = RwSignal::new(None);
    let body =
        move || match (request.get(), workspace.check(workspace.permission(Activity::ReadLogs))) {
            (None, _) => {
                view! { <p class="log-note">"Logs appear here once the workflow runs."</p> }
                    .into_any()
            }
            (_, Err(refusal)) => view! { <ProblemBox problem=Some(refusal) /> }.into_any(),
            (Some(request), Ok(())) => {
                // An earlier attempt's log is read until it gives no more.
                let length =
                    Memo::new(move |_| current.read().as_ref().map_or(u64::MAX, |it| it.log_lines));
                let lines = Feed::new(request, length);
                Effect::new(move || feed.set(Some(lines)));
                view! { <LogText feed=lines node=current options /> }.into_any()
            }
        };
    let attempts = Signal::derive(move || {
        (1..=latest.get()).rev().map(|it| (it, format!("Attempt {it}"))).collect::<Vec<_>>()
    });
    let picked = Bound::new(shown, move |it| {
        attempt.set(Some(it).filter(|it| *it < latest.get_untracked()))
    });
    let has_several = move || latest.get() > 1;
    let tables_href = Memo::new(move |_| {
        let Subject { run, instance, .. } = subject.get()?;
        let page = format!("runs/{run}?view=tables&instance={}", instance.id);
        (instance.kind == NodeKind::DatabaseSync).then(|| workspace.href(&page))
    });
    let tables = move || tables_href.get().map(|href| view! { <a href=href>"Each table"</a> });
    view! {
        <header>
            {children.map(|lead| lead())} <Show when=has_several>
                <Select value=picked options=attempts attr:aria-label="Attempt" />
            </Show> <Show when=move || name.read().is_some()>
                <Figures node=current />
                {tables}
                <Tools options feed name />
            </Show>
        </header>
        <Headway node=current />
        <div class="log-body">
            <SourceChanged subject feed />
            {body}
        </div>
        <OpenDirtyRows subject />
    }
    .into_any()
}

/// The instance's dirty rows, while the URL names its node for that.
#[component]
fn OpenDirtyRows(subject: Memo<Option<Subject>>) -> impl IntoView {
    let url = use_url_state();
    let name = url.value::<String>(DIRTY_PARAM);
    let named = move || subject.get().filter(|it| name.get().as_ref() == Some(&it.instance.name));
    let shown = Memo::new(move |_| named().map(|subject| subject.instance.id));
    let on_close = Callback::new(move |()| url.replace([(DIRTY_PARAM, None)]));
    move || {
        let Subject { run, instance: first, .. } = shown.get().and(untrack(named))?;
        let node = Memo::new(move |_| named().map_or_else(|| first.clone(), |it| it.instance));
        Some(view! { <DirtyRows run node on_close /> })
    }
}

#[component]
fn Tools(
    options: Options,
    feed: RwSignal<Option<Feed>>,
    name: Memo<Option<String>>,
) -> impl IntoView {
    let levels = [(Level::Info, "All levels"), (Level::Warn, "Warnings"), (Level::Error, "Errors")];
    let levels = levels.map(|(level, label)| (level, label.to_owned())).to_vec();
    let link = NodeRef::<html::A>::new();
    let download = move |_| {
        let text = feed.get().and_then(|feed| feed.lines.try_with(|all| lines::to_text(all)));
        if let Some((link, text)) = link.get().zip(text) {
            link.set_href(&format!("data:text/plain;charset=utf-8,{}", path_segment(&text)));
            link.click();
        }
    };
    view! {
        <div class="log-tools">
            <TextInput
                value=options.search
                kind="search"
                placeholder="Search"
                attr:aria-label="Search the log"
            />
            <Select value=options.level options=levels attr:aria-label="Level" />
            <IconButton
                icon=Glyph::Wrap
                label="Wrap lines"
                small=true
                attr:aria-pressed=move || options.wrap.get().to_string()
                on:click=move |_| options.wrap.update(|wrap| *wrap = !*wrap)
            />
            <IconButton
                icon=Glyph::Download
                label="Download the log"
                small=true
                disabled=Signal::derive(move || feed.read().is_none())
                on:click=download
            />
            <a
                node_ref=link
                hidden
                download=move || name.get().map(|name| format!("{name}.log"))
            ></a>
        </div>
    }
}
