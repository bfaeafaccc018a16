//! What has changed in the source since the mapping was made, and catching up with it.

mod update;

use headrace_api::{
    Env,
    access::Permission,
    source::SourceColumn,
    sync::{Drift, Retyped, SyncJob},
    table::{CommitTable, PlanTable, TableDefinition, TablePlan},
};
use leptos::prelude::*;

use self::update::{Update, kept, updated};
use super::pairs::Sides;
use crate::{
    client::{use_action, use_load},
    pages::catalog::CommitDialog,
    ui::{Badge, Button, Glyph, Icon, Tone, Variant, toast, use_workspace},
};

/// Shows nothing while the source is as the job remembers it.
#[component]
pub fn SourceChanges(
    #[prop(into)] job: Signal<SyncJob>,
    /// The columns that the source and the target have now.
    #[prop(into)]
    sides: Signal<Sides>,
    /// The target in development, if it is a warehouse table.
    #[prop(into)]
    table: Signal<Option<TableDefinition>>,
    /// Gets the job with its mapping and its `source_columns` brought up to date.
    #[prop(into)]
    on_change: Callback<SyncJob>,
    /// Called when the table has been changed, just before `on_change`.
    #[prop(into)]
    on_committed: Callback<()>,
) -> impl IntoView {
    let drift = Memo::new(move |_| {
        let sides = sides.get();
        let are_known = !sides.assumed && !sides.target.is_empty();
        Some(Drift::between(&job.read().source_columns, &sides.source))
            .filter(|drift| are_known && !drift.is_empty())
    });
    let reviewed = RwSignal::new(None);
    let update = move |_| match updated(&job.get(), &sides.get(), table.get().as_ref()) {
        Update { job, table: Some(definition) } => reviewed.set(Some((job, definition))),
        Update { job, table: None } => {
            toast("Updated the mapping.");
            on_change.run(job);
        }
    };
    let unchanged = Memo::new(move |_| drift.get().and_then(|_| kept(&job.get(), &sides.get())));
    let can_keep = Memo::new(move |_| unchanged.read().is_some());
    let keep = move |_| unchanged.get().into_iter().for_each(|job| on_change.run(job));
    let action =
        move || if table.read().is_some() { "Update table and mapping" } else { "Update mapping" };
    let notice = move |drift: Drift| {
        let advice = if !can_keep.get() {
            "A mapped column is gone, so runs fail. Update to unmap it, or choose another below."
        } else if !drift.dropped.is_empty() || !drift.narrowed.is_empty() {
            "Runs that read a dropped or narrowed column fail until you decide."
        } else {
            "Runs go on with the mapping as it is until you decide."
        };
        view! {
            <section class="source-changes" aria-label="Source changes" data-tone="warn">
                <header>
                    <Icon glyph=Glyph::Warning />
                    <div>
                        <h3>"The source's columns have changed"</h3>
                        <p>{advice}</p>
                    </div>
                    <div class="row wrap">
                        <Button needs=Permission::Develop attr:hidden=!can_keep.get() on:click=keep>
                            "Keep as is"
                        </Button>
                        <Button variant=Variant::Primary needs=Permission::Develop on:click=update>
                            {action}
                        </Button>
                    </div>
                </header>
                <ul tabindex="0">{changes(drift)}</ul>
            </section>
        }
    };
    let dialog = move |(job, definition): (SyncJob, TableDefinition)| {
        let on_done = Callback::new(move |()| {
            on_committed.run(());
            on_change.run(job.clone());
        });
        view! { <TableUpdate definition on_done on_close=Callback::new(move |()| reviewed.set(None)) /> }
    };
    (move || drift.get().map(notice), move || reviewed.get().map(|it| untrack(|| dialog(it))))
        .into_any()
}

fn changes(Drift { added, dropped, narrowed, widened }: Drift) -> Vec<AnyView> {
    let item = |tone: Tone, what: &'static str, name: String, types: String| {
        view! {
            <li>
                <Badge tone>{what}</Badge>
                <code>{name}</code>
                <span class="caption">{types}</span>
            </li>
        }
        .into_any()
    };
    let whole = |tone, what, columns: Vec<SourceColumn>| {
        columns.into_iter().map(move |column| item(tone, what, column.name, column.source_type))
    };
    let retyped = |tone, what, columns: Vec<Retyped>| {
        columns.into_iter().map(move |Retyped { before, now }| {
            item(tone, what, now.name, format!("{} → {}", before.source_type, now.source_type))
        })
    };
    whole(Tone::Fail, "Dropped", dropped)
        .chain(retyped(Tone::Fail, "Narrowed", narrowed))
        .chain(retyped(Tone::Warn, "Widened", widened))
        .chain(whole(Tone::Ok, "New", added))
        .collect()
}

#[component]
fn TableUpdate(
    definition: TableDefinition,
    on_done: Callback<()>,
    on_close: Callback<()>,
) -> impl IntoView {
    let (workspace, name) = (use_workspace(), definition.name.clone());
    let definition = StoredValue::new(definition);
    let plan = use_load(move || PlanTable {
        workspace: workspace.name(),
        definition: definition.get_value(),
    });
    let commit = use_action::<CommitTable>(move |pair| {
        toast(format!("Updated `{}` and the mapping.", pair.name));
        on_done.run(());
        on_close.run(());
    });
    let on_commit = Callback::new(move |plan: TablePlan| {
        let (fingerprint, confirm) = (Some(plan.fingerprint), plan.loses_data);
        let (workspace, definition) = (workspace.name(), definition.get_value());
        commit.send(CommitTable { workspace, definition, fingerprint, confirm });
    });
    view! {
        <CommitDialog
            name
            env=Env::Dev
            plan
            warning=Signal::stored(None)
            busy=commit.pending()
            problem=commit.problem()
            on_commit
            on_close
        />
    }
}
