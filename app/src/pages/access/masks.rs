//! The masked columns of a table, or of the whole workspace.

use headrace_api::{
    access::Permission::Manage,
    mask::{ColumnMask, ListMasks},
};
use leptos::prelude::*;

use super::{
    Ending, Entry, entries,
    entries::{signed, table_link},
    exports::ExportsCard,
    mask_dialog::{MaskDialog, MaskDraft, UnmaskDialog, method_words},
    suggestions::SuggestionsCard,
};
use crate::{
    client::use_load,
    pages::catalog::{no_match, search_box},
    ui::{Badge, Button, Card, Glyph, Live, Tone, use_workspace},
};

/// The dialog that is open.
#[derive(Clone)]
enum Task {
    Set(MaskDraft),
    Unmask(ColumnMask),
}

#[component]
pub fn MasksPage() -> impl IntoView {
    let workspace = use_workspace();
    let masks = use_load(move || ListMasks { workspace: workspace.name(), table: None });
    let on_change = Callback::new(move |()| masks.refetch());
    let cards = move |all: Signal<Vec<ColumnMask>>| {
        let is_here = move |mask: &ColumnMask| mask.env == workspace.env();
        let masks = Memo::new(move |_| all.get().into_iter().filter(is_here).collect());
        view! { <MaskCards masks on_change /> }
    };
    view! { <Live of=masks children=cards /> }.into_any()
}

/// The masks, the exports that they concern, and the columns that may want one.
#[component]
pub(super) fn MaskCards(
    masks: Memo<Vec<ColumnMask>>,
    /// The one that they are all of.
    #[prop(optional)]
    table: Option<String>,
    on_change: Callback<()>,
) -> impl IntoView {
    let (task, filter) = (RwSignal::new(None), RwSignal::new(String::new()));
    let (ending, of_workspace) = (Ending::of(task, on_change), table.is_none());
    let dialog = move |task| match task {
        Task::Set(draft) => view! { <MaskDialog draft ending /> }.into_any(),
        Task::Unmask(mask) => view! { <UnmaskDialog mask ending /> }.into_any(),
    };
    let on_pick = Callback::new(move |draft| task.set(Some(Task::Set(draft))));
    let blank = table.clone().map(|table| MaskDraft { table, ..MaskDraft::default() });
    let actions = move || match blank.clone() {
        None => search_box(filter.into(), "Filter masks", "Table or column"),
        Some(blank) => view! {
            <Button icon=Glyph::Plus needs=Manage on:click=move |_| on_pick.run(blank.clone())>
                "Mask a column"
            </Button>
        }
        .into_any(),
    };
    let none = match of_workspace {
        true => "No column is masked here. Set a mask on its table's Access tab.",
        false => "No column is masked.",
    };
    let list = move || {
        let (wanted, mut found) = (filter.read().trim().to_lowercase(), masks.get());
        found.retain(|it| format!("{}.{}", it.table, it.column).contains(&wanted));
        if found.is_empty() && !wanted.is_empty() {
            return no_match("No mask matches", filter.into());
        }
        entries(found, none, move |mask| entry(mask, of_workspace, task))
    };
    let description = "Only admins, deployed nodes and those granted it see the clear values.";
    view! {
        <Card title="Masks" description actions>
            {list}
        </Card>
        <ExportsCard table=table.clone() masks />
        <SuggestionsCard table masks on_pick />
        {move || task.get().map(dialog)}
    }
    .into_any()
}

fn entry(mask: ColumnMask, names_table: bool, task: RwSignal<Option<Task>>) -> AnyView {
    let ColumnMask { env, table, column, method, inherited_from, lifted, set_by, set_at } =
        mask.clone();
    let (undo, done) = match &inherited_from {
        _ if lifted => ("Restore", "Set upstream"),
        Some(_) => ("Lift", "Set upstream"),
        None => ("Remove", "Set"),
    };
    let change = Task::Set(MaskDraft { table: table.clone(), column: column.clone(), method });
    let actions = move || {
        let button = |(label, opens): (&'static str, Task)| {
            view! {
                <Button small=true needs=Manage on:click=move |_| task.set(Some(opens.clone()))>
                    {label}
                </Button>
            }
        };
        [("Change", change.clone()), (undo, Task::Unmask(mask.clone()))].map(button)
    };
    let (glyph, tone, state) = match lifted {
        true => (Glyph::Eye, Tone::Warn, "Lifted: clear".into()),
        false => (Glyph::Mask, Tone::Accent, method_words(method)),
    };
    let origin = inherited_from.map(|it| view! { <p>"Inherited from " <code>{it}</code></p> });
    view! {
        <Entry label=format!("Mask of {table}.{column}") glyph actions>
            <div class="row wrap">
                {names_table.then(|| table_link(env, &table))}
                <strong class="mono">{column}</strong> <Badge tone>{state}</Badge>
            </div>
            {origin}
            {signed(format!("{done} by {set_by}"), set_at, "")}
        </Entry>
    }
    .into_any()
}
