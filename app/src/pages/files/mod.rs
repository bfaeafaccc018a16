//! The files that an environment keeps for its syncs to read.

mod detail;
mod preview;
mod queue;
mod upload;

pub use detail::FilePage;
use headrace_api::{
    access::Activity,
    upload::{ListFiles, SavedFile},
    words::{count, size},
};
use leptos::prelude::*;
pub use upload::FileUpload;

use self::detail::DeleteDialog;
use crate::{
    client::{Loader, use_load},
    ui::{
        Bound, Button, Empty, Glyph, Icon, IconButton, Live, PageHeader, Pager, Paging,
        RelativeTime, TextInput, toast, use_url_state, use_workspace,
    },
};

fn use_files() -> Loader<Vec<SavedFile>> {
    let workspace = use_workspace();
    use_load(move || ListFiles { workspace: workspace.name(), env: workspace.env() })
}

#[component]
pub fn FilesPage() -> impl IntoView {
    let (env, files) = (use_workspace().env(), use_files());
    let on_saved = move |file: SavedFile| {
        toast(format!("Uploaded `{}`.", file.name));
        files.refetch();
    };
    let deleting = RwSignal::new(None);
    let dialog = move |name| {
        let on_deleted = move || {
            deleting.set(None);
            files.refetch();
        };
        view! { <DeleteDialog name on_deleted on_close=move || deleting.set(None) /> }
    };
    view! {
        <div class="page">
            <PageHeader
                title="Files"
                description=format!("Uploads that syncs in {} read by name.", env.label())
            />
            <FileUpload on_saved />
            <Live of=files let:files>
                <FileList files deleting />
            </Live>
            {move || deleting.get().map(dialog)}
        </div>
    }
    .into_any()
}

#[component]
fn FileList(files: Signal<Vec<SavedFile>>, deleting: RwSignal<Option<String>>) -> impl IntoView {
    let (workspace, url) = (use_workspace(), use_url_state());
    let search = RwSignal::new(url.value::<String>("q").get_untracked().unwrap_or_default());
    let search = Bound::new(
        move || search.get(),
        move |text: String| {
            url.replace([("q", Some(text.clone()).filter(|text| !text.is_empty()))]);
            search.set(text);
        },
    );
    let found = Memo::new(move |_| {
        let search = search.get().trim().to_lowercase();
        let matches = |file: &SavedFile| file.name.to_lowercase().contains(&search);
        files.get().into_iter().filter(matches).collect::<Vec<_>>()
    });
    let paging = Paging::new(move || found.read().len());
    let total = move || {
        let found = found.read();
        let bytes = found.iter().map(|file| file.bytes).sum();
        format!("{} · {}", count(found.len() as u64, "file"), size(bytes))
    };
    let row = move |SavedFile { name, bytes, saved_by, saved_at }| {
        let (href, label, own) =
            (workspace.href_to("files", &name), format!("Delete {name}"), name.clone());
        // The router would take an escaped `%` for the start of an escape.
        let rel = name.contains('%').then_some("external");
        view! {
            <tr>
                <td>
                    <div class="file-name">
                        <Icon glyph=Glyph::File />
                        <a class="row-link" href=href rel=rel>
                            {name}
                        </a>
                    </div>
                </td>
                <td class="number">{size(bytes)}</td>
                <td class="muted wide-only">
                    <RelativeTime at=saved_at />
                    {format!(" by {saved_by}")}
                </td>
                <td class="actions">
                    <IconButton
                        icon=Glyph::Trash
                        label
                        small=true
                        needs=workspace.permission(Activity::WriteData)
                        on:click=move |_| deleting.set(Some(own.clone()))
                    />
                </td>
            </tr>
        }
    };
    let has_files = Memo::new(move |_| !files.read().is_empty());
    let body = move || match found.read().get(paging.shown()).unwrap_or_default() {
        _ if !has_files.get() => view! {
            <Empty
                icon=Glyph::File
                title=format!("No files in {} yet", workspace.env().label())
                description="Upload one, then choose it as a sync node's source in Studio."
            />
        }
        .into_any(),
        [] => view! {
            <Empty icon=Glyph::Search title="No files match">
                <Button on:click=move |_| search.set(String::new())>"Clear the search"</Button>
            </Empty>
        }
        .into_any(),
        shown => view! {
            <table class="list" aria-label="Files">
                <thead>
                    <tr>
                        <th>"Name"</th>
                        <th class="number">"Size"</th>
                        <th class="wide-only">"Uploaded"</th>
                        <th>
                            <span class="visually-hidden">"Actions"</span>
                        </th>
                    </tr>
                </thead>
                <tbody>{shown.iter().cloned().map(row).collect_view()}</tbody>
            </table>
        }
        .into_any(),
    };
    view! {
        <div class="card files">
            <header hidden=move || !has_files.get()>
                <TextInput
                    value=search
                    kind="search"
                    placeholder="Search"
                    attr:aria-label="Search files"
                />
                <span class="muted number">{total}</span>
                <Pager paging />
            </header>
            {body}
        </div>
    }
}
