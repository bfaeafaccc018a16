//! The workbench: tabs of SQL with their results, beside tables, saved queries and history.

mod export;
mod history;
mod pane;
mod parameters;
mod results;
mod running;
mod saved;
mod side;
mod tab_bar;
mod tables;
mod tabs;

use headrace_api::{
    Env, Problem,
    access::{Activity, Permission},
    endpoint::path_segment,
};
use history::History;
use leptos::{ev, prelude::*};
use pane::Pane;
pub use results::Results;
use saved::{Library, SavedDialogs, SavedTree};
use tab_bar::TabBar;
use tables::TableList;
use tabs::{Draft, Tabs, use_tabs};

use crate::{
    editor::{CodeText, Vocabulary, use_tables, use_vocabulary},
    pages::access::RequestButton,
    ui::{
        Empty, Glyph, Icon, IconButton, LinkButton, ProblemBox, Tabs as Sections, Variant,
        WorkspaceContext, use_url_state, use_workspace,
    },
};

/// The query page, with `sql` in a tab.
pub fn query_href(workspace: WorkspaceContext, sql: &str) -> String {
    workspace.href(&format!("query?sql={}", path_segment(sql)))
}

#[component]
pub fn QueryPage() -> impl IntoView {
    let workspace = use_workspace();
    match workspace.check(workspace.permission(Activity::ReadGranted)) {
        Ok(()) => view! { <Workbench /> }.into_any(),
        Err(problem) => view! { <Refused problem /> }.into_any(),
    }
}

/// Says which role is missing, and leads to the environment that the user may query.
#[component]
fn Refused(problem: Problem) -> impl IntoView {
    let workspace = use_workspace();
    let open = Env::ALL.iter().find(|env| workspace.may(Activity::ReadGranted.permission(**env)));
    let description = match (open, problem.fix) {
        (None, Some(fix)) => format!("{} {fix}", problem.message),
        _ => problem.message,
    };
    let link = open.map(|&env| {
        view! {
            <LinkButton href=workspace.href_in(env, "query") variant=Variant::Primary>
                {format!("Query {}", env.label())}
            </LinkButton>
        }
    });
    view! {
        <h1 class="visually-hidden">"Query"</h1>
        <Empty
            icon=Glyph::Lock
            title=format!("You can't query {}", workspace.env().label())
            description
        >
            {link}
            {(workspace.env() == Env::Prod).then(|| view! { <RequestButton /> })}
        </Empty>
    }
}

/// What the parts of the page share.
#[derive(Clone, Copy)]
struct Bench {
    tabs: Tabs,
    library: Library,
    vocabulary: Memo<Vocabulary>,
    /// The active tab's.
    editor: StoredValue<Option<CodeText>>,
    /// Notified when a query starts or ends.
    activity: Trigger,
    results_height: RwSignal<Option<i32>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Tables,
    Saved,
    History,
}

#[component]
fn Workbench() -> impl IntoView {
    let (tabs, pairs, activity) = (use_tabs(), use_tables(), Trigger::new());
    let bench = Bench {
        tabs,
        library: Library::new(tabs),
        vocabulary: use_vocabulary(pairs, activity),
        editor: StoredValue::new(None),
        activity,
        results_height: RwSignal::new(None),
    };
    follow_links(tabs);
    Effect::new(move || {
        let keys = window_event_listener(ev::keydown, move |event| {
            if (event.ctrl_key() || event.meta_key()) && event.key() == "s" {
                event.prevent_default();
                tabs.active().into_iter().for_each(|tab| bench.library.save(tab));
            }
        });
        on_cleanup(move || keys.remove());
    });

    // In a narrow window the side panel is a drawer, which closes once it has opened a tab.
    let is_drawer_open = RwSignal::new(false);
    let active = Memo::new(move |_| tabs.active());
    Effect::new(move || {
        _ = active.get();
        is_drawer_open.set(false);
        bench.library.problem.set(None);
    });
    let section = RwSignal::new(Section::Tables);
    let sections =
        [(Section::Tables, "Tables"), (Section::Saved, "Saved"), (Section::History, "History")];
    let mut sections = sections.map(|(section, label)| (section, label.to_owned())).to_vec();
    // A grant alone doesn't open the saved queries.
    let may_save = use_workspace().may(Permission::Query);
    sections.retain(|(section, _)| may_save || *section != Section::Saved);
    let content = move || match section.get() {
        Section::Tables => view! { <TableList loader=pairs bench /> }.into_any(),
        Section::Saved => view! { <SavedTree library=bench.library /> }.into_any(),
        Section::History => view! { <History bench /> }.into_any(),
    };
    let by_key = StoredValue::new(None);
    view! {
        <div class="query-page" class:drawer-open=is_drawer_open>
            <h1 class="visually-hidden">"Query"</h1>
            <aside class="query-side" aria-label="Browse">
                <Sections label="What to browse" value=section options=sections />
                {content}
            </aside>
            <div class="query-main">
                <div class="query-top">
                    <IconButton
                        icon=Glyph::Sidebar
                        label="Tables, saved queries and history"
                        small=true
                        attr:data-drawer=""
                        attr:aria-expanded=move || is_drawer_open.get().to_string()
                        on:click=move |_| is_drawer_open.set(!is_drawer_open.get())
                    />
                    <TabBar tabs by_key />
                </div>
                <ProblemBox problem=bench.library.problem />
                <Show when=move || tabs.is_refused()>
                    <div class="notice" data-tone="warn">
                        <Icon glyph=Glyph::Warning />
                        <p>"This browser has no room to keep the tab. Save it before you leave."</p>
                    </div>
                </Show>
                <For each=move || active.get() key=|id| *id let:id>
                    <Pane bench id autofocus=by_key.get_value() != Some(id) />
                </For>
            </div>
            <SavedDialogs library=bench.library />
        </div>
    }
    .into_any()
}

/// Opens the URL's `sql` in a tab, and takes it out so that a reload doesn't do so again.
fn follow_links(tabs: Tabs) {
    let url = use_url_state();
    let link = url.value::<String>("sql");
    let is_ready = Memo::new(move |_| tabs.active().is_some());
    Effect::new(move || {
        let Some(text) = link.get().filter(|_| is_ready.get()) else { return };
        match tabs.find(|draft| draft.text == text) {
            Some(tab) => tabs.activate(tab),
            None => tabs.open(Draft { text, ..Draft::default() }),
        }
        url.replace([("sql", None)]);
    });
}
