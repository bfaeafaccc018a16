//! A node's sections, and the node as they edit it.

use headrace_api::{
    Result,
    schedule::Schedule,
    words::count,
    workflow::{Node, NodeKind, NodeLinks, NodeSettings, Task},
};
use leptos::prelude::*;

use super::{
    arguments::Arguments,
    conduct::Conduct,
    dependencies::Dependencies,
    findings::Findings,
    general::General,
    params::{Parameters, Scope, names_of},
    restorer,
    schedule::{NodeSchedule, cycle_label},
    section::Section,
};
use crate::{
    graph::{kind_glyph, kind_label},
    pages::{
        deployments::VersionsPanel,
        studio::{edit::Edit, workbench::Bench},
    },
    ui::{Bound, Button, Glyph, Icon},
};

#[derive(Clone, Copy)]
pub struct NodeForm {
    pub bench: Bench,
    pub name: StoredValue<String>,
    /// As it last was, once the draft no longer has it.
    pub node: Memo<Node>,
    /// As of the last save.
    pub links: Memo<Option<NodeLinks>>,
}

impl NodeForm {
    pub fn new(bench: Bench, name: String) -> Self {
        let name = StoredValue::new(name);
        let node = Memo::new(move |last: Option<&Node>| {
            let node = bench.draft.node(&name.read_value()).or_else(|| last.cloned());
            node.unwrap_or_else(|| Node::new(name.get_value(), Task::ZeroLoad, Vec::new()))
        });
        let links = Memo::new(move |_| bench.node_links(&name.read_value()));
        Self { bench, name, node, links }
    }

    /// Changes the settings, unless the draft could then not be saved.
    pub(super) fn try_change(self, change: impl FnOnce(&mut NodeSettings)) -> Result<()> {
        let mut settings = self.node.read_untracked().settings.clone();
        change(&mut settings);
        settings.check()?;
        if settings == self.node.read_untracked().settings {
            return Ok(());
        }
        let (node, settings) = (self.name.get_value(), Box::new(settings));
        self.bench.draft.apply(Edit::SetSettings { node, settings })
    }

    /// For a control that has no place of its own for a refusal.
    pub(super) fn change(self, change: impl FnOnce(&mut NodeSettings)) {
        self.bench.refusal.set(self.try_change(change).err());
    }

    pub(super) fn bind<T>(self, part: fn(&mut NodeSettings) -> &mut T) -> Bound<T>
    where
        T: Clone + PartialEq + Send + Sync,
    {
        let value = Memo::new(move |_| part(&mut self.node.read().settings.clone()).clone());
        Bound::new(move || value.get(), move |new| self.change(|settings| *part(settings) = new))
    }

    pub fn group(self) -> Bound<Option<String>> {
        self.bind(|it| &mut it.group)
    }

    /// Its own, or else the one that it follows.
    pub(super) fn schedule(self) -> Option<Schedule> {
        let followed = || self.links.read().as_ref()?.schedule.clone();
        self.node.read().settings.schedule.clone().or_else(followed)
    }
}

#[component]
pub fn NodeProperties(bench: Bench, name: String) -> impl IntoView {
    let form = NodeForm::new(bench, name);
    let (name, kind) = (form.name, form.node.read_untracked().task.kind());
    let opener = match kind {
        NodeKind::ZeroLoad => None,
        NodeKind::Sync | NodeKind::DatabaseSync => Some((Glyph::Settings, "Configure")),
        NodeKind::Sql => Some((Glyph::Code, if bench.editable { "Edit SQL" } else { "View SQL" })),
        NodeKind::Shell | NodeKind::Python => {
            Some((Glyph::Code, if bench.editable { "Edit script" } else { "View script" }))
        }
    };
    let is_open = move || bench.coding.read().as_ref() == Some(&*name.read_value());
    let opener = opener.map(|(icon, label)| {
        view! {
            <Button
                small=true
                icon
                attr:hidden=is_open
                on:click=move |_| bench.open(name.get_value())
            >
                {label}
            </Button>
        }
    });
    let owner = Signal::derive(move || form.node.read().settings.owner.clone().unwrap_or_default());
    let cycle = Signal::derive(move || cycle_label(form.schedule().as_ref()).to_owned());
    let declared = Signal::derive(move || names_of(&form.node.read().settings.params));
    let parents = move || Some(count(form.links.read().as_ref()?.parents.len() as u64, "parent"));
    let neighbours = Signal::derive(move || parents().unwrap_or_default());
    view! {
        <header>
            <Icon glyph=kind_glyph(kind) />
            <h2 class="truncate">{name.get_value()} <small>{kind_label(kind)}</small></h2>
            {opener}
        </header>
        <Section bench title="General" summary=owner>
            <General form />
        </Section>
        <Section bench title="Schedule" summary=cycle>
            <NodeSchedule form />
            <Conduct form />
        </Section>
        <Section bench title="Parameters" summary=declared>
            {kind.is_script().then(|| view! { <Arguments form /> })}
            <Parameters scope=Scope::of_node(form) />
        </Section>
        <Section bench title="Dependencies" summary=neighbours>
            <Dependencies form />
        </Section>
        <Findings bench node=name.get_value() />
        <Section bench title="Versions" for_all=true>
            <VersionsPanel
                workflow=bench.name.get_value()
                node=name.get_value()
                on_restore=restorer(bench)
            />
        </Section>
    }
}
