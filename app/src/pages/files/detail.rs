//! One file: its first rows, and what reads it.

use headrace_api::{
    Env, Problem,
    access::Activity,
    upload::{DeleteFile, ListFileDependents, SavedFile},
    words::size,
    workspace::Dependent,
};
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use percent_encoding::percent_decode_str;

use super::{preview::FilePreview, use_files};
use crate::{
    client::{Loader, use_action, use_load},
    ui::{
        Button, Card, ConfirmDialog, Dependents, Glyph, LinkButton, Live, Loaded, ProblemBox,
        RelativeTime, toast, use_go, use_workspace,
    },
};

pub(super) fn use_dependents(file: String) -> Loader<Vec<Dependent>> {
    let workspace = use_workspace();
    let request = ListFileDependents { workspace: workspace.name(), env: workspace.env(), file };
    use_load(move || request.clone())
}

#[component]
pub fn FilePage() -> impl IntoView {
    let (workspace, path) = (use_workspace(), use_location().pathname);
    // The router's parameters are decoded twice, which would change a name such as `a%20b.csv`.
    let name = Memo::new(move |last: Option<&String>| match path.read().split('/').nth(5) {
        Some(segment) => percent_decode_str(segment).decode_utf8_lossy().into_owned(),
        None => last.cloned().unwrap_or_default(),
    });
    let show = move |files: Signal<Vec<SavedFile>>| {
        let file =
            Memo::new(move |_| files.get().into_iter().find(|file| file.name == *name.read()));
        move || match file.get() {
            Some(file) => untrack(|| view! { <FileView file /> }.into_any()),
            None => {
                let what = format!("file in {} named", workspace.env().label());
                view! {
                    <ProblemBox problem=Some(Problem::not_found(&what, name.get())) />
                    <div>
                        <LinkButton href=workspace.href("files")>"See all files"</LinkButton>
                    </div>
                }
                .into_any()
            }
        }
    };
    view! {
        <div class="page">
            <Live of=use_files() children=show />
        </div>
    }
    .into_any()
}

#[component]
fn FileView(file: SavedFile) -> impl IntoView {
    let (workspace, go) = (use_workspace(), use_go());
    let SavedFile { name, bytes, saved_by, saved_at } = file;
    let dependents = use_dependents(name.clone());
    let name = StoredValue::new(name);
    let deleting = RwSignal::new(false);
    view! {
        <header class="page-header">
            <div>
                <h1>{name.get_value()}</h1>
                <p>
                    {format!("{} · uploaded by {saved_by} ", size(bytes))}
                    <RelativeTime at=saved_at />
                </p>
            </div>
            <Button
                icon=Glyph::Trash
                needs=workspace.permission(Activity::WriteData)
                on:click=move |_| deleting.set(true)
            >
                "Delete"
            </Button>
        </header>
        <FilePreview name=name.get_value() />
        <Card title="Used by">
            <div class="used-by">
                <Loaded of=dependents let:list>
                    <Dependents list />
                </Loaded>
            </div>
        </Card>
        <Show when=move || deleting.get()>
            <DeleteDialog
                name=name.get_value()
                on_deleted=move || go.run(workspace.href("files"))
                on_close=move || deleting.set(false)
            />
        </Show>
    }
}

#[component]
pub(super) fn DeleteDialog(
    name: String,
    #[prop(into)] on_deleted: Callback<()>,
    #[prop(into)] on_close: Callback<()>,
) -> impl IntoView {
    let workspace = use_workspace();
    let env = workspace.env();
    let request = DeleteFile { workspace: workspace.name(), env, file: name.clone() };
    let done = format!("Deleted `{name}`.");
    let delete = use_action::<DeleteFile>(move |_| {
        toast(done.clone());
        on_deleted.run(());
    });
    view! {
        <ConfirmDialog
            title=format!("Delete {name}?")
            action=format!("Delete from {}", env.label())
            dependents=use_dependents(name.clone())
            type_name=(env == Env::Prod).then_some(name)
            busy=delete.pending()
            problem=delete.problem()
            on_confirm=move || delete.send(request.clone())
            on_close
        >
            "The file is deleted for good. Rows that were loaded from it stay in their tables."
        </ConfirmDialog>
    }
}
