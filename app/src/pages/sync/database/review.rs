//! What a run would do with each table, before anything is created.

use headrace_api::{
    database_sync::{DatabasePlan, PlannedCopy, TableAction},
    stream::SourceTable,
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{DatabaseForm, table};
use crate::{
    pages::catalog::{no_match, search_box},
    ui::{Badge, Button, Glyph, Pager, Paging, ProblemBox, Skeleton, Tone, copy_text, toast},
};

fn looks(action: TableAction) -> (&'static str, Tone) {
    match action {
        TableAction::Create => ("New", Tone::Ok),
        TableAction::Alter => ("Changes", Tone::Run),
        TableAction::Load => ("Exists", Tone::Neutral),
        TableAction::Refuse => ("Refused", Tone::Fail),
        TableAction::Fail => ("Unreadable", Tone::Warn),
    }
}

pub(super) fn action_badge(action: TableAction) -> AnyView {
    let (label, tone) = looks(action);
    view! { <Badge tone>{label}</Badge> }.into_any()
}

fn outcome(plan: &DatabasePlan) -> String {
    let rows = Some(plan.tables.iter().filter_map(|it| it.rows).sum()).filter(|rows| *rows > 0);
    let rows = rows.map(|rows| format!(" with about {}", count(rows, "row")));
    let part = |(action, words): (TableAction, &str)| {
        let number = plan.tables.iter().filter(|it| it.action == action).count() as u64;
        (number > 0).then(|| format!(" · {} {words}", grouped(number)))
    };
    let parts = [
        (TableAction::Create, "to create"),
        (TableAction::Alter, "to change"),
        (TableAction::Refuse, "refused"),
        (TableAction::Fail, "unreadable"),
    ];
    let parts: String = parts.into_iter().filter_map(part).collect();
    format!("{}{}{parts}", count(plan.tables.len() as u64, "table"), rows.unwrap_or_default())
}

pub fn view(form: DatabaseForm) -> AnyView {
    // The last plan stays in view while the next is made.
    let plan = Memo::new(move |last: Option<&Option<DatabasePlan>>| {
        form.plan
            .get()
            .or_else(|| last.cloned().flatten().filter(|_| form.plan.problem().is_none()))
    });
    let has_plan = Memo::new(move |_| plan.read().is_some());
    let body = move || match has_plan.get() {
        true => untrack(|| tables(form, Memo::new(move |_| plan.get().unwrap_or_default()))),
        false => (move || form.plan.pending().then(|| view! { <Skeleton /> })).into_any(),
    };
    view! {
        {move || misnamed(form)}
        <ProblemBox
            problem=Signal::derive(move || form.plan.problem())
            on_retry=move || form.plan.refetch()
        />
        {body}
    }
    .into_any()
}

/// There is no plan while a listed table has no name of its own, so that is asked for first.
fn misnamed(form: DatabaseForm) -> Option<AnyView> {
    let field = form.checked.get().err()?.field?;
    let at: usize = field.strip_prefix("tables.")?.strip_suffix(".target")?.parse().ok()?;
    let listed = form.picker.choice.read().tables.get(at)?.clone();
    let from = SourceTable { database: listed.database.clone(), table: listed.table.clone() };
    let title = format!("{from} needs another name");
    let fields = untrack(|| table::own_rules(form, from, listed.target_name()));
    Some(
        view! {
            <section class="card">
                <header>
                    <h2>{title}</h2>
                </header>
                {fields}
            </section>
        }
        .into_any(),
    )
}

fn tables(form: DatabaseForm, plan: Memo<DatabasePlan>) -> AnyView {
    let (filter, chosen) = (RwSignal::new(String::new()), RwSignal::new(None::<String>));
    let found = Memo::new(move |_| {
        let words = filter.read().trim().to_lowercase();
        let fits = |it: &&PlannedCopy| {
            it.target.contains(&words) || it.from.to_lowercase().contains(&words)
        };
        let mut found: Vec<_> = plan.read().tables.iter().filter(fits).cloned().collect();
        // What needs mending must not hide on a later page.
        found.sort_by_cached_key(|it| (it.problem.is_none(), it.target.clone()));
        found
    });
    // Two groups of shards may be described alike.
    let identity = |it: &PlannedCopy| format!("{:?}", it.origin);
    let open = Memo::new(move |_| {
        let (found, chosen) = (found.read(), chosen.get());
        found.iter().find(|it| Some(identity(it)) == chosen).or(found.first()).cloned()
    });
    let paging = Paging::new(move || found.read().len());
    let item = move |table: PlannedCopy| {
        let own = StoredValue::new(identity(&table));
        let is_open = move || open.read().as_ref().map(identity) == Some(own.get_value());
        let rows = table.rows.map(|rows| format!(" · ≈ {}", count(rows, "row")));
        view! {
            <li>
                <button
                    type="button"
                    aria-pressed=move || is_open().to_string()
                    on:click=move |_| chosen.set(Some(own.get_value()))
                >
                    <span class="spacer">
                        <strong>{table.target}</strong>
                        <span class="caption">{table.from + &rows.unwrap_or_default()}</span>
                    </span>
                    {action_badge(table.action)}
                </button>
            </li>
        }
    };
    let refusals = move || {
        let refusals = plan.read().refusals.clone();
        refusals.into_iter().map(|it| view! { <ProblemBox problem=Some(it) /> }).collect_view()
    };
    let copy_all = move |_| {
        let statements = plan.get().tables.into_iter().map(|it| it.ddl).filter(|it| !it.is_empty());
        copy_text(&Vec::from_iter(statements).join("\n\n"));
        toast("Copied the DDL of all tables.");
    };
    let busy = Signal::derive(move || form.plan.pending());
    view! {
        {refusals}
        <section class="card sync-plan" aria-label="Plan" aria-busy=move || busy.get().to_string()>
            <header>
                <h2 aria-live="polite">{move || outcome(&plan.read())}</h2>
                <div class="row">
                    <Button small=true icon=Glyph::Copy on:click=copy_all>
                        "Copy all DDL"
                    </Button>
                    <Button
                        small=true
                        icon=Glyph::Refresh
                        busy
                        on:click=move |_| form.plan.refetch()
                    >
                        "Check again"
                    </Button>
                </div>
            </header>
            <div class="sync-plan-list">
                {search_box(filter.into(), "Filter tables", "Filter")}
                <ul class="instance-list" aria-label="Planned tables">
                    <For
                        each=move || found.read()[paging.shown()].to_vec()
                        key=move |it| (identity(it), it.target.clone(), it.action, it.rows)
                        children=item
                    />
                </ul> <Pager paging />
            </div>
            <Show
                when=move || open.read().is_some()
                fallback=move || no_match("No table matches", filter.into())
            >
                {table::view(form, open)}
            </Show>
        </section>
    }
    .into_any()
}
