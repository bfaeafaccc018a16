//! One stream, live.

mod actions;
mod charts;
mod deliveries;
mod dialogs;
mod differences;
mod events;
mod headline;
mod phases;
mod tables;

use headrace_api::{
    Env,
    access::{Activity, Permission},
    stream::{DeleteStream, GetStream, Stream, StreamState, StreamStatus},
};
use leptos::prelude::*;

use super::{
    Trouble,
    definition::{rules_view, settings_view},
    edit_href, looks,
    versions::Versions,
};
use crate::{
    client::{Operation, refuse_page, use_action, use_watch},
    ui::{
        Bound, Card, Glyph, LinkButton, Live, PageHeader, Tabs, UrlState, WorkspaceContext, toast,
        use_go, use_param, use_url_state, use_workspace,
    },
};

/// The dialog that is open.
#[derive(Clone, PartialEq)]
enum Ask {
    /// A table, or else all.
    Resync(Option<String>),
    Remove(String),
    /// A version, or else the draft.
    Deploy(Option<u32>),
    Delete,
}

/// What the page's parts share.
#[derive(Clone, Copy)]
struct Page {
    workspace: WorkspaceContext,
    url: UrlState,
    stream: Signal<Stream>,
    /// Absent where it has not been started or deployed.
    status: Memo<Option<StreamStatus>>,
    state: Memo<Option<StreamState>>,
    asking: RwSignal<Option<Ask>>,
    delete: Operation<DeleteStream>,
}

impl Page {
    fn name(self) -> String {
        self.stream.with_untracked(|stream| stream.summary.name.clone())
    }

    /// The workspace, environment and stream that a request names.
    fn address(self) -> (String, Env, String) {
        (self.workspace.name(), self.workspace.env(), self.name())
    }

    fn operate(self) -> Permission {
        self.workspace.permission(Activity::Operate)
    }

    fn ask(self, what: Ask) {
        self.asking.set(Some(what));
    }

    /// A link to a step of the wizard. Production's definition changes only by a deployment.
    fn edit_link(self, step: &str, label: &'static str, icon: Glyph, small: bool) -> AnyView {
        let place = if self.workspace.env() == Env::Dev { "" } else { " in development" };
        let href = edit_href(self.workspace, &self.name(), step);
        view! {
            <LinkButton href icon small needs=Permission::Develop>
                {format!("{label}{place}")}
            </LinkButton>
        }
        .into_any()
    }
}

#[component]
pub fn StreamPage() -> impl IntoView {
    let (workspace, name, go) = (use_workspace(), use_param("stream"), use_go());
    let (env, trouble) = (workspace.env(), expect_context::<Trouble>());
    let request = move || Some(GetStream { workspace: workspace.name(), env, stream: name.get() });
    let loader = use_watch(request, |_| false);
    if let Some(problem) = untrack(|| loader.problem()) {
        refuse_page(problem.kind);
    }
    trouble.follow(move || loader.with(|it| it.summary.clone()).into_iter().collect());
    // Made here, because the watch may take the dialog away before its reply comes.
    let delete = use_action::<DeleteStream>(move |_| {
        toast(format!("Deleted the stream `{}` from {}.", name.get(), env.label()));
        go.run(workspace.href("streams"));
    });
    let content = move |stream: Signal<Stream>| {
        let status = Memo::new(move |_| stream.read().summary.status.clone());
        let state = Memo::new(move |_| status.read().as_ref().map(|it| it.state));
        let (url, asking) = (use_url_state(), RwSignal::new(None));
        body(Page { workspace, url, stream, status, state, asking, delete })
    };
    view! {
        <div class="page stream">
            <Live of=loader children=content />
        </div>
    }
    .into_any()
}

fn body(page: Page) -> AnyView {
    let is_running = Memo::new(move |_| page.state.read().is_some());
    let description = Signal::derive(move || {
        let version = page.status.read().as_ref().and_then(|status| status.version);
        let version = version.map(|number| format!(" · v{number}")).unwrap_or_default();
        looks::origin(&page.stream.read().summary) + &version
    });
    let (buttons, problems) = actions::view(page);
    let watch = move || match is_running.get() {
        true => untrack(|| {
            (headline::view(page), deliveries::view(page), charts::view(page)).into_any()
        }),
        false => untrack(|| actions::not_running(page)),
    };
    view! {
        <PageHeader title=page.name() description>
            <span role="status" aria-label="Stream state">
                {move || looks::badge(looks::state_looks(page.state.get()))}
            </span>
            {buttons}
        </PageHeader>
        {problems}
        {watch}
        {parts(page, is_running)}
        {dialogs::view(page)}
    }
    .into_any()
}

fn parts(page: Page, is_running: Memo<bool>) -> AnyView {
    const TABS: [&str; 4] = ["Tables", "Events", "Definition", "Versions"];
    let tabs = move || if is_running.get() { &TABS[..] } else { &TABS[2..] };
    let in_url = page.url.value::<String>("tab");
    let tab = Memo::new(move |_| {
        let wanted = in_url.get().unwrap_or_default();
        *tabs().iter().find(|tab| tab.eq_ignore_ascii_case(&wanted)).unwrap_or(&tabs()[0])
    });
    let choose = move |tab: &str| page.url.replace([("tab", Some(tab.to_lowercase()))]);
    let options = Signal::derive(move || tabs().iter().map(|&tab| (tab, tab.into())).collect());
    let panel = move || {
        let tab = tab.get();
        untrack(|| match tab {
            "Tables" => tables::view(page),
            "Events" => events::view(page),
            "Definition" => definition(page),
            _ => {
                let summary = Signal::derive(move || page.stream.read().summary.clone());
                let on_deploy = Callback::new(move |number| page.ask(Ask::Deploy(Some(number))));
                view! { <Versions summary on_deploy /> }.into_any()
            }
        })
    };
    view! {
        <div class="stack">
            <Tabs label="Parts of the stream" value=Bound::new(move || tab.get(), choose) options />
            <div class="table-panel" role="tabpanel" aria-label=tab>
                {panel}
            </div>
        </div>
    }
    .into_any()
}

fn definition(page: Page) -> AnyView {
    let definition = Memo::new(move |_| page.stream.read().definition.clone());
    let edit = move |step| move || page.edit_link(step, "Edit", Glyph::Edit, true);
    view! {
        <div class="connections">
            <Card title="Tables and patterns" actions=edit("tables")>
                {move || rules_view(&definition.read())}
            </Card>
            <Card title="Settings" actions=edit("settings")>
                <div class="card-body">{move || settings_view(&definition.read())}</div>
            </Card>
        </div>
    }
    .into_any()
}
