//! The bar above the canvas.

use headrace_api::access::Permission;
use leptos::prelude::*;

use super::{dialogs::Prompt, draft::SaveStatus, workbench::Bench};
use crate::{
    pages::runs::StopButton,
    ui::{Badge, Button, Glyph, Icon, Menu, MenuItem, MenuLink, TextInput, Variant},
};
use headrace_api::endpoint::path_segment;

#[component]
pub fn Toolbar(bench: Bench) -> impl IntoView {
    let ask = move |prompt| bench.prompt.set(Some(prompt));
    let needs = Permission::Develop;
    let status = if bench.editable {
        view! { <SaveStatus draft=bench.draft /> }.into_any()
    } else {
        view! { <Badge>"Read-only"</Badge> }.into_any()
    };
    let runs =
        bench.workspace.href(&format!("runs?workflow={}", path_segment(&bench.name.get_value())));
    let is_empty = Signal::derive(move || bench.draft.content.read().nodes.is_empty());
    view! {
        <header class="studio-bar">
            <div class="studio-title">
                <a
                    class="button ghost square small studio-back"
                    href=bench.workspace.href("studio")
                    aria-label="All workflows"
                >
                    <Icon glyph=Glyph::ChevronLeft />
                </a>
                <h1 class="truncate" title=bench.name.get_value()>
                    {bench.name.get_value()}
                </h1>
                <Menu label="Workflow actions">
                    <MenuItem icon=Glyph::Edit needs on:click=move |_| ask(Prompt::RenameWorkflow)>
                        "Rename"
                    </MenuItem>
                    <MenuLink icon=Glyph::Runs href=runs>
                        "All runs"
                    </MenuLink>
                    <hr />
                    <MenuItem
                        icon=Glyph::Trash
                        danger=true
                        needs
                        on:click=move |_| ask(Prompt::DeleteWorkflow)
                    >
                        "Delete"
                    </MenuItem>
                </Menu>
                {status}
            </div>
            <div class="studio-actions">
                <label class="studio-date">
                    <span>"Business date"</span>
                    <TextInput value=bench.bizdate kind="date" disabled=!bench.editable />
                </label>
                <StopButton run=Signal::derive(move || bench.run.get()) problem=bench.refusal />
                <Button
                    variant=Variant::Primary
                    icon=Glyph::Play
                    needs
                    busy=bench.starting
                    disabled=is_empty
                    on:click=move |_| bench.start(Vec::new())
                >
                    "Run"
                </Button>
            </div>
        </header>
    }
}
