//! An open workflow: what its panels share, and how they are arranged.

use std::collections::{BTreeMap, BTreeSet};

use headrace_api::{
    Env, Problem, Result,
    access::Permission,
    deploy::Release,
    instance::{ListPauses, Pause},
    params::{BIZDATE, Params, format_bizdate, parse_bizdate},
    run::{Instance, Run, RunWorkflow},
    workflow::{Links, NodeKind, NodeLinks, Workflow, WorkflowSummary},
};
use leptos::{prelude::*, task::spawn_local};

use super::{
    board::Board,
    database::DatabaseEditor,
    dialogs::{Prompt, Prompts},
    draft::{ClashDialog, Draft},
    edit::Edit,
    follow::{follow_cards, follow_colleagues, follow_links, follow_listing, follow_run},
    keys,
    notices::Notices,
    panels::{Divider, Panels, remembered},
    properties::Properties,
    script::CodePane,
    tabs::{SQL_PARAM, TabBar},
    toolbar::Toolbar,
    unapplied::guarded_texts,
    wizard::{Step, Wizard},
};
use crate::{
    client::{Loader, call, use_load_if},
    graph::{Card, check_connection, most_telling},
    pages::runs::LogPanel,
    ui::{UrlState, WorkspaceContext, use_url_state, use_workspace},
};

#[derive(Clone, Copy)]
pub struct Bench {
    pub workspace: WorkspaceContext,
    pub name: StoredValue<String>,
    pub editable: bool,
    /// In production, the deployed version.
    pub draft: Draft,
    /// The draft as the server last had it. Empty in production.
    pub saved: Loader<Workflow>,
    /// Its entry in the list of workflows. Absent once it has been deleted.
    pub listed: Memo<Option<WorkflowSummary>>,
    pub release: Memo<Release>,
    pub links: Loader<Links>,
    /// Empty in development.
    pub pauses: Loader<Vec<Pause>>,
    pub cards: Memo<Vec<Card>>,
    pub url: UrlState,
    /// The name of the selected node, if the workflow has it.
    pub selected: Memo<Option<String>>,
    /// The nodes that are selected together, if several are.
    pub group: RwSignal<BTreeSet<String>>,
    /// The SQL node whose editor takes the canvas's place.
    pub coding: Memo<Option<String>>,
    /// The run in the URL, or else the latest.
    pub run: Loader<Run>,
    /// As a date input has it: `2027-01-31`.
    pub bizdate: RwSignal<String>,
    pub starting: RwSignal<bool>,
    /// Why the last edit or run was refused.
    pub refusal: RwSignal<Option<Problem>>,
    /// The sync nodes whose source or target has changed since their mapping was last looked at.
    pub unreviewed: RwSignal<Vec<String>>,
    /// By node, the JSON that was typed and could not be applied. It may hold passwords.
    pub unapplied: RwSignal<BTreeMap<String, String>>,
    pub prompt: RwSignal<Option<Prompt>>,
    pub panels: Panels,
}

impl Bench {
    fn new(
        workflow: Workflow,
        saved: Loader<Workflow>,
        workflows: Loader<Vec<WorkflowSummary>>,
    ) -> Self {
        let (workspace, url) = (use_workspace(), use_url_state());
        let name = StoredValue::new(workflow.name.clone());
        let draft =
            Draft::new(workspace.name(), workflow, Callback::new(move |now| saved.set(now)));
        let (id, listed) = follow_listing(name, workflows);
        let editable = workspace.env() == Env::Dev && workspace.may(Permission::Develop);
        if editable {
            draft.guard(id);
        }
        let (links, run) = (follow_links(name, listed, workflows), follow_run(name, listed));
        let (node, sql) = (url.value::<String>("node"), url.value::<String>(SQL_PARAM));
        let has_code =
            move |name: &String| draft.node(name).is_some_and(|it| it.task.kind().has_code());
        let pauses = use_load_if(move || {
            (workspace.env() == Env::Prod).then(|| ListPauses { workspace: workspace.name() })
        });
        let yesterday = parse_bizdate(&workspace.get().bizdate).unwrap_or_default();
        Self {
            workspace,
            name,
            editable,
            draft,
            saved,
            listed,
            release: Memo::new(move |_| listed.get().map(|it| it.release).unwrap_or_default()),
            links,
            pauses,
            cards: follow_cards(name, draft, links, run, pauses),
            url,
            selected: Memo::new(move |_| node.get().filter(|name| draft.node(name).is_some())),
            group: RwSignal::default(),
            coding: Memo::new(move |_| sql.get().filter(has_code)),
            run,
            bizdate: RwSignal::new(yesterday.to_string()),
            starting: RwSignal::new(false),
            refusal: RwSignal::new(None),
            unreviewed: remembered(&format!("unreviewed/{}", name.read_value())),
            unapplied: guarded_texts(),
            prompt: RwSignal::new(None),
            panels: expect_context(),
        }
    }

    /// Makes an edit, or says on the canvas why not.
    pub fn edit(self, edit: Edit) {
        self.refusal.set(self.try_edit(edit).err());
    }

    pub fn try_edit(self, edit: Edit) -> Result<()> {
        if let Edit::Connect(edge) = &edit {
            check_connection(&self.cards.read_untracked(), edge)?;
        }
        self.draft.apply(edit)
    }

    pub fn rename_node(self, node: String, name: String) -> Result<()> {
        let sql = self.coding.get_untracked().map(|it| if it == node { name.clone() } else { it });
        self.draft.apply(Edit::Rename { node: node.clone(), name: name.clone() })?;
        self.unreviewed
            .write()
            .iter_mut()
            .filter(|old| **old == node)
            .for_each(|old| old.clone_from(&name));
        self.unapplied.update(|texts| {
            let text = texts.remove(&node);
            texts.extend(text.map(|text| (name.clone(), text)));
        });
        self.url.replace([("node", Some(name)), (SQL_PARAM, sql)]);
        Ok(())
    }

    pub fn mark_reviewed(self, node: &str, is_reviewed: bool) {
        let mut nodes = self.unreviewed.write();
        nodes.retain(|other| other != node);
        nodes.extend((!is_reviewed).then(|| node.into()));
    }

    pub fn select(self, node: Option<String>) {
        self.url.replace([("node", node)]);
    }

    /// The nodes that are selected, alone or together.
    pub fn selection(self) -> Vec<String> {
        let names = self.selected.get_untracked().into_iter().chain(self.group.get_untracked());
        let names: BTreeSet<_> = names.collect();
        let content = self.draft.content.read_untracked();
        content.nodes.iter().filter_map(|node| names.get(&node.name).cloned()).collect()
    }

    /// Opens a node's wizard or its code, or else its log.
    pub fn open(self, node: String) {
        match untrack(|| self.draft.node(&node)).map(|node| node.task.kind()) {
            Some(NodeKind::Sync | NodeKind::DatabaseSync) => self.configure(node, Step::Source),
            Some(NodeKind::Sql | NodeKind::Shell | NodeKind::Python) => {
                self.url.push([("node", Some(node.clone())), (SQL_PARAM, Some(node))]);
            }
            Some(NodeKind::ZeroLoad) | None => self.show_log(node),
        }
    }

    pub fn configure(self, node: String, step: Step) {
        self.url.push([("node", Some(node)), ("configure", Some(step.to_string()))]);
    }

    pub fn show_canvas(self) {
        self.url.push([(SQL_PARAM, None)]);
    }

    pub fn show_log(self, node: String) {
        self.panels.log_folded.set(false);
        self.select(Some(node));
    }

    /// How a node fared in the run on show.
    pub fn node_run(self, name: &str) -> Option<Instance> {
        self.run.with(|run| most_telling(run.nodes.iter().filter(|it| it.name == name)).cloned())?
    }

    pub fn node_links(self, name: &str) -> Option<NodeLinks> {
        self.links.with(|links| links.nodes.iter().find(|node| node.name == name).cloned())?
    }

    /// The parameters that a run would have now.
    pub fn params(self) -> Result<Params> {
        let date = parse_bizdate(&self.bizdate.read()).map_err(|_| {
            Problem::invalid("The business date is not a whole date.").fix("Pick a day.")
        })?;
        Ok(Params::from([(BIZDATE.into(), format_bizdate(date))]))
    }

    /// Saves, and then runs the nodes named, or all if there are none.
    pub fn start(self, only: Vec<String>) {
        self.launch(only, None, None);
    }

    pub fn start_to(self, node: String) {
        self.launch(Vec::new(), Some(node), None);
    }

    pub fn start_from(self, node: String) {
        self.launch(Vec::new(), None, Some(node));
    }

    fn launch(self, only: Vec<String>, to: Option<String>, from: Option<String>) {
        let params = untrack(|| self.params());
        self.refusal.set(params.as_ref().err().cloned());
        let (Ok(params), false) = (params, self.starting.get_untracked()) else { return };
        let (workspace, env) = (self.workspace.name(), self.workspace.env());
        let workflow = self.name.get_value();
        let request = RunWorkflow { workspace, env, workflow, params, only, to, from };
        let saving = self.draft.save(None);
        self.starting.set(true);
        spawn_local(async move {
            // A failure to save shows by itself.
            let started = match saving.await {
                Ok(()) => Some(call(request).await),
                Err(_) => None,
            };
            let is_still_open = self.starting.try_set(false).is_none();
            match started.filter(|_| is_still_open) {
                Some(Ok(run)) => self.url.replace([("run", Some(run.summary.id.to_string()))]),
                Some(Err(problem)) => self.refusal.set(Some(problem)),
                None => {}
            }
        });
    }
}

#[component]
pub fn Workbench(
    workflow: Workflow,
    saved: Loader<Workflow>,
    workflows: Loader<Vec<WorkflowSummary>>,
) -> impl IntoView {
    let bench = Bench::new(workflow, saved, workflows);
    if bench.workspace.env() == Env::Dev {
        follow_colleagues(bench);
    }
    keys::listen(bench);
    let step = bench.url.value::<Step>("configure");
    // An earlier run may hold a node that the workflow no longer has.
    let selected = bench.url.value::<String>("node");
    let configured = Memo::new(move |_| {
        let node = bench.draft.node(&step.get().and(bench.selected.get())?)?;
        node.task.sync_job().is_some().then_some(node.name)
    });
    let page = bench.url.value::<String>("configure");
    let database = Memo::new(move |_| {
        let node = bench.draft.node(&page.get().and(bench.selected.get())?)?;
        node.task.database_sync().is_some().then_some(node.name)
    });
    // Keyed, so that one node's editor never inherits another's text or history.
    let editor = view! {
        <For each=move || bench.coding.get() key=String::clone let:node>
            <CodePane bench node />
        </For>
    };
    let side = bench.panels.properties;
    view! {
        <Toolbar bench />
        <div class="studio-work" class:folded=side.folded style=move || side.style()>
            <div class="studio-middle" class:coding=move || bench.coding.read().is_some()>
                <TabBar bench />
                <Notices bench />
                <Board bench />
                {editor}
            </div>
            <Divider panel=side label="Width of the properties" grows_by=-1 />
            <Properties bench />
        </div>
        <LogPanel
            run=Signal::derive(move || bench.run.get())
            selected
            on_select=Callback::new(move |node| bench.select(node))
            folded=bench.panels.log_folded
            height=bench.panels.log_height
        />
        <Prompts bench />
        {move || configured.get().map(|node| view! { <Wizard bench node step /> })}
        {move || database.get().map(|node| view! { <DatabaseEditor bench node /> })}
        <ClashDialog draft=bench.draft />
    }
}
