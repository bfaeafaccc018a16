//! Columns that look personal and have no mask.

use headrace_api::{
    access::Permission::Manage,
    mask::{ColumnMask, MaskSuggestion, ScanForMasks, SuggestMasks},
};
use leptos::prelude::*;

use super::{Entry, entries, entries::table_link, mask_dialog::MaskDraft};
use crate::{
    client::{use_action, use_load},
    ui::{Button, Card, Glyph, Loaded, ProblemBox, toast, use_workspace},
};

#[component]
pub(super) fn SuggestionsCard(
    /// Absent for all tables.
    table: Option<String>,
    masks: Memo<Vec<ColumnMask>>,
    on_pick: Callback<MaskDraft>,
) -> impl IntoView {
    let (workspace, of_workspace) = (use_workspace(), table.is_none());
    let table = StoredValue::new(table);
    let found =
        use_load(move || SuggestMasks { workspace: workspace.name(), table: table.get_value() });
    // Kept apart, so that masking one of these doesn't lose the others.
    let scanned = RwSignal::new(None::<Vec<MaskSuggestion>>);
    let scan = use_action::<ScanForMasks>(move |suggestions| {
        scanned.set(Some(suggestions));
        toast("Looked at the table's values.");
    });
    Effect::watch(move || masks.track(), move |_, _, _| found.refetch(), false);
    let actions = move || {
        let request = ScanForMasks { workspace: workspace.name(), table: table.get_value()? };
        Some(view! {
            <Button
                icon=Glyph::Search
                needs=Manage
                busy=scan.pending()
                on:click=move |_| scan.send(request.clone())
            >
                "Look at the values too"
            </Button>
        })
    };
    let list = move |by_name: Vec<MaskSuggestion>| {
        move || {
            let mut all = scanned.get().unwrap_or_else(|| by_name.clone());
            if !of_workspace {
                all.retain(|it| masks.read().iter().all(|mask| mask.column != it.column));
            }
            entries(all, "No other column looks personal.", move |it| {
                entry(it, of_workspace, on_pick)
            })
        }
    };
    let description = "Columns that seem to hold e-mail addresses, phone numbers or ids.";
    view! {
        <Card title="Suggestions" description actions>
            <ProblemBox problem=scan.problem() />
            <Loaded of=found children=list />
        </Card>
    }
    .into_any()
}

fn entry(suggestion: MaskSuggestion, names_table: bool, on_pick: Callback<MaskDraft>) -> AnyView {
    let MaskSuggestion { table, column, method, reason, .. } = suggestion;
    let draft = MaskDraft { table: table.clone(), column: column.clone(), method };
    let actions = move || {
        let draft = draft.clone();
        view! {
            <Button small=true needs=Manage on:click=move |_| on_pick.run(draft.clone())>
                "Mask"
            </Button>
        }
    };
    view! {
        <Entry label=format!("Suggestion for {table}.{column}") glyph=Glyph::Sparkle actions>
            <div class="row wrap">
                {names_table.then(|| table_link(use_workspace().env(), &table))}
                <strong class="mono">{column}</strong>
            </div>
            <p class="muted">{reason}</p>
        </Entry>
    }
    .into_any()
}
