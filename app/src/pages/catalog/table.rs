//! One table's page.

use headrace_api::{
    Env,
    access::{Activity, Permission},
    table::{GetTable, TableDefinition, TablePair},
};
use leptos::prelude::*;

use super::{
    captured,
    commit::{CommitToDevelopment, CommitToProduction},
    cursors::Cursors,
    definition::{ColumnList, Facts},
    drop::DropDialog,
    editing::Editing,
    form::TableForm,
    tabs::{Subject, Tab, first_rows_sql},
};
use crate::{
    client::{Loader, refuse_page, use_load},
    pages::{access::Policies, query::query_href},
    ui::{
        Bound, Glyph, Icon, LinkButton, Live, Menu, MenuItem, PageHeader, Tabs, Variant, use_go,
        use_param, use_url_state, use_workspace,
    },
};

#[component]
pub fn TablePage() -> impl IntoView {
    let (workspace, name) = (use_workspace(), use_param("table"));
    let page = move |table: String| {
        let loader =
            use_load(move || GetTable { workspace: workspace.name(), table: table.clone() });
        if let Some(problem) = loader.problem() {
            refuse_page(problem.kind);
        }
        view! {
            <Live of=loader let:pair>
                <TableView loader pair />
            </Live>
        }
    };
    let content = move || {
        let table = name.get();
        untrack(|| page(table))
    };
    view! { <div class="page">{content}</div> }
}

/// What the editor starts from: development's definition, or else production's.
fn editable(pair: &TablePair) -> Option<TableDefinition> {
    Some(pair.dev.as_ref().or(pair.prod.as_ref())?.definition.clone())
}

fn is_view(pair: &TablePair) -> bool {
    pair.dev.as_ref().or(pair.prod.as_ref()).is_some_and(|table| table.definition.view.is_some())
}

#[component]
fn TableView(loader: Loader<TablePair>, pair: Signal<TablePair>) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let committed = Memo::new(move |_| editable(&pair.read()));
    let here = Memo::new(move |_| pair.read().in_env(env).cloned());
    let is_ours = pair.with_untracked(|pair| !is_view(pair) && captured::of(pair, env).is_none());
    let may_edit = env == Env::Dev && workspace.may(Permission::Develop) && is_ours;
    let editing = Editing::new(committed.get_untracked());

    let tabs = Memo::new(move |_| Tab::all_of(&pair.read(), env));
    let url = use_url_state();
    let in_url = url.value::<String>("tab");
    let tab = Memo::new(move |_| {
        let wanted = in_url.get().unwrap_or_default();
        let found = tabs.get().into_iter().find(|tab| tab.label().eq_ignore_ascii_case(&wanted));
        found.unwrap_or(Tab::Columns)
    });
    let choose = move |tab: Tab| {
        url.replace([("tab", (tab != Tab::Columns).then(|| tab.label().to_lowercase()))])
    };
    Effect::new(move || {
        if editing.problem.read().is_some() && tab.get_untracked() != Tab::Columns {
            choose(Tab::Columns);
        }
    });
    let options = Signal::derive(move || {
        tabs.get().into_iter().map(|tab| (tab, tab.label().into())).collect()
    });
    let (subject, policies) = (Subject::new(loader, pair, tab), Policies::provide(pair));
    let panel = move || match tab.get() {
        Tab::Columns if may_edit => {
            (policies.editor_note(), view! { <TableForm editing committed /> }).into_any()
        }
        Tab::Columns => {
            let TablePair { dev, prod, .. } = pair.get();
            here.get().or(dev).or(prod).map(|table| view! { <ColumnList table /> }).into_any()
        }
        tab if tab.reads_data() && policies.is_closed.get() => policies.refusal(),
        tab => {
            pair.track();
            untrack(|| subject.show(tab, here.get()))
        }
    };
    let facts = move || {
        let pair = pair.get();
        let origin = captured::origin(&pair);
        match pair.in_env(env).cloned() {
            Some(table) => {
                let name = table.definition.name.clone();
                let cursors = is_ours.then(|| view! { <Cursors table=name /> });
                (origin, view! { <Facts pair table /> }, cursors).into_any()
            }
            None => origin.unwrap_or_else(|| view! { <Elsewhere env /> }.into_any()),
        }
    };
    let comment = Signal::derive(move || {
        here.get().map(|table| table.definition.comment).filter(|text| !text.is_empty())
    });
    view! {
        <PageHeader title=pair.read_untracked().name.clone() description=comment>
            {policies.badge()}
            <Actions loader pair editing />
        </PageHeader>
        {facts}
        <Tabs label="Parts of the table" value=Bound::new(move || tab.get(), choose) options />
        <div class="table-panel" role="tabpanel" aria-label=move || tab.get().label()>
            {panel}
        </div>
    }
    .into_any()
}

/// Stands in for the figures of a table that only the other environment has.
#[component]
fn Elsewhere(env: Env) -> impl IntoView {
    let text = match env {
        Env::Dev => {
            "Only production has this table. Commit its definition to development to work on it."
        }
        Env::Prod => "Production doesn't have this table yet. This is development's definition.",
    };
    view! {
        <div class="notice" data-tone="accent">
            <Icon glyph=Glyph::Info />
            <p>{text}</p>
        </div>
    }
}

#[component]
fn Actions(loader: Loader<TablePair>, pair: Signal<TablePair>, editing: Editing) -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let env = workspace.env();
    let name = pair.read_untracked().name.clone();
    let is_view = is_view(&pair.read_untracked());
    let is_absent = Memo::new(move |_| pair.read().in_env(env).is_none());
    let query = move || {
        let href =
            query_href(workspace, &first_rows_sql(&pair.read().in_env(env)?.definition, &[]));
        let needs = workspace.permission(Activity::ReadGranted);
        Some(view! {
            <LinkButton href icon=Glyph::Query needs>
                {if is_view { "Query this view" } else { "Query this table" }}
            </LinkButton>
        })
    };
    let capture = captured::of(&pair.read_untracked(), env).cloned();
    let edit = match env {
        _ if capture.is_some() => ().into_any(),
        Env::Dev if is_view => {
            let href = Signal::derive(move || {
                let ddl = editable(&pair.read()).unwrap_or_default().to_ddl();
                query_href(workspace, &ddl.replacen("CREATE VIEW", "CREATE OR REPLACE VIEW", 1))
            });
            view! {
                <LinkButton
                    href
                    variant=Variant::Primary
                    icon=Glyph::Edit
                    needs=Permission::Develop
                >
                    "Edit as SQL"
                </LinkButton>
            }
            .into_any()
        }
        Env::Dev => {
            let on_committed = Callback::new(move |pair: TablePair| {
                editing.reset(editable(&pair));
                loader.set(pair);
            });
            let disabled = Signal::derive(move || !editing.is_edited.get() && !is_absent.get());
            view! { <CommitToDevelopment editing disabled on_committed /> }.into_any()
        }
        Env::Prod => view! {
            <LinkButton
                href=workspace.href_in(Env::Dev, &format!("catalog/{name}"))
                variant=Variant::Primary
                icon=Glyph::Edit
                needs=Permission::Develop
            >
                "Edit in development"
            </LinkButton>
        }
        .into_any(),
    };
    let is_plain = Env::ALL.iter().all(|&env| captured::of(&pair.read_untracked(), env).is_none());
    let promote = is_plain.then(|| {
        view! {
            <CommitToProduction
                pair
                is_edited=editing.is_edited.into()
                on_committed=Callback::new(move |pair| loader.set(pair))
            />
        }
    });
    let is_fed = capture.as_ref().is_some_and(captured::is_fed);
    let dropping = RwSignal::new(false);
    let on_dropped = move || {
        editing.store.forget();
        go.run(workspace.href("catalog"));
    };
    view! {
        {query}
        {edit}
        {promote}
        <Menu label="More actions" class="button square">
            <MenuItem
                icon=Glyph::Trash
                danger=true
                disabled=Signal::derive(move || is_fed || is_absent.get())
                needs=workspace.permission(Activity::ChangeTables)
                on:click=move |_| dropping.set(true)
            >
                {format!("Drop from {}…", env.label())}
            </MenuItem>
        </Menu>
        <Show when=move || dropping.get()>
            <DropDialog name=name.clone() on_dropped on_close=move || dropping.set(false) />
        </Show>
    }
    .into_any()
}
