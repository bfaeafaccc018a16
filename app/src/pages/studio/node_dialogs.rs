//! The small dialogs that add, rename, connect and run nodes.

use headrace_api::workflow::{Node, NodeKind, Task};
use leptos::prelude::*;

use super::{board::Reach, dialogs::NameDialog, edit::Edit, workbench::Bench};
use crate::{
    graph::{Edge, Sketch, automatic_places, kind_label},
    ui::{Button, Dialog, DialogActions, Field, Form, Prose, Segmented, Select, Variant},
};

#[component]
pub fn AddNodeDialog(bench: Bench, sketch: Sketch, on_close: Callback<()>) -> impl IntoView {
    let nodes = bench.draft.content.get_untracked().nodes;
    let usual = if nodes.is_empty() { NodeKind::ZeroLoad } else { NodeKind::Sql };
    let kind = RwSignal::new(sketch.kind.unwrap_or(usual));
    let kinds: Vec<_> =
        NodeKind::ALL.iter().map(|&kind| (kind, kind_label(kind).to_owned())).collect();
    let help = Signal::derive(move || {
        String::from(match kind.get() {
            NodeKind::ZeroLoad => "Succeeds at once. It gives the workflow one place to start.",
            NodeKind::Sync => "Copies rows between databases, files and the warehouse.",
            NodeKind::DatabaseSync => "Copies many tables of a database, or merges its shards.",
            NodeKind::Sql => {
                "Runs a script in the warehouse, after the nodes whose tables it reads."
            }
            NodeKind::Shell => "Runs a Bash script on a worker that allows scripts.",
            NodeKind::Python => "Runs a Python program on a worker that allows scripts.",
        })
    });
    let (after, position) = (RwSignal::new(sketch.after), sketch.at);
    let parents = nodes.into_iter().map(|node| (Some(node.name.clone()), node.name));
    let parents: Vec<_> = [(None, "Nothing".into())].into_iter().chain(parents).collect();
    let problem = RwSignal::new(None);
    let on_submit = move |name: String| {
        let task = match kind.get() {
            NodeKind::ZeroLoad => Task::ZeroLoad,
            NodeKind::Sync => Task::Sync { job: Box::default() },
            NodeKind::DatabaseSync => Task::DatabaseSync { sync: Box::default() },
            NodeKind::Sql => Task::Sql { code: String::new() },
            NodeKind::Shell => Task::Shell { code: String::new() },
            NodeKind::Python => Task::Python { code: String::new() },
        };
        let node = Node { position, ..Node::new(&name, task, Vec::from_iter(after.get())) };
        let pins = position.map(|_| automatic_places(&bench.cards.read())).unwrap_or_default();
        match bench.try_edit(Edit::Add { nodes: vec![node], pins }) {
            Ok(()) => {
                on_close.run(());
                bench.select(Some(name));
            }
            Err(refusal) => problem.set(Some(refusal)),
        }
    };
    view! {
        <NameDialog title="Add node" action="Add" problem on_submit on_close>
            <Field label="Kind" help>
                <div class="node-kinds">
                    <Segmented label="Kind" value=kind options=kinds />
                </div>
            </Field>
            <Field label="Runs after">
                <Select value=after options=parents />
            </Field>
        </NameDialog>
    }
}

#[component]
pub fn RenameNodeDialog(bench: Bench, node: String, on_close: Callback<()>) -> impl IntoView {
    let (initial, problem) = (node.clone(), RwSignal::new(None));
    let on_submit = move |name: String| match bench.rename_node(node.clone(), name) {
        Ok(()) => on_close.run(()),
        Err(refusal) => problem.set(Some(refusal)),
    };
    view! { <NameDialog title="Rename node" action="Rename" initial problem on_submit on_close /> }
}

#[component]
pub fn ConnectDialog(bench: Bench, node: String, on_close: Callback<()>) -> impl IntoView {
    let others = bench.draft.content.get_untracked().nodes.into_iter();
    let others = others.filter(|other| other.name != node && !other.after.contains(&node));
    let options: Vec<_> = others.map(|other| (other.name.clone(), other.name)).collect();
    let child = RwSignal::new(options.first().map(|first| first.0.clone()).unwrap_or_default());
    let (title, disabled, problem) =
        (format!("Connect {node}"), options.is_empty(), RwSignal::new(None));
    let on_submit =
        move || match bench.try_edit(Edit::Connect(Edge { from: node.clone(), to: child.get() })) {
            Ok(()) => on_close.run(()),
            Err(refusal) => problem.set(Some(refusal)),
        };
    view! {
        <Dialog title on_close>
            <Form on_submit problem>
                <Field label="Node that runs after it">
                    <Select value=child options disabled attr:autofocus=true />
                </Field>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true disabled>
                        "Connect"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
}

#[component]
pub fn RunDialog(
    bench: Bench,
    node: String,
    reach: Reach,
    on_close: Callback<()>,
) -> impl IntoView {
    let others = match reach {
        Reach::This => "",
        Reach::To => " and all that it waits for in this workflow",
        Reach::From => " and all that waits for it in this workflow",
    };
    let text = format!(
        "This runs `{node}`{others} for the business date {}, on production's tables.",
        bench.bizdate.get_untracked()
    );
    let start = move |_| {
        bench.start_at(node.clone(), reach);
        on_close.run(());
    };
    view! {
        <Dialog title="Run in production?" on_close>
            <p>
                <Prose text />
            </p>
            <DialogActions>
                <Button variant=Variant::Primary on:click=start>
                    "Run in production"
                </Button>
            </DialogActions>
        </Dialog>
    }
}
