//! The grants and masks of the table whose page is open, and their marks in the catalog.

use std::collections::{HashMap, HashSet};

use headrace_api::{
    Env, Problem,
    access::Permission,
    grant::{GetReach, GetTableAccess, TableAccess},
    mask::{ColumnMask, ListMasks, MaskMethod},
    table::TablePair,
};
use leptos::prelude::*;

use super::{mask_dialog::method_words, tab::Asking, terms::listed};
use crate::{
    client::{Loader, use_load, use_load_if, use_watch},
    shell::use_session,
    ui::{Badge, Glyph, Icon, Notice, ProblemBox, Tone, WorkspaceContext, use_workspace},
};

#[derive(Clone, Copy)]
pub struct Policies {
    workspace: WorkspaceContext,
    pub(super) pair: Signal<TablePair>,
    /// Idle unless production has the table.
    pub(super) access: Loader<TableAccess>,
    pub(super) all_masks: Loader<Vec<ColumnMask>>,
    /// Those of the definition that the page shows.
    pub(super) masks: Memo<Vec<ColumnMask>>,
    pub(super) reload: Callback<()>,
    /// Whether this is production, and the user may not read the table.
    pub is_closed: Memo<bool>,
}

impl Policies {
    /// Loads them, for all parts of the table's page.
    pub fn provide(pair: Signal<TablePair>) -> Self {
        let (workspace, workspaces) = (use_workspace(), use_session().workspaces);
        let (env, name) = (workspace.env(), move || pair.read().name.clone());
        let request = move || {
            let in_production = pair.read().prod.is_some();
            in_production.then(|| GetTableAccess { workspace: workspace.name(), table: name() })
        };
        // Followed for as long as a request waits, so that its answer shows by itself.
        let access = use_watch(request, |access| access.requests.is_empty());
        let all_masks =
            use_load(move || ListMasks { workspace: workspace.name(), table: Some(name()) });
        let masks = Memo::new(move |_| {
            let is_here = pair.read().in_env(env).is_some();
            all_masks.get().into_iter().flatten().filter(|it| it.env == env || !is_here).collect()
        });
        let reload = Callback::new(move |()| {
            access.refetch();
            all_masks.refetch();
        });
        Effect::watch(move || pair.track(), move |_, _, _| reload.run(()), false);
        let is_readable = Memo::new(move |_| access.with(|it| it.reach.readable));
        // A first grant opens production's Query.
        Effect::new(move || {
            if is_readable.get() == Some(true) && !workspace.may(Permission::ReadGranted) {
                workspaces.refetch();
            }
        });
        let is_closed = Memo::new(move |_| env == Env::Prod && is_readable.get() == Some(false));
        let policies = Self { workspace, pair, access, all_masks, masks, reload, is_closed };
        provide_context(policies);
        policies
    }

    /// Whether the user's grants leave this column out.
    pub fn hides(self, column: &str) -> bool {
        let hides = |TableAccess { reach, .. }: &TableAccess| {
            reach.readable && reach.hidden.iter().any(|it| it == column)
        };
        self.workspace.env() == Env::Prod && self.access.with(hides) == Some(true)
    }

    /// Whether the user can't tell this column's values apart. Hashes stay different.
    pub fn blurs(self, column: &str) -> bool {
        let is_masked = match self.workspace.env() {
            Env::Dev => !self.workspace.may(Permission::Manage),
            Env::Prod => {
                self.access.with(|it| it.reach.masked.iter().any(|it| it == column)) == Some(true)
            }
        };
        let blurs =
            |it: &ColumnMask| it.column == column && !it.lifted && it.method != MaskMethod::Hash;
        self.hides(column) || (is_masked && self.masks.read().iter().any(blurs))
    }

    /// Stands in for the rows of a table that is closed.
    pub fn refusal(self) -> AnyView {
        let by_role = self.workspace.check(Permission::ReadGranted).err();
        let why = move || self.access.with(|it| Problem::forbidden(it.reach.why.join(" ")));
        let problem = Signal::derive(move || by_role.clone().or_else(why));
        view! {
            <ProblemBox problem />
            <div class="row">
                <Asking policies=self />
            </div>
        }
        .into_any()
    }

    /// For the page's header.
    pub fn badge(self) -> AnyView {
        let applies = self.workspace.env() == Env::Prod;
        let is_restricted =
            move || applies && self.access.with(|it| it.reach.restricted) == Some(true);
        (move || is_restricted().then(restricted_mark)).into_any()
    }

    /// Names the masked columns above the editor, whose rows have no room for marks.
    pub fn editor_note(self) -> AnyView {
        let note = move || {
            let masked = self.masks.get().into_iter().filter(|it| !it.lifted);
            let names: Vec<_> = masked.map(|it| it.column).collect();
            let text = format!("Masked: {}. A mask follows its column's renames.", listed(&names));
            (!names.is_empty())
                .then(|| view! { <Notice tone=Tone::Accent glyph=Glyph::Mask text /> })
        };
        note.into_any()
    }
}

fn mark(tone: Tone, glyph: Glyph, text: String, title: String) -> AnyView {
    view! {
        <Badge tone attr:title=title>
            <Icon glyph />
            {text}
        </Badge>
    }
    .into_any()
}

pub(super) fn restricted_mark() -> AnyView {
    let title = "In production, even an analyst needs a grant to read it";
    mark(Tone::Warn, Glyph::Lock, "Restricted".into(), title.into())
}

/// Says that a column of the open table is masked, or hidden from the user.
pub fn column_marks(column: String) -> AnyView {
    let policies @ Policies { masks, .. } = expect_context::<Policies>();
    let marks = move || {
        let hidden = policies.hides(&column).then(|| {
            mark(Tone::Warn, Glyph::Lock, "Hidden".into(), "Your grants leave it out".into())
        });
        let masked = masks.read().iter().find(|it| it.column == column && !it.lifted).map(|it| {
            let origin = it.inherited_from.as_ref().map(|from| format!(", inherited from {from}"));
            let title = method_words(it.method) + &origin.unwrap_or_default();
            mark(Tone::Accent, Glyph::Mask, "Masked".into(), title)
        });
        (masked, hidden)
    };
    marks.into_any()
}

/// Which of the catalog's tables are restricted, or have masked columns.
#[derive(Clone, Copy)]
pub struct TableMarks {
    restricted: Memo<HashSet<String>>,
    masked: Memo<HashMap<String, Vec<String>>>,
}

impl TableMarks {
    pub fn load() -> Self {
        let workspace = use_workspace();
        let env = workspace.env();
        // The reach is worked out table by table, so the page doesn't wait for it.
        let in_browser = RwSignal::new(false);
        Effect::new(move || in_browser.set(true));
        let reach = use_load_if(move || {
            let is_wanted = env == Env::Prod && in_browser.get();
            is_wanted.then(|| GetReach { workspace: workspace.name(), user: None })
        });
        let masks = use_load(move || ListMasks { workspace: workspace.name(), table: None });
        let restricted = Memo::new(move |_| {
            let tables = reach.get().into_iter().flat_map(|reach| reach.tables);
            let own = tables.filter(|it| it.restricted && it.workspace == workspace.name());
            own.map(|it| it.table).collect()
        });
        let masked = Memo::new(move |_| {
            let mut tables = HashMap::<_, Vec<_>>::new();
            for mask in masks.get().into_iter().flatten().filter(|it| it.env == env && !it.lifted) {
                tables.entry(mask.table).or_default().push(mask.column);
            }
            tables
        });
        Self { restricted, masked }
    }

    pub fn of(self, table: String) -> AnyView {
        let marks = move || {
            let masked = self.masked.read().get(&table).map(|columns| {
                let text = format!("{} masked", columns.len());
                mark(Tone::Accent, Glyph::Mask, text, columns.join(", "))
            });
            (self.restricted.read().contains(&table).then(restricted_mark), masked)
        };
        marks.into_any()
    }
}
