//! The page on which a table is first defined.

use headrace_api::{Env, access::Permission, table::TablePair};
use leptos::prelude::*;

use super::{commit::CommitToDevelopment, editing::Editing, form::TableForm};
use crate::ui::{Empty, Glyph, LinkButton, PageHeader, ProblemBox, Variant, use_go, use_workspace};

#[component]
pub fn NewTablePage() -> impl IntoView {
    let workspace = use_workspace();
    let content = match (workspace.check(Permission::Develop), workspace.env()) {
        (Ok(()), Env::Dev) => view! { <NewTable /> }.into_any(),
        (Ok(()), Env::Prod) => view! {
            <PageHeader title="New table" />
            <Empty
                icon=Glyph::Lock
                title="Tables start in development"
                description="Commit one there, and then to production."
            >
                <LinkButton href=workspace.href_in(Env::Dev, "new-table") variant=Variant::Primary>
                    "New table in development"
                </LinkButton>
            </Empty>
        }
        .into_any(),
        (Err(problem), _) => view! {
            <PageHeader title="New table" />
            <ProblemBox problem=Some(problem) />
        }
        .into_any(),
    };
    view! { <div class="page">{content}</div> }
}

#[component]
fn NewTable() -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let editing = Editing::new(None);
    let on_committed = Callback::new(move |pair: TablePair| {
        editing.reset(None);
        go.run(workspace.href_to("catalog", pair.name));
    });
    view! {
        <PageHeader
            title="New table"
            description="Commit it to development first, and from there to production."
        >
            <CommitToDevelopment editing on_committed />
        </PageHeader>
        <TableForm editing />
    }
}
