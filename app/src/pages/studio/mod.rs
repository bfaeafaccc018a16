//! Studio: where workflows are drawn, configured and run, and where production's are looked at.

mod board;
mod cards;
mod database;
mod dialogs;
mod draft;
mod edit;
mod follow;
mod keys;
mod node_dialogs;
mod notices;
mod panels;
mod properties;
mod script;
mod sql;
mod tabs;
mod toolbar;
mod tree;
mod unapplied;
mod wizard;
mod workbench;

use headrace_api::{
    Env, Problem,
    access::Permission,
    deploy::{GetWorkflowVersion, Version},
    endpoint::path_segment,
    workflow::{Definition, GetWorkflow, ListWorkflows, Node, Workflow, WorkflowSummary},
};
use leptos::prelude::*;

use self::{
    dialogs::NewWorkflowDialog,
    panels::{Divider, Panels},
    tree::Tree,
    workbench::Workbench,
};
pub use self::{
    properties::{CheckedField, optional, text_of, whole_number},
    wizard::{as_names, describe_format},
};
use crate::{
    client::{Loader, use_load_if, use_watch},
    ui::{
        Button, Empty, Glyph, LinkButton, Live, Loaded, ProblemBox, Variant, use_param,
        use_workspace,
    },
};

#[component]
pub fn StudioPage() -> impl IntoView {
    let (workspace, open, panels) = (use_workspace(), use_param("workflow"), Panels::load());
    provide_context(panels);
    let in_dev = workspace.env() == Env::Dev;
    let workflows =
        use_watch(move || Some(ListWorkflows { workspace: workspace.name() }), |_| false);
    let saved = use_load_if(move || {
        let workflow = Some(open.get()).filter(|name| in_dev && !name.is_empty())?;
        Some(GetWorkflow { workspace: workspace.name(), workflow })
    });
    // Absent if there is no such workflow, and else the number of its deployed version.
    let deployed = Memo::new(move |_| {
        let is_open = |listed: &&WorkflowSummary| listed.name == *open.read();
        workflows.with(|all| all.iter().find(is_open).map(|listed| listed.release.deployed))?
    });
    let version = use_load_if(move || {
        let number = Some(deployed.get().filter(|_| !in_dev)??);
        Some(GetWorkflowVersion { workspace: workspace.name(), workflow: open.get(), number })
    });
    let outline = Memo::new(move |_| {
        let list =
            |nodes: &[Node]| nodes.iter().map(|it| (it.name.clone(), it.task.kind())).collect();
        let drafted = saved.with(|workflow| list(&workflow.nodes));
        drafted.or_else(|| version.with(|it| list(&it.definition.nodes))).unwrap_or_default()
    });
    let creating = RwSignal::new(false);
    let blank = move || match (open.get(), in_dev) {
        (name, true) => {
            name.is_empty().then(|| view! { <Welcome workflows creating /> }.into_any())
        }
        (name, false) => match deployed.get() {
            Some(Some(_)) => None,
            None if !name.is_empty() => {
                let problem = workflows.with(|_| Problem::not_found("workflow", name));
                Some(view! { <ProblemBox problem /> }.into_any())
            }
            _ => Some(view! { <NotDeployed name /> }.into_any()),
        },
    };
    view! {
        <div
            class="studio"
            class:open=move || !open.read().is_empty()
            class:folded=panels.tree.folded
            style=move || panels.tree.style()
        >
            <Tree workflows outline open creating />
            <Divider panel=panels.tree label="Width of the tree" grows_by=1 />
            <div class="studio-main">
                {blank} <Live of=saved let:workflow>
                    <Workbench workflow=workflow.get_untracked() saved workflows />
                </Live> <Loaded of=version let:version>
                    <Workbench workflow=as_workflow(open.get(), version) saved workflows />
                </Loaded>
            </div>
            <Show when=move || creating.get()>
                <NewWorkflowDialog on_close=Callback::new(move |()| creating.set(false)) />
            </Show>
        </div>
    }
}

fn as_workflow(name: String, Version { summary, definition }: Version) -> Workflow {
    let Definition { description, settings, nodes } = definition;
    let (updated_by, updated_at) = (summary.committed_by, summary.committed_at);
    Workflow { name, description, settings, nodes, revision: 0, updated_by, updated_at }
}

#[component]
fn Welcome(workflows: Loader<Vec<WorkflowSummary>>, creating: RwSignal<bool>) -> impl IntoView {
    let new_sync = use_workspace().href("new-sync");
    let title = Signal::derive(move || match workflows.with(Vec::is_empty) {
        Some(true) => "No workflows yet".to_owned(),
        _ => "Choose a workflow, or start one".to_owned(),
    });
    view! {
        <div class="studio-blank">
            <Empty
                icon=Glyph::Workflow
                title
                description="A workflow runs its nodes in the order that you draw."
            >
                <Button
                    variant=Variant::Primary
                    icon=Glyph::Plus
                    needs=Permission::Develop
                    on:click=move |_| creating.set(true)
                >
                    "Create workflow"
                </Button>
                <LinkButton href=new_sync icon=Glyph::Sync needs=Permission::Develop>
                    "New sync"
                </LinkButton>
            </Empty>
        </div>
    }
}

/// `name` is that of the workflow in the URL, or empty.
#[component]
fn NotDeployed(name: String) -> impl IntoView {
    let (title, page) = match name.as_str() {
        "" => ("Choose a workflow to see what is deployed".into(), "studio".into()),
        name => (format!("{name} is not deployed"), format!("studio/{}", path_segment(name))),
    };
    let (title, href): (String, _) = (title, use_workspace().href_in(Env::Dev, &page));
    view! {
        <div class="studio-blank">
            <Empty
                icon=Glyph::Lock
                title
                description="Workflows are edited in development, and run on their schedules once they are deployed."
            >
                <LinkButton href variant=Variant::Primary>
                    "Edit in development"
                </LinkButton>
            </Empty>
        </div>
    }
}
