//! What is in each column.

use headrace_api::{
    explore::{ColumnProfile, ProfileTable, TableProfile},
    table::Table,
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{
    Subject,
    histogram::{self, percent},
    partition_choice::{PartitionChoice, Preset},
};
use crate::{
    client::use_load_if,
    pages::{
        access::column_marks,
        catalog::{no_match, search_box},
    },
    ui::{Button, Card, Empty, Glyph, Loaded, Pager, Paging, Value, Variant, use_workspace},
};

/// More rows are read only when that is asked for.
const MAX_UNASKED_ROWS: u64 = 20_000_000;

pub fn view(subject: Subject, table: Table) -> AnyView {
    let workspace = use_workspace();
    let choice = PartitionChoice::new(subject, &table.definition, Preset::Latest);
    let (name, allowed) = (table.definition.name, RwSignal::new(MAX_UNASKED_ROWS));
    let too_many = Memo::new(move |_| {
        Some(choice.chosen.get()?.map_or(table.rows, |it| it.rows))
            .filter(|&rows| rows > allowed.get())
    });
    let profile = use_load_if(move || {
        let (env, partition) = (workspace.env(), choice.chosen.get()?.map(|it| it.values));
        let request =
            ProfileTable { workspace: workspace.name(), env, table: name.clone(), partition };
        too_many.read().is_none().then_some(request)
    });
    let ask = move |rows: u64| {
        let description = "A profile reads every row twice, which may take minutes.";
        view! {
            <Empty icon=Glyph::Clock title="That is a lot of rows" description>
                <Button variant=Variant::Primary on:click=move |_| allowed.set(rows)>
                    {format!("Profile {}", count(rows, "row"))}
                </Button>
            </Empty>
        }
    };
    let filter = RwSignal::new(String::new());
    let matches =
        move |column: &&ColumnProfile| column.name.contains(&filter.read().trim().to_lowercase());
    let paging = Paging::new(move || {
        profile.with(|it| it.columns.iter().filter(matches).count()).unwrap_or_default()
    });
    let tiles = move |TableProfile { rows, columns, .. }| {
        move || {
            let shown = paging.shown();
            let found = columns.iter().filter(matches).take(shown.end).skip(shown.start);
            let tiles: Vec<_> = found.map(|column| tile(column.clone(), rows)).collect();
            match (rows, tiles.is_empty()) {
                (0, _) => view! { <Empty icon=Glyph::Table title="No rows here" /> }.into_any(),
                (_, true) => no_match("No column matches", filter.into()),
                _ => view! { <div class="profile">{tiles}</div> }.into_any(),
            }
        }
    };
    let description = Signal::derive(move || match profile.pending() {
        true => Some("Reading the rows…".into()),
        false => {
            profile.with(|it| format!("{}, as of version {}", count(it.rows, "row"), it.version))
        }
    });
    let actions = move || {
        (
            search_box(filter.into(), "Filter columns", "Filter columns"),
            choice.picker(),
            view! { <Pager paging /> },
        )
    };
    view! {
        <Card title="Profile" description actions>
            {choice.problem()}
            {move || too_many.get().map(ask)}
            <Loaded of=profile children=tiles />
        </Card>
    }
    .into_any()
}

fn tile(column: ColumnProfile, rows: u64) -> AnyView {
    let (chart, switch) = histogram::view(&column, rows);
    let ColumnProfile { name, column_type, nulls, distinct, min, max, mean, .. } = column;
    let nulls = if nulls == 0 {
        "0".into()
    } else {
        format!("{} · {}", grouped(nulls), percent(nulls, rows))
    };
    let about = if column.distinct_is_estimate { "≈ " } else { "" };
    let figure = |(label, value): (&'static str, Option<String>)| {
        value.map(|value| {
            view! {
                <div>
                    <dt>{label}</dt>
                    <dd class="truncate">
                        <Value value=Some(value) />
                    </dd>
                </div>
            }
        })
    };
    let distinct = distinct.map(|distinct| format!("{about}{}", grouped(distinct)));
    let figures = [
        ("Nulls", Some(nulls)),
        ("Distinct", distinct),
        ("Min", min),
        ("Max", max),
        ("Mean", mean),
    ];
    let (label, type_name) = (name.clone(), column_type.to_string());
    let (whole_type, marks) = (type_name.clone(), column_marks(name.clone()));
    view! {
        <section aria-label=label>
            <header>
                <h3 class="mono truncate">{name}</h3>
                <code class="muted truncate" title=whole_type>
                    {type_name}
                </code>
                {marks}
                {switch}
            </header>
            {chart}
            <dl>{figures.into_iter().map(figure).collect_view()}</dl>
        </section>
    }
    .into_any()
}
