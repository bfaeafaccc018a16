//! The canvas as Studio uses it.

use std::collections::HashSet;

use headrace_api::{
    Env,
    access::{Activity, Permission},
    words::count,
    workflow::{Node, NodeKind},
};
use leptos::prelude::*;

use super::{
    dialogs::Prompt,
    draft::Way,
    edit::{Edit, copies},
    notices::Findings,
    workbench::Bench,
};
use crate::{
    graph::{Canvas, Intent, Sketch, automatic_places},
    ui::{Button, Empty, Glyph, IconButton, MenuItem, toast},
};

/// Which nodes a run takes, seen from one of them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    This,
    To,
    From,
}

impl Bench {
    fn act(self, intent: Intent) {
        let ask = |prompt| self.prompt.set(Some(prompt));
        match intent {
            Intent::Select(node) => self.select(node),
            Intent::Open(node) => self.open(node),
            Intent::Add(sketch) => ask(Prompt::AddNode(sketch)),
            Intent::Rename(node) => ask(Prompt::RenameNode(node)),
            Intent::ConnectFrom(node) => ask(Prompt::Connect(node)),
            Intent::Duplicate(names) => self.paste(self.nodes_named(&names)),
            Intent::Delete(names) => self.delete(names),
            // The other cards stay where they are, and no longer arrange themselves.
            Intent::Move(moves) => {
                let pins = automatic_places(&self.cards.read_untracked());
                self.edit(Edit::Move([pins, moves].concat()));
            }
            Intent::Connect(edge) => self.edit(Edit::Connect(edge)),
            Intent::Disconnect(edge) => self.edit(Edit::Disconnect(edge)),
            Intent::Tidy => self.edit(Edit::Tidy),
        }
    }

    pub fn nodes_named(self, names: &[String]) -> Vec<Node> {
        let names: HashSet<_> = names.iter().collect();
        let content = self.draft.content.read_untracked();
        content.nodes.iter().filter(|node| names.contains(&node.name)).cloned().collect()
    }

    /// Adds copies, and selects them.
    pub fn paste(self, nodes: Vec<Node>) {
        let nodes = copies(nodes, &self.draft.content.read_untracked().nodes);
        let mut names: Vec<_> = nodes.iter().map(|node| node.name.clone()).collect();
        self.edit(Edit::Add { nodes, pins: Vec::new() });
        if self.refusal.read_untracked().is_none() {
            self.select(if names.len() == 1 { names.pop() } else { None });
            self.group.set(names.into_iter().collect());
        }
    }

    pub fn delete(self, names: Vec<String>) {
        let what = match names.as_slice() {
            [only] => format!("`{only}`"),
            all => count(all.len() as u64, "node"),
        };
        self.edit(Edit::Remove(names));
        self.group.write().clear();
        self.select(None);
        toast(format!("Deleted {what}. Undo takes that back."));
    }

    pub fn travel(self, way: Way) {
        self.refusal.set(self.draft.travel(way).err());
    }

    pub fn start_at(self, node: String, reach: Reach) {
        match reach {
            Reach::This => self.start(vec![node]),
            Reach::To => self.start_to(node),
            Reach::From => self.start_from(node),
        }
    }
}

#[component]
pub fn Board(bench: Bench) -> impl IntoView {
    let menu = Callback::new(move |node| view! { <NodeMenu bench node /> }.into_any());
    let is_empty = Memo::new(move |_| bench.draft.content.read().nodes.is_empty());
    view! {
        <div class="board">
            <Canvas
                cards=bench.cards
                selected=bench.selected
                group=bench.group
                editable=bench.editable
                on_intent=move |intent| bench.act(intent)
                menu
                tools=move || (bench.workspace.env() == Env::Dev).then(|| view! { <Tools bench /> })
            />
            <Show when=move || is_empty.get()>
                <Empty
                    icon=Glyph::Start
                    title="No nodes yet"
                    description="Start with a zero-load node, then add the syncs and the SQL that run after it."
                />
            </Show>
            <Findings bench />
        </div>
    }
    .into_any()
}

#[component]
fn Tools(bench: Bench) -> impl IntoView {
    let needs = Permission::Develop;
    let step = move |way, icon: Glyph, label: &'static str| {
        let disabled = Signal::derive(move || !bench.draft.can(way));
        view! { <IconButton icon label small=true needs disabled on:click=move |_| bench.travel(way) /> }
    };
    let add = move |_| {
        bench.act(Intent::Add(Sketch { after: bench.selected.get(), ..Sketch::default() }));
    };
    view! {
        {step(Way::Undo, Glyph::Undo, "Undo")}
        {step(Way::Redo, Glyph::Redo, "Redo")}
        <Button icon=Glyph::Plus small=true needs on:click=add>
            "Add node"
        </Button>
    }
}

#[component]
fn NodeMenu(bench: Bench, node: String) -> impl IntoView {
    let kind = untrack(|| bench.draft.node(&node)).map(|node| node.task.kind());
    let (node, in_dev) = (StoredValue::new(node), bench.workspace.env() == Env::Dev);
    let open = match kind {
        Some(NodeKind::Sync | NodeKind::DatabaseSync) => Some((Glyph::Settings, "Configure")),
        Some(NodeKind::Sql) => Some((Glyph::Code, "Open SQL")),
        Some(NodeKind::Shell | NodeKind::Python) => Some((Glyph::Code, "Open script")),
        Some(NodeKind::ZeroLoad) | None => None,
    };
    let open = open.map(|(icon, label)| {
        view! {
            <MenuItem icon on:click=move |_| bench.open(node.get_value())>
                {label}
            </MenuItem>
        }
    });
    let run = move |(reach, icon, label): (Reach, Glyph, &'static str)| {
        let start = move |_| match in_dev {
            true => bench.start_at(node.get_value(), reach),
            false => bench.prompt.set(Some(Prompt::RunInProduction(node.get_value(), reach))),
        };
        let needs = bench.workspace.permission(Activity::Operate);
        view! {
            <MenuItem icon needs on:click=start>
                {label}
            </MenuItem>
        }
    };
    let runs = [
        (Reach::This, Glyph::Play, "Run this"),
        (Reach::To, Glyph::RunTo, "Run to here"),
        (Reach::From, Glyph::RunFrom, "Run from here"),
    ];
    // The menu of one of several selected nodes speaks for them all.
    let these = move || match bench.selection() {
        all if all.contains(&node.read_value()) => all,
        _ => vec![node.get_value()],
    };
    let change =
        move |icon: Glyph, label: &'static str, intent: fn(String, Vec<String>) -> Intent| {
            let act = move |_| bench.act(intent(node.get_value(), these()));
            let (danger, needs) = (icon == Glyph::Trash, Permission::Develop);
            view! {
                <MenuItem icon danger needs on:click=act>
                    {label}
                </MenuItem>
            }
        };
    let changes = in_dev.then(|| {
        view! {
            <hr />
            {change(Glyph::Link, "Connect to…", |node, _| Intent::ConnectFrom(node))}
            {change(Glyph::Edit, "Rename", |node, _| Intent::Rename(node))}
            {change(Glyph::Copy, "Duplicate", |_, all| Intent::Duplicate(all))}
            {change(Glyph::Trash, "Delete", |_, all| Intent::Delete(all))}
        }
    });
    let has_not_run = Signal::derive(move || bench.node_run(&node.read_value()).is_none());
    view! {
        {open}
        {runs.into_iter().map(run).collect_view()}
        <MenuItem
            icon=Glyph::Log
            disabled=has_not_run
            on:click=move |_| bench.show_log(node.get_value())
        >
            "View log"
        </MenuItem>
        {changes}
    }
}
