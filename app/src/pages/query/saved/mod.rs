//! Saved queries: opening them in tabs, and saving tabs as them.

mod dialogs;
mod tree;

pub use dialogs::SavedDialogs;
use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    access::Permission,
    saved_query::{GetSavedQuery, ListSavedQueries, SavedEntry, SavedQuery, UpdateSavedQuery},
};
use leptos::{prelude::*, task::spawn_local};
pub use tree::SavedTree;

use super::tabs::{Draft, Tabs};
use crate::{
    client::{Loader, call, use_load_if},
    shell::use_session,
    ui::{WorkspaceContext, toast, use_url_state, use_workspace},
};

/// The URL's parameter that opens a saved query.
const LINK: &str = "saved";

/// What the open dialog is about.
#[derive(Clone)]
enum Question {
    SaveAs { tab: u64 },
    Conflict { tab: u64, theirs: SavedQuery },
    Rename(SavedEntry),
    MoveFolder(String),
    Delete(SavedEntry),
}

#[derive(Clone, Copy)]
pub struct Library {
    pub problem: RwSignal<Option<Problem>>,
    pub is_busy: RwSignal<bool>,
    entries: Loader<Vec<SavedEntry>>,
    question: RwSignal<Option<Question>>,
    tabs: Tabs,
    workspace: WorkspaceContext,
    user: StoredValue<String>,
}

impl Library {
    pub fn new(tabs: Tabs) -> Self {
        let workspace = use_workspace();
        let library = Self {
            problem: RwSignal::new(None),
            is_busy: RwSignal::new(false),
            entries: use_load_if(move || {
                let request = ListSavedQueries { workspace: workspace.name() };
                workspace.may(Permission::Query).then_some(request)
            }),
            question: RwSignal::new(None),
            tabs,
            workspace,
            user: StoredValue::new(use_session().user.get_untracked().name),
        };
        let (url, is_ready) = (use_url_state(), Memo::new(move |_| tabs.active().is_some()));
        let link = url.value::<Uuid>(LINK);
        Effect::new(move || {
            if let Some(query) = link.get().filter(|_| is_ready.get()) {
                library.open(query, move || url.replace([(LINK, None)]));
            }
        });
        Effect::new(move || {
            for entry in library.entries.get().filter(|_| is_ready.get()).into_iter().flatten() {
                let Some(tab) = tabs.find(|draft| draft.edits(entry.id)) else { continue };
                tabs.edit(tab, |draft| _ = draft.saved.as_mut().map(|saved| saved.entry = entry));
            }
        });
        library
    }

    fn is_own(self, entry: &SavedEntry) -> bool {
        entry.owner == *self.user.read_value()
    }

    fn may_change(self, entry: &SavedEntry) -> bool {
        self.is_own(entry) || self.workspace.may(Permission::Manage)
    }

    fn link_to(self, query: Uuid) -> String {
        let origin = window().location().origin().unwrap_or_default();
        origin + &self.workspace.href(&format!("query?{LINK}={query}"))
    }

    /// Hands the reply to `then` unless the page has gone, and shows a failure above the editor.
    fn perform<T>(
        self,
        work: impl Future<Output = Result<T>> + 'static,
        then: impl FnOnce(T) + 'static,
    ) {
        self.is_busy.set(true);
        self.problem.set(None);
        spawn_local(async move {
            let reply = work.await;
            if self.is_busy.is_disposed() {
                return;
            }
            self.is_busy.set(false);
            self.entries.refetch();
            match reply {
                Ok(reply) => untrack(|| then(reply)),
                Err(problem) => self.problem.set(Some(problem)),
            }
        });
    }

    /// A tab that has it already gets its latest text, unless the user has changed theirs.
    fn open(self, query: Uuid, then: impl FnOnce() + 'static) {
        let tabs = self.tabs;
        self.perform(
            call(GetSavedQuery { workspace: self.workspace.name(), query }),
            move |saved| {
                match tabs.find(|draft| draft.edits(query)) {
                    Some(tab) if tabs.with(tab, Draft::is_changed) => tabs.activate(tab),
                    Some(tab) => {
                        self.show(tab, saved);
                        tabs.activate(tab);
                    }
                    None => tabs.open(Draft {
                        text: saved.sql.clone(),
                        saved: Some(saved),
                        ..Draft::default()
                    }),
                }
                then();
            },
        );
    }

    fn show(self, tab: u64, saved: SavedQuery) {
        self.tabs.edit(tab, |draft| (draft.text, draft.saved) = (saved.sql.clone(), Some(saved)));
    }

    /// Asks for a name if the tab has none, and asks what to do if someone else has saved since.
    pub fn save(self, tab: u64) {
        let (text, opened) = self.tabs.with(tab, |draft| (draft.text.clone(), draft.saved.clone()));
        if self.is_busy.get() || self.question.read().is_some() || text.trim().is_empty() {
            return;
        }
        let ask = move |question| self.question.set(Some(question));
        let Some(opened) = opened.filter(|saved| self.may_change(&saved.entry)) else {
            return ask(Question::SaveAs { tab });
        };
        let get = call(GetSavedQuery { workspace: self.workspace.name(), query: opened.entry.id });
        let latest = async move {
            match get.await {
                Err(Problem { kind: ProblemKind::NotFound, .. }) => Ok(None),
                reply => reply.map(Some),
            }
        };
        self.perform(latest, move |latest| match latest {
            None => ask(Question::SaveAs { tab }),
            Some(latest) if latest.sql == opened.sql => self.overwrite(tab, &latest.entry),
            Some(theirs) => ask(Question::Conflict { tab, theirs }),
        });
    }

    fn overwrite(self, tab: u64, entry: &SavedEntry) {
        let sql = Some(self.tabs.with(tab, |draft| draft.text.clone()));
        let update = UpdateSavedQuery { sql, ..self.unchanged(entry) };
        self.perform(call(update), move |saved| self.note_saved(tab, saved));
    }

    fn note_saved(self, tab: u64, saved: SavedQuery) {
        toast(format!("Saved `{}`.", saved.entry.path));
        self.tabs.edit(tab, |draft| draft.saved = Some(saved));
    }

    fn share(self, entry: &SavedEntry, shared: bool) {
        let update = UpdateSavedQuery { shared: Some(shared), ..self.unchanged(entry) };
        self.perform(call(update), move |SavedQuery { entry, .. }| {
            toast(format!("`{}` is {}.", entry.path, if shared { "shared" } else { "private" }));
        });
    }

    fn unchanged(self, &SavedEntry { id: query, revision, .. }: &SavedEntry) -> UpdateSavedQuery {
        let workspace = self.workspace.name();
        UpdateSavedQuery { workspace, query, revision, path: None, sql: None, shared: None }
    }

    /// Closes the dialog, whose change the list has yet to show.
    fn settle(self) {
        self.question.set(None);
        self.entries.refetch();
    }
}
